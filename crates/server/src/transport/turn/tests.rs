//! Custom interrupts, which only a tool in Rust can make. The rest is tested through the real clients, in `web`.

use std::{sync::Arc, time::Duration};

use serde_json::{Value, json};
use tempfile::TempDir;
use throughline_core::{JsonObject, Resumed, Turn};
use throughline_model::{Script, ScriptedModel};
use throughline_runtime::{Agent, DEFAULT_AGENT, Runtime, Tool, ToolContext, ToolError};
use throughline_store::SqliteStore;
use tokio::net::TcpListener;

use crate::{JwtAuth, Server};

struct Client {
    url: String,
    token: String,
    _directory: TempDir,
}

impl Client {
    /// The agent's one tool pauses for a day and then for a seat, and the model repeats its result.
    async fn start(route: &str) -> Self {
        let pick = Tool::new("pick", "", async |_: JsonObject, context: ToolContext| match context.resumed() {
            None => Err(ToolError::pause(json!("day"))),
            Some(Resumed { payload, data }) if payload == "day" => Err(ToolError::pause(json!({ "seatOn": data }))),
            Some(Resumed { payload, data }) => Ok(json!([payload["seatOn"], data])),
        });
        let model = ScriptedModel::new(|request| match request.turns.last() {
            Some(Turn::Assistant(reply)) => Script::new().text(&*reply.calls[0].result),
            _ => Script::new().call("pick", json!({})),
        });
        let directory = TempDir::new().unwrap();
        let runtime = Runtime::builder(SqliteStore::open(directory.path().join("data")).unwrap());
        let runtime = runtime.agent(DEFAULT_AGENT, Agent::new(Arc::new(model)).tool(pick)).start().await.unwrap();
        let auth = JwtAuth::hs256("a secret for tests, of more than 32 bytes").unwrap();
        let token = auth.sign("ada", Duration::from_secs(600)).unwrap();
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/v1/{route}", listener.local_addr().unwrap());
        tokio::spawn(axum::serve(listener, Server::new(runtime, auth).into_router()).into_future());
        Self { url, token, _directory: directory }
    }

    /// The response's last event of this type.
    async fn post(&self, body: Value, kind: &str) -> Value {
        let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
        let response = client.post(&self.url).bearer_auth(&self.token).json(&body).send().await.unwrap();
        let text = response.text().await.unwrap();
        let mut events =
            text.lines().filter_map(|line| serde_json::from_str::<Value>(line.strip_prefix("data: ")?).ok());
        events.rfind(|event| event["type"] == kind).unwrap_or_else(|| panic!("no {kind} in {text}"))
    }
}

#[tokio::test]
async fn the_ai_sdk_answers_each_pause_as_an_approval_and_a_repeat_answers_no_other() {
    let client = Client::start("ai-sdk/chat").await;
    let chat = |role, part| json!({ "id": "a", "messages": [{ "id": role, "role": role, "parts": [part] }] });
    let approve = |asked: &Value, reason| {
        let approval = json!({ "id": asked["approvalId"], "approved": true, "reason": reason });
        let call = &asked["toolCallId"];
        let part =
            json!({ "type": "tool-pick", "toolCallId": call, "state": "approval-responded", "approval": approval });
        chat("assistant", part)
    };
    let day = client.post(chat("user", json!({ "type": "text", "text": "Go" })), "tool-approval-request").await;
    assert_eq!(day["approvalDescriptor"], json!({ "kind": "custom", "data": "day" }));
    let seat = client.post(approve(&day, "Monday"), "tool-approval-request").await;
    assert_eq!(seat["approvalDescriptor"]["data"], json!({ "seatOn": "Monday" }));
    assert_eq!(client.post(approve(&day, "Monday"), "tool-approval-request").await, seat);
    let ended = client.post(approve(&seat, r#"{"row":4}"#), "tool-output-available").await;
    assert_eq!(ended["output"], json!(["Monday", { "row": 4 }]));
}

#[tokio::test]
async fn ag_ui_resumes_each_pause_and_a_repeat_answers_no_other() {
    let client = Client::start("ag-ui").await;
    let run = |resume: Value| {
        let message = json!({ "id": "1", "role": "user", "content": "Go" });
        json!({ "threadId": "a", "runId": "r", "messages": [message], "resume": resume })
    };
    let resolve = |asked: &Value, payload: Value| {
        run(json!([{ "interruptId": asked["id"], "status": "resolved", "payload": payload }]))
    };
    let interrupt = async |body| client.post(body, "RUN_FINISHED").await["outcome"]["interrupts"][0].take();
    let day = interrupt(run(json!([]))).await;
    assert_eq!((&day["reason"], &day["metadata"]["data"]), (&json!("throughline:custom"), &json!("day")));
    let seat = interrupt(resolve(&day, json!("Monday"))).await;
    assert_eq!(seat["metadata"]["data"], json!({ "seatOn": "Monday" }));
    assert_eq!(interrupt(resolve(&day, json!("Monday"))).await, seat);
    let said = client.post(resolve(&seat, json!({ "row": 4 })), "TEXT_MESSAGE_CONTENT").await;
    assert_eq!(said["delta"], r#"["Monday",{"row":4}]"#);
}
