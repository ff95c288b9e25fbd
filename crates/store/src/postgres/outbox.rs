//! Notices, as rows.

use async_trait::async_trait;
use serde::de::IgnoredAny;
use serde_json::json;

use super::{
    PostgresStore,
    values::{Bytes, json_key, text_from_hex},
};
use crate::{DueNotice, Notice, Outbox, StoreError, encoding::signed};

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
