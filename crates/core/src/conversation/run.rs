//! The state of a run in progress: its latest reply, and where each of that reply's calls stands.

use std::sync::Arc;

use serde_json::Value;

use super::{Responses, Resumed, Resumption};
use crate::{Answer, CallChange, CallId, Decision, Hold, Message, Record, Runner, ToolCall, Waits};

#[derive(Clone, Debug, Default)]
pub(super) struct Run {
    /// How many replies the model has given.
    pub(super) steps: u32,
    pub(super) ending: Option<Ending>,
    pub(super) reply: Option<Arc<Message>>,
    /// One for each of the reply's calls, in their order.
    progress: Vec<Progress>,
    pub(super) decisions: Vec<Decision>,
    pub(super) answers: Vec<Answer>,
}

/// Why a run ends once its executing calls have, without going back to the model.
#[derive(Clone, Debug)]
pub(super) enum Ending {
    Superseded,
    Halted(String),
}

#[derive(Clone, Debug)]
pub(super) struct Progress {
    pub(super) runner: Runner,
    pub(super) phase: Phase,
    pub(super) resumption: Resumption,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Phase {
    /// It starts once no call of the reply waits for approval.
    Ready,
    Held(Arc<Hold>),
    Started,
    Offered {
        deadline: u64,
    },
    Claimed {
        claimant: Option<String>,
        deadline: u64,
    },
    Ended,
}

impl Run {
    pub(super) fn apply(&mut self, record: &Record) {
        match record {
            Record::RunSuperseded => self.ending = Some(Ending::Superseded),
            Record::RunHalted(_, message) => _ = self.ending.get_or_insert(Ending::Halted(message.clone())),
            Record::Reply { message, private } => {
                let ready = |runner| Progress { runner, phase: Phase::Ready, resumption: Resumption::default() };
                *self = Self {
                    steps: self.steps + 1,
                    reply: Some(message.clone()),
                    progress: private.calls.iter().map(|call| ready(call.runner)).collect(),
                    ..Self::default()
                };
            }
            Record::Call(id, change) => self.change_call(id, change),
            _ => {}
        }
    }

    pub(super) fn calls(&self) -> impl Iterator<Item = (&ToolCall, &Progress)> {
        self.reply.iter().flat_map(|reply| reply.calls()).zip(&self.progress)
    }

    pub(super) fn call(&self, id: &CallId) -> Option<(&ToolCall, &Progress)> {
        self.calls().find(|(call, _)| call.call_id == *id)
    }

    pub(super) fn waits_for_person(&self) -> bool {
        self.any(|phase| matches!(phase, Phase::Held(_)))
    }

    pub(super) fn waits_for_approval(&self) -> bool {
        self.any(|phase| matches!(phase, Phase::Held(hold) if matches!(**hold, Hold::Approval(_))))
    }

    /// Whether a call is executing, or is free to start.
    pub(super) fn has_calls_under_way(&self) -> bool {
        self.any(|phase| matches!(phase, Phase::Started | Phase::Offered { .. } | Phase::Claimed { .. }))
            || self.any(|phase| *phase == Phase::Ready) && !self.waits_for_approval()
    }

    pub(super) fn has_open_calls(&self) -> bool {
        self.any(|phase| *phase != Phase::Ended)
    }

    pub(super) fn deadline(&self) -> Option<u64> {
        self.progress.iter().filter_map(|call| call.phase.deadline()).min()
    }

    fn any(&self, test: impl Fn(&Phase) -> bool) -> bool {
        self.progress.iter().any(|call| test(&call.phase))
    }

    fn change_call(&mut self, id: &CallId, change: &CallChange) {
        let Some(index) = self.calls().position(|(call, _)| call.call_id == *id) else { return };
        if let Some(call) = self.reply.as_mut().and_then(|reply| Message::call_mut(reply, id)) {
            change.apply_to(call);
        }
        self.progress[index].phase = match change {
            CallChange::Held(hold) => {
                let phase = Phase::Held(Arc::new(hold.clone()));
                // A tool can pause more than once, and an earlier response is no response to this.
                let waits = phase.delegated().into_iter().flat_map(|waits| &waits.calls).map(|wait| &wait.call_id);
                for wait in waits {
                    self.decisions.retain(|decision| decision.call_id != *wait);
                    self.answers.retain(|answer| answer.call_id != *wait);
                }
                self.answers.retain(|answer| answer.call_id != *id);
                phase
            }
            CallChange::Decided(decision) => {
                self.decisions.push(decision.clone());
                self.after_response(index, None)
            }
            CallChange::Answered(answer) => {
                self.answers.push(answer.clone());
                self.after_response(index, answer.data.as_ref())
            }
            CallChange::Started => Phase::Started,
            &CallChange::Offered { deadline } => Phase::Offered { deadline },
            CallChange::Claimed { claimant, deadline } => {
                Phase::Claimed { claimant: claimant.clone(), deadline: *deadline }
            }
            CallChange::Ended { .. } => Phase::Ended,
            CallChange::Described(_) => return,
        };
    }

    /// A call is ready once it has all that it waited for, which its tool then gets.
    fn after_response(&mut self, index: usize, data: Option<&Value>) -> Phase {
        let Phase::Held(hold) = self.progress[index].phase.clone() else { return Phase::Ready };
        match (&*hold, data) {
            (Hold::Custom(payload), Some(data)) => {
                self.progress[index].resumption.resumed =
                    Some(Resumed { payload: payload.clone(), data: data.clone() }.into());
            }
            (Hold::Delegated(waits), _) if waits.calls.iter().all(|wait| self.has_response_to(&wait.call_id)) => {
                let is_for = |id: &CallId| waits.calls.iter().any(|wait| wait.call_id == *id);
                let decisions = self.decisions.iter().filter(|made| is_for(&made.call_id)).cloned().collect();
                let answers = self.answers.iter().filter(|given| is_for(&given.call_id)).cloned().collect();
                self.progress[index].resumption.responses = Some(Responses { to: waits.at, decisions, answers }.into());
            }
            (Hold::Delegated(_), _) => return Phase::Held(hold),
            _ => {}
        }
        Phase::Ready
    }
}

impl Phase {
    pub(super) fn delegated(&self) -> Option<&Waits> {
        let Self::Held(hold) = self else { return None };
        if let Hold::Delegated(waits) = &**hold { Some(waits) } else { None }
    }

    pub(super) fn deadline(&self) -> Option<u64> {
        match self {
            Self::Offered { deadline } | Self::Claimed { deadline, .. } => Some(*deadline),
            _ => None,
        }
    }
}
