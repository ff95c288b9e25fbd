//! The library inside an application's own service.

use std::{sync::Arc, time::Duration};

use axum::Router;
use reqwest::Method;
use throughline::model::{Script, ScriptedModel};

use crate::support::*;

/// Stands for the application's sessions: the cookie is the user's name.
struct Sessions;

#[async_trait]
impl Authenticate for Sessions {
    async fn authenticate(&self, credentials: Credentials<'_>) -> Result<Identity, Refusal> {
        let user = credentials.headers.get("cookie").and_then(|cookie| cookie.to_str().ok()?.strip_prefix("session="));
        Ok(Identity {
            caller: Caller::new(user.ok_or(RefusalCode::Unauthorized.because("sign in"))?),
            expires_at: None,
        })
    }
}

fn saying(text: &'static str) -> Agent {
    Agent::new(Arc::new(ScriptedModel::new(move |_| Script::new().text(text))))
}

/// Folds a Rust subscriber's events, as a server-rendered view does.
async fn fold(events: &mut Subscription, session: &mut Session, until: impl Fn(&Session) -> bool) {
    while !until(session) {
        soon(events.next()).await.unwrap().iter().for_each(|published| session.apply(&published.event.event));
    }
}

#[tokio::test]
async fn an_application_mounts_the_router_with_its_own_sessions_and_picks_the_agent() {
    let choose = async |caller: Caller, conversation: ConversationId| match (&*caller.user, &*conversation) {
        (_, "locked") => Err(RefusalCode::WrongState.because("this ticket is closed")),
        (user, _) => Ok((user == "vip").then(|| "premium".into())),
    };
    let builder = Runtime::builder(SqliteStore::in_memory())
        .agent(DEFAULT_AGENT, saying("basic"))
        .agent("premium", saying("premium"));
    let runtime = builder.choose_agent(choose).start().await.unwrap();
    let url =
        host(Router::new().nest("/teams/{team}/chat", Server::new(runtime.clone(), Sessions).into_router())).await;
    let api = Api::new(url.trim_start_matches("http://"), String::new());
    let request = |method, path: &str, user: &str| {
        api.anonymous(method, &format!("/teams/7/chat/v1{path}")).header("cookie", format!("session={user}"))
    };
    let send = |user, id| {
        Reply::of(
            request(Method::POST, "/messages", user)
                .json(&json!({ "conversationId": id, "content": "hi", "agent": "default" })),
        )
    };

    for (user, reply) in [("vip", "premium"), ("guest", "basic")] {
        let (mut events, mut session) = (runtime.subscribe(&Caller::new(user)).await.unwrap(), Session::default());
        send(user, "a").await.ok();
        fold(&mut events, &mut session, |session| session.messages.len() == 2 && session.run.status == Status::Idle)
            .await;
        assert_eq!(texts(&session.messages), ["hi", reply]);
        assert_eq!(
            serde_json::from_value::<Session>(Reply::of(request(Method::GET, "/conversations/a", user)).await.ok())
                .unwrap(),
            session
        );
    }
    send("vip", "locked").await.refused(409, "wrong_state");
    Reply::of(api.anonymous(Method::GET, "/teams/7/chat/v1/me")).await.refused(401, "unauthorized");
}

#[tokio::test]
async fn a_historys_file_urls_lead_through_the_prefix_and_can_be_sent_back() {
    let runtime =
        Runtime::builder(SqliteStore::in_memory()).agent(DEFAULT_AGENT, saying("seen")).start().await.unwrap();
    // The application's own parameter has the name of one of the server's.
    let url = host(Router::new().nest("/rooms/{conversationId}", Server::new(runtime, Sessions).into_router())).await;
    let api = Api::new(url.trim_start_matches("http://"), String::new());
    let request = |method, path: &str| api.anonymous(method, path).header("cookie", "session=ada");
    let post = async |route: &str, body: Value| {
        Reply::of(request(Method::POST, &format!("/rooms/a%20b/v1/{route}")).json(&body)).await.ok()
    };
    let message = json!({ "id": "1", "role": "user", "parts": [{ "type": "file", "url": "data:,notes" }] });
    post("ai-sdk/chat", json!({ "id": "a", "message": message })).await;
    let history = Reply::of(request(Method::GET, "/rooms/a%20b/v1/ai-sdk/chat/a/messages")).await.ok();
    let file = history["messages"][0]["parts"][0]["url"].as_str().unwrap();
    assert!(file.starts_with("/rooms/a%20b/v1/attachments/"), "{file}");
    assert_eq!(Reply::of(request(Method::GET, file)).await.ok(), "notes");

    let part = json!({ "type": "document", "source": { "type": "url", "value": file } });
    let input =
        json!({ "threadId": "b", "runId": "r", "messages": [{ "id": "1", "role": "user", "content": [part] }] });
    assert_contains(post("ag-ui", input).await.as_str().unwrap(), &format!(r#""value":"{file}""#));
    assert_eq!(post("messages", json!({ "conversationId": "c", "content": "hi" })).await["conversationId"], "c");
}

#[tokio::test]
async fn the_manual_clock_sets_times_and_passes_deadlines() {
    let model = ScriptedModel::new(|request| match request.turns.len() {
        1 => Script::new().call("locate", json!({})),
        _ => Script::new().text("No luck."),
    });
    let agent = Agent::new(Arc::new(model))
        .tool(Tool::browser("locate", "", json!({ "type": "object" })).timeout(Duration::from_secs(3600)));
    let (clock, caller) = (ManualClock::at(1000), Caller::new("ada"));
    let runtime = Runtime::builder(SqliteStore::in_memory())
        .clock(clock.clone())
        .agent(DEFAULT_AGENT, agent)
        .start()
        .await
        .unwrap();
    let (mut events, mut session) = (runtime.subscribe(&caller).await.unwrap(), Session::default());
    runtime.send(&caller, SendMessage::new("a", "where?")).await.unwrap();
    fold(&mut events, &mut session, |session| !session.run.prompts.browser_calls.is_empty()).await;

    clock.advance(Duration::from_secs(3600));
    fold(&mut events, &mut session, |session| session.run.status == Status::Idle).await;
    assert_eq!(
        Vec::from_iter(session.messages.iter().map(|message| message.created_at)),
        [1000, 1000, 3_601_000, 3_601_000]
    );
}
