//! What each user has spent, day by day.

use std::ops::AddAssign;

use async_trait::async_trait;
use throughline_core::{Usage, UserId};

use crate::StoreError;

/// The span that a user's messages are counted over, in milliseconds.
pub(crate) const MINUTE: u64 = 60_000;

/// The part of a [`Store`](crate::Store) that counts tokens. Deleting a conversation does not change the counts.
///
/// An append adds its own [`Usage`](throughline_core::Record::Usage) records. Sums stop at `i64::MAX`.
#[async_trait]
pub trait UsageStore: Send + Sync {
    /// Adds what no record holds to the day of `now`, in epoch milliseconds.
    async fn spend(&self, user: &UserId, now: u64, spent: Spent) -> Result<(), StoreError>;

    /// The days from `first` on in which a user spent anything, newest first.
    async fn days(&self, user: &UserId, first: Day) -> Result<Vec<(Day, Spent)>, StoreError>;
}

/// A day in UTC, counted from 1 January 1970.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Day(pub u64);

impl Day {
    /// How long a day is.
    pub const MILLIS: u64 = 86_400_000;

    /// The day of a time in epoch milliseconds.
    pub fn of(time: u64) -> Self {
        Self(time / Self::MILLIS)
    }
}

/// Tokens.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Spent {
    /// Those read, as providers reported them.
    pub input_tokens: u64,
    /// Those written, as providers reported them.
    pub output_tokens: u64,
    /// An estimate of those that no provider reported.
    pub estimated_tokens: u64,
}

impl From<Usage> for Spent {
    fn from(Usage { input_tokens, output_tokens }: Usage) -> Self {
        Self { input_tokens, output_tokens, estimated_tokens: 0 }
    }
}

impl AddAssign for Spent {
    fn add_assign(&mut self, other: Self) {
        self.input_tokens = self.input_tokens.saturating_add(other.input_tokens);
        self.output_tokens = self.output_tokens.saturating_add(other.output_tokens);
        self.estimated_tokens = self.estimated_tokens.saturating_add(other.estimated_tokens);
    }
}
