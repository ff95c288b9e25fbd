//! Text files that agents keep, in the store and never on the host's disk.

use async_trait::async_trait;
use throughline_core::{ConversationId, ConversationKey, FileEntry, UserId};

use crate::StoreError;

/// The part of a [`Store`](crate::Store) that holds files. A conversation's files are deleted with it.
#[async_trait]
pub trait FileStore: Send + Sync {
    /// A folder's files, in the order of their paths.
    async fn list_files(&self, folder: &Folder) -> Result<Vec<FileEntry>, StoreError>;

    /// A file's text, if there is such a file.
    async fn read_file(&self, folder: &Folder, path: &str) -> Result<Option<String>, StoreError>;

    /// Writes or removes one file. A refusal changes nothing.
    async fn write_file(&self, write: FileWrite) -> Result<Result<(), WriteRefusal>, StoreError>;
}

/// A set of files.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Folder {
    /// Its owner.
    pub user: UserId,
    /// The conversation that it belongs to, or none if the user's conversations share it.
    pub conversation: Option<ConversationId>,
}

/// A change to one file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileWrite {
    /// Where the file is.
    pub folder: Folder,
    /// The conversation that makes the change, if one does. Once that is deleted, it cannot change a shared file either.
    pub writer: Option<ConversationId>,
    /// Its path.
    pub path: String,
    /// Its new text, or none to remove it.
    pub content: Option<String>,
    /// The text that it must still have, for a change that was made from that.
    pub only_from: Option<String>,
    /// Epoch milliseconds.
    pub now: u64,
    /// The most bytes that the folder may hold afterwards, if the change makes it grow.
    pub max_bytes: u64,
    /// The most files that it may hold.
    pub max_files: u64,
}

impl FileWrite {
    /// The conversation that must exist for the change to be made.
    pub(crate) fn conversation(&self) -> Option<ConversationKey> {
        let id = self.folder.conversation.as_ref().or(self.writer.as_ref())?.clone();
        Some(ConversationKey { user: self.folder.user.clone(), id })
    }
}

/// Why a file was not changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WriteRefusal {
    /// The file to remove, the folder's conversation or the writer does not exist.
    Missing,
    /// The file no longer has the text that the change was made from.
    Changed,
    /// The folder would be over its quota.
    OverQuota,
}
