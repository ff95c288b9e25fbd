//! Writing a request, in every format.

use serde_json::{Value, json};
use throughline_core::Turn;
use throughline_model::{
    Provider::{self, *},
    stand_in::{SeenCall, SeenMessage},
};

use crate::support::*;

fn assistant(text: &str, calls: &[(&str, &str, Value)], signed: usize) -> SeenMessage {
    let calls =
        calls.iter().cloned().map(|(id, name, arguments)| SeenCall { id: id.into(), name: name.into(), arguments });
    SeenMessage::Assistant { text: text.into(), calls: calls.collect(), signed }
}

fn result(call_id: &str, text: &str) -> SeenMessage {
    SeenMessage::Result { call_id: call_id.into(), text: text.into() }
}

fn user(text: &str) -> SeenMessage {
    SeenMessage::User(text.into())
}

#[tokio::test]
async fn a_request_has_its_system_prompt_tools_and_history() {
    for provider in Provider::ALL {
        let mut rig = Rig::new(provider).await;
        rig.request.system = "Be brief.".into();
        rig.offer("add", json!({"type": "object"})).say("again");
        rig.turn(|it| {
            it.thinking("hm").text("On it.").call("a", "add", json!({"x": 1})).call("b", "broken", json!({})).finish()
        })
        .await;
        rig.turn(|it| it.thinking("so").text("Done.").finish()).await;
        let seen = rig.say("thanks").seen().await;

        assert_eq!((&*seen.system, seen.tools), ("Be brief.", vec!["add".to_owned()]));
        let calls = [("a", "add", json!({"x": 1})), ("b", "broken", json!({}))];
        let history = [
            user("hi"),
            user("again"),
            assistant("On it.", &calls, 1),
            result("a", "add done"),
            result("b", "broken done"),
            assistant("Done.", &[], 1),
            user("thanks"),
        ];
        assert_eq!(seen.messages, history);
    }
}

#[tokio::test]
async fn signed_blocks_go_only_to_the_model_that_made_them() {
    for maker in Provider::ALL {
        let mut first = Rig::new(maker).await;
        first.turn(|it| it.thinking("one").thinking("two").call("a", "add", json!({})).finish()).await;
        let history = |signed| [user("hi"), assistant("", &[("a", "add", json!({}))], signed), result("a", "add done")];
        assert_eq!(first.seen().await.messages, history(2));
        for other in Provider::ALL {
            let second = Rig { request: first.request.clone(), ..Rig::new(other).await };
            assert_eq!(second.seen().await.messages, history(0));
        }
    }
}

#[tokio::test]
async fn blank_text_and_reasoning_that_led_to_nothing_leave_a_valid_history() {
    for provider in Provider::ALL {
        let mut rig = Rig::new(provider).await;
        rig.turn(|it| it.text("\n\n").call("a", "add", json!({})).finish()).await.say("never mind");
        rig.turn(|it| it.text("Well").thinking("and then").finish()).await;
        assert_eq!(rig.say("go on").seen().await.messages.len(), 6);
    }
}

#[tokio::test]
async fn signed_blocks_that_the_provider_no_longer_accepts_are_left_out_of_that_request() {
    for provider in Provider::ALL {
        let mut rig = Rig::new(provider).await;
        rig.turn(|it| it.thinking("hm").text("Hello").finish()).await.say("more");
        let reply = rig.ask();
        rig.server.next().await.refuse(400, json!({"error": {"message": "Invalid signature in encrypted block"}}));
        let mut exchange = rig.server.next().await;
        assert_eq!(exchange.request.messages[1], assistant("Hello", &[], 0));
        exchange.text("ok").finish();
        assert_eq!(reply.await.unwrap().text(), "ok");
        assert_eq!(rig.seen().await.messages[1], assistant("Hello", &[], 1));
    }
}

#[tokio::test]
async fn a_call_id_that_a_format_would_refuse_is_replaced_by_the_servers() {
    let long = "x".repeat(65);
    for (provider, id) in [(Anthropic, "functions.add:0"), (OpenAi, &*long), (Gemini, ""), (OpenAiCompatible, "")] {
        let mut rig = Rig::new(provider).await;
        rig.turn(|it| it.call(id, "add", json!({})).finish()).await;
        let Turn::Assistant(turn) = &rig.request.turns[1] else { panic!() };
        assert_eq!(rig.seen().await.messages[2], result(&turn.calls[0].call_id, "add done"));
    }
}

#[tokio::test]
async fn tools_that_are_no_longer_offered_stay_in_the_history() {
    for provider in Provider::ALL {
        let mut rig = Rig::new(provider).await;
        let seen = rig.turn(|it| it.call("a", "gone", json!({})).finish()).await.seen().await;
        assert_eq!((seen.tools.len(), &seen.messages[2]), (0, &result("a", "gone done")));
    }
}

