//! Who is calling.

mod jwks;
mod jwt;

use std::{sync::Arc, time::SystemTime};

use async_trait::async_trait;
use axum::{
    extract::FromRequestParts,
    http::{HeaderMap, header, request::Parts},
};
use throughline_core::Refusal;
use throughline_runtime::Caller;

pub use self::jwt::{AuthError, JwtAuth};
use crate::{ProblemResponse, Server};

/// Verifies callers. [`JwtAuth`] is one way, and an application's own sessions can be another.
#[async_trait]
pub trait Authenticate: Send + Sync + 'static {
    /// Says who the caller is, or refuses with `unauthorized`.
    async fn authenticate(&self, credentials: Credentials<'_>) -> Result<Identity, Refusal>;
}

/// What a caller has presented.
#[derive(Clone, Copy)]
pub struct Credentials<'a> {
    /// From a socket protocol's place for it, or else from `Authorization: Bearer`.
    pub token: Option<&'a str>,
    /// The request's headers, for cookies.
    pub headers: &'a HeaderMap,
}

/// A verified caller.
#[derive(Clone, Debug, PartialEq)]
pub struct Identity {
    /// Who they are.
    pub caller: Caller,
    /// When their live connections end.
    pub expires_at: Option<SystemTime>,
}

impl Server {
    pub(crate) async fn identify(&self, headers: &HeaderMap, socket_token: Option<&str>) -> Result<Identity, Refusal> {
        let bearer = || {
            let (scheme, token) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
            scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
        };
        self.auth.authenticate(Credentials { token: socket_token.or_else(bearer), headers }).await
    }
}

impl FromRequestParts<Arc<Server>> for Identity {
    type Rejection = ProblemResponse;

    async fn from_request_parts(request: &mut Parts, server: &Arc<Server>) -> Result<Self, ProblemResponse> {
        Ok(server.identify(&request.headers, None).await?)
    }
}
