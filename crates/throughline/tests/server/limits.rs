//! Each limit refuses clearly, and costs nobody else anything.

mod memory;
mod transports;

use std::{convert::Infallible, sync::Arc, time::Duration};

use futures_util::{StreamExt, future::join_all, stream};
use reqwest::{Body, Method};
use throughline::model::{Model, ModelStream, Script, ScriptedModel};

use crate::support::*;

#[tokio::test]
async fn a_body_over_the_limit_gets_413_whether_or_not_its_length_is_announced() {
    let scene = Scene::new("").await;
    let body = json!({ "content": "x".repeat(4 << 20) }).to_string();
    let chunked = Body::wrap_stream(stream::iter([Ok::<_, std::io::Error>(body.clone())]));
    for body in [Body::from(body), chunked] {
        let reply = Reply::of(scene.api.request(Method::POST, "/messages").body(body)).await;
        assert_contains(&reply.refused(413, "too_large"), "4194304");
    }
    assert_contains(
        &scene.api.send(json!({ "content": "hi", "meta": vec![0; 50_000] })).await.refused(413, "too_large"),
        "JSON values",
    );
    assert_eq!(scene.api.get("/conversations").await.ok()["conversations"], json!([]));
}

/// Its user is a new one, since the server may not have seen the first user's tab close yet.
async fn with_one_of_two_connections() -> Scene {
    let mut scene = Scene::new("[limits]\nconnections = 2").await;
    scene.api = scene.api.as_user("cy");
    scene.kept_to_one_node(Transport::Sse).await
}

#[tokio::test]
async fn connections_are_limited_for_each_user_and_a_place_comes_free() {
    let scene = with_one_of_two_connections().await;
    let second = Tab::open(&scene.api, Transport::WebSocket).await;
    let third = scene.api.get("/events").await;
    assert!(third.headers.contains_key("retry-after"));
    third.refused(429, "limit_reached");
    assert_eq!(close_code(&mut browser_socket(&scene.api).await).await, 4429);
    Tab::open(&scene.api.as_user("bob"), Transport::Sse).await;
    drop(second);
    eventually(async || scene.api.request(Method::GET, "/events").send().await.unwrap().status() == 200).await;
}

#[tokio::test]
async fn running_conversations_are_limited_exactly_even_when_sends_race() {
    let scene = Scene::new("[limits]\nrunning_conversations = 3").await.kept_to_one_node(Transport::Sse).await;
    let send = |n| scene.api.send(json!({ "conversationId": format!("c{n}"), "content": "hi" }));
    let (accepted, refused): (Vec<_>, Vec<_>) =
        join_all((0..20).map(send)).await.into_iter().partition(|reply| reply.status == 202);
    assert_eq!(accepted.len(), 3);
    refused.into_iter().for_each(|reply| _ = reply.refused(429, "limit_reached"));
    scene.api.as_user("bob").say("hi").await;

    scene.api.delete(accepted[0].body["conversationId"].as_str().unwrap()).await.ok();
    eventually(async || send(99).await.status == 202).await;
}

#[tokio::test]
async fn the_queue_is_limited_in_messages_and_bytes() {
    let mut scene = Scene::new("[limits]\nqueued_messages = 1\nqueue_size = 100").await;
    scene.api.say("running").await;
    scene.api.send(json!({ "content": "x".repeat(101) })).await.refused(429, "limit_reached");
    scene.api.say("queued").await;
    for when_busy in ["queue", "interrupt"] {
        scene.api.send(json!({ "content": "more", "whenBusy": when_busy })).await.refused(429, "limit_reached");
    }
    scene.conclude("one").await;
    scene.api.say("room again").await;
    scene.conclude("two").await;
    scene.conclude("three").await;
    scene.finish().await;
}

#[tokio::test]
async fn a_reply_or_model_event_over_its_limit_ends_the_run() {
    for (limit, code) in [("reply_size", "reply_too_large"), ("model_event", "model_")] {
        let mut scene = Scene::new(&format!("[limits]\n{limit} = \"2 KiB\"\n[models.main]\nretries = 0")).await;
        let mut reply = scene.ask("hi").await;
        reply.text("kept");
        scene.tab.shows("kept").await;
        reply.text(&"x".repeat(100_000));
        soon(reply.closed()).await;
        let session = scene.tab.status(Status::Error).await;
        assert_contains(&session.run.error.as_ref().unwrap().code, code);
        assert_contains(&session.run.error.as_ref().unwrap().message, "limit");
        assert_eq!(texts(&session.messages), ["hi", "kept"]);
        scene.finish().await;
    }
}

