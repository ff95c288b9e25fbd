//! Servers that are a URL, and the headers that tell them who calls.

use std::{collections::HashMap, sync::Arc, time::Duration};

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use reqwest::{
    Client, Url,
    header::{HeaderName, HeaderValue},
};
use rmcp::transport::{
    StreamableHttpClientTransport, common::client_side_sse::ExponentialBackoff,
    streamable_http_client::StreamableHttpClientTransportConfig,
};
use serde_json::Value;
use throughline_core::JsonObject;

use crate::{McpError, McpSettings};

/// Beside all that is not ASCII: what a header cannot hold, what is trimmed or split on the way, and the escape itself.
const ESCAPED: &AsciiSet = &CONTROLS.add(b' ').add(b',').add(b'%');
const RESERVED: [&str; 6] =
    ["accept", "connection", "content-length", "content-type", "last-event-id", "transfer-encoding"];

/// The headers that say who calls. Callers with the same ones share a session.
pub(crate) type Identity = Vec<(HeaderName, HeaderValue)>;

/// A server that speaks streamable HTTP.
#[derive(Clone)]
pub struct Endpoint {
    url: Url,
    headers: HashMap<HeaderName, HeaderValue>,
    user_header: Option<HeaderName>,
    claim_headers: Vec<(HeaderName, String)>,
}

impl Endpoint {
    /// A server at an `http` or `https` URL. Redirects are not followed.
    pub fn new(url: &str) -> Result<Self, McpError> {
        let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or_else(|| McpError::new("it must be a URL that begins with http:// or https://"))?;
        let user_header = Some(HeaderName::from_static("x-throughline-user"));
        Ok(Self { url, headers: HashMap::new(), user_header, claim_headers: Vec::new() })
    }

    /// Sends this header with every request.
    pub fn header(mut self, name: &str, value: &str) -> Result<Self, McpError> {
        let mut value = HeaderValue::try_from(value.trim())
            .map_err(|_| McpError(format!("the header `{name}` has a character that headers cannot hold")))?;
        value.set_sensitive(true);
        self.headers.insert(self.free_name(name)?, value);
        Ok(self)
    }

    /// Sends the verified user's id, percent-encoded, in this header or in none. The default is `X-Throughline-User`.
    pub fn user_header(mut self, name: Option<&str>) -> Result<Self, McpError> {
        self.user_header = None;
        self.user_header = name.map(|name| self.free_name(name)).transpose()?;
        Ok(self)
    }

    /// Sends a verified claim, percent-encoded, if the user's token has it: a string as it is, and any other as JSON.
    pub fn claim_header(mut self, name: &str, claim: impl Into<String>) -> Result<Self, McpError> {
        self.claim_headers.push((self.free_name(name)?, claim.into()));
        Ok(self)
    }

    fn free_name(&self, name: &str) -> Result<HeaderName, McpError> {
        let header = HeaderName::try_from(name).map_err(|_| McpError::new("a header's name is not valid"))?;
        let mut used = self.headers.keys().chain(&self.user_header).chain(self.claim_headers.iter().map(|it| &it.0));
        if RESERVED.contains(&header.as_str()) || header.as_str().starts_with("mcp-") {
            Err(McpError(format!("the header `{name}` is the protocol's own")))
        } else if used.any(|used| *used == header) {
            Err(McpError(format!("the header `{name}` is set twice")))
        } else {
            Ok(header)
        }
    }

    pub(crate) fn identity(&self, user: &str, claims: &JsonObject) -> Identity {
        let user = self.user_header.iter().map(|name| (name.clone(), encoded(user)));
        let claims = self.claim_headers.iter().filter_map(|(name, claim)| match claims.get(claim)? {
            Value::Null => None,
            Value::String(text) => Some((name.clone(), encoded(text))),
            other => Some((name.clone(), encoded(&other.to_string()))),
        });
        user.chain(claims).collect()
    }

    pub(crate) fn client(&self, settings: &McpSettings) -> Result<Client, McpError> {
        throughline_model::http_client(&self.url)
            // A connection that the server closes just as it is reused would leave a call's outcome unknown.
            .pool_idle_timeout(Duration::from_secs(1))
            // Nothing else ends a handshake that was given up on.
            .read_timeout(settings.timeout.saturating_add(settings.patience()))
            .build()
            .map_err(McpError::new)
    }

    pub(crate) fn transport(
        &self,
        client: Client,
        identity: &Identity,
        max_message: usize,
    ) -> StreamableHttpClientTransport<Client> {
        let mut config = StreamableHttpClientTransportConfig::with_uri(self.url.as_str())
            .custom_headers(self.headers.clone().into_iter().chain(identity.iter().cloned()).collect())
            .max_sse_event_size(max_message)
            .max_json_response_size(max_message)
            // The runtime bounds the calls. A queue here would put one behind another's slow tool.
            .max_concurrent_requests(usize::MAX)
            // It would send a call again.
            .reinit_on_expired_session(false);
        // A stream that breaks is resumed, which repeats no call, but not for so long that a dead server goes unseen.
        let mut resumption = ExponentialBackoff::default();
        (resumption.max_times, resumption.base_duration) = (Some(4), Duration::from_millis(250));
        config.retry_config = Arc::new(resumption);
        StreamableHttpClientTransport::with_client(client, config)
    }
}

fn encoded(text: &str) -> HeaderValue {
    HeaderValue::try_from(utf8_percent_encode(text, ESCAPED).to_string()).expect("it is visible ASCII")
}

#[cfg(test)]
mod tests {
    use percent_encoding::percent_decode;
    use proptest::{prelude::*, test_runner::RngSeed};

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn any_user_id_survives_a_header(id in "([ %,\r\n\t\x00\x7f20]|\\PC){0,20}") {
            let header = super::encoded(&id);
            prop_assert!(header.as_bytes().iter().all(u8::is_ascii_graphic));
            prop_assert_eq!(percent_decode(header.as_bytes()).decode_utf8().unwrap(), id.as_str());
        }
    }
}
