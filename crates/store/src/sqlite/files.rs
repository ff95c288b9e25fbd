//! Files, as rows.

use async_trait::async_trait;
use rusqlite::{Connection, OptionalExtension, params};
use throughline_core::FileEntry;

use super::{SqliteStore, queries};
use crate::{FileStore, FileWrite, Folder, StoreError, WriteRefusal, encoding};

#[async_trait]
impl FileStore for SqliteStore {
    async fn list_files(&self, folder: &Folder) -> Result<Vec<FileEntry>, StoreError> {
        let folder = folder.clone();
        self.query(move |file| Ok(list(file, &folder)?)).await
    }

    async fn read_file(&self, folder: &Folder, path: &str) -> Result<Option<String>, StoreError> {
        let (folder, path) = (folder.clone(), path.to_owned());
        self.query(move |file| Ok(read(file, &folder, &path)?)).await
    }

    async fn write_file(&self, change: FileWrite) -> Result<Result<(), WriteRefusal>, StoreError> {
        self.writer.write(move |file| write(file, &change)).await
    }
}

fn columns(folder: &Folder) -> (&str, &str) {
    (&folder.user, encoding::folder_name(folder))
}

fn list(file: &Connection, folder: &Folder) -> rusqlite::Result<Vec<FileEntry>> {
    let shared = folder.conversation.is_none();
    let mut all =
        file.prepare_cached("SELECT path, size, updated_at FROM files WHERE user_id = ? AND folder = ? ORDER BY path")?;
    let entries = all.query_map(columns(folder), |row| {
        Ok(FileEntry { path: row.get(0)?, size: row.get(1)?, updated_at: row.get(2)?, shared })
    })?;
    entries.collect()
}

fn read(file: &Connection, folder: &Folder, path: &str) -> rusqlite::Result<Option<String>> {
    let (user, folder) = columns(folder);
    let mut one = file.prepare_cached("SELECT content FROM files WHERE user_id = ? AND folder = ? AND path = ?")?;
    one.query_row([user, folder, path], |row| row.get(0)).optional()
}

fn write(file: &Connection, change: &FileWrite) -> rusqlite::Result<Result<(), WriteRefusal>> {
    let path = &change.path;
    if let Some(key) = change.conversation()
        && queries::find_log(file, &key)?.is_none()
    {
        return Ok(Err(WriteRefusal::Missing));
    }
    if change.only_from.is_some() && read(file, &change.folder, path)? != change.only_from {
        return Ok(Err(WriteRefusal::Changed));
    }
    let (user, folder) = columns(&change.folder);
    let Some(content) = &change.content else {
        let removed =
            file.execute("DELETE FROM files WHERE user_id = ? AND folder = ? AND path = ?", [user, folder, path])?;
        return Ok(if removed == 1 { Ok(()) } else { Err(WriteRefusal::Missing) });
    };
    let mut usage = file.prepare_cached(
        "SELECT count(*), coalesce(sum(size), 0), sum(size) FILTER (WHERE path = ?) FROM files WHERE user_id = ? AND folder = ?",
    )?;
    let (files, bytes, old_size): (u64, u64, Option<u64>) =
        usage.query_row([path, user, folder], |row| row.try_into())?;
    let (size, grown_from) = (content.len() as u64, old_size.unwrap_or(0));
    if size > grown_from && bytes - grown_from + size > change.max_bytes
        || old_size.is_none() && files >= change.max_files
    {
        return Ok(Err(WriteRefusal::OverQuota));
    }
    let row = params![user, folder, path, size, change.now, content];
    file.prepare_cached("REPLACE INTO files VALUES (?, ?, ?, ?, ?, ?)")?.execute(row).map(|_| Ok(()))
}
