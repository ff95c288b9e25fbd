//! The state of a run in progress: its latest reply, and where each of that reply's calls stands.

use std::sync::Arc;

use serde_json::json;

use super::Resumed;
use crate::{
    Answer, BrowserCall, CallChange, CallId, Decision, Hold, Interrupt, Message, PendingQuestion, PendingTool, Prompts,
    Record, Runner, ToolCall,
};

#[derive(Clone, Debug, Default)]
pub(super) struct Run {
    /// How many replies the model has given.
    pub(super) steps: u32,
    pub(super) superseded: bool,
    pub(super) reply: Option<Arc<Message>>,
    /// One for each of the reply's calls, in their order.
    progress: Vec<Progress>,
    decisions: Vec<Decision>,
    answers: Vec<Answer>,
}

#[derive(Clone, Debug)]
pub(super) struct Progress {
    pub(super) runner: Runner,
    pub(super) phase: Phase,
    pub(super) resumed: Option<Arc<Resumed>>,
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
            Record::RunSuperseded => self.superseded = true,
            Record::Reply { message, private } => {
                let ready = |runner| Progress { runner, phase: Phase::Ready, resumed: None };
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

    pub(super) fn prompts(&self) -> Prompts {
        let mut prompts = Prompts::default();
        if !self.has_open_calls() {
            return prompts;
        }
        for (call, progress) in self.calls() {
            let (call_id, name) = (|| call.call_id.clone(), || call.name.clone());
            let hold = match &progress.phase {
                Phase::Held(hold) => hold,
                Phase::Offered { .. } => {
                    let arguments = call.arguments.clone();
                    prompts.browser_calls.push(BrowserCall { call_id: call_id(), name: name(), arguments });
                    continue;
                }
                _ => continue,
            };
            let (kind, data) = match &**hold {
                Hold::Approval(allowed) => {
                    prompts.pending_tools.push(PendingTool {
                        call_id: call_id(),
                        name: name(),
                        arguments: call.arguments.clone(),
                        allowed_decisions: allowed.clone(),
                    });
                    ("approval", json!({ "allowedDecisions": allowed }))
                }
                Hold::Question(question) => {
                    let pending = PendingQuestion { call_id: call_id(), question: question.clone() };
                    match prompts.pending_question {
                        None => prompts.pending_question = Some(pending),
                        Some(_) => prompts.remaining_questions.push(pending),
                    }
                    ("question", json!(question))
                }
                Hold::Custom(payload) => ("custom", payload.clone()),
            };
            let interrupt = Interrupt { call_id: call_id(), name: name(), kind: kind.into(), data };
            prompts.interrupt_data.get_or_insert_default().push(interrupt);
        }
        Prompts { decisions: self.decisions.clone(), answers: self.answers.clone(), ..prompts }
    }

    fn any(&self, test: impl Fn(&Phase) -> bool) -> bool {
        self.progress.iter().any(|call| test(&call.phase))
    }

    fn change_call(&mut self, id: &CallId, change: &CallChange) {
        let Some(index) = self.calls().position(|(call, _)| call.call_id == *id) else { return };
        if let Some(call) = self.reply.as_mut().and_then(|reply| Message::call_mut(reply, id)) {
            change.apply_to(call);
        }
        let progress = &mut self.progress[index];
        progress.phase = match change {
            CallChange::Held(hold) => {
                // A tool can pause more than once, and its earlier answer is not the answer to this.
                self.answers.retain(|answer| answer.call_id != *id);
                Phase::Held(Arc::new(hold.clone()))
            }
            CallChange::Decided(decision) => {
                self.decisions.push(decision.clone());
                Phase::Ready
            }
            CallChange::Answered(answer) => {
                self.answers.push(answer.clone());
                if let (Phase::Held(hold), Some(data)) = (&progress.phase, &answer.data)
                    && let Hold::Custom(payload) = &**hold
                {
                    progress.resumed = Some(Arc::new(Resumed { payload: payload.clone(), data: data.clone() }));
                }
                Phase::Ready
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
}

impl Phase {
    pub(super) fn deadline(&self) -> Option<u64> {
        match self {
            Self::Offered { deadline } | Self::Claimed { deadline, .. } => Some(*deadline),
            _ => None,
        }
    }
}
