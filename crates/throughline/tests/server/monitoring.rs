//! Logs, metrics and traces, as an operator's tools get them.

use std::{collections::BTreeMap, sync::Arc};

use axum::{Router, body::Bytes, http::HeaderMap, routing::post};
use opentelemetry_proto::tonic::{
    collector::trace::v1::ExportTraceServiceRequest,
    common::v1::any_value::Value::{DoubleValue, IntValue, StringValue},
    trace::v1::{Span, span::SpanKind, status::StatusCode},
};
use prost::Message;
use reqwest::Method;
use tokio::sync::{Mutex, mpsc};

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

async fn restart_with(scene: &mut Scene, environment: &[(&str, &str)]) {
    scene.server.kill().await;
    scene.server = Nodes(vec![Process::start(scene.command().envs(environment.iter().copied())).await]);
    scene.api = scene.api.at(scene.server.addresses());
    scene.tab = Tab::open(&scene.api, Transport::WebSocket).await;
}

#[tokio::test]
async fn each_line_of_a_runs_log_is_json_with_its_ids_and_none_of_its_words() {
    let mut scene = Scene::on_sqlite(&format!("[logs]\nformat = \"JSON\"\n{TOOLS}")).await;
    restart_with(&mut scene, &[("RUST_LOG", "trace")]).await;
    let run = eventful_turn(&mut scene).await;

    let lines = Vec::from_iter(scene.log().lines().map(|line| serde_json::from_str::<Value>(line).unwrap()));
    for start in ["a run is at work", "a model failed", "a model call ended", "a tool call ended", "a run has stopped"]
    {
        let line = lines.iter().find(|line| line["message"].as_str().is_some_and(|text| text.starts_with(start)));
        let ids = line.map(|line| ["user", "conversation", "run"].map(|id| line["span"][id].as_str().unwrap()));
        assert_eq!(ids, Some(["ada", "a", &run]), "{start}");
    }
    assert_holds_no_words(&scene.log(), &scene);

    Reply::of(scene.api.request(Method::DELETE, "/me")).await.ok();
    assert_contains(&scene.log(), r#""message":"deleted a user's data","user":"ada""#);
}

const METRICS: &str = "[metrics]\nlisten = \"127.0.0.1:0\"\n";
const WORKER: &str = "[agents.worker]\n[agents.default]\nsubagents = [\"worker\"]";

/// Scrapes the server that wrote this log.
async fn scrape(log: &str) -> String {
    let address = log.split_once("metrics are at http://").unwrap().1.split_once('/').unwrap().0;
    Reply::of(Api::new(address, String::new()).anonymous(Method::GET, "/metrics")).await.ok().as_str().unwrap().into()
}

#[tokio::test]
async fn metrics_count_what_happened_and_are_served_only_on_their_own_address() {
    let mut scene = Scene::on_sqlite(&format!("{METRICS}{TOOLS}")).await;
    let log = scene.log();
    eventful_turn(&mut scene).await;
    let _streaming = scene.ask("more").await;
    scene.api.say("queued").await;
    scene.api.get("/conversations/none").await.refused(404, "unknown_conversation");

    let text = scrape(&log).await;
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
    for declared in text.lines().filter_map(|line| line.strip_prefix("# TYPE ")) {
        assert_contains(&text, &format!("# HELP {} ", declared.split_once(' ').unwrap().0));
    }
    assert_holds_no_words(&text, &scene);
    assert_eq!(Reply::of(scene.api.anonymous(Method::GET, "/metrics")).await.status, 404);

    scene.api.delete("a").await.ok();
    drop(scene.tab);
    let gauges = ["connections", "conversations_awake", "conversations_running", "messages_queued"];
    let are_zero = |text: &str| gauges.iter().all(|gauge| text.contains(&format!("\nthroughline_{gauge} 0\n")));
    eventually(async || are_zero(&scrape(&log).await)).await;
}

#[tokio::test]
async fn runs_that_a_deletion_cuts_short_count_as_cancelled_and_are_no_trouble() {
    let scene = Scene::on_sqlite(&format!("{METRICS}{WORKER}")).await;
    let log = scene.log();
    scene.ask("go").await.call("1", "task", json!({ "agent": "worker", "prompt": "work" })).finish();
    let _unanswered = scene.model.next().await;
    scene.api.delete("a").await.ok();

    eventually(async || scrape(&log).await.contains("\nthroughline_conversations_awake 0\n")).await;
    let text = scrape(&log).await;
    for agent in ["default", "worker"] {
        assert_contains(&text, &format!("_run_seconds_count{{agent=\"{agent}\",status=\"cancelled\"}} 1\n"));
    }
    assert_eq!(scene.log(), log);
}

/// Has a server export a turn to a collector that refuses it, and gives that request and the log.
async fn refused_export(environment: &[(&str, &str)]) -> (HeaderMap, ExportTraceServiceRequest, String) {
    let (posted, mut posts) = mpsc::unbounded_channel();
    let refuse = post(async move |headers: HeaderMap, body: Bytes| {
        _ = posted.send((headers, body));
        reqwest::StatusCode::UNAUTHORIZED
    });
    let url = host(Router::new().route("/v1/traces", refuse)).await.replace("//", "//me:hidden%40word@");
    let mut scene = Scene::on_sqlite(&format!("[traces]\nurl = \"{url}/?key=hidden\"")).await;
    restart_with(&mut scene, &[environment, &[("OTEL_BSP_SCHEDULE_DELAY", "10")]].concat()).await;
    scene.turn("hi", "hello").await;
    let (headers, body) = soon(posts.recv()).await.unwrap();
    eventually(async || scene.log().contains("status code: 401")).await;
    (headers, ExportTraceServiceRequest::decode(body).unwrap(), scene.log())
}

#[tokio::test]
async fn a_collectors_credentials_reach_it_and_no_log() {
    let (headers, _, log) = refused_export(&[
        ("RUST_LOG", "trace,opentelemetry-otlp=trace"),
        ("OTEL_EXPORTER_OTLP_HEADERS", "x-key=hidden"),
    ])
    .await;
    assert_eq!([&headers["authorization"], &headers["x-key"]], ["Basic bWU6aGlkZGVuQHdvcmQ=", "hidden"]);
    assert!(!log.contains("hidden"), "{log}");
}

#[tokio::test]
async fn the_services_name_is_taken_from_the_environment_in_the_usual_order() {
    for (name, attributes, expected) in
        [("first", "service.name=second", "first"), ("", "service.name=second", "second"), ("", "", "throughline")]
    {
        let (_, export, _) =
            refused_export(&[("OTEL_SERVICE_NAME", name), ("OTEL_RESOURCE_ATTRIBUTES", attributes)]).await;
        let resource = export.resource_spans[0].resource.clone().unwrap();
        let name = resource.attributes.into_iter().find(|pair| pair.key == "service.name").unwrap();
        assert_eq!(name.value.unwrap().value, Some(StringValue(expected.into())));
    }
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
    let spans = traced(WORKER, async |scene| {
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
