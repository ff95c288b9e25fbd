//! Decisions and answers from a person, on a conversation's own calls and on those of its sub-agents.

use serde_json::Value;

use super::{
    Responses,
    run::{Phase, Run},
    transition::Transition,
};
use crate::{
    Answer, CallChange, CallId, CallStatus, Decision, DecisionKind, Hold, Record, Refusal, RefusalCode, Waits,
};

/// A call that waits for a person.
struct Waiting<'a> {
    /// The call of this conversation that holds it: itself, or the call that runs its sub-agent.
    holder: CallId,
    /// The sub-agent that made it.
    agent: Option<&'a str>,
    name: &'a str,
    hold: &'a Hold,
}

impl Transition<'_> {
    pub(super) fn take_decision(&mut self, decision: Decision) -> Result<(), Refusal> {
        let Waiting { holder, agent, name, hold } = self.waiting(&decision.call_id)?;
        let Hold::Approval(allowed) = hold else {
            return Err(RefusalCode::WrongState.because("this call waits for an answer, not a decision"));
        };
        let checked = match (decision.decision, &decision.arguments) {
            (kind, _) if !allowed.contains(&kind) => Err("this decision is not one of `allowedDecisions`".into()),
            (DecisionKind::Edit, Some(Value::Object(edited))) => {
                (self.environment.check_arguments)(agent, name, edited)
            }
            (DecisionKind::Edit, _) => Err("`edit` needs `arguments`, a JSON object".into()),
            (_, Some(_)) => Err("`arguments` go only with `edit`".into()),
            (_, None) => Ok(()),
        };
        checked.map_err(|fault: String| RefusalCode::InvalidValue.because(fault))?;

        let reason = decision.reason.as_deref().map(str::trim).filter(|reason| !reason.is_empty());
        let rejection = (decision.decision == DecisionKind::Reject).then(|| match reason {
            Some(reason) => format!("The user rejected this call, so it did not run. Their reason: {reason}"),
            None => "The user rejected this call, so it did not run.".to_owned(),
        });
        let ending = rejection.map(|rejection| (CallStatus::Rejected, rejection)).filter(|_| agent.is_none());
        self.respond(holder, CallChange::Decided(decision), ending);
        Ok(())
    }

    pub(super) fn take_answer(&mut self, answer: Answer) -> Result<(), Refusal> {
        let Waiting { holder, agent, hold, .. } = self.waiting(&answer.call_id)?;
        let has_words = answer.selected.is_some() || answer.text.is_some();
        let ending = match hold {
            Hold::Question(question) => Some((CallStatus::Completed, question.result_of(&answer)?)),
            Hold::Custom(_) if answer.is_skip() && !has_words && !answer.has_data() => {
                Some((CallStatus::Rejected, "The user declined to answer, so the call did not finish.".to_owned()))
            }
            Hold::Custom(_) if answer.data.is_some() && !has_words && !answer.is_skip() => None,
            Hold::Custom(_) => {
                return Err(RefusalCode::InvalidValue.because("a custom interrupt takes either `data` or `skip`"));
            }
            Hold::Approval(_) | Hold::Delegated(_) => {
                return Err(RefusalCode::WrongState.because("this call waits for a decision, not an answer"));
            }
        };
        let ending = ending.filter(|_| agent.is_none());
        self.respond(holder, CallChange::Answered(answer), ending);
        Ok(())
    }

    /// Takes all that the parent conversation has collected. A repeat, after a crash, finds the run moved on.
    pub(super) fn take_responses(&mut self, responses: &Responses) -> Result<(), Refusal> {
        let responded = responses
            .decisions
            .iter()
            .map(|made| &made.call_id)
            .chain(responses.answers.iter().map(|given| &given.call_id));
        // A tool may have several sub-agents, and each is offered the responses.
        let is_own = |waits: &Waits| responded.clone().all(|id| waits.calls.iter().any(|wait| wait.call_id == *id));
        if self.state.waits().is_none_or(|waits| waits.at != responses.to || !is_own(&waits)) {
            return Ok(());
        }
        responses.answers.iter().try_for_each(|answer| self.take_answer(answer.clone()))?;
        responses.decisions.iter().try_for_each(|decision| self.take_decision(decision.clone()))
    }

    fn respond(&mut self, holder: CallId, response: CallChange, ending: Option<(CallStatus, String)>) {
        self.record(Record::Call(holder.clone(), response));
        if let Some((status, result)) = ending {
            self.end_call(&holder, status, result);
        }
        self.advance();
    }

    fn waiting(&self, id: &CallId) -> Result<Waiting<'_>, Refusal> {
        let settled = || RefusalCode::AlreadyDecided.because("this call does not wait for a person");
        let mut delegated = self.state.run.iter().flat_map(Run::delegated_waits);
        if let Some((holder, wait)) = delegated.find(|(_, wait)| wait.call_id == *id) {
            return Ok(Waiting {
                holder: holder.clone(),
                agent: Some(&wait.agent),
                name: &wait.name,
                hold: &wait.hold,
            });
        }
        if self.state.run.as_ref().is_some_and(|run| run.call(id).is_none() && run.has_response_to(id)) {
            return Err(settled());
        }
        let (call, progress) = self.open_call(id)?;
        match &progress.phase {
            Phase::Held(hold) if !matches!(**hold, Hold::Delegated(_)) => {
                Ok(Waiting { holder: id.clone(), agent: None, name: &call.name, hold })
            }
            _ => Err(settled()),
        }
    }
}
