//! Tokens by the day and messages by the minute, as rows.

use async_trait::async_trait;
use rusqlite::{Connection, OptionalExtension, params};
use throughline_core::UserId;

use super::SqliteStore;
use crate::{
    Day, Spent, StoreError, UsageStore,
    encoding::{self, signed},
    usage::MINUTE,
};

#[async_trait]
impl UsageStore for SqliteStore {
    async fn spend(&self, user: &UserId, now: u64, spent: Spent) -> Result<(), StoreError> {
        let user = user.clone();
        self.writer.write(move |file| spend(file, &user, now, spent)).await
    }

    async fn days(&self, user: &UserId, first: Day) -> Result<Vec<(Day, Spent)>, StoreError> {
        let user = user.clone();
        self.query(move |file| Ok(days(file, &user, first)?)).await
    }
}

pub(super) fn spend(file: &Connection, user: &str, now: u64, spent: Spent) -> rusqlite::Result<()> {
    let Some([input, output, estimated]) = encoding::encode_spent(spent) else { return Ok(()) };
    let mut add = file.prepare_cached(
        "INSERT INTO usage VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT DO UPDATE SET
             input_tokens = ?3 + min(input_tokens, ?6 - ?3),
             output_tokens = ?4 + min(output_tokens, ?6 - ?4),
             estimated_tokens = ?5 + min(estimated_tokens, ?6 - ?5)",
    )?;
    add.execute(params![user, Day::of(now).0, input, output, estimated, i64::MAX]).map(drop)
}

fn days(file: &Connection, user: &str, first: Day) -> rusqlite::Result<Vec<(Day, Spent)>> {
    let mut find = file.prepare_cached(
        "SELECT day, input_tokens, output_tokens, estimated_tokens FROM usage WHERE user_id = ? AND day >= ?
         ORDER BY day DESC",
    )?;
    let days = find.query_map(params![user, signed(first.0)], |row| {
        let (day, input_tokens, output_tokens, estimated_tokens) = row.try_into()?;
        Ok((Day(day), Spent { input_tokens, output_tokens, estimated_tokens }))
    })?;
    days.collect()
}

/// Counts a message, or else says how long it has to wait.
pub(super) fn count_message(file: &Connection, user: &str, now: u64, limit: u32) -> rusqlite::Result<Option<u64>> {
    let mut count = file.prepare_cached(
        "INSERT INTO message_rates SELECT ?1, ?2, 1 WHERE ?3 > 0 ON CONFLICT DO UPDATE SET
             started_at = iif(abs(?2 - started_at) < ?4, started_at, ?2),
             messages = iif(abs(?2 - started_at) < ?4, messages + 1, 1)
         WHERE messages < ?3 OR abs(?2 - started_at) >= ?4",
    )?;
    if count.execute(params![user, signed(now), limit, MINUTE])? == 1 {
        return Ok(None);
    }
    let mut find = file.prepare_cached("SELECT started_at FROM message_rates WHERE user_id = ?")?;
    let started_at = find.query_row([user], |row| row.get(0)).optional()?;
    let elapsed = started_at.map(|started_at| now.saturating_sub(started_at)).filter(|elapsed| *elapsed < MINUTE);
    Ok(Some(MINUTE - elapsed.unwrap_or(0)))
}
