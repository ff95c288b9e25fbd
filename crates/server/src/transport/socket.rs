//! What the WebSocket protocols share: the loop that reads and writes, and closing.

use std::{future::poll_fn, sync::Arc, time::Duration};

use futures_util::{
    SinkExt, StreamExt,
    stream::{self, SplitSink, SplitStream},
};
use throughline_core::{Refusal, RefusalCode};
use throughline_runtime::{Closed, Published};
use tokio::{select, sync::mpsc, time::timeout};
use tokio_tungstenite::tungstenite::Error;
pub(super) use tokio_tungstenite::tungstenite::{
    Message,
    protocol::{CloseFrame, frame::coding::CloseCode},
};

use super::handshake::WebSocket;
use crate::live::{Live, Signal};

/// A client that takes none of a batch for this long is gone.
const WRITE_TIMEOUT: Duration = Duration::from_secs(120);
const CLOSE_TIMEOUT: Duration = Duration::from_secs(2);

pub(super) const TOKEN_EXPIRED: u16 = 4401;
pub(super) const SLOW_READER: u16 = 4408;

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
                Signal::Closed(closed @ Closed::ShutDown) => return Some(frame(CloseCode::Away, &closed.to_string())),
                Signal::Closed(closed @ Closed::Missed) => return Some(frame(CloseCode::Restart, &closed.to_string())),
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
pub(super) fn broken(error: Error) -> Option<CloseFrame> {
    Some(match error {
        Error::Io(error) => unreadable(error.downcast().ok()?, CloseCode::Protocol),
        Error::Utf8(_) => frame(CloseCode::Invalid, "the text is not UTF-8"),
        _ => frame(CloseCode::Protocol, "the frame breaks the WebSocket protocol"),
    })
}

/// How to close after a message that was not read. `malformed` is the code unless a limit was the cause.
pub(super) fn unreadable(refusal: Refusal, malformed: impl Into<CloseCode>) -> CloseFrame {
    let code = match refusal.code {
        RefusalCode::TooLarge => CloseCode::Size,
        RefusalCode::LimitReached => CloseCode::Again,
        _ => malformed.into(),
    };
    frame(code, &refusal.detail)
}

/// Closes a socket that is not being [served](serve).
pub(super) async fn close(socket: WebSocket, frame: CloseFrame) {
    hang_up(socket, vec![Message::Close(Some(frame))]).await;
}

/// Waits for the client's own close, since hanging up on unread data can destroy the frame.
async fn hang_up(mut socket: WebSocket, farewell: Vec<Message>) {
    let closing = async {
        _ = socket.send_all(&mut stream::iter(farewell).map(Ok)).await;
        while let Some(Ok(_)) = socket.next().await {}
        _ = socket.get_mut().drain().await;
    };
    _ = timeout(CLOSE_TIMEOUT, closing).await;
}

pub(super) fn refused(refusal: Refusal) -> CloseFrame {
    frame(4000 + refusal.code.status(), &refusal.detail)
}

pub(super) fn frame(code: impl Into<CloseCode>, reason: &str) -> CloseFrame {
    // The protocol's limit on a reason.
    CloseFrame { code: code.into(), reason: reason[..reason.floor_char_boundary(123)].into() }
}
