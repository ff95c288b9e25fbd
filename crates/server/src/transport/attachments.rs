//! Attachments as plain bytes, which need no base64 and may be larger than a command.

use std::sync::Arc;

use axum::{
    Json,
    extract::{Request, State},
    http::StatusCode,
    response::{IntoResponse, Response},
};
use throughline_runtime::NewAttachment;

use super::{
    download::download,
    request::{path_param, read_body},
};
use crate::{Identity, ProblemResponse, Server, fields};

pub(super) async fn put(
    State(server): State<Arc<Server>>,
    identity: Identity,
    request: Request,
) -> Result<Response, ProblemResponse> {
    let (mut query, mut share) = (fields::query(request.uri()), server.share(&identity.caller));
    let upload = NewAttachment {
        data: read_body(request.into_body(), server.runtime.limits().attachment_size, &mut share).await?,
        name: fields::take(&mut query, "name")?,
        agent: fields::take(&mut query, "agent")?,
        conversation_id: fields::take(&mut query, "conversationId")?,
    };
    Ok((StatusCode::CREATED, Json(server.runtime.upload(&identity.caller, upload).await?)).into_response())
}

pub(super) async fn get(
    State(server): State<Arc<Server>>,
    identity: Identity,
    request: Request,
) -> Result<Response, ProblemResponse> {
    let id = path_param(&mut request.into_parts().0, "attachmentId").await?;
    let (about, data) = server.runtime.attachment(&identity.caller, &id).await?;
    Ok(download(&about.name, about.media_type, data, server.share(&identity.caller))?)
}
