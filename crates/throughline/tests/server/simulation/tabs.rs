//! Clients that follow their user's conversations by the protocol's rules, read slowly and lose their connections.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use throughline::{AgentEvent, Caller, Closed, ConversationId, Event, RefusalCode, Runtime, Session, UserId};
use tokio::{task::JoinSet, time::sleep};

use super::world::World;

pub(super) struct Tab {
    pub(super) user: UserId,
    views: BTreeMap<ConversationId, View>,
}

/// What a tab shows of one conversation.
#[derive(Default)]
pub(super) struct View {
    pub(super) session: Session,
    pub(super) position: (u64, u64),
    /// Whether this connection has brought a snapshot. From then on it must bring every event.
    is_in_step: bool,
}

impl Tab {
    pub(super) fn new(user: &UserId) -> Self {
        Self { user: user.clone(), views: BTreeMap::new() }
    }

    pub(super) fn view(&mut self, id: &ConversationId) -> &mut View {
        self.views.entry(id.clone()).or_default()
    }
}

impl View {
    /// A tab keeps the older messages that a snapshot leaves out.
    pub(super) fn agrees_with(&self, snapshot: &Session) -> bool {
        let mut shown = self.session.clone();
        let older = shown.messages.len().saturating_sub(snapshot.messages.len());
        shown.messages.drain(..older);
        shown.has_more |= older > 0;
        shown == *snapshot
    }

    fn receive(&mut self, world: &World, AgentEvent { event, epoch, seq, .. }: &AgentEvent) {
        let (known, position, is_snapshot) = (self.position, (*epoch, *seq), matches!(event, Event::Snapshot(_)));
        if if is_snapshot { position >= known } else { position == (known.0, known.1 + 1) } {
            self.session.apply(event);
            self.position = position;
            self.is_in_step |= is_snapshot;
        } else {
            let is_excused = !is_snapshot && !self.is_in_step;
            world.require(is_excused, || format!("a tab got `{}` at {position:?} after {known:?}", event.kind()));
        }
    }
}

pub(super) async fn follow(world: Arc<World>, runtime: Runtime, tab: usize) {
    let caller = Caller::new(world.tabs()[tab].user.clone());
    let misbehaves = || world.chance(world.faults().client_rate);
    while let Ok(mut subscription) = runtime.subscribe(&caller).await {
        let mut syncs = JoinSet::new();
        for key in world.conversations.iter().filter(|key| key.user == caller.user) {
            world.tabs()[tab].view(&key.id).is_in_step = false;
            syncs.spawn(sync(world.clone(), runtime.clone(), tab, key.id.clone()));
        }
        let fault = loop {
            let batch = match subscription.next().await {
                Ok(batch) => batch,
                Err(Closed::Overflowed) => break "client fault: overflow",
                Err(_) => return,
            };
            for published in batch {
                world.tabs()[tab].view(&published.event.conversation_id).receive(&world, &published.event);
            }
            if misbehaves() {
                if world.chance(30) {
                    break "client fault: disconnect";
                }
                world.count("client fault: slow read");
                sleep(world.millis(0..400)).await;
            }
        };
        world.count(fault);
        drop((subscription, syncs));
        sleep(world.millis(0..300)).await;
    }
}

async fn sync(world: Arc<World>, runtime: Runtime, tab: usize, id: ConversationId) {
    let caller = Caller::new(world.tabs()[tab].user.clone());
    while let Err(refusal) = runtime.sync(&caller, &id).await {
        if refusal.code == RefusalCode::UnknownConversation {
            world.tabs()[tab].views.retain(|other, view| *other != id || view.is_in_step);
            return;
        }
        sleep(Duration::from_millis(100)).await;
    }
}
