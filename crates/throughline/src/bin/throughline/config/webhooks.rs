//! `[webhooks.NAME]`.

use std::collections::BTreeMap;

use serde::Deserialize;
use throughline::{EndpointError, HttpEndpoint, Webhook, WebhookEvent};
use toml::Spanned;

use super::{
    Config,
    values::{Parsed, Period},
};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct WebhookTable {
    url: Spanned<String>,
    secret: Spanned<String>,
    events: Option<Vec<WebhookEvent>>,
    timeout: Option<Parsed<Period>>,
    #[serde(default)]
    headers: BTreeMap<String, Spanned<String>>,
}

impl Config {
    pub(crate) fn webhooks(&self) -> anyhow::Result<Vec<(String, Webhook)>> {
        self.keys
            .webhooks
            .iter()
            .map(|(name, table)| Ok((name.to_string(), self.webhook(name.get_ref(), table)?)))
            .collect()
    }

    fn webhook(
        &self,
        name: &str,
        WebhookTable { url, secret, events, timeout, headers }: &WebhookTable,
    ) -> anyhow::Result<Webhook> {
        let fault = |key: &'static str, value| {
            move |cause: EndpointError| self.source.fault(value, format!("webhooks.{name}.{key}: {cause}"))
        };
        let mut endpoint = HttpEndpoint::new(url.get_ref()).map_err(fault("url", url))?;
        for (header, value) in headers {
            endpoint = endpoint.header(header, value.get_ref()).map_err(fault("headers", value))?;
        }
        let webhook = Webhook::new(endpoint, secret.get_ref()).map_err(fault("secret", secret))?;
        let webhook = events.iter().cloned().fold(webhook, Webhook::only);
        Ok(timeout.iter().map(|period| period.0.0).fold(webhook, Webhook::timeout))
    }
}
