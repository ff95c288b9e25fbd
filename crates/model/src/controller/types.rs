//! What a chat shows.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::ChatMessages;
use crate::ModelError;

/// Who a message is from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ChatRole {
    /// The application. Its messages become the system prompt.
    System,
    /// The person.
    User,
    /// The model.
    Assistant,
}

/// One message of a chat.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ChatMessage {
    /// Its id.
    pub id: String,
    /// Who it is from.
    pub role: ChatRole,
    /// Its text so far.
    pub content: Arc<str>,
    /// Epoch milliseconds.
    pub created_at: u64,
    /// The application's own data, which the model never sees.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub meta: Option<Value>,
}

/// What a chat is doing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ChatStatus {
    /// Nothing.
    #[default]
    Idle,
    /// The model has been asked, and has sent no chunk yet.
    Loading,
    /// The reply is arriving.
    Streaming,
    /// The last reply failed.
    Error,
    /// The last reply was stopped.
    Cancelled,
}

impl ChatStatus {
    /// Whether a reply is in flight.
    pub fn is_busy(self) -> bool {
        matches!(self, Self::Loading | Self::Streaming)
    }
}

/// A chat at one moment.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ChatState {
    /// The messages. While a reply is in flight, it is the last.
    pub messages: ChatMessages,
    /// What the chat is doing.
    pub status: ChatStatus,
    /// Why the last reply failed, while the status is `Error`.
    pub error: Option<ModelError>,
}
