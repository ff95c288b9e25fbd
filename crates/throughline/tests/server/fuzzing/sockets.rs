//! Frames on the plain WebSocket, Phoenix's and GraphQL's.

use futures_util::{SinkExt, StreamExt};
use tokio_tungstenite::tungstenite::Message as Frame;

use super::*;

/// A socket on which each frame is followed by `probe`, whose answer shows that the frame has been dealt with.
struct Probed {
    api: Api,
    path: &'static str,
    protocol: &'static str,
    hello: Value,
    probe: Value,
    /// A part of the probe's answer.
    echo: &'static str,
    socket: Option<Socket>,
}

impl Probed {
    async fn connect(&self) -> Socket {
        let bearer = format!("Bearer {}", self.api.token);
        let headers = [("authorization", &*bearer), ("sec-websocket-protocol", self.protocol)];
        let mut socket = socket_at(&self.api, self.path, &headers).await.unwrap();
        socket.send(Frame::text(self.hello.to_string())).await.unwrap();
        self.until_probed(&mut socket).await.unwrap();
        socket
    }

    /// What came back, or the code that the socket was closed with.
    async fn send(&mut self, frame: Vec<u8>) -> Result<Vec<Value>, u16> {
        let mut socket = match self.socket.take() {
            Some(socket) => socket,
            None => self.connect().await,
        };
        socket.feed(Frame::text(String::from_utf8_lossy_owned(frame))).await.unwrap();
        let frames = self.until_probed(&mut socket).await?;
        self.socket = Some(socket);
        Ok(frames)
    }

    async fn until_probed(&self, socket: &mut Socket) -> Result<Vec<Value>, u16> {
        socket.send(Frame::text(self.probe.to_string())).await.unwrap();
        let mut frames = Vec::new();
        loop {
            match soon(socket.next()).await.unwrap().unwrap() {
                Frame::Text(text) if text.contains(self.echo) => return Ok(frames),
                Frame::Text(text) => frames.push(serde_json::from_str(&text).unwrap()),
                Frame::Close(frame) => return Err(frame.unwrap().code.into()),
                _ => {}
            }
        }
    }
}

async fn plain_socket() -> Probed {
    let (api, probe) = (start_server().await.2, json!({ "id": "the probe", "command": "me" }));
    Probed { api, path: "/ws", protocol: "throughline", hello: json!({}), probe, echo: "the probe", socket: None }
}

#[tokio::test]
async fn any_plain_frame_gets_one_reply() {
    let valid = [
        json!({ "id": 1, "command": "send_message", "content": "Hi", "meta": { "a": [1] } }),
        json!({ "id": "b", "command": "conversations", "limit": 1, "cursor": "1-a" }),
        json!({ "id": 3, "command": "usage", "days": 7 }),
        json!({ "id": 4, "command": "file", "conversationId": "a", "path": "a/b.txt", "shared": true }),
    ];
    let (mut socket, mut fuzzer) = (plain_socket().await, Fuzzer::new("plain frames", valid.clone()));
    for _ in Fuzzer::rounds(200) {
        let valid = fuzzer.pick(&valid);
        let frames = socket.send(fuzzer.json(valid)).await.unwrap();
        let replies = frames.iter().filter(|frame| frame["type"] == "reply");
        match Vec::from_iter(replies.map(|reply| reply["status"].as_u64().unwrap()))[..] {
            [200..300] => fuzzer.saw("carried out"),
            [400..500] => fuzzer.saw("refused"),
            _ => panic!("{frames:?}"),
        }
    }
    fuzzer.must_have_seen(&["carried out", "refused"]);
}

