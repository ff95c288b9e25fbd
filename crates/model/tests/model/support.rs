//! A conversation with a stand-in, and a server with no rules.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use futures_util::StreamExt;
use serde_json::{Value, json};
use throughline_core::*;
use throughline_model::{
    Model, ModelError, ModelErrorKind, ModelSettings, ModelStream, Provider,
    stand_in::{Exchange, Seen, StandIn},
};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    task::JoinHandle,
};

pub(crate) const BRIEFLY: Duration = Duration::from_millis(300);

/// A whole stream, folded as an agent folds it.
#[derive(Debug)]
pub(crate) struct Reply {
    pub(crate) chunks: Vec<Chunk>,
    pub(crate) message: Message,
    pub(crate) calls: Vec<WrittenCall>,
    pub(crate) error: Option<ModelError>,
}

fn new_id() -> String {
    static IDS: AtomicUsize = AtomicUsize::new(0);
    IDS.fetch_add(1, Ordering::Relaxed).to_string()
}

impl Reply {
    pub(crate) async fn read(mut stream: ModelStream) -> Self {
        let (mut draft, mut chunks, mut error) = (Draft::new(new_id().into(), usize::MAX), Vec::new(), None);
        while let Some(item) = tokio::time::timeout(Duration::from_secs(20), stream.next()).await.expect("no hang") {
            assert_eq!(error, None, "something followed an error");
            match item {
                Ok(chunk) => {
                    chunks.push(chunk.clone());
                    draft.push(chunk, &new_id).unwrap();
                }
                Err(failure) => error = Some(failure),
            }
        }
        let calls = draft.written_calls();
        let message = draft.finished(calls.iter().map(|written| written.call.clone()).collect(), 0);
        Self { chunks, message, calls, error }
    }

    pub(crate) fn text(&self) -> &str {
        &self.message.content
    }

    pub(crate) fn reasoning(&self) -> &str {
        self.message.reasoning.as_deref().unwrap_or_default()
    }

    pub(crate) fn kind(&self) -> Option<ModelErrorKind> {
        self.error.as_ref().map(|error| error.kind)
    }

    #[track_caller]
    pub(crate) fn finish(&self) -> Finish {
        assert_eq!(self.error, None);
        self.message.finish.unwrap()
    }

    pub(crate) fn usage(&self) -> Option<(u64, u64)> {
        self.message.usage.map(|usage| (usage.input_tokens, usage.output_tokens))
    }

    /// `[provider id, name, arguments]` of each call, with null for arguments that must not run.
    pub(crate) fn call_list(&self) -> Value {
        let row =
            |it: &WrittenCall| json!([it.provider_id, it.call.name, it.fault.is_none().then_some(&it.call.arguments)]);
        self.calls.iter().map(row).collect()
    }

    fn opaque(&self) -> Vec<Opaque> {
        let (mut blocks, mut text_before, mut calls_before) = (Vec::new(), 0, 0);
        for chunk in self.chunks.rsplit(|chunk| *chunk == Chunk::Restart).next().unwrap().iter().cloned() {
            match chunk {
                Chunk::Text(text) => text_before += text.len(),
                Chunk::Call(piece) => calls_before = calls_before.max(piece.index + 1),
                Chunk::Opaque { model, data } => blocks.push(Opaque { model, text_before, calls_before, data }),
                _ => {}
            }
        }
        blocks
    }
}

pub(crate) struct Rig {
    pub(crate) server: StandIn,
    pub(crate) model: Arc<dyn Model>,
    pub(crate) request: ModelRequest,
}

impl Rig {
    /// A model without retries, that has been told `hi`.
    pub(crate) async fn new(provider: Provider) -> Self {
        Self::with(provider, |_| {}).await
    }

    pub(crate) async fn with(provider: Provider, adjust: impl FnOnce(&mut ModelSettings)) -> Self {
        println!("{provider}");
        let server = StandIn::start(provider).await;
        let mut settings = ModelSettings { retries: 0, ..server.settings() };
        adjust(&mut settings);
        Self { server, model: settings.connect().unwrap(), request: hi() }
    }

    pub(crate) fn say(&mut self, text: &str) -> &mut Self {
        self.request.turns.push(Turn::User(text.into()));
        self
    }

    pub(crate) fn offer(&mut self, name: &str, parameters: Value) -> &mut Self {
        self.request.tools.push(Arc::new(ToolSpec { name: name.into(), description: "A tool.".into(), parameters }));
        self
    }

    pub(crate) fn ask(&self) -> JoinHandle<Reply> {
        tokio::spawn(Reply::read(self.model.stream(Arc::new(self.request.clone()))))
    }

