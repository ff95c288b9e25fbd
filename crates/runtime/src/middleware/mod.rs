//! Middleware: how an agent gains abilities without the actor knowing of them.

mod approvals;
mod ask_user;

use async_trait::async_trait;
use serde_json::Value;
use throughline_core::{Gate, Message, ModelRequest, Refusal, RunError, ToolCall, ToolOutcome};

pub use self::{approvals::Approvals, ask_user::AskUser};
use crate::{Context, Tool, ToolError};

/// Hooks into an agent's work. One value serves every conversation, so keep what belongs to one in
/// [`Context::update_state`].
///
/// After a crash, the hooks of a model call that had not been saved run again.
#[async_trait]
pub trait Middleware: Send + Sync + 'static {
    /// Names its state, its events and the notifications for it. It must not change once there is state.
    fn name(&self) -> &str;

    /// Tools to add to the agent. They share this middleware's state.
    fn tools(&self) -> Vec<Tool> {
        Vec::new()
    }

    /// Checks, once at start-up, that it fits an agent with these tools.
    fn check(&self, _tools: &[&str]) -> Result<(), String> {
        Ok(())
    }

    /// Changes what the model is asked, such as the system prompt. The transcript is not affected.
    async fn before_model(&self, _context: &Context, _request: &mut ModelRequest) -> Result<(), RunError> {
        Ok(())
    }

    /// Sees a whole reply before it is saved. An error ends the run, and none of the reply's calls runs.
    async fn after_model(&self, _context: &Context, _reply: &Message) -> Result<(), RunError> {
        Ok(())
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
