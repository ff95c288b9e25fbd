//! Reads the events of `streamGenerateContent`.

use std::time::Duration;

use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Value, json};
use throughline_core::{CallPiece, Finish};

use crate::{
    ModelErrorKind,
    formats::{Decoder, Fault, Output},
};

/// The finish reason is this format's terminal marker, and the body ends right after it.
const TRAILER: Duration = Duration::from_millis(100);

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Event {
    #[serde(default)]
    candidates: Vec<Candidate>,
    usage_metadata: Option<Usage>,
    #[serde(default)]
    prompt_feedback: Value,
    error: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Candidate {
    index: u32,
    content: Content,
    finish_reason: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Content {
    parts: Vec<Part>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Part {
    text: String,
    thought: bool,
    thought_signature: Option<String>,
    function_call: Option<Box<Call>>,
}

#[derive(Deserialize)]
struct Call {
    id: Option<String>,
    name: Option<String>,
    args: Option<Value>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Usage {
    prompt_token_count: u64,
    tool_use_prompt_token_count: u64,
    candidates_token_count: u64,
    thoughts_token_count: u64,
}

#[derive(Default)]
pub(crate) struct GeminiDecoder {
    calls: usize,
}

impl Decoder for GeminiDecoder {
    fn decode(&mut self, data: &str, output: &mut Output) -> Result<(), Fault> {
        let event: Event = serde_json::from_str(data)?;
        if event.error.is_some() {
            return Err(Fault::Reported);
        }
        let candidate = event.candidates.into_iter().find(|candidate| candidate.index == 0).unwrap_or_default();
        candidate.content.parts.into_iter().for_each(|part| self.read_part(part, output));
        if let Some(usage) = event.usage_metadata.filter(|usage| usage.prompt_token_count > 0) {
            let input = usage.prompt_token_count.saturating_add(usage.tool_use_prompt_token_count);
            output.usage(input, usage.candidates_token_count.saturating_add(usage.thoughts_token_count));
        }
        let finish = match candidate.finish_reason.as_deref() {
            _ if event.prompt_feedback["blockReason"].is_string() => Finish::ContentFilter,
            None | Some("" | "FINISH_REASON_UNSPECIFIED") => return Ok(()),
            Some("STOP") if self.calls == 0 => Finish::Stop,
            Some("STOP") => Finish::ToolCalls,
            Some("MAX_TOKENS" | "CONTINUATION") => Finish::Length,
            Some("MALFORMED_FUNCTION_CALL" | "UNEXPECTED_TOOL_CALL" | "TOO_MANY_TOOL_CALLS") => {
                return Err(Fault::INVALID_CALL);
            }
            Some("OTHER" | "MALFORMED_RESPONSE") => {
                return Err(Fault::Failed(ModelErrorKind::ServerError, "The model stopped and gave no reason."));
            }
            Some("MISSING_THOUGHT_SIGNATURE") => {
                let message = "The model's provider refused the request: a thought signature is missing.";
                return Err(Fault::Failed(ModelErrorKind::InvalidRequest, message));
            }
            Some("PUP_LIMITED_DISABLED") => {
                let message = "The model's provider has limited or disabled the account.";
                return Err(Fault::Failed(ModelErrorKind::Unauthorized, message));
            }
            Some(_) => Finish::ContentFilter,
        };
        output.finished(finish, TRAILER);
        Ok(())
    }
}

impl GeminiDecoder {
    fn read_part(&mut self, part: Part, output: &mut Output) {
        if let Some(signature) = part.thought_signature {
            output.opaque(match (&part.function_call, part.thought) {
                (Some(_), _) => json!({"call": signature}),
                (None, true) => json!({"part": {"text": part.text, "thought": true, "thoughtSignature": signature}}),
                (None, false) if part.text.is_empty() => json!({"part": {"text": "", "thoughtSignature": signature}}),
                (None, false) => json!({"text": signature}),
            });
        }
        match part.function_call {
            Some(call) => {
                let arguments = call.args.map_or_else(|| "{}".into(), |arguments| arguments.to_string());
                output.call(CallPiece { index: self.calls, provider_id: call.id, name: call.name, arguments });
                self.calls += 1;
            }
            None if part.thought => output.reasoning(part.text),
            None => output.text(part.text),
        }
    }
}
