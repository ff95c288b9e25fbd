//! The commands on a conversation that exists. Each returns once its outcome is on disk.

use serde_json::Value;
use throughline_core::{
    Answer, BrowserResult, Cancel, Claim, ConversationId, Decision, Input, Notify, Refusal, RefusalCode, Rename,
    Returned, ToolOutcome, ToolProgress, json_size,
};

use crate::{
    Caller, Context, Runtime,
    actor::{self, Command},
    tool::{capped, capped_display_text, text_of},
};

impl Runtime {
    /// Stops a run, or withdraws a queued one.
    pub async fn cancel(&self, caller: &Caller, id: &ConversationId, cancel: Cancel) -> Result<(), Refusal> {
        self.input(caller, id, Input::Cancel(cancel.run_id)).await
    }

    /// Calls the model again, in place of the last reply if that has no tool calls.
    pub async fn retry(&self, caller: &Caller, id: &ConversationId) -> Result<(), Refusal> {
        let run = self.new_run(caller, id, None).await?;
        actor::ask(&self.0, &caller.key(id), |answer| Command::Retry(run, answer)).await
    }

    /// Sets the title.
    pub async fn rename(&self, caller: &Caller, id: &ConversationId, rename: Rename) -> Result<(), Refusal> {
        self.input(caller, id, Input::Rename(rename.title)).await
    }

    /// Ends any run, and removes the conversation with all its records.
    pub async fn delete(&self, caller: &Caller, id: &ConversationId) -> Result<(), Refusal> {
        actor::ask(&self.0, &caller.key(id), Command::Delete).await
    }

    /// Has a snapshot, and then the status, published on the caller's topic.
    pub async fn sync(&self, caller: &Caller, id: &ConversationId) -> Result<(), Refusal> {
        actor::ask(&self.0, &caller.key(id), Command::Sync).await
    }

    /// Approves, edits or rejects a call that waits for it.
    pub async fn decide(&self, caller: &Caller, id: &ConversationId, decision: Decision) -> Result<(), Refusal> {
        self.check_size("reason", decision.reason.as_deref().map_or(0, str::len))?;
        self.input(caller, id, Input::Decide(decision)).await
    }

    /// Answers a question or a custom interrupt.
    pub async fn answer(&self, caller: &Caller, id: &ConversationId, answer: Answer) -> Result<(), Refusal> {
        self.check_size("text", answer.text.as_deref().map_or(0, str::len))?;
        self.check_size("data", answer.data.as_ref().map_or(0, json_size))?;
        self.input(caller, id, Input::Answer(answer)).await
    }

    /// Makes one tab the one that runs a browser tool call.
    pub async fn claim(&self, caller: &Caller, id: &ConversationId, claim: Claim) -> Result<(), Refusal> {
        self.check_size("claimant", claim.claimant.as_deref().map_or(0, str::len))?;
        self.input(caller, id, Input::Claim(claim)).await
    }

    /// Shows how a browser tool call is getting on.
    pub async fn tool_progress(
        &self,
        caller: &Caller,
        id: &ConversationId,
        mut report: ToolProgress,
    ) -> Result<(), Refusal> {
        self.check_size("progress", report.progress.as_ref().map_or(0, json_size))?;
        report.display_text = report.display_text.map(capped_display_text);
        self.input(caller, id, Input::BrowserProgressed(report)).await
    }

    /// Gives a browser tool call its result.
    pub async fn tool_result(&self, caller: &Caller, id: &ConversationId, given: BrowserResult) -> Result<(), Refusal> {
        let outcome = match (given.result, given.error) {
            (Some(result), None) => ToolOutcome::Completed(text_of(result)),
            (None | Some(Value::Null), Some(error)) => ToolOutcome::Failed(text_of(error)),
            _ => return Err(RefusalCode::InvalidValue.because("give either `result` or `error`")),
        };
        let outcome = capped(outcome, self.0.settings.limits.tool_result);
        let display_text = given.display_text.map(capped_display_text);
        self.input(caller, id, Input::BrowserReturned(Returned { call_id: given.call_id, outcome, display_text })).await
    }

    /// Hands a message to one of the middleware of the conversation's agent. It starts no run.
    pub async fn notify(&self, caller: &Caller, id: &ConversationId, notify: Notify) -> Result<(), Refusal> {
        let (agent, context, busy) = actor::ask(&self.0, &caller.key(id), Command::Enter).await?;
        let unknown = || RefusalCode::InvalidValue.because("the conversation's agent has no such `middleware`");
        let middleware = agent.middleware.iter().find(|one| one.name() == notify.middleware).ok_or_else(unknown)?;
        let context = Context { caller: caller.clone(), ..context.owned_by(middleware.name()) };
        let middleware = middleware.clone();
        // In a task of its own, so that neither a panic nor a client that hangs up leaves it half done unnoticed.
        let handling = tokio::spawn(async move { (middleware.notify(&context, notify.message).await, busy).0 });
        handling.await.unwrap_or_else(|_| Err(RefusalCode::OutcomeUnknown.because("the middleware failed")))
    }

    /// What a person gives for a call is bounded as a tool's result is. It is refused and not cut, so none is lost.
    fn check_size(&self, field: &str, bytes: usize) -> Result<(), Refusal> {
        let limit = self.0.settings.limits.tool_result;
        let too_large = || RefusalCode::TooLarge.because(format!("`{field}` is over the limit of {limit} bytes"));
        (bytes <= limit).then_some(()).ok_or_else(too_large)
    }

    async fn input(&self, caller: &Caller, id: &ConversationId, input: Input) -> Result<(), Refusal> {
        actor::ask(&self.0, &caller.key(id), |answer| Command::Input(input, answer)).await
    }
}