#[tokio::test]
async fn schemas_of_every_shape_are_accepted() {
    #[derive(schemars::JsonSchema)]
    #[expect(dead_code)]
    struct Tree {
        label: Value,
        children: Vec<Tree>,
    }
    #[derive(schemars::JsonSchema)]
    #[serde(tag = "action")]
    #[expect(dead_code)]
    enum Edit {
        Plant { tree: Tree },
        Fell { id: u32 },
    }
    let schemas = [
        schemars::schema_for!(Tree).to_value(),
        schemars::schema_for!(Edit).to_value(),
        schemars::schema_for!(()).to_value(),
        json!({}),
        json!(true),
        json!({"$ref": "#"}),
    ];
    for provider in Provider::ALL {
        let mut rig = Rig::new(provider).await;
        for (number, schema) in schemas.iter().enumerate() {
            rig.offer(&format!("tool{number}"), schema.clone());
        }
        let seen = rig.seen().await;
        assert_eq!((seen.tools.len(), seen.body.to_string().contains("$schema")), (schemas.len(), false));
    }
}

#[tokio::test]
async fn a_schema_keeps_its_meaning_when_its_root_is_made_plain() {
    let defs = json!({"Base": {"properties": {"id": {"default": null}}, "required": ["id"]}});
    let choices = json!([
        {"properties": {"kind": {"const": "a"}, "tags": {"type": "array"}}, "required": ["kind", "tags"]},
        {"properties": {"kind": {"const": "b"}, "$schema": true}},
    ]);
    let mut rig = Rig::new(OpenAi).await;
    let seen = rig.offer("edit", json!({"$ref": "#/$defs/Base", "oneOf": choices, "$defs": defs})).seen().await;
    let properties = json!({
        "id": {"default": null},
        "kind": {"anyOf": [{"const": "a"}, {"const": "b"}]},
        "tags": {"type": "array", "items": {}},
        "$schema": {},
    });
    let plain = json!({"type": "object", "properties": properties, "required": ["id"], "$defs": defs});
    assert_eq!((&seen.body["tools"][0]["parameters"], &seen.body["tools"][0]["strict"]), (&plain, &json!(false)));
}

#[tokio::test]
async fn sampling_settings_take_each_providers_names() {
    let expected = [
        (OpenAiCompatible, ["/temperature", "/top_p", "/max_tokens", "/stop"]),
        (OpenAi, ["/temperature", "/top_p", "/max_output_tokens", "/stop"]),
        (Anthropic, ["/temperature", "/top_p", "/max_tokens", "/stop_sequences"]),
        (Gemini, ["/temperature", "/topP", "/maxOutputTokens", "/stopSequences"]),
    ];
    for (provider, places) in expected {
        let stop = (provider != OpenAi).then(|| vec!["END".to_owned()]);
        let rig = Rig::with(provider, |it| {
            (it.temperature, it.top_p, it.max_output_tokens) = (Some(0.7), Some(0.9), Some(64));
            it.stop = stop.clone().unwrap_or_default();
        });
        let body = rig.await.seen().await.body;
        let config = body.get("generationConfig").unwrap_or(&body);
        assert_eq!(json!(places.map(|place| config.pointer(place))), json!([0.7, 0.9, 64, stop]));
        assert!(!Rig::new(provider).await.seen().await.body.to_string().contains("null"));
    }
}

#[tokio::test]
async fn reasoning_takes_each_providers_own_setting() {
    let gemini = "/generationConfig/thinkingConfig";
    let cases = [
        (OpenAiCompatible, "high", "/reasoning_effort", json!("high")),
        (OpenAiCompatible, "8000", "/reasoning_effort", json!("medium")),
        (OpenAi, "off", "/reasoning", json!({"effort": "none"})),
        (OpenAi, "xhigh", "/reasoning", json!({"effort": "xhigh", "summary": "auto"})),
        (Anthropic, "off", "/thinking", json!({"type": "disabled"})),
        (Anthropic, "40000", "/thinking", json!({"type": "enabled", "budget_tokens": 40000, "display": "summarized"})),
        (Anthropic, "high", "/thinking", json!({"type": "adaptive", "display": "summarized"})),
        (Anthropic, "minimal", "/output_config", json!({"effort": "low"})),
        (Gemini, "off", gemini, json!({"thinkingBudget": 0})),
        (Gemini, "8000", gemini, json!({"includeThoughts": true, "thinkingBudget": 8000})),
        (Gemini, "max", gemini, json!({"includeThoughts": true, "thinkingLevel": "XHIGH"})),
    ];
    for (provider, setting, place, expected) in cases {
        let rig = Rig::with(provider, |it| it.reasoning = Some(setting.parse().unwrap())).await;
        assert_eq!(rig.seen().await.body.pointer(place), Some(&expected));
    }
}

#[tokio::test]
async fn extra_body_and_headers_are_merged_in() {
    let rig = Rig::with(OpenAi, |it| {
        let extra = json!({"reasoning": {"summary": null, "mode": "pro"}, "include": ["more"], "store": true});
        (it.extra_body, it.reasoning) = (serde_json::from_value(extra).unwrap(), "low".parse().ok());
        it.headers = vec![("X-Team".into(), " blue ".into())];
    });
    let seen = rig.await.seen().await;
    assert_eq!(
        json!([seen.body["reasoning"], seen.body["include"], seen.body["store"]]),
        json!([{"effort": "low", "mode": "pro"}, ["reasoning.encrypted_content", "more"], true])
    );
    assert_eq!(seen.headers["x-team"], "blue");
}
