//! Waits for a person as AG-UI's interrupts, and the `resume` entries that answer them.

use serde::Deserialize;
use serde_json::{Value, json};
use throughline_core::{Refusal, RefusalCode, ToolCall};

use crate::transport::turn::{Response, Wait, interrupt_id};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct ResumeEntry {
    pub(super) interrupt_id: String,
    status: ResumeStatus,
    #[serde(default)]
    payload: Value,
}

#[derive(PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum ResumeStatus {
    Resolved,
    Cancelled,
}

/// A misspelt `editedArgs` is refused, or the call would run with the arguments that the person meant to change.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Verdict {
    approved: bool,
    edited_args: Option<Value>,
    reason: Option<String>,
}

impl ResumeEntry {
    pub(super) fn is_cancelled(&self) -> bool {
        self.status == ResumeStatus::Cancelled
    }

    pub(super) fn response(&self, wait: Wait<'_>) -> Result<Response, Refusal> {
        let invalid = |error| {
            RefusalCode::InvalidValue
                .because(format!("an approval's `payload` is `{{approved, editedArgs?, reason?}}`: {error}"))
        };
        Ok(match wait {
            Wait::Approval(_) if self.is_cancelled() => Response::Reject(None),
            _ if self.is_cancelled() => Response::Skip,
            Wait::Approval(_) => match Verdict::deserialize(&self.payload).map_err(invalid)? {
                Verdict { approved: true, edited_args, .. } => Response::Approve(edited_args),
                Verdict { reason, .. } => Response::Reject(reason),
            },
            Wait::Question(_) => Response::Answer(self.payload.clone()),
            _ => Response::Resume(self.payload.clone()),
        })
    }
}

pub(super) fn interrupt(call: &ToolCall, wait: Wait<'_>) -> Option<Value> {
    let (interrupt, reason, message, schema) = match wait {
        Wait::Approval(held) => (held, "tool_call", json!(call.display_text), verdict_schema(&held.data)),
        Wait::Question(held) => (held, "input_required", held.data["question"].clone(), answer_schema(&held.data)),
        Wait::Custom(held) => (held, "throughline:custom", json!(call.display_text), json!({})),
        Wait::Browser | Wait::OtherApprovals | Wait::Result => return None,
    };
    let mut metadata = json!({ "kind": interrupt.kind, "data": interrupt.data });
    if let Some(agent) = &interrupt.agent {
        metadata["delegated"] = json!({ "agent": agent, "name": call.name, "arguments": call.arguments });
    }
    Some(json!({
        "id": interrupt_id(interrupt), "reason": reason, "message": message, "responseSchema": schema, "metadata": metadata,
        "toolCallId": interrupt.parent_call_id.as_ref().unwrap_or(&call.call_id),
    }))
}

fn verdict_schema(approval: &Value) -> Value {
    let mut properties = json!({ "approved": { "type": "boolean" }, "reason": { "type": "string" } });
    if approval["allowedDecisions"].as_array().is_some_and(|allowed| allowed.contains(&json!("edit"))) {
        properties["editedArgs"] = json!({ "type": "object" });
    }
    json!({ "type": "object", "properties": properties, "required": ["approved"] })
}

fn answer_schema(question: &Value) -> Value {
    let mut properties = json!({});
    let values = Vec::from_iter(question["options"].as_array().into_iter().flatten().map(|option| &option["value"]));
    if !values.is_empty() {
        let most = if question["kind"] == "single_select" { 1 } else { values.len() };
        properties["selected"] = json!({ "type": "array", "items": { "enum": values }, "maxItems": most });
    }
    if values.is_empty() || question["allowOther"] == true {
        properties["text"] = json!({ "type": "string" });
    }
    json!({ "type": "object", "properties": properties })
}
