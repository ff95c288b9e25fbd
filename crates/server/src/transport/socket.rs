//! What the WebSocket protocols share: limits, the loop that reads and writes, and closing.

use std::{future::poll_fn, sync::Arc, time::Duration};

use axum::{
    extract::ws::{CloseFrame, Message, WebSocket, WebSocketUpgrade, close_code, rejection::WebSocketUpgradeRejection},
    http::{HeaderMap, header},
    response::{IntoResponse, Response},
};
use futures_util::{
    SinkExt, StreamExt,
    stream::{self, SplitSink, SplitStream},
};
use throughline_core::{Refusal, RefusalCode};
use throughline_runtime::{Closed, Published};
use tokio::{
    select,
    sync::mpsc,
    time::{sleep, timeout},
};

use crate::{
    ProblemResponse, Server,
    live::{Live, Signal},
};

/// Most sockets only listen, and the default would cost each of them 128 KiB.
const READ_BUFFER_BYTES: usize = 1024;
/// A client that takes none of a batch for this long is gone.
const WRITE_TIMEOUT: Duration = Duration::from_secs(120);
const CLOSE_TIMEOUT: Duration = Duration::from_secs(2);
/// The rest of an oversized message cannot be read, so hanging up resets the connection. A client that is still sending
/// needs this long to read the close frame first, or it takes the end for a network fault and sends the message again.
const RESET_DELAY: Duration = Duration::from_secs(1);

pub(super) const TOKEN_EXPIRED: u16 = 4401;
pub(super) const SLOW_READER: u16 = 4408;

pub(super) type Upgrade = Result<WebSocketUpgrade, WebSocketUpgradeRejection>;

/// How one protocol words things on a socket whose user is known.
pub(super) trait Dialect: Sync {
    fn events(&self, batch: Vec<Arc<Published>>) -> Vec<Message>;

    fn heartbeat(&self, interval: Duration) -> Message;

    /// Answers one of the client's messages, or ends the connection. Messages are taken one at a time.
    fn answer(&self, request: &[u8]) -> impl Future<Output = Result<Vec<Message>, CloseFrame>> + Send;

    /// The last messages of a socket that the server closes, of which the very last is a close frame.
    fn farewell(&self, closing: CloseFrame) -> Vec<Message> {
        vec![Message::Close(Some(closing))]
    }
}

/// The request does not open a WebSocket of the one version that there is.
pub(super) struct BadHandshake(WebSocketUpgradeRejection);

impl IntoResponse for BadHandshake {
    fn into_response(self) -> Response {
        let problem = ProblemResponse(RefusalCode::Malformed.because(self.0.body_text()));
        ([(header::SEC_WEBSOCKET_VERSION, "13")], problem).into_response()
    }
}

/// Applies the server's limits, and picks `subprotocol` if the client offers it.
pub(super) fn accept(
    server: &Server,
    upgrade: Upgrade,
    subprotocol: &'static str,
) -> Result<WebSocketUpgrade, BadHandshake> {
    let (upgrade, limit) = (upgrade.map_err(BadHandshake)?, server.options.request_body);
    Ok(upgrade
        .protocols([subprotocol])
        .read_buffer_size(READ_BUFFER_BYTES)
        .max_frame_size(limit)
        .max_message_size(limit))
}

/// What follows `prefix` in one of the offered subprotocols, which is the only header that a browser can set.
pub(super) fn offered<'a>(headers: &'a HeaderMap, prefix: &str) -> Option<&'a str> {
    let lines = headers.get_all(header::SEC_WEBSOCKET_PROTOCOL).iter().filter_map(|line| line.to_str().ok());
    lines.flat_map(|line| line.split(',')).find_map(|protocol| protocol.trim().strip_prefix(prefix))
}

