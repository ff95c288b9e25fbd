//! Middleware: how an agent gains abilities without the actor knowing of them.

mod approvals;
mod aside;
mod ask_user;
mod files;
mod sub_agents;
mod summarize;
mod title;
mod todos;
mod until_tool;

use async_trait::async_trait;
use serde_json::Value;
use throughline_core::{Gate, Message, MessageId, ModelRequest, Refusal, RunError, ToolCall, ToolOutcome};

pub use self::{
    approvals::Approvals, ask_user::AskUser, files::Files, sub_agents::SubAgents, summarize::Summarize, title::Title,
    todos::Todos, until_tool::UntilTool,
};
use crate::{Context, Tool, ToolError};

/// Hooks into an agent's work. One value serves every conversation, so keep what belongs to one in
/// [`Context::update_state`].
///
/// After a crash, the hooks of a model call that had not been saved run again.
#[async_trait]
pub trait Middleware: Send + Sync + 'static {
    /// Names its state, its events and the notifications for it. It must not change once there is state.
    fn name(&self) -> &str;

    /// Tools to add to the agent, asked for once. They share this middleware's state.
    fn tools(&self) -> Vec<Tool> {
        Vec::new()
    }

    /// Tools that come and go, asked for at each use. Give clones of kept tools, which share their compiled schemas.
    ///
    /// One that fails [`Tool::check`], or whose name is taken, is left out.
    fn changing_tools(&self) -> Vec<Tool> {
        Vec::new()
    }

    /// Checks, once at start-up, that it fits an agent with these tools.
    fn check(&self, _tools: &[&str]) -> Result<(), String> {
        Ok(())
    }

    /// The oldest message that the model still needs, given this middleware's state. Older ones may then be left
    /// out of the request, and are not read from the store.
    fn oldest_needed(&self, _state: &Value) -> Option<MessageId> {
        None
    }

    /// Changes what the model is asked, such as the system prompt. The transcript is not affected.
    async fn before_model(&self, _context: &Context, _request: &mut ModelRequest) -> Result<(), EndRun> {
        Ok(())
    }

    /// Sees a model call that failed for good. It gives true if it has changed something so that another could work.
    async fn model_failed(&self, _context: &Context, _request: &ModelRequest, _error: &RunError) -> bool {
        false
    }

    /// Sees a whole reply before it is saved. If this ends the run, none of the reply's calls runs.
    async fn after_model(&self, _context: &Context, _reply: &Message) -> Result<(), EndRun> {
        Ok(())
    }

    /// Whether a reply with no calls ends the run. If not, the model is told to continue.
    async fn may_finish(&self, _context: &Context, _reply: &Message) -> bool {
        true
    }

    /// Says what must happen before a call with valid arguments runs, on the server or in a browser.
    async fn review_call(&self, _context: &Context, _call: &ToolCall) -> Gate {
        Gate::Open
    }

    /// Runs just before a tool on the server, with the arguments as a person left them. An error replaces the tool.
    async fn before_tool(&self, _context: &Context, _call: &ToolCall) -> Result<(), ToolError> {
        Ok(())
    }

    /// Sees, and may change, what a tool on the server gave, before it is saved.
    async fn after_tool(&self, _context: &Context, _call: &ToolCall, _outcome: &mut ToolOutcome) {}

    /// Takes a `notify` command. `message` is untrusted: an id in it grants nothing until it has been checked
    /// against [`Context::user`].
    async fn notify(&self, _context: &Context, _message: Value) -> Result<(), Refusal> {
        Ok(())
    }
}

/// How a hook ends a run early.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum EndRun {
    /// As finished, with this as the assistant's last message, unless it is empty.
    Halt(String),
    /// With this error.
    Fail(RunError),
}

impl<E: Into<RunError>> From<E> for EndRun {
    fn from(error: E) -> Self {
        Self::Fail(error.into())
    }
}
