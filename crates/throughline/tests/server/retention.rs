//! Deleting conversations that have grown old.

use std::{sync::Arc, time::Duration};

use futures_util::future::join_all;

use crate::support::*;

/// So short that sweeps follow each other closely. Only the test's clock makes anything older.
const RETENTION: Duration = Duration::from_millis(100);

async fn listed(api: &Api) -> Vec<String> {
    let page: ConversationPage = serde_json::from_value(api.get("/conversations?limit=500").await.ok()).unwrap();
    page.conversations.iter().map(|listed| listed.id.to_string()).collect()
}

#[tokio::test]
async fn old_conversations_are_deleted_but_not_running_ones_shared_files_or_usage() {
    let clock = ManualClock::at(1_800_000_000_000);
    let keep = Tool::new("keep", "Keeps a note.", async |_: JsonObject, context: ToolContext| {
        context.files(true, 100).write("note", "text".into()).await?;
        Ok::<_, ToolError>("Kept.".to_owned())
    });
    let mut scene =
        Scene::tuned(|agent| agent.tool(keep), |runtime| runtime.clock(clock.clone()).retention(RETENTION)).await;
    scene.api.send(json!({ "conversationId": "running", "content": "hi" })).await.ok();
    let _unanswered = scene.model.next().await;
    scene.ask("go").await.call("1", "keep", json!({})).usage(10, 1).finish();
    scene.conclude("Done.").await;
    clock.advance(RETENTION);
    scene.api.send(json!({ "conversationId": "young", "content": "hi" })).await.ok();
    scene.model.next().await.text("hello").finish();

    clock.advance(Duration::from_millis(1));
    while scene.tab.next().await != Some(&Event::ConversationDeleted) {}
    assert_eq!(listed(&scene.api).await, ["young", "running"]);
    assert_eq!(scene.api.get("/conversations/young/files").await.ok()["files"][0]["path"], "note");
    assert_eq!(scene.api.get("/usage").await.ok()["today"]["inputTokens"], 10);
}

#[tokio::test]
async fn a_message_that_arrives_during_a_sweep_is_never_lost() {
    let clock = ManualClock::at(1_800_000_000_000);
    let model = model::ScriptedModel::new(|_| model::Script::new().text("hello"));
    let mut scene =
        Scene::tuned(|_| Agent::new(Arc::new(model)), |runtime| runtime.clock(clock.clone()).retention(RETENTION))
            .await;
    let (api, ids) = (scene.api.clone(), Vec::from_iter((0..100).map(|id| id.to_string())));
    let send = async |id: &String, content| api.send(json!({ "conversationId": id, "content": content })).await.ok();
    join_all(ids.iter().map(|id| send(id, "old"))).await;
    let unfinished = "SELECT count(*) FROM conversations WHERE unfinished";
    eventually(async || scene.sql(unfinished).await == "0").await;

    // The sweep has found them all by the time that it deletes the first.
    clock.advance(2 * RETENTION);
    while scene.tab.next().await != Some(&Event::ConversationDeleted) {}
    let (runtime, ada) = (&scene.server.0[0], Caller::new("ada"));
    let message = |id| serde_json::from_value(json!({ "conversationId": id, "content": "new" })).unwrap();
    let sent = join_all(ids.iter().step_by(2).map(|id| runtime.send(&ada, message(id)))).await;
    eventually(async || listed(&api).await.len() <= sent.len()).await;
    for accepted in sent {
        let page = runtime.messages(&ada, &accepted.unwrap().conversation_id, ListMessages::default()).await.unwrap();
        assert!(texts(&page.messages).contains(&"new"));
    }
}

#[tokio::test]
async fn retention_is_off_until_it_is_set_and_then_takes_unreadable_conversations_too() {
    let mut scene = Scene::new("").await;
    scene.turn("hi", "hello").await;
    scene.api.send(json!({ "conversationId": "unreadable", "content": "hi" })).await.ok();
    scene.model.next().await.text("hello").finish();
    eventually(async || scene.sql("SELECT count(*) FROM conversations WHERE unfinished").await == "0").await;
    scene.shut_down().await;
    // `a` only looks old, as when a message comes between the search and the delete.
    let damage = "UPDATE records SET version = 99 WHERE conversation = (SELECT max(id) FROM conversations)";
    scene.change(&format!("UPDATE conversations SET updated_at = 0; {damage}")).await;
    scene.start_again().await;
    assert_eq!(listed(&scene.api).await, ["unreadable", "a"]);

    scene.reconfigure("retention = \"90d\"");
    scene.shut_down().await;
    scene.start_again().await;
    eventually(async || scene.log().contains("past their retention")).await;
    assert_eq!(listed(&scene.api).await, ["a"]);
}
