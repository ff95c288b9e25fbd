//! The page of guarantees names tests that exist.

use std::{fs, path::Path};

#[test]
fn each_guarantee_names_a_test_that_is_in_its_file() {
    let docs = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs");
    let page = fs::read_to_string(docs.join("guarantees.md")).unwrap();
    let rows = Vec::from_iter(page.lines().filter(|line| line.starts_with("| ") && !line.starts_with("| Guarantee")));
    assert!(!rows.is_empty());
    for row in rows {
        let named = row.rsplit_once("](").and_then(|(_, test)| test.strip_suffix("` |")?.split_once(") `"));
        let (file, name) = named.unwrap_or_else(|| panic!("no test is named in {row}"));
        let source = fs::read_to_string(docs.join(file)).unwrap_or_else(|error| panic!("{file}: {error}"));
        assert!(source.contains(&format!("fn {name}(")), "{file} has no test {name}");
    }
}
