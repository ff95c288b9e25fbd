//! Runs that a tool or a hook ends, and runs that end with typed data.

use std::{assert_matches, sync::Arc};

use schemars::JsonSchema;
use serde::Deserialize;
use throughline::{
    middleware::{AskUser, UntilTool},
    model::{Script, ScriptedModel},
};

use crate::support::*;

#[tokio::test]
async fn a_tool_halts_the_run_with_a_message_once_its_siblings_end_even_across_a_restart() {
    let mut scene = Scene::new(&TOOLS.replace("[tools.fast]", "[tools.fast]\nhalts = true")).await;
    let mut reply = scene.ask("go").await;
    reply
        .call("1", "fast", json!({}))
        .call("2", "slow", json!({}))
        .call("3", "ask_user", json!({ "question": "Why?" }))
        .finish();
    let [halting, _slow] = scene.tools.several().await;
    scene.tab.prompted().await;
    halting.respond("A person will take over.");
    assert_eq!(scene.tab.status(Status::Running).await.run.prompts.pending_question, None);

    scene.crash().await;
    let last = scene.tab.until(|session| session.run.status == Status::Idle).await.messages.last().unwrap().clone();
    assert_eq!((last.role, &*last.content), (Role::Assistant, "A person will take over."));
    assert_eq!(scene.tab.call_statuses(), [CallStatus::Completed, CallStatus::Failed, CallStatus::Cancelled]);
    assert_eq!(scene.model.request_count(), 1);
    scene.finish().await;
}

#[tokio::test]
async fn a_hook_ends_a_run_before_or_after_the_model() {
    struct Curfew;
    #[async_trait]
    impl Middleware for Curfew {
        fn name(&self) -> &str {
            "curfew"
        }
        async fn before_model(&self, _: &Context, request: &mut ModelRequest) -> Result<(), EndRun> {
            if request.latest_user_text() == Some("late") { Err(EndRun::Halt("We are closed.".into())) } else { Ok(()) }
        }
        async fn after_model(&self, _: &Context, reply: &Message) -> Result<(), EndRun> {
            if reply.calls().is_empty() { Ok(()) } else { Err(EndRun::Halt(String::new())) }
        }
    }
    let mut scene = Scene::embedded(|agent| agent.middleware(Curfew)).await;
    scene.api.say("late").await;
    assert_eq!(texts(&scene.tab.status(Status::Idle).await.messages), ["late", "We are closed."]);
    assert_eq!(scene.model.request_count(), 0);

    scene.ask("call").await.text("Calling.").call("1", "anything", json!({})).finish();
    let kept = scene.tab.status(Status::Idle).await.messages[3].clone();
    assert_eq!((&*kept.content, kept.finish, kept.calls()), ("Calling.", Some(Finish::Stop), &[][..]));
    scene.finish().await;
}

#[tokio::test]
async fn a_run_goes_on_until_the_named_tool_is_called_validly_on_every_format_and_across_a_restart() {
    let until = r#"until = { tool = "report", parameters = { type = "object", required = ["stars"] } }"#;
    for provider in Provider::ALL {
        let mut scene = Scene::with(&format!("[agents.default]\n{until}"), provider, Transport::Sse).await;
        scene.ask("rate").await.text("It is good.").finish();
        let _cut = scene.model.next().await;
        scene.crash().await;
        let mut again = scene.model.next().await;
        assert_eq!(history(&again), ["user: rate", "assistant: It is good.", "user: (Continue.)"]);
        again.call("1", "report", json!({})).finish();
        scene.model.next().await.call("2", "report", json!({ "stars": 4 })).finish();

        scene.tab.status(Status::Idle).await;
        assert_eq!(
            (json!(scene.tab.calls()[0].arguments), scene.tab.call_statuses()),
            (json!({ "stars": 4 }), vec![CallStatus::Completed])
        );
        assert_eq!(history(&scene.ask("another").await).len(), 8);
    }
}

#[derive(Debug, PartialEq, Deserialize, JsonSchema)]
struct Rating {
    stars: u8,
}

#[tokio::test]
async fn a_job_gets_typed_arguments_with_no_server_and_no_viewer() {
    let model = ScriptedModel::new(|request| match request.latest_user_text().unwrap() {
        "ask" => Script::new().call("ask_user", json!({ "question": "Which?" })),
        text => text
            .parse::<u8>()
            .map_or(Script::new().text("No."), |stars| Script::new().call("rate", json!({ "stars": stars }))),
    });
    let agent =
        Agent::new(Arc::new(model)).middleware(UntilTool::new::<Rating>("rate", "")).middleware(AskUser).max_steps(3);
    let runtime = Runtime::builder(SqliteStore::in_memory()).agent(DEFAULT_AGENT, agent).start().await.unwrap();
    let job = async |id: &str, content: &str| {
        let message = SendMessage { message_id: Some(id.into()), ..SendMessage::new("a", content) };
        soon(runtime.complete::<Rating>(&Caller::new("job"), message, "rate")).await
    };

    let (first, second) = tokio::join!(job("m1", "4"), job("m2", "2"));
    assert_eq!((first.unwrap(), second.unwrap()), (Rating { stars: 4 }, Rating { stars: 2 }));
    assert_matches!(job("m3", "stubborn").await, Err(CompletionError::Failed(error)) if error.code == "max_steps");
    assert_matches!(job("m4", "ask").await, Err(CompletionError::Interrupted(_)));
    assert_eq!(job("m1", "4").await.unwrap(), Rating { stars: 4 });
}
