//! Stale conversations and deleted users, as rows.

use async_trait::async_trait;
use rusqlite::{Connection, params};
use throughline_core::{ConversationKey, UserId};

use super::{SqliteStore, attachments};
use crate::{
    Day, Erasure, Stale, StoreError,
    encoding::signed,
    erasure::{FORGET_BATCH, SEARCH_ROWS, last_day},
    usage::MINUTE,
};

#[async_trait]
impl Erasure for SqliteStore {
    async fn find_stale(&self, before: u64, from: u64) -> Result<Stale, StoreError> {
        self.query(move |file| Ok(find_stale(file, before, from)?)).await
    }

    async fn delete_user(&self, user: &UserId, now: u64) -> Result<bool, StoreError> {
        let user = user.clone();
        self.writer.erase(move |file| delete_user(file, &user, now)).await
    }

    async fn forget_deleted_users(&self, now: u64) -> Result<(), StoreError> {
        while self.writer.erase(move |file| forget(file, now)).await? == FORGET_BATCH {}
        Ok(())
    }
}

fn find_stale(file: &Connection, before: u64, from: u64) -> rusqlite::Result<Stale> {
    let mut step = file.prepare_cached(
        "SELECT id, updated_at < ? AND NOT unfinished AND NOT instr(name, '/'), user_id, name FROM conversations
         WHERE id > ? ORDER BY id LIMIT ?",
    )?;
    let (mut rows, mut stale) = (step.query([signed(before), signed(from), SEARCH_ROWS])?, Stale::default());
    while let Some(row) = rows.next()? {
        stale.next = Some(row.get(0)?);
        if row.get(1)? {
            let (user, id): (String, String) = (row.get(2)?, row.get(3)?);
            stale.keys.push(ConversationKey { user: user.into(), id: id.into() });
        }
    }
    Ok(stale)
}

fn delete_user(file: &Connection, user: &str, now: u64) -> rusqlite::Result<bool> {
    if file.prepare("SELECT 1 FROM conversations WHERE user_id = ? AND NOT instr(name, '/')")?.exists([user])? {
        return Ok(false);
    }
    attachments::drop_unsent(file, user)?;
    file.execute("DELETE FROM files WHERE user_id = ?", [user])?;
    file.execute("DELETE FROM usage WHERE user_id = ? AND day < ?", params![user, Day::of(now).0])?;
    file.execute("REPLACE INTO deleted_users VALUES (?, ?)", params![user, last_day(now).0]).map(|_| true)
}

/// A user who has come back keeps what has been counted since. Returns how many were forgotten.
fn forget(file: &Connection, now: u64) -> rusqlite::Result<usize> {
    let mut take = file.prepare(
        "DELETE FROM deleted_users WHERE user_id IN (SELECT user_id FROM deleted_users WHERE last_day < ? LIMIT ?)
         RETURNING user_id, last_day",
    )?;
    let users = take.query_map(params![Day::of(now).0, FORGET_BATCH], |row| row.try_into())?;
    let users: Vec<(String, u64)> = users.collect::<Result<_, _>>()?;
    for (user, last_day) in &users {
        file.execute("DELETE FROM usage WHERE user_id = ? AND day <= ?", params![user, last_day])?;
        let over = signed(now.saturating_sub(MINUTE));
        file.execute("DELETE FROM message_rates WHERE user_id = ? AND started_at <= ?", params![user, over])?;
    }
    Ok(users.len())
}
