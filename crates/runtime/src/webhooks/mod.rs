//! Telling an application that a run has ended or waits for a person.
//!
//! A notice is committed with the records that it tells of, so a crash can repeat one but never lose one.

mod delivery;

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::json;
use throughline_core::{CallChange, ConversationKey, Event, Record, RunState, Status, Step};
use throughline_store::Notice;
use tokio::sync::Notify;

pub(crate) use self::delivery::{GIVE_UP_MILLIS, deliver};
use crate::{EndpointError, HttpEndpoint, runtime::new_id};

/// An address that is sent signed notices, in the Standard Webhooks format.
pub struct Webhook {
    endpoint: HttpEndpoint,
    events: Vec<WebhookEvent>,
    timeout: Duration,
    /// Spares a new notice the wait for the next look at the store.
    pub(crate) has_news: Notify,
}

/// What a webhook can be told of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum WebhookEvent {
    /// A run has finished, was stopped or has failed.
    #[serde(rename = "run.ended")]
    RunEnded,
    /// A run has begun to wait for a person.
    #[serde(rename = "run.waiting")]
    RunWaiting,
}

/// What a notice says of its run.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Data<'a> {
    user_id: &'a str,
    conversation_id: &'a str,
    title: Option<&'a str>,
    #[serde(flatten)]
    run: &'a RunState,
}

impl Webhook {
    /// A webhook for every event. `secret` is `whsec_` and then 24 bytes or more in base64, as verifiers take it.
    pub fn new(endpoint: HttpEndpoint, secret: &str) -> Result<Self, EndpointError> {
        if !secret.starts_with("whsec_") {
            let advice = "it must be `whsec_` and then a key such as `openssl rand -base64 32` prints";
            return Err(EndpointError(advice.into()));
        }
        let (endpoint, events) = (endpoint.sign_with(secret)?, vec![WebhookEvent::RunEnded, WebhookEvent::RunWaiting]);
        Ok(Self { endpoint, events, timeout: Duration::from_secs(15), has_news: Notify::new() })
    }

    /// Leaves out the other events.
    pub fn only(self, events: impl IntoIterator<Item = WebhookEvent>) -> Self {
        Self { events: Vec::from_iter(events), ..self }
    }

    /// How long the endpoint has to answer: 15 seconds by default.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }
}

/// What the named webhooks are to be told of a step. A sub-agent's waits show in its parent.
pub(crate) fn notices(webhooks: &[(String, Webhook)], key: &ConversationKey, step: &Step, now: u64) -> Vec<Notice> {
    if webhooks.is_empty() || key.depth() > 0 {
        return Vec::new();
    }
    let mut statuses =
        step.events.iter().filter_map(|event| if let Event::StatusChanged(run) = event { Some(&**run) } else { None });
    let endings = step.records.iter().filter(|record| matches!(record, Record::RunEnded(_))).count();
    let ended = statuses.clone().filter(|run| !run.status.is_live()).take(endings);
    // A decision changes the status too, but leaves nothing new to wait for.
    let is_held = step.records.iter().any(|record| matches!(record, Record::Call(_, CallChange::Held(_))));
    let waiting = statuses.next_back().filter(|run| is_held && run.status == Status::Interrupted);

    let events =
        ended.map(|run| (WebhookEvent::RunEnded, run)).chain(waiting.map(|run| (WebhookEvent::RunWaiting, run)));
    let tell = |(event, run): (WebhookEvent, &RunState)| {
        let data = Data { user_id: &key.user, conversation_id: &key.id, title: step.head.title.as_deref(), run };
        let timestamp = jiff::Timestamp::from_millisecond(now as i64).unwrap_or_default().to_string();
        let (id, body) =
            (format!("evt_{}", new_id()), json!({ "type": event, "timestamp": timestamp, "data": data }).to_string());
        let wanted = webhooks.iter().filter(move |(_, webhook)| webhook.events.contains(&event));
        wanted.map(move |(name, _)| Notice { id: id.clone(), endpoint: name.clone(), body: body.clone() })
    };
    events.flat_map(tell).collect()
}
