//! The tool loop, with tools that are HTTP endpoints.

use std::convert::Infallible;

use aws_lc_rs::hmac;
use axum::{body::Body, http::StatusCode, response::Redirect};
use base64::{Engine, prelude::BASE64_STANDARD};
use futures_util::stream;
use tokio::sync::mpsc;

use crate::support::*;

fn with_slow(keys: &str) -> String {
    TOOLS.replace("[tools.slow]", &format!("[tools.slow]\n{keys}"))
}

#[tokio::test]
async fn calls_run_in_parallel_and_go_through_their_lifecycle_on_every_format() {
    for provider in Provider::ALL {
        let mut scene = Scene::with(&with_slow("display_text = \"Waiting\""), provider, Transport::WebSocket).await;
        let mut reply = scene.ask("go").await;
        assert_eq!(reply.request.tools, ["pay", "fast", "slow", "locate", "ask_user"]);
        reply.text("On it.").call("p1", "slow", json!({ "city": "北京😀" })).call("p2", "fast", json!({}));
        scene.tab.until(|session| session.streaming.as_ref().is_some_and(|reply| reply.tool_calls.len() == 2)).await;
        assert_eq!(scene.tools.hit_count(), 0);
        reply.finish();

        let [fast, slow] = scene.tools.several().await;
        assert_eq!(slow.body["arguments"], json!({ "city": "北京😀" }));
        fast.respond("");
        slow.respond("晴");
        assert_eq!(results(&scene.conclude("Done.").await), ["晴", "(no output)"]);

        let id = json!(scene.tab.calls()[0].call_id);
        let events = scene.tab.events.iter().map(|event| json!(event)).filter(|event| event["callId"] == id);
        let steps = Vec::from_iter(events.map(|event| json!([event["status"], event["displayText"], event["result"]])));
        let expected = json!([
            [null, "slow", null],
            [null, "Waiting", null],
            ["executing", "Waiting", null],
            ["completed", "Waiting", "晴"]
        ]);
        assert_eq!(json!(steps), expected);
        scene.finish().await;
    }
}

#[tokio::test]
async fn an_endpoint_gets_the_verified_user_and_can_verify_its_caller() {
    let keys = format!(
        "headers = {{ x-api-key = \"letmein\" }}\nsecret = \"whsec_{}\"",
        BASE64_STANDARD.encode("a key of the tool's own, long enough")
    );
    let mut scene = Scene::new(&with_slow(&keys)).await;
    scene.ask("go").await.call("1", "fast", json!({ "userId": "bob" })).call("2", "slow", json!({})).finish();
    let [fast, slow] = scene.tools.several().await;
    scene.tab.until(|session| session.messages.len() == 2).await;

    let (body, call) = (&fast.body, &scene.tab.calls()[0].call_id);
    assert_eq!(
        json!([body["userId"], body["conversationId"], body["callId"], body["claims"]["plan"]]),
        json!(["ada", "a", call, "pro"])
    );
    assert_eq!(
        (&slow.headers["x-api-key"], &fast.headers["idempotency-key"]),
        (&"letmein".parse().unwrap(), &call.parse().unwrap())
    );
    for (hit, key) in [(&fast, SECRET), (&slow, "a key of the tool's own, long enough")] {
        let header = |name| hit.headers[name].to_str().unwrap();
        let signed = format!("{}.{}.{}", header("webhook-id"), header("webhook-timestamp"), hit.text);
        let signature = BASE64_STANDARD.decode(header("webhook-signature").strip_prefix("v1,").unwrap()).unwrap();
        assert!(
            hmac::verify(&hmac::Key::new(hmac::HMAC_SHA256, key.as_bytes()), signed.as_bytes(), &signature).is_ok()
        );
        assert!(!format!("{:?}{}", hit.headers, hit.text).contains(&scene.api.token));
    }
}

#[tokio::test]
async fn a_call_that_the_model_got_wrong_does_not_run_and_the_run_goes_on() {
    for provider in [Provider::OpenAiCompatible, Provider::OpenAi, Provider::Anthropic] {
        let mut scene = Scene::with(TOOLS, provider, Transport::Sse).await;
        let mut reply = scene.ask("go").await;
        reply.call("1", "no such.tool", json!({})).call("2", "pay", json!({ "amount": "lots" }));
        reply.partial_call("3", "fast", "[1]").partial_call("4", "fast", "{\"path\":\"/tm").finish();
        let results = results(&scene.conclude("Sorry.").await);
        for (result, cause) in
            results.iter().zip(["no tool named `no such.tool`", "at /amount", "not a JSON object", "not valid JSON"])
        {
            assert_contains(result, cause);
        }
        assert_eq!((scene.tab.call_statuses(), scene.tools.hit_count()), (vec![CallStatus::Failed; 4], 0));
        scene.finish().await;
    }
}

