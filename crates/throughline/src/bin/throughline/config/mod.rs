//! The config file: its keys, and the server's parts that they describe.

mod agents;
mod auth;
#[cfg(feature = "cluster")]
mod cluster;
#[cfg(feature = "mcp")]
mod mcp;
mod middleware;
mod models;
mod monitoring;
mod source;
mod tools;
mod values;
mod webhooks;

use std::{
    collections::BTreeMap,
    num::{NonZeroU32, NonZeroU64},
    path::{Path, PathBuf},
    time::Duration,
};

use serde::Deserialize;
use throughline::{Limits, Origin, RuntimeBuilder, ServerOptions};
use toml::Spanned;

pub(crate) use self::values::parse_duration;
use self::{
    agents::AgentTable,
    auth::AuthTable,
    models::ModelTable,
    source::Source,
    tools::ToolTable,
    values::{Count, Grace, Parsed, Period, Size, Wait},
};

pub(crate) const DEFAULT_FILE: &str = "throughline.toml";
pub(crate) const TEMPLATE: &str = include_str!("template.toml");

pub(crate) struct Config {
    source: Source,
    keys: Keys,
    #[cfg(feature = "mcp")]
    mcp: std::sync::OnceLock<BTreeMap<String, throughline::mcp::McpServer>>,
}

