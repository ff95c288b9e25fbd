//! What outlives a crash: the disk, the tabs, the source of chance, and the record of what happened.

use std::{
    collections::{BTreeMap, HashSet},
    fmt::Display,
    ops::Range,
    sync::{Mutex, MutexGuard},
    time::Duration,
};

use fastrand::Rng;
use throughline::{CallId, ConversationKey, ManualClock, Record, SqliteStore};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::{commands::Issued, tabs::Tab};

/// How often each thing happened.
pub(super) type Tally = BTreeMap<String, u64>;

pub(super) struct World {
    pub(super) disk: SqliteStore,
    pub(super) clock: ManualClock,
    pub(super) conversations: Vec<ConversationKey>,
    random: Mutex<Rng>,
    faults: Mutex<Faults>,
    tabs: Mutex<Vec<Tab>>,
    ledger: Mutex<Ledger>,
    is_traced: bool,
}

/// What goes wrong at present. Rates are in percent.
#[derive(Default)]
pub(super) struct Faults {
    pub(super) store_rate: u64,
    pub(super) model_rate: u64,
    pub(super) client_rate: u64,
    /// How many of the next calls find the store away.
    pub(super) outage: u64,
    /// How many of the next writes have an unknown outcome.
    pub(super) doubts: u64,
    /// How many crash points are passed before the crash.
    pub(super) fuse: Option<u64>,
    pub(super) crashed: CancellationToken,
    /// At the end nothing goes wrong, and the model only answers.
    pub(super) are_over: bool,
}

#[derive(Default)]
pub(super) struct Ledger {
    pub(super) commands: Vec<Issued>,
    /// Each call that has begun, by its id and by what the model or a person wrote into it.
    pub(super) tool_runs: HashSet<String>,
    /// Each run of the tool that needs approval, with its note and how many commands had been issued by then.
    pub(super) payments: Vec<(CallId, String, usize)>,
    /// The logs that were deleted, as they were then.
    pub(super) deleted: Vec<Vec<Record>>,
    pub(super) tally: Tally,
    pub(super) violations: Vec<String>,
    last_number: u64,
}

impl World {
    pub(super) fn new(seed: u64, conversations: Vec<ConversationKey>, is_traced: bool) -> Self {
        let mut users = Vec::from_iter(conversations.iter().map(|key| &key.user));
        users.dedup();
        let tabs = users.into_iter().flat_map(|user| [Tab::new(user), Tab::new(user)]).collect();
        Self {
            disk: SqliteStore::in_memory(),
            clock: ManualClock::at(0),
            conversations,
            random: Mutex::new(Rng::with_seed(seed)),
            faults: Mutex::default(),
            tabs: Mutex::new(tabs),
            ledger: Mutex::default(),
            is_traced,
        }
    }

    pub(super) fn faults(&self) -> MutexGuard<'_, Faults> {
        self.faults.lock().unwrap()
    }

    pub(super) fn tabs(&self) -> MutexGuard<'_, Vec<Tab>> {
        self.tabs.lock().unwrap()
    }

    pub(super) fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.ledger.lock().unwrap()
    }

    pub(super) fn within(&self, range: Range<u64>) -> u64 {
        self.random.lock().unwrap().u64(range)
    }

    pub(super) fn chance(&self, percent: u64) -> bool {
        self.within(0..100) < percent
    }

    pub(super) fn any<T>(&self, choices: impl IntoIterator<Item = T>) -> Option<T> {
        let choices = Vec::from_iter(choices);
        self.random.lock().unwrap().choice(choices)
    }

    pub(super) fn one_of<T, const N: usize>(&self, choices: [T; N]) -> T {
        self.any(choices).unwrap()
    }

    pub(super) fn millis(&self, range: Range<u64>) -> Duration {
        Duration::from_millis(self.within(range))
    }

    /// A word that is in no other, and is given once.
    pub(super) fn new_mark(&self) -> String {
        let mut ledger = self.ledger();
        ledger.last_number += 1;
        format!("#{}#", ledger.last_number)
    }

    pub(super) fn count(&self, what: impl Into<String>) {
        let what = what.into();
        self.trace(|| &what);
        *self.ledger().tally.entry(what).or_default() += 1;
    }

    /// It does not panic, since the runtime would catch that.
    pub(super) fn require<T: Display>(&self, holds: bool, violation: impl FnOnce() -> T) {
        if !holds {
            let violation = violation().to_string();
            self.trace(|| format!("VIOLATION: {violation}"));
            self.ledger().violations.push(violation);
        }
    }

    pub(super) fn trace<T: Display>(&self, line: impl FnOnce() -> T) {
        if self.is_traced {
            println!("{:>7} {}", self.clock.now(), line());
        }
    }

    /// Lets time pass, on both of the runtime's clocks.
    pub(super) async fn pass(&self, time: Duration) {
        sleep(time).await;
        self.clock.advance(time);
    }

    /// Once the process has crashed, no task gets past this.
    pub(super) async fn crash_point(&self) {
        if self.faults().burn_fuse() {
            std::future::pending().await
        }
    }
}

impl Faults {
    fn burn_fuse(&mut self) -> bool {
        match &mut self.fuse {
            Some(0) => self.crashed.cancel(),
            Some(left) => *left -= 1,
            None => {}
        }
        self.crashed.is_cancelled()
    }
}
