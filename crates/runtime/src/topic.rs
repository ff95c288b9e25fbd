//! A user's topic: each event goes to each of their connections, and no publisher waits for a reader.

use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
    task::{Context, Poll, Waker},
};

use bytes::Bytes;
use metrics::{counter, gauge};
use parking_lot::{Mutex, RwLock};
use throughline_core::{AgentEvent, ConversationId, Event};

use crate::ReplySoFar;

/// A reader takes about this much at a time, so that what it has not sent yet still counts against its cap.
const BATCH_BYTES: usize = 64 << 10;

/// An event, serialized once for all readers.
#[derive(Debug)]
pub struct Published {
    /// The event.
    pub event: AgentEvent,
    /// The event as one line of JSON.
    pub json: Bytes,
    /// On a delta or a tool event: the whole reply that it belongs to, as the event leaves it.
    pub reply: Option<ReplySoFar>,
}

impl Published {
    /// What a reader may make of it. After a tool event, one that merges deltas is sent the whole reply again.
    fn size_when_sent(&self) -> usize {
        let repeated = self.reply.as_ref().filter(|_| !matches!(self.event.event, Event::StreamingDelta(_)));
        self.json.len() + repeated.map_or(0, ReplySoFar::size)
    }

    fn is_snapshot(&self) -> bool {
        matches!(self.event.event, Event::Snapshot(_))
    }
}

/// Why a subscription has ended. The reader should subscribe again, and sync.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Closed {
    /// More events were waiting for it than the limit allows.
    #[error("the client read too slowly")]
    Overflowed,
    /// The runtime has shut down.
    #[error("the server is shutting down")]
    ShutDown,
    /// Events from another node may have been lost.
    #[error("events may have been lost")]
    Missed,
}

#[derive(Default)]
pub(crate) struct Topic {
    readers: RwLock<Vec<Arc<Outbox>>>,
}

impl Topic {
    pub(crate) fn reader_count(&self) -> usize {
        self.readers.read().len()
    }

    /// Adds a reader, of all conversations or `only` one, unless there are `max_readers` already.
    pub(crate) fn join(
        &self,
        only: Option<ConversationId>,
        max_readers: usize,
        max_bytes: usize,
    ) -> Option<Arc<Outbox>> {
        let mut readers = self.readers.write();
        let outbox =
            (readers.len() < max_readers).then(|| Arc::new(Outbox { only, max_bytes, queue: Mutex::default() }))?;
        readers.push(outbox.clone());
        gauge!("throughline_connections").increment(1);
        Some(outbox)
    }

    pub(crate) fn leave(&self, outbox: &Arc<Outbox>) {
        self.readers.write().retain(|reader| !Arc::ptr_eq(reader, outbox));
        gauge!("throughline_connections").decrement(1);
    }

    /// The events must all be of one conversation.
    pub(crate) fn publish(&self, events: &[Arc<Published>]) {
        let conversation = events.first().map(|first| &first.event.conversation_id);
        let wants = |reader: &&Arc<Outbox>| reader.only.is_none() || reader.only.as_ref() == conversation;
        self.readers.read().iter().filter(wants).for_each(|reader| reader.push(events));
    }

    pub(crate) fn close(&self) {
        self.readers.read().iter().for_each(|reader| reader.close(Closed::ShutDown));
    }

    /// Closes the readers of all conversations, so that they sync. Gives the conversations that the others read.
    pub(crate) fn resync(&self) -> Vec<ConversationId> {
        let readers = self.readers.read();
        readers.iter().filter(|reader| reader.only.is_none()).for_each(|reader| reader.close(Closed::Missed));
        readers.iter().filter_map(|reader| reader.only.clone()).collect()
    }
}

/// What waits for one connection.
pub(crate) struct Outbox {
    only: Option<ConversationId>,
    max_bytes: usize,
    queue: Mutex<Queue>,
}

#[derive(Default)]
struct Queue {
    events: VecDeque<Arc<Published>>,
    /// The size of `events`, snapshots aside.
    bytes: usize,
    /// The epoch of each snapshot in `events`.
    snapshots: HashMap<ConversationId, u64>,
    closed: Option<Closed>,
    waker: Option<Waker>,
}

impl Outbox {
    /// The next events in order: at least one.
    pub(crate) fn poll_batch(&self, context: &mut Context<'_>) -> Poll<Result<Vec<Arc<Published>>, Closed>> {
        let mut queue = self.queue.lock();
        let (mut batch, mut bytes) = (Vec::new(), 0);
        while bytes < BATCH_BYTES
            && let Some(event) = queue.pop()
        {
            bytes += event.size_when_sent();
            batch.push(event);
        }
        match queue.closed {
            _ if !batch.is_empty() => Poll::Ready(Ok(batch)),
            Some(closed) => Poll::Ready(Err(closed)),
            None => {
                queue.waker = Some(context.waker().clone());
                Poll::Pending
            }
        }
    }

    fn close(&self, why: Closed) {
        self.change(|queue| queue.closed = Some(why));
    }

