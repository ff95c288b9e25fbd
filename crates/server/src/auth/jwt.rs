//! JSON Web Tokens, signed with a shared secret or with keys from a JWKS.

use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use axum::http::{HeaderMap, header};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use cookie::Cookie;
use jsonwebtoken::{Algorithm, DecodingKey, EncodingKey, Header, Validation, errors::ErrorKind};
use serde_json::json;
use throughline_core::{JsonObject, Refusal, RefusalCode, parse_json};
use throughline_runtime::Caller;

use super::{Authenticate, Credentials, Identity, jwks::Jwks};

const MIN_SECRET_BYTES: usize = 32;
const MAX_HEADER_DEPTH: usize = 8;
const MAX_USER_BYTES: usize = 512;
/// How far ahead an issuer's clock may be, for `nbf`. There is none for `exp`.
const CLOCK_SKEW_SECONDS: u64 = 10;

/// Verifies JWTs. A token's `sub` is the user, and it must have an `exp`.
pub struct JwtAuth {
    keys: Keys,
    issuer: Option<String>,
    audience: Option<String>,
    cookie: Option<String>,
}

enum Keys {
    Secret(DecodingKey, EncodingKey),
    Published(Jwks),
}

/// Why tokens cannot be verified or made as asked.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum AuthError {
    /// The secret could be guessed.
    #[error("the secret has {0} bytes, and needs at least {MIN_SECRET_BYTES}")]
    ShortSecret(usize),
    /// The keys cannot be had.
    #[error("the JWKS cannot be used: {0}")]
    Jwks(String),
    /// Only the identity provider has the private keys.
    #[error("tokens come from the identity provider at `jwks_url`, so none can be made here")]
    CannotSign,
    /// The user's id is one that a token may not have.
    #[error("a user's id must be a string of 1 to {MAX_USER_BYTES} bytes with no control characters")]
    InvalidUser,
}

impl JwtAuth {
    /// Accepts HS256 tokens that are signed with `secret`.
    pub fn hs256(secret: &str) -> Result<Self, AuthError> {
        let bytes = secret.as_bytes();
        let keys = DecodingKey::from_secret(bytes).ok().zip(EncodingKey::from_secret(bytes).ok());
        let keys = keys.filter(|_| bytes.len() >= MIN_SECRET_BYTES).ok_or(AuthError::ShortSecret(bytes.len()))?;
        Ok(Self { keys: Keys::Secret(keys.0, keys.1), issuer: None, audience: None, cookie: None })
    }

    /// Accepts tokens that are signed with a key published at `url`.
    ///
    /// A provider signs for all its customers with the same keys, so the issuer and audience are required.
    pub fn jwks(url: &str, issuer: impl Into<String>, audience: impl Into<String>) -> Result<Self, AuthError> {
        let keys = Keys::Published(Jwks::new(url)?);
        Ok(Self { keys, issuer: Some(issuer.into()), audience: Some(audience.into()), cookie: None })
    }

    /// Requires this `iss`.
    pub fn issuer(self, issuer: impl Into<String>) -> Self {
        Self { issuer: Some(issuer.into()), ..self }
    }

    /// Requires this `aud`.
    pub fn audience(self, audience: impl Into<String>) -> Self {
        Self { audience: Some(audience.into()), ..self }
    }

    /// Also reads the token from this cookie, as a browser's `EventSource` needs.
    pub fn cookie(self, name: impl Into<String>) -> Self {
        Self { cookie: Some(name.into()), ..self }
    }

    /// Makes a token that this value accepts.
    pub fn sign(&self, user: &str, lifetime: Duration) -> Result<String, AuthError> {
        let Keys::Secret(_, key) = &self.keys else { return Err(AuthError::CannotSign) };
        let expiry = jsonwebtoken::get_current_timestamp().saturating_add(lifetime.as_secs());
        let mut claims = json!({ "sub": check_user(Some(user))?, "exp": expiry });
        for (claim, value) in self.expected() {
            claims[claim] = json!(value);
        }
        jsonwebtoken::encode(&Header::new(Algorithm::HS256), &claims, key).map_err(|_| AuthError::CannotSign)
    }

    /// Fetches the published keys, if that is where they come from, to see that they can be had.
    pub async fn check(&self) -> Result<(), AuthError> {
        match &self.keys {
            Keys::Secret(..) => Ok(()),
            Keys::Published(jwks) => jwks.fetch().await.map(drop),
        }
    }

