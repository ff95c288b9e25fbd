//! AG-UI, for `HttpAgent`. One of its runs lasts until ours ends or waits for the client, so ours can span several.

mod events;
mod input;
mod interrupts;
mod messages;

use std::sync::Arc;

use axum::{body::Body, extract::State, response::Response};
use throughline_core::{MessageId, Refusal, RefusalCode};

use self::{events::Events, input::RunInput};
use super::{
    request::json_body,
    turn::{FileUrls, Place, Sent, Thread, follow, start_of_page},
};
use crate::{Identity, ProblemResponse, Server, fields};

pub(super) async fn run(
    State(server): State<Arc<Server>>,
    identity: Identity,
    urls: FileUrls,
    body: Body,
) -> Result<Response, ProblemResponse> {
    let mut share = server.share(&identity.caller);
    let mut input: RunInput = fields::parse(json_body(&server, body, &mut share).await?)?;
    let (mut thread, live) = Thread::watch(&server, &identity, "threadId", input.thread_id.clone()).await?;
    let place = take_input(&mut thread, &mut input).await?;
    // A client drops each message that a snapshot lacks.
    thread.load_until(|thread| start_of_page(&thread.session.messages, usize::MAX).is_some()).await?;
    Ok(follow(thread, live, place, Events::new(input, urls)))
}

/// Carries out what is new in the input, and says where the client's run picks up.
async fn take_input(thread: &mut Thread, input: &mut RunInput) -> Result<Place, Refusal> {
    let from_start = |turn: MessageId| Ok(Place { turn: Some(turn), after: None });
    if let Some(mut message) = input.last_user_message()? {
        let sent = input.take_sent()?;
        match thread.recognize(&message).await? {
            None => {
                if let Some(earlier) = input.user_message_before_last()
                    && thread.find(earlier).await?.is_none()
                {
                    let rule = "a run takes one new user message, and `messages` ends with more: join them, or send each in its own run";
                    return Err(RefusalCode::InvalidValue.because(rule));
                }
                let responses = thread.responses(|call, wait| input.response(call, wait, true))?;
                thread.respond(responses).await?;
                return from_start(thread.send(message, None, sent).await?);
            }
            Some(known) if !thread.repeats(&mut message, &known, &sent).await? => {
                return from_start(thread.send(message, Some(&known), sent).await?);
            }
            Some(known) if input.wants_retry() => {
                return from_start(thread.retry(&known.id, sent).await?);
            }
            Some(known) if thread.queued_run(&known.id).is_some() => return from_start(known.id.clone()),
            Some(known) if input.resume().is_empty() && thread.latest_turn().await?.as_ref() == Some(&known.id) => {
                return from_start(known.id.clone());
            }
            Some(_) => {}
        }
    }
    let Some(turn) = thread.latest_turn().await? else { return Ok(Place { turn: None, after: None }) };
    if input.wants_retry() {
        thread.retry(&turn, Sent::default()).await?;
    }
    let after = thread.session.messages.last().map(|last| last.id.clone()).filter(|_| !input.wants_retry());
    let responses = thread.responses(|call, wait| input.response(call, wait, false))?;
    thread.respond(responses).await?;
    thread.load_turn(&turn).await?;
    Ok(Place { turn: Some(turn), after })
}
