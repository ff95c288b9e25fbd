//! Commands by name, for every transport that carries them as JSON.

use axum::http::StatusCode;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;
use throughline_core::{ConversationId, JsonObject, Me, Refusal, RefusalCode, json_depth};
use throughline_runtime::Caller;

use crate::Server;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum CommandName {
    SendMessage,
    Me,
    Conversations,
    Conversation,
    Messages,
    Rename,
    Delete,
    Sync,
    Cancel,
    Retry,
    Decisions,
    Answers,
    Claims,
    ToolResults,
    ToolProgress,
    Notify,
}

/// What a command that was carried out answers.
pub(crate) struct Answer {
    pub(crate) status: StatusCode,
    /// JSON text.
    pub(crate) body: String,
}

impl Answer {
    pub(crate) fn new(status: StatusCode, body: &impl Serialize) -> Self {
        Self { status, body: serde_json::to_string(body).expect("an answer is plain data") }
    }
}

impl Server {
    /// Reads a request's JSON, whose size has been checked.
    pub(crate) fn read_fields(&self, json: &[u8]) -> Result<JsonObject, Refusal> {
        let malformed = |detail| Err(RefusalCode::Malformed.because(detail));
        let limit = self.options.json_depth;
        match serde_json::from_slice(json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(json)) {
            Ok(value) if json_depth(&value) > limit => malformed(format!("the JSON is nested more than {limit} deep")),
            Ok(Value::Object(fields)) => Ok(fields),
            Ok(_) => malformed("the request must be a JSON object".into()),
            Err(error) => malformed(format!("the request is not valid JSON: {error}")),
        }
    }

    /// Carries out a command. One on a conversation finds it in the field `conversationId`.
    pub(crate) async fn execute(
        &self,
        caller: &Caller,
        name: CommandName,
        mut fields: JsonObject,
    ) -> Result<Answer, Refusal> {
        use CommandName as C;
        let runtime = &self.runtime;
        let id: &ConversationId = &match name {
            C::SendMessage => {
                return Ok(Answer::new(StatusCode::ACCEPTED, &runtime.send(caller, parse(fields)?).await?));
            }
            C::Conversations => return Ok(found(&runtime.conversations(caller, parse(fields)?).await?)),
            C::Me => {
                let (user_id, agents) = (caller.user.clone(), runtime.public_agents());
                return Ok(found(&Me { user_id, agents, tour: self.options.tour }));
            }
            _ => take(&mut fields, "conversationId")?,
        };
        match name {
            C::Conversation => return Ok(found(&runtime.snapshot(caller, id).await?)),
            C::Messages => return Ok(found(&runtime.messages(caller, id, parse(fields)?).await?)),
            C::Rename => runtime.rename(caller, id, parse(fields)?).await?,
            C::Delete => runtime.delete(caller, id).await?,
            C::Sync => runtime.sync(caller, id).await?,
            C::Cancel => runtime.cancel(caller, id, parse(fields)?).await?,
            C::Retry => runtime.retry(caller, id).await?,
            C::Decisions => runtime.decide(caller, id, parse(fields)?).await?,
            C::Answers => runtime.answer(caller, id, parse(fields)?).await?,
            C::Claims => runtime.claim(caller, id, parse(fields)?).await?,
            C::ToolResults => runtime.tool_result(caller, id, parse(fields)?).await?,
            C::ToolProgress => runtime.tool_progress(caller, id, parse(fields)?).await?,
            C::Notify => runtime.notify(caller, id, parse(fields)?).await?,
            C::SendMessage | C::Conversations | C::Me => unreachable!("these have no conversation, and returned above"),
        }
        let status = if matches!(name, C::Rename | C::Delete) { StatusCode::NO_CONTENT } else { StatusCode::ACCEPTED };
        Ok(Answer::new(status, &JsonObject::new()))
    }
}

/// Takes one required field out.
pub(crate) fn take<T: DeserializeOwned>(fields: &mut JsonObject, name: &str) -> Result<T, Refusal> {
    let invalid = |fault| RefusalCode::InvalidValue.because(fault);
    let value = fields.remove(name).ok_or_else(|| invalid(format!("missing field `{name}`")))?;
    T::deserialize(value).map_err(|error| invalid(format!("{name}: {error}")))
}

fn parse<T: DeserializeOwned>(fields: JsonObject) -> Result<T, Refusal> {
    serde_path_to_error::deserialize(Value::Object(fields))
        .map_err(|error| RefusalCode::InvalidValue.because(error.to_string()))
}

fn found(body: &impl Serialize) -> Answer {
    Answer::new(StatusCode::OK, body)
}
