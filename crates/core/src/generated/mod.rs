//! Files that the TypeScript client takes from this crate. `UPDATE_GENERATED=1 cargo test` rewrites them.

mod typescript;
mod vectors;

use std::{env, fs, path::Path};

fn assert_fresh(path: &str, expected: &str) {
    let file = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path);
    if env::var_os("UPDATE_GENERATED").is_some() {
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(&file, expected).unwrap();
    }
    let found = fs::read_to_string(&file).unwrap_or_default();
    assert!(found == expected, "{path} is stale: run `UPDATE_GENERATED=1 cargo test -p throughline-core`");
}
