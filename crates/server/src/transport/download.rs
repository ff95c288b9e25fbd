//! An agent's file, as a download.

use std::sync::Arc;

use axum::{
    extract::{Request, State},
    response::{IntoResponse, Response},
};
use throughline_core::FileContent;
use url::form_urlencoded::byte_serialize;

use super::http::path_params;
use crate::{Identity, ProblemResponse, Server, fields};

pub(super) async fn file(
    State(server): State<Arc<Server>>,
    identity: Identity,
    request: Request,
) -> Result<Response, ProblemResponse> {
    let (mut request, _) = request.into_parts();
    let path = path_params(&mut request).await?;
    let mut fields = fields::query(&request.uri);
    fields.extend(path.iter().map(|(name, value)| (name.into(), value.into())));
    let id = fields::take(&mut fields, "conversationId")?;
    let FileContent { path, content } = server.runtime.file(&identity.caller, &id, fields::parse(fields)?).await?;

    let name = String::from_iter(byte_serialize(path.rsplit('/').next().unwrap_or_default().as_bytes()));
    let disposition = format!("attachment; filename*=UTF-8''{}", name.replace('+', "%20").replace('*', "%2A"));
    // A model wrote it, so whatever its name, no browser may run it as this origin.
    let headers = [
        ("content-type", "text/plain; charset=utf-8"),
        ("content-disposition", &disposition),
        ("content-security-policy", "sandbox; default-src 'none'"),
        ("x-content-type-options", "nosniff"),
        ("cache-control", "no-store"),
    ];
    Ok((headers, content).into_response())
}
