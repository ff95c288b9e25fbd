//! Logs, as rows.

use std::ops::Range;

use async_trait::async_trait;
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Value, json};
use throughline_core::{ConversationId, ConversationKey, ConversationSummary, MessageId, Position, Record, UserId};

use super::{
    PostgresStore,
    values::{Bytes, conversation_key, corrupt, json_key, key_of, keys_of, text},
};
use crate::{
    Append, AttachmentStore, CommandId, Day, Erasure, FileStore, FoundMessage, Loaded, Notice, Outbox, Ownership,
    Receipt, Store, StoreError, UsageStore,
    encoding::{self, EncodedAppend, signed},
};

const ORPHAN_BATCH: i64 = 2000;

#[derive(Deserialize)]
struct Claim {
    id: i64,
    epoch: u64,
    length: Position,
    resume_from: Position,
    was_orphan: bool,
}

#[async_trait]
impl Store for PostgresStore {
    async fn load(&self, key: &ConversationKey) -> Result<Loaded, StoreError> {
        let claim = json!({ "kind": "claim", "name": Bytes(&*key.id) });
        let Claim { id, epoch, length, resume_from, was_orphan } =
            self.writers.write_to(key, claim, Vec::new()).await?;
        let mut loaded = Loaded { epoch, start: resume_from, was_orphan, ..Loaded::default() };
        if length == 0 {
            return Ok(loaded);
        }
        // Apart from the claim, so that no lock is held and no group waits while the records travel.
        let read = sqlx::query_as(
            "SELECT true, position, version, body FROM records
             WHERE conversation = $1 AND position = ANY (ARRAY(SELECT position FROM slots WHERE conversation = $1))
             UNION ALL
             SELECT false, position, version, body FROM records
             WHERE conversation = $1 AND position >= $2 AND position < $3
             ORDER BY position",
        );
        let rows = self.pool.read(read.bind(id).bind(signed(resume_from)).bind(signed(length))).await;
        let rows: Vec<(bool, i64, i64, Vec<u8>)> = rows.map_err(|error| match error {
            // The claim stands.
            StoreError::Unavailable(cause) => StoreError::OutcomeUnknown(cause),
            other => other,
        })?;
        for (is_slot, _, version, body) in rows {
            if is_slot { &mut loaded.slots } else { &mut loaded.records }.push(decode_record((version, body))?);
        }
        Ok(loaded)
    }

    async fn append(&self, append: Append<'_>) -> Result<(), StoreError> {
        let encoded = EncodedAppend::from(append);
        let write = describe(&encoded, append.epoch, append.command);
        let bodies = encoded.rows.into_iter().map(|row| row.body.into_bytes()).collect();
        self.writers.write_to(append.key, write, bodies).await.map(|IgnoredAny| ())
    }

