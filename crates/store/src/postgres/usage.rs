//! Tokens by the day, as rows.

use async_trait::async_trait;
use serde::de::IgnoredAny;
use serde_json::json;
use throughline_core::UserId;

use super::{PostgresStore, values::key_of};
use crate::{
    Day, Spent, StoreError, UsageStore,
    encoding::{self, signed},
};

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
