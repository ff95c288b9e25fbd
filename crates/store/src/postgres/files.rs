//! Files, as rows.

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::json;
use throughline_core::FileEntry;

use super::{
    PostgresStore,
    values::{Bytes, json_key, key_of, text},
};
use crate::{
    FileStore, FileWrite, Folder, StoreError, WriteRefusal,
    encoding::{folder_name, signed},
};

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum FileAnswer {
    Done,
    Missing,
    Changed,
    OverQuota,
}

#[async_trait]
impl FileStore for PostgresStore {
    async fn list_files(&self, folder: &Folder) -> Result<Vec<FileEntry>, StoreError> {
        let all = "SELECT path, size, updated_at FROM files WHERE user_key = $1 AND folder_key = $2 ORDER BY path";
        let all = sqlx::query_as(all).bind(key_of(&*folder.user)).bind(key_of(folder_name(folder)));
        let shared = folder.conversation.is_none();
        let entry = |(path, size, updated_at): (_, i64, i64)| {
            Ok(FileEntry { path: text(path)?, size: size as u64, updated_at: updated_at as u64, shared })
        };
        self.pool.read(all).await?.into_iter().map(entry).collect()
    }

    async fn read_file(&self, folder: &Folder, path: &str) -> Result<Option<String>, StoreError> {
        let one = sqlx::query_as("SELECT content FROM files WHERE user_key = $1 AND folder_key = $2 AND path_key = $3");
        let one = one.bind(key_of(&*folder.user)).bind(key_of(folder_name(folder))).bind(key_of(path));
        self.pool.read(one).await?.pop().map(|(content,)| text(content)).transpose()
    }

    async fn write_file(&self, change: FileWrite) -> Result<Result<(), WriteRefusal>, StoreError> {
        let conversation = change.conversation();
        let FileWrite { folder, path, content, only_from, now, max_bytes, max_files, .. } = change;
        let write = json!({
            "kind": "write_file",
            "folder_key": json_key(folder_name(&folder)),
            "root_key": conversation.as_ref().map(|key| json_key(&key.root().id)),
            "name_key": conversation.map(|key| json_key(&key.id)),
            "path_key": json_key(&path),
            "path": Bytes(&path),
            "is_removal": content.is_none(),
            "only_from_key": only_from.as_deref().map(json_key),
            "now": signed(now),
            "max_bytes": signed(max_bytes),
            "max_files": signed(max_files),
        });
        Ok(match self.writers.write(&folder.user, write, Vec::from_iter(content.map(String::into_bytes))).await? {
            FileAnswer::Done => Ok(()),
            FileAnswer::Missing => Err(WriteRefusal::Missing),
            FileAnswer::Changed => Err(WriteRefusal::Changed),
            FileAnswer::OverQuota => Err(WriteRefusal::OverQuota),
        })
    }
}
