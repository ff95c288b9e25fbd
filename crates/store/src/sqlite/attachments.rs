//! Attachments, as rows.

use async_trait::async_trait;
use rusqlite::{Connection, OptionalExtension, params};
use throughline_core::{Attachment, AttachmentId, UserId};

use super::SqliteStore;
use crate::{
    AttachmentStore, OverQuota, StoreError,
    encoding::{self, signed},
};

/// Others share a commit, so it must stay short however many attachments expire.
const EXPIRY_BATCH: usize = 32;

#[async_trait]
impl AttachmentStore for SqliteStore {
    async fn put(
        &self,
        user: &UserId,
        attachment: &Attachment,
        data: Vec<u8>,
        now: u64,
        max_unsent_bytes: u64,
    ) -> Result<Result<(), OverQuota>, StoreError> {
        let (user, attachment) = (user.clone(), attachment.clone());
        self.writer.write(move |file| put(file, &user, &attachment, &data, now, max_unsent_bytes)).await
    }

    async fn read(&self, user: &UserId, id: &AttachmentId) -> Result<Option<(Attachment, Vec<u8>)>, StoreError> {
        let (user, id) = (user.clone(), id.clone());
        self.query(move |file| {
            let Some((row, attachment)) = describe(file, &user, &id)? else { return Ok(None) };
            let mut read = file.prepare_cached("SELECT data FROM attachment_bytes WHERE attachment = ?")?;
            Ok(Some((attachment, read.query_row([row], |row| row.get(0))?)))
        })
        .await
    }

    async fn expire(&self, before: u64) -> Result<(), StoreError> {
        let clear = "UPDATE attachments SET unsent_at = NULL
                     WHERE id IN (SELECT id FROM attachments WHERE unsent_at < ? LIMIT ?) RETURNING id";
        let batch = move |file: &Connection| loosen(file, clear, params![signed(before), EXPIRY_BATCH]);
        while self.writer.erase(batch).await? == EXPIRY_BATCH {}
        Ok(())
    }
}

fn describe(file: &Connection, user: &str, id: &AttachmentId) -> Result<Option<(i64, Attachment)>, StoreError> {
    let mut find =
        file.prepare_cached("SELECT id, name, media_type, size FROM attachments WHERE user_id = ? AND public_id = ?")?;
    let found: Option<(_, _, String, _)> = find.query_row([user, id], |row| row.try_into()).optional()?;
    let Some((row, name, media_type, size)) = found else { return Ok(None) };
    Ok(Some((row, encoding::decode_attachment(id, name, &media_type, size)?)))
}

fn put(
    file: &Connection,
    user: &str,
    Attachment { id, name, media_type, size }: &Attachment,
    data: &[u8],
    now: u64,
    max_unsent_bytes: u64,
) -> rusqlite::Result<Result<(), OverQuota>> {
    let is_linked =
        "SELECT 1 FROM attachments JOIN attachment_links ON attachment = id WHERE user_id = ? AND public_id = ?";
    if file.prepare_cached(is_linked)?.exists([user, id])? {
        return Ok(Ok(()));
    }
    let mut unsent = file.prepare_cached(
        "SELECT coalesce(sum(size), 0), count(*) FILTER (WHERE public_id = ?) FROM attachments
         WHERE user_id = ? AND unsent_at IS NOT NULL",
    )?;
    let (bytes, is_counted): (u64, bool) = unsent.query_row([id, user], |row| row.try_into())?;
    if !is_counted && bytes.saturating_add(*size) > max_unsent_bytes {
        return Ok(Err(OverQuota));
    }
    let mut mark = file.prepare_cached(
        "INSERT INTO attachments VALUES (NULL, ?, ?, ?, ?, ?, ?)
         ON CONFLICT DO UPDATE SET unsent_at = excluded.unsent_at RETURNING id",
    )?;
    let row: i64 =
        mark.query_one(params![user, &**id, name, media_type.as_str(), size, signed(now)], |row| row.get(0))?;
    file.prepare_cached("INSERT OR IGNORE INTO attachment_bytes VALUES (?, ?)")?.execute(params![row, data])?;
    Ok(Ok(()))
}

pub(super) fn all_exist(file: &Connection, user: &str, ids: &[AttachmentId]) -> rusqlite::Result<bool> {
    let find = "SELECT 1 FROM attachments WHERE user_id = ? AND public_id = ?";
    ids.iter().try_fold(true, |all, id| Ok(all && file.prepare_cached(find)?.exists([user, id])?))
}

pub(super) fn link(file: &Connection, user: &str, id: &str, conversation: i64) -> rusqlite::Result<()> {
    let clear = "UPDATE attachments SET unsent_at = NULL WHERE user_id = ? AND public_id = ? RETURNING id";
    let row: i64 = file.prepare_cached(clear)?.query_one([user, id], |row| row.get(0))?;
    file.prepare_cached("INSERT OR IGNORE INTO attachment_links VALUES (?, ?)")?.execute([conversation, row]).map(drop)
}

pub(super) fn unlink(file: &Connection, conversation: i64) -> rusqlite::Result<()> {
    loosen(file, "DELETE FROM attachment_links WHERE conversation = ? RETURNING attachment", [conversation]).map(drop)
}

pub(super) fn drop_unsent(file: &Connection, user: &str) -> rusqlite::Result<()> {
    loosen(file, "UPDATE attachments SET unsent_at = NULL WHERE user_id = ? RETURNING id", [user]).map(drop)
}

/// Runs a statement that takes marks or links away, and removes what is left with neither. Returns how many it took.
fn loosen(file: &Connection, statement: &str, values: impl rusqlite::Params) -> rusqlite::Result<usize> {
    let rows: Vec<i64> = file.prepare(statement)?.query_map(values, |row| row.get(0))?.collect::<Result<_, _>>()?;
    let remove = "DELETE FROM attachments WHERE id = ?1 AND unsent_at IS NULL
                  AND NOT EXISTS (SELECT 1 FROM attachment_links WHERE attachment = ?1)";
    for row in &rows {
        if file.execute(remove, [row])? == 1 {
            file.execute("DELETE FROM attachment_bytes WHERE attachment = ?", [row])?;
        }
    }
    Ok(rows.len())
}
