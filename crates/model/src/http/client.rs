//! The HTTP client for an address.

use std::{sync::LazyLock, time::Duration};

use reqwest::{Client, ClientBuilder, redirect::Policy};
use url::{Host, Url};

/// An address that swallows packets is then reported as unreachable, long before the model counts as slow.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
/// A shared HTTP/2 connection that has died would otherwise take the retries down with it.
const PING_INTERVAL: Duration = Duration::from_secs(30);

// Building a client reads the system's TLS roots, so these are shared, and wait for their first request.
static REMOTE: LazyLock<reqwest::Result<Client>> = LazyLock::new(|| builder().build());
static LOOPBACK_TLS: LazyLock<reqwest::Result<Client>> = LazyLock::new(|| builder().no_proxy().build());

pub(super) enum Transport {
    Shared(&'static LazyLock<reqwest::Result<Client>>),
    /// Plain HTTP, which needs no roots and works where there are none.
    Plain(reqwest::Result<Client>),
}

impl Transport {
    pub(super) fn to(url: &Url) -> Self {
        match (is_loopback(url), url.scheme()) {
            (_, "http") => Self::Plain(http_client(url).build()),
            (true, _) => Self::Shared(&LOOPBACK_TLS),
            (false, _) => Self::Shared(&REMOTE),
        }
    }

    pub(super) fn client(&self) -> Result<&Client, &reqwest::Error> {
        match self {
            Self::Shared(client) => client.as_ref(),
            Self::Plain(client) => client.as_ref(),
        }
    }
}

/// A client for one configured address, set up as those for models are. The runtime and the server use it too.
#[doc(hidden)]
pub fn http_client(url: &Url) -> ClientBuilder {
    let builder = if is_loopback(url) { builder().no_proxy() } else { builder() };
    if url.scheme() == "http" { builder.tls_certs_only([]) } else { builder }
}

fn builder() -> ClientBuilder {
    Client::builder()
        // A redirect would carry the key to an address that nobody configured.
        .redirect(Policy::none())
        .connect_timeout(CONNECT_TIMEOUT)
        .http2_keep_alive_interval(PING_INTERVAL)
        .user_agent(concat!("throughline/", env!("CARGO_PKG_VERSION")))
}

fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost" || name.ends_with(".localhost"),
        Some(Host::Ipv4(address)) => address.is_loopback() || address.is_unspecified(),
        Some(Host::Ipv6(address)) => address.to_canonical().is_loopback() || address.is_unspecified(),
        None => false,
    }
}
