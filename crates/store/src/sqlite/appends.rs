//! The statements that write.

use rusqlite::{Connection, params};
use throughline_core::{ConversationKey, Head, Position, Record};

use super::{attachments, outbox, queries, usage};
use crate::{
    StoreError,
    encoding::{self, EncodedAppend, Row},
};

impl EncodedAppend {
    pub(super) fn write(&self, file: &Connection) -> rusqlite::Result<Result<(), StoreError>> {
        let log = queries::find_log(file, &self.key)?;
        let is_orphan = log.is_none() && self.key.depth() > 0 && queries::find_log(file, &self.key.root())?.is_none();
        if is_orphan || log.as_ref().map_or(0, |log| log.length) != self.position {
            return Ok(Err(StoreError::Conflict));
        }
        if let Some(receipt) = &self.receipt
            && queries::find_message(file, &self.key.user, &receipt.message_id)?.is_some()
        {
            return Ok(Err(StoreError::MessageIdTaken));
        }
        let user = &self.key.user;
        if !attachments::all_exist(file, user, &self.attachments)? {
            return Ok(Err(StoreError::UnknownAttachment));
        }
        // The last check, because passing it is a write.
        if let Some(limit) = self.messages_per_minute
            && let Some(wait_millis) = usage::count_message(file, user, self.now, limit)?
        {
            return Ok(Err(StoreError::RateLimited { wait_millis }));
        }
        let conversation = self.write_head(file, log.map(|log| log.id))?;
        (self.position..).zip(&self.rows).try_for_each(|(at, row)| self.write_row(file, conversation, at, row))?;
        self.attachments.iter().try_for_each(|id| attachments::link(file, user, id, conversation))?;
        self.notices.iter().try_for_each(|notice| outbox::add(file, conversation, notice, self.now))?;
        usage::spend(file, user, self.now, self.spent).map(Ok)
    }

    fn write_head(&self, file: &Connection, id: Option<i64>) -> rusqlite::Result<i64> {
        let Head { title, status, updated_at, unfinished, resume_from } = &self.head;
        let (length, status) = (self.position + self.rows.len() as Position, encoding::encode_status(*status));
        let Some(id) = id else {
            let (user, name, preview) = (&*self.key.user, &*self.key.id, &self.preview);
            let row = params![user, name, length, resume_from, unfinished, status, updated_at, title, preview];
            return file
                .prepare_cached("INSERT INTO conversations VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)")?
                .insert(row);
        };
        file.prepare_cached(
            "UPDATE conversations SET length = ?, resume_from = ?, unfinished = ?, status = ?, updated_at = ?, title = ?
             WHERE id = ?",
        )?
        .execute(params![length, resume_from, unfinished, status, updated_at, title, id])?;
        Ok(id)
    }

    fn write_row(&self, file: &Connection, conversation: i64, position: Position, row: &Row) -> rusqlite::Result<()> {
        file.prepare_cached("INSERT INTO records VALUES (?, ?, ?, ?, ?)")?.execute(params![
            conversation,
            position,
            Record::VERSION,
            row.message_id.as_deref(),
            row.body
        ])?;
        if let Some(slot) = &row.slot {
            file.prepare_cached("REPLACE INTO slots VALUES (?, ?, ?)")?.execute(params![
                conversation,
                slot,
                position
            ])?;
        }
        if let Some(id) = &row.message_id {
            let receipt = self.receipt.as_ref().filter(|receipt| receipt.message_id == *id);
            let (run, digest) = receipt.map(|receipt| (&*receipt.run_id, &receipt.digest)).unzip();
            file.prepare_cached(
                "INSERT INTO message_ids VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET position = excluded.position",
            )?
            .execute(params![&**id, &*self.key.user, conversation, position, run, digest])?;
        }
        Ok(())
    }
}

pub(super) fn delete(file: &Connection, key: &ConversationKey) -> rusqlite::Result<()> {
    let (user, name) = (&*key.user, &*key.id);
    // `0` is the character after the slash.
    let family = "SELECT id FROM conversations WHERE user_id = ?1 AND name = ?2
                  UNION ALL SELECT id FROM conversations WHERE user_id = ?1 AND name > ?2 || '/' AND name < ?2 || '0'";
    let ids: Vec<i64> = file.prepare(family)?.query_map([user, name], |row| row.get(0))?.collect::<Result<_, _>>()?;
    for id in ids {
        file.execute(
            "DELETE FROM message_ids WHERE user_id = ? AND id IN (SELECT message_id FROM records WHERE conversation = ?)",
            params![user, id],
        )?;
        file.execute("DELETE FROM records WHERE conversation = ?", [id])?;
        file.execute("DELETE FROM slots WHERE conversation = ?", [id])?;
        file.execute("DELETE FROM notices WHERE conversation = ?", [id])?;
        attachments::unlink(file, id)?;
        file.execute("DELETE FROM conversations WHERE id = ?", [id])?;
    }
    file.execute("DELETE FROM files WHERE user_id = ? AND folder = ? AND folder != ''", [user, name]).map(drop)
}
