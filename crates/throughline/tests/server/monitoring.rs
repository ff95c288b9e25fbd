//! Logs, metrics and traces, as an operator's tools get them.

use std::{collections::BTreeMap, sync::Arc};

use axum::{Router, body::Bytes, routing::post};
use opentelemetry_proto::tonic::{
    collector::trace::v1::ExportTraceServiceRequest,
    common::v1::any_value::Value::{DoubleValue, IntValue, StringValue},
    trace::v1::{Span, span::SpanKind, status::StatusCode},
};
use prost::Message;
use reqwest::Method;
use tokio::sync::Mutex;

use crate::support::*;

const WORDS: [&str; 5] = ["my question", "my argument", "its result", "the answer", "test-key"];

/// A failed attempt, a call that fails, and a reply. It gives the run's id.
async fn eventful_turn(scene: &mut Scene) -> String {
    let run = scene.api.say("my question").await;
    scene.model.next().await.overload();
    scene.model.next().await.call("1", "fast", json!({ "text": "my argument" })).usage(10, 3).finish();
    scene.tools.next().await.respond((reqwest::StatusCode::BAD_REQUEST, "its result"));
    scene.model.next().await.text("the answer").usage(20, 4).finish();
    scene.tab.status(Status::Idle).await;
    run
}

#[track_caller]
fn assert_holds_no_words(text: &str, scene: &Scene) {
    let leaked = WORDS.into_iter().chain([SECRET, &scene.api.token]).find(|words| text.contains(words));
    assert_eq!(leaked, None, "{text}");
}

#[tokio::test]
async fn each_line_of_a_runs_log_is_json_with_its_ids_and_none_of_its_words() {
    let mut scene = Scene::on_sqlite(&format!("[logs]\nformat = \"JSON\"\n{TOOLS}")).await;
    scene.server.kill().await;
    scene.server = Nodes(vec![Process::start(scene.command().env("RUST_LOG", "trace")).await]);
    scene.api = scene.api.at(scene.server.addresses());
    scene.tab = Tab::open(&scene.api, Transport::WebSocket).await;
    let run = eventful_turn(&mut scene).await;

    let lines = Vec::from_iter(scene.log().lines().map(|line| serde_json::from_str::<Value>(line).unwrap()));
    for start in ["a run is at work", "a model failed", "a model call ended", "a tool call ended", "a run has stopped"]
    {
        let line = lines.iter().find(|line| line["message"].as_str().is_some_and(|text| text.starts_with(start)));
        let ids = line.map(|line| ["user", "conversation", "run"].map(|id| line["span"][id].as_str().unwrap()));
        assert_eq!(ids, Some(["ada", "a", &run]), "{start}");
    }
    assert_holds_no_words(&scene.log(), &scene);
}

#[tokio::test]
async fn metrics_count_what_happened_and_are_served_only_on_their_own_address() {
    let mut scene = Scene::on_sqlite(&format!("[metrics]\nlisten = \"127.0.0.1:0\"\n{TOOLS}")).await;
    let log = scene.log();
    let address = log.split_once("metrics are at http://").unwrap().1.split_once('/').unwrap().0;
    let scrape = async || Reply::of(Api::new(address, String::new()).anonymous(Method::GET, "/metrics")).await.ok();
    eventful_turn(&mut scene).await;
    let _streaming = scene.ask("more").await;
    scene.api.say("queued").await;
    scene.api.get("/conversations/none").await.refused(404, "unknown_conversation");

    let text = scrape().await.as_str().unwrap().to_owned();
    for line in [
        r#"throughline_run_seconds_count{agent="default",status="idle"} 1"#,
        r#"throughline_model_seconds_count{model="stand-in",outcome="completed"} 2"#,
        r#"throughline_model_seconds_count{model="stand-in",outcome="model_overloaded"} 1"#,
        r#"throughline_model_first_output_seconds_count{model="stand-in"} 2"#,
        r#"throughline_model_tokens_total{model="stand-in",type="input"} 30"#,
        r#"throughline_model_tokens_total{model="stand-in",type="output"} 7"#,
        r#"throughline_tool_seconds_count{tool="fast",outcome="failed"} 1"#,
        r#"throughline_commit_seconds_count{outcome="completed"} 6"#,
        r#"throughline_refusals_total{status="404"} 1"#,
        "throughline_connections 1",
        "throughline_conversations_running 1",
        "throughline_messages_queued 1",
    ] {
        assert_contains(&text, &format!("\n{line}\n"));
    }
    assert_holds_no_words(&text, &scene);
    assert_eq!(Reply::of(scene.api.anonymous(Method::GET, "/metrics")).await.status, 404);

    scene.api.delete("a").await.ok();
    drop(scene.tab);
    let gauges = ["connections", "conversations_awake", "conversations_running", "messages_queued"];
    let are_zero = |text: &str| gauges.iter().all(|gauge| text.contains(&format!("\nthroughline_{gauge} 0\n")));
    eventually(async || are_zero(scrape().await.as_str().unwrap())).await;
}

