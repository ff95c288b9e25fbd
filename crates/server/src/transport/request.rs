//! Reading an HTTP request's path and body.

use std::time::Duration;

use axum::{
    RequestPartsExt,
    body::{Body, HttpBody},
    extract::RawPathParams,
    http::request::Parts,
};
use futures_util::StreamExt;
use throughline_core::{JsonObject, Refusal, RefusalCode};
use tokio::time::timeout;

use crate::{Server, fields, share::Share};

/// Enough for the largest body over a slow mobile link.
const BODY_TIMEOUT: Duration = Duration::from_secs(120);
/// How long the rest of a refused body is read. Closing on a client that is still sending can destroy the refusal.
const LINGER: Duration = Duration::from_secs(2);

/// One of the route's own parameters. An application that nests the router may have one of that name, which comes first.
pub(super) async fn path_param<T: From<String>>(request: &mut Parts, wanted: &str) -> Result<T, Refusal> {
    let path =
        request.extract::<RawPathParams>().await.map_err(|fault| RefusalCode::Malformed.because(fault.body_text()))?;
    let (_, value) = path.iter().filter(|(name, _)| *name == wanted).last().expect("the route has this parameter");
    Ok(value.to_owned().into())
}

/// Reads a JSON object within the limits. An empty body counts as `{}`.
pub(super) async fn json_body(server: &Server, body: Body, share: &mut Share) -> Result<JsonObject, Refusal> {
    let body = read_body(body, server.options.request_body, share).await?;
    if body.is_empty() { Ok(JsonObject::new()) } else { fields::object(server.read_json(&body, share)?) }
}

pub(super) async fn read_body(body: Body, max_bytes: usize, share: &mut Share) -> Result<Vec<u8>, Refusal> {
    let (announced, mut chunks) = (body.size_hint().lower().try_into().unwrap_or(usize::MAX), body.into_data_stream());
    let mut make_room = |length| match length <= max_bytes {
        true => share.raise_to(length),
        false => {
            Err(RefusalCode::TooLarge.because(format!("the request's body is over the limit of {max_bytes} bytes")))
        }
    };
    let read = async {
        make_room(announced)?;
        let mut bytes = Vec::with_capacity(announced);
        while let Some(chunk) = chunks.next().await {
            let chunk = chunk.map_err(|_| RefusalCode::Malformed.because("the request's body broke off"))?;
            make_room(bytes.len() + chunk.len())?;
            bytes.extend_from_slice(&chunk);
        }
        Ok(bytes)
    };
    let too_slow = |_| RefusalCode::RequestTimeout.because("the request's body did not arrive in time");
    let outcome = timeout(BODY_TIMEOUT, read).await.map_err(too_slow)?;
    if outcome.is_err() {
        tokio::spawn(timeout(LINGER, async move { while let Some(Ok(_)) = chunks.next().await {} }));
    }
    outcome
}
