//! Tools that a client brings with a message. They run in that client, and never take the place of an agent's own.

use std::{collections::HashSet, sync::Arc};

use throughline_core::{Refusal, RefusalCode, Runner, ToolSpec, is_tool_name};

use crate::{Context, Tool, agent::ReadyAgent};

/// Several times what a page registers. With the agent's own, they must stay under the providers' limit of 128.
const MAX_TOOLS: usize = 64;
/// They are stored with each run, and sent with each model call.
const MAX_BYTES: usize = 128 << 10;

impl ReadyAgent {
    /// Checks a client's tools. Their schemas are never compiled, since a schema can take any time to apply.
    pub(crate) fn check_client_tools(&self, tools: &[Arc<ToolSpec>]) -> Result<(), Refusal> {
        if tools.len() > MAX_TOOLS || tools.iter().map(|tool| tool.size()).sum::<usize>() > MAX_BYTES {
            let rule = format!("a run takes at most {MAX_TOOLS} `tools`, of {MAX_BYTES} bytes in all");
            return Err(RefusalCode::TooLarge.because(rule));
        }
        let mut names = HashSet::new();
        tools.iter().try_for_each(|tool| {
            let fault = match self.own_tool(&tool.name).map(|own| own.tool.runner()) {
                _ if !is_tool_name(&tool.name) => "needs a name of 1 to 64 characters of A-Z a-z 0-9 _ -",
                _ if !names.insert(&tool.name) => "is given twice",
                _ if tool.parameters["type"] != "object" => "needs `parameters` whose `type` is \"object\"",
                Some(Runner::Server { .. }) => "has the name of a tool that the server runs",
                Some(Runner::Browser { .. }) | None => return Ok(()),
            };
            Err(RefusalCode::InvalidValue.because(format!("the tool `{}` {fault}", tool.name)))
        })
    }

    /// The run's client tools, but for any whose name is one of the agent's.
    pub(crate) fn client_tools<'a>(&'a self, context: &'a Context) -> impl Iterator<Item = &'a Arc<ToolSpec>> {
        context.client_tools.iter().filter(|tool| self.own_tool(&tool.name).is_none())
    }

    pub(crate) fn client_tool(&self, context: &Context, name: &str) -> Option<Tool> {
        self.client_tools(context).find(|tool| tool.name == name).cloned().map(Tool::in_browser)
    }
}
