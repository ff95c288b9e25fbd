//! What the stream and the history must word alike.

use serde_json::{Value, json};
use throughline_core::{MessageId, ToolCall, parse_json};

use crate::transport::turn::{Wait, interrupt_id};

/// A client sends each part back inside its history, where it must stay within the limit on a request's depth.
const MAX_PART_DEPTH: usize = 32;

/// The id of the assistant's message in the turn that this message opens.
pub(super) fn reply_id(turn: &MessageId) -> String {
    format!("reply_{turn}")
}

pub(super) fn turn_of(reply_id: &str) -> Option<MessageId> {
    reply_id.strip_prefix("reply_").map(MessageId::from)
}

pub(super) fn input(call: &ToolCall) -> Value {
    returnable(Value::Object(call.arguments.clone()))
}

/// A result that is a JSON object or array is given as that, and any other as text.
pub(super) fn output(result: &str) -> Value {
    let parsed = parse_json(result.as_bytes(), MAX_PART_DEPTH).ok();
    parsed.filter(|parsed| parsed.is_object() || parsed.is_array()).map_or_else(|| result.into(), readable)
}

/// Whether the client gives the call's output. For any other, `providerExecuted` keeps `onToolCall` from running.
pub(super) fn is_for_client(wait: Wait<'_>) -> bool {
    matches!(wait, Wait::Browser | Wait::Question(_))
}

/// The id and the descriptor of the approval that a wait is shown as.
pub(super) fn approval(wait: Wait<'_>) -> Option<(String, Value)> {
    let (Wait::Approval(interrupt) | Wait::Custom(interrupt)) = wait else { return None };
    Some((interrupt_id(interrupt), json!({ "kind": interrupt.kind, "data": returnable(interrupt.data.clone()) })))
}

/// A value that a part keeps. One that is too deep to be sent back goes as text.
fn returnable(value: Value) -> Value {
    if depth(&value) > MAX_PART_DEPTH { value.to_string().into() } else { readable(value) }
}

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(fields) => 1 + fields.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

/// The SDK's parser fails the whole stream on a key that could pollute a prototype, so such a value goes as text.
pub(super) fn readable(value: Value) -> Value {
    if names_prototype(&value) { value.to_string().into() } else { value }
}

fn names_prototype(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().any(names_prototype),
        Value::Object(fields) => {
            fields.contains_key("__proto__")
                || value["constructor"].get("prototype").is_some()
                || fields.values().any(names_prototype)
        }
        _ => false,
    }
}
