//! Files, usage, attachments and notices, as rows.

use async_trait::async_trait;
use serde::{Deserialize, de::IgnoredAny};
use serde_json::json;
use throughline_core::{Attachment, AttachmentId, FileEntry, UserId};

use super::{
    PostgresStore,
    values::{Bytes, json_key, key_of, text, text_from_hex},
};
use crate::{
    AttachmentStore, Day, DueNotice, FileStore, FileWrite, Folder, Notice, Outbox, OverQuota, Spent, StoreError,
    UsageStore, WriteRefusal,
    encoding::{self, folder_name, signed},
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

#[async_trait]
impl UsageStore for PostgresStore {
    async fn spend(&self, user: &UserId, now: u64, spent: Spent) -> Result<(), StoreError> {
        let spend = json!({ "kind": "spend", "day": Day::of(now).0, "spent": encoding::encode_spent(spent) });
        self.writers.write(user, spend, Vec::new()).await.map(|IgnoredAny| ())
    }

    async fn days(&self, user: &UserId, first: Day) -> Result<Vec<(Day, Spent)>, StoreError> {
        let find = sqlx::query_as(
            "SELECT ARRAY[day, input_tokens, output_tokens, estimated_tokens] FROM usage
             WHERE user_key = $1 AND day >= $2 ORDER BY day DESC",
        );
        let day = |(numbers,): ([i64; 4],)| {
            let [day, input_tokens, output_tokens, estimated_tokens] = numbers.map(i64::cast_unsigned);
            (Day(day), Spent { input_tokens, output_tokens, estimated_tokens })
        };
        Ok(self.pool.read(find.bind(key_of(&**user)).bind(signed(first.0))).await?.into_iter().map(day).collect())
    }
}

#[async_trait]
impl AttachmentStore for PostgresStore {
    async fn put(
        &self,
        user: &UserId,
        attachment: &Attachment,
        data: Vec<u8>,
        now: u64,
        max_unsent_bytes: u64,
    ) -> Result<Result<(), OverQuota>, StoreError> {
        let put = json!({
            "kind": "put_attachment",
            "id_key": json_key(&attachment.id),
            "name": Bytes(&attachment.name),
            "media_type": attachment.media_type.as_str(),
            "size": attachment.size,
            "now": signed(now),
            "max_unsent_bytes": signed(max_unsent_bytes),
        });
        Ok(if self.writers.write(user, put, vec![data]).await? { Ok(()) } else { Err(OverQuota) })
    }

    async fn read(&self, user: &UserId, id: &AttachmentId) -> Result<Option<(Attachment, Vec<u8>)>, StoreError> {
        let find = sqlx::query_as::<_, (_, String, i64, _)>(
            "SELECT name, media_type, size, data FROM attachments JOIN attachment_bytes ON attachment = id
             WHERE user_key = $1 AND id_key = $2",
        );
        let found = self.pool.read(find.bind(key_of(&**user)).bind(key_of(&**id))).await?.pop();
        let Some((name, media_type, size, data)) = found else { return Ok(None) };
        Ok(Some((encoding::decode_attachment(id, text(name)?, &media_type, size as u64)?, data)))
    }

    async fn expire(&self, before: u64) -> Result<(), StoreError> {
        while self.pool.write(json!({ "kind": "expire_attachments", "before": signed(before) })).await? {}
        Ok(())
    }
}

#[async_trait]
impl Outbox for PostgresStore {
    async fn take_due(
        &self,
        now: u64,
        hold_until: u64,
        endpoint: &str,
        limit: usize,
    ) -> Result<Vec<DueNotice>, StoreError> {
        let take = json!({
            "kind": "take_notices",
            "endpoint_key": json_key(endpoint),
            "now": signed(now),
            "hold_until": signed(hold_until),
            "limit": signed(limit),
        });
        let due = |(id, body, attempts, created_at): (String, String, _, _)| {
            let notice = Notice { id: text_from_hex(&id)?, endpoint: endpoint.into(), body: text_from_hex(&body)? };
            Ok(DueNotice { notice, attempts, created_at })
        };
        self.pool.write::<Vec<_>>(take).await?.into_iter().map(due).collect()
    }

    async fn finish(&self, id: &str, endpoint: &str) -> Result<(), StoreError> {
        self.reschedule(id, endpoint, None).await
    }

    async fn defer(&self, id: &str, endpoint: &str, until: u64) -> Result<(), StoreError> {
        self.reschedule(id, endpoint, Some(signed(until))).await
    }

    async fn drop_unused(&self, in_use: &[String], since: u64) -> Result<u64, StoreError> {
        let in_use: Vec<_> = in_use.iter().map(|endpoint| json_key(endpoint)).collect();
        self.pool.write(json!({ "kind": "drop_notices", "in_use": in_use, "since": signed(since) })).await
    }
}

impl PostgresStore {
    async fn reschedule(&self, id: &str, endpoint: &str, due_at: Option<i64>) -> Result<(), StoreError> {
        let write = json!({
            "kind": "reschedule_notice",
            "endpoint_key": json_key(endpoint),
            "id": Bytes(id),
            "due_at": due_at,
        });
        self.pool.write(write).await.map(|IgnoredAny| ())
    }
}
