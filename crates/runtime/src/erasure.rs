//! Deleting many conversations: all of a user's, and those that have grown old. Each goes the way of a single delete.

use std::{
    sync::{Arc, Weak},
    time::Duration,
};

use futures_util::{StreamExt, stream};
use throughline_core::{ConversationKey, Refusal, RefusalCode, UserId};
use tokio::time::sleep;

use crate::{
    Runtime, cluster,
    request::Request,
    runtime::{Shared, store_refusal},
};

/// Enough to share commits, and few enough that those stay short for everyone else in them.
const AT_ONCE: usize = 16;
/// How many of a user's conversations are listed at a time.
const PAGE: usize = 256;
/// Each sweep reads every conversation's row.
const SWEEP_INTERVAL: Duration = Duration::from_hours(1);
const SHORTEST_SWEEP_INTERVAL: Duration = Duration::from_millis(100);

impl Runtime {
    /// Removes all that a user has: conversations, running ones too, shared files, unsent attachments and past usage.
    ///
    /// What their limits are counted from goes once the day is over. After a refusal some may be left: call it again.
    pub async fn delete_user(&self, user: &UserId) -> Result<(), Refusal> {
        self.check_not_draining()?;
        // In a task of its own, so that a client that hangs up does not leave it half done.
        let deleting = self.0.chores.spawn(delete_user(self.0.clone(), user.clone()));
        deleting.await.unwrap_or_else(|_| Err(partly_deleted("the deletion failed")))
    }
}

async fn delete_user(shared: Arc<Shared>, user: UserId) -> Result<(), Refusal> {
    let (store, mut has_begun) = (&shared.store, false);
    let deleting = async {
        while !store.erasure().delete_user(&user, shared.now()).await.map_err(store_refusal)? {
            let page = store.list(&user, None, PAGE).await.map_err(store_refusal)?;
            let keys = page.into_iter().map(|listed| ConversationKey { user: user.clone(), id: listed.id }).collect();
            has_begun = true;
            delete_each(&shared, keys, Request::Delete).await.into_iter().collect::<Result<Vec<_>, _>>()?;
        }
        Ok::<_, Refusal>(())
    };
    let outcome = deleting.await;
    // Any other refusal would say that nothing has changed.
    outcome.map_err(|refusal| if has_begun { partly_deleted(&refusal.detail) } else { refusal })?;
    tracing::info!(user = &*user, "deleted a user's data");
    Ok(())
}

fn partly_deleted(cause: &str) -> Refusal {
    RefusalCode::OutcomeUnknown.because(format!("some of the data may be left, so ask again: {cause}"))
}

/// It holds the runtime only while it works, so that one which is dropped lets go of its store.
pub(crate) async fn enforce_retention(shared: Weak<Shared>, retention: Duration) {
    while let Some(shared) = shared.upgrade() {
        let before = shared.now().saturating_sub(retention.as_millis().try_into().unwrap_or(u64::MAX));
        sweep(&shared, before).await;
        drop(shared);
        sleep(retention.clamp(SHORTEST_SWEEP_INTERVAL, SWEEP_INTERVAL)).await;
    }
}

/// Every node sweeps, and each conversation's owner has the last word. What fails is found again in the next sweep.
async fn sweep(shared: &Arc<Shared>, before: u64) {
    let (mut next, mut deleted, mut failed) = (Some(0), 0, 0);
    while let Some(from) = next.filter(|_| !shared.is_draining())
        && let Ok(stale) = shared.store.erasure().find_stale(before, from).await.map_err(store_refusal)
    {
        for outcome in delete_each(shared, stale.keys, Request::Expire(before)).await {
            outcome.map_or_else(|_| failed += 1, |was_deleted| deleted += u64::from(was_deleted));
        }
        next = stale.next;
    }
    if deleted + failed > 0 {
        tracing::info!(deleted, failed, "swept out conversations that are past their retention");
    }
}

/// Says of each whether this deleted it. It may have gone, or come into use again, since it was found.
async fn delete_each(shared: &Arc<Shared>, keys: Vec<ConversationKey>, request: Request) -> Vec<Result<bool, Refusal>> {
    let delete = |key: ConversationKey| {
        let request = request.clone();
        async move {
            match cluster::route(shared, &key, request).await {
                Err(Refusal { code: RefusalCode::UnknownConversation | RefusalCode::Busy, .. }) => Ok(false),
                outcome => outcome.map(|_| true),
            }
        }
    };
    stream::iter(keys).map(delete).buffer_unordered(AT_ONCE).collect().await
}
