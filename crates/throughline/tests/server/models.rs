//! What users see of a provider's habits and failures. The model crate tests each format in detail.

use std::convert::Infallible;

use axum::body::Body;
use futures_util::{StreamExt, stream};

use crate::support::*;

const NO_RETRIES: &str = "[models.main]\nretries = 0";

fn chat_event(delta: Value) -> String {
    format!("data: {}\n\n", json!({ "choices": [{ "index": 0, "delta": delta }] }))
}

/// A piece of a call, from `[index, id, name, arguments]`.
fn call_event(row: &Value) -> String {
    let function = json!({ "name": row[2], "arguments": row[3] });
    chat_event(json!({ "tool_calls": [{ "index": row[0], "id": row[1], "function": function }] }))
}

#[tokio::test]
async fn each_call_runs_once_with_its_own_arguments_whatever_its_index_id_and_name_do() {
    let (one, two) = (r#"{"n":1}"#, r#"{"n":2}"#);
    let mut scene = Scene::new(TOOLS).await;
    for (rows, calls) in [
        (json!([[0, "a", "fast", one], [0, "b", "fast", two]]), &[one, two][..]),
        (json!([[null, "a", "fast", one], [null, "b", "fast", two]]), &[one, two]),
        (json!([[0, "a", "fast", "{"], [0, "", "", "\"n\":"], [0, null, null, "1}"]]), &[one]),
        (json!([[0, null, "fast", "{\"n\":"], [0, null, "fast", "1}"]]), &[one]),
        (json!([[0, "a", null, "{\"n\":"], [0, null, "fast", "1}"]]), &[one]),
    ] {
        let (events, earlier) =
            (String::from_iter(rows.as_array().unwrap().iter().map(call_event)), scene.tools.hit_count());
        scene.ask("go").await.raw(events + "data: [DONE]\n\n").cut();
        for _ in calls {
            let hit = scene.tools.next().await;
            let arguments = hit.body["arguments"].to_string();
            assert_eq!(hit.path, "/fast");
            hit.respond(arguments);
        }
        assert_eq!(results(&scene.conclude("Done.").await)[earlier..], *calls, "{rows}");
        assert_eq!(scene.tools.hit_count(), earlier + calls.len());
    }
    scene.finish().await;
}

#[tokio::test]
async fn text_that_comes_a_byte_at_a_time_is_exact_on_screen_in_the_store_and_in_arguments() {
    let (text, arguments) = ("你好 👩‍👩‍👧", json!({ "to": "世界🌍" }));
    for line_end in ["\n", "\r\n"] {
        let mut scene = Scene::new(TOOLS).await;
        let mut reply = scene.ask("hi").await;
        let mut drip = |event: String| event.replace('\n', line_end).bytes().for_each(|byte| _ = reply.raw([byte]));
        drip(chat_event(json!({ "content": text })));
        scene.tab.shows(text).await;
        drip(call_event(&json!([0, "a", "fast", arguments.to_string()])) + "data: [DONE]\n\n");

        let hit = scene.tools.next().await;
        assert_eq!(hit.body["arguments"], arguments);
        hit.respond("ok");
        scene.conclude("Done.").await;
        scene.crash().await;
        assert_eq!(
            (&*scene.tab.session.messages[1].content, json!(scene.tab.calls()[0].arguments)),
            (text, arguments.clone())
        );
        scene.finish().await;
    }
}

#[tokio::test]
async fn a_redacted_block_survives_stop_and_goes_back_unchanged_only_to_its_own_model() {
    let config = "[agents.default]\nmodel = \"main\"\n[agents.sealed]\nmodel = \"sealed\"\npublic = true\n\
                  [models.sealed]\nprovider = \"anthropic\"\nbase_url = \"${TOOLS}\"";
    let mut scene = Scene::with(config, Provider::Anthropic, Transport::Sse).await;
    let redacted = json!({ "type": "redacted_thinking", "data": "EmwKAhgB+/=" });
    let events = [
        json!({ "type": "content_block_start", "index": 0, "content_block": redacted }),
        json!({ "type": "content_block_stop", "index": 0 }),
        json!({ "type": "content_block_start", "index": 1, "content_block": { "type": "text", "text": "half" } }),
    ];
    let events = stream::iter(events.map(|event| Ok::<_, Infallible>(format!("data: {event}\n\n"))));
    scene.api.send(json!({ "content": "hi", "agent": "sealed" })).await.ok();
    scene.tools.next().await.respond(Body::from_stream(events.chain(stream::pending())));
    scene.tab.shows("half").await;
    scene.api.command("cancel", json!({})).await.ok();

    scene.api.send(json!({ "content": "and you?", "agent": "default" })).await.ok();
    assert!(!scene.conclude("me too").await.request.body.to_string().contains("redacted"));
    scene.api.send(json!({ "content": "back", "agent": "sealed" })).await.ok();
    assert_eq!(scene.tools.next().await.body["messages"][1]["content"][0], redacted);
}

#[tokio::test]
async fn every_format_carries_the_system_prompt_reasoning_text_and_usage() {
    for provider in Provider::ALL {
        let config = "[agents.default]\nsystem = \"Be brief.\"\n[models.main]\ntemperature = 0.25";
        let mut scene = Scene::with(config, provider, Transport::Sse).await;
        let mut reply = scene.ask("你好").await;
        assert_eq!(reply.request.system, "Be brief.");
        assert_contains(&reply.request.body.to_string(), "\"temperature\":0.25");
        reply.thinking("hm").text("好😀").usage(7, 3).finish();
        let saved = scene.tab.status(Status::Idle).await.messages[1].clone();
        assert_eq!(
            (&*saved.content, saved.reasoning.as_deref(), saved.finish),
            ("好😀", Some("hm"), Some(Finish::Stop))
        );
        assert_eq!(saved.usage, Some(Usage { input_tokens: 7, output_tokens: 3 }));
        scene.finish().await;
    }
}

#[tokio::test]
async fn a_wrong_key_model_name_or_address_reaches_the_user_as_an_error_that_says_so() {
    let (nowhere, _kept) = dead_end();
    for provider in Provider::ALL {
        let model = StandIn::start(provider).await;
        for (key, name, url, code, word) in [
            ("sk-wrong-key-123", "stand-in", model.base_url(), "model_unauthorized", "key"),
            ("test-key", "misspelt", model.base_url(), "model_not_found", "misspelt"),
            ("test-key", "stand-in", format!("{}/wrong", model.base_url()), "model_wrong_address", "address"),
            ("test-key", "stand-in", nowhere.clone(), "model_unreachable", "address"),
        ] {
            let table =
                format!("provider = \"{provider}\"\nname = \"{name}\"\nbase_url = \"{url}\"\napi_key = \"{key}\"");
            let directory = directory_with(format!("auth.secret = \"{SECRET}\"\n{NO_RETRIES}\n{table}"));
            let server = Process::start(&mut throughline(directory.path())).await;
            let api = Api::new(&server.address, String::new()).as_user("ada");
            let mut tab = Tab::open(&api, Transport::Sse).await;
            api.say("hi").await;
            let error = tab.status(Status::Error).await.run.error.clone().unwrap();
            assert_eq!(error.code, code, "{provider}: {error:?}");
            assert_contains(&error.message, word);
            assert!(!error.message.contains(key));
        }
    }
}

#[tokio::test]
async fn text_before_an_error_in_the_stream_is_kept_and_marked() {
    for (end, code) in
        [(Exchange::overload as fn(&mut Exchange), "model_overloaded"), (Exchange::cut, "model_interrupted")]
    {
        let mut scene = Scene::new(NO_RETRIES).await;
        end(scene.ask("hi").await.raw(": processing\n\n").text("Hel"));
        scene.tab.status(Status::Error).await;
        scene.crash().await;
        let session = &scene.tab.session;
        assert_eq!(session.run.error.as_ref().unwrap().code, code);
        assert_eq!((&*session.messages[1].content, session.messages[1].finish), ("Hel", Some(Finish::Error)));
        scene.finish().await;
    }
}

#[tokio::test]
async fn after_a_retried_attempt_every_tab_ends_on_the_good_text_alone_and_no_tool_runs_twice() {
    let mut scene = Scene::new(TOOLS).await;
    let mut bad = scene.ask("hi").await;
    bad.text("bad").call("1", "fast", json!({ "attempt": 1 }));
    scene.tab.shows("bad").await;
    let mut other = Tab::load(&scene.api, Transport::WebSocket).await;
    bad.overload();

    scene.model.next().await.text("good").call("1", "fast", json!({ "attempt": 2 })).finish();
    let hit = scene.tools.next().await;
    assert_eq!(hit.body["arguments"], json!({ "attempt": 2 }));
    hit.respond("ok");
    scene.conclude("Done.").await;
    assert_eq!(texts(&other.status(Status::Idle).await.messages), ["hi", "good", "ok", "Done."]);
    assert_eq!(scene.tools.hit_count(), 1);
    scene.finish().await;
}

#[tokio::test]
async fn a_model_that_goes_silent_is_replaced_by_its_fallback() {
    let spare = StandIn::start(Provider::Gemini).await;
    let config = format!(
        "[agents.default]\nmodel = \"main\"\nfallback = [\"spare\"]\n{}\n\
         {NO_RETRIES}\nidle_timeout = \"300ms\"",
        second_model("spare", &spare)
    );
    let mut scene = Scene::new(&config).await;
    let mut stuck = scene.ask("hi").await;
    stuck.text("stuck");
    spare.next().await.text("spared").finish();
    soon(stuck.closed()).await;
    assert_eq!(texts(&scene.tab.status(Status::Idle).await.messages), ["hi", "spared"]);
}

#[tokio::test]
async fn signed_reasoning_survives_stop_and_a_restart_and_goes_only_to_its_own_model() {
    let other = StandIn::start(Provider::Gemini).await;
    let config = format!(
        "[agents.default]\nmodel = \"main\"\n[agents.other]\nmodel = \"other\"\npublic = true\n{}",
        second_model("other", &other)
    );
    let mut scene = Scene::with(&config, Provider::Anthropic, Transport::Sse).await;
    let mut reply = scene.ask("hi").await;
    reply.thinking("hm").text("half");
    scene.tab.shows("half").await;
    scene.api.command("cancel", json!({})).await.ok();
    scene.crash().await;

    let kept = |signed| SeenMessage::Assistant { text: "half".into(), calls: Vec::new(), signed };
    scene.api.send(json!({ "content": "and you?", "agent": "other" })).await.ok();
    let mut theirs = other.next().await;
    assert_eq!(theirs.request.messages[1], kept(0));
    theirs.text("me too").finish();
    scene.api.send(json!({ "content": "back", "agent": "default" })).await.ok();
    assert_eq!(scene.conclude("hello again").await.request.messages[1], kept(1));
    scene.finish().await;
}

#[tokio::test]
async fn a_conversation_keeps_its_agent_and_only_public_ones_can_be_named() {
    let agents = "[agents.default]\n[agents.sales]\nsystem = \"Sell.\"\npublic = true\n[agents.hidden]";
    let mut scene = Scene::new(agents).await;
    assert_eq!(
        scene.api.get("/me").await.ok(),
        json!({ "userId": "ada", "agents": ["default", "sales"], "tour": false })
    );
    let refusal =
        async |agent| scene.api.send(json!({ "content": "hi", "agent": agent })).await.refused(422, "invalid_value");
    assert_eq!(refusal("hidden").await, refusal("absent").await);

    scene.api.send(json!({ "content": "hi", "agent": "sales" })).await.ok();
    scene.conclude("Buy!").await;
    scene.api.say("more").await;
    assert_eq!(scene.conclude("Buy more!").await.request.system, "Sell.");
}

#[tokio::test]
async fn logs_hold_no_secret_and_no_message_text() {
    let (model, directory) = (
        StandIn::start(Provider::OpenAiCompatible).await,
        directory_with(whole_config("", Provider::OpenAiCompatible)),
    );
    let mut server =
        Process::start(throughline(directory.path()).env("MODEL", model.base_url()).env("RUST_LOG", "trace")).await;
    let api = Api::new(&server.address, String::new()).as_user("ada");
    let mut tab = Tab::open(&api, Transport::WebSocket).await;
    api.say("private words").await;
    model.next().await.refuse(400, json!({ "error": { "message": "cannot take private words with test-key" } }));
    tab.status(Status::Error).await;
    server.kill().await;

    let log = std::fs::read_to_string(directory.path().join("server.log")).unwrap();
    assert_contains(&log, "model_invalid_request");
    for secret in ["private words", "test-key", SECRET, &api.token] {
        assert!(!log.contains(secret), "{secret} is in {log}");
    }
}
