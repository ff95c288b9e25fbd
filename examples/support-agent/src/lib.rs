//! A shop that mounts the chat under `/support`, behind its own session cookie.

mod sessions;

use std::{collections::HashMap, sync::Arc};

use axum::Router;
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Deserialize;
use throughline::{
    Agent, CallId, DecisionKind, Runtime, Server, Tool, ToolContext, ToolError, UserId,
    middleware::{Approvals, Title},
    model::Model,
};

pub use self::sessions::Sessions;

/// Stands for the payment provider, which pays once for each idempotency key.
#[derive(Default)]
pub struct Ledger {
    /// Who was paid how many cents, by key.
    pub refunds: Mutex<HashMap<CallId, (UserId, u32)>>,
}

#[derive(Deserialize, JsonSchema)]
struct Refund {
    /// The amount in cents.
    #[schemars(range(min = 1, max = 20_000))]
    cents: u32,
}

/// An agent that can refund, once the customer has confirmed the amount.
pub fn agent(model: Arc<dyn Model>, ledger: Arc<Ledger>) -> Agent {
    let refund = move |Refund { cents }, context: ToolContext| {
        ledger.refunds.lock().entry(context.call_id().clone()).or_insert((context.user().clone(), cents));
        async move { Ok::<_, ToolError>(format!("Refunded {cents} cents.")) }
    };
    // The call id is the key, so after a crash it is safe to ask the provider again.
    let refund = Tool::new("refund", "Refunds the customer.", refund).idempotent(true).display_text("Refund");
    Agent::new(model)
        .system("You are the support agent of a shop.")
        .tool(refund)
        .middleware(Approvals::new().always("refund", [DecisionKind::Approve, DecisionKind::Reject]))
        .middleware(Title::new())
}

/// The shop's routes.
pub fn shop(runtime: Runtime, sessions: Sessions) -> Router {
    Router::new().nest("/support", Server::new(runtime, sessions).into_router())
}
