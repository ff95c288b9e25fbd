//! A turn as AG-UI's events.

use serde::Serialize;
use serde_json::{Value, json};
use throughline_core::ConversationId;

use super::{
    input::RunInput,
    interrupts::interrupt,
    messages::{Snapshots, reasoning_id},
};
use crate::transport::turn::{Chunk, Ending, FileUrls, Protocol, Update, Wait, Words};

pub(super) struct Events {
    thread_id: ConversationId,
    /// The client's own, which it only needs back.
    run_id: String,
    /// The client's state, whose keys a snapshot must keep. It is text, which can take far less memory for the run.
    state: String,
    /// Whether `todos` has been the server's, so that an empty list is news.
    has_todos: bool,
    snapshots: Snapshots,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Content<'a> {
    r#type: &'static str,
    message_id: &'a str,
    delta: &'a str,
}

impl Events {
    pub(super) fn new(RunInput { thread_id, run_id, messages, state, .. }: RunInput, urls: FileUrls) -> Self {
        let state = state.unwrap_or_else(|| json!({})).to_string();
        Self { thread_id, run_id, state, has_todos: false, snapshots: Snapshots::new(messages, urls) }
    }

    fn end(&self, ending: Ending<'_>) -> Value {
        let outcome = match ending {
            Ending::Failed(error) => {
                return json!({ "type": "RUN_ERROR", "code": error.code, "message": error.message });
            }
            Ending::Completed(_) => json!({ "type": "success" }),
            Ending::Cancelled => json!({ "type": "cancelled" }),
            Ending::Paused(calls) => {
                let interrupts = Vec::from_iter(calls.iter().filter_map(|(call, wait)| interrupt(call, *wait)));
                let offered = calls.iter().filter(|(_, wait)| matches!(wait, Wait::Browser));
                let offered = Vec::from_iter(offered.map(|(call, _)| &call.call_id));
                match interrupts.is_empty() {
                    true => json!({ "type": "success", "pendingToolCallIds": offered }),
                    false => json!({ "type": "interrupt", "interrupts": interrupts }),
                }
            }
        };
        json!({ "type": "RUN_FINISHED", "threadId": self.thread_id, "runId": self.run_id, "outcome": outcome })
    }
}

impl Protocol for Events {
    fn write(&mut self, update: Update<'_>, chunk: &mut Chunk) {
        let end_call = |id| json!({ "type": "TOOL_CALL_END", "toolCallId": id });
        let custom = |name: &str, value: &Value| json!({ "type": "CUSTOM", "name": name, "value": value });
        match update {
            Update::Accepted(run) => chunk.push(json!({
                "type": "RUN_STARTED", "threadId": self.thread_id, "runId": self.run_id, "protocolVersion": "1.0",
                "metadata": { "throughline": { "runId": run } },
            })),
            Update::Began(messages) => self.snapshots.write(messages, chunk),
            Update::ReplyStarted => {}
            Update::Opened(Words::Text, id) => {
                chunk.push(json!({ "type": "TEXT_MESSAGE_START", "messageId": id, "role": "assistant" }));
            }
            Update::Grew(Words::Text, message_id, delta) => {
                chunk.push(Content { r#type: "TEXT_MESSAGE_CONTENT", message_id, delta });
            }
            Update::Closed(Words::Text, id) => chunk.push(json!({ "type": "TEXT_MESSAGE_END", "messageId": id })),
            Update::Opened(Words::Reasoning, reply) => {
                self.snapshots.note_reasoning(reply);
                let id = reasoning_id(reply);
                chunk.push(json!({ "type": "REASONING_START", "messageId": id }));
                chunk.push(json!({ "type": "REASONING_MESSAGE_START", "messageId": id, "role": "reasoning" }));
            }
            Update::Grew(Words::Reasoning, reply, delta) => {
                chunk.push(Content { r#type: "REASONING_MESSAGE_CONTENT", message_id: &reasoning_id(reply), delta });
            }
            Update::Closed(Words::Reasoning, reply) => {
                for kind in ["REASONING_MESSAGE_END", "REASONING_END"] {
                    chunk.push(json!({ "type": kind, "messageId": reasoning_id(reply) }));
                }
            }
            Update::CallStarted(reply, call) => chunk.push(json!({
                "type": "TOOL_CALL_START", "toolCallId": call.call_id, "toolCallName": call.name, "parentMessageId": reply,
            })),
            Update::CallGrew(id, delta) => chunk.push(json!({ "type": "TOOL_CALL_ARGS", "toolCallId": id, "delta": delta })),
            Update::CallWritten(call, _) => chunk.push(end_call(&call.call_id)),
            Update::ReplyVoided(calls, messages) => {
                // The snapshot goes first, so that no handler takes a call's end as the cue to run it.
                self.snapshots.write(messages, chunk);
                calls.iter().for_each(|id| chunk.push(end_call(id)));
            }
            Update::CallEnded(call, result) => chunk.push(json!({
                "type": "TOOL_CALL_RESULT", "messageId": result.id, "toolCallId": call.call_id, "role": "tool",
                "content": result.content,
            })),
            Update::Progress(progress) => chunk.push(custom("throughline:progress", &progress)),
            Update::State(session) => {
                self.has_todos |= !session.todos.is_empty();
                let mut snapshot: Value = serde_json::from_str(&self.state).expect("it was written as JSON");
                if let Value::Object(state) = &mut snapshot {
                    state.extend(session.title.as_ref().map(|title| ("title".into(), json!(title))));
                    state.extend(self.has_todos.then(|| ("todos".into(), json!(session.todos))));
                }
                chunk.push(json!({ "type": "STATE_SNAPSHOT", "snapshot": snapshot }));
            }
            Update::Custom(middleware, data) => chunk.push(custom(middleware, data)),
            Update::Ended(ending) => chunk.push(self.end(ending)),
        }
    }
}
