//! Sending the spans of runs, model calls and tools to an OpenTelemetry collector.

use std::{str::FromStr, time::Duration};

use opentelemetry::trace::TracerProvider;
use opentelemetry_otlp::{SpanExporter, WithExportConfig, WithHttpConfig};
use opentelemetry_sdk::{Resource, trace::SdkTracerProvider};
use reqwest::{Url, blocking::ClientBuilder};
use tokio::task::block_in_place;
use tracing_subscriber::{
    Layer,
    filter::{LevelFilter, Targets},
};

use crate::logging::SpanExport;

const EXPORT_TIMEOUT: Duration = Duration::from_secs(10);
/// How long a collector can hold up a shutdown.
const LAST_EXPORT: Duration = Duration::from_millis(500);

/// Where spans are posted, as OTLP over HTTP.
pub(crate) struct Collector(Url);

impl FromStr for Collector {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let mut url = url.ok_or("it must be a URL such as http://127.0.0.1:4318")?;
        let base = url.path().trim_end_matches('/').trim_suffix("/v1/traces");
        url.set_path(&format!("{base}/v1/traces"));
        Ok(Self(url))
    }
}

/// Sends in batches, from a thread of its own, and what is left when it is dropped.
pub(crate) struct Traces(SdkTracerProvider);

impl Traces {
    pub(crate) fn start(Collector(url): &Collector) -> anyhow::Result<Self> {
        let client = ClientBuilder::from(throughline::model::http_client(url)).timeout(EXPORT_TIMEOUT);
        let client = block_in_place(|| client.build())?;
        let exporter = SpanExporter::builder().with_http().with_http_client(client).with_endpoint(url.as_str());
        let service = std::env::var("OTEL_SERVICE_NAME").unwrap_or_else(|_| "throughline".into());
        let provider =
            SdkTracerProvider::builder().with_resource(Resource::builder().with_service_name(service).build());
        Ok(Self(provider.with_batch_exporter(exporter.build()?).build()))
    }

    pub(crate) fn export(&self) -> SpanExport {
        let layer = tracing_opentelemetry::layer().with_tracer(self.0.tracer("throughline"));
        let bare = layer.with_location(false).with_threads(false).with_target(false).with_tracked_inactivity(false);
        bare.with_filter(Targets::new().with_target("gen_ai", LevelFilter::INFO)).boxed()
    }
}

impl Drop for Traces {
    fn drop(&mut self) {
        _ = self.0.shutdown_with_timeout(LAST_EXPORT);
    }
}
