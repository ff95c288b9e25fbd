//! `[logs]`, `[metrics]` and `[traces]`.

use serde::Deserialize;

use super::{
    Config,
    values::{Address, Parsed},
};
use crate::logging::LogFormat;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct LogsTable {
    format: Option<Parsed<LogFormat>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct MetricsTable {
    listen: Parsed<Address>,
}

#[cfg(feature = "otlp")]
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct TracesTable {
    url: Parsed<crate::traces::Collector>,
}

impl Config {
    pub(crate) fn log_format(&self) -> LogFormat {
        self.keys.logs.format.map_or_default(|format| format.0)
    }

    pub(crate) fn metrics_address(&self) -> Option<&str> {
        self.keys.metrics.as_ref().map(|metrics| &*metrics.listen.0.0)
    }

    #[cfg(feature = "otlp")]
    pub(crate) fn collector(&self) -> Option<&crate::traces::Collector> {
        self.keys.traces.as_ref().map(|traces| &traces.url.0)
    }
}
