//! Waking an actor, keeping it going through panics and store failures, and letting it sleep.

use std::{collections::VecDeque, panic::AssertUnwindSafe, sync::Arc, time::Duration};

use futures_util::FutureExt;
use metrics::gauge;
use throughline_core::{ConversationId, ConversationKey, Input, Refusal, RefusalCode, RunError};
use tokio::{
    sync::{mpsc, oneshot},
    time::{Instant, timeout_at},
};
use tokio_util::sync::CancellationToken;
use tracing::Span;

use super::{
    Actor, Answerer, Background, Command, Exit, Home, Mailbox, apart, commit::Cause, mailbox::Inbox, timers::Timers,
};
use crate::{
    bridge::Bridge,
    cluster::{Tenure, is_unheard, let_go, moved},
    history,
    runtime::{Shared, shutting_down, store_refusal, unreadable},
    telemetry::{RunWatch, log_span},
    user::Load,
};

/// Room for each of a user's connections to sync at once, twice over.
const MAILBOX_SIZE: usize = 4096;
/// How long a run that could not be loaded waits before it is tried again.
const LOAD_RETRY: Duration = Duration::from_secs(1);

/// Has a conversation's actor carry out a command, waking it if need be.
pub(crate) async fn ask<T>(
    shared: &Arc<Shared>,
    key: &ConversationKey,
    command: impl FnOnce(Answerer<T>) -> Command,
) -> Result<T, Refusal> {
    let (answer, answered) = oneshot::channel();
    post(shared, key, command(answer), false)?;
    answered.await.unwrap_or_else(|_| Err(RefusalCode::OutcomeUnknown.because("the conversation failed meanwhile")))
}

/// Wakes a conversation that has a run to go on with.
pub(crate) fn resume(shared: &Arc<Shared>, key: &ConversationKey) {
    _ = post(shared, key, Command::Nudge, true);
}

fn post(shared: &Arc<Shared>, key: &ConversationKey, command: Command, has_run: bool) -> Result<(), Refusal> {
    let user = shared.users.get(&key.user);
    let mut awake = user.awake.lock();
    let wake = || -> Mailbox {
        let (mailbox, inbox) = mpsc::channel(MAILBOX_SIZE);
        let caller = if key.depth() > 0 { Span::current() } else { Span::none() };
        let home =
            Home { shared: shared.clone(), user: user.clone(), key: key.clone(), mailbox: mailbox.clone(), caller };
        gauge!("throughline_conversations_awake").increment(1);
        shared.actors.spawn(home.supervise(inbox, has_run));
        mailbox
    };
    let posted = awake.entry(key.id.clone()).or_insert_with(wake).try_send(Box::new(command));
    posted.map_err(|_| RefusalCode::LimitReached.because("too many commands are waiting for this conversation"))
}

impl Home {
    /// After a panic, the state in memory cannot be trusted. So the conversation is loaded again, and its run ended.
    async fn supervise(self, mut inbox: Inbox, mut has_run: bool) {
        let mut panicked = false;
        loop {
            let refusal = match AssertUnwindSafe(self.live(&mut inbox, has_run, &mut panicked)).catch_unwind().await {
                Ok(Ok(Exit::Asleep)) => return,
                // Only its call wakes a sub-agent.
                Ok(Ok(Exit::Fenced)) if self.key.depth() > 0 => moved(),
                Ok(Ok(exit)) => {
                    has_run = !matches!(exit, Exit::Deleted);
                    continue;
                }
                Err(_) if !panicked => {
                    log_span(&self.key, None).in_scope(|| tracing::error!("the conversation panicked"));
                    (panicked, has_run) = (true, true);
                    continue;
                }
                Err(_) => {
                    (panicked, has_run) = (false, false);
                    RefusalCode::Unavailable.because("the conversation cannot be loaded")
                }
                Ok(Err(refusal)) => {
                    // A load that failed half way may have made this node the owner of a run.
                    has_run |= self.shared.lease.is_some() && self.key.depth() == 0;
                    refusal
                }
            };
            let is_unreadable = refusal == unreadable();
            has_run &= !is_unreadable && refusal != moved() && !self.shared.is_stopping();
            let until = Instant::now() + if has_run { LOAD_RETRY } else { Duration::ZERO };
            while let Ok(Some(command)) = timeout_at(until, inbox.recv()).await {
                match command.unwrapped() {
                    (Command::Delete(answer) | Command::Expire(_, answer), forwarded) if is_unreadable => {
                        _ = answer.send(self.shared.store.delete(&self.key, forwarded).await.map_err(store_refusal));
                        // What else waits is for a conversation that no longer exists.
                        break;
                    }
                    (command, _) => command.refuse(refusal.clone()),
                }
            }
            if !has_run && self.retire(&inbox) {
                return;
            }
        }
    }

