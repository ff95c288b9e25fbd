//! A copy of the file, taken beside a running server.

use std::{
    io,
    path::{self, Path, PathBuf},
};

use rusqlite::Connection;

use super::{OpenError, SqliteStore, file::DataDirectory, settings};

/// What a backup holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Backup {
    /// Users' conversations.
    pub conversations: u64,
    /// The size of the file.
    pub bytes: u64,
}

/// Why no backup was made.
#[derive(Debug, thiserror::Error)]
pub enum BackupError {
    /// There is no store, or it cannot be opened.
    #[error(transparent)]
    Source(#[from] OpenError),
    /// Something has the backup's name. It was left untouched.
    #[error("{0} exists already, and a backup never overwrites")]
    Exists(PathBuf),
    /// The operating system refused.
    #[error("cannot write {0}: {1}")]
    Io(PathBuf, io::Error),
    /// SQLite could not read the store or write the copy.
    #[error("cannot copy the store to {0}: {1}")]
    Copy(PathBuf, rusqlite::Error),
    /// The copy failed SQLite's integrity check, with this finding.
    #[error("the copy is damaged, so it was not kept: {0}")]
    Damaged(String),
}

impl SqliteStore {
    /// Copies the store in `directory`, as it is at one moment, to a new `file` that only its owner can read.
    ///
    /// A running server is not held up. The file gets its name once it is verified and on disk. This blocks.
    pub fn back_up(directory: impl AsRef<Path>, file: impl AsRef<Path>) -> Result<Backup, BackupError> {
        let file = file.as_ref();
        let unwritable = |error: io::Error| match error.kind() {
            io::ErrorKind::AlreadyExists => BackupError::Exists(file.into()),
            _ => BackupError::Io(file.into(), error),
        };
        let failed = |error| BackupError::Copy(file.into(), error);

        let source = DataDirectory::visit(directory.as_ref())?.connect()?;
        // Naming the copy refuses too, but only after all the work.
        if file.symlink_metadata().is_ok() {
            return Err(BackupError::Exists(file.into()));
        }
        // Absolute, so that SQLite cannot take it for a URI.
        let folder = path::absolute(file).map_err(unwritable)?.with_file_name("");
        let draft = tempfile::Builder::new().prefix(".throughline-").suffix(".partial").tempfile_in(&folder);
        let draft = draft.map_err(unwritable)?;

        // It reads in one transaction, and leaves out free pages and whatever they once held.
        let name = draft.path().as_os_str().as_encoded_bytes();
        source.execute("VACUUM INTO CAST(? AS TEXT)", [name]).map_err(failed)?;
        drop(source);
        let (finding, conversations) = mark_and_inspect(draft.path()).map_err(failed)?;
        if finding != "ok" {
            return Err(BackupError::Damaged(finding));
        }

        let keep = || {
            draft.as_file().sync_all()?;
            let bytes = draft.persist_noclobber(file)?.metadata()?.len();
            #[cfg(unix)]
            std::fs::File::open(&folder)?.sync_all()?;
            Ok(Backup { conversations, bytes })
        };
        keep().map_err(unwritable)
    }
}

fn mark_and_inspect(copy: &Path) -> rusqlite::Result<(String, u64)> {
    let copy = Connection::open(copy)?;
    settings::mark_as_backup(&copy)?;
    let finding = copy.query_one("PRAGMA integrity_check(1)", [], |row| row.get(0))?;
    let count = "SELECT count(*) FROM conversations WHERE NOT instr(name, '/')";
    Ok((finding, copy.query_one(count, [], |row| row.get(0))?))
}
