//! What names a hosted model, and how to call it.

use std::{fmt, sync::Arc, time::Duration};

use throughline_core::JsonObject;

use crate::{FileKind, Model, Provider, Reasoning, attempts::Retrying, formats, http};

/// A model behind an HTTP API. A sampling setting left at `None` is the provider's to choose.
#[derive(Clone, PartialEq)]
pub struct ModelSettings {
    /// The wire format.
    pub provider: Provider,
    /// The provider's name for the model.
    pub name: String,
    /// The API's address, if it is not the provider's own.
    pub base_url: Option<String>,
    /// The key. Only the provider's own address demands one.
    pub api_key: Option<String>,
    /// More request headers. They replace built-in ones of the same name, and are treated as secrets.
    pub headers: Vec<(String, String)>,
    /// Further attempts after a transient failure.
    pub retries: u32,
    /// How long an attempt may take to give its first output.
    pub timeout: Duration,
    /// How long a reply may then go without output. Keep-alives are not output.
    pub idle_timeout: Duration,
    /// How long an attempt may take in all.
    pub reply_timeout: Duration,
    /// The sampling temperature.
    pub temperature: Option<f64>,
    /// The nucleus sampling threshold.
    pub top_p: Option<f64>,
    /// The most tokens in one reply, reasoning included.
    pub max_output_tokens: Option<u32>,
    /// Texts that end the reply.
    pub stop: Vec<String>,
    /// How much the model should think.
    pub reasoning: Option<Reasoning>,
    /// The kinds of file that the model takes.
    pub attachments: Vec<FileKind>,
    /// The most bytes of text files in one message. They must fit the model's context.
    pub attached_text_bytes: usize,
    /// Merged into each request's JSON: objects merge, lists grow, `null` removes, and the rest replaces.
    pub extra_body: JsonObject,
    /// The largest event that the provider may send.
    pub max_event_bytes: usize,
    /// The most that it may send for one attempt, whether or not that is output.
    pub max_stream_bytes: usize,
}

/// A setting that cannot work.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct SettingsError {
    /// The config key at fault.
    pub field: &'static str,
    /// What is wrong with it.
    pub message: String,
}

impl SettingsError {
    pub(crate) fn new(field: &'static str, message: impl Into<String>) -> Self {
        Self { field, message: message.into() }
    }
}

impl ModelSettings {
    /// The defaults for this model. No environment variable is read.
    pub fn new(provider: Provider, name: impl Into<String>) -> Self {
        Self {
            provider,
            name: name.into(),
            base_url: None,
            api_key: None,
            headers: Vec::new(),
            retries: 2,
            // Reasoning can be hidden, and a local server may first have to load its weights.
            timeout: Duration::from_secs(300),
            // Some providers hold a call back until its arguments are whole.
            idle_timeout: Duration::from_secs(180),
            // Enough for 128,000 tokens at ten a second.
            reply_timeout: Duration::from_hours(4),
            temperature: None,
            top_p: None,
            max_output_tokens: None,
            stop: Vec::new(),
            reasoning: None,
            attachments: match provider {
                // llama.cpp, Ollama and vLLM read images in this format, but refuse a PDF.
                Provider::OpenAiCompatible => vec![FileKind::Image, FileKind::Text],
                Provider::OpenAi | Provider::Anthropic | Provider::Gemini => FileKind::ALL.into(),
            },
            // At three bytes a token, this leaves a fifth of a context of 128,000 tokens.
            attached_text_bytes: 300_000,
            extra_body: JsonObject::new(),
            // The last event of a Responses stream repeats the whole reply, the system prompt and the tools.
            max_event_bytes: 16 << 20,
            // Each token comes in an event of some 300 bytes.
            max_stream_bytes: 128 << 20,
        }
    }

    /// Checks the settings and gives the model, with its timeouts and retries. Nothing is sent yet.
    pub fn connect(self) -> Result<Arc<dyn Model>, SettingsError> {
        self.check()?;
        let retries = self.retries;
        let model = match self.provider {
            Provider::OpenAiCompatible => http::connect::<formats::Chat>(self),
            Provider::OpenAi => http::connect::<formats::Responses>(self),
            Provider::Anthropic => http::connect::<formats::Anthropic>(self),
            Provider::Gemini => http::connect::<formats::Gemini>(self),
        }?;
        Ok(Arc::new(Retrying { model, retries }))
    }

    fn check(&self) -> Result<(), SettingsError> {
        let within = |value: Option<f64>, most: f64| value.is_none_or(|value| (0.0..=most).contains(&value));
        let anthropic_budget = match (self.provider, self.reasoning) {
            (Provider::Anthropic, Some(Reasoning::Budget(tokens))) => Some(tokens),
            _ => None,
        };
        let budget_fits = anthropic_budget.zip(self.max_output_tokens).is_none_or(|(budget, most)| budget < most);
        let rules = [
            ("name", !self.name.trim().is_empty(), "must name a model"),
            ("timeout", !self.timeout.is_zero(), "must be more than zero"),
            ("idle_timeout", !self.idle_timeout.is_zero(), "must be more than zero"),
            ("reply_timeout", !self.reply_timeout.is_zero(), "must be more than zero"),
            ("temperature", within(self.temperature, f64::MAX), "must be 0 or more"),
            ("top_p", within(self.top_p, 1.0), "must be from 0 to 1"),
            ("max_output_tokens", self.max_output_tokens != Some(0), "must be more than zero"),
            ("max_event_bytes", self.max_event_bytes > 0, "must be more than zero"),
            ("max_stream_bytes", self.max_stream_bytes > 0, "must be more than zero"),
            ("stop", !self.stop.iter().any(String::is_empty), "must not hold an empty text"),
            ("stop", self.stop.is_empty() || self.provider != Provider::OpenAi, "is not part of the Responses API"),
            ("reasoning", anthropic_budget.is_none_or(|tokens| tokens >= 1024), "must be 1024 or more for anthropic"),
            ("reasoning", budget_fits, "must be less than `max_output_tokens` for anthropic"),
        ];
        match rules.into_iter().find(|(_, holds, _)| !holds) {
            Some((field, _, rule)) => Err(SettingsError::new(field, format!("`{field}` {rule}"))),
            None => Ok(()),
        }
    }
}

impl fmt::Debug for ModelSettings {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let origin = |url: &String| url::Url::parse(url).ok().map(|url| url.origin().ascii_serialization());
        formatter
            .debug_struct("ModelSettings")
            .field("provider", &self.provider)
            .field("name", &self.name)
            .field("base_url", &self.base_url.as_ref().and_then(origin))
            .field("api_key", &self.api_key.as_ref().map(|_| "[hidden]"))
            .field("headers", &self.headers.iter().map(|(name, _)| name).collect::<Vec<_>>())
            .field("retries", &self.retries)
            .field("timeout", &self.timeout)
            .field("idle_timeout", &self.idle_timeout)
            .field("reply_timeout", &self.reply_timeout)
            .field("temperature", &self.temperature)
            .field("top_p", &self.top_p)
            .field("max_output_tokens", &self.max_output_tokens)
            .field("stop", &self.stop)
            .field("reasoning", &self.reasoning)
            .field("attachments", &self.attachments)
            .field("attached_text_bytes", &self.attached_text_bytes)
            .field("extra_body", &self.extra_body.keys().collect::<Vec<_>>())
            .field("max_event_bytes", &self.max_event_bytes)
            .field("max_stream_bytes", &self.max_stream_bytes)
            .finish()
    }
}
