//! The `graphql-transport-ws` protocol.

use std::{
    collections::BTreeMap,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use axum::{
    http::{HeaderMap, request::Parts},
    response::Response,
};
use futures_util::{SinkExt, StreamExt};
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::json;
use throughline_core::{JsonObject, Refusal, RefusalCode};
use throughline_runtime::{Caller, Published};
use tokio::time::timeout;

use super::{
    errors::Errors,
    lobby::Lobby,
    operation::{Operation, Request},
    subscription::Subscription,
};
use crate::{
    Server, fields,
    live::Live,
    share::Share,
    transport::{
        handshake::{BadHandshake, Handshake, WebSocket},
        socket::{self, CloseCode, CloseFrame, Dialect, Message, frame},
    },
};

const BAD_REQUEST: u16 = 4400;
const NOT_ACKNOWLEDGED: u16 = 4401;
const FORBIDDEN: u16 = 4403;
const WRONG_SUBPROTOCOL: u16 = 4406;
const INIT_TIMEOUT: u16 = 4408;
const DUPLICATE_ID: u16 = 4409;
const REPEATED_INIT: u16 = 4429;

/// An id is repeated in each of its events.
const MAX_ID_BYTES: usize = 256;

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Incoming {
    ConnectionInit { payload: Option<JsonObject> },
    Ping { payload: Option<JsonObject> },
    Pong,
    Subscribe { id: String, payload: JsonObject },
    Complete { id: String },
}

struct Operations {
    server: Arc<Server>,
    caller: Caller,
    is_acknowledged: AtomicBool,
    /// By id, as JSON.
    subscriptions: Mutex<BTreeMap<String, Subscription>>,
}

pub(super) fn upgrade(server: Arc<Server>, lobby: Lobby, request: Parts) -> Result<Response, BadHandshake> {
    let handshake = Handshake::new(&server, &request, "graphql-transport-ws")?;
    let (has_subprotocol, headers) = (handshake.has_subprotocol(), request.headers);
    Ok(handshake.finish(Share::anonymous(), async move |socket| {
        let admission =
            Box::pin(lobby.hold(server.options.graphql_waiting, admit(&server, socket, has_subprotocol, headers)));
        if let Some((socket, live, caller)) = admission.await.flatten() {
            let operations =
                Operations { server, caller, is_acknowledged: false.into(), subscriptions: Mutex::default() };
            socket::serve(socket, live, operations).await;
        }
    }))
}

/// Waits for `connection_init`, and closes the socket unless that names a user who has room for it.
async fn admit(
    server: &Server,
    mut socket: WebSocket,
    has_subprotocol: bool,
    headers: HeaderMap,
) -> Option<(WebSocket, Live, Caller)> {
    let opened = async {
        if !has_subprotocol {
            return Err(Some(frame(WRONG_SUBPROTOCOL, "Subprotocol not acceptable")));
        }
        let init = timeout(server.options.graphql_init_timeout, connection_params(server, &mut socket)).await;
        let mut params = init.map_err(|_| frame(INIT_TIMEOUT, "Connection initialisation timeout"))??;
        let token = fields::take::<Option<String>>(&mut params, "token").map_err(bad_request)?;
        let identity = server.identify(&headers, token.as_deref()).await.map_err(turned_away)?;
        Ok((Live::open(server, &identity).await.map_err(turned_away)?, identity.caller))
    };
    match opened.await {
        Ok((live, caller)) => {
            socket.get_mut().share = server.share(&caller);
            Some((socket, live, caller))
        }
        Err(closing) => {
            socket::close(socket, closing?).await;
            None
        }
    }
}

async fn connection_params(server: &Server, socket: &mut WebSocket) -> Result<JsonObject, Option<CloseFrame>> {
    loop {
        let message = socket.next().await.ok_or(None)?.map_err(socket::broken)?;
        if let Message::Text(_) | Message::Binary(_) = message {
            match read(server, &message.into_data(), &mut Share::anonymous())? {
                Incoming::ConnectionInit { payload } => return Ok(payload.unwrap_or_default()),
                Incoming::Subscribe { .. } => return Err(Some(frame(NOT_ACKNOWLEDGED, "Unauthorized"))),
                Incoming::Ping { payload } => socket.send(pong(payload)).await.or(Err(None))?,
                Incoming::Pong | Incoming::Complete { .. } => {}
            }
        }
    }
}

impl Dialect for Operations {
    fn events(&self, batch: Vec<Arc<Published>>) -> Vec<Message> {
        let subscriptions = self.subscriptions.lock();
        let batches = std::iter::repeat_n(batch, subscriptions.len());
        let messages = subscriptions.iter().zip(batches).flat_map(|((id, one), batch)| one.messages(id, batch));
        messages.map(Message::text).collect()
    }

    /// The first heartbeat comes before any other message, and says that the connection is live.
    fn heartbeat(&self, _: Duration) -> Message {
        let is_later = self.is_acknowledged.swap(true, Ordering::Relaxed);
        Message::text(if is_later { r#"{"type":"ping"}"# } else { r#"{"type":"connection_ack"}"# })
    }

    async fn answer(&self, request: &[u8]) -> Result<Vec<Message>, CloseFrame> {
        let mut share = self.server.share(&self.caller);
        match read(&self.server, request, &mut share)? {
            Incoming::ConnectionInit { .. } => Err(frame(REPEATED_INIT, "Too many initialisation requests")),
            Incoming::Ping { payload } => Ok(vec![pong(payload)]),
            Incoming::Pong => Ok(Vec::new()),
            Incoming::Complete { id } => {
                self.subscriptions.lock().remove(&json!(id).to_string());
                Ok(Vec::new())
            }
            Incoming::Subscribe { id, .. } if id.is_empty() || id.len() > MAX_ID_BYTES => {
                Err(frame(BAD_REQUEST, &format!("an `id` must be 1 to {MAX_ID_BYTES} bytes")))
            }
            Incoming::Subscribe { id, payload } => {
                let quoted = json!(id).to_string();
                if self.subscriptions.lock().contains_key(&quoted) {
                    return Err(frame(DUPLICATE_ID, &format!("Subscriber for {id} already exists")));
                }
                let refused =
                    |errors| vec![Message::text(json!({ "id": id, "type": "error", "payload": errors }).to_string())];
                let request = Request::read(payload).map_err(bad_request)?;
                Ok(self.start(quoted, request, &mut share).await.unwrap_or_else(refused))
            }
        }
    }

    /// The other sockets' codes for an expired token and a slow reader have other meanings here.
    fn farewell(&self, closing: CloseFrame) -> Vec<Message> {
        let code = match closing.code.into() {
            socket::TOKEN_EXPIRED => FORBIDDEN.into(),
            socket::SLOW_READER => CloseCode::Again,
            _ => closing.code,
        };
        vec![Message::Close(Some(CloseFrame { code, ..closing }))]
    }
}

impl Operations {
    async fn start(&self, id: String, request: Request, share: &mut Share) -> Result<Vec<Message>, Errors> {
        match request.prepare(&self.server.options).await? {
            Operation::Query(steps) | Operation::Mutation(steps) => {
                let result = steps.run(&self.server, &self.caller, share).await;
                let next = format!(r#"{{"id":{id},"type":"next","payload":{result}}}"#);
                Ok(vec![Message::text(next), Message::text(format!(r#"{{"id":{id},"type":"complete"}}"#))])
            }
            Operation::Subscription(subscription) => {
                let (mut subscriptions, limit) = (self.subscriptions.lock(), self.server.options.graphql_subscriptions);
                if subscriptions.len() >= limit {
                    return Err(RefusalCode::LimitReached
                        .because(format!("a socket may hold {limit} subscriptions"))
                        .into());
                }
                subscriptions.insert(id, subscription);
                Ok(Vec::new())
            }
        }
    }
}

fn read(server: &Server, message: &[u8], share: &mut Share) -> Result<Incoming, CloseFrame> {
    server.read_json(message, share).and_then(fields::object).and_then(fields::parse).map_err(bad_request)
}

/// A client that measures its latency finds its ping by the payload.
fn pong(payload: Option<JsonObject>) -> Message {
    let mut pong = json!({ "type": "pong" });
    payload.into_iter().for_each(|payload| pong["payload"] = payload.into());
    Message::text(pong.to_string())
}

fn bad_request(refusal: Refusal) -> CloseFrame {
    socket::unreadable(refusal, BAD_REQUEST)
}

/// `graphql-ws` tries again after either code, and asks for its `connectionParams` anew.
fn turned_away(refusal: Refusal) -> CloseFrame {
    frame(if refusal.code.status() < 429 { CloseCode::from(FORBIDDEN) } else { CloseCode::Again }, &refusal.detail)
}
