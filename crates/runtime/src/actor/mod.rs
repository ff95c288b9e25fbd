//! The actor: one task for each conversation that is awake. It takes one input at a time, so nothing in a
//! conversation races.

mod background;
mod commit;
mod effects;
mod lifecycle;
mod loading;
mod mailbox;
mod replying;
mod requests;
mod timers;

use std::{
    collections::VecDeque,
    future::poll_fn,
    pin::{Pin, pin},
    sync::Arc,
};

use throughline_core::{Conversation, ConversationKey, Input};
use tokio::{
    select,
    sync::oneshot,
    time::{Instant, sleep_until},
};
use tokio_util::sync::CancellationToken;
use tracing::{Instrument, Span, instrument::Instrumented};

pub(crate) use self::{
    background::{Background, Busy},
    lifecycle::{ask, resume},
    mailbox::{Answerer, Command, Mailbox, NewRun, Sending, Standing, Work, unknown_conversation},
};
use self::{commit::Commit, mailbox::Inbox, replying::Replying, timers::Timers};
use crate::{
    bridge::Bridge,
    cluster::Tenure,
    runtime::Shared,
    telemetry::RunWatch,
    user::{Load, User},
};

/// What an actor's task keeps from one load of its conversation to the next.
struct Home {
    shared: Arc<Shared>,
    user: Arc<User>,
    key: ConversationKey,
    mailbox: Mailbox,
    /// For a sub-agent, the span of the call that woke it.
    caller: Span,
}

/// A conversation during one epoch.
struct Actor<'a> {
    home: &'a Home,
    conversation: Conversation,
    bridge: Bridge,
    replying: Option<Box<Replying>>,
    /// Held by the hooks and tools of the current step, and cancelled when that ends.
    work: CancellationToken,
    /// Cancelled when the run is to end with the current step.
    winding_down: CancellationToken,
    /// Closes when the last tool that runs in order has finished.
    last_in_order: Option<oneshot::Receiver<()>>,
    /// The model's and tools' results that the store has not taken yet. They are tried again, never dropped.
    unsaved: VecDeque<Input>,
    /// A step that the store may or may not have taken. Nothing else is decided until that is known.
    in_doubt: Option<Box<Commit>>,
    background: Arc<Background>,
    /// Those who wait for the conversation to move on from a position.
    followers: Vec<((u64, u64), Answerer<Standing>)>,
    timers: Timers,
    watch: RunWatch,
    /// This conversation's part of its user's load.
    share: Load,
    /// Set once the state in memory is no longer that of the log.
    exit: Option<Exit>,
    /// The cluster's count of losses when clients last had every event.
    told: u64,
    /// [`Shared::should_shed`], which is too dear to ask for each token.
    is_shedding: bool,
}

/// Why an actor stopped serving.
enum Exit {
    /// It has left the registry, and its task ends.
    Asleep,
    /// The conversation is gone. What else waits is for a new one.
    Deleted,
    /// The conversation must be loaded again.
    Outdated,
    /// This node's lease was revoked, which is not Stop: the run goes on wherever it is loaded next.
    Fenced,
}

impl Actor<'_> {
    async fn serve(&mut self, inbox: &mut Inbox) -> Exit {
        let mut timer = pin!(sleep_until(Instant::now()));
        loop {
            if let Some(exit) = self.exit.take() {
                return exit;
            }
            self.tell_followers();
            let is_sleepy = self.may_sleep();
            if is_sleepy && self.home.retire(inbox) {
                return Exit::Asleep;
            }
            // A sleepy actor that is still here has a command waiting, which a timer that is past due would starve.
            let due = self.next_due().filter(|_| !is_sleepy);
            if let Some(due) = due.filter(|due| *due != timer.deadline()) {
                timer.as_mut().reset(due);
            }
            select! {
                biased;
                () = &mut timer, if due.is_some() => {
                    self.flush_due();
                    if self.has_overdue_input() {
                        apart(self.watch.spans.log.clone(), self.take_overdue_input()).await;
                    }
                }
                Some(command) = inbox.recv() => apart(self.watch.spans.log.clone(), self.handle(*command)).await,
                // A step in doubt may end the reply, and its events know of no later words.
                ending = poll_fn(|context| self.poll_reply(context)), if self.in_doubt.is_none() => {
                    if let Some(input) = ending {
                        apart(self.watch.spans.log.clone(), self.report(input)).await;
                    }
                }
            }
        }
    }

    fn tenure(&self) -> &Tenure {
        &self.background.tenure
    }
}

/// Boxes a large future, so that a conversation that only waits stays small.
fn apart<F: Future>(log: Span, work: F) -> Pin<Box<Instrumented<F>>> {
    Box::pin(work.instrument(log))
}

impl Drop for Actor<'_> {
    fn drop(&mut self) {
        // The reply is void, but its provider has billed it.
        if let Some(usage) = self.replying.as_ref().and_then(|replying| replying.draft.usage()) {
            self.home.shared.charge(&self.home.key.user, usage.into());
        }
        self.work.cancel();
        self.background.alive.cancel();
        self.home.user.load.lock().set_share(&mut self.share, Load::default());
    }
}
