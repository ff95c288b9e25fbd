//! Running another agent as part of a tool call.
//!
//! The sub-agent has a conversation of its own, with every guarantee of one. No client can list, name or hear it,
//! and only its call wakes it, so it never goes on after its parent has been stopped.

use std::{
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

use serde_json::{Value, json};
use throughline_core::{
    ConversationKey, Input, Message, Refusal, RefusalCode, Role, Session, Status, ToolOutcome, UserMessage, WhenBusy,
};
use throughline_store::Receipt;
use tokio::{select, time::sleep};

use super::{ToolContext, ToolError, execution::PROGRESS_INTERVAL};
use crate::{
    actor::{self, Answerer, Command, NewRun, Standing},
    runtime::new_id,
};

/// How much of a sub-agent's latest text its progress shows.
const PROGRESS_TEXT_BYTES: usize = 1000;
/// How long to wait while the store is away or the server is shutting down.
const RETRY: Duration = Duration::from_millis(250);

impl ToolContext {
    /// Has one of the runtime's agents answer `prompt` on a fresh context, and gives its last words.
    ///
    /// Pass an error on with `?`. It may be the sub-agent waiting for a person, whose prompts then show in this
    /// conversation. The tool is called again from the top once they are all answered, and this goes on from where it
    /// was. It does so after a crash too, if the tool is [idempotent](crate::Tool::idempotent).
    pub async fn delegate(&self, agent: &str, prompt: &str) -> Result<String, ToolError> {
        let max_depth = self.shared.settings.limits.sub_agent_depth;
        if self.depth() >= max_depth {
            return Err(format!("Sub-agents can be nested only {max_depth} deep. Do this task yourself.").into());
        }
        if prompt.trim().is_empty() {
            return Err("The task did not run: its prompt is blank.".into());
        }
        let key = self.key.child(&format!("{}.{}", self.call_id, self.delegations.fetch_add(1, Relaxed)));
        select! {
            report = self.see_through(&key, agent, prompt) => report,
            () = self.cancelled() => {
                self.ask_child(&key, |answer| Command::Input(Input::Cancel(None), answer)).await?;
                Err("The task was cancelled.".into())
            }
        }
    }

    async fn see_through(&self, key: &ConversationKey, agent: &str, prompt: &str) -> Result<String, ToolError> {
        let found = self.ask_child(key, |answer| Command::Follow(None, answer)).await;
        if found.is_err_and(|refusal| refusal.code == RefusalCode::UnknownConversation) {
            self.start(key, agent, prompt).await.map_err(|refusal| format!("The task did not run: {refusal}."))?;
        }
        if let Some(responses) = &self.resumption.responses {
            self.ask_child(key, |answer| Command::Input(Input::Respond(responses.clone()), answer)).await?;
        }
        let mut seen = None;
        loop {
            let Standing { position, session, waits } =
                self.ask_child(key, |answer| Command::Follow(seen, answer)).await?;
            match (session.run.status, waits) {
                (_, Some(waits)) => return Err(ToolError(ToolOutcome::Delegated(waits))),
                (Status::Running | Status::Interrupted, None) => self.report_progress(progress(agent, &session)),
                _ => return report(&session),
            }
            seen = Some(position);
            sleep(PROGRESS_INTERVAL).await;
        }
    }

    async fn start(&self, key: &ConversationKey, agent: &str, prompt: &str) -> Result<(), Refusal> {
        let message = Arc::new(Message::new(format!("msg_{}", new_id()).into(), Role::User, prompt, self.shared.now()));
        let sent = self.ask_child(key, |answer| {
            let run = NewRun::new(&self.caller, None).chosen(Some(agent.into()));
            let receipt = Receipt { message_id: message.id.clone(), run_id: run.id.clone(), digest: Vec::new() };
            let input = UserMessage { message: message.clone(), context: None };
            Command::Send { run, input, when_busy: WhenBusy::Reject, receipt, answer }
        });
        match sent.await {
            // A try whose outcome was unknown had worked.
            Err(Refusal { code: RefusalCode::Busy | RefusalCode::MessageIdReused, .. }) => Ok(()),
            sent => sent,
        }
    }

    /// An outage is no result of the task, so it is waited out.
    async fn ask_child<T>(
        &self,
        key: &ConversationKey,
        command: impl Fn(Answerer<T>) -> Command,
    ) -> Result<T, Refusal> {
        loop {
            match actor::ask(&self.shared, key, &command).await {
                Err(Refusal { code: RefusalCode::Unavailable | RefusalCode::OutcomeUnknown, .. }) => sleep(RETRY).await,
                answered => return answered,
            }
        }
    }
}

fn latest_reply(session: &Session) -> Option<&Arc<Message>> {
    session.messages.iter().rfind(|message| message.role == Role::Assistant)
}

fn progress(agent: &str, session: &Session) -> Value {
    let (text, calls) = match (&session.streaming, latest_reply(session)) {
        (Some(streaming), _) => (streaming.content.as_str(), &streaming.tool_calls[..]),
        (None, Some(reply)) => (&*reply.content, reply.calls()),
        (None, None) => ("", &[][..]),
    };
    let calls = calls
        .iter()
        .map(|call| json!({ "callId": call.call_id, "displayText": call.display_text, "status": call.status }));
    let tail = &text[text.ceil_char_boundary(text.len().saturating_sub(PROGRESS_TEXT_BYTES))..];
    json!({ "agent": agent, "text": tail, "calls": Vec::from_iter(calls) })
}

fn report(session: &Session) -> Result<String, ToolError> {
    match (&session.run.error, latest_reply(session).filter(|_| session.run.status == Status::Idle)) {
        (Some(error), _) => Err(format!("The sub-agent failed: {}", error.message).into()),
        (None, None) => Err("The sub-agent ended with no report.".into()),
        // A run that a call has ended, as with `UntilTool`, has that call's arguments as its result.
        (None, Some(reply)) => Ok(match reply.calls().last() {
            Some(call) => Value::from(call.arguments.clone()).to_string(),
            None => reply.content.to_string(),
        }),
    }
}
