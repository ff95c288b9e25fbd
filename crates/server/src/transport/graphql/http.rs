//! GraphQL over HTTP: queries by GET or POST, and mutations by POST.

use std::sync::Arc;

use axum::{
    body::Body,
    extract::State,
    http::{HeaderMap, HeaderValue, StatusCode, Uri, header, request::Parts},
    response::{IntoResponse, Response},
};
use mime::Mime;
use serde_json::{Value, json};
use throughline_core::{JsonObject, Refusal, RefusalCode};

use super::{
    errors::Errors,
    lobby::Lobby,
    operation::{Operation, Request},
    websocket,
};
use crate::{ProblemResponse, Server, fields, share::Share, transport::request::json_body};

const GRAPHQL_RESPONSE: &str = "application/graphql-response+json";

/// Where a request's fields are.
enum Sent {
    InUrl(Uri),
    Posted(Body),
}

/// Takes a query in the URL, or a WebSocket's handshake.
pub(crate) async fn get(lobby: Lobby, State(server): State<Arc<Server>>, request: Parts) -> Response {
    let upgrade = request.headers.get(header::UPGRADE);
    if upgrade.is_some_and(|protocol| protocol.as_bytes().eq_ignore_ascii_case(b"websocket")) {
        return websocket::upgrade(server, lobby, request).into_response();
    }
    respond(&server, &request.headers, Sent::InUrl(request.uri)).await
}

pub(crate) async fn post(State(server): State<Arc<Server>>, headers: HeaderMap, body: Body) -> Response {
    respond(&server, &headers, Sent::Posted(body)).await
}

async fn read(server: &Server, sent: Sent, share: &mut Share) -> Result<JsonObject, Refusal> {
    let mut fields = match sent {
        Sent::Posted(body) => return json_body(server, body, share).await,
        Sent::InUrl(uri) => fields::query(&uri),
    };
    for name in ["variables", "extensions"] {
        if let Some(Value::String(json)) = fields.remove(name) {
            fields.insert(name.into(), server.read_json(json.as_bytes(), share)?);
        }
    }
    Ok(fields)
}

async fn respond(server: &Server, headers: &HeaderMap, sent: Sent) -> Response {
    let reads_any_status = prefers_graphql_response(headers);
    let answer = async {
        let caller = server.identify(headers, None).await?.caller;
        let (mut share, is_posted) = (server.share(&caller), matches!(sent, Sent::Posted(_)));
        let errors = match Request::read(read(server, sent, &mut share).await?)?.prepare(&server.options).await {
            Ok(Operation::Mutation(_)) if !is_posted => {
                return Err(RefusalCode::MethodNotAllowed.because("a mutation needs POST"));
            }
            Ok(Operation::Query(steps) | Operation::Mutation(steps)) => {
                let result = steps.run(server, &caller, &mut share).await;
                return Ok(share.until_sent(result).into_response());
            }
            Ok(Operation::Subscription(_)) => {
                RefusalCode::InvalidValue.because("a subscription needs a WebSocket").into()
            }
            Err(errors) => errors,
        };
        // A client that asks for plain JSON reads a document's errors only from a 200.
        let status = StatusCode::from_u16(errors.status()).ok().filter(|_| reads_any_status);
        Ok((status.unwrap_or(StatusCode::OK), body(errors)).into_response())
    };
    let mut response = answer.await.unwrap_or_else(refuse);
    let content_type = if reads_any_status { GRAPHQL_RESPONSE } else { "application/json" };
    for (name, value) in [(header::CONTENT_TYPE, content_type), (header::CACHE_CONTROL, "no-store")] {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

/// A client must name the newer type to get it, and give plain JSON no more weight.
fn prefers_graphql_response(headers: &HeaderMap) -> bool {
    let lines = headers.get_all(header::ACCEPT).iter().filter_map(|line| line.to_str().ok());
    let accepted = Vec::from_iter(lines.flat_map(|line| line.split(',')).flat_map(|kind| kind.trim().parse::<Mime>()));
    let weight = |wanted: &str| match accepted.iter().find(|kind| kind.essence_str() == wanted) {
        Some(kind) => kind.get_param("q").and_then(|weight| weight.as_str().parse().ok()).unwrap_or(1.0),
        None => 0.0_f32,
    };
    weight(GRAPHQL_RESPONSE) > 0.0 && weight(GRAPHQL_RESPONSE) >= weight("application/json")
}

/// The status and the headers of any other route's refusal, with GraphQL's body.
fn refuse(refusal: Refusal) -> Response {
    let mut response = ProblemResponse(refusal.clone()).into_response();
    if response.status() == StatusCode::METHOD_NOT_ALLOWED {
        response.headers_mut().insert(header::ALLOW, HeaderValue::from_static("POST"));
    }
    response.map(|_| body(refusal.into()).into())
}

fn body(errors: Errors) -> String {
    json!({ "errors": errors }).to_string()
}
