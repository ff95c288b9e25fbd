//! An identity provider's published keys, cached.

use std::{error::Error, time::Duration};

use jsonwebtoken::{
    Algorithm, AlgorithmFamily, DecodingKey, Header,
    jwk::{Jwk, KeyOperations, PublicKeyUse},
};
use parking_lot::RwLock;
use reqwest::{Client, Url};
use serde::Deserialize;
use serde_json::Value;
use throughline_core::{Refusal, RefusalCode};
use tokio::{sync::Mutex, time::Instant};

use super::{AuthError, jwt::unauthorized};

/// How long a key that the provider has withdrawn can still be accepted.
const MAX_AGE: Duration = Duration::from_secs(300);
/// Anyone can send a token with an unknown key, so that must not cause a fetch each time.
const MIN_FETCH_INTERVAL: Duration = Duration::from_secs(2);
const FETCH_TIMEOUT: Duration = Duration::from_secs(5);
/// Room for hundreds of keys with their certificates.
const MAX_SET_BYTES: usize = 1 << 20;

pub(super) struct Jwks {
    client: Client,
    url: Url,
    /// The keys, and when they were fetched.
    cache: RwLock<Option<(Vec<Key>, Instant)>>,
    /// When the last fetch ended. It is held during one, so that callers share it.
    last_fetch: Mutex<Option<Instant>>,
}

pub(super) struct Key {
    id: Option<String>,
    algorithm: Option<Algorithm>,
    key: DecodingKey,
}

impl Jwks {
    pub(super) fn new(url: &str) -> Result<Self, AuthError> {
        let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or_else(|| AuthError::Jwks("its address must begin with https:// or http://".into()))?;
        let client = throughline_model::http_client(&url).timeout(FETCH_TIMEOUT).build().map_err(failure)?;
        Ok(Self { client, url, cache: RwLock::default(), last_fetch: Mutex::default() })
    }

    pub(super) async fn key_for(&self, header: &Header) -> Result<DecodingKey, Refusal> {
        let last_fetch = match self.cached(header) {
            Some((Some(key), age)) if age < MAX_AGE => return Ok(key),
            // While one caller waits for a provider that may be down, the others go on with the old keys.
            Some((Some(key), _)) => match self.last_fetch.try_lock() {
                Ok(last_fetch) => last_fetch,
                Err(_) => return Ok(key),
            },
            _ => self.last_fetch.lock().await,
        };
        self.refresh(last_fetch).await;
        let unavailable = || RefusalCode::Unavailable.because("the identity provider's keys cannot be fetched");
        let (key, _) = self.cached(header).ok_or_else(unavailable)?;
        key.ok_or_else(|| unauthorized("the token is not signed with one of the identity provider's keys"))
    }

    pub(super) async fn fetch(&self) -> Result<Vec<Key>, AuthError> {
        #[derive(Deserialize)]
        struct KeySet {
            keys: Vec<Value>,
        }
        let response = self.client.get(self.url.clone()).send().await.map_err(failure)?;
        if !response.status().is_success() {
            return Err(AuthError::Jwks(format!("its address answers with HTTP {}", response.status())));
        }
        let mut body = Vec::new();
        throughline_model::read_body(response, MAX_SET_BYTES, &mut body).await.map_err(failure)?;
        if body.len() > MAX_SET_BYTES {
            return Err(AuthError::Jwks(format!("it is over the limit of {MAX_SET_BYTES} bytes")));
        }
        let set: KeySet =
            serde_json::from_slice(&body).map_err(|error| AuthError::Jwks(format!("it is not a key set: {error}")))?;
        // A set may hold kinds of key that mean nothing here.
        let keys = Vec::from_iter(set.keys.iter().filter_map(Key::parse));
        if keys.is_empty() { Err(AuthError::Jwks("it holds no public signing key".into())) } else { Ok(keys) }
    }

    async fn refresh(&self, mut last_fetch: tokio::sync::MutexGuard<'_, Option<Instant>>) {
        if last_fetch.is_some_and(|ended| ended.elapsed() < MIN_FETCH_INTERVAL) {
            return;
        }
        // Set first too, since a caller that hangs up drops this in the middle.
        *last_fetch = Some(Instant::now());
        match self.fetch().await {
            Ok(keys) => *self.cache.write() = Some((keys, Instant::now())),
            Err(error) => tracing::warn!(%error, "the keys were not refreshed"),
        }
        *last_fetch = Some(Instant::now());
    }

    /// The token's key if it is known, with the cache's age. It is `None` before the first fetch.
    fn cached(&self, header: &Header) -> Option<(Option<DecodingKey>, Duration)> {
        let cache = self.cache.read();
        let (keys, fetched) = cache.as_ref()?;
        Some((keys.iter().find(|key| key.fits(header)).map(|key| key.key.clone()), fetched.elapsed()))
    }
}

impl Key {
    fn parse(json: &Value) -> Option<Self> {
        let jwk = Jwk::deserialize(json).ok()?;
        let key = DecodingKey::from_jwk(&jwk).ok()?;
        // A published secret would let anyone sign.
        let signs = key.family() != AlgorithmFamily::Hmac
            && jwk.common.public_key_use != Some(PublicKeyUse::Encryption)
            && jwk.common.key_operations.is_none_or(|operations| operations.contains(&KeyOperations::Verify));
        let algorithm = json.get("alg").map(Algorithm::deserialize).transpose().ok()?;
        signs.then_some(Self { id: jwk.common.key_id, algorithm, key })
    }

    /// The key decides the algorithm, and the token only picks among those that the key allows.
    fn fits(&self, header: &Header) -> bool {
        (header.kid.is_none() || header.kid == self.id)
            && self.key.family().algorithms().contains(&header.alg)
            && self.algorithm.is_none_or(|algorithm| algorithm == header.alg)
    }
}

fn failure(error: reqwest::Error) -> AuthError {
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn Error), |&error| error.source());
    AuthError::Jwks(Vec::from_iter(causes.map(ToString::to_string)).join(": "))
}
