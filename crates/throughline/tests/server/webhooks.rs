//! Notices to the application.

use aws_lc_rs::hmac;
use axum::http::StatusCode;
use base64::{Engine, prelude::BASE64_STANDARD};

use crate::support::*;

const KEY: &[u8; 32] = b"thirty-two bytes for the webhook";

fn webhook(name: &str, endpoint: &Endpoint, more: &str) -> String {
    format!(
        "[webhooks.{name}]\nurl = \"{}/{name}\"\nsecret = \"whsec_{}\"\n{more}\n",
        endpoint.url,
        BASE64_STANDARD.encode(KEY)
    )
}

/// Checks the signature as the Standard Webhooks specification says to.
async fn verified(endpoint: &Endpoint) -> Hit {
    let hit = endpoint.next().await;
    let [id, time, signature] =
        ["id", "timestamp", "signature"].map(|name| hit.headers[&*format!("webhook-{name}")].to_str().unwrap());
    let signature = BASE64_STANDARD.decode(signature.strip_prefix("v1,").unwrap()).unwrap();
    hmac::verify(&hmac::Key::new(hmac::HMAC_SHA256, KEY), format!("{id}.{time}.{}", hit.text).as_bytes(), &signature)
        .unwrap();
    assert!(time.parse::<u64>().unwrap().abs_diff(in_seconds(0)) < 60);
    hit
}

async fn taken(endpoint: &Endpoint) -> Value {
    let hit = verified(endpoint).await;
    let body = hit.body.clone();
    hit.respond(StatusCode::NO_CONTENT);
    body
}

#[tokio::test]
async fn a_webhook_is_told_once_when_a_run_waits_and_however_it_ends() {
    let (all, endings) = (Endpoint::start().await, Endpoint::start().await);
    let hooks = webhook("all", &all, "") + &webhook("endings", &endings, "events = [\"run.ended\"]");
    let mut scene = Scene::new(&(hooks + TOOLS)).await;
    let run = scene.api.say("pay twice").await;
    scene.model.next().await.call("1", "pay", json!({ "amount": 1 })).call("2", "pay", json!({ "amount": 2 })).finish();
    let calls = scene.tab.prompted().await;
    let waiting = taken(&all).await;
    let data = &waiting["data"];
    assert_eq!(
        json!([waiting["type"], data["userId"], data["conversationId"], data["runId"]]),
        json!(["run.waiting", "ada", "a", run])
    );
    assert_eq!(data["pendingTools"], json!(scene.tab.session.run.prompts.pending_tools));

    scene.api.as_user("eve").decide(&calls[0], "approve").await.refused(404, "unknown_conversation");
    for call in &calls {
        scene.api.decide(call, "reject").await.ok();
    }
    scene.conclude("Not paid.").await;
    let ended_as = async |status: &str| {
        let [one, other] = [taken(&all).await, taken(&endings).await];
        assert_eq!((&one["type"], &one["data"]["status"], &one), (&json!("run.ended"), &json!(status), &other));
        one
    };
    ended_as("idle").await;
    let _stopped = scene.ask("stop me").await;
    scene.api.command("cancel", json!({})).await.ok();
    ended_as("cancelled").await;
    scene.ask("fail").await.refuse(400, "no");
    assert!(ended_as("error").await["data"]["error"]["code"].is_string());
    assert_eq!((all.hit_count(), endings.hit_count()), (4, 3));
}

#[tokio::test]
async fn a_notice_is_repeated_with_the_same_id_through_failures_and_a_crash_until_it_is_taken() {
    let (endpoint, elsewhere) = (Endpoint::start().await, Endpoint::start().await);
    let mut scene = Scene::new(&webhook("mail", &endpoint, "timeout = \"1s\"")).await;
    scene.turn("private words", "more private words").await;
    let first = verified(&endpoint).await;
    let sent = (first.headers["webhook-id"].clone(), first.text.clone());
    assert!(!sent.1.contains("private"));
    first.respond((StatusCode::TEMPORARY_REDIRECT, [("location", elsewhere.url.clone())]));

    let _cut = verified(&endpoint).await;
    scene.crash().await;
    let last = verified(&endpoint).await;
    assert_eq!((last.headers["webhook-id"].clone(), last.text.clone()), sent);
    last.respond("thanks");
    eventually(async || scene.sql("SELECT count(*) FROM notices").await == "0").await;
    assert_eq!(elsewhere.hit_count(), 0);
    assert!(!scene.log().contains(&endpoint.url));
}

#[tokio::test]
async fn an_endpoint_can_turn_a_notice_down_for_good_or_put_it_off_until_a_date() {
    let endpoint = Endpoint::start().await;
    let mut scene = Scene::new(&webhook("mail", &endpoint, "")).await;
    scene.turn("one", "first").await;
    endpoint.next().await.respond(StatusCode::GONE);
    eventually(async || scene.sql("SELECT count(*) FROM notices").await == "0").await;
    assert_eq!(endpoint.hit_count(), 1);

    scene.turn("two", "second").await;
    endpoint
        .next()
        .await
        .respond((StatusCode::SERVICE_UNAVAILABLE, [("retry-after", "Fri, 01 Jan 2100 00:00:00 GMT")]));
    // The wait is capped at an hour.
    eventually(async || scene.sql("SELECT (due_at - created_at) / 3600000 FROM notices").await == "1").await;
}

#[test]
fn a_secret_that_could_be_guessed_or_that_verifiers_would_misread_is_refused() {
    let endpoint = || HttpEndpoint::new("http://127.0.0.1").unwrap();
    let encoded = |bytes: usize| format!("whsec_{}", BASE64_STANDARD.encode(&KEY[..bytes]));
    for short in [String::new(), "x".repeat(23), encoded(0), encoded(23)] {
        assert_contains(&endpoint().sign_with(&short).err().unwrap().to_string(), "at least 24");
    }
    assert_contains(&Webhook::new(endpoint(), SECRET).err().unwrap().to_string(), "`whsec_`");
    assert!(Webhook::new(endpoint(), &encoded(24)).is_ok());
}

#[tokio::test]
async fn a_sub_agents_wait_is_told_as_its_parents_and_its_end_not_at_all() {
    let endpoint = Endpoint::start().await;
    let agents = "[agents.helper]\nmiddleware = [\"ask_user\"]\n[agents.default]\nsubagents = [\"helper\"]";
    let mut scene = Scene::new(&(webhook("mail", &endpoint, "") + agents)).await;
    scene.ask("go").await.call("1", "task", json!({ "agent": "helper", "prompt": "work" })).finish();
    scene.model.next().await.call("1", "ask_user", json!({ "question": "Which?" })).finish();
    let data = taken(&endpoint).await["data"].take();
    assert_eq!([&data["conversationId"], &data["pendingQuestion"]["question"]], ["a", "Which?"]);
    scene.api.command("answers", json!({ "callId": data["pendingQuestion"]["callId"], "text": "This." })).await.ok();
    scene.model.next().await.text("worked").finish();
    scene.conclude("Done.").await;
    assert_eq!(taken(&endpoint).await["data"]["conversationId"], "a");
    assert_eq!(endpoint.hit_count(), 2);
}