    /// Loads the conversation and serves it for one epoch. `panicked` is cleared once that panic is dealt with.
    async fn live(&self, inbox: &mut Inbox, was_cut_short: bool, panicked: &mut bool) -> Result<Exit, Refusal> {
        let mut actor = apart(log_span(&self.key, None), self.load(was_cut_short, *panicked)).await?;
        *panicked = false;
        let (shared, tenure, (epoch, _)) = (&self.shared, actor.tenure().clone(), actor.bridge.position());
        let exit = actor.serve(inbox).await;
        let told = actor.bridge.is_open().then_some(actor.told);
        drop(actor);
        if matches!(exit, Exit::Asleep) && shared.lease.is_some() && self.key.depth() == 0 {
            Box::pin(let_go(shared, &self.key, &tenure, epoch, told)).await;
        }
        // The next epoch then opens with a snapshot that says the same.
        if matches!(exit, Exit::Deleted) && is_unheard(shared, told).await {
            return Ok(Exit::Outdated);
        }
        Ok(exit)
    }

    /// Opens an epoch, and goes on with any run that is unfinished.
    async fn load(&self, was_cut_short: bool, panicked: bool) -> Result<Actor<'_>, Refusal> {
        let shared = &self.shared;
        if shared.is_stopping() {
            return Err(shutting_down());
        }
        let (tenure, told) = (Tenure::from_now(shared.lease.as_ref()), shared.unsent());
        let (conversation, history::Opened { epoch, was_orphan }) =
            history::load(&*shared.store, &self.key).await.map_err(store_refusal)?;
        let mut actor = Actor {
            home: self,
            bridge: Bridge::new(self.user.clone(), shared.peers.clone(), &self.key, epoch, conversation.session()),
            conversation,
            replying: None,
            work: CancellationToken::new(),
            winding_down: CancellationToken::new(),
            last_in_order: None,
            unsaved: VecDeque::new(),
            in_doubt: None,
            background: Background::new(self.mailbox.clone(), self.key.depth(), tenure),
            followers: Vec::new(),
            timers: Timers::new(),
            watch: RunWatch::new(Span::current(), self.caller.clone()),
            share: Load::default(),
            exit: None,
            told,
            is_shedding: shared.should_shed(),
        };
        actor.reset_share();
        if was_orphan || was_cut_short || actor.conversation.is_unfinished() {
            // Clients may have missed the last events, or still show text of an attempt that is now void.
            actor.bridge.open();
        }
        if actor.conversation.is_unfinished() {
            let crashed = || RunError::new("internal", "The run was ended by a fault in the server.");
            let input = if panicked { Input::Failed(crashed()) } else { Input::Recover };
            actor.step(input, Cause::default()).await?;
        }
        Ok(actor)
    }

    /// Leaves the registry, unless a command has come meanwhile.
    pub(super) fn retire(&self, inbox: &Inbox) -> bool {
        let mut awake = self.user.awake.lock();
        let has_left = inbox.is_empty() && awake.remove(&self.key.id).is_some();
        gauge!("throughline_conversations_awake").decrement(u8::from(has_left));
        if has_left && self.key.depth() > 0 && self.shared.is_stopping() {
            _ = awake.get(&self.key.root().id).map(|root| root.try_send(Box::new(Command::Nudge)));
        }
        has_left
    }

    /// They can write only while this node owns their root.
    pub(super) fn has_sub_agents_awake(&self) -> bool {
        let is_own = |id: &ConversationId| id.strip_prefix(&*self.key.id).is_some_and(|rest| rest.starts_with('/'));
        self.shared.lease.is_some() && self.key.depth() == 0 && self.user.awake.lock().keys().any(is_own)
    }
}
