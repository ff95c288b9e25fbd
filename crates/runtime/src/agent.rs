//! An agent: a model with its prompt, tools and middleware.

use std::sync::Arc;

use throughline_core::{
    Gate, JsonObject, Message, ModelRequest, Review, RunError, Runner, ToolCall, WrittenCall, is_tool_name,
};
use throughline_model::Model;

use crate::{Context, Middleware, Schema, Tool, tool::cut};

/// The name of the agent that answers a message which names none.
pub const DEFAULT_AGENT: &str = "default";

/// Enough for the model to see what it got wrong, without echoing huge arguments back to it.
const MAX_COMPLAINT_BYTES: usize = 4096;

/// A model with its prompt, tools and middleware.
#[derive(Clone)]
pub struct Agent {
    model: Arc<dyn Model>,
    system: String,
    tools: Vec<Tool>,
    middleware: Vec<Arc<dyn Middleware>>,
    max_steps: u32,
    public: Option<bool>,
}

/// What is wrong with an agent's set-up.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum AgentError {
    /// A tool's name is one that providers refuse.
    #[error("the tool name `{0}` is not 1 to 64 characters of A-Z a-z 0-9 _ -")]
    ToolName(String),
    /// Two tools, or two middleware, have one name.
    #[error("the name `{0}` is used twice")]
    Duplicate(String),
    /// A tool's parameters are not the JSON Schema of an object.
    #[error("the parameters of the tool `{0}` are invalid: {1}")]
    Schema(String, String),
    /// A middleware does not fit the agent.
    #[error("middleware `{0}`: {1}")]
    Middleware(String, String),
}

impl Agent {
    /// An agent with nothing but a model.
    pub fn new(model: Arc<dyn Model>) -> Self {
        Self { model, system: String::new(), tools: Vec::new(), middleware: Vec::new(), max_steps: 50, public: None }
    }

    /// Sets the system prompt.
    pub fn system(self, prompt: impl Into<String>) -> Self {
        Self { system: prompt.into(), ..self }
    }

    /// Adds a tool.
    pub fn tool(mut self, tool: Tool) -> Self {
        self.tools.push(tool);
        self
    }

    /// Adds a middleware. `before` hooks run in the order of adding, and `after` hooks in reverse.
    pub fn middleware(mut self, middleware: impl Middleware) -> Self {
        self.middleware.push(Arc::new(middleware));
        self
    }

    /// How many times one run may call the model: 50 by default.
    pub fn max_steps(self, max_steps: u32) -> Self {
        Self { max_steps, ..self }
    }

    /// Whether a client may name this agent. Only [`DEFAULT_AGENT`] is public by default.
    pub fn public(self, public: bool) -> Self {
        Self { public: Some(public), ..self }
    }

    /// Finds what would keep a runtime from starting with this agent.
    pub fn check(&self) -> Result<(), AgentError> {
        self.clone().prepare(DEFAULT_AGENT).map(drop)
    }

    pub(crate) fn prepare(self, name: &str) -> Result<ReadyAgent, AgentError> {
        let own = self.tools.into_iter().map(|tool| (format!("tool:{}", tool.spec.name), tool));
        let added =
            self.middleware.iter().flat_map(|one| one.tools().into_iter().map(|tool| (one.name().into(), tool)));
        let tools: Vec<_> = own.chain(added).map(ReadyTool::new).collect::<Result<_, _>>()?;

        let tool_names: Vec<&str> = tools.iter().map(|ready| ready.tool.spec.name.as_str()).collect();
        check_distinct(&tool_names)?;
        check_distinct(&Vec::from_iter(self.middleware.iter().map(|one| one.name())))?;
        for one in &self.middleware {
            one.check(&tool_names).map_err(|fault| AgentError::Middleware(one.name().into(), fault))?;
        }
        let Self { model, system, middleware, max_steps, public, .. } = self;
        let public = public.unwrap_or(name == DEFAULT_AGENT);
        Ok(ReadyAgent { name: name.into(), model, system, tools, middleware, max_steps, public })
    }
}

fn check_distinct(names: &[&str]) -> Result<(), AgentError> {
    let repeated = names.iter().enumerate().find(|(index, name)| names[..*index].contains(name));
    repeated.map_or(Ok(()), |(_, name)| Err(AgentError::Duplicate((*name).into())))
}

