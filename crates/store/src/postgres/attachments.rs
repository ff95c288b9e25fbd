//! Attachments, as rows.

use async_trait::async_trait;
use serde_json::json;
use throughline_core::{Attachment, AttachmentId, UserId};

use super::{
    PostgresStore,
    values::{Bytes, json_key, key_of, text},
};
use crate::{
    AttachmentStore, OverQuota, StoreError,
    encoding::{self, signed},
};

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
