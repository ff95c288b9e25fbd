//! Reads a message's events.

use std::{borrow::Cow, time::Duration};

use serde::{Deserialize, de::IgnoredAny};
use serde_json::Value;
use throughline_core::{CallPiece, Finish};

use crate::{
    ModelErrorKind,
    formats::{Decoder, Fault, Output},
};

/// `message_stop` follows the stop reason at once.
const TRAILER: Duration = Duration::from_secs(1);

#[derive(Deserialize)]
struct Event<'a> {
    #[serde(rename = "type", default, borrow)]
    kind: Cow<'a, str>,
    #[serde(default)]
    index: usize,
    #[serde(default)]
    delta: Delta,
    #[serde(default)]
    content_block: Value,
    #[serde(default)]
    message: Value,
    #[serde(default)]
    usage: Value,
    error: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
struct Delta {
    text: Option<String>,
    thinking: Option<String>,
    signature: Option<String>,
    partial_json: Option<String>,
    stop_reason: Option<String>,
}

#[derive(Default)]
pub(crate) struct AnthropicDecoder {
    open: Vec<(usize, Block)>,
    calls: usize,
    /// The latest of each count: fresh input, cache writes, cache reads and output.
    tokens: [u64; 4],
}

enum Block {
    Thinking(Value),
    /// `input` is what the block began with. It is the whole arguments only if no delta follows.
    Call {
        place: usize,
        input: Option<Value>,
    },
}

impl Decoder for AnthropicDecoder {
    fn decode(&mut self, data: &str, output: &mut Output) -> Result<(), Fault> {
        let event: Event<'_> = serde_json::from_str(data)?;
        match &*event.kind {
            "content_block_delta" => self.extend_block(event.index, event.delta, output),
            "content_block_start" => self.start_block(event.index, event.content_block, output),
            "content_block_stop" => self.stop_block(event.index, output),
            "message_start" => self.count(&event.message["usage"], output),
            "message_delta" => {
                self.count(&event.usage, output);
                let finish = match event.delta.stop_reason.as_deref() {
                    None => return Ok(()),
                    Some("tool_use") => Finish::ToolCalls,
                    Some("max_tokens" | "model_context_window_exceeded" | "pause_turn") => Finish::Length,
                    Some("refusal") => Finish::ContentFilter,
                    Some("schema_enforcement_failed") => {
                        return Err(Fault::Failed(ModelErrorKind::ServerError, "The model's reply broke its schema."));
                    }
                    Some(_) => Finish::Stop,
                };
                output.finished(finish, TRAILER);
            }
            "message_stop" => output.done(),
            kind if kind == "error" || event.error.is_some() => return Err(Fault::Reported),
            _ => {}
        }
        Ok(())
    }
}

impl AnthropicDecoder {
    fn start_block(&mut self, index: usize, mut block: Value, output: &mut Output) {
        let text_at = |field: &str| block[field].as_str().map(str::to_owned);
        let opened = match block["type"].as_str() {
            Some("text") => return output.text(text_at("text").unwrap_or_default()),
            Some("thinking" | "redacted_thinking") => {
                output.reasoning(text_at("thinking").unwrap_or_default());
                Block::Thinking(block)
            }
            Some("tool_use") => {
                let place = self.calls;
                self.calls += 1;
                output.call(CallPiece {
                    index: place,
                    provider_id: text_at("id"),
                    name: text_at("name"),
                    arguments: String::new(),
                });
                let input = Some(block["input"].take())
                    .filter(|input| input.as_object().is_some_and(|fields| !fields.is_empty()));
                Block::Call { place, input }
            }
            _ => return,
        };
        self.stop_block(index, output);
        self.open.push((index, opened));
    }

    fn extend_block(&mut self, index: usize, delta: Delta, output: &mut Output) {
        if let Some(text) = delta.text {
            return output.text(text);
        }
        match self.open.iter_mut().find(|(open, _)| *open == index) {
            Some((_, Block::Thinking(block))) => {
                append(&mut block["signature"], delta.signature.as_deref());
                append(&mut block["thinking"], delta.thinking.as_deref());
                output.reasoning(delta.thinking.unwrap_or_default());
            }
            Some((_, Block::Call { place, input })) => {
                let arguments = delta.partial_json.unwrap_or_default();
                input.take_if(|_| !arguments.is_empty());
                output.arguments(*place, arguments);
            }
            None => {}
        }
    }

    fn stop_block(&mut self, index: usize, output: &mut Output) {
        match self.open.extract_if(.., |(open, _)| *open == index).next() {
            // Thinking that was cut off has no signature, and would be refused.
            Some((_, Block::Thinking(block))) if block["signature"] != "" => output.opaque(block),
            Some((_, Block::Call { place, input: Some(input) })) => output.arguments(place, input.to_string()),
            _ => {}
        }
    }

    fn count(&mut self, usage: &Value, output: &mut Output) {
        if !usage.is_object() {
            return;
        }
        let names = ["input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens", "output_tokens"];
        for (count, name) in self.tokens.iter_mut().zip(names) {
            *count = usage[name].as_u64().filter(|tokens| *tokens > 0).unwrap_or(*count);
        }
        let [fresh, written, read, generated] = self.tokens;
        output.usage(fresh.saturating_add(written).saturating_add(read), generated);
    }
}

fn append(field: &mut Value, more: Option<&str>) {
    match field {
        Value::String(text) => text.push_str(more.unwrap_or_default()),
        _ => *field = more.unwrap_or_default().into(),
    }
}
