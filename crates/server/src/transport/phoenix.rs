//! Events and commands on Phoenix Channels, version 2. A socket has one channel: its user's topic.

use std::{sync::Arc, time::Duration};

use axum::{
    extract::State,
    http::request::Parts,
    response::{Response, Result},
};
use base64::{Engine, prelude::BASE64_STANDARD_NO_PAD};
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Value, json};
use throughline_core::{Refusal, RefusalCode};
use throughline_runtime::{Caller, Published};

use super::{
    handshake::{Handshake, offered},
    socket::{self, CloseCode, CloseFrame, Dialect, Message},
};
use crate::{
    Identity, ProblemResponse, Server, fields,
    live::Live,
    merge::{Deltas, Outgoing},
    problem::problem,
    share::Share,
};

/// A join's ref is repeated in each of its events.
const MAX_JOIN_REF_BYTES: usize = 256;

struct Channels {
    server: Arc<Server>,
    caller: Caller,
    topic: String,
    /// From the socket's params. A join can ask for another.
    deltas: Deltas,
    joined: Mutex<Option<Join>>,
}

struct Join {
    join_ref: Value,
    deltas: Deltas,
    /// What each event's frame begins with.
    opening: String,
}

/// `[join_ref, ref, topic, event, payload]`
#[derive(Deserialize)]
struct Push(Value, Value, String, String, Value);

pub(super) async fn upgrade(State(server): State<Arc<Server>>, request: Parts) -> Result<Response> {
    let (identity, deltas) = read_params(&server, &request).await.map_err(ProblemResponse)?;
    let (handshake, share) = (Handshake::new(&server, &request, "phoenix")?, server.share(&identity.caller));
    let live = Live::open(&server, &identity).await.map_err(ProblemResponse)?;
    let topic = format!("agent_user:{}", identity.caller.user);
    let channels = Channels { server, caller: identity.caller, topic, deltas, joined: Mutex::default() };
    Ok(handshake.finish(share, |socket| socket::serve(socket, live, channels)))
}

async fn read_params(server: &Server, Parts { headers, uri, .. }: &Parts) -> Result<(Identity, Deltas), Refusal> {
    let mut params = fields::query(uri);
    // Despite the prefix, the client encodes `authToken` with the standard alphabet.
    let auth_token = offered(headers, "base64url.bearer.phx.")
        .and_then(|encoded| String::from_utf8(BASE64_STANDARD_NO_PAD.decode(encoded).ok()?).ok());
    let token = auth_token.or(fields::take(&mut params, "token")?);
    let identity = server.identify(headers, token.as_deref()).await?;
    if !fields::take::<Option<String>>(&mut params, "vsn")?.is_some_and(|version| version.starts_with("2.")) {
        return Err(RefusalCode::InvalidValue.because("`vsn` must be 2.0.0"));
    }
    Ok((identity, Deltas::asked_for(&mut params)?.unwrap_or_default()))
}

impl Dialect for Channels {
    fn events(&self, batch: Vec<Arc<Published>>) -> Vec<Message> {
        let Some(join) = &*self.joined.lock() else { return Vec::new() };
        let frame = |event: &Outgoing| {
            let (kind, json) = (event.event().event.kind(), event.json());
            Message::text(
                [&join.opening, "\"", kind, "\",", str::from_utf8(&json).expect("JSON is UTF-8"), "]"].concat(),
            )
        };
        join.deltas.shape(batch).iter().map(frame).collect()
    }

    /// The client sends the protocol's heartbeats. This only finds a peer that has vanished.
    fn heartbeat(&self, _: Duration) -> Message {
        Message::Ping(Default::default())
    }

    async fn answer(&self, request: &[u8]) -> Result<Vec<Message>, CloseFrame> {
        // With no ref to reply to, Phoenix closes the socket too.
        let mut share = self.server.share(&self.caller);
        let request = self
            .server
            .read_json(request, &mut share)
            .map_err(|refusal| socket::unreadable(refusal, CloseCode::Invalid))?;
        let Push(join_ref, push_ref, topic, event, payload) = Push::deserialize(request)
            .map_err(|_| socket::frame(CloseCode::Invalid, "a frame must be [join_ref, ref, topic, event, payload]"))?;

        let is_joined = topic == self.topic && self.joined.lock().as_ref().is_some_and(|join| join.is_for(&join_ref));
        let (mut closed, nothing) = (None, || "{}".to_owned());
        let outcome = match event.as_str() {
            "heartbeat" if topic == "phoenix" => Ok(nothing()),
            "phx_join" if topic != self.topic => Err(failure("unauthorized", self.not_your_topic())),
            "phx_join" => self.join(&join_ref, payload).map_err(refused).map(|earlier| {
                closed = earlier.filter(|earlier| earlier.join_ref != join_ref);
                nothing()
            }),
            "phx_leave" => {
                closed = self.joined.lock().take_if(|_| is_joined);
                Ok(nothing())
            }
            _ if !is_joined => Err(failure("unmatched topic", RefusalCode::WrongState.because("join the topic first"))),
            command => self.execute(command, payload, &mut share).await.map_err(refused),
        };
        let (status, response) = outcome.map_or_else(|error| ("error", error), |body| ("ok", body));
        let reply = format!(
            r#"[{join_ref},{push_ref},{},"phx_reply",{{"status":"{status}","response":{response}}}]"#,
            json!(topic)
        );
        let closing = closed.map(|old| self.tell(&old, "phx_close", json!({})));
        Ok([Message::text(reply)].into_iter().chain(closing).collect())
    }

    fn farewell(&self, closing: CloseFrame) -> Vec<Message> {
        let reason = json!({ "reason": closing.reason.as_str() });
        let error = self.joined.lock().as_ref().map(|join| self.tell(join, "phx_error", reason));
        error.into_iter().chain([Message::Close(Some(closing))]).collect()
    }
}

impl Channels {
    /// Gives the earlier join that this one replaces.
    fn join(&self, join_ref: &Value, payload: Value) -> Result<Option<Join>, Refusal> {
        if join_ref.to_string().len() > MAX_JOIN_REF_BYTES {
            return Err(RefusalCode::TooLarge.because(format!("a `join_ref` may have {MAX_JOIN_REF_BYTES} bytes")));
        }
        let deltas = Deltas::asked_for(&mut fields::object(payload)?)?.unwrap_or(self.deltas);
        let opening = format!("[{join_ref},null,{},", json!(self.topic));
        Ok(self.joined.lock().replace(Join { join_ref: join_ref.clone(), deltas, opening }))
    }

    async fn execute(&self, command: &str, payload: Value, share: &mut Share) -> Result<String, Refusal> {
        Ok(self.server.execute(&self.caller, command, fields::object(payload)?, share).await?.body)
    }

    fn tell(&self, Join { join_ref, .. }: &Join, event: &str, payload: Value) -> Message {
        Message::text(json!([join_ref, join_ref, self.topic, event, payload]).to_string())
    }

    fn not_your_topic(&self) -> Refusal {
        RefusalCode::Unauthorized.because(format!("this token can join only `{}`", self.topic))
    }
}

impl Join {
    /// A push from before a rejoin is stale.
    fn is_for(&self, join_ref: &Value) -> bool {
        join_ref.is_null() || *join_ref == self.join_ref
    }
}

fn refused(refusal: Refusal) -> String {
    failure(json!(refusal.code), refusal)
}

/// The problem, with the `reason` that Phoenix's clients look for.
fn failure(reason: impl Into<Value>, refusal: Refusal) -> String {
    let mut response = json!(problem(refusal));
    response["reason"] = reason.into();
    response.to_string()
}
