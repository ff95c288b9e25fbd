//! The AI SDK's UI message stream, for `useChat`. All the replies of one turn are the steps of one assistant message.

mod chunks;
mod history;
mod parts;
mod passed_on;
mod request;
mod tool_part;

use std::sync::Arc;

use axum::{
    body::Body,
    extract::State,
    http::{HeaderValue, StatusCode, header, request::Parts},
    response::{IntoResponse, Response},
};
use schemars::JsonSchema;
use serde::Deserialize;
use throughline_core::{ListMessages, MessageId, Refusal, RefusalCode, Role};

use self::{
    chunks::Chunks,
    passed_on::Settled,
    request::{ChatRequest, Trigger, UiMessage},
};
use super::{
    request::{json_body, path_param},
    turn::{FileUrls, Place, Sent, Thread, follow},
};
use crate::{Identity, ProblemResponse, Server, fields, live::Live};

/// When the stream route has something to give.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(super) enum Replay {
    /// Also once the run has ended, for a client that may have missed its end.
    Always,
}

pub(super) async fn chat(
    State(server): State<Arc<Server>>,
    identity: Identity,
    body: Body,
) -> Result<Response, ProblemResponse> {
    let mut share = server.share(&identity.caller);
    let mut request: ChatRequest = fields::parse(json_body(&server, body, &mut share).await?)?;
    let (subject, previous) = request.take_subject()?;
    let message = (subject.role == Role::User).then(|| subject.as_sent()).transpose()?;
    let (mut thread, live) = Thread::watch(&server, &identity, "id", request.id).await?;
    let Some(mut message) = message else { return Ok(go_on(thread, live, &subject).await?) };

    let ChatRequest { agent, context, when_busy, trigger, message_id, .. } = request;
    let sent = Sent { agent, context, when_busy, ..Sent::default() };
    let turn = match thread.recognize(&message).await? {
        Some(known) if trigger == Trigger::RegenerateMessage => thread.retry(&known.id, sent).await?,
        Some(known) => {
            // An edit that changes nothing has still made the client drop the later turns.
            let is_resent = message_id.as_ref() == Some(&message.id)
                && thread.queued_run(&known.id).is_none()
                && thread.latest_turn().await?.as_ref() != Some(&known.id);
            match !is_resent && thread.repeats(&mut message, &known, &sent).await? {
                true => known.id.clone(),
                false => thread.send(message, Some(&known), sent).await?,
            }
        }
        None => {
            if let Some(previous) = previous {
                let responses = thread.responses(|call, wait| Ok(previous.response(call, wait)))?;
                // The message closes a prompt whose response is refused, which would otherwise block every send.
                _ = thread.respond(responses).await;
            }
            thread.send(message, None, sent).await?
        }
    };
    Ok(stream(thread, live, Chunks::new(&turn), turn, None))
}

pub(super) async fn resume(
    State(server): State<Arc<Server>>,
    identity: Identity,
    mut request: Parts,
) -> Result<Response, ProblemResponse> {
    let replay: Option<Replay> = fields::take(&mut fields::query(&request.uri), "replay")?;
    let id = path_param(&mut request, "conversationId").await?;
    let (mut thread, live) = Thread::watch(&server, &identity, "id", id).await?;
    if (thread.has_run() || replay.is_some())
        && let Some(turn) = thread.latest_turn().await?
    {
        return Ok(stream(thread, live, Chunks::new(&turn), turn, None));
    }
    Ok((StatusCode::NO_CONTENT, [(header::CACHE_CONTROL, "no-store")]).into_response())
}

pub(super) async fn messages(
    State(server): State<Arc<Server>>,
    identity: Identity,
    urls: FileUrls,
    mut request: Parts,
) -> Result<Response, ProblemResponse> {
    let query: ListMessages = fields::parse(fields::query(&request.uri))?;
    let thread = Thread::read(&server, &identity, path_param(&mut request, "conversationId").await?).await?;
    let page = serde_json::to_vec(&history::page(thread, query, &urls).await?).expect("a page is plain data");
    let mut share = server.share(&identity.caller);
    share.add_answer(page.len())?;
    let headers = [(header::CONTENT_TYPE, "application/json"), (header::CACHE_CONTROL, "no-store")];
    Ok((headers, share.until_sent(page)).into_response())
}

/// Takes the responses in an assistant's message, and goes on with that message from where the client has it.
async fn go_on(mut thread: Thread, live: Live, message: &UiMessage) -> Result<Response, Refusal> {
    let turn = match parts::turn_of(&message.id) {
        Some(named) => thread.load_turn(&named).await.map(|()| thread.index_of(&named).and(Some(named)))?,
        None => thread.latest_turn().await?,
    };
    let turn = turn.ok_or_else(|| RefusalCode::UnknownMessage.because("the chat has no such assistant's message"))?;
    let responses = thread.responses(|call, wait| Ok(message.response(call, wait)))?;
    let before = thread.session.run.prompts.clone();
    let taken = thread.respond(responses).await?;
    thread.load_turn(&turn).await?;

    let replies = &thread.session.messages[thread.index_of(&turn).map_or(0, |opening| opening + 1)..];
    let (after, rest) = message.split_at_saved(replies);
    let settled = Settled { taken: &taken, before: &before, now: &thread.session.run.prompts };
    let chunks = Chunks::continuing(&turn, message, rest).closing(settled.passed_on(message, replies));
    Ok(stream(thread, live, chunks, turn, after))
}

fn stream(thread: Thread, live: Live, chunks: Chunks, turn: MessageId, after: Option<MessageId>) -> Response {
    let mut response = follow(thread, live, Place { turn: Some(turn), after }, chunks);
    response.headers_mut().insert("x-vercel-ai-ui-message-stream", HeaderValue::from_static("v1"));
    response
}
