//! What is particular to OpenAI's Responses format.

use serde_json::{Value, json};
use throughline_core::Finish;
use throughline_model::{ModelErrorKind::*, Provider::OpenAi};

use crate::support::*;

fn event(kind: &str, field: &str, value: Value) -> Value {
    json!({"type": format!("response.{kind}"), field: value})
}

fn completed() -> Value {
    event("completed", "response", json!({"usage": null}))
}

#[tokio::test]
async fn nothing_is_stored_and_items_go_back_in_order_with_their_ids() {
    let mut rig = Rig::new(OpenAi).await;
    let body = rig
        .turn(|it| it.thinking("hm").text("So").thinking("ah").call("a", "f", json!({})).finish())
        .await
        .seen()
        .await
        .body;
    let kinds: Vec<_> = body["input"].as_array().unwrap().iter().map(|item| item["type"].as_str().unwrap()).collect();
    assert_eq!(kinds, ["message", "reasoning", "message", "reasoning", "function_call", "function_call_output"]);
    assert_eq!(json!([body["store"], body["input"][2]["id"], body["input"][4]["id"]]), json!([false, "msg_1", "fc_3"]));
}

#[tokio::test]
async fn items_that_come_whole_are_read_and_a_message_keeps_its_phase() {
    let message = json!({"type": "message", "id": "m", "phase": "commentary", "content": [{"text": "Hello"}]});
    let call = |id: &str| json!({"type": "function_call", "call_id": id, "name": "f", "arguments": "{\"x\":1}"});
    let events = [
        event("output_item.done", "item", json!({"type": "reasoning", "id": "only stored", "summary": []})),
        event("output_item.added", "item", message.clone()),
        event("output_item.done", "item", message),
        event("output_item.done", "item", call("a")),
        event("output_item.done", "item", call("b")),
        completed(),
    ];
    let mut rig = Rig::new(OpenAi).await;
    let reply = rig.replay(&events).await;
    assert_eq!((reply.text(), reply.call_list()), ("Hello", json!([["a", "f", {"x": 1}], ["b", "f", {"x": 1}]])));
    assert_eq!(rig.keep(&reply).seen().await.body["input"][1]["phase"], "commentary");
}

#[tokio::test]
async fn summary_parts_are_paragraphs_and_a_refusal_is_text() {
    let part = event("reasoning_summary_part.added", "part", json!({}));
    let summary = |text: &str| event("reasoning_summary_text.delta", "delta", json!(text));
    let events = [
        part.clone(),
        summary("One"),
        part,
        summary("Two"),
        event("refusal.delta", "delta", json!("No.")),
        completed(),
    ];
    let reply = Rig::new(OpenAi).await.replay(&events).await;
    assert_eq!((reply.reasoning(), reply.text(), reply.finish()), ("One\n\nTwo", "No.", Finish::ContentFilter));
}

#[tokio::test]
async fn an_error_is_judged_by_itself_and_not_by_the_prompt_that_it_repeats() {
    let rig = Rig::new(OpenAi).await;
    let failed = json!({"instructions": "Say: invalid_api_key", "error": {"code": "server_error", "message": "Oops"}});
    assert_eq!(rig.replay(&[event("failed", "response", failed)]).await.kind(), Some(ServerError));
    assert_eq!(
        rig.replay(&[json!({"type": "error", "code": "context_length_exceeded"})]).await.kind(),
        Some(ContextLength)
    );
    assert_eq!(
        rig.replay(&[json!({"type": "error", "error": {"type": "insufficient_quota"}})]).await.kind(),
        Some(QuotaExhausted)
    );
}

#[tokio::test]
async fn encrypted_reasoning_and_summaries_are_given_up_where_they_are_refused() {
    let rig = Rig::with(OpenAi, |settings| settings.reasoning = "low".parse().ok()).await;
    let _reply = rig.ask();
    for complaint in
        ["Encrypted content is not supported with this model.", "You must be verified to generate reasoning summaries."]
    {
        rig.server.next().await.refuse(400, json!({"error": {"message": complaint}}));
    }
    let body = rig.server.next().await.request.body;
    assert_eq!((body.get("include"), &body["reasoning"]), (None, &json!({"effort": "low"})));
}

#[tokio::test]
async fn a_response_that_fails_for_its_image_or_region_blames_the_request() {
    let rig = Rig::new(OpenAi).await;
    for code in ["image_too_large", "image_file_not_found", "image_parse_error", "data_residency_mismatch"] {
        let failed = event("failed", "response", json!({"error": {"code": code, "message": "No."}}));
        assert_eq!(rig.replay(&[failed]).await.kind(), Some(InvalidRequest), "{code}");
    }
}
