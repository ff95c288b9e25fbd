//! What a user has in memory: their topic, their conversations that are awake, and their share of the limits.

use std::{
    collections::HashMap,
    future::poll_fn,
    sync::{Arc, Weak},
    task::{Context, Poll},
};

use metrics::gauge;
use parking_lot::Mutex;
use throughline_core::{ConversationId, ConversationKey, UserId};
use tokio::{sync::Semaphore, time::Instant};

use crate::{
    Closed, Published,
    actor::{Command, Mailbox},
    attachments::MAX_LOADED_BYTES,
    cluster::Ear,
    topic::{Outbox, Topic},
};

/// The users that have a connection or a conversation awake. The rest cost nothing.
#[derive(Default)]
pub(crate) struct Users(Mutex<HashMap<UserId, Weak<User>>>);

impl Users {
    pub(crate) fn get(self: &Arc<Self>, id: &UserId) -> Arc<User> {
        let mut users = self.0.lock();
        users.get(id).and_then(Weak::upgrade).unwrap_or_else(|| {
            let user = Arc::new(User {
                id: id.clone(),
                topic: Topic::default(),
                awake: Mutex::default(),
                load: Mutex::default(),
                ear: Mutex::default(),
                room_for_files: Arc::new(Semaphore::new(MAX_LOADED_BYTES)),
                exporting: Default::default(),
                last_left: Mutex::new(Instant::now()),
                users: self.clone(),
            });
            users.insert(id.clone(), Arc::downgrade(&user));
            user
        })
    }

    pub(crate) fn all(&self) -> Vec<Arc<User>> {
        self.0.lock().values().filter_map(Weak::upgrade).collect()
    }

    pub(crate) fn is_awake(&self, key: &ConversationKey) -> bool {
        let user = self.0.lock().get(&key.user).and_then(Weak::upgrade);
        user.is_some_and(|user| user.awake.lock().contains_key(&key.id))
    }

    pub(crate) fn nudge(&self) {
        self.all().iter().for_each(|user| user.nudge());
    }
}

pub(crate) struct User {
    pub(crate) id: UserId,
    pub(crate) topic: Topic,
    /// Commands are posted, and actors retire, under this lock, so that no command is left in a dead mailbox.
    pub(crate) awake: Mutex<HashMap<ConversationId, Mailbox>>,
    pub(crate) load: Mutex<Load>,
    pub(crate) ear: Mutex<Weak<Ear>>,
    pub(crate) room_for_files: Arc<Semaphore>,
    /// An export holds a whole conversation, so a user's are made one at a time.
    pub(crate) exporting: tokio::sync::Mutex<()>,
    last_left: Mutex<Instant>,
    users: Arc<Users>,
}

impl User {
    /// Since when the user has had no connection.
    pub(crate) fn away_since(&self) -> Option<Instant> {
        (self.topic.reader_count() == 0).then(|| *self.last_left.lock())
    }

    /// Has each awake conversation look at presence, shutdown and its cluster again.
    pub(crate) fn nudge(&self) {
        // An actor whose mailbox is full is about to look anyway.
        self.awake.lock().values().for_each(|mailbox| _ = mailbox.try_send(Box::new(Command::Nudge)));
    }
}

impl Drop for User {
    fn drop(&mut self) {
        let mut users = self.users.0.lock();
        if users.get(&self.id).is_some_and(|user| user.strong_count() == 0) {
            users.remove(&self.id);
        }
    }
}

/// What counts against a user's limits.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Load {
    pub(crate) running: usize,
    pub(crate) queued: usize,
}

impl Load {
    /// Changes one conversation's `share` of this total.
    pub(crate) fn set_share(&mut self, share: &mut Self, new: Self) {
        gauge!("throughline_conversations_running").increment(new.running as f64 - share.running as f64);
        gauge!("throughline_messages_queued").increment(new.queued as f64 - share.queued as f64);
        self.running = self.running - share.running + new.running;
        self.queued = self.queued - share.queued + new.queued;
        *share = new;
    }
}

/// The events of all of one user's conversations. While it exists, the user counts as present.
pub struct Subscription {
    pub(crate) user: Arc<User>,
    pub(crate) outbox: Arc<Outbox>,
    pub(crate) ear: Option<Arc<Ear>>,
}

impl Subscription {
    /// The next events in order: at least one. It is safe to cancel.
    pub async fn next(&mut self) -> Result<Vec<Arc<Published>>, Closed> {
        poll_fn(|context| self.poll_next(context)).await
    }

    /// [`next`](Self::next), for a transport that is a stream itself.
    pub fn poll_next(&mut self, context: &mut Context<'_>) -> Poll<Result<Vec<Arc<Published>>, Closed>> {
        self.outbox.poll_batch(context)
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        *self.user.last_left.lock() = Instant::now();
        self.user.topic.leave(&self.outbox);
        if self.user.away_since().is_some() {
            self.user.nudge();
        }
    }
}
