//! Posting a webhook's notices until it takes them. In a cluster every node does, and the store hands each to one.

use std::{sync::Arc, time::Duration};

use backon::{BackoffBuilder, ExponentialBuilder};
use reqwest::StatusCode;
use throughline_model::retry_after;
use throughline_store::{DueNotice, Notice};
use tokio::{select, task::JoinSet, time::timeout};

use crate::runtime::Shared;

const AT_ONCE: usize = 32;
/// How often the store is asked for notices whose wait is over.
const LOOK_INTERVAL: Duration = Duration::from_secs(1);
/// Beyond its timeout, how long a notice stays with a node that may have died while posting it.
const HOLD_MARGIN: Duration = Duration::from_secs(2);
const LONGEST_WAIT: Duration = Duration::from_secs(3600);
const BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_secs(1))
    .with_max_delay(LONGEST_WAIT)
    .without_max_times()
    .with_jitter();
/// Spans a weekend's outage.
pub(crate) const GIVE_UP_MILLIS: u64 = 3 * 24 * 3600 * 1000;

pub(crate) async fn deliver(shared: Arc<Shared>, index: usize) {
    let ((name, webhook), mut posting) = (&shared.webhooks[index], JoinSet::new());
    loop {
        let (now, room) = (shared.now(), AT_ONCE - posting.len());
        let hold_until = now + (webhook.timeout + HOLD_MARGIN).as_millis() as u64;
        let due =
            if room == 0 { Ok(Vec::new()) } else { shared.store.outbox().take_due(now, hold_until, name, room).await };
        due.into_iter().flatten().for_each(|due| _ = posting.spawn(post(shared.clone(), index, due)));
        select! {
            Some(_) = posting.join_next() => while posting.try_join_next().is_some() {},
            _ = timeout(LOOK_INTERVAL, webhook.has_news.notified()) => {}
        }
    }
}

async fn post(shared: Arc<Shared>, index: usize, due: DueNotice) {
    let (name, webhook) = &shared.webhooks[index];
    let DueNotice { notice: Notice { id, body, .. }, attempts, created_at } = due;
    let answer = webhook.endpoint.signed(&id, body, shared.now()).timeout(webhook.timeout).send().await;
    let (outbox, now) = (shared.store.outbox(), shared.now());
    let is_unwanted = answer.as_ref().is_ok_and(|response| response.status() == StatusCode::GONE);
    let (cause, asked_wait) = match answer {
        // If the store misses this, the notice is only sent once more.
        Ok(response) if response.status().is_success() => return outbox.finish(&id, name).await.unwrap_or_default(),
        Ok(response) => (response.status().to_string(), retry_after(response.headers())),
        Err(error) => (format!("{:?}", error.without_url()), None),
    };
    metrics::counter!("throughline_webhook_failures_total", "webhook" => name.clone()).increment(1);
    if is_unwanted || now.saturating_sub(created_at) > GIVE_UP_MILLIS {
        tracing::error!(webhook = name, id, attempts, cause, "gave up on a notice");
        return outbox.finish(&id, name).await.unwrap_or_default();
    }
    tracing::warn!(webhook = name, id, attempts, cause, "a webhook did not take a notice");
    let wait =
        BACKOFF.build().nth(attempts.saturating_sub(1) as usize).max(asked_wait.map(|wait| wait.min(LONGEST_WAIT)));
    _ = outbox.defer(&id, name, now + wait.unwrap_or(LONGEST_WAIT).as_millis() as u64).await;
}
