//! Commands over the WebSocket. The other modules cover its events.

use futures_util::{SinkExt, StreamExt};
use reqwest::Method;
use tokio_tungstenite::tungstenite::{
    Message as Frame,
    protocol::frame::{
        self,
        coding::{Data, OpCode},
    },
};

use crate::{auth::conversation_routes, support::*};

async fn ask(socket: &mut Socket, request: impl ToString) -> Value {
    socket.send(Frame::text(request.to_string())).await.unwrap();
    loop {
        let frame: Value =
            serde_json::from_str(soon(socket.next()).await.unwrap().unwrap().to_text().unwrap()).unwrap();
        if frame["type"] == "reply" {
            return frame;
        }
    }
}

#[tokio::test]
async fn commands_get_the_answers_that_their_routes_give() {
    let mut scene = Scene::new("").await;
    let socket = &mut browser_socket(&scene.api).await;
    let sent =
        ask(socket, json!({ "id": "x", "command": "send_message", "conversationId": "a", "content": "hi" })).await;
    assert_eq!((&sent["id"], &sent["status"], &sent["body"]["status"]), (&json!("x"), &json!(202), &json!("accepted")));
    scene.conclude("hello").await;

    for (command, path) in [
        ("me", "/me"),
        ("conversations", "/conversations"),
        ("conversation", "/conversations/a"),
        ("messages", "/conversations/a/messages"),
    ] {
        let reply = ask(socket, json!({ "id": 1, "command": command, "conversationId": "a" })).await;
        assert_eq!((&reply["status"], &reply["body"]), (&json!(200), &scene.api.get(path).await.ok()));
    }
    for (_, path, mut body) in conversation_routes("c").into_iter().filter(|(method, ..)| method == "POST") {
        body["conversationId"] = "absent".into();
        body["command"] = path.rsplit('/').next().unwrap().replace('-', "_").into();
        assert_eq!(ask(socket, body).await["body"]["code"], "unknown_conversation");
    }
    assert_eq!(ask(socket, json!({ "command": "rename", "conversationId": "a", "title": "Hi" })).await["status"], 204);
    assert_eq!(scene.api.snapshot().await.title.as_deref(), Some("Hi"));
    assert_eq!(ask(socket, json!({ "command": "delete", "conversationId": "a" })).await["status"], 204);
    scene.api.get("/conversations/a").await.refused(404, "unknown_conversation");
}

#[tokio::test]
async fn a_bad_frame_gets_a_problem_and_only_an_oversized_one_closes_the_socket() {
    let scene = Scene::new("[limits]\nrequest_body = 1000").await;
    let socket = &mut browser_socket(&scene.api).await;
    for (frame, status, cause) in [
        ("{", 400, "not valid JSON"),
        (r#"{"id":1}"#, 422, "`command`"),
        (r#"{"id":1,"command":"dance"}"#, 422, "`dance`"),
        (r#"{"id":1,"command":"cancel"}"#, 422, "`conversationId`"),
    ] {
        let reply = ask(socket, frame).await;
        assert_eq!(reply["status"], status);
        assert_contains(reply["body"]["detail"].as_str().unwrap(), cause);
    }
    socket.send(Frame::text("x".repeat(1001))).await.unwrap();
    assert_eq!(close_code(socket).await, 1009);
}

#[tokio::test]
async fn frames_and_handshakes_that_break_the_standard_get_its_answers() {
    let scene = Scene::new("").await;
    for (kind, code) in [(Data::Text, 1007), (Data::Reserved(3), 1002)] {
        let socket = &mut browser_socket(&scene.api).await;
        socket.send(Frame::Frame(frame::Frame::message(vec![0xff], OpCode::Data(kind), true))).await.unwrap();
        assert_eq!(close_code(socket).await, code);
    }
    for path in ["/ws", "/graphql", "/socket/websocket?vsn=2.0.0"] {
        let request =
            scene.api.request(Method::GET, path).header("connection", "upgrade").header("upgrade", "websocket");
        let request = request.header("sec-websocket-key", "AAAAAAAAAAAAAAAAAAAAAA==");
        let reply = Reply::of(request.header("sec-websocket-version", "8")).await;
        assert_eq!(reply.headers["sec-websocket-version"], "13");
        reply.refused(400, "malformed");
    }
}

#[tokio::test]
async fn a_handshake_may_list_its_upgrade_in_any_way_that_http_allows() {
    let scene = Scene::new("").await;
    for lines in [&["keep-alive, Upgrade"][..], &["keep-alive,\tupgrade"], &["keep-alive", "upgrade"]] {
        let request = scene.api.request(Method::GET, "/ws").header("upgrade", "websocket");
        let request = lines.iter().fold(request, |request, line| request.header("connection", *line));
        let request = request.header("sec-websocket-key", "AAAAAAAAAAAAAAAAAAAAAA==");
        let response = soon(request.header("sec-websocket-version", "13").send()).await.unwrap();
        assert_eq!(response.status(), 101, "{lines:?}");
    }
}
