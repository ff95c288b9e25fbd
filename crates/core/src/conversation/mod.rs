//! The conversation state machine.
//!
//! [`Conversation::decide`] turns an input into a [`Step`] and changes nothing. Its caller commits the step's
//! records, hands them to [`Conversation::apply`], and only then publishes the events and performs the effects.

mod calls;
mod input;
mod prompts;
mod responses;
mod run;
mod runs;
mod state;
mod transition;

use std::sync::Arc;

use serde_json::Value;

pub use self::calls::MAY_HAVE_TAKEN_EFFECT;
pub use self::input::{
    ArgumentCheck, Effect, Environment, Gate, Input, Responses, Resumed, Resumption, Returned, Review, Room, Step,
    ToolOutcome,
};
use self::{
    run::{Phase, Run},
    state::State,
    transition::Transition,
};
use crate::{
    Position, Record, Refusal, RunSpec, Runner, Session, Status, ToolCall, Transcript, Waits, page::newest_in_snapshot,
};

/// A conversation, as its log has made it.
#[derive(Clone, Debug, Default)]
pub struct Conversation {
    state: State,
    transcript: Transcript,
    /// Where the part of the log that the transcript covers begins.
    loaded_from: Position,
}

/// What the store keeps beside a log, in order to list conversations and load one without reading all of it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Head {
    /// The title.
    pub title: Option<String>,
    /// The status.
    pub status: Status,
    /// When the newest message was made.
    pub updated_at: u64,
    /// Whether there is work that goes on without a person, and so must be resumed after a restart.
    pub unfinished: bool,
    /// The oldest record that the current run and the queue depend on.
    pub resume_from: Position,
}

impl Conversation {
    /// Restores a conversation from the newest record of each [slot](Record::slot) and the end of its log.
    ///
    /// `records` begin at `start`, which must be no later than [`Head::resume_from`].
    pub fn restore(slots: &[Record], start: Position, records: &[Record]) -> Self {
        let mut state = State::default();
        slots.iter().for_each(|record| state.apply(record));
        state.length = start;
        let mut conversation = Self { state, transcript: Transcript::default(), loaded_from: start };
        conversation.apply(records);
        conversation
    }

    /// Decides what follows from an input.
    pub fn decide(&self, input: Input, environment: &Environment<'_>) -> Result<Step, Refusal> {
        Transition::new(self, environment).decide(input)
    }

    /// Takes in records that have been committed.
    pub fn apply(&mut self, records: &[Record]) {
        for record in records {
            self.state.apply(record);
            self.transcript.apply(record);
        }
    }

    /// The session state while no reply is streaming.
    pub fn session(&self) -> Session {
        let older = self.transcript.messages().len() - newest_in_snapshot(self.transcript.messages());
        let mut session = Session {
            run: self.state.run_state(),
            title: self.state.title.clone(),
            messages: self.transcript.messages().skip(older).cloned().collect(),
            // A log begins with its first run's start and then its first message.
            has_more: older > 0 || self.loaded_from > 1,
            queued: self.state.queued(),
            todos: self.state.todos.to_vec(),
            usage: self.state.usage,
            ..Session::default()
        };
        session.loading = session.awaits_model();
        session
    }

    /// The messages that have been loaded.
    pub fn transcript(&self) -> &Transcript {
        &self.transcript
    }

    /// Where the part of the log that the transcript covers begins.
    pub fn loaded_from(&self) -> Position {
        self.loaded_from
    }

    /// Replaces the transcript with one made from the log from `start` on.
    pub fn set_transcript(&mut self, start: Position, transcript: Transcript) {
        (self.loaded_from, self.transcript) = (start, transcript);
    }

    /// The call that halted the latest run, if one did.
    pub fn halted_by(&self) -> Option<&ToolCall> {
        self.transcript.call(self.state.halted_by.as_ref()?)
    }

    /// The title, if there is one.
    pub fn title(&self) -> Option<&str> {
        self.state.title.as_deref()
    }

    /// What the run waits for, once it has nothing left to do but wait for a person.
    pub fn waits(&self) -> Option<Waits> {
        self.state.waits()
    }

    /// How many records the log has. A conversation with none does not exist yet.
    pub fn length(&self) -> Position {
        self.state.length
    }

    /// Whether a tool is executing on the server that a cut would leave with an unknown outcome.
    pub fn is_running_tools(&self) -> bool {
        let mut calls = self.state.run.iter().flat_map(Run::calls);
        calls.any(|(_, call)| call.phase == Phase::Started && call.runner == Runner::Server { idempotent: false })
    }

    /// The current run, or else the last.
    pub fn latest_run(&self) -> Option<&Arc<RunSpec>> {
        self.state.latest_run.as_ref()
    }

    /// The agent of the newest message, which may still be queued.
    pub fn latest_agent(&self) -> Option<&str> {
        self.state.queue.back().map(|(_, queued)| &queued.run).or(self.latest_run()).map(|run| run.agent.as_str())
    }

    /// Whether there is work that goes on without a person.
    pub fn is_unfinished(&self) -> bool {
        self.state.is_unfinished()
    }

    /// How many messages wait their turn.
    pub fn queue_length(&self) -> usize {
        self.state.queue.len()
    }

    /// When [`Input::Tick`] is due, in epoch milliseconds.
    pub fn deadline(&self) -> Option<u64> {
        self.state.run.as_ref()?.deadline()
    }

    /// A middleware's durable state.
    pub fn middleware_state(&self, middleware: &str) -> Option<&Arc<Value>> {
        self.state.middleware.get(middleware)
    }
}
