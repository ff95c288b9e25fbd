//! Reads a response's events.

use std::{borrow::Cow, time::Duration};

use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Value, json};
use throughline_core::{CallPiece, Finish};

use crate::formats::{Decoder, Fault, Output};

#[derive(Deserialize)]
struct Event<'a> {
    #[serde(rename = "type", default, borrow)]
    kind: Cow<'a, str>,
    #[serde(default)]
    output_index: usize,
    #[serde(default)]
    delta: Value,
    #[serde(default)]
    item: Value,
    response: Option<Response>,
    error: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
struct Response {
    usage: Option<Usage>,
    #[serde(default)]
    incomplete_details: Value,
}

#[derive(Deserialize)]
struct Usage {
    input_tokens: u64,
    output_tokens: u64,
}

#[derive(Default)]
pub(crate) struct ResponsesDecoder {
    calls: Vec<Call>,
    /// Whether a reasoning item will go back. The items after it then have to go back with their ids.
    has_reasoning_item: bool,
    has_shown_reasoning: bool,
    /// Whether the open message's text has come in deltas.
    has_streamed_text: bool,
}

struct Call {
    output_index: usize,
    has_arguments: bool,
    is_done: bool,
}

impl Decoder for ResponsesDecoder {
    fn decode(&mut self, data: &str, output: &mut Output) -> Result<(), Fault> {
        let event: Event<'_> = serde_json::from_str(data)?;
        let delta = if let Value::String(text) = event.delta { text } else { String::new() };
        let kind = event.kind.strip_prefix("response.").unwrap_or(&event.kind);
        match kind {
            "output_text.delta" => {
                self.has_streamed_text = true;
                output.text(delta);
            }
            "refusal.delta" => {
                self.has_streamed_text = true;
                output.refusal(delta);
            }
            "reasoning_summary_text.delta" | "reasoning_text.delta" => {
                self.has_shown_reasoning = true;
                output.reasoning(delta);
            }
            "reasoning_summary_part.added" if std::mem::take(&mut self.has_shown_reasoning) => {
                output.reasoning("\n\n".into());
            }
            "function_call_arguments.delta" => {
                let place = self.open_call(event.output_index).ok_or(Fault::Malformed)?;
                self.calls[place].has_arguments |= !delta.is_empty();
                output.arguments(place, delta);
            }
            "output_item.added" => self.start_item(event.output_index, &event.item, output),
            "output_item.done" => self.end_item(event.output_index, event.item, output),
            "completed" | "incomplete" | "failed" => return self.end(kind, event.response.unwrap_or_default(), output),
            _ if kind == "error" || event.error.is_some() => return Err(Fault::Reported),
            _ => {}
        }
        Ok(())
    }
}

impl ResponsesDecoder {
    fn open_call(&self, output_index: usize) -> Option<usize> {
        self.calls.iter().rposition(|call| call.output_index == output_index && !call.is_done)
    }

    fn start_item(&mut self, output_index: usize, item: &Value, output: &mut Output) {
        let is_call = item["type"] == "function_call";
        let needs_head = self.has_reasoning_item || item["phase"].is_string();
        if (is_call || item["type"] == "message") && needs_head && item["id"].is_string() {
            output.opaque(json!({"type": item["type"], "id": item["id"], "phase": item["phase"]}));
        }
        if is_call {
            let (provider_id, name) = (text_at(item, "call_id"), text_at(item, "name"));
            output.call(CallPiece { index: self.calls.len(), provider_id, name, arguments: String::new() });
            self.calls.push(Call { output_index, has_arguments: false, is_done: false });
        }
    }

    /// A finished item repeats its content, which counts only where a host has sent no deltas.
    fn end_item(&mut self, output_index: usize, item: Value, output: &mut Output) {
        match item["type"].as_str() {
            Some("function_call") => {
                let place = self.open_call(output_index).unwrap_or_else(|| {
                    self.start_item(output_index, &item, output);
                    self.calls.len() - 1
                });
                self.calls[place].is_done = true;
                if !self.calls[place].has_arguments {
                    output.arguments(place, text_at(&item, "arguments").unwrap_or_default());
                }
            }
            Some("message") if !std::mem::take(&mut self.has_streamed_text) => {
                for part in item["content"].as_array().into_iter().flatten() {
                    output.text(text_at(part, "text").unwrap_or_default());
                    output.refusal(text_at(part, "refusal").unwrap_or_default());
                }
            }
            // An item with only an id would be looked up at the provider, which has stored nothing.
            Some("reasoning") if item["encrypted_content"].is_string() || item["content"][0].is_object() => {
                self.has_reasoning_item = true;
                output.opaque(item);
            }
            _ => {}
        }
    }

    fn end(&self, status: &str, response: Response, output: &mut Output) -> Result<(), Fault> {
        if let Some(usage) = response.usage {
            output.usage(usage.input_tokens, usage.output_tokens);
        }
        let finish = match status {
            "failed" => return Err(Fault::Reported),
            "incomplete" if response.incomplete_details["reason"] == "content_filter" => Finish::ContentFilter,
            "incomplete" => Finish::Length,
            _ if self.calls.is_empty() => Finish::Stop,
            _ => Finish::ToolCalls,
        };
        output.finished(finish, Duration::ZERO);
        output.done();
        Ok(())
    }
}

fn text_at(item: &Value, field: &str) -> Option<String> {
    item[field].as_str().map(str::to_owned)
}
