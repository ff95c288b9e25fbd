//! The list of conversations, and pages of messages.

use std::sync::Arc;

use throughline::model::{Script, ScriptedModel};

use crate::support::*;

async fn page(api: &Api, query: &str) -> MessagePage {
    serde_json::from_value(api.get(&format!("/conversations/a/messages?{query}")).await.ok()).unwrap()
}

/// Pages back from the snapshot to the first message.
pub(crate) async fn whole(api: &Api, limit: usize) -> Vec<Arc<Message>> {
    let Session { mut messages, mut has_more, .. } = api.snapshot().await;
    while has_more {
        let older = page(api, &format!("before={}&limit={limit}", messages[0].id)).await;
        assert!((1..=limit).contains(&older.messages.len()));
        has_more = older.has_more;
        messages.splice(..0, older.messages);
    }
    messages
}

#[tokio::test]
async fn the_list_is_newest_first_with_titles_and_pages() {
    let mut scene = Scene::new("").await;
    let mut unanswered = Vec::new();
    for id in ["a", "b", "c"] {
        scene.api.send(json!({ "conversationId": id, "content": format!(" about\n{id}") })).await.ok();
        unanswered.push(scene.model.next().await);
    }
    assert_eq!(scene.api.rename("b", " Trip 好 ").await.status, 204);
    unanswered[0].text("done").finish();
    let answered_at = scene.tab.status(Status::Idle).await.messages[1].created_at;

    let first = scene.api.get("/conversations?limit=2&cursor=").await.ok();
    let newest = json!({ "id": "a", "title": null, "preview": "about a", "status": "idle", "updatedAt": answered_at });
    assert_eq!((&first["conversations"][0], &first["conversations"][1]["id"]), (&newest, &json!("c")));
    let second =
        scene.api.get(&format!("/conversations?limit=2&cursor={}", first["cursor"].as_str().unwrap())).await.ok();
    let oldest = &second["conversations"][0];
    assert_eq!(
        (&oldest["title"], &oldest["status"], &second["cursor"]),
        (&json!("Trip 好"), &json!("running"), &Value::Null)
    );
}

#[tokio::test]
async fn pages_have_no_gap_or_repeat_wherever_they_cut_retries_and_tool_calls() {
    let model = ScriptedModel::new(|request| match request.turns.last() {
        Some(Turn::User(message)) if message.text.starts_with("call") => {
            (0..3).fold(Script::new(), |script, _| script.call("absent", json!({})))
        }
        _ => Script::new().text(format!("after {} turns", request.turns.len())),
    });
    let asleep_at_once = |runtime: RuntimeBuilder| runtime.idle_timeout(std::time::Duration::ZERO);
    let mut scene = Scene::tuned(|_| Agent::new(Arc::new(model)), asleep_at_once).await;
    scene.api.say("start").await;
    scene.api.rename("a", "An old title").await.ok();
    scene.tab.status(Status::Idle).await;
    let mut expected = scene.tab.session.messages.clone();
    for turn in 0..40 {
        scene.api.say(&format!("{} {turn}", if turn % 3 == 0 { "call" } else { "say" })).await;
        scene.tab.status(Status::Idle).await;
        for _ in 0..if turn == 7 { 70 } else { turn % 2 } {
            scene.api.command("retry", json!({})).await.ok();
            scene.tab.status(Status::Idle).await;
        }
        let known = expected.last().unwrap().id.clone();
        expected.extend(scene.tab.session.messages.iter().skip_while(|message| message.id != known).skip(1).cloned());
    }
    assert_eq!(&*expected.last().unwrap().content, "after 95 turns");

    let snapshot = scene.api.snapshot().await;
    assert_eq!(
        (snapshot.messages.len(), snapshot.has_more, snapshot.title.as_deref()),
        (50, true, Some("An old title"))
    );
    for limit in [1, 2, 7, 500] {
        assert_eq!(whole(&scene.api, limit).await, expected, "in pages of {limit}");
    }
}

#[tokio::test]
async fn a_long_conversation_opens_with_a_bounded_snapshot_and_pages_during_a_reply() {
    let mut scene = Scene::on_sqlite("").await;
    scene.turn("first", "reply").await;
    scene.server.kill().await;
    let said = |n: usize| Message::new(format!("m{n}").into(), Role::User, n.to_string(), 1).into();
    let mut records =
        Vec::from_iter((2..5000).map(|n| Record::UserMessage(UserMessage { message: said(n), context: None })));
    let run = RunSpec {
        id: "r".into(),
        agent: "default".into(),
        max_steps: 1,
        claims: Arc::default(),
        client_tools: Arc::default(),
    };
    records.extend([
        Record::RunStarted { run: run.into(), usage_before: Usage::default(), branched_at: None },
        Record::RunEnded(Outcome::Completed),
    ]);
    {
        use throughline::store::{Append, Store};
        let store = SqliteStore::open(scene.directory.path().join(".throughline")).unwrap();
        let key = &ConversationKey { user: "ada".into(), id: "a".into() };
        let position = store.length(key).await.unwrap();
        let head =
            &Head { title: None, status: Status::Idle, updated_at: 1, unfinished: false, resume_from: position + 4998 };
        store.append(Append::new(key, 0, position, &records, head)).await.unwrap();
    }

    scene.start_again().await;
    assert!(scene.tab.bytes < 10_000);
    let mut reply = scene.ask("5000").await;
    assert_eq!(reply.request.messages.len(), 5001);
    reply.text("so");
    scene.tab.shows("so").await;
    let before = scene.tab.bytes;
    reply.text(" far");
    scene.tab.shows("so far").await;
    assert!(scene.tab.bytes - before < 200, "a token's event has grown with the conversation");
    let messages = whole(&scene.api, 500).await;
    assert!(texts(&messages)[2..].iter().map(|text| text.parse::<usize>().unwrap()).eq(2..=5000));
    reply.finish();
    scene.tab.status(Status::Idle).await;
    scene.finish().await;
}

#[tokio::test]
async fn huge_messages_make_smaller_snapshots_and_pages() {
    let mut scene = Scene::new("[limits]\nconnection_buffer = \"16 MiB\"").await;
    for turn in 0..3 {
        scene.turn(&"x".repeat(1_500_000), &turn.to_string()).await;
    }
    let live = scene.api.snapshot().await;
    scene.crash().await;
    assert_eq!((scene.tab.session.messages.len(), scene.tab.session.has_more), (3, true));
    assert!(scene.tab.session == live);
    assert_eq!(whole(&scene.api, 50).await.len(), 6);
}

#[tokio::test]
async fn context_counts_against_the_size_of_a_page() {
    let mut scene = Scene::new("").await;
    for turn in ["0", "1", "2"] {
        scene.api.send(json!({ "content": "look", "context": "x".repeat(1_500_000) })).await.ok();
        scene.conclude(turn).await;
    }
    assert_eq!(texts(&page(&scene.api, "").await.messages), ["1", "look", "2"]);
    scene.crash().await;
    assert_eq!((scene.tab.session.messages.len(), whole(&scene.api, 50).await.len()), (3, 6));
}
