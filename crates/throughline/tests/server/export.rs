//! Taking a whole conversation away.

use reqwest::Method;

use crate::support::*;

async fn export(api: &Api) -> (ConversationExport, String) {
    let json = api.get("/conversations/a/export").await.ok();
    (serde_json::from_value(json.clone()).unwrap(), json.to_string())
}

#[tokio::test]
async fn an_export_has_every_branch_and_all_that_the_user_can_see_and_nothing_else() {
    let config = "[agents.default]\nmiddleware = [\"todos\"]\nfiles = {}";
    let mut scene = Scene::with(config, Provider::Anthropic, Transport::Sse).await;
    let upload = scene.api.request(Method::PUT, "/attachments?name=notes.md").body("attached words");
    let attachment = Reply::of(upload).await.ok();
    let first = json!({ "content": "one", "attachments": [attachment["id"]], "context": "the page" });
    scene.api.send(first).await.ok();
    let todos = json!([{ "id": "1", "content": "Pack", "status": "pending" }]);
    let mut reply = scene.model.next().await;
    reply.thinking("Hm.").call("provider_1", "write_todos", json!({ "todos": todos })).usage(10, 1).finish();
    scene.model.next().await.call("provider_2", "write_file", json!({ "path": "a.md", "content": "A" })).finish();
    scene.conclude("1").await;
    scene.api.send(json!({ "content": "two", "messageId": "two" })).await.ok();
    scene.conclude("2").await;
    scene.api.send(json!({ "content": "deux", "replaces": "two" })).await.ok();
    scene.conclude("II").await;
    scene.api.rename("a", "Numbers").await.ok();
    scene.api.command("versions", json!({ "messageId": "two" })).await.ok();
    let _unanswered = scene.ask("three").await;
    scene.api.say("four").await;

    let ((export, json), shown) = (export(&scene.api).await, scene.api.snapshot().await);
    let text_of = |id: &MessageId| &*export.messages.iter().find(|one| one.message.id == *id).unwrap().message.content;
    let places = export.messages[6..]
        .iter()
        .map(|one| (text_of(one.parent_id.as_ref().unwrap()), &*one.message.content, one.current));
    assert_eq!(
        Vec::from_iter(places),
        [("1", "two", true), ("two", "2", true), ("1", "deux", false), ("deux", "II", false), ("2", "three", true)]
    );
    let current = export.messages.iter().filter(|one| one.current).map(|one| one.message.clone());
    let without_versions = shown.messages.iter().map(|message| Message { versions: None, ..Message::clone(message) });
    assert_eq!(Vec::from_iter(current), Vec::from_iter(without_versions));
    assert_eq!(json!(export.messages[0].message.attachments), json!([attachment]));
    assert_eq!(export.messages[1].message.calls()[0].status, CallStatus::Completed);
    assert_eq!((export.title.as_deref(), export.status, export.usage), (Some("Numbers"), Status::Running, shown.usage));
    assert_eq!((json!(export.todos), &*export.queued[0].message.content), (todos, "four"));
    assert_eq!(Vec::from_iter(export.files.iter().map(|file| (&*file.entry.path, &*file.content))), [("a.md", "A")]);
    for hidden in ["signature", "provider_1", "\"plan\"", "the page"] {
        let is_stored = format!("SELECT count(*) FROM records WHERE CAST(body AS TEXT) LIKE '%{hidden}%'");
        assert!(scene.sql(&is_stored).await != "0" && !json.contains(hidden), "{hidden}");
    }

    let query = r#"{ export(conversationId: "a") { title messages { content parentId current } files { content } } }"#;
    let answer = scene.api.post("/graphql", json!({ "query": query })).await.ok();
    assert_eq!(answer["data"]["export"]["messages"][0], json!({ "content": "one", "parentId": null, "current": true }));
    assert_eq!(answer["data"]["export"]["files"], json!([{ "content": "A" }]));
    scene.api.as_user("eve").get("/conversations/a/export").await.refused(404, "unknown_conversation");
}

#[tokio::test]
async fn an_export_is_not_cut_at_a_page_and_wakes_nothing() {
    let mut scene = Scene::tuned(|agent| agent, |runtime| runtime.idle_timeout(std::time::Duration::ZERO)).await;
    let long = ["a", "b", "c"].map(|letter| letter.repeat(PAGE_BYTES / 2));
    for (text, reply) in long.iter().zip(["1", "2", "3"]) {
        scene.turn(text, reply).await;
    }
    scene.until_asleep().await;
    let (export, _) = export(&scene.api).await;
    let texts = export.messages.iter().map(|one| &*one.message.content);
    assert!(texts.eq([&*long[0], "1", &long[1], "2", &long[2], "3"]));
    assert_eq!(scene.server.awake_conversations(), 0);
}
