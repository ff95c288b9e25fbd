//! Commands over plain HTTP.

use std::{sync::Arc, time::Duration};

use axum::{
    RequestPartsExt, Router,
    body::{Body, HttpBody},
    extract::{RawPathParams, Request, State},
    http::{Method, StatusCode, Uri, header},
    response::{IntoResponse, Response},
    routing::{MethodFilter, on},
};
use futures_util::StreamExt;
use serde_json::Value;
use throughline_core::{JsonObject, Refusal, RefusalCode};
use tokio::time::timeout;

use crate::{
    Identity, ProblemResponse, Server,
    dispatch::{Answer, CommandName as Name},
};

/// Enough for the largest body over a slow mobile link.
const BODY_TIMEOUT: Duration = Duration::from_secs(120);
/// How long the rest of a refused body is read. Closing on a client that is still sending can destroy the refusal.
const LINGER: Duration = Duration::from_secs(2);

const ROUTES: [(MethodFilter, &str, Name); 16] = [
    (MethodFilter::POST, "/messages", Name::SendMessage),
    (MethodFilter::GET, "/me", Name::Me),
    (MethodFilter::GET, "/conversations", Name::Conversations),
    (MethodFilter::GET, "/conversations/{conversationId}", Name::Conversation),
    (MethodFilter::PATCH, "/conversations/{conversationId}", Name::Rename),
    (MethodFilter::DELETE, "/conversations/{conversationId}", Name::Delete),
    (MethodFilter::GET, "/conversations/{conversationId}/messages", Name::Messages),
    (MethodFilter::POST, "/conversations/{conversationId}/sync", Name::Sync),
    (MethodFilter::POST, "/conversations/{conversationId}/cancel", Name::Cancel),
    (MethodFilter::POST, "/conversations/{conversationId}/retry", Name::Retry),
    (MethodFilter::POST, "/conversations/{conversationId}/decisions", Name::Decisions),
    (MethodFilter::POST, "/conversations/{conversationId}/answers", Name::Answers),
    (MethodFilter::POST, "/conversations/{conversationId}/claims", Name::Claims),
    (MethodFilter::POST, "/conversations/{conversationId}/tool-results", Name::ToolResults),
    (MethodFilter::POST, "/conversations/{conversationId}/tool-progress", Name::ToolProgress),
    (MethodFilter::POST, "/conversations/{conversationId}/notify", Name::Notify),
];

pub(super) fn routes() -> Router<Arc<Server>> {
    ROUTES.into_iter().fold(Router::new(), |router, (method, path, name)| {
        router.route(path, on(method, move |server, identity, request| handle(name, server, identity, request)))
    })
}

async fn handle(
    name: Name,
    State(server): State<Arc<Server>>,
    identity: Identity,
    request: Request,
) -> Result<Response, ProblemResponse> {
    let (mut request, body) = request.into_parts();
    let path =
        request.extract::<RawPathParams>().await.map_err(|fault| RefusalCode::Malformed.because(fault.body_text()))?;
    let mut fields = match request.method {
        Method::GET | Method::HEAD => query_fields(&request.uri),
        _ => match read_body(body, server.options.request_body).await? {
            body if body.is_empty() => JsonObject::new(),
            body => server.read_fields(&body)?,
        },
    };
    // An application that nests the router may have path parameters of its own.
    fields.extend(path.iter().filter(|(name, _)| *name == "conversationId").map(|(name, id)| (name.into(), id.into())));
    Ok(server.execute(&identity.caller, name, fields).await?.into_response())
}

fn query_fields(uri: &Uri) -> JsonObject {
    let pairs = url::form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes());
    let typed = pairs.filter(|(_, value)| !value.is_empty()).map(|(name, value)| {
        let number = value.parse::<u64>().ok().filter(|_| name == "limit");
        (name.into_owned(), number.map_or_else(|| value.into(), Value::from))
    });
    typed.collect()
}

async fn read_body(body: Body, max_bytes: usize) -> Result<Vec<u8>, Refusal> {
    let (announced, mut chunks, mut bytes) = (body.size_hint().lower(), body.into_data_stream(), Vec::new());
    let read = async {
        while announced <= max_bytes as u64 && bytes.len() <= max_bytes {
            let Some(chunk) = chunks.next().await else { return Ok(true) };
            bytes.extend(chunk.map_err(|_| RefusalCode::Malformed.because("the request's body broke off"))?);
        }
        Ok(false)
    };
    let too_slow = |_| RefusalCode::RequestTimeout.because("the request's body did not arrive in time");
    if timeout(BODY_TIMEOUT, read).await.map_err(too_slow)?? {
        return Ok(bytes);
    }
    tokio::spawn(timeout(LINGER, async move { while let Some(Ok(_)) = chunks.next().await {} }));
    Err(RefusalCode::TooLarge.because(format!("the request's body is over the limit of {max_bytes} bytes")))
}

impl IntoResponse for Answer {
    fn into_response(self) -> Response {
        let headers = [(header::CONTENT_TYPE, "application/json"), (header::CACHE_CONTROL, "no-store")];
        match self.status {
            StatusCode::NO_CONTENT => self.status.into_response(),
            status => (status, headers, self.body).into_response(),
        }
    }
}
