//! An agent's file, as a download.

use std::sync::Arc;

use axum::{
    extract::{Request, State},
    response::{IntoResponse, Response},
};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use throughline_core::{FileContent, MediaType, Refusal};

use super::request::path_param;
use crate::{Identity, ProblemResponse, Server, fields, share::Share};

const ESCAPED_IN_NAMES: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_');

pub(super) async fn file(
    State(server): State<Arc<Server>>,
    identity: Identity,
    request: Request,
) -> Result<Response, ProblemResponse> {
    let (mut request, _) = request.into_parts();
    let mut fields = fields::query(&request.uri);
    for name in ["conversationId", "path"] {
        fields.insert(name.into(), path_param(&mut request, name).await?);
    }
    let id = fields::take(&mut fields, "conversationId")?;
    let FileContent { path, content } = server.runtime.file(&identity.caller, &id, fields::parse(fields)?).await?;
    let name = path.rsplit('/').next().unwrap_or_default();
    Ok(download(name, MediaType::Text, content.into(), server.share(&identity.caller))?)
}

/// A user or a model made it, so whatever its name and its bytes, no browser may run it as this origin.
pub(super) fn download(
    name: &str,
    media_type: MediaType,
    data: Vec<u8>,
    mut share: Share,
) -> Result<Response, Refusal> {
    share.add_answer(data.len())?;
    let disposition = format!("attachment; filename*=UTF-8''{}", utf8_percent_encode(name, ESCAPED_IN_NAMES));
    let headers = [
        ("content-type", if media_type == MediaType::Text { "text/plain; charset=utf-8" } else { media_type.as_str() }),
        ("content-disposition", &disposition),
        ("content-security-policy", "sandbox; default-src 'none'"),
        ("x-content-type-options", "nosniff"),
        ("cache-control", "no-store"),
    ];
    Ok((headers, share.until_sent(data)).into_response())
}
