//! The limits on a send are the same on each way of making one.

use futures_util::{SinkExt, StreamExt};
use reqwest::Method;
use tokio_tungstenite::tungstenite::Message as Frame;

use crate::support::*;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Way {
    Http,
    GraphQl,
    AiSdk,
    AgUi,
    Socket,
    GraphQlSocket,
    Phoenix,
}

const WAYS: [Way; 7] = [Way::Http, Way::GraphQl, Way::AiSdk, Way::AgUi, Way::Socket, Way::GraphQlSocket, Way::Phoenix];

/// The text of the next frame that has `sign` in it, or the reason for closing.
pub(super) async fn answer(socket: &mut Socket, sign: &str) -> String {
    loop {
        match soon(socket.next()).await.unwrap().unwrap() {
            Frame::Text(text) if text.contains(sign) => return text.to_string(),
            Frame::Close(Some(frame)) => return format!("closed with {}: {}", frame.code, frame.reason),
            _ => {}
        }
    }
}

impl Way {
    /// A socket that has sent nothing yet.
    pub(super) async fn connect(self, api: &Api) -> Socket {
        let (path, subprotocol) = match self {
            Self::GraphQlSocket => ("/graphql".into(), "graphql-transport-ws"),
            Self::Phoenix => (format!("/socket/websocket?vsn=2.0.0&token={}", api.token), "phoenix"),
            _ => return browser_socket(api).await,
        };
        socket_at(api, &path, &[("sec-websocket-protocol", subprotocol)]).await.unwrap()
    }

    /// A socket that is ready for commands.
    pub(super) async fn open(self, api: &Api) -> Socket {
        let mut socket = self.connect(api).await;
        let (greeting, sign) = match self {
            Self::GraphQlSocket => (json!({ "type": "connection_init", "payload": { "token": api.token } }), "_ack"),
            Self::Phoenix => (json!(["1", "1", "agent_user:ada", "phx_join", {}]), "phx_reply"),
            _ => return socket,
        };
        socket.send(Frame::text(greeting.to_string())).await.unwrap();
        assert_contains(&answer(&mut socket, sign).await, sign);
        socket
    }

    /// Makes a send that is to be refused, and gives all that the client is told.
    async fn refusal(self, api: &Api, id: &str, content: &str, context: &Value) -> String {
        let mut send = json!({ "conversationId": id, "content": content, "context": context });
        let query = "mutation($conversationId: ID, $content: String!, $context: JSON) {
            sendMessage(conversationId: $conversationId, content: $content, context: $context) { status }
        }";
        let post =
            async |path, body: Value| Reply::of(api.request(Method::POST, path).json(&body)).await.body.to_string();
        let (frame, sign) = match self {
            Self::Http => return post("/messages", send).await,
            Self::GraphQl => return post("/graphql", json!({ "query": query, "variables": send })).await,
            Self::AiSdk => {
                let message = json!({ "id": "m", "role": "user", "parts": [{ "type": "text", "text": content }] });
                let chat = json!({ "id": id, "trigger": "submit-message", "messages": [message], "context": context });
                return post("/ai-sdk/chat", chat).await;
            }
            Self::AgUi => {
                let messages = json!([{ "id": "m", "role": "user", "content": content }]);
                return post("/ag-ui", json!({ "threadId": id, "runId": "r", "messages": messages, "state": context }))
                    .await;
            }
            Self::Socket => {
                send["command"] = "send_message".into();
                (send, r#""type":"reply""#)
            }
            Self::GraphQlSocket => {
                (json!({ "id": "1", "type": "subscribe", "payload": { "query": query, "variables": send } }), "payload")
            }
            Self::Phoenix => (json!(["1", "2", "agent_user:ada", "send_message", send]), "phx_reply"),
        };
        let mut socket = self.open(api).await;
        soon(socket.send(Frame::text(frame.to_string()))).await.unwrap();
        answer(&mut socket, sign).await
    }
}

#[tokio::test]
async fn each_limit_on_a_send_holds_on_every_transport_and_says_which_it_is() {
    let nested = (0..64).fold(Value::Null, |inner, _| json!([inner]));
    for (limit, conversation, content, context, cause) in [
        // So much that the client is still sending when it is refused.
        ("request_body = 1000", "a", &*"x".repeat(2 << 20), Value::Null, "over the limit of 1000 bytes"),
        ("", "a", "hi", nested, "nested more than 64"),
        ("request_memory = \"1 MiB\"", "a", "hi", json!(vec![0; 10_000]), "`request_memory`"),
        ("running_conversations = 1", "b", "hi", Value::Null, "too many conversations are running"),
        ("queued_messages = 0", "a", "hi", Value::Null, "too many messages are queued"),
        ("queue_size = 10", "a", "more than ten bytes", Value::Null, "too many messages are queued"),
        ("messages_per_minute = 1", "b", "hi", Value::Null, "in one minute"),
    ] {
        let scene = Scene::new(&format!("[limits]\n{limit}")).await.kept_to_one_node(Transport::Sse).await;
        let _running = scene.ask("first").await;
        for way in WAYS {
            let told = way.refusal(&scene.api, conversation, content, &context).await;
            assert!(told.contains(cause), "{way:?} with {limit:?}: {told}");
        }
        assert_eq!((scene.api.snapshot().await.queued.len(), scene.model.request_count()), (0, 1));
    }
}

#[tokio::test]
async fn a_streamed_turn_counts_as_a_connection() {
    let scene = super::with_one_of_two_connections().await;
    let _second = Tab::open(&scene.api, Transport::Sse).await;
    for way in [Way::AiSdk, Way::AgUi] {
        assert_contains(&way.refusal(&scene.api, "a", "hi", &Value::Null).await, "2 connections");
    }
}
