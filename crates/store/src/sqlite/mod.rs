//! The store on one SQLite file: one thread writes, and a few connections read beside it.

mod appends;
mod attachments;
mod backup;
mod erasure;
pub(crate) mod file;
mod files;
mod outbox;
mod queries;
mod scrubber;
mod settings;
mod usage;
mod writer;

use std::{ops::Range, path::Path, sync::Arc};

use async_trait::async_trait;
use parking_lot::Mutex;
use rusqlite::Connection;
use throughline_core::{ConversationId, ConversationKey, ConversationSummary, MessageId, Position, Record, UserId};
use tokio::sync::Semaphore;

pub use self::{
    backup::{Backup, BackupError},
    file::OpenError,
};
use self::{file::DataDirectory, writer::Writer};
use crate::{
    Append, AttachmentStore, CommandId, Erasure, FileStore, FoundMessage, Loaded, Outbox, Store, StoreError,
    UsageStore, encoding::EncodedAppend,
};

/// Enough that one long read does not hold up the rest.
const READERS: usize = 4;
/// Epochs are reserved in blocks, so that waking a conversation seldom needs a commit.
const EPOCH_BLOCK: u64 = 4096;

/// A [`Store`] in a directory of its own, which one process at a time can have open.
pub struct SqliteStore {
    // First, so that they are closed before the writer, which then folds the write-ahead log into the file.
    readers: Arc<Mutex<Vec<Connection>>>,
    reader_permits: Arc<Semaphore>,
    writer: Writer,
    epochs: tokio::sync::Mutex<Range<u64>>,
    /// A store in memory has none, and no readers.
    directory: Option<DataDirectory>,
}

impl SqliteStore {
    /// Opens the store in `directory`, which is created if need be. This blocks.
    pub fn open(directory: impl AsRef<Path>) -> Result<Self, OpenError> {
        let directory = DataDirectory::lock(directory.as_ref())?;
        let mut writer = directory.connect()?;
        // A backup comes without a write-ahead log.
        let prepared = writer
            .pragma_update(None, "journal_mode", "WAL")
            .and_then(|()| settings::skip_epochs_if_restored(&mut writer));
        prepared.map_err(|error| directory.failed(error))?;
        let readers = (0..READERS).map(|_| directory.connect()).collect::<Result<_, _>>()?;
        Ok(Self::on(writer, readers, Some(directory)))
    }

    /// An empty store that is gone once it is dropped, for tests and one-off jobs.
    pub fn in_memory() -> Self {
        let mut connection = Connection::open_in_memory().expect("SQLite needs only memory for this");
        file::migrate(&mut connection, file::MIGRATIONS).expect("the migrations apply to an empty database");
        Self::on(connection, Vec::new(), None)
    }

    fn on(writer: Connection, readers: Vec<Connection>, directory: Option<DataDirectory>) -> Self {
        Self {
            readers: Arc::new(Mutex::new(readers)),
            reader_permits: Arc::new(Semaphore::new(READERS)),
            writer: Writer::start(writer),
            epochs: tokio::sync::Mutex::new(0..0),
            directory,
        }
    }

    /// The signing secret kept in `directory`, which becomes `candidate` if there is none yet.
    ///
    /// This works while a server has the store open. It blocks.
    pub fn secret(directory: impl AsRef<Path>, candidate: &str) -> Result<String, OpenError> {
        let directory = DataDirectory::share(directory.as_ref())?;
        settings::secret(&directory.connect()?, candidate).map_err(|error| directory.failed(error))
    }

    /// Checks that the store in `directory` can be opened and written, beside a running server too. This blocks.
    pub fn check(directory: impl AsRef<Path>) -> Result<(), OpenError> {
        let directory = DataDirectory::share(directory.as_ref())?;
        settings::reserve_epochs(&directory.connect()?, 0).map(drop).map_err(|error| directory.failed(error))
    }

    /// Runs `query` on one consistent view of the file.
    async fn query<T: Send + 'static>(
        &self,
        query: impl FnOnce(&Connection) -> Result<T, StoreError> + Send + 'static,
    ) -> Result<T, StoreError> {
        if self.directory.is_none() {
            return self.writer.write(|file| Ok(query(file))).await?;
        }
        let permit = self.reader_permits.clone().acquire_owned().await.expect("the semaphore is never closed");
        let readers = self.readers.clone();
        let reading = tokio::task::spawn_blocking(move || {
            let mut connection = readers.lock().pop().expect("each permit stands for a connection");
            let result = connection.transaction().map_err(StoreError::from).and_then(|view| query(&view));
            readers.lock().push(connection);
            drop(permit);
            result
        });
        reading.await.map_err(|error| StoreError::Unavailable(error.to_string()))?
    }

    async fn next_epoch(&self) -> Result<u64, StoreError> {
        let mut epochs = self.epochs.lock().await;
        loop {
            match epochs.next() {
                Some(epoch) => return Ok(epoch),
                None => *epochs = self.writer.write(|file| settings::reserve_epochs(file, EPOCH_BLOCK)).await?,
            }
        }
    }
}

#[async_trait]
impl Store for SqliteStore {
    async fn load(&self, key: &ConversationKey) -> Result<Loaded, StoreError> {
        let (key, epoch) = (key.clone(), self.next_epoch().await?);
        self.query(move |file| queries::load(file, &key, epoch)).await
    }

    async fn append(&self, append: Append<'_>) -> Result<(), StoreError> {
        let append = EncodedAppend::from(append);
        self.writer.write(move |file| append.write(file)).await?
    }

    async fn read(
        &self,
        key: &ConversationKey,
        range: Range<Position>,
        max_bytes: usize,
    ) -> Result<Vec<Record>, StoreError> {
        let key = key.clone();
        self.query(move |file| queries::read(file, &key, range, max_bytes)).await
    }

    async fn length(&self, key: &ConversationKey) -> Result<Position, StoreError> {
        let key = key.clone();
        self.query(move |file| Ok(queries::find_log(file, &key)?.map_or(0, |log| log.length))).await
    }

    async fn find_message(&self, user: &UserId, id: &MessageId) -> Result<Option<FoundMessage>, StoreError> {
        let (user, id) = (user.clone(), id.clone());
        self.query(move |file| Ok(queries::find_message(file, &user, &id)?)).await
    }

    async fn list(
        &self,
        user: &UserId,
        after: Option<(u64, ConversationId)>,
        limit: usize,
    ) -> Result<Vec<ConversationSummary>, StoreError> {
        let user = user.clone();
        self.query(move |file| queries::list(file, &user, after, limit)).await
    }

    async fn delete(&self, key: &ConversationKey, _: Option<CommandId>) -> Result<(), StoreError> {
        let key = key.clone();
        self.writer.erase(move |file| appends::delete(file, &key)).await
    }

    async fn unfinished(&self) -> Result<Vec<ConversationKey>, StoreError> {
        self.query(|file| Ok(queries::unfinished(file)?)).await
    }

    fn files(&self) -> &dyn FileStore {
        self
    }

    fn attachments(&self) -> &dyn AttachmentStore {
        self
    }

    fn usage(&self) -> &dyn UsageStore {
        self
    }

    fn outbox(&self) -> &dyn Outbox {
        self
    }

    fn erasure(&self) -> &dyn Erasure {
        self
    }
}

impl From<rusqlite::Error> for StoreError {
    fn from(error: rusqlite::Error) -> Self {
        Self::Unavailable(error.to_string())
    }
}
