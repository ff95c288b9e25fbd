//! The habits of hosts that speak chat completions.

use serde_json::{Value, json};
use throughline_core::Finish;
use throughline_model::{ModelErrorKind::*, ModelSettings, Provider::OpenAiCompatible};

use crate::support::*;

fn delta(delta: Value) -> Value {
    json!({"choices": [{"index": 0, "delta": delta}]})
}

fn finish(reason: &str) -> Value {
    json!({"choices": [{"delta": {}, "finish_reason": reason}]})
}

fn done() -> Value {
    json!("[DONE]")
}

/// A call's fragment, from `[index, id, name, arguments]`.
fn fragment(row: &Value) -> Value {
    delta(json!({"tool_calls": [{"index": row[0], "id": row[1], "function": {"name": row[2], "arguments": row[3]}}]}))
}

#[tokio::test]
async fn calls_are_told_apart_whatever_happens_to_their_indexes_ids_and_names() {
    let (x, y) = (r#"{"x":1}"#, r#"{"y":2}"#);
    let two = json!([["a", "f", {"x": 1}], ["b", "f", {"y": 2}]]);
    let two_tools = json!([["a", "f", {}], ["a", "g", {}]]);
    let one = |id: Value| json!([[id, "f", {"x": {"s": "}\"{"}}]]);
    let (start, middle, end) = (r#"{"x":"#, r#"{"s":"}\"{"}"#, "}");
    let cases = [
        ("both at index 0", json!([[0, "a", "f", x], [0, "b", "f", y]]), two.clone()),
        ("no index", json!([[null, "a", "f", x], [null, "b", "f", ""], [null, null, null, y]]), two.clone()),
        ("interleaved", json!([[0, "a", "f", "{"], [1, "b", "f", y], [0, null, null, "\"x\":1}"]]), two.clone()),
        ("interleaved by id", json!([[0, "a", "f", "{"], [0, "b", "f", y], [0, "a", null, "\"x\":1}"]]), two.clone()),
        ("objects for text", json!([[3, "a", "f", {"x": 1}], [7, "b", "f", {"y": 2}]]), two),
        ("no arguments", json!([[0, "a", "f", ""], [0, "b", "f", null]]), json!([["a", "f", {}], ["b", "f", {}]])),
        (
            "one id twice",
            json!([[0, "a", "f", x], [1, "a", "f", x]]),
            json!([["a", "f", {"x": 1}], ["a", "f", {"x": 1}]]),
        ),
        (
            "nothing to go by",
            json!([[0, null, "f", x], [0, null, "f", y]]),
            json!([[null, "f", {"x": 1}], [null, "f", {"y": 2}]]),
        ),
        ("sent again", json!([[0, "a", "f", x], [0, "a", "f", x], [0, "", "f", ""]]), json!([["a", "f", {"x": 1}]])),
        ("respelled", json!([[0, "a", "f", x], [0, "a", "f", "{ \"x\": 1 }"]]), json!([["a", "f", {"x": 1}]])),
        ("one id, two tools", json!([[0, "a", "f", "{}"], [0, "a", "g", "{}"]]), two_tools.clone()),
        ("one id, two bare tools", json!([[0, "a", "f", ""], [0, "a", "g", ""]]), two_tools),
        ("placeholder first", json!([[0, "a", "f", "{}"], [0, "a", "f", x]]), json!([["a", "f", null]])),
        ("placeholder last", json!([[0, "a", "f", x], [0, "a", "f", "{}"]]), json!([["a", "f", null]])),
        ("empty ids", json!([[0, "a", "f", start], [0, "", "", middle], [0, null, null, end]]), one(json!("a"))),
        (
            "no id, repeated name",
            json!([[0, null, "f", start], [0, null, "f", middle], [0, null, "f", end]]),
            one(Value::Null),
        ),
        ("late name", json!([[0, "a", null, start], [0, null, null, middle], [0, null, "f", end]]), one(json!("a"))),
        ("fresh ids", json!([[0, "a", "f", start], [0, "b", null, middle], [0, "c", "f", end]]), one(json!("a"))),
    ];
    let rig = Rig::new(OpenAiCompatible).await;
    for (habit, rows, calls) in cases {
        let events: Vec<_> = rows.as_array().unwrap().iter().map(fragment).chain([finish("stop"), done()]).collect();
        let reply = rig.replay(&events).await;
        assert_eq!((reply.call_list(), reply.finish()), (calls, Finish::ToolCalls), "{habit}");
    }
}

#[tokio::test]
async fn either_a_finish_reason_or_done_makes_a_reply_whole() {
    let (rig, text) = (Rig::new(OpenAiCompatible).await, delta(json!({"content": "Hel"})));
    assert_eq!(rig.replay(&[text.clone(), done(), text.clone()]).await.text(), "Hel");
    assert_eq!(rig.replay(&[text.clone(), done()]).await.finish(), Finish::Stop);
    assert_eq!(rig.replay(&[text.clone(), finish("length")]).await.finish(), Finish::Length);
    assert_eq!(rig.replay(&[text.clone(), finish("")]).await.kind(), Some(Interrupted));
    assert_eq!(rig.replay(&[finish("stop"), text]).await.kind(), Some(Interrupted));
}

#[tokio::test]
async fn a_call_that_was_cut_off_before_its_arguments_does_not_run() {
    let rig = Rig::new(OpenAiCompatible).await;
    for reason in ["length", "model_length", "model_context_window_exceeded", "repetition", "sensitive"] {
        let reply = rig.replay(&[fragment(&json!([0, "a", "f", ""])), finish(reason), done()]).await;
        assert_eq!(reply.call_list(), json!([["a", "f", null]]), "{reason}");
    }
}

#[tokio::test]
async fn errors_inside_the_stream_come_in_many_shapes() {
    let rig = Rig::new(OpenAiCompatible).await;
    let cases = [
        (json!({"error": "it broke"}), ServerError),
        (json!({"error": {"code": "rate_limit_exceeded"}, "choices": [{"finish_reason": "error"}]}), RateLimited),
        (json!({"choices": [{"error": {"code": 503}}]}), Overloaded),
        (json!({"object": "error", "message": "bad", "code": 400}), InvalidRequest),
        (finish("error"), ServerError),
        (finish("insufficient_system_resource"), Overloaded),
        (finish("abort"), Interrupted),
        (finish("aborted"), Interrupted),
        (finish("network_error"), Interrupted),
        (finish("function_call_filter: MALFORMED_FUNCTION_CALL"), ServerError),
        (json!({"error": {"type": "invalid_request_error", "code": "tool_use_failed"}}), ServerError),
    ];
    for (event, kind) in cases {
        assert_eq!(rig.replay(&[event.clone(), done()]).await.kind(), Some(kind), "{event}");
    }
    assert_eq!(rig.answer(|it| it.raw("event: error\ndata: it broke\n\n").finish()).await.kind(), Some(ServerError));
}

#[tokio::test]
async fn refusals_content_lists_and_reasoning_in_the_total_are_read() {
    let rig = Rig::new(OpenAiCompatible).await;
    let refused = rig.replay(&[delta(json!({"content": null, "refusal": "No."})), finish("stop"), done()]).await;
    assert_eq!((refused.text(), refused.finish()), ("No.", Finish::ContentFilter));

    let parts =
        json!([{"type": "thinking", "thinking": [{"type": "text", "text": "hm"}]}, {"type": "text", "text": "Yes"}]);
    let usage = json!({"choices": null, "usage": {"prompt_tokens": 3, "completion_tokens": 2, "total_tokens": 9}});
    let reply = rig.replay(&[delta(json!({"content": parts})), finish("stop"), usage, done()]).await;
    assert_eq!((reply.reasoning(), reply.text(), reply.usage()), ("hm", "Yes", Some((3, 6))));
}

#[tokio::test]
async fn groqs_own_field_gives_the_usage_and_tells_of_an_early_stop() {
    let rig = Rig::new(OpenAiCompatible).await;
    let used = json!({"choices": [], "x_groq": {"usage": {"prompt_tokens": 3, "completion_tokens": 2}}});
    assert_eq!(rig.replay(&[finish("stop"), used, done()]).await.usage(), Some((3, 2)));

    let stopped = json!({"x_groq": {"error": "over_capacity"}, "choices": []});
    let error = rig.replay(&[delta(json!({"content": "Hel"})), stopped, done()]).await.error.unwrap();
    assert!(error.kind == ServerError && error.message.ends_with("over_capacity"), "{error}");
}

/// A chat with a bare host, whose first reply was these events and then a call.
async fn after_a_call(events: &[Value]) -> (Bare, Rig) {
    let host = Bare::start().await;
    let model = ModelSettings { max_output_tokens: Some(9), ..host.settings(OpenAiCompatible) }.connect().unwrap();
    let mut rig = Rig { model, ..Rig::new(OpenAiCompatible).await };
    let reply = rig.ask();
    host.answer(200, sse(events) + &sse(&[fragment(&json!([0, "a", "f", "{}"])), done()])).await;
    rig.keep(&reply.await.unwrap());
    (host, rig)
}

/// The request that gets through after these complaints, which is also how the next one starts.
async fn accepted_after(host: &Bare, rig: &Rig, complaints: &[&str]) -> Value {
    let mut accepted = Vec::new();
    for complaints in [complaints, &[]] {
        let reply = rig.ask();
        for message in complaints {
            host.answer(400, json!({"error": {"message": message}})).await;
        }
        accepted.push(host.answer(200, sse(&[done()])).await);
        assert_eq!(reply.await.unwrap().error, None);
    }
    assert_eq!(accepted[0], accepted[1]);
    accepted.remove(0)
}

#[tokio::test]
async fn reasoning_text_goes_back_on_tool_turns_in_its_own_field_until_the_host_rejects_it() {
    for field in ["reasoning_content", "reasoning"] {
        let (host, rig) = after_a_call(&[delta(json!({field: "h"})), delta(json!({field: "m"}))]).await;
        assert_eq!(accepted_after(&host, &rig, &[]).await["messages"][1][field], "hm");
        let complaint = format!("property '{field}' is unsupported");
        assert_eq!(accepted_after(&host, &rig, &[&complaint]).await["messages"][1].get(field), None);
    }
}

#[tokio::test]
async fn thinking_that_came_in_the_content_goes_back_there_with_every_reply() {
    let thinking = json!({"type": "thinking", "thinking": [{"type": "text", "text": "hm"}]});
    let (host, mut rig) = after_a_call(&[delta(json!({"content": [thinking]}))]).await;
    let (reply, content) = (rig.ask(), json!([thinking, {"type": "text", "text": "Yes"}]));
    host.answer(200, sse(&[delta(json!({"content": content})), done()])).await;
    let body = accepted_after(&host, rig.keep(&reply.await.unwrap()).say("more"), &[]).await;
    assert_eq!((&body["messages"][1]["content"], &body["messages"][3]["content"]), (&json!([thinking]), &content));
}

#[tokio::test]
async fn a_refusal_that_names_no_field_costs_only_that_request_its_reasoning_text() {
    let (host, rig) = after_a_call(&[delta(json!({"reasoning_content": "hm"}))]).await;
    for complaint in ["Unknown field", "`reasoning_effort` is not available just now"] {
        let reply = rig.ask();
        assert_eq!(host.answer(400, complaint).await["messages"][1]["reasoning_content"], "hm");
        assert_eq!(host.answer(200, sse(&[done()])).await["messages"][1].get("reasoning_content"), None);
        assert_eq!(reply.await.unwrap().error, None);
    }
    assert_eq!(accepted_after(&host, &rig, &[]).await["messages"][1]["reasoning_content"], "hm");
}

#[tokio::test]
async fn a_template_that_demands_alternating_roles_gets_a_reply_where_there_was_none() {
    for status in [400, 500] {
        let (host, mut rig) = after_a_call(&[]).await;
        let reply = rig.say("stopped before any text").say("again").ask();
        host.answer(status, json!({"error": {"message": "Conversation roles must alternate user/assistant"}})).await;
        let body = host.answer(200, sse(&[done()])).await;
        let roles: Vec<_> = body["messages"].as_array().unwrap().iter().map(|message| &message["role"]).collect();
        assert_eq!(roles, ["user", "assistant", "tool", "assistant", "user", "assistant", "user"]);
        assert_eq!(reply.await.unwrap().error, None);
    }
}

#[tokio::test]
async fn a_host_that_demands_reasoning_text_gets_it_even_where_there_was_none() {
    for demand in
        ["The reasoning_content in the thinking mode must be passed back", "Missing `reasoning_content` field"]
    {
        let (host, rig) = after_a_call(&[]).await;
        assert_eq!(accepted_after(&host, &rig, &[]).await["messages"][1].get("reasoning_content"), None);
        assert_eq!(accepted_after(&host, &rig, &[demand]).await["messages"][1]["reasoning_content"], "");
    }
}

#[tokio::test]
async fn a_host_that_refuses_every_wording_gives_its_error_and_nothing_is_learned() {
    let (host, rig) = after_a_call(&[delta(json!({"reasoning_content": "hm"}))]).await;
    let reply = rig.ask();
    for _ in 0..2 {
        host.answer(400, "No.").await;
    }
    assert_eq!(reply.await.unwrap().kind(), Some(InvalidRequest));
    assert_eq!(accepted_after(&host, &rig, &[]).await["messages"][1]["reasoning_content"], "hm");
}

#[tokio::test]
async fn a_request_is_reworded_for_each_complaint_that_has_a_known_cure() {
    let (host, mut rig) = after_a_call(&[]).await;
    let complaints = [
        "Use 'max_completion_tokens' instead.",
        "Extra inputs are not permitted: stream_options",
        "Tool call id was a but must be a-z, A-Z, 0-9, with a length of 9.",
        "Unexpected role 'user' after role 'tool'",
    ];
    let body = accepted_after(&host, rig.say("stop"), &complaints).await;
    let call = json!({"type": "function", "id": "000000001", "function": {"name": "f", "arguments": "{}"}});
    let messages = json!([
        {"role": "user", "content": "hi"},
        {"role": "assistant", "content": null, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "000000001", "content": "f done"},
        {"role": "assistant", "content": "(no reply)"},
        {"role": "user", "content": "stop"},
    ]);
    assert_eq!(body, json!({"model": "bare", "stream": true, "max_completion_tokens": 9, "messages": messages}));
}

#[tokio::test]
async fn reasoning_details_go_back_joined_and_in_order_without_unsigned_thinking() {
    let summary = |text: &str| json!({"type": "reasoning.summary", "index": 0, "summary": text});
    let encrypted = |data: &str| json!({"type": "reasoning.encrypted", "index": 0, "data": data});
    let unsigned = json!({"type": "reasoning.text", "format": "anthropic-claude-v1", "text": "!"});
    let pieces = [summary("h"), summary("m"), encrypted("one"), encrypted("two"), unsigned];
    let (host, rig) = after_a_call(&pieces.map(|piece| delta(json!({"reasoning_details": [piece]})))).await;
    let body = accepted_after(&host, &rig, &[]).await;
    assert_eq!(body["messages"][1]["reasoning_details"], json!([summary("hm"), encrypted("one"), encrypted("two")]));
}

#[tokio::test]
async fn a_signature_on_a_call_goes_back_on_that_call() {
    let extra = json!({"google": {"thought_signature": "signed"}});
    let call = json!({"id": "z", "function": {"name": "g", "arguments": "{}"}, "extra_content": extra});
    let (host, rig) = after_a_call(&[delta(json!({"tool_calls": [call]}))]).await;
    let calls = &accepted_after(&host, &rig, &[]).await["messages"][1]["tool_calls"];
    assert_eq!(
        (&calls[0]["extra_content"], &calls[1]["id"], calls[1].get("extra_content")),
        (&extra, &json!("a"), None)
    );
}
