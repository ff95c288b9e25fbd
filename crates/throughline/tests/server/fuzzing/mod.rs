//! Each parser on mutations of valid input. `THROUGHLINE_FUZZ=50` tries 50 times as many.

mod files;
mod graphql;
mod json;
mod mutation;
mod providers;
mod requests;
mod sockets;

use std::sync::Arc;

use self::mutation::Fuzzer;
use crate::support::*;

/// A runtime in memory, with a user whom no rate limit stops.
async fn start(agent: Agent, tune: impl FnOnce(RuntimeBuilder) -> RuntimeBuilder) -> (Runtime, Caller) {
    let limits = Limits { messages_per_minute: u32::MAX, ..Limits::default() };
    let builder = Runtime::builder(SqliteStore::in_memory()).limits(limits).agent(DEFAULT_AGENT, agent);
    (tune(builder).start().await.unwrap(), Caller::new("ada"))
}

/// That behind a server. The message `call` is answered with an approval, a question and a browser tool.
async fn start_server() -> (Runtime, Caller, Api) {
    let model = model::ScriptedModel::new(|request| match request.turns.last() {
        Some(Turn::User(message)) if &*message.text == "call" => model::Script::new()
            .call("pay", json!({}))
            .call("ask_user", json!({ "question": "Which?", "options": [{ "value": "a" }], "allowOther": true }))
            .call("locate", json!({})),
        _ => model::Script::new().text("Hello"),
    });
    let agent = Agent::new(Arc::new(model))
        .tool(Tool::with_schema("pay", "", json!({ "type": "object" }), async |_, _| Ok("Paid")))
        .tool(Tool::browser("locate", "", json!({ "type": "object" })))
        .middleware(middleware::Approvals::new().always("pay", DecisionKind::ALL))
        .middleware(middleware::AskUser);
    let (runtime, caller) = start(agent, |runtime| runtime).await;
    let url = host(Server::new(runtime.clone(), JwtAuth::hs256(SECRET).unwrap()).into_router()).await;
    (runtime, caller, Api::new(&url.replace("http://", ""), String::new()).as_user("ada"))
}

async fn session(runtime: &Runtime, caller: &Caller, id: &str) -> Session {
    let mut session = Session::default();
    session.apply(&runtime.snapshot(caller, &id.into()).await.unwrap().event);
    session
}

/// Sends a message, and gives what a client shows once its run has ended or waits.
async fn turn(runtime: &Runtime, caller: &Caller, id: &str, content: &str) -> Session {
    let (mut events, mut session) = (runtime.subscribe_to(caller, &id.into()).await.unwrap(), Session::default());
    let run = Some(runtime.send(caller, SendMessage::new(id, content)).await.unwrap().run_id);
    while session.run.run_id != run || session.run.status == Status::Running {
        for published in soon(events.next()).await.unwrap() {
            session.apply(&published.event.event);
        }
    }
    session
}
