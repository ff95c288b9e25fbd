//! Closing the parts for a sub-agent's calls. They are in no message, so no result will, and left open, a response
//! would be sent again and again.

use std::{collections::HashSet, sync::Arc};

use serde_json::{Value, json};
use throughline_core::{Answer, CallId, CallStatus, Decision, DecisionKind, Message, Prompts, Role, ToolCall};

use super::request::{Part, UiMessage};

const APPROVED: &str = "The approval was passed on to the sub-agent.";
const EDITED: &str = "The approval was passed on to the sub-agent, with other arguments.";
const DECLINED: &str = "The user declined.";
const UNKNOWN: &str = "The sub-agent no longer waits for this: it was settled earlier, or the run was stopped.";

/// What the server knows of the responses to a run's prompts.
pub(super) struct Settled<'a> {
    /// The calls for which this request's own response counted.
    pub(super) taken: &'a [CallId],
    /// The prompts before this request's responses, which can have ended the step and so cleared them.
    pub(super) before: &'a Prompts,
    pub(super) now: &'a Prompts,
}

impl Settled<'_> {
    /// The open parts for calls that no longer wait, each with the result to close it with.
    pub(super) fn passed_on(&self, message: &UiMessage, saved: &[Arc<Message>]) -> Vec<(ToolCall, Message)> {
        let saved = saved.iter().flat_map(|message| message.calls()).map(|call| &call.call_id);
        let waiting = self.now.interrupt_data.iter().flatten().map(|wait| &wait.call_id);
        let known: HashSet<_> = saved.chain(waiting).collect();
        let close = |part: &Part| {
            let id = part.tool_call_id.clone().filter(|id| !known.contains(id) && is_open(part))?;
            let (status, result) = self.outcome(&id, part);
            let call = ToolCall { status, ..ToolCall::identified(id, String::new()) };
            Some((call, Message::new("".into(), Role::Tool, result, 0)))
        };
        message.parts.iter().filter_map(close).collect()
    }

    fn outcome(&self, id: &CallId, part: &Part) -> (CallStatus, String) {
        if self.taken.contains(id) {
            return as_given(part);
        }
        let recorded = [self.now, self.before].into_iter().find_map(|prompts| {
            let answer = prompts.answers.iter().rfind(|given| given.call_id == *id).map(|given| answered(given, part));
            answer.or_else(|| prompts.decisions.iter().rfind(|made| made.call_id == *id).map(decided))
        });
        recorded.unwrap_or_else(|| match &part.output {
            Some(answer) => (CallStatus::Failed, format!("{UNKNOWN} The answer given here was: {}", text(answer))),
            None => (CallStatus::Failed, UNKNOWN.into()),
        })
    }
}

fn is_open(part: &Part) -> bool {
    match part.state.as_deref() {
        Some("approval-requested" | "approval-responded") => true,
        Some("input-available" | "output-available" | "output-error") => part.provider_executed != Some(true),
        _ => false,
    }
}

fn as_given(part: &Part) -> (CallStatus, String) {
    match (&part.output, &part.error_text, &part.approval) {
        (Some(answer), ..) => (CallStatus::Completed, text(answer)),
        (_, Some(error), _) => (CallStatus::Failed, error.clone()),
        (.., Some(given)) if given.approved == Some(true) => (CallStatus::Completed, APPROVED.into()),
        _ => (CallStatus::Rejected, DECLINED.into()),
    }
}

fn decided(made: &Decision) -> (CallStatus, String) {
    match made.decision {
        DecisionKind::Approve => (CallStatus::Completed, APPROVED.into()),
        DecisionKind::Edit => (CallStatus::Completed, EDITED.into()),
        DecisionKind::Reject => (CallStatus::Rejected, made.reason.clone().unwrap_or_else(|| DECLINED.into())),
    }
}

fn answered(given: &Answer, part: &Part) -> (CallStatus, String) {
    if given.skip == Some(true) && part.approval.is_some() {
        return (CallStatus::Rejected, DECLINED.into());
    }
    let mut fields = json!(given);
    fields.as_object_mut().and_then(|fields| fields.shift_remove("callId"));
    (CallStatus::Completed, fields.to_string())
}

fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}
