//! A client that follows the conversation `a` by the protocol's rules, and fails if the server breaks them.

use futures_util::{StreamExt, stream::BoxStream};
use reqwest::{Method, header::HeaderName};
use tokio::net::TcpStream;
use tokio_tungstenite::{
    MaybeTlsStream, WebSocketStream,
    tungstenite::{self, client::IntoClientRequest},
};

use super::*;

pub(crate) type Socket = WebSocketStream<MaybeTlsStream<TcpStream>>;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Transport {
    Sse,
    WebSocket,
}

pub(crate) const TRANSPORTS: [Transport; 2] = [Transport::Sse, Transport::WebSocket];

pub(crate) async fn socket(api: &Api, headers: &[(&'static str, &str)]) -> Result<Socket, tungstenite::Error> {
    socket_at(api, "/ws", headers).await
}

pub(crate) async fn socket_at(
    api: &Api,
    path: &str,
    headers: &[(&'static str, &str)],
) -> Result<Socket, tungstenite::Error> {
    let mut request = format!("ws://{}/v1{path}", api.next_address()).into_client_request().unwrap();
    request
        .headers_mut()
        .extend(headers.iter().map(|(name, value)| (HeaderName::from_static(name), value.parse().unwrap())));
    soon(tokio_tungstenite::connect_async(request)).await.map(|(socket, _)| socket)
}

/// Connects as a browser does.
pub(crate) async fn browser_socket(api: &Api) -> Socket {
    socket(api, &[("sec-websocket-protocol", &format!("throughline, bearer.{}", api.token))]).await.unwrap()
}

/// Reads to the end, and gives the close code.
pub(crate) async fn close_code(socket: &mut Socket) -> u16 {
    loop {
        if let tungstenite::Message::Close(frame) = soon(socket.next()).await.unwrap().unwrap() {
            return frame.unwrap().code.into();
        }
    }
}

pub(crate) struct Tab {
    frames: BoxStream<'static, String>,
    pub(crate) session: Session,
    pub(crate) position: Option<(u64, u64)>,
    /// Every event so far, of any conversation.
    pub(crate) events: Vec<AgentEvent>,
    pub(crate) bytes: usize,
}

impl Tab {
    /// Returns once the subscription is live.
    pub(crate) async fn open(api: &Api, transport: Transport) -> Self {
        let frames = match transport {
            Transport::Sse => {
                let response = api.request(Method::GET, "/events").send().await.unwrap().error_for_status().unwrap();
                let events = sse_stream::SseByteStream::new(response.bytes_stream());
                events.filter_map(async |event| event.ok()?.data).boxed()
            }
            Transport::WebSocket => {
                let frames = browser_socket(api)
                    .await
                    .take_while(|frame| std::future::ready(frame.as_ref().is_ok_and(|frame| frame.is_text())));
                let texts = frames.map(|frame| frame.unwrap().into_text().unwrap().to_string());
                texts.filter(|text| std::future::ready(!text.starts_with(r#"{"type":"heartbeat""#))).boxed()
            }
        };
        Self { frames, session: Session::default(), position: None, events: Vec::new(), bytes: 0 }
    }

    /// What a reload does: it connects, syncs and waits for the snapshot.
    pub(crate) async fn load(api: &Api, transport: Transport) -> Self {
        let mut tab = Self::open(api, transport).await;
        api.command("sync", json!({})).await.ok();
        while tab.position.is_none() {
            tab.next().await.unwrap();
        }
        tab
    }

    /// Applies the next event. It is `None` once the server has closed the connection.
    pub(crate) async fn next(&mut self) -> Option<&Event> {
        let waited = tokio::time::timeout(std::time::Duration::from_secs(20), self.frames.next()).await;
        let frame = waited.unwrap_or_else(|_| panic!("no event came, in this state: {:#?}", self.session))?;
        let event: AgentEvent = serde_json::from_str(&frame).unwrap();
        let (position, is_snapshot) = ((event.epoch, event.seq), matches!(event.event, Event::Snapshot(_)));
        // A node that has lost the conversation may still be heard.
        let is_stale = self.position.is_some_and(|(epoch, _)| event.epoch < epoch);
        if &*event.conversation_id == "a" && !is_stale && (is_snapshot || self.position.is_some()) {
            match self.position {
                Some((epoch, seq)) if !is_snapshot => assert_eq!(position, (epoch, seq + 1), "a gap before {frame}"),
                Some(known) => {
                    assert!(position == known || position.0 > known.0, "a snapshot at {position:?} after {known:?}")
                }
                None => {}
            }
            self.position = Some(position);
            self.session.apply(&event.event);
        }
        self.bytes += frame.len();
        self.events.push(event);
        self.events.last().map(|event| &event.event)
    }

    pub(crate) async fn until(&mut self, holds: impl Fn(&Session) -> bool) -> &Session {
        while !holds(&self.session) {
            self.next().await.expect("the connection was closed");
        }
        &self.session
    }

    /// Waits for the next `status_changed` to this status.
    pub(crate) async fn status(&mut self, status: Status) -> &Session {
        while !matches!(self.next().await.expect("the connection was closed"), Event::StatusChanged(run) if run.status == status)
        {
        }
        &self.session
    }

    pub(crate) async fn shows(&mut self, text: &str) -> &Session {
        self.until(|session| session.streaming.as_ref().is_some_and(|streaming| streaming.content == text)).await
    }

    /// Waits for a prompt, and gives the ids of the reply's calls.
    pub(crate) async fn prompted(&mut self) -> Vec<CallId> {
        self.status(Status::Interrupted).await;
        self.calls().iter().map(|call| call.call_id.clone()).collect()
    }

    /// The calls of the newest reply that has any.
    pub(crate) fn calls(&self) -> &[ToolCall] {
        self.session.messages.iter().map(|message| message.calls()).rfind(|calls| !calls.is_empty()).unwrap_or_default()
    }

    pub(crate) fn call_statuses(&self) -> Vec<CallStatus> {
        self.calls().iter().map(|call| call.status).collect()
    }

    pub(crate) fn event_types(&self) -> Vec<String> {
        self.events.iter().map(|event| json!(event)["type"].as_str().unwrap().into()).collect()
    }

    pub(crate) async fn closed(&mut self) {
        while self.next().await.is_some() {}
    }
}