/// An agent whose set-up has been checked.
pub(crate) struct ReadyAgent {
    pub(crate) name: String,
    pub(crate) model: Arc<dyn Model>,
    system: String,
    tools: Vec<ReadyTool>,
    pub(crate) middleware: Vec<Arc<dyn Middleware>>,
    pub(crate) max_steps: u32,
    pub(crate) public: bool,
}

pub(crate) struct ReadyTool {
    pub(crate) tool: Tool,
    /// Whose state the tool reads and writes: its middleware's, or its own.
    pub(crate) owner: String,
    schema: Schema,
}

impl ReadyTool {
    fn new((owner, tool): (String, Tool)) -> Result<Self, AgentError> {
        let name = || tool.spec.name.clone();
        if !is_tool_name(&tool.spec.name) {
            return Err(AgentError::ToolName(name()));
        }
        let schema = Schema::of_arguments(&tool.spec.parameters).map_err(|fault| AgentError::Schema(name(), fault))?;
        Ok(Self { tool, owner, schema })
    }
}

impl ReadyAgent {
    pub(crate) fn own_tool(&self, name: &str) -> Option<&ReadyTool> {
        self.tools.iter().find(|ready| ready.tool.spec.name == name)
    }

    /// Like [`tool_for`](Self::tool_for), with the run's client tools too.
    pub(crate) fn callable(&self, context: &Context, name: &str, arguments: &JsonObject) -> Result<Tool, String> {
        self.client_tool(context, name).map_or_else(|| Ok(self.tool_for(name, arguments)?.tool.clone()), Ok)
    }

    /// The tool with this name, if `arguments` fit it. The error is worded for the model.
    pub(crate) fn tool_for(&self, name: &str, arguments: &JsonObject) -> Result<&ReadyTool, String> {
        let ready = self.own_tool(name).ok_or_else(|| format!("there is no tool named `{name}`"));
        let checked = ready.and_then(|ready| ready.schema.check(arguments).map(|()| ready));
        checked.map_err(|complaint| cut(complaint, MAX_COMPLAINT_BYTES))
    }

    pub(crate) fn is_idempotent(&self, name: &str) -> bool {
        self.tools
            .iter()
            .any(|ready| ready.tool.spec.name == name && ready.tool.runner() == Runner::Server { idempotent: true })
    }

    pub(crate) async fn prepare_request(
        &self,
        context: &Context,
        mut request: ModelRequest,
    ) -> Result<ModelRequest, RunError> {
        request.system.clone_from(&self.system);
        request.tools = self.tools.iter().map(|ready| ready.tool.spec.clone()).collect();
        request.tools.extend(self.client_tools(context).cloned());
        for middleware in &self.middleware {
            middleware.before_model(&context.owned_by(middleware.name()), &mut request).await?;
        }
        Ok(request)
    }

    pub(crate) async fn review_reply(
        &self,
        context: &Context,
        reply: &Message,
        calls: &[WrittenCall],
    ) -> Result<Vec<Review>, RunError> {
        for middleware in self.middleware.iter().rev() {
            middleware.after_model(&context.owned_by(middleware.name()), reply).await?;
        }
        let mut reviews = Vec::new();
        for WrittenCall { call, fault, .. } in calls {
            reviews.push(
                match fault.clone().map_or_else(|| self.callable(context, &call.name, &call.arguments), Err) {
                    Ok(tool) => Review {
                        display_text: tool.describe(&call.arguments),
                        runner: tool.runner(),
                        gate: self.gate(context, call).await,
                    },
                    Err(fault) => Review {
                        display_text: None,
                        runner: Runner::Server { idempotent: false },
                        gate: Gate::invalid(&fault),
                    },
                },
            );
        }
        Ok(reviews)
    }

    /// Any refusal counts. Short of one, the first gate that is not open does.
    async fn gate(&self, context: &Context, call: &ToolCall) -> Gate {
        let mut first = Gate::Open;
        for middleware in &self.middleware {
            match middleware.review_call(&context.owned_by(middleware.name()), call).await {
                refused @ Gate::Refused(_) => return refused,
                gate if first == Gate::Open => first = gate,
                _ => {}
            }
        }
        first
    }
}
