//! Where a model's requests go, and with which headers.

use std::sync::Arc;

use reqwest::{
    Response,
    header::{ACCEPT, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue},
};
use url::{Position, Url};

use super::{client::Transport, secrets::Secrets};
use crate::{ModelError, ModelSettings, SettingsError, formats::Format};

pub(super) struct Endpoint {
    pub(super) settings: ModelSettings,
    /// Marks opaque data as this model's. The same name on another host is another model.
    pub(super) identity: Arc<str>,
    pub(super) secrets: Secrets,
    pub(super) url: Url,
    headers: HeaderMap,
    transport: Transport,
}

impl Endpoint {
    pub(super) fn new<F: Format>(mut settings: ModelSettings) -> Result<Self, SettingsError> {
        settings.name = settings.name.trim().to_owned();
        settings.api_key = settings.api_key.map(|key| key.trim().to_owned()).filter(|key| !key.is_empty());
        if let Some(field) = [F::HISTORY, "stream"].into_iter().find(|field| settings.extra_body.contains_key(*field)) {
            return Err(SettingsError::new("extra_body", format!("`extra_body` must not set `{field}`")));
        }
        let base = base_url(&settings)?;
        Ok(Self {
            identity: format!("{}:{}@{}", settings.provider, settings.name, host(&base)).into(),
            secrets: Secrets::new(&settings, &base),
            headers: headers::<F>(&settings)?,
            transport: Transport::to(&base),
            url: F::url(base, &settings.name),
            settings,
        })
    }

    pub(super) async fn post(&self, body: Vec<u8>) -> Result<Response, ModelError> {
        let client = self.transport.client().map_err(|error| self.unanswered(error))?;
        let request = client.post(self.url.clone()).headers(self.headers.clone()).body(body);
        request.send().await.map_err(|error| self.unanswered(&error))
    }

    /// The address without its credentials and query.
    pub(super) fn address(&self) -> String {
        format!("{}://{}{}", self.url.scheme(), host(&self.url), self.url.path())
    }
}

fn host(url: &Url) -> &str {
    &url[Position::BeforeHost..Position::AfterPort]
}

fn base_url(settings: &ModelSettings) -> Result<Url, SettingsError> {
    let provider = settings.provider;
    let text = match (&settings.base_url, provider.default_base_url()) {
        (Some(text), _) => text,
        (None, Some(default)) if settings.api_key.is_some() => default,
        (None, Some(_)) => {
            let variables = provider.key_variables().join(" or ");
            return Err(SettingsError::new(
                "api_key",
                format!("{provider} needs a key: set {variables}, or `api_key`"),
            ));
        }
        (None, None) => {
            let rule = format!("{provider} needs a `base_url`, such as http://127.0.0.1:8080/v1");
            return Err(SettingsError::new("base_url", rule));
        }
    };
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or_else(|| SettingsError::new("base_url", "`base_url` must be a URL that starts with http:// or https://"))
}

fn headers<F: Format>(settings: &ModelSettings) -> Result<HeaderMap, SettingsError> {
    let secret = |text: &str| {
        let mut value = HeaderValue::from_str(text).ok().filter(|_| text.is_ascii())?;
        value.set_sensitive(true);
        Some(value)
    };
    let mut headers = HeaderMap::new();
    headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    headers.insert(ACCEPT, HeaderValue::from_static("text/event-stream"));
    for (name, value) in F::HEADERS {
        headers.insert(*name, HeaderValue::from_static(value));
    }
    if let Some(key) = &settings.api_key {
        let (name, prefix) = F::KEY_HEADER;
        let invalid = || SettingsError::new("api_key", "`api_key` must be printable ASCII on one line");
        headers.insert(name, secret(&format!("{prefix}{key}")).ok_or_else(invalid)?);
    }
    for (name, value) in &settings.headers {
        // A name that is not valid may be a whole header line, secret included.
        let name = HeaderName::try_from(name)
            .map_err(|_| SettingsError::new("headers", "`headers` holds a name that is not a valid header name"))?;
        let invalid =
            || SettingsError::new("headers", format!("the header `{name}` must be printable ASCII on one line"));
        let value = secret(value.trim()).ok_or_else(invalid)?;
        headers.insert(name, value);
    }
    Ok(headers)
}