#[tokio::test]
async fn a_call_whose_arguments_were_cut_off_by_the_length_limit_does_not_run() {
    let mut scene = Scene::new(TOOLS).await;
    scene.ask("go").await.partial_call("1", "fast", "").finish_with(Finish::Length);
    assert_contains(&results(&scene.conclude("Sorry.").await)[0], "cut off");
    assert_eq!(scene.tools.hit_count(), 0);
    scene.finish().await;
}

#[tokio::test]
async fn an_endpoint_that_fails_redirects_hangs_or_is_down_gives_an_error_result() {
    let (nowhere, _kept) = dead_end();
    let config =
        with_slow("timeout = \"200ms\"").replace("browser = true", &format!("url = \"{nowhere}/?key=hunter2\""));
    let mut scene = Scene::new(&config).await;
    let mut reply = scene.ask("go").await;
    reply.call("1", "fast", json!({ "n": 1 })).call("2", "fast", json!({ "n": 2 })).call("3", "slow", json!({}));
    reply.call("4", "locate", json!({})).finish();
    let [failing, moved, mut hanging] = scene.tools.several().await;
    failing.respond((StatusCode::PAYMENT_REQUIRED, "card declined"));
    moved.respond(Redirect::temporary("/elsewhere"));
    hanging.abandoned().await;

    let results = results(&scene.conclude("Sorry.").await);
    for (result, cause) in
        results.iter().zip(["402 Payment Required. card declined", "307", "timed out", "could not be reached"])
    {
        assert_contains(result, cause);
    }
    assert_eq!((scene.tab.call_statuses(), scene.tools.hit_count()), (vec![CallStatus::Failed; 4], 3));
    assert!(!results.concat().contains("hunter2") && !scene.log().contains("hunter2"));
    scene.finish().await;
}

#[tokio::test]
async fn an_endless_result_is_cut_on_a_character_boundary_with_a_notice() {
    let mut scene = Scene::new(TOOLS).await;
    scene.ask("go").await.call("1", "fast", json!({})).finish();
    scene.tools.next().await.respond(Body::from_stream(stream::repeat(Ok::<_, Infallible>("好".repeat(1000)))));
    let result = results(&scene.conclude("Long.").await).remove(0);
    assert!((260_000..=256 << 10).contains(&result.len()));
    assert!(result.trim_start_matches('好').starts_with("\n[Truncated"));
    scene.finish().await;
}

#[tokio::test]
async fn an_endpoint_can_stream_its_progress_and_display_text() {
    let mut scene = Scene::new(TOOLS).await;
    scene.ask("go").await.call("1", "slow", json!({})).finish();
    let (events, mut written) = mpsc::unbounded_channel::<Result<&str, Infallible>>();
    let body = Body::from_stream(stream::poll_fn(move |context| written.poll_recv(context)));
    scene.tools.next().await.respond(([("content-type", "text/event-stream")], body));

    events.send(Ok("event: display\ndata: Exporting\n\nevent: progress\ndata: {\"done\":1}\n\n")).unwrap();
    let progress = Some(json!({ "done": 1 }));
    scene.tab.until(|session| session.messages.get(1).is_some_and(|reply| reply.calls()[0].progress == progress)).await;
    scene.reload().await;
    assert_eq!((scene.tab.calls()[0].display_text.as_str(), &scene.tab.calls()[0].progress), ("Exporting", &progress));

    events.send(Ok("event: result\ndata: two\ndata: lines\n\n")).unwrap();
    assert_eq!(results(&scene.conclude("Done.").await), ["two\nlines"]);
    assert_eq!((scene.tab.calls()[0].display_text.as_str(), &scene.tab.calls()[0].progress), ("Exporting", &None));
    scene.finish().await;
}

