//! Handing a task to another agent.

use std::{fmt::Write, sync::Arc, time::Duration};

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::json;
use throughline_core::JsonObject;

use crate::{Middleware, Tool, ToolContext, ToolError};

/// A sub-agent's run is bounded by its own limits, so this is only a last resort. Waiting for a person does not count.
const TIMEOUT: Duration = Duration::from_secs(3600);

/// Gives the model the tool `task`, which runs one of the named agents on a fresh context.
#[derive(Clone, Debug, Default)]
pub struct SubAgents {
    agents: Vec<(String, String)>,
    timeout: Option<Duration>,
}

#[derive(Deserialize)]
struct Task {
    agent: String,
    prompt: String,
}

impl SubAgents {
    /// No agents yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// How long a task may work without a pause for a person: an hour by default.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout: Some(timeout), ..self }
    }

    /// Offers one of the runtime's agents, which need not be public. The model is told the description.
    pub fn agent(mut self, name: impl Into<String>, description: impl Into<String>) -> Self {
        self.agents.push((name.into(), description.into()));
        self
    }
}

#[async_trait]
impl Middleware for SubAgents {
    fn name(&self) -> &str {
        "sub_agents"
    }

    fn tools(&self) -> Vec<Tool> {
        let names: Arc<[_]> = self.agents.iter().map(|(name, _)| name).collect();
        let parameters = json!({
            "type": "object",
            "properties": {
                "agent": { "type": "string", "enum": names },
                "prompt": { "type": "string", "description": "The whole task. The agent sees nothing else." },
            },
            "required": ["agent", "prompt"],
        });
        let mut description =
            "Have another agent do a task, and get its report. Several calls run in parallel.".to_owned();
        for (name, about) in self.agents.iter().filter(|(_, about)| !about.is_empty()) {
            _ = write!(description, "\n- {name}: {about}");
        }
        let shown = |arguments: &JsonObject| format!("Task for {}", arguments["agent"].as_str().unwrap_or_default());
        // After a crash the call finds its sub-agent's own log, so running it again repeats nothing.
        vec![
            Tool::with_schema("task", description, parameters, task)
                .idempotent(true)
                .timeout(self.timeout.unwrap_or(TIMEOUT))
                .display_with(shown),
        ]
    }

    fn check(&self, _: &[&str]) -> Result<(), String> {
        if self.agents.is_empty() { Err("it offers no agent".into()) } else { Ok(()) }
    }
}

async fn task(arguments: JsonObject, context: ToolContext) -> Result<String, ToolError> {
    let Task { agent, prompt } = Task::deserialize(arguments)?;
    context.delegate(&agent, &prompt).await
}
