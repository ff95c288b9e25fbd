//! One request, and the reply that a test writes for it.

use std::{convert::Infallible, sync::Arc};

use axum::{
    body::{Body, Bytes},
    http::header::CONTENT_TYPE,
    response::Response,
};
use futures_util::stream;
use serde_json::Value;
use throughline_core::{Finish, Usage};
use tokio::sync::{mpsc, oneshot};

use super::{
    Seen,
    dialect::{Dialect, Issued},
};

/// A request that waits for its reply. Each method writes to the socket at once. Dropping it is a [`cut`](Self::cut).
pub struct Exchange {
    /// What was asked.
    pub request: Seen,
    dialect: Box<dyn Dialect>,
    issued: Arc<Issued>,
    head: Option<oneshot::Sender<Response<()>>>,
    /// `None` ends the body.
    body: mpsc::UnboundedSender<Option<Bytes>>,
    started: bool,
    finish: Finish,
}

impl Exchange {
    pub(super) fn new(
        request: Seen,
        dialect: Box<dyn Dialect>,
        issued: Arc<Issued>,
    ) -> (Self, impl Future<Output = Response>) {
        let (head, head_written) = oneshot::channel();
        let (body, mut written) = mpsc::unbounded_channel();
        let response = async move {
            let head = head_written.await.unwrap_or_else(|_| event_stream_head());
            let body = stream::poll_fn(move |context| {
                written.poll_recv(context).map(|bytes: Option<Option<Bytes>>| bytes?.map(Ok::<_, Infallible>))
            });
            head.map(|()| Body::from_stream(body))
        };
        (Self { request, dialect, issued, head: Some(head), body, started: false, finish: Finish::Stop }, response)
    }

    /// More text.
    pub fn text(&mut self, text: &str) -> &mut Self {
        self.write(|dialect| dialect.text(text))
    }

    /// A finished, signed block of reasoning. As in Gemini itself, there the signature comes with the next part.
    pub fn thinking(&mut self, text: &str) -> &mut Self {
        let issued = self.issued.clone();
        self.write(|dialect| dialect.thinking(text, &issued))
    }

    /// A whole call.
    pub fn call(&mut self, provider_id: &str, name: &str, arguments: Value) -> &mut Self {
        self.partial_call(provider_id, name, &arguments.to_string())
    }

    /// A call whose arguments stop at this text. Gemini streams no arguments, so there they come as a JSON string.
    pub fn partial_call(&mut self, provider_id: &str, name: &str, arguments: &str) -> &mut Self {
        self.finish = Finish::ToolCalls;
        self.write(|dialect| dialect.call(provider_id, name, arguments))
    }

    /// What the reply costs. The Responses format tells it only at the end.
    pub fn usage(&mut self, input_tokens: u64, output_tokens: u64) -> &mut Self {
        self.write(|dialect| dialect.usage(Usage { input_tokens, output_tokens }))
    }

    /// These bytes, as they are.
    pub fn raw(&mut self, bytes: impl AsRef<[u8]>) -> &mut Self {
        if let Some(head) = self.head.take() {
            head.send(event_stream_head()).ok();
        }
        self.body.send(Some(Bytes::copy_from_slice(bytes.as_ref()))).ok();
        self
    }

    /// Ends the reply as a success.
    pub fn finish(&mut self) {
        self.finish_with(self.finish);
    }

    /// Ends the reply for this reason.
    pub fn finish_with(&mut self, finish: Finish) {
        self.last_events(finish).cut();
    }

    /// Sends the events that end a reply, and leaves the response open.
    pub fn last_events(&mut self, finish: Finish) -> &mut Self {
        self.write(|dialect| dialect.finish(finish))
    }

    /// Ends the stream with the provider's overload error.
    pub fn overload(&mut self) {
        self.write(|dialect| vec![dialect.overload()]).cut();
    }

    /// Ends the response with no terminal marker.
    pub fn cut(&mut self) {
        self.raw("").body.send(None).ok();
    }

    /// Answers with this status and body, which is a string or JSON.
    pub fn refuse(&mut self, status: u16, body: impl ToString) {
        self.respond(status, &[("content-type", "application/json")], body);
    }

    /// Answers with any whole response.
    ///
    /// # Panics
    /// If something has been written, or the status or a header is invalid.
    pub fn respond(&mut self, status: u16, headers: &[(&str, &str)], body: impl ToString) {
        let head = headers.iter().fold(Response::builder().status(status), |head, pair| head.header(pair.0, pair.1));
        let head = head.body(()).expect("a valid status and headers");
        self.head.take().expect("a status can be set only before any output").send(head).ok();
        self.raw(body.to_string()).cut();
    }

    /// Resolves when the client has hung up, or the response has ended.
    pub async fn closed(&self) {
        self.body.closed().await;
    }

    /// Whether [`closed`](Self::closed) would resolve at once.
    pub fn is_closed(&self) -> bool {
        self.body.is_closed()
    }

    fn write(&mut self, make: impl FnOnce(&mut dyn Dialect) -> Vec<Value>) -> &mut Self {
        let mut events = if std::mem::replace(&mut self.started, true) { Vec::new() } else { self.dialect.start() };
        events.extend(make(&mut *self.dialect));
        self.raw(events.iter().map(frame).collect::<String>())
    }
}

fn event_stream_head() -> Response<()> {
    Response::builder().header(CONTENT_TYPE, "text/event-stream").body(()).expect("a valid header")
}

fn frame(event: &Value) -> String {
    match (event.as_str(), event["type"].as_str()) {
        (Some(marker), _) => format!("data: {marker}\n\n"),
        (None, Some(kind)) => format!("event: {kind}\ndata: {event}\n\n"),
        (None, None) => format!("data: {event}\n\n"),
    }
}
