//! What a tool gives back, and the bounds on it.

use std::error::Error;

use serde_json::Value;
use throughline_core::ToolOutcome;

/// A line or two on a card.
const MAX_DISPLAY_TEXT_BYTES: usize = 1024;

/// Why a tool gives no result: an error, a pause or a halt.
///
/// Any error or string converts into one. Its message goes to the model and to the user's page.
#[derive(Clone, Debug, PartialEq)]
pub struct ToolError(pub(super) ToolOutcome);

impl ToolError {
    /// Waits for a person, for as long as it takes. Clients get `payload` in `interruptData`. Once one answers, the
    /// tool is called again from the top, and finds the answer in [`resumed`](crate::ToolContext::resumed).
    pub fn pause(payload: Value) -> Self {
        Self(ToolOutcome::Paused(payload))
    }

    /// Ends the run, once the reply's other executing calls have ended, without going back to the model. `message` is
    /// this call's result and, unless it is empty, the assistant's last message.
    pub fn halt(message: impl Into<String>) -> Self {
        Self(ToolOutcome::Halted(message.into()))
    }
}

impl<E: Into<Box<dyn Error + Send + Sync>>> From<E> for ToolError {
    fn from(error: E) -> Self {
        Self(ToolOutcome::Failed(error.into().to_string()))
    }
}

pub(crate) fn text_of(result: Value) -> String {
    match result {
        Value::String(text) => text,
        other => other.to_string(),
    }
}

pub(crate) fn capped(outcome: ToolOutcome, max_bytes: usize) -> ToolOutcome {
    match outcome {
        ToolOutcome::Completed(result) => ToolOutcome::Completed(cut(result, max_bytes)),
        ToolOutcome::Failed(error) => ToolOutcome::Failed(cut(error, max_bytes)),
        ToolOutcome::Paused(payload) if payload.to_string().len() > max_bytes => {
            ToolOutcome::Failed(format!("The tool paused with a payload over the limit of {max_bytes} bytes."))
        }
        ToolOutcome::Halted(message) => ToolOutcome::Halted(cut(message, max_bytes)),
        waiting @ (ToolOutcome::Paused(_) | ToolOutcome::Delegated(_)) => waiting,
    }
}

/// Text of at most `max_bytes`, its notice included, unless the limit is too small for even that.
pub(crate) fn cut(mut text: String, max_bytes: usize) -> String {
    if text.len() > max_bytes {
        let notice = format!("\n[Truncated: the rest is over the limit of {max_bytes} bytes.]");
        text.truncate(text.floor_char_boundary(max_bytes.saturating_sub(notice.len())));
        text.push_str(&notice);
    }
    text
}

pub(crate) fn capped_display_text(mut text: String) -> String {
    text.truncate(text.floor_char_boundary(MAX_DISPLAY_TEXT_BYTES));
    text
}
