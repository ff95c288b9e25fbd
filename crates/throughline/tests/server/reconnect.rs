//! Streaming, and what clients see when they come and go.

use futures_util::StreamExt;
use reqwest::Method;
use throughline_services::Nginx;

use crate::support::*;

#[tokio::test]
async fn a_tab_that_subscribed_before_the_conversation_existed_sees_all_of_it() {
    for transport in TRANSPORTS {
        let mut scene = Scene::with("", Provider::OpenAiCompatible, transport).await;
        let accepted = scene.api.send(json!({ "content": "hi", "meta": { "from": "phone" } })).await;
        assert_eq!((accepted.status, &accepted.body["status"]), (202, &json!("accepted")));
        assert!(scene.tab.status(Status::Running).await.loading);

        let mut reply = scene.model.next().await;
        assert!(!reply.request.body.to_string().contains("phone"));
        reply.text("Hel");
        assert!(!scene.tab.shows("Hel").await.loading);
        reply.text("lo").usage(3, 2).finish();
        let session = scene.tab.status(Status::Idle).await;

        assert_eq!(texts(&session.messages), ["hi", "Hello"]);
        assert_eq!(session.messages[0].meta, Some(json!({ "from": "phone" })));
        assert_eq!(json!(session.run.run_id), accepted.body["runId"]);
        assert_eq!(session.usage, Usage { input_tokens: 3, output_tokens: 2 });
        let expected = "snapshot message_saved status_changed streaming_delta streaming_delta streaming_complete \
                        message_saved usage status_changed";
        assert_eq!(scene.tab.event_types().join(" "), expected);
        assert_eq!((scene.tab.events[0].seq, &scene.tab.events[0].event), (0, &Event::Snapshot(Box::default())));
        scene.finish().await;
    }
}

#[tokio::test]
async fn a_reload_mid_reply_shows_the_text_so_far_and_carries_on() {
    let mut scene = Scene::new("").await;
    scene.turn("first", "one").await;
    let mut reply = scene.ask("second").await;
    reply.text("tw");
    scene.tab.shows("tw").await;

    scene.reload().await;
    assert_eq!(scene.tab.session.run.status, Status::Running);
    assert_eq!(scene.tab.session.streaming.as_ref().unwrap().content, "tw");
    reply.text("o").finish();
    assert_eq!(texts(&scene.tab.status(Status::Idle).await.messages), ["first", "one", "second", "two"]);
    assert_eq!(scene.model.request_count(), 2);
    scene.finish().await;
}

#[tokio::test]
async fn tabs_that_join_at_each_event_boundary_end_equal_to_one_that_never_left() {
    let mut scene = Scene::with(TOOLS, Provider::Anthropic, Transport::Sse).await;
    let mut reply = scene.ask("go").await;
    let mut joiners = Vec::new();
    let steps: [fn(&mut Exchange); 5] = [
        |reply| _ = reply.thinking("hm"),
        |reply| _ = reply.text("Let me "),
        |reply| _ = reply.text("look."),
        |reply| _ = reply.call("id", "fast", json!({ "where": "there" })),
        |reply| reply.finish(),
    ];
    for step in steps {
        step(&mut reply);
        let (one, other) =
            tokio::join!(Tab::load(&scene.api, Transport::Sse), Tab::load(&scene.api, Transport::WebSocket));
        joiners.extend([one, other]);
    }
    scene.tools.next().await.respond("found");
    scene.conclude("Done.").await;
    for mut tab in joiners {
        assert_eq!(tab.status(Status::Idle).await, &scene.tab.session);
    }
    scene.finish().await;
}

#[tokio::test]
async fn leaving_is_not_stop() {
    let mut scene = Scene::new("viewer_grace = \"0s\"").await;
    let mut reply = scene.ask("count").await;
    reply.text("0");
    scene.tab.shows("0").await;
    scene.tab = Tab::open(&scene.api.as_user("someone else"), Transport::Sse).await;

    (1..100).fold(&mut reply, |reply, n| reply.text(&format!(" {n}"))).finish();
    eventually(async || scene.api.get("/conversations").await.ok()["conversations"][0]["status"] == "idle").await;
    scene.reload().await;
    assert_eq!(scene.tab.session.messages[1].content.split(' ').count(), 100);
    assert_eq!(scene.tab.session.run.error, None);
    scene.finish().await;
}

