//! The transports. Each translates, and decides nothing.

mod http;
mod sse;
mod websocket;

use std::sync::Arc;

use axum::{Router, routing::get};

use crate::Server;

pub(crate) fn routes() -> Router<Arc<Server>> {
    http::routes().route("/events", get(sse::events)).route("/ws", get(websocket::upgrade))
}
