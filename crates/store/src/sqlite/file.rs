//! The data directory: its lock, its file, and the file's format.

use std::{
    fs::{DirBuilder, File, OpenOptions, TryLockError},
    io,
    path::{Path, PathBuf},
    time::Duration,
};

use rusqlite::{Connection, OpenFlags, TransactionBehavior, config::DbConfig};

/// The format's version is the number of these that have been applied. A released one is never edited.
pub(super) const MIGRATIONS: &[&str] = &[include_str!("migrations/001_conversations.sql")];

const FILE_NAME: &str = "throughline.db";
/// "Thrl", in the file's header, so that another program's database is not taken for a store.
const APPLICATION_ID: i32 = 0x5468_726c;
/// How long to wait for another process that has the database locked. Commands wait this long for their refusal.
pub(super) const BUSY_TIMEOUT: Duration = Duration::from_secs(2);

/// Why a store could not be opened.
#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    /// There is none, and it was not to be created.
    #[error("there is no Throughline store in {0}")]
    Missing(PathBuf),
    /// Another process has it open.
    #[error("the data directory {0} is in use by another Throughline server")]
    InUse(PathBuf),
    /// The file's format is not this program's. It was left untouched.
    #[error("{path} has format version {found}, but this Throughline reads version {}", MIGRATIONS.len())]
    Version {
        /// The file.
        path: PathBuf,
        /// Its version.
        found: u32,
    },
    /// The file is another program's. It was left untouched.
    #[error("{0} is a SQLite database, but not a Throughline store")]
    Foreign(PathBuf),
    /// The operating system refused.
    #[error("cannot use {0}: {1}")]
    Io(PathBuf, io::Error),
    /// SQLite refused.
    #[error("cannot use {0}: {1}")]
    Database(PathBuf, rusqlite::Error),
}

pub(crate) struct DataDirectory {
    database: PathBuf,
    /// Held by the one process that may run conversations or migrate.
    lock: Option<File>,
}

impl DataDirectory {
    /// Takes the directory for this process.
    pub(crate) fn lock(path: &Path) -> Result<Self, OpenError> {
        // A server that was just killed, or a command that only reads the secret, lets go within moments.
        for _ in 0..40 {
            if let locked @ Self { lock: Some(_), .. } = Self::try_lock(path)? {
                return locked.prepare();
            }
            std::thread::sleep(Duration::from_millis(50));
        }
        Err(OpenError::InUse(path.into()))
    }

    /// Uses the directory whether or not a server has it.
    pub(super) fn share(path: &Path) -> Result<Self, OpenError> {
        Self::try_lock(path)?.prepare()
    }

    /// Uses a store that exists. It creates and migrates nothing, and leaves the lock to a server.
    pub(super) fn visit(path: &Path) -> Result<Self, OpenError> {
        Self { database: Self::find(path)?, lock: None }.prepare()
    }

    /// The file of a store that exists.
    pub(crate) fn find(path: &Path) -> Result<PathBuf, OpenError> {
        let find = || database_in(path).and_then(|database| Ok(database.try_exists()?.then_some(database)));
        find().map_err(|error| OpenError::Io(path.into(), error))?.ok_or_else(|| OpenError::Missing(path.into()))
    }

    pub(crate) fn connect(&self) -> Result<Connection, OpenError> {
        let connect = || {
            let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
            let connection = Connection::open_with_flags(&self.database, flags)?;
            connection.busy_timeout(BUSY_TIMEOUT)?;
            connection.execute_batch(
                "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA secure_delete = ON;
                 PRAGMA temp_store = MEMORY; PRAGMA journal_size_limit = 16777216;",
            )?;
            Ok(connection)
        };
        connect().map_err(|error| self.failed(error))
    }

    pub(crate) fn failed(&self, error: rusqlite::Error) -> OpenError {
        OpenError::Database(self.database.clone(), error)
    }

    fn try_lock(path: &Path) -> Result<Self, OpenError> {
        let open = || {
            let (mut directory, mut file) = (DirBuilder::new(), OpenOptions::new());
            #[cfg(unix)]
            {
                use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
                directory.mode(0o700);
                file.mode(0o600);
            }
            directory.recursive(true).create(path)?;
            #[cfg(unix)]
            if path.read_dir()?.next().is_none() {
                // An empty directory was made for the store. A mounted volume may refuse, and its files are private anyway.
                _ = std::fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(0o700));
            }
            let database = database_in(path)?;
            let lock = file.write(true).create(true).truncate(false).open(path.join("throughline.lock"))?;
            // Made here for its mode, but never opened twice: closing it would drop this process's SQLite locks.
            if !database.exists() {
                file.open(&database)?;
            }
            match lock.try_lock() {
                Ok(()) => Ok(Self { database, lock: Some(lock) }),
                Err(TryLockError::WouldBlock) => Ok(Self { database, lock: None }),
                Err(TryLockError::Error(error)) => Err(error),
            }
        };
        open().map_err(|error| OpenError::Io(path.into(), error))
    }

    /// Checks the file's format, and migrates it unless that would pull it from under a running server.
    fn prepare(self) -> Result<Self, OpenError> {
        let has_journal = self.database.with_extension("db-wal").exists();
        let mut connection = self.connect()?;
        // Otherwise closing would fold what another program left in its journal into a file that is refused.
        connection
            .set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, has_journal)
            .map_err(|error| self.failed(error))?;
        let header = "SELECT *, EXISTS (SELECT 1 FROM sqlite_schema) FROM pragma_application_id, pragma_user_version";
        let (application, found, has_tables): (i32, u32, bool) =
            connection.query_row(header, [], |row| row.try_into()).map_err(|error| self.failed(error))?;
        if has_tables && application != APPLICATION_ID {
            return Err(OpenError::Foreign(self.database));
        }
        match MIGRATIONS.get(found as usize..) {
            Some([]) => Ok(self),
            Some(pending) if self.lock.is_some() => {
                migrate(&mut connection, pending).map_err(|error| self.failed(error))?;
                Ok(self)
            }
            _ => Err(OpenError::Version { path: self.database, found }),
        }
    }
}

/// Absolute, so that SQLite cannot take a directory named `file:…` for a URI.
fn database_in(directory: &Path) -> io::Result<PathBuf> {
    std::path::absolute(directory.join(FILE_NAME))
}

pub(super) fn migrate(connection: &mut Connection, pending: &[&str]) -> rusqlite::Result<()> {
    connection.pragma_update(None, "journal_mode", "WAL")?;
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    pending.iter().try_for_each(|migration| transaction.execute_batch(migration))?;
    transaction.pragma_update(None, "application_id", APPLICATION_ID)?;
    transaction.pragma_update(None, "user_version", MIGRATIONS.len() as u32)?;
    transaction.commit()
}
