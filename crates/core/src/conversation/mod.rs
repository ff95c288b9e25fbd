//! The conversation state machine.
//!
//! Once [`Conversation::prepare`] has read what an input needs,
//! [`Conversation::decide`] turns an input into a [`Step`] and changes nothing. Its caller commits the step's
//! records, hands them to [`Conversation::apply`], and only then publishes the events and performs the effects.

mod calls;
mod exporting;
mod input;
mod loading;
mod prompts;
mod responses;
mod routes;
mod run;
mod runs;
mod state;
mod transition;
mod versions;

use std::sync::Arc;

use serde_json::Value;

pub use self::calls::MAY_HAVE_TAKEN_EFFECT;
pub use self::input::{
    ArgumentCheck, Effect, Environment, Gate, Input, Responses, Resumed, Resumption, Returned, Review, Room, Step,
    ToolOutcome,
};
use self::{
    routes::Routes,
    run::{Phase, Run},
    state::State,
    transition::Transition,
};
use crate::{Position, Record, Refusal, RunSpec, Runner, Session, Status, ToolCall, Transcript, Waits, branch::View};

/// A conversation, as its log has made it.
#[derive(Clone, Debug, Default)]
pub struct Conversation {
    state: State,
    view: View,
    routes: Routes,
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
    /// Decides what follows from the input that it was last [prepared](Self::prepare) for.
    pub fn decide(&self, input: Input, environment: &Environment<'_>) -> Result<Step, Refusal> {
        Transition::new(self, environment).decide(input)
    }

    /// Takes in the records of the step that was last decided, once they have been committed.
    pub fn apply(&mut self, records: &[Record]) {
        let mut routes = std::mem::take(&mut self.routes);
        for record in records {
            self.state.apply(record);
            self.view.transcript.apply(record);
            if let Record::Branched(branching) = record
                && let Some(arrival) = routes.arrival_mut(&branching.cause)
            {
                self.view = std::mem::take(&mut arrival.view);
            }
        }
    }

    /// The session state while no reply is streaming.
    pub fn session(&self) -> Session {
        self.state.session(&self.view.transcript)
    }

    /// The messages of the current branch that have been loaded.
    pub fn transcript(&self) -> &Transcript {
        &self.view.transcript
    }

    /// The call that halted the latest run, if one did.
    pub fn halted_by(&self) -> Option<&ToolCall> {
        self.view.transcript.call(self.state.halted_by.as_ref()?)
    }

    /// The title, if there is one.
    pub fn title(&self) -> Option<&str> {
        self.state.title.as_deref()
    }

    /// What the run waits for, once it has nothing left to do but wait for a person.
    pub fn waits(&self) -> Option<Waits> {
        self.state.waits()
    }

    /// When the newest message was made, in epoch milliseconds.
    pub fn updated_at(&self) -> u64 {
        self.state.updated_at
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
