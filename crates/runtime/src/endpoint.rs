//! An address of the application's, to which the server posts signed JSON.

use std::time::Duration;

use aws_lc_rs::hmac;
use base64::{Engine, prelude::BASE64_STANDARD};
use reqwest::{
    Client, RequestBuilder, Url,
    header::{CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue},
};

/// The least that the Standard Webhooks specification allows.
const MIN_KEY_BYTES: usize = 24;

/// Where an HTTP tool's calls or a webhook's notices go, and how the endpoint can tell that they come from this server.
pub struct HttpEndpoint {
    client: Client,
    url: Url,
    headers: HeaderMap,
    key: Option<hmac::Key>,
}

/// What is wrong with an endpoint's settings. It never quotes a value, which could be a secret.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct EndpointError(pub(crate) String);

impl HttpEndpoint {
    /// An endpoint at an `http` or `https` URL. Redirects are not followed.
    pub fn new(url: &str) -> Result<Self, EndpointError> {
        let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or_else(|| EndpointError("it must be a URL that begins with http:// or https://".into()))?;
        // A connection that the endpoint closes just as it is reused would leave a call's outcome unknown.
        let client = throughline_model::http_client(&url).pool_idle_timeout(Duration::from_secs(1)).build();
        let client = client.map_err(|error| EndpointError(error.to_string()))?;
        Ok(Self { client, url, headers: HeaderMap::new(), key: None })
    }

    /// Sends this header with each call.
    pub fn header(mut self, name: &str, value: &str) -> Result<Self, EndpointError> {
        let (Ok(header), Ok(mut value)) = (HeaderName::try_from(name), HeaderValue::try_from(value.trim())) else {
            return Err(EndpointError(format!("the header `{name}` has a character that headers cannot hold")));
        };
        value.set_sensitive(true);
        self.headers.insert(header, value);
        Ok(self)
    }

    /// Signs each call as a Standard Webhooks message. A secret is its own bytes, or base64 after `whsec_`, and
    /// must come to 24 bytes or more.
    pub fn sign_with(self, secret: &str) -> Result<Self, EndpointError> {
        let key = secret.strip_prefix("whsec_").map_or_else(|| Ok(secret.into()), |rest| BASE64_STANDARD.decode(rest));
        let key = key.map_err(|_| EndpointError("what follows `whsec_` must be base64".into()))?;
        if key.len() < MIN_KEY_BYTES {
            return Err(EndpointError(format!("the key has {} bytes, and needs at least {MIN_KEY_BYTES}", key.len())));
        }
        Ok(Self { key: Some(hmac::Key::new(hmac::HMAC_SHA256, &key)), ..self })
    }

    /// The request for one message. Each try at it has the same `id`.
    pub(crate) fn signed(&self, id: &str, body: String, now_millis: u64) -> RequestBuilder {
        let mut request = self.client.post(self.url.clone()).header(CONTENT_TYPE, "application/json");
        if let Some(key) = &self.key {
            let time = now_millis / 1000;
            let signature = BASE64_STANDARD.encode(hmac::sign(key, format!("{id}.{time}.{body}").as_bytes()));
            request = request.header("webhook-id", id).header("webhook-timestamp", time);
            request = request.header("webhook-signature", format!("v1,{signature}"));
        }
        request.header("idempotency-key", id).headers(self.headers.clone()).body(body)
    }
}