#[tokio::test]
async fn a_model_that_sends_without_end_is_cut_off_and_its_text_is_kept() {
    let event = |delta: Value| format!("data: {}\n\n", json!({ "choices": [{ "delta": delta }] }));
    let usage = |n| format!("data: {}\n\n", json!({ "usage": { "prompt_tokens": 1, "completion_tokens": n } }));
    let held_back = json!({ "reasoning": "a", "reasoning_details": [{ "text": "x".repeat(50_000) }] });
    let (patience, quick_to_fail) =
        ("[models.main]\nreply_timeout = \"1s\"", "[models.main]\nidle_timeout = \"300ms\"\nretries = 0");
    for (config, piece, code) in [
        (patience, event(json!({ "content": " " })), "model_endless"),
        ("[limits]\nmodel_stream = \"256 KiB\"", event(held_back), "model_endless"),
        (quick_to_fail, usage(1) + &usage(2), "model_timeout"),
    ] {
        let mut scene = Scene::new(config).await;
        let mut reply = scene.ask("hi").await;
        reply.text("kept");
        soon(async {
            while !reply.raw(&piece).is_closed() {
                tokio::time::sleep(Duration::from_millis(10)).await;
            }
        })
        .await;
        let session = scene.tab.status(Status::Error).await;
        assert_eq!((&*session.run.error.as_ref().unwrap().code, session.messages[1].content.trim()), (code, "kept"));
        assert_eq!(scene.model.request_count(), 1);
    }
}

#[tokio::test]
async fn arguments_with_too_many_values_are_not_parsed_and_their_call_does_not_run() {
    let mut scene = Scene::new(TOOLS).await;
    scene.ask("go").await.partial_call("1", "fast", &format!(r#"{{"n":[{}0]}}"#, "0,".repeat(250_000))).finish();
    assert_contains(&results(&scene.conclude("Sorry.").await)[0], "more than 250000 values");
    assert_eq!(scene.tools.hit_count(), 0);
}

#[tokio::test]
async fn a_model_that_never_yields_can_still_be_stopped() {
    struct Spinning;
    impl Model for Spinning {
        fn stream(&self, _: Arc<ModelRequest>) -> ModelStream {
            stream::repeat(Ok(Chunk::Text(String::new()))).boxed()
        }
    }
    let mut scene = Scene::embedded(|_| Agent::new(Arc::new(Spinning))).await;
    scene.api.say("hi").await;
    scene.api.command("cancel", json!({})).await.ok();
    assert_eq!(scene.tab.status(Status::Cancelled).await.messages.len(), 1);
}

#[tokio::test]
async fn a_tool_that_sends_without_end_is_cut_off_by_time_or_by_size() {
    let (events, trickle) = ("text/event-stream", Duration::from_millis(10));
    for (limit, kind, piece, gap, cause) in [
        ("timeout = \"300ms\"", "text/plain", "a".into(), trickle, "timed out"),
        ("timeout = \"300ms\"", events, "event: progress\ndata: 1\n\n".into(), trickle, "timed out"),
        ("[limits]\ntool_result = 1000", events, ": working\n\n".repeat(1000), Duration::ZERO, "too large"),
    ] {
        let config = format!("[agents.default]\ntools = [\"work\"]\n[tools.work]\nurl = \"${{TOOLS}}\"\n{limit}");
        let mut scene = Scene::new(&config).await;
        scene.ask("go").await.call("1", "work", json!({})).finish();
        let body = stream::repeat(piece).then(move |piece: String| async move {
            tokio::time::sleep(gap).await;
            Ok::<_, Infallible>(piece)
        });
        scene.tools.next().await.respond(([("content-type", kind)], axum::body::Body::from_stream(body)));
        assert_contains(&results(&scene.conclude("No luck.").await)[0], cause);
    }
}

#[tokio::test]
async fn ten_times_the_tokens_take_no_more_than_ten_times_the_bytes() {
    let mut bytes = Vec::new();
    for tokens in [1000, 10_000] {
        let mut scene = Scene::new("").await;
        let mut reply = scene.ask("hi").await;
        for sent in (100..=tokens).step_by(100) {
            (0..100).fold(&mut reply, |reply, _| reply.text("word "));
            scene
                .tab
                .until(|session| session.streaming.as_ref().is_some_and(|reply| reply.content.len() == 5 * sent))
                .await;
        }
        reply.finish();
        scene.tab.status(Status::Idle).await;
        // How many deltas there are depends on timing, so each one's envelope is left out.
        let envelopes = scene.tab.event_types().iter().filter(|kind| *kind == "streaming_delta").count() * 110;
        bytes.push(scene.tab.bytes - envelopes);
    }
    assert!(bytes[0] < 20 * 1000 && bytes[1] < 20 * 10_000, "{bytes:?}");
}

#[tokio::test]
async fn a_reader_that_stalls_is_closed_while_the_others_go_on_and_a_snapshot_still_fits_through() {
    let model = ScriptedModel::new(|_| Script::new().text("x".repeat(1 << 20)));
    let limits = Limits { connection_buffer: 3 << 20, ..Limits::default() };
    let mut scene = Scene::tuned(|_| Agent::new(Arc::new(model)), |runtime| runtime.limits(limits)).await;
    let (mut stream, mut socket) = (Tab::open(&scene.api, Transport::Sse).await, browser_socket(&scene.api).await);
    for _ in 0..12 {
        scene.api.say("more").await;
        scene.tab.status(Status::Idle).await;
    }
    stream.closed().await;
    assert!(stream.position < scene.tab.position);
    assert_eq!(close_code(&mut socket).await, 4408);
    assert!(Tab::load(&scene.api, Transport::Sse).await.session.messages.last() == scene.tab.session.messages.last());
}
