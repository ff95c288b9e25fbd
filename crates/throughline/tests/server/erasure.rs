//! Deleting all of a user's data.

use std::{collections::BTreeMap, fs, sync::Arc};

use reqwest::Method;
use tokio::sync::{Notify, mpsc};

use crate::support::*;

async fn delete_me(api: &Api) -> Reply {
    Reply::of(api.request(Method::DELETE, "/me")).await
}

async fn upload(api: &Api, text: &'static str) -> Value {
    Reply::of(api.request(Method::PUT, "/attachments?name=intimate.md").body(text)).await.ok()["id"].clone()
}

/// How many rows each table has, but for those of a cluster's own upkeep.
async fn rows(scene: &Scene) -> BTreeMap<String, String> {
    let names = match scene.services {
        Some(_) => "SELECT string_agg(tablename, ' ') FROM pg_tables WHERE schemaname = 'throughline'",
        None => "SELECT string_agg(name, ' ') FROM sqlite_schema WHERE type = 'table'",
    };
    let mut rows = BTreeMap::new();
    for table in scene.sql(names).await.split(' ').filter(|table| !["nodes", "writers", "commands"].contains(table)) {
        rows.insert(table.into(), scene.sql(&format!("SELECT count(*) FROM {table}")).await);
    }
    rows
}

/// Looks in every row of PostgreSQL, or in every byte of SQLite's files.
async fn is_stored(scene: &Scene, text: &str) -> bool {
    if scene.services.is_some() {
        let dumps = rows(scene).await.into_keys().map(|table| format!("SELECT one::text FROM {table} AS one;"));
        return scene.sql(&String::from_iter(dumps)).await.contains(text);
    }
    let files = fs::read_dir(scene.directory.path().join(".throughline")).unwrap();
    files
        .map(|file| fs::read(file.unwrap().path()).unwrap())
        .any(|bytes| String::from_utf8_lossy(&bytes).contains(text))
}

#[tokio::test]
async fn a_deleted_user_leaves_no_text_and_after_their_day_no_row() {
    let (nowhere, _port) = dead_end();
    let config = format!(
        "[webhooks.app]\nurl = \"{nowhere}\"\nsecret = \"whsec_{}\"\n[agents.worker]\nfiles = {{}}\n\
         [agents.default]\nsubagents = [\"worker\"]\nfiles = {{ shared = true }}",
        "A".repeat(44)
    );
    let mut scene = Scene::new(&config).await;
    scene.ask("Ada stays").await.text("Good.").usage(1, 1).finish();
    scene.tab.status(Status::Idle).await;
    let (ada, before) = (scene.api.clone(), rows(&scene).await);

    scene.api = ada.as_user("zoe-the-user");
    scene.tab = Tab::open(&scene.api, Transport::Sse).await;
    upload(&scene.api, "intimate and unsent").await;
    let attached = upload(&scene.api, "intimate and sent").await;
    scene.api.send(json!({ "content": "intimate question", "attachments": [attached] })).await.ok();
    let file = json!({ "path": "intimate.md", "content": "intimate file" });
    scene.model.next().await.call("1", "write_file", file.clone()).usage(10, 1).finish();
    scene.conclude("intimate reply").await;
    scene.api.rename("a", "intimate title").await.ok();
    scene.api.send(json!({ "conversationId": "b", "content": "intimate task" })).await.ok();
    scene.model.next().await.call("1", "task", json!({ "agent": "worker", "prompt": "intimate work" })).finish();
    scene.model.next().await.call("1", "write_file", file).finish();
    let mut working = scene.model.next().await;
    working.text("intimate progress");
    scene.api.send(json!({ "conversationId": "b", "content": "intimate and queued" })).await.ok();
    let filled = rows(&scene).await;
    let untouched = filled.keys().filter(|table| filled[*table] == before[*table]);
    assert!(
        untouched
            .eq(filled.keys().filter(|table| ["deleted_users", "format", "secrets", "settings"].contains(&&table[..])))
    );
    assert!(is_stored(&scene, "intimate").await);

    assert_eq!(delete_me(&scene.api).await.status, 204);
    soon(working.closed()).await;
    for id in ["a", "b"] {
        let is_its = |event: &AgentEvent| event.event == Event::ConversationDeleted && &*event.conversation_id == id;
        while !scene.tab.events.iter().any(is_its) {
            scene.tab.next().await.unwrap();
        }
    }
    eventually(async || !is_stored(&scene, "intimate").await).await;
    assert_eq!(scene.api.get("/conversations").await.ok()["conversations"], json!([]));
    assert_eq!(delete_me(&scene.api).await.status, 204);

    let requests = scene.model.request_count();
    scene.shut_down().await;
    // Without the pragma, this change would itself leave old rows in the file.
    let (pragma, rates) =
        if scene.services.is_some() { ("", "users") } else { ("PRAGMA secure_delete = ON;", "message_rates") };
    scene
        .change(&format!(
            "{pragma} UPDATE deleted_users SET last_day = last_day - 2; UPDATE usage SET day = day - 2;
             UPDATE {rates} SET started_at = 0"
        ))
        .await;
    scene.start_unwatched().await;
    eventually(async || rows(&scene).await == before && !is_stored(&scene, "zoe-the-user").await).await;
    assert_eq!(texts(&ada.at(scene.server.addresses()).snapshot().await.messages), ["Ada stays", "Good."]);
    assert_eq!(scene.model.request_count(), requests, "a deleted run went on");
}

#[tokio::test]
async fn deleting_oneself_resets_neither_the_budget_nor_the_message_rate() {
    for (limits, code) in [
        (Limits { tokens_per_day: Some(10), ..Limits::default() }, "budget_exceeded"),
        (Limits { messages_per_minute: 1, ..Limits::default() }, "rate_limited"),
    ] {
        let clock = ManualClock::at(1_800_000_000_000);
        let mut scene = Scene::tuned(|agent| agent, |runtime| runtime.limits(limits).clock(clock.clone())).await;
        scene.ask("hi").await.text("hello").usage(10, 1).finish();
        scene.tab.status(Status::Idle).await;
        let naming_another = scene.api.request(Method::DELETE, "/me").json(&json!({ "userId": "bob" }));
        Reply::of(naming_another).await.refused(422, "invalid_value");
        delete_me(&scene.api).await.ok();
        scene.api.send(json!({ "content": "again" })).await.refused(429, code);
    }
}

#[tokio::test]
async fn a_tool_that_outlives_the_deletion_cannot_write_a_shared_file() {
    let (deleted, (wrote, mut writes)) = (Arc::new(Notify::new()), mpsc::unbounded_channel());
    let go_on = deleted.clone();
    let keep = Tool::new("keep", "Keeps a note.", move |_: JsonObject, context: ToolContext| {
        let (go_on, wrote, files) = (go_on.clone(), wrote.clone(), context.files(true, 100));
        async move {
            _ = wrote.send(files.write("early", "text".into()).await.is_ok());
            go_on.notified().await;
            _ = wrote.send(files.write("late", "text".into()).await.is_ok());
            Ok::<_, ToolError>("Kept.".to_owned())
        }
    });
    let scene = Scene::embedded(|agent| agent.tool(keep)).await;
    scene.ask("go").await.call("1", "keep", json!({})).finish();
    assert_eq!(soon(writes.recv()).await, Some(true));
    scene.server.0[0].delete_user(&"ada".into()).await.unwrap();
    deleted.notify_one();
    assert_eq!(soon(writes.recv()).await, Some(false));
    assert_eq!(scene.sql("SELECT count(*) FROM files").await, "0");
}
