//! JSON that comes from users, models and tools.

use serde_json::{Map, Value};

/// A JSON object, with its keys in their original order.
pub type JsonObject = Map<String, Value>;

/// How many arrays and objects deep a value goes: 0 for a scalar.
pub fn json_depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(json_depth).max().unwrap_or(0),
        Value::Object(fields) => 1 + fields.values().map(json_depth).max().unwrap_or(0),
        _ => 0,
    }
}

/// About how many bytes a value takes as text, without writing it out.
pub(crate) fn json_size(value: &Value) -> usize {
    match value {
        Value::String(text) => text.len() + 2,
        Value::Array(items) => 2 + items.iter().map(json_size).sum::<usize>(),
        Value::Object(fields) => object_size(fields),
        _ => 8,
    }
}

pub(crate) fn object_size(fields: &JsonObject) -> usize {
    2 + fields.iter().map(|(name, value)| name.len() + 4 + json_size(value)).sum::<usize>()
}
