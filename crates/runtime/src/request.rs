//! What a user asks of a conversation, as a value that can be sent to the node that owns it.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use throughline_core::{
    AgentEvent, Answer, BrowserResult, Cancel, Claim, ConversationKey, Decision, Input, JsonObject, MessageId, Notify,
    Refusal, RefusalCode, Rename, Returned, SelectVersion, ToolOutcome, ToolProgress,
};
use throughline_store::CommandId;

use crate::{
    Caller, Context,
    actor::{self, Answerer, Command, NewRun, Sending, Standing},
    runtime::Shared,
    tool::{capped, capped_display_text, text_of},
};

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Request {
    Send(Box<Sending>),
    Retry(NewRun, Option<MessageId>),
    /// With the claims of its sender, if it lets the agent go on.
    Act(Box<Action>, Option<Arc<JsonObject>>),
    Delete,
    /// A delete, unless the conversation has been used since this time.
    Expire(u64),
    Sync,
    Snapshot,
    /// With the claims of its sender.
    Notify(Arc<JsonObject>, Box<Notify>),
    Follow(Option<(u64, u64)>),
    /// Which agent would have this run.
    Agent(NewRun),
}

/// A command that is one input to the state machine.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Action {
    Cancel(Cancel),
    Rename(Rename),
    SelectVersion(SelectVersion),
    Decide(Decision),
    Answer(Answer),
    Claim(Claim),
    Progress(ToolProgress),
    Result(BrowserResult),
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Reply {
    Done,
    Snapshot(Box<AgentEvent>),
    Standing(Box<Standing>),
    Agent(String),
}

impl Request {
    /// Carries it out on this node. `forwarded` is committed with its records.
    pub(crate) async fn perform(
        self,
        shared: &Arc<Shared>,
        key: &ConversationKey,
        forwarded: Option<CommandId>,
    ) -> Result<Reply, Refusal> {
        let change = async |command: Box<dyn FnOnce(Answerer<()>) -> Command + Send>| {
            let ticketed = |answer| match forwarded {
                Some(id) => Command::Forwarded(id, Box::new(command(answer))),
                None => command(answer),
            };
            actor::ask(shared, key, ticketed).await.map(|()| Reply::Done)
        };
        match self {
            Self::Send(sending) => change(Box::new(|answer| Command::Send(sending, answer))).await,
            Self::Retry(run, reply) => change(Box::new(|answer| Command::Retry(run, reply, answer))).await,
            Self::Act(action, claims) => {
                let input = action.into_input(shared.settings.limits.tool_result)?;
                let command = |answer| match claims {
                    Some(claims) => Command::Permit(claims, input, answer),
                    None => Command::Input(input, answer),
                };
                change(Box::new(command)).await
            }
            Self::Delete => change(Box::new(Command::Delete)).await,
            Self::Expire(before) => change(Box::new(move |answer| Command::Expire(before, answer))).await,
            Self::Sync => actor::ask(shared, key, Command::Sync).await.map(|()| Reply::Done),
            Self::Snapshot => Ok(Reply::Snapshot(actor::ask(shared, key, Command::Snapshot).await?.into())),
            Self::Notify(claims, message) => {
                Box::pin(notify(shared, key, claims, *message)).await.map(|()| Reply::Done)
            }
            Self::Follow(seen) => {
                Ok(Reply::Standing(actor::ask(shared, key, |answer| Command::Follow(seen, answer)).await?.into()))
            }
            Self::Agent(run) => actor::ask(shared, key, |answer| Command::Agent(run, answer)).await.map(Reply::Agent),
        }
    }
}

impl Action {
    fn into_input(self, max_result_bytes: usize) -> Result<Input, Refusal> {
        Ok(match self {
            Self::Cancel(cancel) => Input::Cancel(cancel.run_id),
            Self::Rename(rename) => Input::Rename(rename.title),
            Self::SelectVersion(version) => Input::SelectVersion(version.message_id),
            Self::Decide(decision) => Input::Decide(decision),
            Self::Answer(answer) => Input::Answer(answer),
            Self::Claim(claim) => Input::Claim(claim),
            Self::Progress(report) => Input::BrowserProgressed(ToolProgress {
                display_text: report.display_text.map(capped_display_text),
                ..report
            }),
            Self::Result(BrowserResult { call_id, result, error, display_text }) => {
                let outcome = match (result, error) {
                    (Some(result), None) => ToolOutcome::Completed(text_of(result)),
                    (None | Some(serde_json::Value::Null), Some(error)) => ToolOutcome::Failed(text_of(error)),
                    _ => return Err(RefusalCode::InvalidValue.because("give either `result` or `error`")),
                };
                let (outcome, display_text) =
                    (capped(outcome, max_result_bytes), display_text.map(capped_display_text));
                Input::BrowserReturned(Returned { call_id, outcome, display_text })
            }
        })
    }
}

async fn notify(
    shared: &Arc<Shared>,
    key: &ConversationKey,
    claims: Arc<JsonObject>,
    notify: Notify,
) -> Result<(), Refusal> {
    let (agent, context, busy) = actor::ask(shared, key, Command::Enter).await?;
    let unknown = || RefusalCode::InvalidValue.because("the conversation's agent has no such `middleware`");
    let middleware = agent.middleware.iter().find(|one| one.name() == notify.middleware).ok_or_else(unknown)?.clone();
    let context = Context { caller: Caller { user: key.user.clone(), claims }, ..context.owned_by(middleware.name()) };
    // In a task of its own, so that neither a panic nor a client that hangs up leaves it half done unnoticed.
    let handling = tokio::spawn(async move { (middleware.notify(&context, notify.message).await, busy).0 });
    handling.await.unwrap_or_else(|_| Err(RefusalCode::OutcomeUnknown.because("the middleware failed")))
}

/// For an answer of another kind than its request has, which only a node of another version could give.
pub(crate) fn unexpected_reply() -> Refusal {
    RefusalCode::Unavailable.because("the conversation's node gave an unexpected answer")
}
