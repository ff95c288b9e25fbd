//! `[models.NAME]`, and the model that the command line names.

use std::{collections::BTreeMap, sync::Arc};

use anyhow::anyhow;
use serde::Deserialize;
use throughline::{
    JsonObject,
    model::{FileKind, Model, ModelSettings, Provider, Reasoning},
};
use toml::Spanned;

use super::{
    Config,
    values::{Parsed, Period, Size},
};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ModelTable {
    provider: Option<Parsed<Provider>>,
    name: Option<Spanned<String>>,
    base_url: Option<Spanned<String>>,
    api_key: Option<Spanned<String>>,
    #[serde(default)]
    headers: BTreeMap<String, String>,
    retries: Option<u32>,
    timeout: Option<Parsed<Period>>,
    idle_timeout: Option<Parsed<Period>>,
    reply_timeout: Option<Parsed<Period>>,
    temperature: Option<Spanned<f64>>,
    top_p: Option<Spanned<f64>>,
    max_output_tokens: Option<Spanned<u32>>,
    #[serde(default)]
    stop: Vec<String>,
    reasoning: Option<Spanned<toml::Value>>,
    attachments: Option<Vec<Parsed<FileKind>>>,
    attached_text: Option<Size>,
    #[serde(default)]
    extra_body: JsonObject,
}

pub(crate) struct Models {
    pub(super) named: BTreeMap<String, Arc<dyn Model>>,
    pub(super) from_command_line: Option<Arc<dyn Model>>,
}

impl Models {
    pub(crate) fn iter(&self) -> impl Iterator<Item = (&str, &Arc<dyn Model>)> {
        let named = self.named.iter().map(|(name, model)| (name.as_str(), model));
        named.chain(self.from_command_line.iter().map(|model| ("from --model", model)))
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.iter().next().is_none()
    }
}

impl Config {
    pub(crate) fn models(&self, from_command_line: Option<ModelSettings>) -> anyhow::Result<Models> {
        let named = self.keys.models.iter().map(|(name, table)| Ok((name.get_ref().clone(), self.model(name, table)?)));
        let from_command_line = from_command_line.map(|settings| {
            self.limited(settings).connect().map_err(|fault| match fault.field {
                "base_url" => anyhow!("--base-url: {}", fault.message),
                _ => anyhow!("--model: {}", fault.message),
            })
        });
        Ok(Models { named: named.collect::<anyhow::Result<_>>()?, from_command_line: from_command_line.transpose()? })
    }

    fn model(&self, key: &Spanned<String>, table: &ModelTable) -> anyhow::Result<Arc<dyn Model>> {
        fn plain<T: Clone>(value: &Option<Spanned<T>>) -> Option<T> {
            value.as_ref().map(|value| value.get_ref().clone())
        }
        let fault = |field: &str, cause: &dyn std::fmt::Display| {
            self.source.fault_at(table.span_of(field).unwrap_or(key.span()), format!("models.{key}.{field}: {cause}"))
        };
        let provider = table.provider.map_or(Provider::OpenAiCompatible, |provider| provider.0);
        let default = self.limited(ModelSettings::new(provider, plain(&table.name).unwrap_or_else(|| key.to_string())));
        // Any server can speak chat completions, so OpenAI's key is not sent to one unasked.
        let usual_key = provider.key_from_environment().filter(|_| provider != Provider::OpenAiCompatible);
        let reasoning =
            plain(&table.reasoning).map(|value| value.as_str().map_or_else(|| value.to_string(), Into::into));
        let settings = ModelSettings {
            base_url: plain(&table.base_url),
            api_key: plain(&table.api_key).or(usual_key),
            headers: table.headers.clone().into_iter().collect(),
            retries: table.retries.unwrap_or(default.retries),
            timeout: table.timeout.map_or(default.timeout, |period| period.0.0),
            idle_timeout: table.idle_timeout.map_or(default.idle_timeout, |period| period.0.0),
            reply_timeout: table.reply_timeout.map_or(default.reply_timeout, |period| period.0.0),
            temperature: plain(&table.temperature),
            top_p: plain(&table.top_p),
            max_output_tokens: plain(&table.max_output_tokens),
            stop: table.stop.clone(),
            reasoning: reasoning
                .map(|text| text.parse::<Reasoning>())
                .transpose()
                .map_err(|cause| fault("reasoning", &cause))?,
            attachments: match &table.attachments {
                Some(kinds) => kinds.iter().map(|kind| kind.0).collect(),
                None => default.attachments.clone(),
            },
            attached_text_bytes: table.attached_text.map_or(default.attached_text_bytes, Size::get),
            extra_body: table.extra_body.clone(),
            ..default
        };
        settings.connect().map_err(|error| fault(error.field, &error.message))
    }

    fn limited(&self, settings: ModelSettings) -> ModelSettings {
        let max_event_bytes = self.keys.limits.model_event.map_or(settings.max_event_bytes, Size::get);
        let max_stream_bytes = self.keys.limits.model_stream.map_or(settings.max_stream_bytes, Size::get);
        ModelSettings { max_event_bytes, max_stream_bytes, ..settings }
    }
}

impl ModelTable {
    fn span_of(&self, field: &str) -> Option<std::ops::Range<usize>> {
        match field {
            "name" => self.name.as_ref().map(Spanned::span),
            "base_url" => self.base_url.as_ref().map(Spanned::span),
            "api_key" => self.api_key.as_ref().map(Spanned::span),
            "temperature" => self.temperature.as_ref().map(Spanned::span),
            "top_p" => self.top_p.as_ref().map(Spanned::span),
            "max_output_tokens" => self.max_output_tokens.as_ref().map(Spanned::span),
            "reasoning" => self.reasoning.as_ref().map(Spanned::span),
            _ => None,
        }
    }
}
