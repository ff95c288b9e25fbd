//! Requests that are each within their limits cannot add up to the server's memory.

use futures_util::{SinkExt, StreamExt};
use reqwest::Method;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};
use tokio_tungstenite::tungstenite::Message as Frame;

use super::transports::{Way, answer};
use crate::support::*;

const MIB: usize = 1 << 20;

async fn with_room_for(mebibytes: usize) -> Scene {
    let config = format!("[limits]\nrequest_memory = {}", mebibytes * MIB);
    Scene::new(&config).await.kept_to_one_node(Transport::Sse).await
}

/// Sends a request's head, and reads no more than the start of the response.
async fn begin(api: &Api, line: &str, headers: &str, status: u16) -> TcpStream {
    let head = format!("{line} HTTP/1.1\r\nhost: test\r\nauthorization: Bearer {}\r\n{headers}\r\n", api.token);
    let (mut connection, mut start) = (TcpStream::connect(api.next_address()).await.unwrap(), [0; 12]);
    connection.write_all(head.as_bytes()).await.unwrap();
    soon(connection.read_exact(&mut start)).await.unwrap();
    assert_eq!(str::from_utf8(&start).unwrap(), format!("HTTP/1.1 {status}"));
    connection
}

/// Sends the header of a frame, and none of its payload.
async fn announce(socket: &mut Socket, first_byte: u8, length: usize) {
    let header = [&[first_byte, 0xff][..], &(length as u64).to_be_bytes(), &[0; 4]].concat();
    socket.get_mut().write_all(&header).await.unwrap();
}

/// A request of this size that changes nothing. It gets 404 if there is room for it.
async fn status_of_large(api: &Api, bytes: usize) -> u16 {
    let body = format!("{{}}{}", " ".repeat(bytes));
    Reply::of(api.request(Method::POST, "/conversations/absent/cancel").body(body)).await.status
}

#[tokio::test]
async fn bodies_that_stall_hold_only_their_users_share_and_give_it_back() {
    let mut scene = with_room_for(3).await;
    // The server asks for a body once it has made room for it.
    let headers = format!("content-length: {MIB}\r\nexpect: 100-continue\r\n");
    let mut stalled = Vec::new();
    for line in ["POST /v1/messages", "POST /v1/graphql", "PUT /v1/attachments?name=a.txt"] {
        stalled.push(begin(&scene.api, line, &headers, 100).await);
    }
    assert_eq!(status_of_large(&scene.api, MIB).await, 429);
    assert_eq!(status_of_large(&scene.api.as_user("bob"), MIB).await, 404);
    scene.turn("A small request still gets through.", "It does.").await;

    drop(stalled);
    eventually(async || status_of_large(&scene.api, 3 * MIB - 1000).await == 404).await;
}

#[tokio::test]
async fn a_sockets_message_counts_from_its_announcement_with_all_its_fragments() {
    let scene = with_room_for(3).await;
    for way in [Way::Socket, Way::GraphQlSocket, Way::Phoenix] {
        let (mut holding, mut refused) = (way.open(&scene.api).await, way.open(&scene.api).await);
        for first_byte in [0x01, 0x00] {
            announce(&mut holding, first_byte, MIB).await;
            holding.get_mut().write_all(&vec![b' '; MIB]).await.unwrap();
            holding.send(Frame::Ping(Default::default())).await.unwrap();
            while !soon(holding.next()).await.unwrap().unwrap().is_pong() {}
        }
        assert_eq!(status_of_large(&scene.api, MIB + MIB / 2).await, 429);
        announce(&mut refused, 0x81, 2 * MIB).await;
        assert_contains(&answer(&mut refused, "never").await, "closed with 1013: too many large requests");
        drop(holding);
        eventually(async || status_of_large(&scene.api, 3 * MIB - 1000).await == 404).await;
    }
}

#[tokio::test]
async fn answers_that_are_not_read_count_until_their_client_goes() {
    let scene = with_room_for(40).await;
    // More than the system's socket buffers take.
    let mut picture = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x01\0\0\0\x01".to_vec();
    picture.resize(14 * MIB, 0);
    let upload = Reply::of(scene.api.request(Method::PUT, "/attachments?name=a.png").body(picture)).await.ok();
    let id = upload["id"].as_str().unwrap();
    let (download, in_base64) = (format!("/attachments/{id}"), format!("/attachment?attachmentId={id}"));
    let unread = [
        begin(&scene.api, &format!("GET /v1{download}"), "", 200).await,
        begin(&scene.api, &format!("GET /v1{download}"), "", 200).await,
    ];
    for path in [&download, &in_base64] {
        scene.api.get(path).await.refused(429, "limit_reached");
    }
    drop(unread);
    eventually(async || scene.api.request(Method::GET, &download).send().await.unwrap().status() == 200).await;
}

#[tokio::test]
async fn an_answer_larger_than_the_limit_can_be_had_by_itself() {
    let mut scene = with_room_for(1).await;
    scene.turn("hi", &"x".repeat(2 * MIB)).await;
    assert_eq!(scene.api.snapshot().await.messages.last().unwrap().content.len(), 2 * MIB);
}

#[tokio::test]
async fn before_its_token_a_socket_gets_next_to_no_memory() {
    let scene = Scene::new("").await;
    let mut announcing = Way::GraphQlSocket.connect(&scene.api).await;
    announce(&mut announcing, 0x81, MIB).await;
    let mut dense = Way::GraphQlSocket.connect(&scene.api).await;
    let greeting = json!({ "type": "connection_init", "payload": { "padding": vec![0; 10_000] } });
    dense.send(Frame::text(greeting.to_string())).await.unwrap();
    for mut socket in [announcing, dense] {
        assert_contains(&answer(&mut socket, "never").await, "closed with 1009: before the token");
    }
}

#[tokio::test]
async fn a_phoenix_join_ref_that_every_event_would_repeat_must_be_short() {
    let scene = Scene::new("").await;
    let mut socket = Way::Phoenix.connect(&scene.api).await;
    let join = json!(["x".repeat(1000), "1", "agent_user:ada", "phx_join", {}]);
    socket.send(Frame::text(join.to_string())).await.unwrap();
    assert_contains(&answer(&mut socket, "phx_reply").await, "a `join_ref` may have 256 bytes");
}

#[tokio::test]
async fn headers_have_a_limit_above_real_cookies() {
    let scene = Scene::new("").await;
    begin(&scene.api, "GET /v1/me", &format!("cookie: {}\r\n", "x".repeat(60_000)), 200).await;
    begin(&scene.api, "GET /v1/me", &format!("cookie: {}\r\n", "x".repeat(66_000)), 431).await;
}

#[tokio::test]
async fn a_reader_is_given_one_tool_event_of_a_large_reply_at_a_time() {
    // One that merges deltas makes a copy of the reply for each such event that it is given.
    let mut scene = Scene::embedded(|agent| agent).await.kept_to_one_node(Transport::Sse).await;
    let mut reader = scene.server.0[0].subscribe(&Caller::new("ada")).await.unwrap();
    let mut reply = scene.ask("go").await;
    (0..20).fold(reply.text(&"x".repeat(100_000)), |reply, n| reply.call(&n.to_string(), "work", json!({})));
    scene.tab.until(|session| session.streaming.as_ref().is_some_and(|reply| reply.tool_calls.len() == 20)).await;
    let mut seen = 0;
    while seen < 20 {
        let batch = soon(reader.next()).await.unwrap();
        let calls = batch.iter().filter(|one| matches!(one.event.event, Event::ToolIdentified { .. })).count();
        assert!(calls <= 1, "{calls} at once");
        seen += calls;
    }
}
