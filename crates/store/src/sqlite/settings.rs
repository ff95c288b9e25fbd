//! What the file keeps of itself: its signing secret, and the counter that epochs come from.

use std::ops::Range;

use rusqlite::Connection;

use crate::SIGNING_SECRET;

pub(super) fn secret(file: &Connection, candidate: &str) -> rusqlite::Result<String> {
    file.execute("INSERT OR IGNORE INTO settings VALUES (?, ?)", [SIGNING_SECRET, candidate])?;
    file.query_row("SELECT value FROM settings WHERE name = ?", [SIGNING_SECRET], |row| row.get(0))
}

pub(super) fn reserve_epochs(file: &Connection, count: u64) -> rusqlite::Result<Range<u64>> {
    let reserve = "UPDATE settings SET value = value + ? WHERE name = 'next_epoch' RETURNING value";
    let end: u64 = file.query_one(reserve, [count], |row| row.get(0))?;
    Ok(end - count..end)
}

pub(super) fn mark_as_backup(file: &Connection) -> rusqlite::Result<()> {
    file.execute("REPLACE INTO settings VALUES ('is_backup', 1)", []).map(drop)
}

/// Open clients have seen the epochs that were given after a backup, and after any earlier restore of it. No store
/// gives one each microsecond, so the clock is past them all. Other stores keep their short ones, which every event has.
pub(super) fn skip_epochs_if_restored(file: &mut Connection) -> rusqlite::Result<()> {
    let transaction = file.transaction()?;
    if transaction.execute("DELETE FROM settings WHERE name = 'is_backup'", [])? == 1 {
        let skip = "UPDATE settings SET value = max(value, CAST(unixepoch('subsec') * 1e6 AS INTEGER))
                    WHERE name = 'next_epoch'";
        transaction.execute(skip, [])?;
    }
    transaction.commit()
}
