//! Sending the spans of runs, model calls and tools to an OpenTelemetry collector.

use std::{str::FromStr, time::Duration};

use opentelemetry::{Value, trace::TracerProvider};
use opentelemetry_otlp::{SpanExporter, WithExportConfig, WithHttpConfig};
use opentelemetry_sdk::{
    Resource,
    resource::{EnvResourceDetector, ResourceDetector},
    trace::SdkTracerProvider,
};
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
        // This moves a user and password from the URL to a header. The exporter would log them, and not send them.
        let request = client.post(url.clone()).build()?;
        let headers = request.headers().iter().map(|(name, value)| Ok((name.to_string(), value.to_str()?.to_owned())));
        let exporter = SpanExporter::builder()
            .with_http()
            .with_http_client(client)
            .with_endpoint(request.url().as_str())
            .with_headers(headers.collect::<anyhow::Result<_>>()?);
        let provider =
            SdkTracerProvider::builder().with_resource(Resource::builder().with_service_name(service_name()).build());
        Ok(Self(provider.with_batch_exporter(exporter.build()?).build()))
    }

    pub(crate) fn export(&self) -> SpanExport {
        let layer = tracing_opentelemetry::layer().with_tracer(self.0.tracer("throughline"));
        let bare = layer.with_location(false).with_threads(false).with_target(false).with_tracked_inactivity(false);
        bare.with_filter(Targets::new().with_target("gen_ai", LevelFilter::INFO)).boxed()
    }
}

/// In OpenTelemetry's order, with a default of our own.
fn service_name() -> Value {
    let named = std::env::var("OTEL_SERVICE_NAME").ok().filter(|name| !name.is_empty()).map(Value::from);
    named.or_else(|| EnvResourceDetector::new().detect().get(&"service.name".into())).unwrap_or("throughline".into())
}

impl Drop for Traces {
    fn drop(&mut self) {
        _ = self.0.shutdown_with_timeout(LAST_EXPORT);
    }
}