    async fn read(
        &self,
        key: &ConversationKey,
        range: Range<Position>,
        max_bytes: usize,
    ) -> Result<Vec<Record>, StoreError> {
        let [user, root, name] = keys_of(key);
        let read = sqlx::query_as(
            "WITH log AS MATERIALIZED (
                 SELECT id, first_that_fits(id, $4, $5, $6) AS low FROM find_conversation($1, $2, $3)
             )
             SELECT version, body FROM records
             WHERE conversation = (SELECT id FROM log) AND position >= (SELECT low FROM log) AND position < $5
             ORDER BY position",
        );
        let read = read.bind(user).bind(root).bind(name);
        let rows =
            self.pool.read(read.bind(signed(range.start)).bind(signed(range.end)).bind(signed(max_bytes))).await?;
        rows.into_iter().map(decode_record).collect()
    }

    async fn length(&self, key: &ConversationKey) -> Result<Position, StoreError> {
        let [user, root, name] = keys_of(key);
        let find = sqlx::query_as("SELECT length FROM find_conversation($1, $2, $3)").bind(user).bind(root).bind(name);
        Ok(self.pool.read(find).await?.pop().map_or(0, |(length,): (i64,)| length as Position))
    }

    async fn find_message(&self, user: &UserId, id: &MessageId) -> Result<Option<FoundMessage>, StoreError> {
        let find = sqlx::query_as::<_, (Vec<u8>, i64, Option<Vec<u8>>, Option<Vec<u8>>)>(
            "SELECT name, position, run_id, digest FROM message_ids AS m JOIN conversations AS c ON c.id = conversation
             WHERE m.user_key = $1 AND message_key = $2",
        );
        let found = self.pool.read(find.bind(key_of(&**user)).bind(key_of(&**id))).await?.pop();
        let Some((name, position, run, digest)) = found else { return Ok(None) };
        let receipt = run.map(text).transpose()?.zip(digest);
        Ok(Some(FoundMessage {
            conversation: text(name)?.into(),
            position: position as Position,
            receipt: receipt.map(|(run, digest)| Receipt { message_id: id.clone(), run_id: run.into(), digest }),
        }))
    }

    async fn list(
        &self,
        user: &UserId,
        after: Option<(u64, ConversationId)>,
        limit: usize,
    ) -> Result<Vec<ConversationSummary>, StoreError> {
        let (time, name) = after.as_ref().map_or((i64::MAX, ""), |(time, id)| (signed(*time), id));
        let page = sqlx::query_as(
            "SELECT name, title, preview, status, updated_at FROM conversations
             WHERE user_key = $1 AND length > 0 AND name_key = root_key AND (updated_at, name) < ($2, $3)
             ORDER BY updated_at DESC, name DESC LIMIT $4",
        );
        let rows =
            self.pool.read(page.bind(key_of(&**user)).bind(time).bind(name.as_bytes()).bind(signed(limit))).await?;
        let summary = |(id, title, preview, status, updated_at): (_, Option<_>, _, _, i64)| {
            Ok(ConversationSummary {
                id: text(id)?.into(),
                title: title.map(text).transpose()?,
                preview: text(preview)?,
                status: encoding::decode_status(status)?,
                updated_at: updated_at as u64,
            })
        };
        rows.into_iter().map(summary).collect()
    }

    async fn delete(&self, key: &ConversationKey, command: Option<CommandId>) -> Result<(), StoreError> {
        let delete = json!({ "kind": "delete", "name": Bytes(&*key.id), "command": command.map(|id| Bytes(id.0)) });
        self.writers.write_to(key, delete, Vec::new()).await.map(|IgnoredAny| ())
    }

    async fn unfinished(&self) -> Result<Vec<ConversationKey>, StoreError> {
        let rows = self.pool.read(sqlx::query_as("SELECT * FROM orphans($1)").bind(ORPHAN_BATCH)).await?;
        rows.into_iter().map(conversation_key).collect()
    }

    fn files(&self) -> &dyn FileStore {
        self
    }

    fn attachments(&self) -> &dyn AttachmentStore {
        self
    }

    fn usage(&self) -> &dyn UsageStore {
        self
    }

    fn outbox(&self) -> &dyn Outbox {
        self
    }

    fn erasure(&self) -> &dyn Erasure {
        self
    }

    fn ownership(&self) -> Option<&dyn Ownership> {
        Some(self)
    }
}

/// The arguments of `append_records`.
fn describe(append: &EncodedAppend, epoch: u64, command: Option<CommandId>) -> Value {
    let EncodedAppend { rows, head, receipt, .. } = append;
    let notice = |notice: &Notice| {
        let Notice { id, endpoint, body } = notice;
        json!({ "endpoint_key": json_key(endpoint), "id": Bytes(id), "body": Bytes(body) })
    };
    json!({
        "kind": "append",
        "epoch": signed(epoch),
        "position": signed(append.position),
        "command": command.map(|id| Bytes(id.0)),
        "version": Record::VERSION,
        "message_keys": Vec::from_iter(rows.iter().map(|row| row.message_id.as_deref().map(json_key))),
        "slot_keys": Vec::from_iter(rows.iter().map(|row| row.slot.as_deref().map(json_key))),
        "resume_from": head.resume_from,
        "unfinished": head.unfinished,
        "status": encoding::encode_status(head.status),
        "updated_at": head.updated_at,
        "title": head.title.as_ref().map(Bytes),
        "preview": Bytes(&append.preview),
        "receipt_key": receipt.as_ref().map(|receipt| json_key(&receipt.message_id)),
        "run_id": receipt.as_ref().map(|receipt| Bytes(&*receipt.run_id)),
        "digest": receipt.as_ref().map(|receipt| Bytes(&receipt.digest)),
        "now": signed(append.now),
        "messages_per_minute": append.messages_per_minute,
        "day": Day::of(append.now).0,
        "spent": encoding::encode_spent(append.spent),
        "attachments": Vec::from_iter(append.attachments.iter().map(|id| json_key(id))),
        "notices": Vec::from_iter(append.notices.iter().map(notice)),
    })
}

fn decode_record((version, body): (i64, Vec<u8>)) -> Result<Record, StoreError> {
    encoding::decode_record(version.try_into().map_err(corrupt)?, &text(body)?)
}
