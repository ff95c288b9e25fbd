//! A whole conversation, as its user can take it away.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{ConversationId, FileEntry, Message, MessageId, QueuedMessage, Status, Todo, Usage};

/// All that a user can see of a conversation, on every branch.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct ConversationExport {
    /// The conversation.
    pub id: ConversationId,
    /// Its title, if it has one.
    pub title: Option<String>,
    /// What it is doing.
    pub status: Status,
    /// What it has cost.
    pub usage: Usage,
    /// The to-do list of the current branch.
    pub todos: Vec<Todo>,
    /// The messages of all branches, oldest first.
    pub messages: Vec<ExportedMessage>,
    /// Messages that wait their turn.
    pub queued: Vec<QueuedMessage>,
    /// Its own files, and then those that its user's conversations share.
    pub files: Vec<ExportedFile>,
}

/// A message with its place among the branches. It has no `versions`: those are the messages with the same parent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct ExportedMessage {
    /// The message.
    #[serde(flatten)]
    pub message: Message,
    /// The message before it on its branch, or null if it is a first one.
    pub parent_id: Option<MessageId>,
    /// Whether it is on the current branch.
    pub current: bool,
}

/// A file with its text.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct ExportedFile {
    /// Its line in a list.
    #[serde(flatten)]
    pub entry: FileEntry,
    /// Its text.
    pub content: String,
}