pub(super) async fn serve(socket: WebSocket, mut live: Live, dialect: impl Dialect) {
    let (mut sink, mut stream) = socket.split();
    // A client that does not read its answers is not read from either.
    let (answers, to_send) = mpsc::channel(1);
    let ending = select! {
        biased;
        ending = write(&mut sink, &mut live, to_send, &dialect) => ending,
        ending = read(&mut stream, answers, &dialect) => ending,
    };
    if let (Some(frame), Ok(socket)) = (ending, sink.reunite(stream)) {
        Box::pin(hang_up(socket, dialect.farewell(frame))).await;
    }
}

/// Sends until the connection should close, and says how if the client can still be told.
async fn write(
    sink: &mut SplitSink<WebSocket, Message>,
    live: &mut Live,
    mut answers: mpsc::Receiver<Vec<Message>>,
    dialect: &impl Dialect,
) -> Option<CloseFrame> {
    loop {
        let messages = select! {
            biased;
            Some(answer) = answers.recv() => answer,
            signal = poll_fn(|context| live.poll_signal(context)) => match signal {
                Signal::Events(batch) => dialect.events(batch),
                Signal::Heartbeat(interval) => vec![dialect.heartbeat(interval)],
                Signal::Expired => return Some(frame(TOKEN_EXPIRED, "the token has expired")),
                Signal::Closed(closed @ Closed::Overflowed) => return Some(frame(SLOW_READER, &closed.to_string())),
                Signal::Closed(closed @ Closed::ShutDown) => return Some(frame(close_code::AWAY, &closed.to_string())),
                Signal::Closed(closed @ Closed::Missed) => return Some(frame(close_code::RESTART, &closed.to_string())),
            },
        };
        timeout(WRITE_TIMEOUT, sink.send_all(&mut stream::iter(messages).map(Ok))).await.ok()?.ok()?;
    }
}

async fn read(
    stream: &mut SplitStream<WebSocket>,
    answers: mpsc::Sender<Vec<Message>>,
    dialect: &impl Dialect,
) -> Option<CloseFrame> {
    loop {
        // Room first, so that an answer is on its way before any event that follows from it.
        let room = answers.reserve().await.ok()?;
        let request = match stream.next().await? {
            Ok(request @ (Message::Text(_) | Message::Binary(_))) => request.into_data(),
            Ok(_) => continue,
            Err(error) => return broken(error),
        };
        match Box::pin(dialect.answer(&request)).await {
            Ok(answer) => room.send(answer),
            Err(closing) => return Some(closing),
        }
    }
}

/// How to close after a failed read, if the client can still be told.
pub(super) fn broken(error: axum::Error) -> Option<CloseFrame> {
    Some(match *error.into_inner().downcast().ok()? {
        tungstenite::Error::Capacity(_) => frame(close_code::SIZE, "the message is over the size limit"),
        tungstenite::Error::Utf8(_) => frame(close_code::INVALID, "the text is not UTF-8"),
        _ => frame(close_code::PROTOCOL, "the frame breaks the WebSocket protocol"),
    })
}

/// Closes a socket that is not being [served](serve).
pub(super) async fn close(socket: WebSocket, frame: CloseFrame) {
    hang_up(socket, vec![Message::Close(Some(frame))]).await;
}

/// Waits for the client's own close, since hanging up on unread data can destroy the frame.
async fn hang_up(mut socket: WebSocket, farewell: Vec<Message>) {
    let has_unread = matches!(farewell.last(), Some(Message::Close(Some(frame))) if frame.code == close_code::SIZE);
    let closing = async {
        _ = socket.send_all(&mut stream::iter(farewell).map(Ok)).await;
        while let Some(Ok(_)) = socket.recv().await {}
        if has_unread {
            sleep(RESET_DELAY).await;
        }
    };
    _ = timeout(CLOSE_TIMEOUT, closing).await;
}

pub(super) fn refused(refusal: Refusal) -> CloseFrame {
    frame(4000 + refusal.code.status(), &refusal.detail)
}

pub(super) fn frame(code: u16, reason: &str) -> CloseFrame {
    // The protocol's limit on a reason.
    CloseFrame { code, reason: reason[..reason.floor_char_boundary(123)].into() }
}