    fn expected(&self) -> impl Iterator<Item = (&'static str, &String)> {
        [("iss", &self.issuer), ("aud", &self.audience)]
            .into_iter()
            .filter_map(|(claim, value)| Some((claim, value.as_ref()?)))
    }

    fn cookie_token(&self, headers: &HeaderMap) -> Option<String> {
        let name = self.cookie.as_deref()?;
        let lines = headers.get_all(header::COOKIE).iter().map(|line| String::from_utf8_lossy(line.as_bytes()));
        let cookie = lines.flat_map(Cookie::split_parse).flatten().find(|cookie| cookie.name() == name)?;
        Some(cookie.value_trimmed().to_owned())
    }

    fn decode(&self, token: &str, key: &DecodingKey, algorithm: Algorithm) -> Result<JsonObject, Refusal> {
        let mut rules = Validation::new(algorithm);
        (rules.leeway, rules.validate_nbf, rules.validate_aud) = (CLOCK_SKEW_SECONDS, true, self.audience.is_some());
        (rules.iss, rules.aud) =
            (self.issuer.clone().map(|one| [one].into()), self.audience.clone().map(|one| [one].into()));
        rules.required_spec_claims.extend(self.expected().map(|(claim, _)| claim.to_owned()));
        jsonwebtoken::decode(token, key, &rules).map(|decoded| decoded.claims).map_err(refusal)
    }
}

#[async_trait]
impl Authenticate for JwtAuth {
    async fn authenticate(&self, credentials: Credentials<'_>) -> Result<Identity, Refusal> {
        let token = credentials.token.map(str::to_owned).or_else(|| self.cookie_token(credentials.headers));
        let token = token.ok_or_else(|| unauthorized("no token was sent: use `Authorization: Bearer`"))?;
        // The header is parsed before anything has been verified, so it is screened like any other untrusted JSON.
        let header = BASE64_URL_SAFE_NO_PAD.decode(token.split('.').next().unwrap_or_default()).unwrap_or_default();
        parse_json(&header, MAX_HEADER_DEPTH).map_err(|_| refusal(ErrorKind::InvalidToken.into()))?;
        let claims = match &self.keys {
            Keys::Secret(key, _) => self.decode(&token, key, Algorithm::HS256)?,
            Keys::Published(jwks) => {
                let header = jsonwebtoken::decode_header(&token).map_err(refusal)?;
                self.decode(&token, &jwks.key_for(&header).await?, header.alg)?
            }
        };
        let user = check_user(claims.get("sub").and_then(|user| user.as_str()));
        let user = user.map_err(|fault| unauthorized(format!("the token's `sub` is invalid: {fault}")))?.into();
        let expiry = claims.get("exp").and_then(|seconds| Duration::try_from_secs_f64(seconds.as_f64()?).ok());
        let expires_at = expiry.and_then(|expiry| SystemTime::UNIX_EPOCH.checked_add(expiry));
        if expires_at.is_some_and(|expires_at| expires_at <= SystemTime::now()) {
            return Err(refusal(ErrorKind::ExpiredSignature.into()));
        }
        Ok(Identity { caller: Caller { user, claims: claims.into() }, expires_at })
    }
}

fn check_user(user: Option<&str>) -> Result<&str, AuthError> {
    let is_valid = |user: &&str| (1..=MAX_USER_BYTES).contains(&user.len()) && !user.contains(char::is_control);
    user.filter(is_valid).ok_or(AuthError::InvalidUser)
}

fn refusal(error: jsonwebtoken::errors::Error) -> Refusal {
    match error.kind() {
        ErrorKind::ExpiredSignature => unauthorized("the token has expired"),
        ErrorKind::ImmatureSignature => unauthorized("the token is not valid yet"),
        ErrorKind::InvalidSignature => unauthorized("the token's signature is wrong"),
        ErrorKind::InvalidAlgorithm => unauthorized("the token is signed with an algorithm that is not accepted"),
        ErrorKind::InvalidIssuer => unauthorized("the token's `iss` is not the configured issuer"),
        ErrorKind::InvalidAudience => unauthorized("the token's `aud` is not the configured audience"),
        ErrorKind::MissingRequiredClaim(claim) => unauthorized(format!("the token has no valid `{claim}`")),
        _ => unauthorized("the token is not a valid JWT"),
    }
}

pub(super) fn unauthorized(detail: impl Into<String>) -> Refusal {
    RefusalCode::Unauthorized.because(detail)
}
