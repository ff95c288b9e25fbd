//! Getting a request to the node that owns its conversation, and carrying it out once.

use std::{sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};
use throughline_core::{ConversationKey, Refusal, RefusalCode};
use throughline_store::{CommandId, NodeId, Ownership};
use tokio::time::{Instant, sleep, timeout};

use super::{Incoming, NoAnswer, Peers, decode, encode};
use crate::{
    request::{Reply, Request},
    runtime::{Shared, shutting_down, store_refusal},
};

/// How long a request waits for a conversation that is between two owners.
const PATIENCE: Duration = Duration::from_secs(3);
/// How long an owner that is alive may take to answer.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(15);
/// An owner answers [`Request::Follow`] after this long even if nothing has changed.
const FOLLOW_TIMEOUT: Duration = Duration::from_secs(5);

/// The store forgets a command some minutes after it was settled. One that was held up for longer than this must not
/// count, and the nodes' clocks must agree within it.
const MAX_AGE_MILLIS: u64 = 120_000;

#[derive(Serialize, Deserialize)]
struct Forwarded {
    key: ConversationKey,
    command: [u8; 16],
    /// Epoch milliseconds.
    sent_at: u64,
    request: Request,
}

/// What a node answers for a conversation that is not its own.
pub(crate) fn moved() -> Refusal {
    RefusalCode::Unavailable.because("the conversation is moving to another node")
}

/// Carries out a request, here or wherever its conversation is.
pub(crate) async fn route(shared: &Arc<Shared>, key: &ConversationKey, request: Request) -> Result<Reply, Refusal> {
    match shared.store.ownership() {
        None => request.perform(shared, key, None).await,
        Some(ownership) => Box::pin(Router { shared, ownership, key }.route(request)).await,
    }
}

struct Router<'a> {
    shared: &'a Arc<Shared>,
    ownership: &'a dyn Ownership,
    key: &'a ConversationKey,
}

impl Router<'_> {
    async fn route(&self, request: Request) -> Result<Reply, Refusal> {
        let (deadline, mut pause) = (Instant::now() + PATIENCE, Duration::from_millis(5));
        loop {
            if self.shared.is_stopping() {
                return Err(shutting_down());
            }
            let outcome = match (self.other_owner().await?, &self.shared.peers) {
                // A node that is leaving takes on no conversation.
                (None, Some(_)) if self.shared.is_draining() && !self.shared.users.is_awake(self.key) => {
                    Err(shutting_down())
                }
                (None, _) => request.clone().perform(self.shared, self.key, None).await,
                (Some(owner), Some(peers)) => self.forward(&**peers, owner, request.clone()).await,
                (Some(_), None) => Err(moved()),
            };
            match outcome {
                Err(refusal) if refusal == moved() && Instant::now() < deadline => sleep(pause).await,
                outcome => return outcome,
            }
            pause = (pause * 2).min(Duration::from_millis(200));
        }
    }

    async fn other_owner(&self) -> Result<Option<NodeId>, Refusal> {
        if self.shared.users.is_awake(self.key) {
            return Ok(None);
        }
        let owner = self.ownership.owner(self.key).await.map_err(store_refusal)?;
        Ok(owner.filter(|owner| *owner != self.ownership.lease().borrow().node))
    }

    async fn forward(&self, peers: &dyn Peers, owner: NodeId, request: Request) -> Result<Reply, Refusal> {
        if !peers.link().borrow().is_up {
            return Err(RefusalCode::Unavailable.because("the conversation's node cannot be reached"));
        }
        let (command, lost) = (CommandId(uuid::Uuid::now_v7().into_bytes()), request.if_lost());
        let sent_at = self.shared.now();
        let message = encode(&Forwarded { key: self.key.clone(), command: command.0, sent_at, request });
        let answer = timeout(ANSWER_TIMEOUT, peers.ask(owner, message)).await.unwrap_or(Err(NoAnswer::Lost));
        match (answer.and_then(|answer| decode(&answer).ok_or(NoAnswer::Lost)), lost) {
            (Ok(Err(refusal)), _) if refusal == shutting_down() => Err(moved()),
            (Ok(outcome), _) => outcome,
            (Err(NoAnswer::Undelivered), _) | (_, IfLost::Repeat) => Err(moved()),
            (_, IfLost::Settle) => match self.ownership.settle(command).await {
                Ok(true) => Ok(Reply::Done),
                Ok(false) if !is_stale(self.shared, sent_at) => Err(moved()),
                _ => Err(unanswered()),
            },
            (_, IfLost::Unknown) => Err(unanswered()),
        }
    }
}

/// What can be done about a request that may or may not have reached the owner.
enum IfLost {
    /// It changes nothing that is stored.
    Repeat,
    /// It is one commit, so the store knows.
    Settle,
    Unknown,
}

impl Request {
    fn if_lost(&self) -> IfLost {
        match self {
            Self::Sync | Self::Snapshot | Self::Follow(_) | Self::Agent(_) => IfLost::Repeat,
            Self::Send(_) | Self::Retry(..) | Self::Act(..) | Self::Delete | Self::Expire(_) => IfLost::Settle,
            Self::Notify(..) => IfLost::Unknown,
        }
    }
}

fn is_stale(shared: &Shared, sent_at: u64) -> bool {
    shared.now().abs_diff(sent_at) > MAX_AGE_MILLIS
}

fn unanswered() -> Refusal {
    RefusalCode::OutcomeUnknown.because("the conversation's node did not answer")
}

/// The owner's side.
pub(super) async fn answer(shared: Arc<Shared>, Incoming { request, answer }: Incoming) {
    let perform = async |Forwarded { key, command, sent_at, request }| match request {
        _ if is_stale(&shared, sent_at) => Err(RefusalCode::Unavailable.because("the nodes' clocks do not agree")),
        _ if shared.is_draining() && !shared.users.is_awake(&key) => Err(moved()),
        Request::Follow(_) => match timeout(FOLLOW_TIMEOUT, request.perform(&shared, &key, None)).await {
            Ok(standing) => standing,
            Err(_) => Request::Follow(None).perform(&shared, &key, None).await,
        },
        _ => request.perform(&shared, &key, Some(CommandId(command))).await,
    };
    let outcome = match decode(&request) {
        Some(forwarded) => perform(forwarded).await,
        None => Err(RefusalCode::Unavailable.because("the conversation's node runs another version")),
    };
    answer(encode(&outcome));
}
