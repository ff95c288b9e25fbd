//! A run as a background job, with typed data as its result.

use serde::de::DeserializeOwned;
use throughline_core::{
    Accepted, CallStatus, JsonObject, ListMessages, Refusal, RefusalCode, Role, RunError, SendMessage,
};

use crate::{
    Caller, Runtime,
    actor::Standing,
    cluster::moved,
    request::{Reply, Request, unexpected_reply},
};

/// Why [`Runtime::complete`] has no result.
#[derive(Debug, thiserror::Error)]
pub enum CompletionError {
    /// The message was not taken, or the conversation could not be read.
    #[error(transparent)]
    Refused(#[from] Refusal),
    /// The run ended with an error.
    #[error("the run failed: {}", .0.message)]
    Failed(RunError),
    /// The run waits for a person. Ask again, with the same `message_id`, once they have answered.
    #[error("the run waits for a person")]
    Interrupted(Accepted),
    /// The run ended, or was stopped, and the model had not called the tool.
    #[error("the run ended with no call to the tool")]
    NotCalled,
    /// The tool's arguments are not of the type that was asked for.
    #[error("the tool's arguments do not fit the type: {0}")]
    Mismatch(#[from] serde_json::Error),
}

impl Runtime {
    /// Sends a message, waits for its run, and gives the arguments of its last completed call to `tool`. The agent
    /// needs [`UntilTool`](crate::middleware::UntilTool) to be sure of one. This takes no server and no viewer.
    ///
    /// With a `message_id`, a job that is run again after a crash gets the first run's result.
    pub async fn complete<T: DeserializeOwned>(
        &self,
        caller: &Caller,
        message: SendMessage,
        tool: &str,
    ) -> Result<T, CompletionError> {
        let accepted = self.send(caller, message).await?;
        let error = self.await_end(caller, &accepted).await?;
        match self.arguments_of_last_call(caller, &accepted, tool).await? {
            Some(arguments) => Ok(serde_json::from_value(arguments.into())?),
            None => Err(error.map_or(CompletionError::NotCalled, CompletionError::Failed)),
        }
    }

    /// Gives the run's error, if it failed and no later run has taken its place.
    async fn await_end(&self, caller: &Caller, run: &Accepted) -> Result<Option<RunError>, CompletionError> {
        let mut seen = None;
        loop {
            let Standing { position, session, waits, .. } =
                match self.ask(caller, &run.conversation_id, Request::Follow(seen)).await {
                    // The conversation is being loaded again.
                    Err(Refusal { code: RefusalCode::OutcomeUnknown, .. }) => continue,
                    Ok(Reply::Standing(standing)) => *standing,
                    // Its node has died, and another is about to go on with it.
                    Err(refusal) if refusal == moved() => continue,
                    other => return Err(other.err().unwrap_or_else(unexpected_reply).into()),
                };
            let is_latest = session.run.run_id.as_ref() == Some(&run.run_id);
            let is_live = is_latest && session.run.status.is_live();
            if !is_live && session.queued.iter().all(|queued| queued.run_id != run.run_id) {
                return Ok(session.run.error.filter(|_| is_latest));
            }
            if waits.is_some() {
                return Err(CompletionError::Interrupted(run.clone()));
            }
            seen = Some(position);
        }
    }

    /// Reads back to the run's own message, past any later runs.
    async fn arguments_of_last_call(
        &self,
        caller: &Caller,
        run: &Accepted,
        tool: &str,
    ) -> Result<Option<JsonObject>, Refusal> {
        let (mut found, mut before) = (None, None);
        loop {
            let page = self.messages(caller, &run.conversation_id, ListMessages { before, limit: None }).await?;
            for message in page.messages.iter().rev() {
                let call =
                    || message.calls().iter().rfind(|call| call.name == tool && call.status == CallStatus::Completed);
                match message.role {
                    Role::User if message.id == run.message_id => return Ok(found),
                    Role::User => found = None,
                    _ => found = found.or_else(|| Some(call()?.arguments.clone())),
                }
            }
            before = page.messages.first().filter(|_| page.has_more).map(|oldest| oldest.id.clone());
            if before.is_none() {
                return Ok(None);
            }
        }
    }
}
