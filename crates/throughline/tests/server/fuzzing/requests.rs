//! Requests over HTTP: commands, AI SDK and AG-UI inputs, and cursors.

use reqwest::Method;

use super::*;

/// A conversation that waits for an approval, an answer and a browser, and the ids of what it shows.
struct Waiting<'a> {
    id: &'a str,
    message: &'a str,
    reply: &'a str,
    pay: &'a str,
    ask: &'a str,
    locate: &'a str,
}

/// Routes, each with a body that it takes.
type Valid = fn(&Waiting<'_>) -> Vec<(String, Value)>;

fn commands(&Waiting { id, message, reply, pay, ask, locate }: &Waiting<'_>) -> Vec<(String, Value)> {
    let on = |command: &str, body| (format!("/conversations/{id}/{command}"), body);
    let send = json!({ "conversationId": id, "messageId": id, "content": "Hi", "meta": { "a": [1] }, "context": {} });
    let edit = json!({ "conversationId": id, "content": "Hi", "replaces": message, "whenBusy": "interrupt" });
    vec![
        ("/messages".into(), send),
        ("/messages".into(), edit),
        ("/attachments".into(), json!({ "name": "a.txt", "data": "SGk=", "agent": "default", "conversationId": id })),
        on("decisions", json!({ "callId": pay, "decision": "edit", "arguments": { "amount": [1] } })),
        on("decisions", json!({ "callId": pay, "decision": "reject", "reason": "No" })),
        on("answers", json!({ "callId": ask, "selected": ["a"], "text": null, "skip": false })),
        on("tool-results", json!({ "callId": locate, "result": { "city": "Oslo" }, "displayText": "Found" })),
        on("retry", json!({ "messageId": reply })),
        on("versions", json!({ "messageId": message })),
        on("cancel", json!({ "runId": "run_1" })),
        on("notify", json!({ "middleware": "ask_user", "message": {} })),
    ]
}

fn ai_sdk(&Waiting { id, message, reply, pay, ask, locate }: &Waiting<'_>) -> Vec<(String, Value)> {
    let file = json!({ "type": "file", "filename": "a.txt", "url": "data:text/plain;base64,SGk=" });
    let user =
        |id| json!({ "id": id, "role": "user", "parts": [{ "type": "text", "text": "Hi" }, file], "metadata": {} });
    let parts = json!([
        { "type": "step-start" },
        { "type": "tool-pay", "toolCallId": pay, "state": "approval-responded", "approval": { "id": pay, "approved": true } },
        { "type": "tool-ask_user", "toolCallId": ask, "state": "output-available", "output": { "selected": ["a"] } },
        { "type": "tool-locate", "toolCallId": locate, "state": "output-error", "errorText": "Denied" },
    ]);
    let assistant = json!({ "id": reply, "role": "assistant", "parts": parts });
    let bodies = [
        json!({ "id": id, "trigger": "submit-message", "messages": [assistant, user("new")], "context": {} }),
        json!({ "id": id, "messageId": reply, "messages": [user(message), assistant] }),
        json!({ "id": id, "messageId": message, "message": user(message), "whenBusy": "interrupt" }),
        json!({ "id": id, "trigger": "regenerate-message", "messageId": reply, "messages": [user(message)] }),
    ];
    bodies.map(|body| ("/ai-sdk/chat".into(), body)).into()
}

fn ag_ui(&Waiting { id, message, pay, ask, locate, .. }: &Waiting<'_>) -> Vec<(String, Value)> {
    let content = json!([
        { "type": "text", "text": "Hi" },
        { "type": "document", "source": { "type": "data", "value": "SGk=" }, "metadata": { "filename": "a.txt" } },
        { "type": "binary", "url": "data:,Hi", "filename": "b.txt" },
    ]);
    let user = |id| json!({ "id": id, "role": "user", "content": content });
    let tools = json!([{ "name": "scroll", "description": "Scrolls", "parameters": { "properties": {} } }]);
    let resume = json!([
        { "interruptId": pay, "status": "resolved", "payload": { "approved": true, "editedArgs": { "amount": 1 } } },
        { "interruptId": ask, "status": "resolved", "payload": { "selected": ["a"] } },
    ]);
    let result = json!({ "id": "result", "role": "tool", "toolCallId": locate, "content": "Oslo" });
    let bodies = [
        json!({ "threadId": id, "runId": "r", "messages": [user("new")], "tools": tools, "context": [{}], "state": {} }),
        json!({ "threadId": id, "runId": "r", "messages": [user(message), result], "resume": resume }),
        json!({ "threadId": id, "runId": "r", "messages": [], "forwardedProps": { "retry": true, "agent": "default" } }),
    ];
    bodies.map(|body| ("/ag-ui".into(), body)).into()
}

/// `endings` are the types of event that a stream may end with.
async fn each_is_refused_or_carried_out(name: &str, rounds: usize, valid: Valid, endings: &[&str]) {
    let (runtime, caller, api) = start_server().await;
    let example = valid(&Waiting { id: "a", message: "b", reply: "c", pay: "d", ask: "e", locate: "f" });
    let mut fuzzer = Fuzzer::new(name, example.into_iter().map(|(_, body)| body));
    let (mut id, mut before) = (String::new(), Session::default());
    for round in Fuzzer::rounds(rounds) {
        if before.messages.is_empty() {
            id = format!("chat-{round}");
            before = turn(&runtime, &caller, &id, "call").await;
        }
        let [message, reply] = &before.messages[..] else { panic!("{before:?}") };
        let [pay, ask, locate] = [0, 1, 2].map(|index| &*reply.calls()[index].call_id);
        let choices = valid(&Waiting { id: &id, message: &message.id, reply: &reply.id, pay, ask, locate });
        let (path, body) = fuzzer.pick(&choices);
        let answer = Reply::of(api.request(Method::POST, path).body(fuzzer.json(body))).await;
        let after = session(&runtime, &caller, &id).await;
        if answer.status >= 300 {
            assert!((400..500).contains(&answer.status) && answer.body["detail"].is_string(), "{answer:?}");
            if after == before {
                fuzzer.saw("refused");
                continue;
            }
            // Responses are commands of their own, so those before a refused one stand.
            let Prompts { decisions, answers, .. } = &after.run.prompts;
            assert!(!endings.is_empty() && decisions.len() + answers.len() > 0, "{answer:?} left {after:?}");
        } else if !endings.is_empty() {
            let data = answer.body.as_str().unwrap().lines().filter_map(|line| line.strip_prefix("data:"));
            let events = data.map(str::trim).filter(|data| *data != "[DONE]").map(serde_json::from_str::<Value>);
            let last = Vec::from_iter(events.map(Result::unwrap)).pop().unwrap();
            assert!(endings.contains(&last["type"].as_str().unwrap()), "{answer:?}");
        }
        assert!(after.run.error.is_none(), "{after:?}");
        runtime.delete(&caller, &id.as_str().into()).await.unwrap();
        before = Session::default();
        fuzzer.saw(if answer.status < 300 { "carried out" } else { "carried out in part" });
    }
    fuzzer.must_have_seen(&["carried out", "refused"]);
}

#[tokio::test]
async fn any_command_is_refused_with_no_effect_or_carried_out() {
    each_is_refused_or_carried_out("commands", 150, commands, &[]).await;
}

#[tokio::test]
async fn any_ai_sdk_request_is_refused_or_gets_a_whole_stream() {
    each_is_refused_or_carried_out("AI SDK requests", 80, ai_sdk, &["finish"]).await;
}

#[tokio::test]
async fn any_ag_ui_input_is_refused_or_gets_a_whole_run() {
    each_is_refused_or_carried_out("AG-UI inputs", 80, ag_ui, &["RUN_FINISHED", "RUN_ERROR"]).await;
}

#[tokio::test]
async fn any_cursor_and_limit_are_refused_or_give_a_stretch_of_the_list() {
    let (runtime, caller, api) = start_server().await;
    for id in ["a", "b-1", "c", "d", "e"] {
        turn(&runtime, &caller, id, "Hello").await;
    }
    let all = api.get("/conversations").await.ok()["conversations"].as_array().unwrap().clone();
    let valid = format!("limit=2&cursor={}", api.get("/conversations?limit=2").await.ok()["cursor"].as_str().unwrap());
    let mut fuzzer = Fuzzer::new("cursors", [valid.as_str()]);
    for _ in Fuzzer::rounds(150) {
        let answer = api.get(&format!("/conversations?{}", fuzzer.text(&valid))).await;
        if let Some(page) = answer.body["conversations"].as_array() {
            let stretch = |start| {
                all[start..].starts_with(page) && answer.body["cursor"].is_null() == (start + page.len() == all.len())
            };
            assert!((0..=all.len()).any(stretch), "{answer:?}");
            fuzzer.saw("a page");
        } else {
            answer.refused(422, "invalid_value");
            fuzzer.saw("refused");
        }
    }
    fuzzer.must_have_seen(&["a page", "refused"]);
}
