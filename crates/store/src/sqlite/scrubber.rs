//! Emptying the write-ahead log after a deletion. `secure_delete` zeroes the pages, but the log keeps their old versions.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
        mpsc::{Receiver, RecvTimeoutError},
    },
    time::{Duration, Instant},
};

use rusqlite::Connection;

use super::file::BUSY_TIMEOUT;

/// How long commits are held up for the readers of the log. A backup outlasts it, and the log is emptied after that.
const READER_WAIT: Duration = Duration::from_millis(20);
/// A scrub is followed by this many times as long without one, so scrubbing takes 5% of the writer's time at most.
const REST: u32 = 19;

/// It works on the writer's thread, between two commits: another connection would seldom get the lock from a busy writer.
pub(super) struct Scrubber {
    pub(super) is_wanted: Arc<AtomicBool>,
    rests_until: Instant,
}

impl Scrubber {
    /// It begins as wanted, since a crash can come between a deletion and its scrub.
    pub(super) fn new() -> Self {
        Self { is_wanted: Arc::new(true.into()), rests_until: Instant::now() }
    }

    /// Waits for the writer's next job, and scrubs meanwhile whenever that is due.
    pub(super) fn next<T>(&mut self, jobs: &Receiver<T>, file: &Connection) -> Option<T> {
        while self.is_wanted.load(Relaxed) {
            let start = Instant::now();
            if let Some(rest) = self.rests_until.checked_duration_since(start) {
                match jobs.recv_timeout(rest) {
                    Err(RecvTimeoutError::Timeout) => continue,
                    job => return job.ok(),
                }
            }
            // A failure of the disk shows in the next commit, and the next deletion asks again.
            self.is_wanted.store(is_held_up(file).unwrap_or(false), Relaxed);
            self.rests_until = Instant::now() + start.elapsed() * REST;
        }
        jobs.recv().ok()
    }
}

/// Empties the log, unless another connection is in the way.
fn is_held_up(file: &Connection) -> rusqlite::Result<bool> {
    file.busy_timeout(READER_WAIT)?;
    let is_busy = file.query_one("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0));
    file.busy_timeout(BUSY_TIMEOUT).and(is_busy)
}
