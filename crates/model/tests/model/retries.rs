//! Retry and fallback.

use std::{
    sync::Arc,
    time::{Duration, Instant, SystemTime},
};

use serde_json::json;
use throughline_core::{Chunk, Usage};
use throughline_model::{Model, ModelError, ModelErrorKind::*, Provider, Script, ScriptedModel, fallback};

use crate::support::*;

fn scripted(script: Script) -> Arc<dyn Model> {
    Arc::new(ScriptedModel::new(move |_| script.clone()))
}

async fn first_of(scripts: impl IntoIterator<Item = Script>) -> Reply {
    Reply::read(fallback(scripts.into_iter().map(scripted).collect()).stream(Arc::new(hi()))).await
}

fn failing(script: Script) -> Script {
    script.fail(ModelError::new(Overloaded, "busy"))
}

#[tokio::test]
async fn a_retry_voids_what_the_failed_attempt_wrote() {
    for provider in Provider::ALL {
        let rig = Rig::with(provider, |settings| settings.retries = 2).await;
        let reply = rig.ask();
        rig.server.next().await.text("bad").call("a", "pay", json!({})).overload();
        rig.server.next().await.text("worse").cut();
        rig.server.next().await.text("good").finish();
        let reply = reply.await.unwrap();
        assert_eq!((reply.text(), reply.calls.len(), reply.kind()), ("good", 0, None));
    }
}

#[tokio::test]
async fn silence_is_retried_and_the_stalled_connection_is_closed() {
    let rig = Rig::with(Provider::Anthropic, |it| (it.retries, it.idle_timeout) = (1, BRIEFLY)).await;
    let reply = rig.ask();
    rig.server.next().await.text("Hel").closed().await;
    rig.server.next().await.text("Hello").finish();
    assert_eq!(reply.await.unwrap().text(), "Hello");
}

#[tokio::test]
async fn the_last_partial_text_is_kept_when_retries_run_out() {
    let rig = Rig::with(Provider::OpenAi, |settings| settings.retries = 1).await;
    let reply = rig.ask();
    rig.server.next().await.text("Hel").cut();
    rig.server.next().await.refuse(500, "");
    let reply = reply.await.unwrap();
    assert_eq!((reply.text(), reply.kind(), rig.server.request_count()), ("Hel", Some(ServerError), 2));
}

#[tokio::test]
async fn a_retry_waits_at_least_as_long_as_it_was_told() {
    let rig = Rig::with(Provider::OpenAi, |settings| settings.retries = 1).await;
    let reply = rig.ask();
    let mut refused = rig.server.next().await;
    let start = Instant::now();
    refused.respond(429, &[("retry-after-ms", "800"), ("retry-after", "3600")], "");
    rig.server.next().await.text("ok").finish();
    assert!(start.elapsed() >= Duration::from_millis(800));
    assert_eq!(reply.await.unwrap().chunks[0], "ok".into());
}

#[tokio::test]
async fn a_very_long_wait_fails_at_once() {
    let rig = Rig::with(Provider::Gemini, |settings| settings.retries = 2).await;
    let date = httpdate::fmt_http_date(SystemTime::now() + Duration::from_secs(3600));
    let in_body = json!({"error": {"details": [{"retryDelay": "3600s"}]}}).to_string();
    for (header, body) in [("3600", ""), (&date, ""), ("-1", &in_body)] {
        let error = rig.answer(|it| it.respond(429, &[("retry-after", header)], body)).await.error.unwrap();
        assert!(error.kind == RateLimited && (3500..=3600).contains(&error.retry_after.unwrap().as_secs()));
    }
    assert_eq!(rig.server.request_count(), 3);
}

#[tokio::test]
async fn fallback_follows_a_models_own_retries_and_any_kind_of_failure() {
    let first = Rig::with(Provider::Anthropic, |settings| settings.retries = 2).await;
    let second = Rig::new(Provider::Gemini).await;
    let reply = tokio::spawn(Reply::read(fallback(vec![first.model, second.model]).stream(Arc::new(hi()))));
    first.server.next().await.text("bad").overload();
    first.server.next().await.refuse(400, "no");
    second.server.next().await.text("good").finish();
    assert_eq!(reply.await.unwrap().chunks[..3], ["bad".into(), Chunk::Restart, "good".into()]);
}

#[tokio::test]
async fn a_restart_comes_only_when_there_is_something_to_void_and_something_to_replace_it() {
    let (bad, usage) = (failing(Script::new().text("bad")), Chunk::Usage(Usage { input_tokens: 5, output_tokens: 0 }));
    let (only_usage, good) = (failing(Script::new().usage(9, 0)), Script::new().usage(5, 0).text("good"));

    assert!(!first_of([only_usage.clone(), good.clone()]).await.chunks.contains(&Chunk::Restart));
    assert_eq!(first_of([bad.clone(), only_usage.clone()]).await.chunks, ["bad".into()]);
    assert_eq!(first_of([bad.clone(), Script::new()]).await.chunks, ["bad".into(), Chunk::Restart]);
    assert_eq!(first_of([bad, only_usage, good]).await.chunks, ["bad".into(), Chunk::Restart, usage, "good".into()]);
}

#[tokio::test]
async fn when_no_model_answers_the_error_is_the_last_ones() {
    let last = Script::new().fail(ModelError::new(NotFound, "gone"));
    assert_eq!(first_of([failing(Script::new()), last]).await.kind(), Some(NotFound));
    assert_eq!(first_of([]).await.kind(), Some(Failed));
}
