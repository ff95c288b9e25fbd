//! The reply so far of a conversation that runs on another node.
//!
//! Only what is new crosses the network, so a node whose clients want merged replies adds them up for itself.

use std::{collections::HashMap, sync::Arc};

use bytes::Bytes;
use throughline_core::{AgentEvent, ConversationId, Event, Role, Session};

use super::decode;
use crate::{Published, ReplySoFar, reply_so_far::ReplyTracker};

/// A run whose end was missed leaves its mirror behind. Past this many they are all dropped, and made again at need.
const MAX_MIRRORS: usize = 2048;

/// Of one user's conversations that have a run.
#[derive(Default)]
pub(super) struct Mirrors(HashMap<ConversationId, Mirror>);

#[derive(Default)]
struct Mirror {
    position: (u64, u64),
    /// With no message but the newest reply. It is `None` from a gap until the next snapshot or status.
    session: Option<Session>,
    replies: ReplyTracker,
    has_asked: bool,
}

impl Mirrors {
    /// The events of a batch, and their conversation if a snapshot of it should be asked for.
    pub(super) fn take(&mut self, batch: &Bytes) -> (Vec<Arc<Published>>, Option<ConversationId>) {
        let (mut events, mut needs_snapshot) = (Vec::new(), None);
        for line in batch.split(|byte| *byte == b'\n') {
            let Some(event) = decode::<AgentEvent>(line) else { continue };
            if self.0.len() >= MAX_MIRRORS {
                self.0.clear();
            }
            let mirror = self.0.entry(event.conversation_id.clone()).or_default();
            // A node that has lost the conversation may not know it yet.
            if (event.epoch, event.seq) < mirror.position {
                continue;
            }
            let reply = mirror.follow(&event);
            let is_of_reply = matches!(
                event.event,
                Event::StreamingDelta(_) | Event::ToolIdentified { .. } | Event::ToolExecutionUpdate(_)
            );
            if is_of_reply && mirror.session.is_none() && !std::mem::replace(&mut mirror.has_asked, true) {
                needs_snapshot = Some(event.conversation_id.clone());
            }
            if !mirror.has_asked && !mirror.has_run() {
                self.0.remove(&event.conversation_id);
            }
            events.push(Arc::new(Published { event, json: batch.slice_ref(line), reply }));
        }
        (events, needs_snapshot)
    }
}

impl Mirror {
    fn follow(&mut self, AgentEvent { event, epoch, seq, .. }: &AgentEvent) -> Option<ReplySoFar> {
        let is_next = (*epoch, *seq) == (self.position.0, self.position.1 + 1);
        let starts_over = match event {
            Event::Snapshot(_) => true,
            // No reply is streaming at a change of status, unless a snapshot has come just before.
            Event::StatusChanged(_) => !is_next || self.session.is_none(),
            _ => false,
        };
        if starts_over {
            *self = Self { session: Some(Session::default()), ..Self::default() };
        } else if !is_next {
            self.session = None;
        }
        self.position = (*epoch, *seq);
        let session = self.session.as_mut()?;
        session.apply(event);
        if matches!(event, Event::Snapshot(_) | Event::MessageSaved { .. }) {
            let reply = session.messages.iter().rfind(|message| message.role == Role::Assistant);
            session.messages = Vec::from_iter(reply.cloned());
        }
        self.replies.after(event, session)
    }

    fn has_run(&self) -> bool {
        self.session.as_ref().is_some_and(|session| session.run.status.is_live())
    }
}
