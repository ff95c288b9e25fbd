//! The screen before the JSON parser.

use super::*;

fn children(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten().chain(value.as_object().into_iter().flat_map(JsonObject::values))
}

fn depth(value: &Value) -> usize {
    usize::from(value.is_array() || value.is_object()) + children(value).map(depth).max().unwrap_or(0)
}

fn has_reserved_key(value: &Value) -> bool {
    let mut keys = value.as_object().into_iter().flat_map(JsonObject::keys);
    keys.any(|key| key.starts_with("$serde_json::private::")) || children(value).any(has_reserved_key)
}

#[test]
fn json_is_taken_unchanged_unless_it_is_too_deep_or_has_a_reserved_key() {
    let valid = json!({ "a": [1, -2.5, "x\n🌍", { "b": null, "c": [[true]] }], "d": { "e": "{\"f\":[1]}" } });
    let mut fuzzer = Fuzzer::new("JSON", [valid.clone()]);
    for _ in Fuzzer::rounds(1000) {
        let (value, limit) = (fuzzer.value(&valid), *fuzzer.pick(&[4, 5, 6, 62, MAX_JSON_DEPTH]));
        let (text, is_allowed) = (value.to_string(), depth(&value) <= limit && !has_reserved_key(&value));
        assert_eq!(parse_json(text.as_bytes(), limit).ok(), is_allowed.then_some(value));
        fuzzer.saw(if is_allowed { "taken" } else { "refused" });

        let parsed = parse_json(&fuzzer.bytes(text.as_bytes()), limit);
        assert!(parsed.iter().all(|value| depth(value) <= limit && !has_reserved_key(value)));
        fuzzer.saw(if parsed.is_ok() { "taken" } else { "refused" });
    }
    fuzzer.must_have_seen(&["taken", "refused"]);
}