#[tokio::test]
async fn after_kill_9_a_started_call_runs_again_only_if_it_is_idempotent() {
    let mut scene = Scene::new(&with_slow("idempotent = true")).await;
    scene.ask("go").await.call("1", "fast", json!({})).call("2", "slow", json!({})).finish();
    let [_charged, first] = scene.tools.several().await;
    scene.crash().await;

    let again = scene.tools.next().await;
    assert_eq!((again.path.as_str(), &again.body), ("/slow", &first.body));
    again.respond("same as before");
    let results = results(&scene.conclude("Check your card.").await);
    assert_contains(&results[0], "outcome is unknown");
    assert_eq!((results[1].as_str(), scene.tools.hit_count()), ("same as before", 3));
    scene.finish().await;
}

#[tokio::test]
async fn an_approved_call_whose_tool_is_gone_after_a_restart_gives_an_error_result() {
    let mut scene = Scene::new(TOOLS).await;
    scene.ask("go").await.call("1", "pay", json!({ "amount": 1 })).finish();
    let calls = scene.tab.prompted().await;
    scene.reconfigure("");
    scene.crash().await;
    scene.api.decide(&calls[0], "approve").await.ok();
    assert_contains(&results(&scene.conclude("Sorry.").await)[0], "no tool named `pay`");
    scene.finish().await;
}

#[tokio::test]
async fn a_run_ends_at_max_steps_even_across_a_restart() {
    let mut scene = Scene::new(&format!("{TOOLS}max_steps = 2")).await;
    scene.ask("loop").await.call("1", "fast", json!({})).finish();
    scene.tools.next().await.respond("again");
    let _cut = scene.model.next().await;
    scene.crash().await;
    scene.model.next().await.call("2", "fast", json!({})).finish();
    scene.tools.next().await.respond("again");
    assert_eq!(scene.tab.status(Status::Error).await.run.error.as_ref().unwrap().code, "max_steps");
    scene.finish().await;
}

#[tokio::test]
async fn arguments_that_parsing_would_change_do_not_reach_the_tool() {
    let mut scene = Scene::new(TOOLS).await;
    let mut reply = scene.ask("go").await;
    reply.partial_call("1", "fast", r#"{"wei":25000000000000000001}"#);
    reply.partial_call("2", "fast", r#"{"x":{"$serde_json::private::RawValue":"5"}}"#);
    reply.partial_call("3", "fast", r#"{"id":18446744073709551615,"ratio":0.1}"#).finish();
    let hit = scene.tools.next().await;
    assert_contains(&hit.text, r#"{"id":18446744073709551615,"ratio":0.1}"#);
    hit.respond("ok");
    let results = results(&scene.conclude("Done.").await);
    assert!(results[0].contains("rounded") && results[1].contains("reserved"), "{results:?}");
    scene.finish().await;
}

#[tokio::test]
async fn a_reply_stays_in_the_snapshot_while_one_of_its_calls_is_open() {
    let mut scene = Scene::new(TOOLS).await;
    let mut reply = scene.ask("go").await;
    (0..60).fold(&mut reply, |reply, n| reply.call(&n.to_string(), "absent", json!({})));
    reply.call("last", "pay", json!({ "amount": 1 })).finish();
    let calls = scene.tab.prompted().await;
    let awake = scene.api.snapshot().await;
    assert_eq!((awake.messages.len(), awake.messages[0].calls().len(), awake.has_more), (61, 61, true));
    scene.crash().await;
    assert_eq!(scene.tab.session, awake);

    scene.api.decide(&calls[60], "approve").await.ok();
    let hit = scene.tools.next().await;
    assert!(!scene.api.snapshot().await.loading);
    hit.respond("paid");
    scene.conclude("Done.").await;

    scene.crash().await;
    scene.api.decide(&calls[0], "approve").await.refused(409, "already_decided");
    for turn in 0..30 {
        scene.turn("more", &turn.to_string()).await;
    }
    scene.crash().await;
    scene.api.decide(&calls[60], "approve").await.refused(409, "already_decided");
    scene.finish().await;
}

#[tokio::test]
async fn a_call_is_not_repeated_once_its_tool_is_no_longer_idempotent() {
    let mut scene = Scene::new(&with_slow("idempotent = true")).await;
    scene.ask("go").await.call("1", "slow", json!({})).finish();
    let _begun = scene.tools.next().await;
    scene.reconfigure(TOOLS);
    scene.crash().await;
    assert_contains(&results(&scene.conclude("Unsure.").await)[0], "outcome is unknown");
    assert_eq!(scene.tools.hit_count(), 1);
}
