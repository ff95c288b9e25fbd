//! Following one turn, from a snapshot and the events after it, until the client must act or the run is over.

use std::{
    sync::Arc,
    task::{Context, Poll, ready},
};

use axum::response::Response;
use futures_util::stream;
use serde_json::json;
use throughline_core::{AgentEvent, CallStatus, Event, Finish, Message, MessageId, Role, RunError, Status};
use throughline_runtime::{Closed, Published};

use super::{Ending, Protocol, Thread, Update, Wait, narrator::Narrator, thread::latest_opening};
use crate::{
    live::{Live, Signal},
    transport::sse,
};

/// Where a response picks up.
pub(crate) struct Place {
    /// The user's message that opens the turn, which must be loaded or queued. A conversation with none has none.
    pub(crate) turn: Option<MessageId>,
    /// The last message of the turn that the client has, if it has more than the first.
    pub(crate) after: Option<MessageId>,
}

pub(crate) fn follow(thread: Thread, live: Live, place: Place, protocol: impl Protocol) -> Response {
    let mut follower = Follower { thread, live, place, narrator: Narrator::new(protocol), is_over: false };
    follower.start();
    sse::response(stream::poll_fn(move |context| follower.poll_chunk(context)))
}

struct Follower<P> {
    thread: Thread,
    live: Live,
    place: Place,
    narrator: Narrator<P>,
    is_over: bool,
}

impl<P: Protocol> Follower<P> {
    fn start(&mut self) {
        let (thread, turn) = (&self.thread, self.place.turn.as_ref());
        let current = thread.session.run.run_id.as_ref().filter(|_| latest_opening(&thread.session) == turn);
        self.narrator.say(Update::Accepted(turn.and_then(|turn| thread.queued_run(turn)).or(current)));
        self.review(true);
    }

    fn poll_chunk(&mut self, context: &mut Context<'_>) -> Poll<Option<Vec<u8>>> {
        while self.narrator.chunk.0.is_empty() {
            if self.is_over {
                return Poll::Ready(None);
            }
            match ready!(self.live.poll_signal(context)) {
                Signal::Events(batch) => self.take_batch(&batch),
                Signal::Heartbeat(interval) => return Poll::Ready(Some(sse::heartbeat(interval))),
                Signal::Expired => self.break_off("unauthorized", "The token has expired."),
                Signal::Closed(Closed::Overflowed) => self.break_off("overflowed", "The client read too slowly."),
                Signal::Closed(Closed::ShutDown) => self.break_off("unavailable", "The server is shutting down."),
                Signal::Closed(Closed::Missed) => self.lose_track(),
            }
        }
        Poll::Ready(Some(std::mem::take(&mut self.narrator.chunk.0)))
    }

    /// The client is told once for the whole batch, so deltas that waited together become one.
    fn take_batch(&mut self, batch: &[Arc<Published>]) {
        for published in batch {
            self.take(&published.event);
            if self.is_over {
                return;
            }
        }
        self.review(false);
    }

    fn take(&mut self, AgentEvent { event, epoch, seq, .. }: &AgentEvent) {
        let (known, position) = (self.thread.position, (*epoch, *seq));
        // A snapshot at the known position can tell of a change of branch.
        if position < known || position == known && !matches!(event, Event::Snapshot(_)) {
            return;
        }
        if let Event::Snapshot(session) = event {
            let joins_up = self.thread.replace((**session).clone(), position);
            return if joins_up || self.narrator.told.is_none() { self.review(true) } else { self.lose_track() };
        }
        if position != (known.0, known.1 + 1) {
            // Events were lost between two nodes, and a snapshot is on its way.
            return;
        }
        self.thread.position = position;
        self.thread.session.apply(event);
        let passing = match event {
            Event::ConversationDeleted => {
                return self.break_off("unknown_conversation", "The conversation was deleted.");
            }
            Event::StatusChanged(_) => return self.review(true),
            Event::StreamingComplete { completed: true, .. } => {
                // A saved call has its arguments parsed, so this is the last chance to tell the rest of their text.
                self.review(false);
                return self.narrator.mark_whole();
            }
            Event::Todos { .. } | Event::TitleGenerated { .. } => Update::State(&self.thread.session),
            Event::Custom { middleware, data } => Update::Custom(middleware, data),
            Event::ToolExecutionUpdate(update) if update.status == CallStatus::Executing => Update::Progress(json!({
                "toolCallId": update.call_id, "displayText": update.display_text, "progress": update.progress,
            })),
            _ => return,
        };
        if self.narrator.told.is_some() {
            self.narrator.catch_up(&self.thread.session);
            self.narrator.say(passing);
        }
    }

    /// Tells what is new, and ends the response if it is time.
    ///
    /// A run's first events come before its `running`, so the status counts only where it is `fresh`.
    fn review(&mut self, fresh: bool) {
        let Self { thread, narrator, place, .. } = self;
        let session = &thread.session;
        let opening = || place.turn.as_ref().map_or(Some(0), |turn| Some(thread.index_of(turn)? + 1));
        if narrator.told.is_none()
            && let Some(opening) = opening()
        {
            let after = place.after.as_ref().and_then(|after| thread.index_of(after));
            let told = after.map_or(opening, |after| opening.max(after + 1));
            narrator.told = Some(told);
            narrator.say(Update::Began(&session.messages[..told]));
            narrator.say(Update::State(session));
        }
        let is_latest = narrator.catch_up(session);
        let last_finish = |told: usize| session.messages.get(told.checked_sub(1)?)?.finish;
        let ending = match narrator.told {
            None if place.turn.as_ref().is_some_and(|turn| thread.queued_run(turn).is_some()) => None,
            // Out of the queue while another run goes on, it was withdrawn. Between two runs, it is about to begin.
            None => (fresh || thread.has_run()).then_some(Ending::Cancelled),
            Some(told) if !is_latest => Some(past_ending(&session.messages[..told])),
            Some(told) => match session.run.status {
                Status::Running | Status::Interrupted => Wait::on_client(session).map(Ending::Paused),
                _ if !fresh => None,
                Status::Idle => Some(Ending::Completed(last_finish(told))),
                Status::Cancelled => Some(Ending::Cancelled),
                Status::Error => session.run.error.clone().map(Ending::Failed),
            },
        };
        if let Some(ending) = ending {
            narrator.say(Update::Ended(ending));
            self.is_over = true;
        }
    }

    fn lose_track(&mut self) {
        self.break_off("out_of_step", "The stream has missed part of the reply.");
    }

    fn break_off(&mut self, code: &str, message: &str) {
        self.narrator.say(Update::Ended(Ending::Failed(RunError::new(code, message))));
        self.is_over = true;
    }
}

/// Only the last run has a status, so an earlier turn's end is read from its last reply.
fn past_ending(messages: &[Arc<Message>]) -> Ending<'static> {
    let Some(reply) = messages.iter().rfind(|message| message.role != Role::Tool) else { return Ending::Cancelled };
    let has_call = |status| reply.calls().iter().any(|call| call.status == status);
    let finish = reply.finish;
    match finish {
        _ if has_call(CallStatus::Cancelled) => Ending::Cancelled,
        // A call can end its run, as that of `until` does.
        _ if has_call(CallStatus::Completed) => Ending::Completed(None),
        _ if !reply.calls().is_empty() => Ending::Cancelled,
        Some(Finish::Stop | Finish::Length | Finish::ContentFilter) => Ending::Completed(finish),
        Some(Finish::Error) => Ending::Failed(RunError::new("run_failed", "The run failed part of the way through.")),
        _ => Ending::Cancelled,
    }
}
