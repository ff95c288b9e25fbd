//! The statements that read.

use std::ops::Range;

use rusqlite::{Connection, OptionalExtension, Rows, params};
use throughline_core::{ConversationId, ConversationKey, ConversationSummary, MessageId, Position, Record, UserId};

use crate::{
    FoundMessage, Loaded, Receipt, StoreError,
    encoding::{self, signed},
};

pub(super) struct Log {
    pub(super) id: i64,
    pub(super) length: Position,
    resume_from: Position,
}

pub(super) fn find_log(file: &Connection, key: &ConversationKey) -> rusqlite::Result<Option<Log>> {
    file.prepare_cached("SELECT id, length, resume_from FROM conversations WHERE user_id = ? AND name = ?")?
        .query_row([&*key.user, &*key.id], |row| {
            Ok(Log { id: row.get(0)?, length: row.get(1)?, resume_from: row.get(2)? })
        })
        .optional()
}

pub(super) fn load(file: &Connection, key: &ConversationKey, epoch: u64) -> Result<Loaded, StoreError> {
    let Some(log) = find_log(file, key)? else { return Ok(Loaded { epoch, ..Loaded::default() }) };
    let mut slots = file.prepare_cached(
        "SELECT version, body FROM slots CROSS JOIN records USING (conversation, position) WHERE conversation = ?
         ORDER BY position",
    )?;
    let slots = decode(slots.query([log.id])?, usize::MAX)?;
    let records = read_log(file, &log, log.resume_from..log.length, usize::MAX)?;
    Ok(Loaded { epoch, slots, start: log.resume_from, records, was_orphan: false })
}

pub(super) fn read(
    file: &Connection,
    key: &ConversationKey,
    range: Range<Position>,
    max_bytes: usize,
) -> Result<Vec<Record>, StoreError> {
    find_log(file, key)?.map_or(Ok(Vec::new()), |log| read_log(file, &log, range, max_bytes))
}

fn read_log(file: &Connection, log: &Log, range: Range<Position>, max_bytes: usize) -> Result<Vec<Record>, StoreError> {
    let mut newest_first = file.prepare_cached(
        "SELECT version, body FROM records WHERE conversation = ? AND position >= ? AND position < ?
         ORDER BY position DESC",
    )?;
    let mut records = decode(newest_first.query(params![log.id, signed(range.start), signed(range.end)])?, max_bytes)?;
    records.reverse();
    Ok(records)
}

fn decode(mut rows: Rows<'_>, max_bytes: usize) -> Result<Vec<Record>, StoreError> {
    let (mut records, mut bytes) = (Vec::new(), 0);
    while let Some(row) = rows.next()? {
        let body = row.get_ref(1)?.as_str().map_err(|error| StoreError::Corrupt(error.to_string()))?;
        bytes += body.len();
        if bytes > max_bytes && !records.is_empty() {
            break;
        }
        records.push(encoding::decode_record(row.get(0)?, body)?);
    }
    Ok(records)
}

pub(super) fn find_message(file: &Connection, user: &UserId, id: &MessageId) -> rusqlite::Result<Option<FoundMessage>> {
    let mut find = file.prepare_cached(
        "SELECT name, position, run_id, digest FROM message_ids AS m CROSS JOIN conversations AS c ON c.id = conversation
         WHERE m.id = ? AND m.user_id = ?",
    )?;
    let found: Option<(String, _, Option<String>, _)> =
        find.query_row([&**id, &**user], |row| row.try_into()).optional()?;
    Ok(found.map(|(conversation, position, run, digest)| FoundMessage {
        conversation: conversation.into(),
        position,
        receipt: run.zip(digest).map(|(run, digest)| Receipt { message_id: id.clone(), run_id: run.into(), digest }),
    }))
}

pub(super) fn list(
    file: &Connection,
    user: &UserId,
    after: Option<(u64, ConversationId)>,
    limit: usize,
) -> Result<Vec<ConversationSummary>, StoreError> {
    let (time, name) = after.as_ref().map_or((i64::MAX, ""), |(time, id)| (signed(*time), id));
    let mut page = file.prepare_cached(
        "SELECT name, title, preview, status, updated_at FROM conversations
         WHERE user_id = ? AND NOT instr(name, '/') AND (updated_at, name) < (?, ?)
         ORDER BY updated_at DESC, name DESC LIMIT ?",
    )?;
    let summaries = page.query_and_then(params![&**user, time, name, signed(limit)], |row| {
        let (id, title, preview, status, updated_at): (String, _, _, _, _) = row.try_into()?;
        Ok(ConversationSummary { id: id.into(), title, preview, status: encoding::decode_status(status)?, updated_at })
    })?;
    summaries.collect()
}

pub(super) fn unfinished(file: &Connection) -> rusqlite::Result<Vec<ConversationKey>> {
    let mut find = file.prepare("SELECT user_id, name FROM conversations WHERE unfinished AND NOT instr(name, '/')")?;
    let names = find.query_map([], |row| <(String, String)>::try_from(row))?;
    names.map(|names| names.map(|(user, id)| ConversationKey { user: user.into(), id: id.into() })).collect()
}