#[tokio::test]
async fn a_sync_gives_a_snapshot_and_then_the_status() {
    let mut scene = Scene::new("").await;
    scene.turn("hi", "hello").await;
    let (before, position) = (scene.tab.session.clone(), scene.tab.position);
    for _ in 0..2 {
        assert_eq!(scene.api.command("sync", json!({})).await.status, 202);
        assert_eq!(scene.tab.next().await, Some(&Event::Snapshot(before.clone().into())));
        assert_eq!(scene.tab.next().await, Some(&Event::StatusChanged(before.run.clone().into())));
    }
    assert_eq!(scene.tab.position, position.map(|(epoch, seq)| (epoch, seq + 2)));
}

#[tokio::test]
async fn heartbeats_keep_a_silent_stream_alive_and_proxies_are_told_not_to_buffer() {
    let scene = Scene::new("heartbeat = \"20ms\"").await;
    let mut response = scene.api.request(Method::GET, "/events").send().await.unwrap();
    assert_eq!(response.headers()["content-type"], "text/event-stream");
    assert_eq!(response.headers()["x-accel-buffering"], "no");
    let (mut text, mut socket) = (Vec::new(), browser_socket(&scene.api).await);
    for _ in 0..3 {
        text.extend(soon(response.chunk()).await.unwrap().unwrap());
        let frame = soon(socket.next()).await.unwrap().unwrap();
        assert_eq!(frame.to_text().unwrap(), r#"{"type":"heartbeat","intervalMs":20}"#);
    }
    assert!(text.starts_with(": heartbeat 20\n\n".repeat(3).as_bytes()));
}

#[tokio::test]
#[ignore = "needs nginx"]
async fn behind_stock_nginx_tokens_come_as_written_and_a_tool_outlasts_the_idle_limit() {
    let mut scene = Scene::new(&format!("heartbeat = \"250ms\"\n{TOOLS}")).await;
    let nginx = Nginx::start(&format!("proxy_pass http://{}; proxy_read_timeout 2s;", scene.api.next_address())).await;
    let proxied = scene.api.at(vec![nginx.address()]);
    scene.tab = Tab::open(&proxied, Transport::Sse).await;
    proxied.say("go").await;
    let mut reply = scene.model.next().await;
    for (token, shown) in [("One", "One"), (" moment", "One moment")] {
        reply.text(token);
        scene.tab.shows(shown).await;
    }
    reply.call("1", "slow", json!({})).finish();
    let slow = scene.tools.next().await;

    // Ten heartbeats take longer than nginx lets a link be silent.
    let mut socket = browser_socket(&scene.api).await.skip(10);
    soon(socket.next()).await.unwrap().unwrap();
    slow.respond("at last");
    assert_eq!(results(&scene.conclude("Done.").await), ["at last"]);
    scene.finish().await;
}

#[tokio::test]
async fn text_that_looks_like_protocol_stays_text() {
    for transport in TRANSPORTS {
        let mut scene = Scene::with("", Provider::OpenAiCompatible, transport).await;
        let text = "\n\ndata: {\"type\":\"conversation_deleted\"}\r\n\r\n\0\u{2028}'); DROP TABLE records; -- 好😀 ";
        scene.turn(text, text).await;
        scene.crash().await;
        assert_eq!(texts(&scene.tab.session.messages), [text, text]);
        scene.finish().await;
    }
}

#[tokio::test]
async fn order_holds_when_the_clock_stands_still_and_then_goes_back() {
    let clock = ManualClock::at(5000);
    let mut scene = Scene::tuned(|agent| agent, |runtime| runtime.clock(clock.clone())).await;
    scene.turn("1", "2").await;
    clock.set(1000);
    scene.turn("3", "4").await;
    scene.api.say("5").await;
    assert_eq!(history(&scene.conclude("6").await), ["user: 1", "assistant: 2", "user: 3", "assistant: 4", "user: 5"]);
    assert_eq!(texts(&scene.tab.session.messages), ["1", "2", "3", "4", "5", "6"]);
    assert!(scene.tab.session.messages.iter().all(|message| message.created_at == 5000));
    scene.finish().await;
}
