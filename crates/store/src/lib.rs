//! Where conversations are kept: an append-only log of records for each.

mod files;
mod sqlite;

use std::ops::Range;

use async_trait::async_trait;
use throughline_core::{
    ConversationId, ConversationKey, ConversationSummary, Head, MessageId, Position, Record, RunId, UserId,
};

pub use self::{
    files::{FileStore, FileWrite, Folder, WriteRefusal},
    sqlite::{OpenError, SqliteStore},
};

/// Durable storage for conversation logs. A write that returns `Ok` survives a crash and a power cut.
#[async_trait]
pub trait Store: Send + Sync + 'static {
    /// Reads what is needed to resume a conversation, which need not exist, and gives it a new epoch.
    async fn load(&self, key: &ConversationKey) -> Result<Loaded, StoreError>;

    /// Adds records to a log, all or none. The first creates the conversation.
    async fn append(&self, append: Append<'_>) -> Result<(), StoreError>;

    /// The last records of `range`, oldest first: as many as fit `max_bytes`, and at least one if there is one.
    async fn read(
        &self,
        key: &ConversationKey,
        range: Range<Position>,
        max_bytes: usize,
    ) -> Result<Vec<Record>, StoreError>;

    /// How many records a log has: 0 if there is no such conversation.
    async fn length(&self, key: &ConversationKey) -> Result<Position, StoreError>;

    /// Finds one of a user's messages, in any conversation.
    async fn find_message(&self, user: &UserId, id: &MessageId) -> Result<Option<FoundMessage>, StoreError>;

    /// A user's conversations, newest first, from just past `after`: an `updated_at` and an id.
    async fn list(
        &self,
        user: &UserId,
        after: Option<(u64, ConversationId)>,
        limit: usize,
    ) -> Result<Vec<ConversationSummary>, StoreError>;

    /// Removes a conversation with its records, receipts, files and sub-agents' conversations.
    async fn delete(&self, key: &ConversationKey) -> Result<(), StoreError>;

    /// The conversations whose [`Head::unfinished`] is set. Here and in the list, sub-agents' are left out.
    async fn unfinished(&self) -> Result<Vec<ConversationKey>, StoreError>;

    /// The files.
    fn files(&self) -> &dyn FileStore;
}

/// What [`Conversation::restore`](throughline_core::Conversation::restore) needs.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Loaded {
    /// Greater than any that the store has given before.
    pub epoch: u64,
    /// The newest record of each slot.
    pub slots: Vec<Record>,
    /// The position of the first of `records`.
    pub start: Position,
    /// The log from [`Head::resume_from`] on.
    pub records: Vec<Record>,
}

/// Records to add to a log.
#[derive(Clone, Copy, Debug)]
pub struct Append<'a> {
    /// The conversation.
    pub key: &'a ConversationKey,
    /// The position of the first record. If the log has another length, the append is a conflict.
    pub position: Position,
    /// The records.
    pub records: &'a [Record],
    /// How the conversation stands after them.
    pub head: &'a Head,
    /// The send that they answer, if any. If its message id is taken, nothing is added.
    pub receipt: Option<&'a Receipt>,
}

/// What is kept of a send, so that a repeat gets the same answer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Receipt {
    /// The message.
    pub message_id: MessageId,
    /// The run that answers it.
    pub run_id: RunId,
    /// A digest of its content.
    pub digest: Vec<u8>,
}

/// Where a message is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FoundMessage {
    /// Its conversation.
    pub conversation: ConversationId,
    /// The newest record that queues it or adds it to the transcript.
    pub position: Position,
    /// Its receipt, if a user sent it.
    pub receipt: Option<Receipt>,
}

/// Why the store did not do what was asked.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum StoreError {
    /// The log is not as the writer last saw it. Nothing was written.
    #[error("the conversation has changed since it was loaded")]
    Conflict,
    /// The user has another message with this id. Nothing was written.
    #[error("the message id is taken")]
    MessageIdTaken,
    /// Nothing was written, and trying again later can succeed.
    #[error("the store is unavailable: {0}")]
    Unavailable(String),
    /// The write may or may not have been made.
    #[error("the store failed in the middle of a commit: {0}")]
    OutcomeUnknown(String),
    /// What is stored cannot be read.
    #[error("the store holds a record that cannot be read: {0}")]
    Corrupt(String),
}
