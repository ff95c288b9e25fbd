//! The OpenAPI document describes what the routes really take and give.

use reqwest::Method;

use crate::{auth::conversation_routes, support::*};

/// `schema` may refer to the document's components.
#[track_caller]
fn assert_fits(document: &Value, schema: &Value, value: &Value) {
    assert!(schema.is_object(), "the document has no schema for {value}");
    let schema = json!({ "allOf": [schema], "components": document["components"] });
    assert_eq!(Schema::new(&schema).unwrap().check(value.as_object().unwrap()), Ok(()), "{value}");
}

#[tokio::test]
async fn requests_answers_refusals_and_events_fit_their_schemas() {
    let mut scene = Scene::new(TOOLS).await;
    let document = &Reply::of(scene.api.anonymous(Method::GET, "/openapi.json")).await.ok();
    let mut reply = scene.ask("go").await;
    reply
        .text("Hm.")
        .call("1", "pay", json!({ "amount": 1 }))
        .call("2", "ask_user", json!({ "question": "?" }))
        .usage(1, 1)
        .finish();
    let calls = scene.tab.prompted().await;

    let first = [
        (Method::GET, "/me".into(), json!({})),
        (Method::GET, "/conversations".into(), json!({})),
        (Method::GET, "/conversations/a".into(), json!({})),
    ];
    let send = (Method::POST, "/messages".into(), json!({ "content": "hi" }));
    for (method, path, body) in first.into_iter().chain([send]).chain(conversation_routes(&calls[0])) {
        let operation = &document["paths"]
            [format!("/v1{}", path.replace("conversations/a", "conversations/{conversationId}"))]
            [method.as_str().to_lowercase()];
        if method == Method::POST || method == Method::PATCH {
            assert_fits(document, &operation["requestBody"]["content"]["application/json"]["schema"], &body);
        }
        let answer = Reply::of(scene.api.request(method, &path).json(&body)).await;
        let described = match answer.status {
            400.. => &document["components"]["responses"]["Refusal"],
            status => &operation["responses"][status.to_string()],
        };
        assert!(described.is_object(), "{path} gave {}", answer.status);
        if let Some(kind) = answer.headers.get("content-type") {
            assert_fits(document, &described["content"][kind.to_str().unwrap()]["schema"], &answer.body);
        }
    }
    while scene.tab.next().await != Some(&Event::ConversationDeleted) {}
    for event in &scene.tab.events {
        assert_fits(document, &json!({ "$ref": "#/components/schemas/AgentEvent" }), &json!(event));
    }
    let send = &document["paths"]["/v1/messages"]["post"]["requestBody"]["content"]["application/json"]["schema"];
    assert_eq!((&send["required"], &send["additionalProperties"]), (&json!(["content"]), &json!(false)));
    assert!(document["paths"]["/v1/events"]["get"]["responses"]["200"]["content"]["text/event-stream"].is_object());
}

#[tokio::test]
async fn the_other_transports_queries_and_refusals_are_described_as_they_are() {
    let scene = Scene::new("").await;
    let document = &Reply::of(scene.api.anonymous(Method::GET, "/openapi.json")).await.ok();
    let operation = |path: &str| &document["paths"][format!("/v1{path}")]["get"];
    for (path, name, good, bad) in [
        ("/events", "deltas", json!("merged"), json!("whole")),
        ("/ai-sdk/chat/{conversationId}/stream", "replay", json!("always"), json!("never")),
        ("/ai-sdk/chat/{conversationId}/messages", "limit", json!(5), json!("many")),
        ("/conversations/{conversationId}/files/{path}", "shared", json!(true), json!("yes")),
    ] {
        let parameter = operation(path)["parameters"].as_array().unwrap().iter().find(|one| one["name"] == name);
        let schema = Schema::new(&json!({ "properties": { name: parameter.unwrap()["schema"] } })).unwrap();
        let fits = |value| schema.check(json!({ name: value }).as_object().unwrap()).is_ok();
        assert_eq!((fits(good), fits(bad)), (true, false), "{name}");
    }
    let refused = scene.api.get("/graphql").await;
    let kind = refused.headers["content-type"].to_str().unwrap();
    assert_fits(document, &operation("/graphql")["responses"]["4XX"]["content"][kind]["schema"], &refused.body);
}
