//! `[mcp.NAME]`.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt::Display,
};

use futures_util::future::join_all;
use serde::Deserialize;
use serde_json::Value;
use throughline::{
    Agent,
    mcp::{Endpoint, Mcp, McpError, McpServer, McpSettings, Program, Transport},
};
use toml::Spanned;

use super::{
    Config,
    values::{Parsed, Period, Size},
};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct McpTable {
    command: Option<Spanned<Vec<String>>>,
    env: BTreeMap<Spanned<String>, String>,
    url: Option<Spanned<String>>,
    headers: BTreeMap<String, Spanned<String>>,
    user_header: Option<Spanned<Value>>,
    claim_headers: BTreeMap<String, Spanned<String>>,
    auto_approve: BTreeSet<String>,
    tools: Option<BTreeSet<String>>,
    timeout: Option<Parsed<Period>>,
    startup_wait: Option<Parsed<Period>>,
    max_message: Option<Size>,
}

impl Config {
    /// Gives an agent the servers that it names.
    pub(super) fn with_mcp(&self, agent: Agent, names: &[Spanned<String>]) -> anyhow::Result<Agent> {
        let known = self.mcp_servers()?;
        let servers = names.iter().map(|name| self.look_up("mcp", known, name).cloned());
        let servers = servers.collect::<anyhow::Result<Vec<_>>>()?;
        Ok(if servers.is_empty() { agent } else { agent.middleware(Mcp::new(servers)) })
    }

    /// Starts the servers that an agent uses.
    pub(crate) async fn start_mcp(&self) -> anyhow::Result<()> {
        let is_used = |server: &&McpServer| {
            self.keys.agents.values().flat_map(|agent| &agent.mcp).any(|name| name.get_ref() == server.name())
        };
        let (used, unused): (Vec<_>, Vec<_>) = self.mcp_servers()?.values().partition(is_used);
        for server in unused {
            tracing::warn!("no agent has `{}` in its `mcp`, so it is not started", server.name());
        }
        join_all(used.into_iter().map(McpServer::start)).await;
        Ok(())
    }

    pub(crate) async fn close_mcp(&self) {
        join_all(self.mcp.get().into_iter().flat_map(BTreeMap::values).map(McpServer::close)).await;
    }

    /// Servers for a trial. No user's text reaches them, so a program may say on standard error why it fails.
    pub(crate) fn mcp_servers_to_check(&self) -> anyhow::Result<Vec<McpServer>> {
        self.keys.mcp.iter().map(|(name, table)| self.mcp_server(name, table, true)).collect()
    }

    /// Agents that name the same server share it.
    fn mcp_servers(&self) -> anyhow::Result<&BTreeMap<String, McpServer>> {
        if let Some(servers) = self.mcp.get() {
            return Ok(servers);
        }
        let servers =
            self.keys.mcp.iter().map(|(name, table)| Ok((name.to_string(), self.mcp_server(name, table, false)?)));
        let servers = servers.collect::<anyhow::Result<_>>()?;
        Ok(self.mcp.get_or_init(|| servers))
    }

    fn mcp_server(&self, name: &Spanned<String>, table: &McpTable, show_stderr: bool) -> anyhow::Result<McpServer> {
        let fault = |cause: &dyn Display| self.source.fault(name, format!("mcp.{name}: {cause}"));
        let has_headers = !table.headers.is_empty() || table.user_header.is_some() || !table.claim_headers.is_empty();
        let transport = match (&table.command, &table.url) {
            (Some(_), None) if has_headers => Err(fault(&"`headers`, `user_header` and `claim_headers` need a `url`"))?,
            (Some(command), None) => Transport::Stdio(self.mcp_program(name, table, command, show_stderr)?),
            (None, Some(_)) if !table.env.is_empty() => Err(fault(&"`env` needs a `command`"))?,
            (None, Some(url)) => Transport::Http(self.mcp_endpoint(name, table, url)?),
            _ => Err(fault(&"give either `command` or `url`"))?,
        };
        let mut settings = McpSettings::new(transport);
        settings.auto_approve.clone_from(&table.auto_approve);
        settings.tools.clone_from(&table.tools);
        settings.timeout = table.timeout.map_or(settings.timeout, |period| period.0.0);
        settings.startup_wait = table.startup_wait.map_or(settings.startup_wait, |period| period.0.0);
        settings.max_message = table.max_message.map_or(settings.max_message, Size::get);
        McpServer::new(name.get_ref(), settings).map_err(|cause| fault(&cause))
    }

    fn mcp_program(
        &self,
        name: &Spanned<String>,
        table: &McpTable,
        command: &Spanned<Vec<String>>,
        show_stderr: bool,
    ) -> anyhow::Result<Program> {
        if command.get_ref().first().is_none_or(String::is_empty) {
            return Err(self.source.fault(command, format!("mcp.{name}.command: it must begin with a program")));
        }
        if let Some(key) = table.env.keys().find(|key| key.get_ref().is_empty() || key.get_ref().contains(['=', '\0']))
        {
            return Err(self
                .source
                .fault(key, format!("mcp.{name}.env: a variable's name cannot be empty or hold `=`")));
        }
        let mut program = Program::new(command.get_ref());
        program.env.extend(table.env.iter().map(|(key, value)| (key.to_string(), value.clone())));
        (program.directory, program.show_stderr) = (Some(self.source.directory().into()), show_stderr);
        Ok(program)
    }

    fn mcp_endpoint(
        &self,
        name: &Spanned<String>,
        table: &McpTable,
        url: &Spanned<String>,
    ) -> anyhow::Result<Endpoint> {
        let at = |key: &'static str, span| {
            move |cause: McpError| self.source.fault_at(span, format!("mcp.{name}.{key}: {cause}"))
        };
        let mut endpoint = Endpoint::new(url.get_ref()).map_err(at("url", url.span()))?;
        if let Some(given) = &table.user_header {
            let header = match given.get_ref() {
                Value::String(header) => Some(header.as_str()),
                Value::Bool(false) => None,
                _ => Err(self.source.fault(given, format!("mcp.{name}.user_header: it must be a name, or false")))?,
            };
            endpoint = endpoint.user_header(header).map_err(at("user_header", given.span()))?;
        }
        for (header, value) in &table.headers {
            endpoint = endpoint.header(header, value.get_ref()).map_err(at("headers", value.span()))?;
        }
        for (header, claim) in &table.claim_headers {
            endpoint = endpoint.claim_header(header, claim.get_ref()).map_err(at("claim_headers", claim.span()))?;
        }
        Ok(endpoint)
    }
}
