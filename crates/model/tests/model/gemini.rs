//! What is particular to Gemini's format.

use serde_json::{Value, json};
use throughline_core::Finish;
use throughline_model::{ModelErrorKind::*, ModelSettings, Provider::Gemini};

use crate::support::*;

fn ending(parts: Value, reason: &str) -> Value {
    json!({"candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": reason}]})
}

/// The request that follows a reply with these parts.
async fn request_after(name: &str, parts: Value) -> Value {
    let host = Bare::start().await;
    let settings = ModelSettings { name: name.into(), reasoning: "low".parse().ok(), ..host.settings(Gemini) };
    let mut rig = Rig { model: settings.connect().unwrap(), ..Rig::new(Gemini).await };
    let reply = rig.ask();
    host.answer(200, sse(&[ending(parts, "STOP")])).await;
    let _reply = rig.keep(&reply.await.unwrap()).ask();
    host.accept().await.2
}

fn call(id: &str) -> Value {
    json!({"id": id, "name": "broken", "args": {}})
}

#[tokio::test]
async fn each_signature_goes_back_on_the_part_that_brought_it() {
    let parts = json!([
        {"text": "hm", "thought": true, "thoughtSignature": "one"},
        {"text": "Plain"},
        {"text": "Signed", "thoughtSignature": "two"},
        {"functionCall": call("a"), "thoughtSignature": "three"},
        {"functionCall": call("b")},
        {"text": "", "thoughtSignature": "four"},
    ]);
    let body = request_after("gemini-3-flash", parts.clone()).await;
    assert_eq!(body["contents"][1]["parts"], parts);
    assert_eq!(
        body["contents"][2]["parts"][1]["functionResponse"],
        json!({"id": "b", "name": "broken", "response": {"error": "broken done"}})
    );
}

#[tokio::test]
async fn only_gemini_3_and_later_get_a_placeholder_signature_and_a_thinking_level() {
    let cases = [
        ("gemini-flash-latest", json!("skip_thought_signature_validator"), "thinkingLevel"),
        ("gemini-2.5-flash", Value::Null, "thinkingBudget"),
    ];
    for (name, signature, setting) in cases {
        let body = request_after(name, json!([{"functionCall": call("a")}, {"functionCall": call("b")}])).await;
        let parts = &body["contents"][1]["parts"];
        assert_eq!((&parts[0]["thoughtSignature"], parts[1].get("thoughtSignature")), (&signature, None));
        assert!(body["generationConfig"]["thinkingConfig"].get(setting).is_some());
    }
}

#[tokio::test]
async fn thoughts_are_counted_and_calls_need_no_id_or_arguments() {
    let mut event = ending(json!([{"functionCall": {"name": "now"}}, {"functionCall": {"name": "now"}}]), "STOP");
    event["usageMetadata"] = json!({"promptTokenCount": 10, "cachedContentTokenCount": 4, "candidatesTokenCount": 2, "thoughtsTokenCount": 30});
    let reply = Rig::new(Gemini).await.replay(&[event]).await;
    assert_eq!((reply.call_list(), reply.usage()), (json!([[null, "now", {}], [null, "now", {}]]), Some((10, 32))));
}

#[tokio::test]
async fn a_blocked_prompt_is_filtered_and_a_malformed_call_is_an_error() {
    let rig = Rig::new(Gemini).await;
    assert_eq!(
        rig.replay(&[json!({"promptFeedback": {"blockReason": "OTHER"}})]).await.finish(),
        Finish::ContentFilter
    );
    assert_eq!(rig.replay(&[ending(json!([]), "MALFORMED_FUNCTION_CALL")]).await.kind(), Some(ServerError));
}

#[tokio::test]
async fn a_fault_in_the_request_or_the_account_is_not_taken_for_a_filter() {
    let rig = Rig::new(Gemini).await;
    for (reason, kind) in [("MISSING_THOUGHT_SIGNATURE", InvalidRequest), ("PUP_LIMITED_DISABLED", Unauthorized)] {
        assert_eq!(rig.replay(&[ending(json!([]), reason)]).await.kind(), Some(kind));
    }
}

#[tokio::test]
async fn a_model_that_lacks_an_outer_thinking_level_gets_the_nearest_usual_one() {
    for (setting, nearest) in [("xhigh", "HIGH"), ("minimal", "LOW")] {
        let rig = Rig::with(Gemini, |it| it.reasoning = setting.parse().ok()).await;
        let _reply = rig.ask();
        let complaint = format!("Thinking level {} is not supported for this model.", setting.to_uppercase());
        rig.server.next().await.refuse(400, json!({"error": {"message": complaint}}));
        let body = rig.server.next().await.request.body;
        assert_eq!(body["generationConfig"]["thinkingConfig"]["thinkingLevel"], nearest);
    }
}
