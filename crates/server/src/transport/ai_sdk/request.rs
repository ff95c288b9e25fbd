//! What `DefaultChatTransport` posts. An application adds fields of its own, so unknown ones are passed over.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use serde::Deserialize;
use serde_json::Value;
use throughline_core::{
    CallId, CallStatus, ConversationId, MAX_JSON_DEPTH, Message, MessageId, Prompts, Refusal, RefusalCode, Role,
    ToolCall, WhenBusy, parse_json,
};

use crate::transport::turn::{ClientMessage, Response, Wait, interrupt_id};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct ChatRequest {
    pub(super) id: ConversationId,
    #[serde(default)]
    messages: Vec<UiMessage>,
    /// In place of `messages`, from an application that sends only the last.
    message: Option<UiMessage>,
    /// The assistant's message that an approval was given in, which need not be the last.
    message_id: Option<String>,
    #[serde(default)]
    pub(super) trigger: Trigger,
    pub(super) agent: Option<String>,
    pub(super) context: Option<Value>,
    pub(super) when_busy: Option<WhenBusy>,
}

#[derive(Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Trigger {
    #[default]
    SubmitMessage,
    RegenerateMessage,
}

#[derive(Deserialize)]
pub(super) struct UiMessage {
    pub(super) id: String,
    pub(super) role: Role,
    pub(super) parts: Vec<Part>,
    metadata: Option<Value>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Part {
    #[serde(rename = "type")]
    kind: String,
    text: Option<String>,
    pub(super) tool_call_id: Option<CallId>,
    pub(super) state: Option<String>,
    pub(super) provider_executed: Option<bool>,
    pub(super) approval: Option<Approval>,
    output: Option<Value>,
    error_text: Option<String>,
}

#[derive(Clone, PartialEq, Eq, Deserialize)]
pub(super) struct Approval {
    pub(super) id: String,
    pub(super) approved: Option<bool>,
    pub(super) reason: Option<String>,
}

impl ChatRequest {
    /// The message that the request is about, and the assistant's just before it.
    pub(super) fn take_subject(&mut self) -> Result<(UiMessage, Option<UiMessage>), Refusal> {
        let mut messages = std::mem::take(&mut self.messages);
        messages.extend(self.message.take());
        messages.retain(|message| matches!(message.role, Role::User | Role::Assistant));
        let is_named =
            |message: &UiMessage| message.role == Role::Assistant && self.message_id.as_ref() == Some(&message.id);
        let subject = match self.trigger {
            Trigger::RegenerateMessage => messages.iter().rposition(|message| message.role == Role::User),
            Trigger::SubmitMessage => messages.iter().rposition(is_named).or(messages.len().checked_sub(1)),
        };
        messages.truncate(subject.map_or(0, |subject| subject + 1));
        let subject =
            messages.pop().ok_or_else(|| RefusalCode::InvalidValue.because("`messages` has none to answer"))?;
        Ok((subject, messages.pop().filter(|previous| previous.role == Role::Assistant)))
    }
}

impl UiMessage {
    pub(super) fn as_sent(&self) -> Result<ClientMessage, Refusal> {
        let texts = self.parts.iter().map(|part| {
            let refusal = || format!("a user's message takes only `text` parts, and this one has a `{}`", part.kind);
            let text = part.text.as_deref().filter(|_| part.kind == "text");
            text.ok_or_else(|| RefusalCode::InvalidValue.because(refusal()))
        });
        let content = texts.collect::<Result<Vec<_>, _>>()?.join("\n");
        Ok(ClientMessage { id: self.id.clone(), content, metadata: self.metadata.clone() })
    }

    /// What the message gives for a call, if that is what the call waits for.
    pub(super) fn response(&self, call: &CallId, wait: Wait<'_>) -> Option<Response> {
        let part = self.parts.iter().rfind(|part| part.tool_call_id.as_ref() == Some(call))?;
        let output = || part.output.clone().unwrap_or_default();
        Some(match (wait, part.state.as_deref()?) {
            (Wait::Browser, "output-available") => Response::Result(output()),
            (Wait::Browser, "output-error") => Response::Error(part.error_text.clone().unwrap_or_default()),
            (Wait::Question(_), "output-available") => Response::Answer(output()),
            (Wait::Question(_), "output-error") => Response::Skip,
            (Wait::Approval(interrupt) | Wait::Custom(interrupt), "approval-responded") => {
                let Approval { approved, reason, .. } =
                    part.approval.clone().filter(|given| given.id == interrupt_id(interrupt))?;
                match (wait, approved?) {
                    (Wait::Approval(_), true) => Response::Approve(None),
                    (Wait::Approval(_), false) => Response::Reject(reason),
                    (_, true) => Response::Resume(reason.map_or(Value::Bool(true), json_or_text)),
                    (_, false) => Response::Skip,
                }
            }
            _ => return None,
        })
    }

    /// Its open parts for a sub-agent's calls that no longer wait, each with the result to close it with. Left open, an
    /// answer would be sent again and again.
    pub(super) fn passed_on(&self, messages: &[Arc<Message>], prompts: &Prompts) -> Vec<(ToolCall, Message)> {
        let saved = messages.iter().flat_map(|message| message.calls()).map(|call| &call.call_id);
        let known: HashSet<_> =
            saved.chain(prompts.interrupt_data.iter().flatten().map(|wait| &wait.call_id)).collect();
        let close = |part: &Part| {
            let id = part.tool_call_id.clone().filter(|id| !known.contains(id))?;
            let is_open = match part.state.as_deref()? {
                "approval-requested" | "approval-responded" => true,
                "input-available" | "output-available" | "output-error" => part.provider_executed != Some(true),
                _ => false,
            };
            let is_denied = part.approval.as_ref().is_some_and(|approval| approval.approved == Some(false));
            let status = if is_denied { CallStatus::Rejected } else { CallStatus::Completed };
            let result = Message::new("".into(), Role::Tool, "The sub-agent no longer waits for this.", 0);
            is_open.then(|| (ToolCall { status, ..ToolCall::identified(id, String::new()) }, result))
        };
        self.parts.iter().filter_map(close).collect()
    }

    /// The last of a turn's saved replies that this message has the calls of, and whether it has a step after that.
    pub(super) fn split_at_saved(&self, messages: &[Arc<Message>]) -> (Option<MessageId>, bool) {
        let turn = messages.iter().take_while(|message| message.role != Role::User);
        let replies: HashMap<_, _> =
            turn.flat_map(|reply| reply.calls().iter().map(|call| (&call.call_id, &reply.id))).collect();
        let saved = |(index, part): (usize, &Part)| Some((index, *replies.get(part.tool_call_id.as_ref()?)?));
        let (index, reply) = self.parts.iter().enumerate().rev().find_map(saved).unzip();
        (reply.cloned(), self.parts[index.unwrap_or(0)..].iter().any(|part| part.kind == "step-start"))
    }
}

/// An approval's response has no field for data but its `reason`.
fn json_or_text(reason: String) -> Value {
    parse_json(reason.as_bytes(), MAX_JSON_DEPTH / 2).unwrap_or(Value::String(reason))
}
