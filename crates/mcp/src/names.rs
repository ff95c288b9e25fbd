//! The names under which a model sees a server's tools.

use aws_lc_rs::digest::{SHA256, digest};
use throughline_core::is_tool_name;

const SEPARATOR: &str = "__";
const MAX_LENGTH: usize = 64;

/// Under this rule, a qualified name can be of one server only.
pub(crate) fn is_server_name(name: &str) -> bool {
    is_tool_name(name)
        && name.len() <= 32
        && name.starts_with(|first: char| first.is_ascii_alphabetic())
        && !name.contains(SEPARATOR)
        && !name.ends_with('_')
}

/// The tool's own name, as near as providers allow. Gemini takes none that begins with a digit or a dash.
pub(crate) fn plain(tool: &str) -> Option<String> {
    let lead = if tool.starts_with(|first: char| first.is_ascii_digit() || first == '-') { "_" } else { "" };
    Some(format!("{lead}{}", tamed(tool))).filter(|name| is_tool_name(name))
}

/// A name that depends on nothing but the server and the tool.
pub(crate) fn qualified(server: &str, tool: &str) -> String {
    let exact = format!("{server}{SEPARATOR}{tool}");
    if is_tool_name(&exact) {
        return exact;
    }
    let hash = hex::encode(&digest(&SHA256, tool.as_bytes()).as_ref()[..4]);
    format!("{:.1$}_{hash}", tamed(&exact), MAX_LENGTH - 1 - hash.len())
}

/// Whether `name` is kept for the qualified names of `server`.
pub(crate) fn is_reserved(name: &str, server: &str) -> bool {
    name.strip_prefix(server).is_some_and(|rest| rest.starts_with(SEPARATOR))
}

fn tamed(name: &str) -> String {
    name.replace(|character: char| !character.is_ascii_alphanumeric() && character != '-', "_")
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    fn tools() -> impl Strategy<Value = (String, String)> {
        ("a[a_]{0,2}".prop_filter("valid", |name| is_server_name(name)), "(x{62})?[a_.é1]{0,3}")
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 4096, ..ProptestConfig::default() })]

        #[test]
        fn a_qualified_name_is_valid_and_of_one_tool(one in tools(), other in tools()) {
            let name = qualified(&one.0, &one.1);
            prop_assert!(is_tool_name(&name));
            prop_assert_eq!(name == qualified(&other.0, &other.1), one == other);
            prop_assert_eq!(is_reserved(&name, &other.0), one.0 == other.0);
        }
    }
}
