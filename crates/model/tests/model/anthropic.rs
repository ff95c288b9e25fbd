//! What is particular to Anthropic's format.

use serde_json::{Value, json};
use throughline_core::{Chunk, Finish};
use throughline_model::{ModelErrorKind::ServerError, Provider::Anthropic};

use crate::support::*;

fn block(index: usize, start: Value, deltas: &[Value]) -> Vec<Value> {
    let mut events = vec![json!({"type": "content_block_start", "index": index, "content_block": start})];
    events.extend(deltas.iter().map(|delta| json!({"type": "content_block_delta", "index": index, "delta": delta})));
    events.push(json!({"type": "content_block_stop", "index": index}));
    events
}

fn end(reason: &str) -> Vec<Value> {
    let usage = json!({"input_tokens": null, "output_tokens": 7});
    vec![
        json!({"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage}),
        json!({"type": "message_stop"}),
    ]
}

#[tokio::test]
async fn redacted_and_interleaved_blocks_go_back_unchanged_and_in_order() {
    let blocks = [
        json!({"type": "redacted_thinking", "data": "sealed"}),
        json!({"type": "text", "text": "First"}),
        json!({"type": "thinking", "thinking": "", "signature": "signed"}),
        json!({"type": "text", "text": "Second"}),
        json!({"type": "tool_use", "id": "a", "name": "broken", "input": {"x": 1}}),
    ];
    let host = Bare::start().await;
    let mut rig = Rig { model: host.settings(Anthropic).connect().unwrap(), ..Rig::new(Anthropic).await };
    let events = blocks.iter().enumerate().flat_map(|(index, start)| block(index, start.clone(), &[]));
    let reply = rig.ask();
    host.answer(200, sse(&events.chain(end("tool_use")).collect::<Vec<_>>())).await;

    let _reply = rig.keep(&reply.await.unwrap()).say("stop").ask();
    let messages = &host.accept().await.2["messages"];
    let result = json!({"type": "tool_result", "tool_use_id": "a", "content": "broken done", "is_error": true});
    assert_eq!(messages[1]["content"], json!(blocks));
    assert_eq!(messages[2]["content"], json!([result, {"type": "text", "text": "stop"}]));
}

#[tokio::test]
async fn cached_input_is_counted_and_unsigned_thinking_and_unknown_blocks_are_not_kept() {
    let usage = json!({"input_tokens": 1, "cache_creation_input_tokens": 20, "cache_read_input_tokens": 300, "output_tokens": 1});
    let events = [
        vec![json!({"type": "message_start", "message": {"usage": usage}}), json!({"type": "something_new"})],
        block(0, json!({"type": "server_tool_use"}), &[json!({"type": "input_json_delta", "partial_json": "{}"})]),
        block(1, json!({"type": "thinking", "thinking": ""}), &[json!({"type": "thinking_delta", "thinking": "hm"})]),
        end("max_tokens"),
    ];
    let reply = Rig::new(Anthropic).await.replay(&events.concat()).await;
    assert_eq!((reply.reasoning(), reply.usage(), reply.finish()), ("hm", Some((321, 7)), Finish::Length));
    assert!(!reply.chunks.iter().any(|chunk| matches!(chunk, Chunk::Opaque { .. } | Chunk::Call(_))));
}

#[tokio::test]
async fn a_budget_waits_until_a_tool_round_that_began_without_thinking_is_over() {
    let mut rig = Rig::with(Anthropic, |settings| settings.reasoning = "2000".parse().ok()).await;
    rig.turn(|it| it.call("a", "add", json!({})).finish()).await;
    assert_eq!(rig.seen().await.body["thinking"]["type"], "disabled");
    rig.turn(|it| it.text("Done").finish()).await.say("more");
    rig.turn(|it| it.thinking("hm").call("b", "add", json!({})).finish()).await;
    rig.turn(|it| it.call("c", "add", json!({})).finish()).await;
    assert_eq!(rig.seen().await.body["thinking"]["type"], "enabled");
}

#[tokio::test]
async fn a_model_that_lacks_one_thinking_mode_gets_the_other() {
    let cases = [
        ("low", "adaptive thinking is not supported on this model", "enabled"),
        (
            "2000",
            "\"thinking.type.enabled\" is not supported for this model. Use \"thinking.type.adaptive\"",
            "adaptive",
        ),
        ("off", "Use \"thinking.type.between_tools\", or \"thinking.type.adaptive\"", "between_tools"),
    ];
    for (setting, complaint, mode) in cases {
        let rig =
            Rig::with(Anthropic, |it| (it.reasoning, it.max_output_tokens) = (setting.parse().ok(), Some(2001))).await;
        let _reply = rig.ask();
        rig.server.next().await.refuse(400, json!({"error": {"message": complaint}}));
        assert_eq!(rig.server.next().await.request.body["thinking"]["type"], mode);
    }
}

#[tokio::test]
async fn a_reply_that_broke_its_schema_is_a_failed_attempt() {
    let call = block(0, json!({"type": "tool_use", "id": "a", "name": "pay", "input": {"sum": "all"}}), &[]);
    let reply = Rig::new(Anthropic).await.replay(&[call, end("schema_enforcement_failed")].concat()).await;
    assert_eq!(reply.kind(), Some(ServerError));
}
