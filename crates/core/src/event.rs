//! What a conversation tells its user's connections.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    CallId, CallStatus, ConversationId, JsonObject, Message, MessageId, Prompts, RunId, Session, ToolCall, Usage,
};

/// An event with its place in its conversation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct AgentEvent {
    /// What happened.
    #[serde(flatten)]
    pub event: Event,
    /// Where it happened.
    pub conversation_id: ConversationId,
    /// Grows each time the conversation is loaded, and never goes back.
    pub epoch: u64,
    /// Counts from 1 within the epoch. A snapshot repeats the number of the last event that it reflects.
    pub seq: u64,
}

/// Something that happened in a conversation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(tag = "type", rename_all = "snake_case", rename_all_fields = "camelCase")]
pub enum Event {
    /// The whole state, which replaces the client's.
    Snapshot(Box<Session>),
    /// The status, the run or what it waits for has changed. It is the last event of a run.
    StatusChanged(Box<RunState>),
    /// Messages have joined or left the queue.
    QueueChanged {
        /// All that wait their turn, in order.
        queued: Vec<QueuedMessage>,
    },
    /// A reply has grown.
    StreamingDelta(Delta),
    /// A reply has stopped growing.
    StreamingComplete {
        /// The stream.
        stream_id: MessageId,
        /// False if it was cut short.
        completed: bool,
        /// Whether a `message_saved` follows to replace it. If not, its text is void.
        saved: bool,
    },
    /// A message has joined the transcript.
    MessageSaved {
        /// The message.
        message: Arc<Message>,
        /// The stream that it replaces.
        #[serde(skip_serializing_if = "Option::is_none")]
        #[cfg_attr(test, ts(optional))]
        stream_id: Option<MessageId>,
    },
    /// A message's tool calls have been edited, or have all ended.
    MessageUpdated {
        /// The message as it is now.
        message: Arc<Message>,
    },
    /// A message has left the transcript, and is kept on another branch.
    MessageRemoved {
        /// The message.
        message_id: MessageId,
    },
    /// The conversation is gone.
    ConversationDeleted,
    /// The model has named a tool. It comes again once the arguments are whole.
    ToolIdentified {
        /// The call.
        call_id: CallId,
        /// The tool's name.
        name: String,
        /// What to show a person.
        display_text: String,
        /// Empty until they are whole.
        arguments: JsonObject,
    },
    /// A tool call has moved on.
    ToolExecutionUpdate(Box<ToolUpdate>),
    /// The to-do list has changed.
    Todos {
        /// The whole list.
        todos: Vec<Todo>,
    },
    /// The conversation has a new title.
    TitleGenerated {
        /// The title.
        title: String,
    },
    /// What one model call cost.
    Usage(Usage),
    /// A middleware's own event. It is not stored.
    Custom {
        /// The middleware that sent it.
        middleware: String,
        /// What it sent.
        data: Value,
    },
}

impl Event {
    /// Its `type` on the wire.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Snapshot { .. } => "snapshot",
            Self::StatusChanged { .. } => "status_changed",
            Self::QueueChanged { .. } => "queue_changed",
            Self::StreamingDelta { .. } => "streaming_delta",
            Self::StreamingComplete { .. } => "streaming_complete",
            Self::MessageSaved { .. } => "message_saved",
            Self::MessageUpdated { .. } => "message_updated",
            Self::MessageRemoved { .. } => "message_removed",
            Self::ConversationDeleted { .. } => "conversation_deleted",
            Self::ToolIdentified { .. } => "tool_identified",
            Self::ToolExecutionUpdate { .. } => "tool_execution_update",
            Self::Todos { .. } => "todos",
            Self::TitleGenerated { .. } => "title_generated",
            Self::Usage { .. } => "usage",
            Self::Custom { .. } => "custom",
        }
    }
}

/// What is new in a reply: one of `text`, `reasoning` and `toolCall`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[cfg_attr(test, derive(ts_rs::TS), ts(optional_fields))]
#[serde(rename_all = "camelCase")]
pub struct Delta {
    /// The stream, whose id the saved message will have.
    pub stream_id: MessageId,
    /// More text.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    /// More reasoning.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reasoning: Option<String>,
    /// More of a call.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool_call: Option<CallDelta>,
}

/// What is new in a call that the model is writing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct CallDelta {
    /// The call.
    pub call_id: CallId,
    /// The tool's name.
    pub name: String,
    /// A piece of the arguments' JSON text.
    pub arguments: String,
}

/// Where a tool call stands.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct ToolUpdate {
    /// The call.
    pub call_id: CallId,
    /// The tool's name.
    pub name: String,
    /// What to show a person.
    pub display_text: String,
    /// Any status but `identified`.
    pub status: CallStatus,
    /// What the model is told, once the call has ended.
    pub result: Option<Arc<str>>,
    /// What the tool last reported, while it executes.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(test, ts(optional))]
    pub progress: Option<Value>,
}

/// How the current run stands, or how the last one ended.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct RunState {
    /// The conversation's status.
    pub status: Status,
    /// The run, or null before the first.
    pub run_id: Option<RunId>,
    /// Why the run failed, if the status is `error`.
    pub error: Option<RunError>,
    /// What the run waits for.
    #[serde(flatten)]
    pub prompts: Prompts,
}

/// What a conversation is doing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// Nothing: the last run, if any, finished.
    #[default]
    Idle,
    /// The model or a tool is at work.
    Running,
    /// The run waits for a person.
    Interrupted,
    /// The last run was stopped.
    Cancelled,
    /// The last run failed.
    Error,
}

impl Status {
    /// Whether there is a run that has not ended.
    pub fn is_live(self) -> bool {
        matches!(self, Self::Running | Self::Interrupted)
    }
}

/// Why a run failed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct RunError {
    /// What a program switches on.
    pub code: String,
    /// The cause, for a person.
    pub message: String,
}

impl RunError {
    /// An error with this code and message.
    pub fn new(code: impl Into<String>, message: impl Into<String>) -> Self {
        Self { code: code.into(), message: message.into() }
    }
}

/// Lets a hook use `?` on its conversation's state.
impl From<crate::Refusal> for RunError {
    fn from(refusal: crate::Refusal) -> Self {
        Self::new("middleware_failed", refusal.detail)
    }
}

/// A message that waits for the runs before it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct QueuedMessage {
    /// The run that will answer it. Cancelling that run withdraws the message.
    pub run_id: RunId,
    /// The message.
    pub message: Arc<Message>,
}

/// An item of the agent's to-do list.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Todo {
    /// Unique in the list.
    pub id: String,
    /// What is to be done.
    pub content: String,
    /// How far it has got.
    pub status: TodoStatus,
}

/// How far a to-do has got.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "snake_case")]
pub enum TodoStatus {
    /// Not begun.
    Pending,
    /// Begun.
    InProgress,
    /// Done.
    Completed,
    /// Dropped.
    Cancelled,
}

impl ToolCall {
    pub(crate) fn identify(&self) -> Event {
        let Self { call_id, name, display_text, arguments, .. } = self.clone();
        Event::ToolIdentified { call_id, name, display_text, arguments }
    }

    /// The event that tells where this call stands.
    pub fn update(&self, result: Option<Arc<str>>) -> Event {
        Event::ToolExecutionUpdate(Box::new(ToolUpdate {
            call_id: self.call_id.clone(),
            name: self.name.clone(),
            display_text: self.display_text.clone(),
            status: self.status,
            result,
            progress: self.progress.clone(),
        }))
    }
}
