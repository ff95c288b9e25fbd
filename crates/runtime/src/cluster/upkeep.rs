//! What a node does unasked: it serves the others, adopts orphans, and mends what a broken link has lost.

use std::{
    hash::{BuildHasher, RandomState},
    sync::Arc,
    time::Duration,
};

use futures_util::{
    StreamExt,
    stream::{self, BoxStream},
};
use throughline_core::ConversationKey;
use throughline_store::{Lease, NodeId};
use tokio::{select, sync::watch, time::sleep};

use super::{Hold, Incoming, Peers, Tenure, hearing, routing};
use crate::{
    actor::{self, Command},
    runtime::Shared,
};

/// How many orphans a node loads at once.
const ADOPTIONS: usize = 64;
/// Orphans are shuffled within groups of this many, so that nodes share them and the unfinished still come first.
const SHUFFLED: usize = 512;
const MENDED_AT_ONCE: usize = 64;
const RELEASE_RETRY: Duration = Duration::from_secs(1);

/// Returns once other nodes can reach this one.
pub(crate) async fn start(shared: &Arc<Shared>) {
    let Some(lease) = shared.lease.clone() else { return };
    shared.keep_up(adopt(shared.clone(), lease.clone()));
    let node = lease.borrow().node;
    if let Some(peers) = &shared.peers {
        shared.keep_up(mend(shared.clone(), peers.clone()));
    }
    let requests = requests_for(shared, node).await;
    shared.keep_up(serve(shared.clone(), lease, node, requests));
}

async fn requests_for(shared: &Shared, node: NodeId) -> BoxStream<'static, Incoming> {
    match &shared.peers {
        Some(peers) => peers.serve(node).await,
        None => stream::pending().boxed(),
    }
}

/// A node that has lost its lease goes on under a new id, and gives up what it held under the old one.
async fn serve(
    shared: Arc<Shared>,
    mut lease: watch::Receiver<Lease>,
    mut node: NodeId,
    mut requests: BoxStream<'static, Incoming>,
) {
    loop {
        select! {
            Some(request) = requests.next() => drop(tokio::spawn(routing::answer(shared.clone(), request))),
            Some(new) = async { Some(lease.wait_for(|lease| lease.node != node).await.ok()?.node) } => {
                node = new;
                shared.users.nudge();
                requests = requests_for(&shared, node).await;
            }
            else => return,
        }
    }
}

/// Looks for orphans after each renewal, since that is when a lapsed lease is revoked.
async fn adopt(shared: Arc<Shared>, mut lease: watch::Receiver<Lease>) {
    let wake = async |key: ConversationKey| actor::ask(&shared, &key, Command::Wake).await.is_ok();
    loop {
        let mut orphans =
            if shared.should_shed() { Vec::new() } else { shared.store.unfinished().await.unwrap_or_default() };
        let order = RandomState::new();
        orphans.chunks_mut(SHUFFLED).for_each(|group| group.sort_by_cached_key(|key| order.hash_one(key)));
        let adopted =
            stream::iter(orphans).map(&wake).buffer_unordered(ADOPTIONS).fold(0, async |sum, won| sum + u64::from(won));
        match adopted.await {
            0 if lease.changed().await.is_err() => return,
            0 => {}
            count => tracing::info!(count, "adopted conversations"),
        }
    }
}

/// A lost last event leaves no gap for a client to notice, so it is told to resync.
async fn mend(shared: Arc<Shared>, peers: Arc<dyn Peers>) {
    let mut link = peers.link();
    let mut missed = link.borrow_and_update().missed;
    while link.changed().await.is_ok() {
        if std::mem::replace(&mut missed, link.borrow_and_update().missed) != missed {
            for user in shared.users.all() {
                for id in user.topic.resync() {
                    tokio::spawn(hearing::sync(shared.clone(), ConversationKey { user: user.id.clone(), id }));
                }
            }
        }
        // Each conversation publishes a snapshot if some of its events were not sent. All at once, those could
        // overflow the way out, and so be a loss again.
        for users in shared.users.all().chunks(MENDED_AT_ONCE) {
            users.iter().for_each(|user| user.nudge());
            peers.flush().await;
        }
    }
}

/// Whether some of a conversation's events may not have left this node. `told` is
/// [`Link::unsent`](super::Link::unsent) as of its last snapshot, if it has published anything.
pub(crate) async fn is_unheard(shared: &Shared, told: Option<u64>) -> bool {
    match (&shared.peers, told) {
        (Some(peers), Some(_)) => peers.flush().await != told,
        _ => false,
    }
}

/// Gives up a conversation that has gone to sleep.
pub(crate) async fn let_go(shared: &Shared, key: &ConversationKey, tenure: &Tenure, epoch: u64, told: Option<u64>) {
    let Some(ownership) = shared.store.ownership() else { return };
    let is_unheard = is_unheard(shared, told).await;
    // If this never works, the end of the lease does the same.
    while ownership.release(key, epoch, is_unheard).await.is_err()
        && tenure.hold() != Hold::Lost
        && !shared.is_stopping()
    {
        sleep(RELEASE_RETRY).await;
    }
}