    /// One request, answered by `write`. The exchange stays open until the reply has ended.
    pub(crate) async fn answer(&self, write: impl FnOnce(&mut Exchange)) -> Reply {
        let reply = self.ask();
        let mut exchange = self.server.next().await;
        write(&mut exchange);
        reply.await.unwrap()
    }

    /// One request, answered by these events and the end of the body.
    pub(crate) async fn replay(&self, events: &[Value]) -> Reply {
        self.answer(|exchange| exchange.raw(sse(events)).cut()).await
    }

    /// What the stand-in makes of the next request.
    pub(crate) async fn seen(&self) -> Seen {
        let mut seen = Seen::default();
        let reply = self.answer(|exchange| {
            seen = exchange.request.clone();
            exchange.text("ok").finish();
        });
        assert_eq!(reply.await.text(), "ok");
        seen
    }

    /// Adds a reply to the history, with the result `NAME done` for each call.
    pub(crate) fn keep(&mut self, reply: &Reply) -> &mut Self {
        assert_eq!(reply.error, None);
        let call_data = |it: &WrittenCall| CallData {
            provider_id: it.provider_id.clone(),
            runner: Runner::Server { idempotent: false },
        };
        let private = ReplyData { calls: reply.calls.iter().map(call_data).collect(), opaque: reply.opaque() };
        let record = Record::Reply { message: reply.message.clone().into(), private: private.into() };
        let Some(Turn::Assistant(mut turn)) =
            ModelRequest::from_transcript(&Transcript::from_iter([&record])).turns.into_iter().next()
        else {
            panic!("the reply is empty");
        };
        for call in &mut turn.calls {
            (call.result, call.failed) = (format!("{} done", call.name).into(), call.name == "broken");
        }
        self.request.turns.push(Turn::Assistant(turn));
        self
    }

    pub(crate) async fn turn(&mut self, write: impl FnOnce(&mut Exchange)) -> &mut Self {
        let reply = self.answer(write).await;
        self.keep(&reply)
    }
}

pub(crate) fn hi() -> ModelRequest {
    ModelRequest { turns: vec![Turn::User("hi".into())], ..ModelRequest::default() }
}

pub(crate) fn sse(events: &[Value]) -> String {
    events
        .iter()
        .map(|event| format!("data: {}\n\n", event.as_str().map_or(event.to_string(), str::to_owned)))
        .collect()
}

/// A server with no rules, for what a stand-in would refuse or cannot do.
pub(crate) struct Bare(TcpListener);

impl Bare {
    pub(crate) async fn start() -> Self {
        Self(TcpListener::bind("127.0.0.1:0").await.unwrap())
    }

    pub(crate) fn url(&self) -> String {
        format!("http://{}", self.0.local_addr().unwrap())
    }

    pub(crate) fn settings(&self, provider: Provider) -> ModelSettings {
        ModelSettings { base_url: Some(self.url()), retries: 0, ..ModelSettings::new(provider, "bare") }
    }

    /// The next request's socket, head and body.
    pub(crate) async fn accept(&self) -> (TcpStream, String, Value) {
        let (mut socket, _) = tokio::time::timeout(Duration::from_secs(20), self.0.accept()).await.unwrap().unwrap();
        socket.set_nodelay(true).unwrap();
        let mut request = Vec::new();
        loop {
            assert_ne!(socket.read_buf(&mut request).await.unwrap(), 0);
            if let Some((head, body)) = String::from_utf8_lossy(&request).split_once("\r\n\r\n")
                && let Ok(body) = serde_json::from_str(body)
            {
                return (socket, head.into(), body);
            }
        }
    }

    /// Answers the next request, and gives its body.
    pub(crate) async fn answer(&self, status: u16, body: impl ToString) -> Value {
        let (mut socket, _, request) = self.accept().await;
        let response = format!("HTTP/1.1 {status} -\r\nconnection: close\r\n\r\n{}", body.to_string());
        socket.write_all(response.as_bytes()).await.unwrap();
        request
    }
}

pub(crate) const CHUNKED_HEAD: &str =
    "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\nconnection: close\r\n\r\n";

pub(crate) fn http_chunk(bytes: &[u8]) -> Vec<u8> {
    [format!("{:x}\r\n", bytes.len()).as_bytes(), bytes, b"\r\n"].concat()
}

pub(crate) fn ask(settings: ModelSettings) -> JoinHandle<Reply> {
    tokio::spawn(Reply::read(settings.connect().unwrap().stream(Arc::new(hi()))))
}
