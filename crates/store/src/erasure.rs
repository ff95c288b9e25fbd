//! Removing more than one conversation: what has grown old, and all that a user has.

use async_trait::async_trait;
use throughline_core::{ConversationKey, UserId};

use crate::{Day, StoreError, usage::MINUTE};

/// How many conversations one step of a search looks at, which keeps it to a few milliseconds.
pub(crate) const SEARCH_ROWS: i64 = 2000;
/// Others share a commit or wait for its locks, so it must stay short however many users have left.
pub(crate) const FORGET_BATCH: usize = 64;

/// The part of a [`Store`](crate::Store) that retention and the deletion of a user need. Times are epoch milliseconds.
#[async_trait]
pub trait Erasure: Send + Sync {
    /// One step of a search for users' conversations that were last updated before `before`, and are not unfinished.
    ///
    /// A search begins at 0 and reads each row once. An index would spare that, but each turn would have to write it.
    async fn find_stale(&self, before: u64, from: u64) -> Result<Stale, StoreError>;

    /// Removes all that a user has, unless they still have a conversation, and says whether it did.
    ///
    /// What their limits are counted from is left for [`forget_deleted_users`](Self::forget_deleted_users): their usage
    /// of today, and their latest minute of messages.
    async fn delete_user(&self, user: &UserId, now: u64) -> Result<bool, StoreError>;

    /// Removes what is left of the users whose last day is over.
    async fn forget_deleted_users(&self, now: u64) -> Result<(), StoreError>;
}

/// What one step of a search has found.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Stale {
    /// The conversations, which may be none before the end too.
    pub keys: Vec<ConversationKey>,
    /// Where the search goes on from, unless it is over.
    pub next: Option<u64>,
}

/// The last day on which a user who is deleted at `now` can have anything counted. Their minute may reach past
/// midnight, and a reply that the deletion cut short is charged just after it.
pub(crate) fn last_day(now: u64) -> Day {
    Day::of(now.saturating_add(MINUTE))
}