    /// The cap is checked before the push, so that events of any size reach a reader that keeps up.
    fn push(&self, events: &[Arc<Published>]) {
        self.change(|queue| {
            if queue.bytes > self.max_bytes {
                counter!("throughline_connections_overflowed_total").increment(1);
                *queue = Queue { closed: Some(Closed::Overflowed), ..Queue::default() };
            } else {
                events.iter().enumerate().for_each(|(index, event)| queue.push(event, index == 0));
            }
        });
    }

    fn change(&self, change: impl FnOnce(&mut Queue)) {
        let mut queue = self.queue.lock();
        if queue.closed.is_none() {
            let waker = queue.waker.take();
            change(&mut queue);
            drop(queue);
            waker.into_iter().for_each(Waker::wake);
        }
    }
}

impl Queue {
    /// A snapshot that does not open its batch tells of a change of branch, which no other event does.
    fn push(&mut self, published: &Arc<Published>, opens_batch: bool) {
        let AgentEvent { conversation_id, epoch, .. } = &published.event;
        if published.is_snapshot() {
            match self.snapshots.get(conversation_id) {
                // The unsent one and the events after it add up to this one, or come after it.
                Some(unsent) if unsent > epoch || unsent == epoch && opens_batch => return,
                Some(_) => self.forget(conversation_id),
                None => {}
            }
            self.snapshots.insert(conversation_id.clone(), *epoch);
        } else {
            self.bytes += published.json.len();
        }
        self.events.push_back(published.clone());
    }

    fn pop(&mut self) -> Option<Arc<Published>> {
        let published = self.events.pop_front()?;
        if published.is_snapshot() {
            self.snapshots.remove(&published.event.conversation_id);
        } else {
            self.bytes -= published.json.len();
        }
        Some(published)
    }

    /// Drops a conversation's events, which a snapshot is about to replace.
    fn forget(&mut self, conversation: &ConversationId) {
        self.events.retain(|published| published.event.conversation_id != *conversation);
        self.bytes = self.events.iter().filter(|event| !event.is_snapshot()).map(|event| event.json.len()).sum();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn published(conversation: &str, epoch: u64, seq: u64, event: Event) -> Arc<Published> {
        let event = AgentEvent { event, conversation_id: conversation.into(), epoch, seq };
        Arc::new(Published { event, json: Bytes::from_static(b"ten bytes!"), reply: None })
    }

    fn snapshot(conversation: &str, epoch: u64, seq: u64) -> Arc<Published> {
        published(conversation, epoch, seq, Event::Snapshot(Box::default()))
    }

    fn change(conversation: &str, epoch: u64, seq: u64) -> Arc<Published> {
        published(conversation, epoch, seq, Event::Todos { todos: Vec::new() })
    }

    fn read(outbox: &Outbox) -> Poll<Result<Vec<(u64, u64)>, Closed>> {
        let positions = |batch: Vec<Arc<Published>>| batch.iter().map(|one| (one.event.epoch, one.event.seq)).collect();
        outbox.poll_batch(&mut Context::from_waker(Waker::noop())).map_ok(positions)
    }

    #[test]
    fn a_reader_over_its_cap_is_closed_and_the_others_go_on() {
        let topic = Topic::default();
        let (stalled, reading) = (topic.join(None, 2, 25).unwrap(), topic.join(None, 2, 25).unwrap());
        for seq in 1..=4 {
            topic.publish(&[change("a", 1, seq)]);
            assert_eq!(read(&reading), Poll::Ready(Ok(vec![(1, seq)])));
        }
        assert_eq!(read(&stalled), Poll::Ready(Err(Closed::Overflowed)));
        assert!(topic.join(None, 2, 25).is_none());
    }

    #[test]
    fn a_reader_of_one_conversation_is_not_woken_by_the_others() {
        let topic = Topic::default();
        let reader = topic.join(Some("a".into()), 1, 25).unwrap();
        topic.publish(&[change("b", 2, 1)]);
        assert_eq!(read(&reader), Poll::Pending);
        topic.publish(&[change("a", 1, 1)]);
        assert_eq!(read(&reader), Poll::Ready(Ok(vec![(1, 1)])));
    }

    #[test]
    fn a_reader_holds_one_snapshot_of_each_conversation_outside_its_cap() {
        let topic = Topic::default();
        let reader = topic.join(None, 1, 25).unwrap();
        let events = [
            snapshot("a", 1, 0),
            change("a", 1, 1),
            snapshot("b", 2, 0),
            change("b", 2, 1),
            snapshot("a", 1, 1),
            snapshot("b", 3, 0),
        ];
        events.into_iter().for_each(|event| topic.publish(&[event]));
        assert_eq!(read(&reader), Poll::Ready(Ok(vec![(1, 0), (1, 1), (3, 0)])));
        topic.publish(&[snapshot("a", 1, 1)]);
        assert_eq!(read(&reader), Poll::Ready(Ok(vec![(1, 1)])));
    }
}
