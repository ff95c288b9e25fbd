//! Logs, on standard error.

use std::{
    io::{IsTerminal, stderr},
    str::FromStr,
};

use anyhow::Context;
use tracing_subscriber::{
    Layer, Registry,
    filter::{LevelFilter, Targets},
    fmt,
    prelude::*,
};

/// The libraries log addresses with their keys, and messages with their text. The spans of `gen_ai` are for traces.
/// A failed export is still logged, by `opentelemetry_sdk`.
const SILENT: [&str; 4] = ["rmcp", "async_nats", "opentelemetry-", "gen_ai"];

/// What else hears of spans, besides the log.
pub(crate) type SpanExport = Box<dyn Layer<Registry> + Send + Sync>;

#[derive(Clone, Copy, Default)]
pub(crate) enum LogFormat {
    #[default]
    Text,
    Json,
}

impl FromStr for LogFormat {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match &*text.to_ascii_lowercase() {
            "text" => Ok(Self::Text),
            "json" => Ok(Self::Json),
            _ => Err("it must be \"text\" or \"json\""),
        }
    }
}

pub(crate) fn start(format: LogFormat, export: Option<SpanExport>) -> anyhow::Result<()> {
    let filter = std::env::var("RUST_LOG").ok().filter(|filter| !filter.is_empty());
    let filter: Targets = filter.as_deref().unwrap_or("warn,throughline=info").parse().context("RUST_LOG")?;
    // The longest target wins, so one that `RUST_LOG` names inside these is turned off too.
    let named = filter.iter().map(|(target, _)| target).filter(|named| SILENT.iter().any(|own| named.starts_with(own)));
    let filter = filter.clone().with_targets(named.chain(SILENT).map(|target| (target, LevelFilter::OFF)));
    let lines = fmt::layer().with_writer(stderr).with_target(false);
    let lines = match format {
        LogFormat::Text => lines.with_ansi(stderr().is_terminal()).boxed(),
        LogFormat::Json => lines.json().flatten_event(true).with_span_list(false).boxed(),
    };
    // A filter for each layer has a cost for each token, so only an export gets them.
    let layers = match export {
        Some(export) => export.and_then(lines.with_filter(filter)).boxed(),
        None => lines.and_then(filter).boxed(),
    };
    tracing_subscriber::registry().with(layers).init();

    // A formatted panic message can quote a user's text, so only a literal one is logged.
    std::panic::set_hook(Box::new(|panic| {
        let cause = panic.payload().downcast_ref::<&str>();
        tracing::error!(at = panic.location().map(tracing::field::display), cause, "panic");
    }));
    Ok(())
}
