//! Events and commands over a plain WebSocket.

use std::{future::poll_fn, sync::Arc, time::Duration};

use axum::{
    extract::{
        State,
        ws::{CloseFrame, Message, WebSocket, WebSocketUpgrade, close_code, rejection::WebSocketUpgradeRejection},
    },
    http::{HeaderMap, header},
    response::Response,
};
use futures_util::{
    SinkExt, StreamExt,
    stream::{SplitSink, SplitStream},
};
use serde_json::{Value, json};
use throughline_core::{Refusal, RefusalCode};
use throughline_runtime::{Caller, Closed};
use tokio::{select, sync::mpsc, time::timeout};

use crate::{
    ProblemResponse, Server,
    dispatch::take,
    live::{Live, Signal},
    problem::problem,
};

const SUBPROTOCOL: &str = "throughline";
/// Most sockets only listen, and the default would cost each of them 128 KiB.
const READ_BUFFER_BYTES: usize = 1024;
/// A client that takes none of a batch for this long is gone.
const WRITE_TIMEOUT: Duration = Duration::from_secs(120);
const CLOSE_TIMEOUT: Duration = Duration::from_secs(2);

pub(super) async fn upgrade(
    State(server): State<Arc<Server>>,
    headers: HeaderMap,
    upgrade: Result<WebSocketUpgrade, WebSocketUpgradeRejection>,
) -> Result<Response, ProblemResponse> {
    let offered = headers.get_all(header::SEC_WEBSOCKET_PROTOCOL).iter().filter_map(|line| line.to_str().ok());
    let token = offered.flat_map(|line| line.split(',')).find_map(|protocol| protocol.trim().strip_prefix("bearer."));
    let session =
        server.identify(&headers, token).await.and_then(|identity| Ok((Live::open(&server, &identity)?, identity)));

    let limit = server.options.request_body;
    let upgrade = upgrade.map(|upgrade| {
        upgrade
            .protocols([SUBPROTOCOL])
            .read_buffer_size(READ_BUFFER_BYTES)
            .max_frame_size(limit)
            .max_message_size(limit)
    });
    match (session, upgrade) {
        (Ok((live, identity)), Ok(upgrade)) => {
            Ok(upgrade.on_upgrade(|socket| serve(server, identity.caller, live, socket)))
        }
        (Ok(_), Err(rejection)) => Err(RefusalCode::Malformed.because(rejection.body_text()).into()),
        // A browser cannot read the status of a failed handshake, but it can read a close frame.
        (Err(refusal), Ok(upgrade)) if upgrade.selected_protocol().is_some() => {
            Ok(upgrade.on_upgrade(|socket| close(socket, refused(refusal))))
        }
        (Err(refusal), _) => Err(refusal.into()),
    }
}

async fn serve(server: Arc<Server>, caller: Caller, mut live: Live, socket: WebSocket) {
    let (mut sink, mut stream) = socket.split();
    // A client that does not read its replies is not read from either.
    let (replies, to_send) = mpsc::channel(1);
    let ending = select! {
        biased;
        ending = write(&mut sink, &mut live, to_send) => ending,
        ending = read(&server, &caller, &mut stream, replies) => ending,
    };
    if let (Some(frame), Ok(socket)) = (ending, sink.reunite(stream)) {
        Box::pin(close(socket, frame)).await;
    }
}

/// Sends until the connection should close, and says how if the client can still be told.
async fn write(
    sink: &mut SplitSink<WebSocket, Message>,
    live: &mut Live,
    mut replies: mpsc::Receiver<String>,
) -> Option<CloseFrame> {
    loop {
        let frames = select! {
            biased;
            signal = poll_fn(|context| live.poll_signal(context)) => match signal {
                Signal::Events(batch) => {
                    batch.iter().map(|event| event.json.clone().try_into().expect("JSON is UTF-8")).collect()
                }
                Signal::Heartbeat(interval) => {
                    vec![json!({ "type": "heartbeat", "intervalMs": interval.as_millis() }).to_string().into()]
                }
                Signal::Expired => return Some(refused(RefusalCode::Unauthorized.because("the token has expired"))),
                Signal::Closed(closed @ Closed::Overflowed) => return Some(frame(4408, &closed.to_string())),
                Signal::Closed(closed @ Closed::ShutDown) => return Some(frame(close_code::AWAY, &closed.to_string())),
            },
            Some(reply) = replies.recv() => vec![reply.into()],
        };
        let mut frames = futures_util::stream::iter(frames).map(Message::Text).map(Ok);
        timeout(WRITE_TIMEOUT, sink.send_all(&mut frames)).await.ok()?.ok()?;
    }
}

async fn read(
    server: &Server,
    caller: &Caller,
    stream: &mut SplitStream<WebSocket>,
    replies: mpsc::Sender<String>,
) -> Option<CloseFrame> {
    loop {
        let request = match stream.next().await? {
            Ok(request @ (Message::Text(_) | Message::Binary(_))) => request.into_data(),
            Ok(_) => continue,
            Err(error) => {
                return Some(match *error.into_inner().downcast().ok()? {
                    tungstenite::Error::Capacity(_) => frame(close_code::SIZE, "the message is over the size limit"),
                    _ => frame(close_code::PROTOCOL, "the frame breaks the WebSocket protocol"),
                });
            }
        };
        replies.send(Box::pin(reply(server, caller, &request)).await).await.ok()?;
    }
}

async fn reply(server: &Server, caller: &Caller, request: &[u8]) -> String {
    let mut id = Value::Null;
    let outcome = async {
        let mut fields = server.read_fields(request)?;
        id = fields.remove("id").unwrap_or_default();
        server.execute(caller, take(&mut fields, "command")?, fields).await
    };
    let (status, body) = match outcome.await {
        Ok(answer) => (answer.status.as_u16(), answer.body),
        Err(refusal) => (refusal.code.status(), json!(problem(refusal)).to_string()),
    };
    format!(r#"{{"type":"reply","id":{id},"status":{status},"body":{body}}}"#)
}

/// Waits for the client's own close, since hanging up on unread data can destroy the frame.
async fn close(mut socket: WebSocket, frame: CloseFrame) {
    let closing = async {
        _ = socket.send(Message::Close(Some(frame))).await;
        while let Some(Ok(_)) = socket.recv().await {}
    };
    _ = timeout(CLOSE_TIMEOUT, closing).await;
}

fn refused(refusal: Refusal) -> CloseFrame {
    frame(4000 + refusal.code.status(), &refusal.detail)
}

fn frame(code: u16, reason: &str) -> CloseFrame {
    // The protocol's limit on a reason.
    CloseFrame { code, reason: reason[..reason.floor_char_boundary(123)].into() }
}
