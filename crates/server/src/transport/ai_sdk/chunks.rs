//! A turn as the chunks of a UI message stream.

use std::collections::HashMap;

use serde::Serialize;
use serde_json::{Value, json};
use throughline_core::{CallId, Finish, Message, MessageId, ToolCall};

use super::{
    parts,
    request::UiMessage,
    tool_part::{Shown, ToolPart},
};
use crate::transport::turn::{Chunk, Ending, Protocol, Update, Words};

pub(super) struct Chunks {
    message_id: String,
    step: Step,
    calls: HashMap<CallId, Shown>,
    /// Parts for a sub-agent's calls that no longer wait, and that no result will close.
    passed_on: Vec<(ToolCall, Message)>,
}

#[derive(PartialEq, Eq)]
enum Step {
    Closed,
    Open,
    /// The client has a step that is not to be kept.
    Stale,
    /// `reset-step` leaves the step's marker, which the next reply then takes.
    Empty,
}

#[derive(Serialize)]
struct WordsDelta<'a> {
    r#type: &'static str,
    id: &'a str,
    delta: &'a str,
}

impl Protocol for Chunks {
    fn write(&mut self, update: Update<'_>, chunk: &mut Chunk) {
        let kind = |words, reasoning, text| if words == Words::Reasoning { reasoning } else { text };
        match update {
            Update::Accepted(run) => {
                chunk.push(json!({ "type": "start", "messageId": self.message_id }));
                run.into_iter().for_each(|run| chunk.push(data("data-run", json!({ "runId": run }))));
                std::mem::take(&mut self.passed_on)
                    .iter()
                    .for_each(|(call, result)| self.part(call, chunk).end(result));
            }
            Update::Began(_) if self.step != Step::Stale => {}
            Update::Began(_) | Update::ReplyVoided(..) => {
                self.step = Step::Empty;
                chunk.push(json!({ "type": "reset-step" }));
            }
            Update::ReplyStarted => {
                if self.step != Step::Empty {
                    self.finish_step(chunk);
                    chunk.push(json!({ "type": "start-step" }));
                }
                self.step = Step::Open;
            }
            Update::Opened(words, id) => {
                chunk.push(json!({ "type": kind(words, "reasoning-start", "text-start"), "id": id }));
            }
            Update::Grew(words, id, delta) => {
                chunk.push(WordsDelta { r#type: kind(words, "reasoning-delta", "text-delta"), id, delta });
            }
            Update::Closed(words, id) => {
                chunk.push(json!({ "type": kind(words, "reasoning-end", "text-end"), "id": id }));
            }
            Update::CallStarted(_, call) => {
                self.calls.remove(&call.call_id);
                chunk.push(json!({ "type": "tool-input-start", "toolCallId": call.call_id, "toolName": call.name }));
            }
            Update::CallGrew(id, text) => {
                chunk.push(json!({ "type": "tool-input-delta", "toolCallId": id, "inputTextDelta": text }));
            }
            // Its input is given at the pause, when the client can send the output back.
            Update::CallWritten(_, wait) if parts::is_for_client(wait) => {}
            Update::CallWritten(call, _) => self.part(call, chunk).give_input(false),
            Update::CallEnded(call, result) => self.part(call, chunk).end(result),
            Update::Progress(progress) => chunk.push(data("data-progress", progress)),
            Update::State(session) if session.title.is_none() && session.todos.is_empty() => {}
            Update::State(session) => {
                chunk.push(data("data-state", json!({ "title": session.title, "todos": session.todos })));
            }
            Update::Custom(middleware, custom) => {
                chunk.push(data("data-custom", json!({ "middleware": middleware, "data": custom })));
            }
            Update::Ended(ending) => {
                self.end(ending, chunk);
                chunk.0.extend_from_slice(b"data: [DONE]\n\n");
            }
        }
    }
}

impl Chunks {
    pub(super) fn new(turn: &MessageId) -> Self {
        Self { message_id: parts::reply_id(turn), step: Step::Closed, calls: HashMap::new(), passed_on: Vec::new() }
    }

    /// For a client that applies the chunks to `message`. What it says of its parts decides only what it is told.
    pub(super) fn continuing(turn: &MessageId, message: &UiMessage, has_stale_step: bool) -> Self {
        let calls = message.parts.iter().filter_map(|part| Some((part.tool_call_id.clone()?, Shown::of(part))));
        let step = if has_stale_step { Step::Stale } else { Step::Closed };
        Self { step, calls: calls.collect(), ..Self::new(turn) }
    }

    pub(super) fn closing(self, passed_on: Vec<(ToolCall, Message)>) -> Self {
        Self { passed_on, ..self }
    }

    fn part<'a>(&'a mut self, call: &'a ToolCall, chunk: &'a mut Chunk) -> ToolPart<'a> {
        ToolPart { shown: self.calls.entry(call.call_id.clone()).or_default(), call, chunk }
    }

    fn finish_step(&mut self, chunk: &mut Chunk) {
        if std::mem::replace(&mut self.step, Step::Closed) != Step::Closed {
            chunk.push(json!({ "type": "finish-step" }));
        }
    }

    fn end(&mut self, ending: Ending<'_>, chunk: &mut Chunk) {
        let reason = match ending {
            Ending::Failed(error) => return chunk.push(json!({ "type": "error", "errorText": error.message })),
            Ending::Completed(Some(Finish::Length)) => "length",
            Ending::Completed(Some(Finish::ContentFilter)) => "content-filter",
            Ending::Completed(_) => "stop",
            // The one reason after which `sendAutomaticallyWhen` does not send.
            Ending::Cancelled => "interrupted",
            Ending::Paused(calls) => {
                calls.into_iter().for_each(|(call, wait)| self.part(&call, chunk).wait(wait));
                "tool-calls"
            }
        };
        self.finish_step(chunk);
        chunk.push(json!({ "type": "finish", "finishReason": reason }));
    }
}

/// It reaches `onData`, and is no part of the message.
fn data(kind: &str, data: Value) -> Value {
    json!({ "type": kind, "data": parts::readable(data), "transient": true })
}
