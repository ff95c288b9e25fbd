//! The SQLite store behind delays, failures and crash points.

use std::{
    ops::Range,
    pin::pin,
    sync::Arc,
    task::{Context, Poll, Wake, Waker},
    thread::{self, Thread},
};

use throughline::{
    ConversationId, ConversationKey, ConversationSummary, MessageId, Position, Record, UserId, async_trait,
    store::{
        Append, AttachmentStore, CommandId, Day, Erasure, FileStore, FoundMessage, Loaded, Outbox, Spent, Store,
        StoreError, UsageStore,
    },
};
use tokio::{task::coop::unconstrained, time::sleep};

use super::world::{Faults, World};

pub(super) struct FaultyStore(pub(super) Arc<World>);

/// Holds the whole runtime still while the store's thread works. Otherwise it would look idle, and skip to its next timer.
pub(super) fn at_once<T>(work: impl Future<Output = T>) -> T {
    struct Unpark(Thread);
    impl Wake for Unpark {
        fn wake(self: Arc<Self>) {
            self.0.unpark();
        }
    }
    let (mut work, waker) = (pin!(unconstrained(work)), Waker::from(Arc::new(Unpark(thread::current()))));
    loop {
        match work.as_mut().poll(&mut Context::from_waker(&waker)) {
            Poll::Ready(output) => return output,
            Poll::Pending => thread::park(),
        }
    }
}

impl World {
    pub(super) fn stored_log(&self, key: &ConversationKey) -> Vec<Record> {
        let length = at_once(self.disk.length(key)).unwrap();
        at_once(Store::read(&self.disk, key, 0..length, usize::MAX)).unwrap()
    }
}

impl FaultyStore {
    async fn delay(&self) {
        if self.0.chance(25) {
            sleep(self.0.millis(1..12)).await;
        }
        self.0.crash_point().await;
    }

    /// By chance, or as one of a series.
    fn fails(&self, series: fn(&mut Faults) -> &mut u64) -> bool {
        let mut faults = self.0.faults();
        let is_due = *series(&mut faults) > 0;
        *series(&mut faults) -= u64::from(is_due);
        is_due || self.0.chance(faults.store_rate)
    }

    async fn query<T>(&self, query: impl Future<Output = Result<T, StoreError>>) -> Result<T, StoreError> {
        self.delay().await;
        if self.fails(|faults| &mut faults.outage) {
            self.0.count("store fault: unavailable");
            return Err(StoreError::Unavailable("simulated".into()));
        }
        let answer = at_once(query);
        self.delay().await;
        answer
    }

    async fn write(&self, write: impl Future<Output = Result<(), StoreError>>) -> Result<(), StoreError> {
        let unknown = |fault: &str| {
            self.0.count(fault);
            Err(StoreError::OutcomeUnknown("simulated".into()))
        };
        match (self.fails(|faults| &mut faults.doubts), self.0.chance(50)) {
            (false, _) => self.query(write).await,
            (true, false) => self.query(async { unknown("store fault: unknown, and not written") }).await,
            (true, true) => {
                let written = async {
                    _ = write.await;
                    unknown("store fault: unknown, and written")
                };
                self.query(written).await
            }
        }
    }
}

#[async_trait]
impl Store for FaultyStore {
    async fn load(&self, key: &ConversationKey) -> Result<Loaded, StoreError> {
        self.query(self.0.disk.load(key)).await
    }

    async fn append(&self, append: Append<'_>) -> Result<(), StoreError> {
        let traced = async {
            let (Append { key, position, records, .. }, outcome) = (append, self.0.disk.append(append).await);
            let json = || serde_json::to_string(records).unwrap();
            self.0.trace(|| format!("append to {}/{} at {position}: {outcome:?} {}", key.user, key.id, json()));
            outcome
        };
        self.write(traced).await
    }

    async fn read(
        &self,
        key: &ConversationKey,
        range: Range<Position>,
        max_bytes: usize,
    ) -> Result<Vec<Record>, StoreError> {
        self.query(Store::read(&self.0.disk, key, range, max_bytes)).await
    }

    async fn length(&self, key: &ConversationKey) -> Result<Position, StoreError> {
        self.query(self.0.disk.length(key)).await
    }

    async fn find_message(&self, user: &UserId, id: &MessageId) -> Result<Option<FoundMessage>, StoreError> {
        self.query(self.0.disk.find_message(user, id)).await
    }

    async fn list(
        &self,
        user: &UserId,
        after: Option<(u64, ConversationId)>,
        limit: usize,
    ) -> Result<Vec<ConversationSummary>, StoreError> {
        self.query(self.0.disk.list(user, after, limit)).await
    }

    async fn delete(&self, key: &ConversationKey, command: Option<CommandId>) -> Result<(), StoreError> {
        let remembered = async {
            let log = self.0.stored_log(key);
            self.0.ledger().deleted.push(log);
            self.0.trace(|| format!("deleted {}/{}", key.user, key.id));
            self.0.disk.delete(key, command).await
        };
        self.write(remembered).await
    }

    async fn unfinished(&self) -> Result<Vec<ConversationKey>, StoreError> {
        self.query(self.0.disk.unfinished()).await
    }

    fn files(&self) -> &dyn FileStore {
        self.0.disk.files()
    }

    fn attachments(&self) -> &dyn AttachmentStore {
        self.0.disk.attachments()
    }

    fn usage(&self) -> &dyn UsageStore {
        self
    }

    fn erasure(&self) -> &dyn Erasure {
        self.0.disk.erasure()
    }

    fn outbox(&self) -> &dyn Outbox {
        self.0.disk.outbox()
    }
}

#[async_trait]
impl UsageStore for FaultyStore {
    async fn spend(&self, user: &UserId, now: u64, spent: Spent) -> Result<(), StoreError> {
        self.write(self.0.disk.spend(user, now, spent)).await
    }

    async fn days(&self, user: &UserId, first: Day) -> Result<Vec<(Day, Spent)>, StoreError> {
        self.query(self.0.disk.days(user, first)).await
    }
}
