//! Files in the store: what tools can do with them, and what their user can fetch.

use std::sync::Arc;

use throughline_core::{ConversationId, FileContent, FileEntry, FileList, ReadFile, Refusal, RefusalCode};
use throughline_store::{FileWrite, Folder, WriteRefusal};

use crate::{
    Caller, Context, Runtime,
    runtime::{Shared, store_refusal},
};

/// Keeps a listing to one tool result.
const MAX_FILES: u64 = 1000;
const MAX_PATH_BYTES: usize = 200;

/// One set of text files, under a quota. A path is relative to its root, and cannot leave it.
#[derive(Clone)]
pub struct FileSpace {
    shared: Arc<Shared>,
    folder: Folder,
    writer: Option<ConversationId>,
    quota: u64,
}

impl Context {
    /// The conversation's files or, if `shared`, those that all the user's conversations share.
    pub fn files(&self, shared: bool, quota: u64) -> FileSpace {
        let folder =
            Folder { user: self.user().clone(), conversation: (!shared).then(|| self.conversation_id().clone()) };
        FileSpace { shared: self.shared.clone(), folder, writer: Some(self.conversation_id().clone()), quota }
    }
}

impl FileSpace {
    /// The most bytes that it may hold.
    pub fn quota(&self) -> u64 {
        self.quota
    }

    /// All its files, or those at or under a path.
    pub async fn list(&self, under: Option<&str>) -> Result<Vec<FileEntry>, Refusal> {
        let under = under.filter(|path| segments(path).next().is_some()).map(normalize).transpose()?;
        let is_under = |path: &str, folder: &str| {
            path.strip_prefix(folder).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
        };
        let mut files = self.shared.store.files().list_files(&self.folder).await.map_err(store_refusal)?;
        files.retain(|file| under.as_deref().is_none_or(|folder| is_under(&file.path, folder)));
        Ok(files)
    }

    /// A file's text.
    pub async fn read(&self, path: &str) -> Result<String, Refusal> {
        let content = self.shared.store.files().read_file(&self.folder, &normalize(path)?).await;
        content.map_err(store_refusal)?.ok_or_else(unknown_file)
    }

    /// Creates or replaces a file.
    pub async fn write(&self, path: &str, content: String) -> Result<(), Refusal> {
        self.change(path, Some(content), None).await.map(drop)
    }

    /// Changes a file. If another change comes in between, `change` is called again, so that neither is lost.
    pub async fn edit(&self, path: &str, change: impl Fn(&str) -> Result<String, Refusal>) -> Result<(), Refusal> {
        loop {
            let content = self.read(path).await?;
            if self.change(path, Some(change(&content)?), Some(content)).await? {
                return Ok(());
            }
        }
    }

    /// Removes a file.
    pub async fn delete(&self, path: &str) -> Result<(), Refusal> {
        self.change(path, None, None).await.map(drop)
    }

    pub(crate) fn over_quota(&self) -> Refusal {
        RefusalCode::TooLarge
            .because(format!("the files would be over their quota of {} bytes in {MAX_FILES} files", self.quota))
    }

    /// Gives false if the file no longer has the text `only_from`.
    async fn change(&self, path: &str, content: Option<String>, only_from: Option<String>) -> Result<bool, Refusal> {
        let (folder, writer, path, now) =
            (self.folder.clone(), self.writer.clone(), normalize(path)?, self.shared.now());
        let write =
            FileWrite { folder, writer, path, content, only_from, now, max_bytes: self.quota, max_files: MAX_FILES };
        match self.shared.store.files().write_file(write).await.map_err(store_refusal)? {
            Ok(()) => Ok(true),
            Err(WriteRefusal::Changed) => Ok(false),
            Err(WriteRefusal::Missing) => Err(unknown_file()),
            Err(WriteRefusal::OverQuota) => Err(self.over_quota()),
        }
    }
}

impl Runtime {
    /// A conversation's files, and then those that its user's conversations share.
    pub async fn files(&self, caller: &Caller, id: &ConversationId) -> Result<FileList, Refusal> {
        self.length(caller, id).await?;
        let (own, shared) = (self.file_space(caller, Some(id)), self.file_space(caller, None));
        Ok(FileList { files: [own.list(None).await?, shared.list(None).await?].concat() })
    }

    /// One of those files.
    pub async fn file(
        &self,
        caller: &Caller,
        id: &ConversationId,
        ReadFile { path, shared }: ReadFile,
    ) -> Result<FileContent, Refusal> {
        self.length(caller, id).await?;
        let read = async |shared: bool| self.file_space(caller, (!shared).then_some(id)).read(&path).await;
        let content = match read(shared.unwrap_or(false)).await {
            Err(refusal) if refusal.code == RefusalCode::UnknownFile && shared.is_none() => read(true).await,
            found => found,
        };
        Ok(FileContent { content: content?, path: normalize(&path)? })
    }

    fn file_space(&self, caller: &Caller, conversation: Option<&ConversationId>) -> FileSpace {
        let folder = Folder { user: caller.user.clone(), conversation: conversation.cloned() };
        FileSpace { shared: self.0.clone(), folder, writer: None, quota: 0 }
    }
}

/// One spelling for each file. A client may save a file under its path, so none may climb out on any system.
pub(crate) fn normalize(path: &str) -> Result<String, Refusal> {
    let normal = Vec::from_iter(segments(path)).join("/");
    let fault: String = if segments(path).any(|segment| segment == "..") {
        "a path cannot have `..`".into()
    } else if normal.contains(|letter: char| letter.is_control() || letter == ':') {
        "a path cannot have a colon or a control character".into()
    } else if !(1..=MAX_PATH_BYTES).contains(&normal.len()) {
        format!("a path must name a file, in at most {MAX_PATH_BYTES} bytes")
    } else {
        return Ok(normal);
    };
    Err(RefusalCode::InvalidValue.because(fault))
}

fn segments(path: &str) -> impl Iterator<Item = &str> {
    path.split(['/', '\\']).filter(|segment| !matches!(*segment, "" | "."))
}

fn unknown_file() -> Refusal {
    RefusalCode::UnknownFile.because("there is no such file")
}
