//! Commands over plain HTTP.

use std::sync::Arc;

use axum::{
    Router,
    extract::{Request, State},
    http::{Method, StatusCode, header},
    response::{IntoResponse, Response},
};

use super::request::{json_body, path_param};
use crate::{
    Identity, ProblemResponse, Server,
    commands::{Answer, COMMANDS, Command},
    fields,
};

pub(super) fn router() -> Router<Arc<Server>> {
    COMMANDS.iter().fold(Router::new(), |router, command| {
        let handler = |server, identity, request| carry_out(command, server, identity, request);
        router.route(command.path, super::handle(&command.method, handler))
    })
}

async fn carry_out(
    command: &Command,
    State(server): State<Arc<Server>>,
    identity: Identity,
    request: Request,
) -> Result<Response, ProblemResponse> {
    let (mut request, body) = request.into_parts();
    let mut share = server.share(&identity.caller);
    let mut fields = match request.method {
        Method::GET | Method::HEAD => fields::query(&request.uri),
        _ => json_body(&server, body, &mut share).await?,
    };
    if command.is_on_conversation() {
        fields.insert("conversationId".into(), path_param(&mut request, "conversationId").await?);
    }
    let Answer { status, body } = server.execute(&identity.caller, command.name, fields, &mut share).await?;
    let headers = [(header::CONTENT_TYPE, "application/json"), (header::CACHE_CONTROL, "no-store")];
    Ok(match status {
        StatusCode::NO_CONTENT => status.into_response(),
        _ => (status, headers, share.until_sent(body)).into_response(),
    })
}
