//! Group commit: the writes that arrive during one commit share the next, and its one fsync.

use std::{
    iter,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
        mpsc,
    },
    thread,
};

use rusqlite::{Connection, ErrorCode, TransactionBehavior, ffi};
use tokio::sync::oneshot;

use super::scrubber::Scrubber;
use crate::StoreError;

/// Bounds how long the first write of a group waits for the last.
const MAX_GROUP: usize = 512;

pub(super) struct Writer {
    /// Each conversation has at most one write here, since it waits for each before the next.
    jobs: Option<mpsc::Sender<Box<dyn Job>>>,
    thread: Option<thread::JoinHandle<()>>,
    wants_scrub: Arc<AtomicBool>,
}

trait Job: Send {
    /// An error fails the whole group.
    fn run(&mut self, file: &Connection) -> rusqlite::Result<()>;
    fn answer(self: Box<Self>, committed: Result<(), StoreError>);
}

struct Write<F, T> {
    write: Option<F>,
    output: Option<T>,
    answer: oneshot::Sender<Result<T, StoreError>>,
}

impl<F: FnOnce(&Connection) -> rusqlite::Result<T> + Send, T: Send> Job for Write<F, T> {
    fn run(&mut self, file: &Connection) -> rusqlite::Result<()> {
        self.write.take().map(|write| write(file)).transpose().map(|output| self.output = output)
    }

    fn answer(self: Box<Self>, committed: Result<(), StoreError>) {
        let Self { output, answer, .. } = *self;
        _ = answer.send(committed.map(|()| output.expect("every job of a committed group has run")));
    }
}

impl Writer {
    pub(super) fn start(mut connection: Connection) -> Self {
        let (jobs, queue) = mpsc::channel();
        let mut scrubber = Scrubber::new();
        let wants_scrub = scrubber.is_wanted.clone();
        let serve = move || {
            while let Some(first) = scrubber.next(&queue, &connection) {
                let mut group: Vec<Box<dyn Job>> = iter::once(first).chain(queue.try_iter()).take(MAX_GROUP).collect();
                let committed = commit(&mut connection, &mut group);
                if let Err(error) = &committed {
                    tracing::error!(%error, "a commit failed");
                    // These have waited out one failure already, and should not wait out another.
                    group.extend(queue.try_iter());
                }
                group.into_iter().for_each(|job| job.answer(committed.clone()));
            }
        };
        let thread = thread::Builder::new().name("sqlite-writer".into()).spawn(serve).expect("a thread can be started");
        Self { jobs: Some(jobs), thread: Some(thread), wants_scrub }
    }

    /// A [`write`](Self::write) that deletes what users have said, which then leaves the write-ahead log too.
    pub(super) async fn erase<T: Send + 'static>(
        &self,
        write: impl FnOnce(&Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T, StoreError> {
        let wants_scrub = self.wants_scrub.clone();
        self.write(move |file| write(file).inspect(|_| wants_scrub.store(true, Relaxed))).await
    }

    /// Runs `write` in a transaction that others share, and returns once that is on disk.
    ///
    /// To fail alone, `write` must return its refusal as its output, before it has changed anything.
    pub(super) async fn write<T: Send + 'static>(
        &self,
        write: impl FnOnce(&Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T, StoreError> {
        let (answer, answered) = oneshot::channel();
        if let Some(jobs) = &self.jobs {
            _ = jobs.send(Box::new(Write { write: Some(write), output: None, answer }));
        }
        answered.await.unwrap_or_else(|_| Err(StoreError::Unavailable("its writer has stopped".into())))
    }
}

impl Drop for Writer {
    /// Waits for the last commit, so that the directory's lock is never released before it.
    fn drop(&mut self) {
        self.jobs = None;
        _ = self.thread.take().map(thread::JoinHandle::join);
    }
}

fn commit(connection: &mut Connection, group: &mut [Box<dyn Job>]) -> Result<(), StoreError> {
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    group.iter_mut().try_for_each(|job| job.run(&transaction))?;
    transaction.commit().map_err(|error| match error.sqlite_error() {
        // Unless a write itself failed, the commit's bytes may have reached the disk.
        Some(cause)
            if cause.code == ErrorCode::SystemIoFailure
                && i32::from(cause.extended_code) != ffi::SQLITE_IOERR_WRITE =>
        {
            StoreError::OutcomeUnknown(error.to_string())
        }
        _ => error.into(),
    })
}
