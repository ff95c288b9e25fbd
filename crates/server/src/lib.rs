//! A [`Runtime`] behind an axum [`Router`]: authentication, commands, and one module for each transport.

mod auth;
mod commands;
mod fields;
mod live;
mod merge;
mod openapi;
mod origin;
mod problem;
mod share;
mod transport;

use std::{sync::Arc, time::Duration};

use axum::{
    Router,
    extract::State,
    http::{StatusCode, header},
    routing::get,
};
use throughline_core::RefusalCode;
use throughline_runtime::Runtime;

pub use self::{
    auth::{AuthError, Authenticate, Credentials, Identity, JwtAuth},
    origin::{InvalidOrigin, Origin},
    problem::ProblemResponse,
};

/// The HTTP face of a runtime.
pub struct Server {
    runtime: Runtime,
    auth: Box<dyn Authenticate>,
    options: ServerOptions,
    ledger: share::Ledger,
}

/// How a [`Server`] treats its clients.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ServerOptions {
    /// The origins whose pages may call the server, besides its own.
    pub allowed_origins: Vec<Origin>,
    /// How often a live connection gets a heartbeat.
    pub heartbeat: Duration,
    /// The largest request body or WebSocket message, in bytes.
    pub request_body: usize,
    /// How much memory one user's large requests may take together, with their parsed JSON and their unread answers.
    pub request_memory: usize,
    /// How deeply a request's JSON may nest. The parser's own limit, 127, holds above this.
    pub json_depth: usize,
    /// How deeply a GraphQL document's brackets, and its selections through their fragments, may nest.
    pub graphql_depth: usize,
    /// How many selections a GraphQL document may have, with its fragments expanded.
    pub graphql_complexity: usize,
    /// Under how many names a GraphQL selection may repeat one value.
    pub graphql_aliases: usize,
    /// How many root fields, and so commands, one GraphQL operation may have.
    pub graphql_batch: usize,
    /// How many subscriptions one GraphQL socket may hold.
    pub graphql_subscriptions: usize,
    /// How many GraphQL sockets may wait to send their token. Past it, the oldest is dropped.
    pub graphql_waiting: usize,
    /// How long a GraphQL socket has to send its token.
    pub graphql_init_timeout: Duration,
    /// Tells clients that a script gives the replies, and no model.
    pub tour: bool,
}

impl Default for ServerOptions {
    fn default() -> Self {
        Self {
            allowed_origins: Vec::new(),
            // Well inside the 60 s after which common proxies close a silent connection.
            heartbeat: Duration::from_secs(15),
            request_body: 4 << 20,
            request_memory: 128 << 20,
            json_depth: 64,
            graphql_depth: 32,
            graphql_complexity: 2048,
            graphql_aliases: 4,
            graphql_batch: 32,
            graphql_subscriptions: 16,
            graphql_waiting: 512,
            graphql_init_timeout: Duration::from_secs(10),
            tour: false,
        }
    }
}

impl Server {
    /// A server with the default options. There is none without authentication.
    pub fn new(runtime: Runtime, auth: impl Authenticate) -> Self {
        Self { runtime, auth: Box::new(auth), options: ServerOptions::default(), ledger: Arc::default() }
    }

    /// Replaces the options.
    pub fn options(self, options: ServerOptions) -> Self {
        Self { options, ..self }
    }

    /// The routes under `/v1`, with `/healthz`, `/readyz` and `/openapi.json`. It can be nested under any prefix.
    pub fn into_router(self) -> Router {
        let api = transport::router()
            .method_not_allowed_fallback(async || {
                ProblemResponse(RefusalCode::MethodNotAllowed.because("this route does not take that method"))
            })
            .fallback(async || ProblemResponse(RefusalCode::NotFound.because("there is no such route")));
        Router::new()
            .nest("/v1", origin::guard(api, self.options.allowed_origins.clone()))
            .route("/healthz", get(async || "ok\n"))
            .route("/readyz", get(ready))
            .route("/openapi.json", get(async || ([(header::CONTENT_TYPE, "application/json")], &**openapi::DOCUMENT)))
            .with_state(Arc::new(self))
    }
}

async fn ready(State(server): State<Arc<Server>>) -> (StatusCode, String) {
    match server.runtime.readiness() {
        Ok(()) => (StatusCode::OK, "ok\n".into()),
        Err(why) => (StatusCode::SERVICE_UNAVAILABLE, format!("{why}\n")),
    }
}
