//! Moving one tool part on, through states that the SDK's validator accepts.

use serde_json::{Value, json};
use throughline_core::{CallStatus, Message, ToolCall};

use super::{
    parts,
    request::{Approval, Part},
};
use crate::transport::turn::{Chunk, Wait};

/// A tool part, as the client has it.
#[derive(Default)]
pub(super) struct Shown {
    has_input: bool,
    /// Whether `onToolCall` has had it, which must not happen twice.
    is_offered: bool,
    approval: Option<Approval>,
}

impl Shown {
    pub(super) fn of(part: &Part) -> Self {
        let state = part.state.as_deref();
        Self {
            has_input: state != Some("input-streaming"),
            is_offered: state == Some("input-available") && part.provider_executed != Some(true),
            approval: part.approval.clone().filter(|it| it.approved.is_some() || state == Some("approval-requested")),
        }
    }
}

pub(super) struct ToolPart<'a> {
    pub(super) shown: &'a mut Shown,
    pub(super) call: &'a ToolCall,
    pub(super) chunk: &'a mut Chunk,
}

impl ToolPart<'_> {
    pub(super) fn give_input(&mut self, is_for_client: bool) {
        (self.shown.has_input, self.shown.is_offered) = (true, is_for_client);
        self.chunk.push(json!({
            "type": "tool-input-available", "toolCallId": self.call.call_id, "toolName": self.call.name,
            "input": parts::input(self.call), "title": self.call.display_text, "providerExecuted": !is_for_client,
        }));
    }

    pub(super) fn wait(mut self, wait: Wait<'_>) {
        let is_for_client = parts::is_for_client(wait);
        if !self.shown.has_input || (is_for_client && !self.shown.is_offered) {
            self.give_input(is_for_client);
        }
        match parts::approval(wait) {
            Some((id, descriptor)) => {
                let asked = Approval { id, approved: None, reason: None };
                if self.shown.approval.as_ref() != Some(&asked) {
                    self.request_approval(&asked.id, "approvalDescriptor", descriptor);
                }
            }
            // The SDK sends its decisions only once every part of the step has one, or an output.
            None if matches!(wait, Wait::OtherApprovals) => self.settle_approval(true, None),
            None => {}
        }
    }

    pub(super) fn end(mut self, result: &Message) {
        let (id, status) = (&self.call.call_id, self.call.status);
        if !self.shown.has_input || self.call.original_arguments.is_some() {
            self.give_input(false);
        }
        let is_undecided = self.shown.approval.as_ref().is_some_and(|approval| approval.approved != Some(true));
        if status == CallStatus::Rejected || (status == CallStatus::Cancelled && is_undecided) {
            self.settle_approval(false, Some(&result.content));
            return self.chunk.push(json!({ "type": "tool-output-denied", "toolCallId": id }));
        }
        if is_undecided {
            self.settle_approval(true, None);
        }
        let (kind, field, value) = match status {
            CallStatus::Completed => ("tool-output-available", "output", parts::output(&result.content)),
            _ => ("tool-output-error", "errorText", (*result.content).into()),
        };
        // Also on a browser tool's, or `sendAutomaticallyWhen` would send that output again and again.
        self.chunk.push(json!({ "type": kind, "toolCallId": id, field: value, "providerExecuted": true }));
    }

    fn request_approval(&mut self, id: &str, field: &str, value: Value) {
        let call = &self.call.call_id;
        self.chunk.push(json!({ "type": "tool-approval-request", "approvalId": id, "toolCallId": call, field: value }));
    }

    fn settle_approval(&mut self, approved: bool, reason: Option<&str>) {
        let id = match self.shown.approval.take() {
            Some(given) if given.approved == Some(approved) => return,
            Some(asked) => asked.id,
            None => {
                let call = self.call;
                self.request_approval(&call.call_id, "isAutomatic", (call.status == CallStatus::Identified).into());
                call.call_id.to_string()
            }
        };
        let mut event = json!({ "type": "tool-approval-response", "approvalId": id, "approved": approved });
        reason.into_iter().for_each(|reason| event["reason"] = reason.into());
        self.chunk.push(event);
    }
}