/// Runs `work` on a server that exports to a collector, shuts it down, and gives the spans by name and start.
async fn traced(config: &str, work: impl AsyncFnOnce(&mut Scene)) -> Vec<Span> {
    let posts = Arc::new(Mutex::new(Vec::new()));
    let kept = posts.clone();
    let collect = post(async move |body: Bytes| kept.lock().await.push(body));
    let collector = host(Router::new().route("/v1/traces", collect)).await;
    let mut scene = Scene::on_sqlite(&format!("[traces]\nurl = \"{collector}/\"\n{config}")).await;
    work(&mut scene).await;
    signal("TERM", &scene.server.0).await;
    assert!(scene.server.0[0].exited_cleanly().await);

    let posts = posts.lock().await.concat();
    assert_holds_no_words(&String::from_utf8_lossy(&posts), &scene);
    let resources = ExportTraceServiceRequest::decode(&*posts).unwrap().resource_spans;
    let mut spans = Vec::from_iter(resources.into_iter().flat_map(|all| all.scope_spans).flat_map(|all| all.spans));
    spans.sort_by_key(|span| (span.name.clone(), span.start_time_unix_nano));
    spans
}

fn attributes(span: &Span) -> Value {
    let pairs = span.attributes.iter().map(|pair| match pair.value.as_ref().and_then(|any| any.value.as_ref()) {
        Some(StringValue(text)) => (&pair.key, json!(text)),
        Some(IntValue(number)) => (&pair.key, json!(number)),
        Some(DoubleValue(number)) => (&pair.key, json!(number)),
        other => panic!("{other:?}"),
    });
    json!(BTreeMap::from_iter(pairs))
}

#[tokio::test]
async fn a_run_is_one_trace_under_the_genai_conventions() {
    let mut run = String::new();
    let spans = traced(TOOLS, async |scene| run = eventful_turn(scene).await).await;
    let [overloaded, calling, answering, tool, agent] = &spans[..] else { panic!("{spans:#?}") };
    assert_eq!(
        [&calling.name, &tool.name, &agent.name],
        ["chat stand-in", "execute_tool fast", "invoke_agent default"]
    );
    for child in [overloaded, calling, answering, tool] {
        assert_eq!((&child.trace_id, &child.parent_span_id), (&agent.trace_id, &agent.span_id));
        assert!(child.end_time_unix_nano <= agent.end_time_unix_nano);
    }
    assert_eq!(
        attributes(agent),
        json!({
            "gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": "default", "gen_ai.conversation.id": "a",
            "user.id": "ada", "throughline.run.id": run, "throughline.run.status": "idle",
        })
    );
    assert_eq!(
        attributes(answering),
        json!({
            "gen_ai.operation.name": "chat", "gen_ai.provider.name": "openai", "gen_ai.request.model": "stand-in",
            "gen_ai.usage.input_tokens": 20, "gen_ai.usage.output_tokens": 4,
            "server.address": "127.0.0.1", "server.port": attributes(calling)["server.port"].as_u64().unwrap(),
        })
    );
    assert_eq!(answering.kind(), SpanKind::Client);
    assert_eq!(attributes(tool)["gen_ai.tool.name"], "fast");
    let failure = |span: &Span| {
        let has_failed = span.status.as_ref().is_some_and(|status| status.code() == StatusCode::Error);
        has_failed.then(|| attributes(span)["error.type"].clone())
    };
    assert_eq!(
        json!(spans.iter().map(failure).collect::<Vec<_>>()),
        json!(["model_overloaded", null, null, "tool_failed", null])
    );
}

#[tokio::test]
async fn a_sub_agents_spans_are_under_the_call_that_it_works_for() {
    let spans = traced("[agents.worker]\n[agents.default]\nsubagents = [\"worker\"]", async |scene| {
        scene
            .ask("my question")
            .await
            .call("1", "task", json!({ "agent": "worker", "prompt": "my argument" }))
            .finish();
        scene.model.next().await.text("its result").finish();
        scene.conclude("the answer").await;
    })
    .await;
    let parent_of = |span: &Span| spans.iter().find(|other| other.span_id == span.parent_span_id);
    let line = std::iter::successors(Some(&spans[1]), |span| parent_of(span)).map(|span| &span.name);
    assert_eq!(
        Vec::from_iter(line),
        ["chat stand-in", "invoke_agent worker", "execute_tool task", "invoke_agent default"]
    );
}
