//! The store's refusals and failures.

/// Why the store did not do what was asked.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum StoreError {
    /// The log is not as the writer last saw it. Nothing was written.
    #[error("the conversation has changed since it was loaded")]
    Conflict,
    /// The conversation is no longer this node's, or no longer in this epoch. Nothing was written.
    #[error("this node no longer owns the conversation")]
    Fenced,
    /// The node that forwarded the command has given up on it, or it was carried out before. Nothing was written.
    #[error("the command has been settled")]
    Settled,
    /// The user has another message with this id. Nothing was written.
    #[error("the message id is taken")]
    MessageIdTaken,
    /// The user has sent as many messages as they may in this minute. Nothing was written.
    #[error("the user has sent too many messages")]
    RateLimited {
        /// How long until the minute ends: at most 60,000.
        wait_millis: u64,
    },
    /// A message names an attachment that its user does not have. Nothing was written.
    #[error("the attachment does not exist")]
    UnknownAttachment,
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
