//! Stale conversations and deleted users, as rows.

use async_trait::async_trait;
use serde_json::json;
use throughline_core::UserId;

use super::{PostgresStore, values::conversation_key};
use crate::{
    Day, Erasure, Stale, StoreError,
    encoding::signed,
    erasure::{FORGET_BATCH, SEARCH_ROWS, last_day},
    usage::MINUTE,
};

#[async_trait]
impl Erasure for PostgresStore {
    async fn find_stale(&self, before: u64, from: u64) -> Result<Stale, StoreError> {
        let step =
            sqlx::query_as::<_, (i64, Option<Vec<u8>>, Vec<u8>)>("SELECT * FROM stale_conversations($1, $2, $3)");
        let mut stale = Stale::default();
        for (id, user, name) in self.pool.read(step.bind(signed(before)).bind(signed(from)).bind(SEARCH_ROWS)).await? {
            stale.next = Some(id as u64);
            stale.keys.extend(user.map(|user| conversation_key((user, name))).transpose()?);
        }
        Ok(stale)
    }

    async fn delete_user(&self, user: &UserId, now: u64) -> Result<bool, StoreError> {
        let delete = json!({ "kind": "delete_user", "today": Day::of(now).0, "last_day": last_day(now).0 });
        self.writers.write(user, delete, Vec::new()).await
    }

    async fn forget_deleted_users(&self, now: u64) -> Result<(), StoreError> {
        let forget = json!({
            "kind": "forget_users",
            "today": Day::of(now).0,
            "minute_ago": signed(now.saturating_sub(MINUTE)),
            "most": FORGET_BATCH,
        });
        while self.pool.write(forget.clone()).await? {}
        Ok(())
    }
}
