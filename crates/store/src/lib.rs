//! Where conversations are kept: an append-only log of records for each.

mod attachments;
mod encoding;
mod erasure;
mod error;
mod files;
mod outbox;
mod ownership;
#[cfg(feature = "postgres")]
mod postgres;
mod sqlite;
mod usage;

use std::ops::Range;

use async_trait::async_trait;
use throughline_core::{
    ConversationId, ConversationKey, ConversationSummary, Head, MessageId, Position, Record, RunId, UserId,
};

#[cfg(feature = "postgres")]
pub use self::postgres::{
    ConnectError, CopyError, PostgresOptions, PostgresStore, Progress, Stage, Totals, copy_to_postgres,
};
pub use self::{
    attachments::{AttachmentStore, OverQuota},
    erasure::{Erasure, Stale},
    error::StoreError,
    files::{FileStore, FileWrite, Folder, WriteRefusal},
    outbox::{DueNotice, Notice, Outbox},
    ownership::{CommandId, Lease, NodeId, Ownership},
    sqlite::{Backup, BackupError, OpenError, SqliteStore},
    usage::{Day, Spent, UsageStore},
};

/// The name of the stored secret that signs tokens.
pub const SIGNING_SECRET: &str = "secret";

/// Durable storage for conversation logs. A write that returns `Ok` survives a crash and a power cut.
#[async_trait]
pub trait Store: Send + Sync + 'static {
    /// Reads what is needed to resume a conversation, which need not exist, and gives it a new epoch.
    ///
    /// Under [`Ownership`] this node becomes its owner, unless another is. A sub-agent's needs its root to be owned.
    /// After [`StoreError::OutcomeUnknown`] this node may own it, and a second load cannot tell if it was an orphan.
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

    /// Removes a conversation with its records, receipts, files, attachments, notices and sub-agents' conversations.
    ///
    /// Under [`Ownership`] this node must own it, and still does afterwards, in the same epoch.
    async fn delete(&self, key: &ConversationKey, command: Option<CommandId>) -> Result<(), StoreError>;

    /// The conversations to wake unasked: those whose [`Head::unfinished`] is set or, under [`Ownership`], a batch of
    /// orphans with the unfinished first. Here and in the list, sub-agents' are left out.
    async fn unfinished(&self) -> Result<Vec<ConversationKey>, StoreError>;

    /// The files.
    fn files(&self) -> &dyn FileStore;

    /// The attachments.
    fn attachments(&self) -> &dyn AttachmentStore;

    /// What users have spent.
    fn usage(&self) -> &dyn UsageStore;

    /// The notices that wait for delivery.
    fn outbox(&self) -> &dyn Outbox;

    /// What removes more than one conversation.
    fn erasure(&self) -> &dyn Erasure;

    /// How nodes share the store, if they can.
    fn ownership(&self) -> Option<&dyn Ownership> {
        None
    }
}

/// What [`Conversation::restore`](throughline_core::Conversation::restore) needs.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Loaded {
    /// Greater than any that the store has given before.
    pub epoch: u64,
    /// The newest record of each slot, in the order of the log.
    pub slots: Vec<Record>,
    /// The position of the first of `records`.
    pub start: Position,
    /// The log from [`Head::resume_from`] on.
    pub records: Vec<Record>,
    /// Whether clients may have missed the last events of its previous owner.
    pub was_orphan: bool,
}

/// Records to add to a log.
#[derive(Clone, Copy, Debug)]
pub struct Append<'a> {
    /// The conversation.
    pub key: &'a ConversationKey,
    /// What [`Store::load`] gave. Under [`Ownership`], the append is fenced off unless that is still the newest.
    pub epoch: u64,
    /// The position of the first record. If the log has another length, the append is a conflict.
    pub position: Position,
    /// The records.
    pub records: &'a [Record],
    /// How the conversation stands after them.
    pub head: &'a Head,
    /// The send that they answer, if any. If its message id is taken, nothing is added.
    pub receipt: Option<&'a Receipt>,
    /// The forwarded command that they carry out, if any. If that has been [settled](Ownership::settle), nothing is added.
    pub command: Option<CommandId>,
    /// Epoch milliseconds, for the day of their usage, the message rate and the notices. By default, the head's time.
    pub now: u64,
    /// If set, this counts as one message of the user's, and nothing is added if it is one too many for their minute.
    ///
    /// A minute begins with the first message after the last one ended, or after the clock went back by a minute.
    pub messages_per_minute: Option<u32>,
    /// What to put in the [`Outbox`], due at once.
    pub notices: &'a [Notice],
}

impl<'a> Append<'a> {
    /// Records with nothing beside them.
    pub fn new(
        key: &'a ConversationKey,
        epoch: u64,
        position: Position,
        records: &'a [Record],
        head: &'a Head,
    ) -> Self {
        Self {
            key,
            epoch,
            position,
            records,
            head,
            receipt: None,
            command: None,
            now: head.updated_at,
            messages_per_minute: None,
            notices: &[],
        }
    }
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
