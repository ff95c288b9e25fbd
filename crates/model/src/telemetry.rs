//! What an attempt tells operators: a span under OpenTelemetry's GenAI conventions, and metrics. Neither holds any text.

use std::time::Duration;

use metrics::{counter, histogram};
use throughline_core::Usage;
use tokio::time::Instant;
use tracing::{Span, field::Empty};
use url::Url;

use crate::{ModelErrorKind, ModelSettings, Provider};

/// Follows one attempt.
pub(crate) struct CallWatch {
    span: Span,
    began: Instant,
    first_output: Option<Duration>,
    /// An attempt that is dropped before its end has none.
    pub(crate) outcome: Option<Result<(), ModelErrorKind>>,
}

impl CallWatch {
    pub(crate) fn begin(settings: &ModelSettings, url: &Url) -> Self {
        let (provider, operation) = match settings.provider {
            Provider::OpenAiCompatible | Provider::OpenAi => ("openai", "chat"),
            Provider::Anthropic => ("anthropic", "chat"),
            Provider::Gemini => ("gcp.gemini", "generate_content"),
        };
        let span = tracing::info_span!(
            target: "gen_ai",
            "chat",
            otel.name = format!("{operation} {}", settings.name),
            otel.kind = "client",
            otel.status_code = Empty,
            gen_ai.operation.name = operation,
            gen_ai.provider.name = provider,
            gen_ai.request.model = settings.name,
            gen_ai.request.max_tokens = settings.max_output_tokens.map(i64::from),
            gen_ai.request.temperature = settings.temperature,
            gen_ai.request.top_p = settings.top_p,
            gen_ai.usage.input_tokens = Empty,
            gen_ai.usage.output_tokens = Empty,
            server.address = url.host_str(),
            server.port = url.port_or_known_default().map(i64::from),
            error.type = Empty,
        );
        Self { span, began: Instant::now(), first_output: None, outcome: None }
    }

    pub(crate) fn see_output(&mut self) {
        self.first_output.get_or_insert_with(|| self.began.elapsed());
    }

    pub(crate) fn end(&self, model: &str, usage: Option<Usage>) {
        let outcome = match self.outcome {
            None => "cancelled",
            Some(Ok(())) => "completed",
            Some(Err(kind)) => {
                self.span.record("error.type", kind.code()).record("otel.status_code", "error");
                kind.code()
            }
        };
        let took = self.began.elapsed();
        tracing::debug!(model, outcome, millis = took.as_millis() as u64, "a model call ended");
        histogram!("throughline_model_seconds", "model" => model.to_owned(), "outcome" => outcome).record(took);
        if let Some(wait) = self.first_output {
            histogram!("throughline_model_first_output_seconds", "model" => model.to_owned()).record(wait);
        }
        let Some(Usage { input_tokens, output_tokens }) = usage else { return };
        for (kind, attribute, tokens) in [
            ("input", "gen_ai.usage.input_tokens", input_tokens),
            ("output", "gen_ai.usage.output_tokens", output_tokens),
        ] {
            // OpenTelemetry's integers are signed, and any other would be sent as a string.
            self.span.record(attribute, tokens.cast_signed());
            counter!("throughline_model_tokens_total", "model" => model.to_owned(), "type" => kind).increment(tokens);
        }
    }
}
