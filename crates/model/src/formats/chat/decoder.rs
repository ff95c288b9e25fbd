//! Reads a chat completion's events.

use std::time::Duration;

use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Value, json};
use throughline_core::{Finish, JsonObject};

use super::{
    calls::{Calls, Fragment},
    preamble::Preamble,
};
use crate::{
    ModelErrorKind,
    formats::{Decoder, Fault, Output},
};

/// Usage and `[DONE]` follow the finish reason, through a gateway only after it has done its accounts.
const TRAILER: Duration = Duration::from_secs(2);

#[derive(Deserialize)]
struct Event {
    choices: Option<Vec<Choice>>,
    usage: Option<Usage>,
    error: Option<IgnoredAny>,
    /// An error with no wrapper around it.
    message: Option<IgnoredAny>,
    x_groq: Option<Box<Groq>>,
}

/// Where Groq puts its usage, and why it stopped a stream early.
#[derive(Deserialize)]
struct Groq {
    usage: Option<Usage>,
    error: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct Choice {
    index: Option<u32>,
    delta: Option<Delta>,
    finish_reason: Option<String>,
    usage: Option<Usage>,
    error: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct Delta {
    content: Option<Content>,
    refusal: Option<String>,
    reasoning_content: Option<String>,
    reasoning: Option<String>,
    reasoning_details: Option<Vec<JsonObject>>,
    tool_calls: Option<Vec<Fragment>>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Content {
    Text(String),
    /// Mistral's reasoning models.
    Parts(Vec<ContentPart>),
}

#[derive(Deserialize)]
struct ContentPart {
    #[serde(default)]
    text: String,
    #[serde(default)]
    thinking: Vec<ContentPart>,
}

#[derive(Deserialize)]
struct Usage {
    prompt_tokens: Option<u64>,
    completion_tokens: Option<u64>,
    total_tokens: Option<u64>,
}

#[derive(Default)]
pub(crate) struct ChatDecoder {
    preamble: Preamble,
    calls: Calls,
    /// The entry of `reasoning_details` that is still growing.
    detail: Option<Box<JsonObject>>,
    /// Where reasoning text came, unless `reasoning_details` carry it.
    reasoning_field: Option<&'static str>,
}

impl Decoder for ChatDecoder {
    fn decode(&mut self, data: &str, output: &mut Output) -> Result<(), Fault> {
        if data == "[DONE]" {
            output.done();
            return Ok(());
        }
        let is_blank = |event: &Event| {
            matches!(event, Event { choices: None, usage: None, error: None, message: None, x_groq: None })
        };
        let event = self.preamble.parse(data, is_blank)?;
        let mut usage = event.usage;
        let mut has_failed = event.error.is_some() || (event.choices.is_none() && event.message.is_some());
        if let Some(groq) = event.x_groq {
            usage = usage.or(groq.usage);
            has_failed |= groq.error.is_some();
        }
        if let Some(choice) = event.choices.into_iter().flatten().find(|choice| choice.index.unwrap_or(0) == 0) {
            if let Some(delta) = choice.delta {
                self.read_delta(delta, output);
            }
            usage = usage.or(choice.usage);
            has_failed |= choice.error.is_some();
            match choice.finish_reason.as_deref() {
                None | Some("") => {}
                Some("error") => has_failed = true,
                Some("insufficient_system_resource") => {
                    return Err(Fault::Failed(ModelErrorKind::Overloaded, "The model is overloaded."));
                }
                Some("abort" | "aborted" | "network_error") => {
                    return Err(Fault::Failed(ModelErrorKind::Interrupted, "The provider broke off the reply."));
                }
                Some(reason) if reason.starts_with("function_call_filter") => return Err(Fault::INVALID_CALL),
                Some("length" | "model_length" | "max_tokens" | "model_context_window_exceeded" | "repetition") => {
                    output.finished(Finish::Length, TRAILER);
                }
                Some("content_filter" | "sensitive") => output.finished(Finish::ContentFilter, TRAILER),
                Some(_) if self.calls.is_empty() => output.finished(Finish::Stop, TRAILER),
                Some(_) => output.finished(Finish::ToolCalls, TRAILER),
            }
        }
        if let Some(Usage { prompt_tokens: Some(input), completion_tokens, total_tokens }) = usage {
            // Some hosts count reasoning in the total alone.
            output.usage(input, completion_tokens.unwrap_or(0).max(total_tokens.unwrap_or(0).saturating_sub(input)));
        }
        if has_failed { Err(Fault::Reported) } else { Ok(()) }
    }

    fn flush(&mut self, output: &mut Output) {
        self.close_detail(output);
        if let Some(field) = self.reasoning_field.filter(|field| *field == "content" || !self.calls.is_empty()) {
            output.opaque(json!({"reasoning_field": field}));
        }
    }
}

impl ChatDecoder {
    fn read_delta(&mut self, delta: Delta, output: &mut Output) {
        let details = delta.reasoning_details.unwrap_or_default();
        let in_field = |field, text: Option<String>| Some((field, text.filter(|text| !text.is_empty())?));
        match in_field("reasoning_content", delta.reasoning_content).or_else(|| in_field("reasoning", delta.reasoning))
        {
            Some((field, text)) => {
                self.reasoning_field = details.is_empty().then_some(field);
                output.reasoning(text);
            }
            None => details.iter().filter_map(words).for_each(|text| output.reasoning(text.into())),
        }
        details.into_iter().for_each(|detail| self.add_detail(detail, output));
        match delta.content {
            Some(Content::Text(text)) => self.text(text, output),
            Some(Content::Parts(parts)) => {
                for part in parts {
                    for thought in part.thinking {
                        self.reasoning_field = Some("content");
                        output.reasoning(thought.text);
                    }
                    self.text(part.text, output);
                }
            }
            None => {}
        }
        output.refusal(delta.refusal.unwrap_or_default());
        for fragment in delta.tool_calls.into_iter().flatten() {
            self.close_signed_detail(output);
            self.calls.add(fragment, output);
        }
    }

    fn text(&mut self, text: String, output: &mut Output) {
        if !text.is_empty() {
            self.close_signed_detail(output);
            output.text(text);
        }
    }

    /// Text and summaries come in pieces, which go back joined, with the signature that ended them.
    fn add_detail(&mut self, piece: JsonObject, output: &mut Output) {
        let continues = |open: &&mut Box<JsonObject>| {
            let is_same = ["type", "index"].iter().all(|field| open.get(*field) == piece.get(*field));
            is_same && !piece.contains_key("data") && !(is_signed(open) && words(&piece).is_some())
        };
        let Some(open) = self.detail.as_mut().filter(continues) else {
            self.close_detail(output);
            self.detail = Some(piece.into());
            return;
        };
        for (field, value) in piece {
            match (open.get_mut(&field), value) {
                (Some(Value::String(text)), Value::String(more)) if field == "text" || field == "summary" => {
                    text.push_str(&more);
                }
                (_, value) if value.is_null() || value == "" => {}
                (_, value) => drop(open.insert(field, value)),
            }
        }
    }

    /// A finished block takes its place before what follows, and so is kept if the reply is stopped.
    fn close_signed_detail(&mut self, output: &mut Output) {
        if self.detail.as_deref().is_some_and(is_signed) {
            self.close_detail(output);
        }
    }

    fn close_detail(&mut self, output: &mut Output) {
        let Some(detail) = self.detail.take() else { return };
        let format = detail.get("format").and_then(Value::as_str).unwrap_or_default();
        let needs_signature = format.starts_with("anthropic") || format.starts_with("google");
        if is_signed(&detail) || !needs_signature {
            output.opaque(json!({"detail": detail}));
        }
    }
}

fn filled<'a>(detail: &'a JsonObject, fields: [&str; 2]) -> Option<&'a str> {
    fields.iter().filter_map(|field| detail.get(*field)?.as_str()).find(|text| !text.is_empty())
}

fn words(detail: &JsonObject) -> Option<&str> {
    filled(detail, ["text", "summary"])
}

fn is_signed(detail: &JsonObject) -> bool {
    filled(detail, ["signature", "data"]).is_some()
}