#[tokio::test]
async fn half_characters_in_a_request_are_replaced_as_a_browser_would() {
    let (mut socket, mut fuzzer) = (plain_socket().await, Fuzzer::new("half characters", [""]));
    let pieces: [(&str, &[u16]); 6] = [
        (r"\ud83d", &[0xd83d]),
        (r"\uDE00", &[0xde00]),
        (r"\\", &[0x5c]),
        (r"\n", &[0x0a]),
        ("ud83d", &[0x75, 0x64, 0x38, 0x33, 0x64]),
        ("é", &[0xe9]),
    ];
    for _ in Fuzzer::rounds(100) {
        let (written, units): (String, Vec<_>) = (0..5).map(|_| *fuzzer.pick(&pieces)).unzip();
        let frame = fuzzer.note(format!(r#"{{"id":"{written}","command":"me"}}"#));
        let (frames, meant) = (socket.send(frame.into()).await.unwrap(), String::from_utf16_lossy(&units.concat()));
        assert_eq!(frames.iter().find(|frame| frame["type"] == "reply").unwrap()["id"], meant, "{frames:?}");
        fuzzer.saw(if meant.contains('\u{fffd}') { "replaced" } else { "whole" });
    }
    fuzzer.must_have_seen(&["replaced", "whole"]);
}

#[tokio::test]
async fn any_phoenix_frame_gets_one_reply_or_closes_the_socket_as_invalid() {
    let (topic, api) = ("agent_user:ada", start_server().await.2);
    let valid = [
        json!(["1", "1", topic, "phx_join", { "deltas": "merged" }]),
        json!(["1", "2", topic, "send_message", { "content": "Hi" }]),
        json!([null, "3", topic, "conversations", { "limit": 1 }]),
        json!(["1", "4", topic, "phx_leave", {}]),
    ];
    let (hello, probe) = (valid[0].clone(), json!([null, "the probe", "phoenix", "heartbeat", {}]));
    let path = "/socket/websocket?vsn=2.0.0";
    let mut socket = Probed { api, path, protocol: "phoenix", hello, probe, echo: "the probe", socket: None };
    let mut fuzzer = Fuzzer::new("Phoenix frames", valid.clone());
    for _ in Fuzzer::rounds(150) {
        let valid = fuzzer.pick(&valid);
        let frame = fuzzer.json(valid);
        let sent = serde_json::from_slice::<Value>(&frame);
        let frames = match socket.send(frame).await {
            Ok(frames) => frames,
            Err(code) => {
                assert_eq!(code, 1007);
                fuzzer.saw("closed");
                continue;
            }
        };
        let replies = Vec::from_iter(frames.iter().filter(|frame| frame[3] == "phx_reply"));
        let [reply] = replies[..] else { panic!("{frames:?}") };
        assert!(sent.iter().all(|sent| (0..3).all(|index| reply[index] == sent[index])), "{reply}");
        fuzzer.saw(if reply[4]["status"] == "ok" { "carried out" } else { "refused" });
    }
    fuzzer.must_have_seen(&["carried out", "refused", "closed"]);
}

#[tokio::test]
async fn any_graphql_frame_is_taken_or_closes_the_socket_with_a_code_of_the_protocol() {
    let (api, events) = (start_server().await.2, "subscription { subscribeAgentEvents { __typename } }");
    let valid = [
        json!({ "id": "1", "type": "subscribe", "payload": { "query": events, "variables": {} } }),
        json!({ "id": "2", "type": "subscribe", "payload": { "query": "query Me { me { userId } }", "operationName": "Me" } }),
        json!({ "id": "1", "type": "complete" }),
    ];
    let (hello, probe) = (json!({ "type": "connection_init" }), json!({ "type": "ping" }));
    let protocol = "graphql-transport-ws";
    let mut socket = Probed { api, path: "/graphql", protocol, hello, probe, echo: r#""type":"pong""#, socket: None };
    let mut fuzzer = Fuzzer::new("GraphQL frames", valid.clone());
    for _ in Fuzzer::rounds(100) {
        let valid = fuzzer.pick(&valid);
        let outcome = socket.send(fuzzer.json(valid)).await;
        assert!(matches!(outcome, Ok(_) | Err(4400 | 4409)), "{outcome:?}");
        fuzzer.saw(if outcome.is_ok() { "taken" } else { "closed" });
    }
    fuzzer.must_have_seen(&["taken", "closed"]);
}