/// A table of tables, each under a name whose line is known.
type Named<T> = BTreeMap<Spanned<String>, T>;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Keys {
    listen: Option<Parsed<values::Address>>,
    data_dir: Option<PathBuf>,
    allowed_origins: Vec<Parsed<Origin>>,
    idle_timeout: Option<Parsed<Wait>>,
    viewer_grace: Option<Parsed<Grace>>,
    heartbeat: Option<Parsed<Period>>,
    shutdown_grace: Option<Parsed<Wait>>,
    retention: Option<Parsed<values::Retention>>,
    auth: AuthTable,
    models: Named<ModelTable>,
    tools: Named<ToolTable>,
    #[cfg(feature = "mcp")]
    mcp: Named<mcp::McpTable>,
    agents: Named<AgentTable>,
    webhooks: Named<webhooks::WebhookTable>,
    limits: LimitsTable,
    logs: monitoring::LogsTable,
    metrics: Option<monitoring::MetricsTable>,
    #[cfg(feature = "otlp")]
    traces: Option<monitoring::TracesTable>,
    #[cfg(feature = "cluster")]
    cluster: Option<cluster::ClusterTable>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct LimitsTable {
    request_body: Option<Size>,
    request_memory: Option<Size>,
    json_depth: Option<Count>,
    graphql_depth: Option<Count>,
    graphql_complexity: Option<Count>,
    graphql_aliases: Option<Count>,
    graphql_batch: Option<Count>,
    graphql_subscriptions: Option<Count>,
    graphql_waiting: Option<Count>,
    graphql_init_timeout: Option<Parsed<Period>>,
    tool_result: Option<Size>,
    model_event: Option<Size>,
    model_stream: Option<Size>,
    reply_size: Option<Size>,
    connection_buffer: Option<Size>,
    connections: Option<Count>,
    running_conversations: Option<Count>,
    queued_messages: Option<usize>,
    queue_size: Option<Size>,
    sub_agent_depth: Option<Count>,
    messages_per_minute: Option<NonZeroU32>,
    tokens_per_day: Option<NonZeroU64>,
    attachment_size: Option<Size>,
    unsent_attachments: Option<Size>,
}

impl Config {
    /// Reads `path`, or else the default file if there is one.
    pub(crate) fn load(path: Option<&Path>) -> anyhow::Result<Self> {
        Self::load_keys(path, |_| true)
    }

    /// The same, passing over the top-level keys that are not `wanted`.
    pub(crate) fn load_keys(path: Option<&Path>, wanted: impl Fn(&str) -> bool) -> anyhow::Result<Self> {
        let source = Source::read(path.or(Some(Path::new(DEFAULT_FILE)).filter(|default| default.exists())))?;
        Ok(Self {
            keys: source.parse(wanted)?,
            source,
            #[cfg(feature = "mcp")]
            mcp: Default::default(),
        })
    }

    pub(crate) fn listen(&self) -> &str {
        self.keys.listen.as_ref().map_or("127.0.0.1:7070", |address| &address.0.0)
    }

    pub(crate) fn data_dir(&self) -> PathBuf {
        self.resolve(self.keys.data_dir.as_deref().unwrap_or(Path::new(".throughline")))
    }

    /// A path is relative to the file, so that every command finds the same one from any directory.
    fn resolve(&self, path: &Path) -> PathBuf {
        let in_home = path.strip_prefix("~").ok().and_then(|rest| Some(std::env::home_dir()?.join(rest)));
        in_home.unwrap_or_else(|| self.source.directory().join(path))
    }

    /// With twice the default and its last moments, the server is gone before a container's 10 s are up.
    pub(crate) fn shutdown_grace(&self) -> Duration {
        self.keys.shutdown_grace.as_ref().map_or(Duration::from_secs(4), |grace| grace.0.0)
    }

    pub(crate) fn server_options(&self) -> ServerOptions {
        let (Keys { allowed_origins, heartbeat, limits, .. }, default) = (&self.keys, ServerOptions::default());
        ServerOptions {
            allowed_origins: allowed_origins.iter().map(|origin| origin.0.clone()).collect(),
            heartbeat: heartbeat.as_ref().map_or(default.heartbeat, |period| period.0.0),
            request_body: limits.request_body.map_or(default.request_body, Size::get),
            request_memory: limits.request_memory.map_or(default.request_memory, Size::get),
            json_depth: limits.json_depth.map_or(default.json_depth, Count::get),
            graphql_depth: limits.graphql_depth.map_or(default.graphql_depth, Count::get),
            graphql_complexity: limits.graphql_complexity.map_or(default.graphql_complexity, Count::get),
            graphql_aliases: limits.graphql_aliases.map_or(default.graphql_aliases, Count::get),
            graphql_batch: limits.graphql_batch.map_or(default.graphql_batch, Count::get),
            graphql_subscriptions: limits.graphql_subscriptions.map_or(default.graphql_subscriptions, Count::get),
            graphql_waiting: limits.graphql_waiting.map_or(default.graphql_waiting, Count::get),
            graphql_init_timeout: limits
                .graphql_init_timeout
                .as_ref()
                .map_or(default.graphql_init_timeout, |period| period.0.0),
            ..default
        }
    }

    /// Sets the runtime's limits and timeouts.
    pub(crate) fn tune(&self, mut runtime: RuntimeBuilder) -> RuntimeBuilder {
        if let Some(timeout) = &self.keys.idle_timeout {
            runtime = runtime.idle_timeout(timeout.0.0);
        }
        if let Some(grace) = &self.keys.viewer_grace {
            runtime = runtime.viewer_grace(grace.0.0);
        }
        if let Some(retention) = &self.keys.retention {
            runtime = runtime.retention(retention.0.0);
        }
        let (set, default) = (&self.keys.limits, Limits::default());
        runtime.limits(Limits {
            connections: set.connections.map_or(default.connections, Count::get),
            connection_buffer: set.connection_buffer.map_or(default.connection_buffer, Size::get),
            running_conversations: set.running_conversations.map_or(default.running_conversations, Count::get),
            queued_messages: set.queued_messages.unwrap_or(default.queued_messages),
            queue_size: set.queue_size.map_or(default.queue_size, Size::get),
            reply_size: set.reply_size.map_or(default.reply_size, Size::get),
            sub_agent_depth: set.sub_agent_depth.map_or(default.sub_agent_depth, Count::get),
            messages_per_minute: set.messages_per_minute.map_or(default.messages_per_minute, NonZeroU32::get),
            tokens_per_day: set.tokens_per_day.map(NonZeroU64::get),
            attachment_size: set.attachment_size.map_or(default.attachment_size, Size::get),
            unsent_attachments: set.unsent_attachments.map_or(default.unsent_attachments, Size::get),
            tool_result: set.tool_result.map_or(default.tool_result, Size::get),
        })
    }
}
