//! The chat page, built from `web/app` and embedded so that the binary needs no other file.

use axum::{
    Router,
    extract::Path,
    http::{StatusCode, header},
    response::{IntoResponse, Response},
    routing::get,
};
use rust_embed::Embed;

/// The page shows model and tool output, so it may load and call nothing but its own origin.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; font-src 'self'; \
                      connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

#[derive(Embed)]
#[folder = "page"]
struct Files;

/// The routes of the chat page. It expects a [`Server`](crate::Server)'s routes at the root of the same origin.
pub fn chat_page() -> Router {
    Router::new()
        .route("/", get(async || file("index.html")))
        .route("/c/{conversation}", get(async || file("index.html")))
        .route("/{name}", get(async |Path(name): Path<String>| file(&name)))
        .route("/assets/{name}", get(async |Path(name): Path<String>| file(&format!("assets/{name}"))))
}

fn file(path: &str) -> Response {
    let Some(file) = Files::get(path) else { return StatusCode::NOT_FOUND.into_response() };
    // An asset's name holds a hash of its content.
    let caching = if path.starts_with("assets/") { "public, max-age=31536000, immutable" } else { "no-cache" };
    let headers = [
        (header::CONTENT_TYPE, file.metadata.mimetype()),
        (header::CACHE_CONTROL, caching),
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "same-origin"),
    ];
    (headers, file.data).into_response()
}
