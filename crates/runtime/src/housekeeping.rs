//! Removing what the store need not keep any longer.

use std::{sync::Weak, time::Duration};

use tokio::time::sleep;

use crate::{runtime::Shared, webhooks::GIVE_UP_MILLIS};

const INTERVAL: Duration = Duration::from_secs(600);
/// How long an upload waits for the message that it is for.
const UNSENT_MILLIS: u64 = 24 * 3600 * 1000;

/// It holds the runtime only while it works, so that one which is dropped lets go of its store.
pub(crate) async fn tidy(shared: Weak<Shared>) {
    while let Some(shared) = shared.upgrade() {
        // What fails here is tried again in the next round.
        let (store, now) = (&shared.store, shared.now());
        _ = store.attachments().expire(now.saturating_sub(UNSENT_MILLIS)).await;
        _ = store.erasure().forget_deleted_users(now).await;
        let webhooks = Vec::from_iter(shared.webhooks.iter().map(|(name, _)| name.clone()));
        if let Ok(count @ 1..) = store.outbox().drop_unused(&webhooks, now.saturating_sub(GIVE_UP_MILLIS)).await {
            tracing::warn!(count, "dropped the notices of a webhook that is no longer in the config");
        }
        drop(shared);
        sleep(INTERVAL).await;
    }
}
