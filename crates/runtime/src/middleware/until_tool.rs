//! Runs that end with typed data instead of words.

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;
use throughline_core::{Message, ModelRequest};

use crate::{Context, EndRun, Middleware, Tool, ToolError};

/// Keeps a run going until the model calls one tool with valid arguments, which are the run's result.
/// [`Runtime::complete`](crate::Runtime::complete) gives them back.
#[derive(Clone)]
pub struct UntilTool(Tool);

impl UntilTool {
    /// A tool whose arguments are a `T`.
    pub fn new<T: DeserializeOwned + JsonSchema>(name: impl Into<String>, description: impl Into<String>) -> Self {
        Self(Tool::new(name, description, |_: T, _| finish()).idempotent(true))
    }

    /// A tool whose schema is known only at run time.
    pub fn with_schema(name: impl Into<String>, description: impl Into<String>, parameters: Value) -> Self {
        Self(Tool::with_schema(name, description, parameters, |_, _| finish()).idempotent(true))
    }
}

async fn finish() -> Result<(), ToolError> {
    Err(ToolError::halt(""))
}

#[async_trait]
impl Middleware for UntilTool {
    fn name(&self) -> &str {
        "until_tool"
    }

    fn tools(&self) -> Vec<Tool> {
        vec![self.0.clone()]
    }

    async fn before_model(&self, _: &Context, request: &mut ModelRequest) -> Result<(), EndRun> {
        request.add_system(&format!("Finish by calling `{}`. Nothing else counts as an answer.", self.0.name()));
        Ok(())
    }

    async fn may_finish(&self, _: &Context, _: &Message) -> bool {
        false
    }
}
