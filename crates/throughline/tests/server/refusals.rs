//! Bad requests get a problem that names the cause, and change nothing.

use reqwest::Method;

use crate::{auth::conversation_routes, support::*};

#[tokio::test]
async fn a_bad_send_is_refused_and_leaves_no_trace() {
    let mut scene = Scene::new("").await;
    let nested =
        |depth| format!(r#"{{"content":"hi","meta":{}{}}}"#, "[".repeat(depth), "]".repeat(depth)).into_bytes();
    let long_id = json!({ "content": "hi", "conversationId": "x".repeat(129) }).to_string().into_bytes();
    let cases: [(&[u8], u16, &str); 18] = [
        (b"{", 400, "not valid JSON"),
        (b"[]", 400, "object"),
        (b"{\"content\":\"\xff\"}", 400, "not valid JSON"),
        (br#"{"content":"\ud800\u12"}"#, 400, "not valid JSON"),
        (br#"{"content":"hi","meta":{"\u0024serde_json::private::RawValue":"5"}}"#, 400, "reserved"),
        (&nested(64), 400, "nested more than 64"),
        (&nested(100_000), 400, "nested more than 64"),
        (b"", 422, "`content`"),
        (br#"{"content":5}"#, 422, "content"),
        (br#"{"content":" \n"}"#, 422, "blank"),
        (br#"{"content":"hi","conversation_id":"a"}"#, 422, "`conversation_id`"),
        (br#"{"content":"hi","conversationId":""}"#, 422, "`conversationId`"),
        (br#"{"content":"hi","conversationId":".."}"#, 422, "`conversationId`"),
        (br#"{"content":"hi","conversationId":"a/b"}"#, 422, "`conversationId`"),
        (&long_id, 422, "`conversationId`"),
        (br#"{"content":"hi","messageId":"a b"}"#, 422, "`messageId`"),
        (br#"{"content":"hi","whenBusy":"later"}"#, 422, "`queue`"),
        (br#"{"content":"hi","agent":"nobody"}"#, 422, "`agent`"),
    ];
    for (body, status, cause) in cases {
        let reply = Reply::of(scene.api.request(Method::POST, "/messages").body(body.to_vec())).await;
        assert_contains(&reply.refused(status, if status == 400 { "malformed" } else { "invalid_value" }), cause);
    }
    assert_eq!(scene.api.get("/conversations").await.ok(), json!({ "conversations": [], "cursor": null }));

    let with_mark = "\u{feff}{\r\n\"content\": \"hi\", \"conversationId\": \"a\", \"agent\": null\r\n}\r\n";
    Reply::of(scene.api.request(Method::POST, "/messages").body(with_mark)).await.ok();
    scene.conclude("hello").await;
    assert!(scene.tab.events.iter().all(|event| &*event.conversation_id == "a"));
    assert_eq!(scene.model.request_count(), 1);
}

#[tokio::test]
async fn commands_on_an_unknown_conversation_neither_create_it_nor_keep_it_in_memory() {
    let scene = Scene::embedded(|agent| agent).await;
    for (method, path, body) in conversation_routes("c") {
        Reply::of(scene.api.request(method, &path).json(&body)).await.refused(404, "unknown_conversation");
    }
    assert_eq!(scene.api.get("/conversations").await.ok()["conversations"], json!([]));
    scene.until_asleep().await;
}

#[tokio::test]
async fn bad_routes_queries_and_titles_are_problems_too() {
    let mut scene = Scene::new("").await;
    scene.turn("hi", "hello").await;
    let api = &scene.api;
    api.get("/nothing").await.refused(404, "not_found");
    api.get("/messages").await.refused(405, "method_not_allowed");
    api.get("/ws").await.refused(400, "malformed");
    api.get("/conversations/%ff").await.refused(400, "malformed");
    api.get("/conversations/a/messages?before=nothing").await.refused(404, "unknown_message");
    for query in ["limit=0", "limit=-1", "limit=many", "cursor=nonsense"] {
        assert_contains(&api.get(&format!("/conversations?{query}")).await.refused(422, "invalid_value"), &query[..5]);
    }
    for title in ["", " ", "two\nlines", &"x".repeat(257)] {
        assert_contains(&api.rename("a", title).await.refused(422, "invalid_value"), "`title`");
    }
    assert_contains(&api.command("cancel", json!({ "run_id": "r" })).await.refused(422, "invalid_value"), "`runId`");
    api.command("retry", json!({ "agent": "other" })).await.refused(422, "invalid_value");
    assert_eq!(api.snapshot().await, scene.tab.session);
    scene.finish().await;
}
