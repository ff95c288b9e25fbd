//! Calls that need a person's decision.

use std::sync::Arc;

use async_trait::async_trait;
use throughline_core::{DecisionKind, Gate, JsonObject, ToolCall};

use crate::{Context, Middleware};

/// Holds calls until a person has decided on them. Of several rules for one tool, the first that applies counts.
#[derive(Clone, Default)]
pub struct Approvals {
    rules: Vec<Rule>,
}

#[derive(Clone)]
struct Rule {
    tool: String,
    allowed: Vec<DecisionKind>,
    applies: Arc<dyn Fn(&JsonObject) -> bool + Send + Sync>,
}

impl Approvals {
    /// No rules yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Every call to `tool` needs one of the `allowed` decisions.
    pub fn always(self, tool: impl Into<String>, allowed: impl Into<Vec<DecisionKind>>) -> Self {
        self.when(tool, allowed, |_| true)
    }

    /// A call to `tool` needs one of the `allowed` decisions if `applies` holds for its arguments, which have
    /// passed the tool's schema.
    pub fn when(
        mut self,
        tool: impl Into<String>,
        allowed: impl Into<Vec<DecisionKind>>,
        applies: impl Fn(&JsonObject) -> bool + Send + Sync + 'static,
    ) -> Self {
        self.rules.push(Rule { tool: tool.into(), allowed: allowed.into(), applies: Arc::new(applies) });
        self
    }
}

#[async_trait]
impl Middleware for Approvals {
    fn name(&self) -> &str {
        "approvals"
    }

    /// A misspelt name would leave the real tool unguarded.
    fn check(&self, tools: &[&str]) -> Result<(), String> {
        self.rules.iter().try_for_each(|Rule { tool, allowed, .. }| match tools.contains(&tool.as_str()) {
            false => Err(format!("the agent has no tool named `{tool}`")),
            true if allowed.is_empty() => Err(format!("no decision is allowed on `{tool}`")),
            true => Ok(()),
        })
    }

    async fn review_call(&self, _: &Context, call: &ToolCall) -> Gate {
        let rule = self.rules.iter().find(|rule| rule.tool == call.name && (rule.applies)(&call.arguments));
        rule.map_or(Gate::Open, |rule| Gate::Approval(rule.allowed.clone()))
    }
}
