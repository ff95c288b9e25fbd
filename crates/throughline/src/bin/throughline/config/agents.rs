//! `[agents.NAME]`.

use std::{collections::BTreeMap, num::NonZeroU32, sync::Arc};

use serde::Deserialize;
use throughline::{
    Agent, DEFAULT_AGENT,
    middleware::Approvals,
    model::{Model, fallback},
};
use toml::Spanned;

use super::{
    Config,
    middleware::{BuiltIn, FilesTable, SummarizeTable, TitleTable, UntilTable},
    models::Models,
    values::Parsed,
};
use crate::tour;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct AgentTable {
    pub(super) model: Option<Spanned<String>>,
    pub(super) fallback: Vec<Spanned<String>>,
    pub(super) system: Option<Spanned<String>>,
    pub(super) tools: Vec<Spanned<String>>,
    #[cfg(feature = "mcp")]
    pub(super) mcp: Vec<Spanned<String>>,
    pub(super) middleware: Vec<Parsed<BuiltIn>>,
    pub(super) max_steps: Option<NonZeroU32>,
    pub(super) public: Option<bool>,
    pub(super) require_claims: BTreeMap<String, serde_json::Value>,
    pub(super) subagents: Vec<Spanned<String>>,
    /// What an agent that has this one as a sub-agent is told of it.
    pub(super) description: String,
    pub(super) title: Option<TitleTable>,
    pub(super) summarize: Option<SummarizeTable>,
    pub(super) files: Option<FilesTable>,
    pub(super) until: Option<UntilTable>,
}

impl Config {
    pub(crate) fn agents(&self, models: &Models) -> anyhow::Result<Vec<(String, Agent)>> {
        let tools = self.tools()?;
        let agent = |name: &Spanned<String>, table: &AgentTable| {
            let mut agent = Agent::new(self.agent_model(name, table, models)?);
            if let Some(system) = &table.system {
                agent = agent.system_template(system.get_ref());
                agent.check().map_err(|fault| self.source.fault(system, format!("agents.{name}.{fault}")))?;
            }
            agent = table
                .require_claims
                .iter()
                .fold(agent, |agent, (claim, value)| agent.require_claim(claim, value.clone()));
            let mut approvals = Approvals::new();
            for name in &table.tools {
                let tool = self.look_up("tools", &tools, name)?;
                (agent, approvals) = (agent.tool(tool.tool.clone()), tool.guard(approvals));
            }
            agent = self.add_middleware(agent.middleware(approvals), table, models)?;
            #[cfg(feature = "mcp")]
            {
                agent = self.with_mcp(agent, &table.mcp)?;
            }
            agent = table.max_steps.map(NonZeroU32::get).into_iter().fold(agent, Agent::max_steps);
            agent = table.public.into_iter().fold(agent, Agent::public);
            agent.check().map_err(|fault| self.source.fault(name, format!("agents.{name}: {fault}")))?;
            anyhow::Ok((name.to_string(), agent))
        };
        let is_used = |tool: &&String| {
            self.keys.agents.values().any(|agent| agent.tools.iter().any(|name| name.get_ref() == *tool))
        };
        for tool in tools.keys().filter(|tool| !is_used(tool)) {
            tracing::warn!("no agent has `{tool}` in its `tools`, so no model can call it");
        }
        if let Some(first) = self.keys.agents.keys().next() {
            let has_default = self.keys.agents.contains_key(DEFAULT_AGENT);
            if !has_default && !self.keys.agents.values().any(|agent| agent.public == Some(true)) {
                return Err(self
                    .source
                    .fault(first, "no message could reach an agent: name one `default`, or set `public = true`"));
            }
            anyhow::ensure!(has_default || models.from_command_line.is_none(), "--model needs an [agents.default]");
            return self.keys.agents.iter().map(|(name, table)| agent(name, table)).collect();
        }
        if models.is_empty() {
            return Ok(tour::agents());
        }
        let table = if self.source.is_file() { AgentTable::default() } else { AgentTable::showcase() };
        let name = Spanned::new(self.keys.models.keys().next().map_or(0..0, Spanned::span), DEFAULT_AGENT.into());
        Ok(vec![agent(&name, &table)?])
    }

    fn agent_model(
        &self,
        agent: &Spanned<String>,
        table: &AgentTable,
        models: &Models,
    ) -> anyhow::Result<Arc<dyn Model>> {
        let named = |name| self.look_up("models", &models.named, name).cloned();
        let chosen = table.model.as_ref().map(named).transpose()?;
        let overridden = models.from_command_line.clone().filter(|_| agent.get_ref() == DEFAULT_AGENT);
        let first = match (overridden.or(chosen), &Vec::from_iter(models.iter())[..]) {
            (Some(model), _) => model,
            (None, []) => tour::model(),
            (None, [(_, only)]) => Arc::clone(only),
            (None, _) => Err(self
                .source
                .fault(agent, format!("there are several models, so [agents.{agent}] must name its `model`")))?,
        };
        if table.fallback.is_empty() {
            return Ok(first);
        }
        Ok(fallback([Ok(first)].into_iter().chain(table.fallback.iter().map(named)).collect::<Result<_, _>>()?))
    }

    pub(super) fn look_up<'a, T>(
        &self,
        kind: &str,
        known: &'a BTreeMap<String, T>,
        name: &Spanned<String>,
    ) -> anyhow::Result<&'a T> {
        known.get(name.get_ref()).ok_or_else(|| {
            let others = Vec::from_iter(known.keys().map(String::as_str)).join(", ");
            let others = if others.is_empty() { others } else { format!("; there is: {others}") };
            self.source.fault(name, format!("there is no [{kind}.{name}]{others}"))
        })
    }
}
