//! Stop and retry.

use crate::support::*;

#[tokio::test]
async fn stop_from_another_tab_closes_the_models_connection_and_keeps_the_text() {
    for provider in Provider::ALL {
        let mut scene = Scene::with("", provider, Transport::Sse).await;
        let mut reply = scene.ask("steps").await;
        reply.text("Step 1. Step");
        scene.tab.shows("Step 1. Step").await;
        scene.reload().await;
        assert!(!reply.is_closed());

        assert_eq!(scene.api.command("cancel", json!({})).await.status, 202);
        soon(reply.closed()).await;
        let kept = scene.tab.status(Status::Cancelled).await.messages[1].clone();
        assert_eq!((&*kept.content, kept.finish), ("Step 1. Step", Some(Finish::Cancelled)));

        scene.crash().await;
        scene.api.say("go on").await;
        assert_eq!(history(&scene.conclude("2.").await), ["user: steps", "assistant: Step 1. Step", "user: go on"]);
        scene.finish().await;
    }
}

#[tokio::test]
async fn stop_before_any_text_or_after_only_blanks_leaves_a_valid_history() {
    for provider in Provider::ALL {
        let mut scene = Scene::with("", provider, Transport::Sse).await;
        let _silent = scene.ask("one").await;
        scene.api.command("cancel", json!({})).await.ok();
        assert_eq!(texts(&scene.tab.status(Status::Cancelled).await.messages), ["one"]);

        let mut blank = scene.ask("two").await;
        blank.thinking("hm").text("\n");
        scene.tab.shows("\n").await;
        scene.api.command("cancel", json!({})).await.ok();
        scene.finish().await;
    }
}

#[tokio::test]
async fn a_stale_stop_leaves_the_newer_run_alone() {
    let mut scene = Scene::new("").await;
    let old = scene.api.say("one").await;
    scene.conclude("1").await;
    scene.api.say("two").await;
    scene.api.command("cancel", json!({ "runId": old })).await.ok();
    scene.conclude("2").await;
    scene.api.command("cancel", json!({})).await.ok();
    assert_eq!(scene.api.snapshot().await.run.status, Status::Idle);
    scene.finish().await;
}

#[tokio::test]
async fn stop_keeps_a_finished_calls_result_and_hangs_up_on_the_other() {
    let mut scene = Scene::new(TOOLS).await;
    scene.ask("go").await.call("1", "fast", json!({})).call("2", "slow", json!({})).finish();
    let [fast, mut slow] = scene.tools.several().await;
    fast.respond("quick");
    scene.tab.until(|session| session.messages.len() == 3).await;
    assert_eq!(scene.tab.call_statuses(), [CallStatus::Completed, CallStatus::Executing]);

    scene.api.command("cancel", json!({})).await.ok();
    slow.abandoned().await;
    slow.respond("late");
    scene.tab.status(Status::Cancelled).await;
    assert_eq!(scene.tab.call_statuses(), [CallStatus::Completed, CallStatus::Cancelled]);

    scene.api.say("well?").await;
    let results = results(&scene.conclude("Stopped.").await);
    assert_eq!(results[0], "quick");
    assert_contains(&results[1], "cancelled while it ran");
    scene.finish().await;
}

#[tokio::test]
async fn a_half_written_call_never_runs() {
    let mut scene = Scene::new(TOOLS).await;
    let mut reply = scene.ask("go").await;
    reply.text("Calling.").call("1", "fast", json!({})).partial_call("2", "slow", "{\"path\":\"/tm");
    let streamed =
        scene.tab.until(|session| session.streaming.as_ref().is_some_and(|reply| reply.tool_calls.len() == 2)).await;
    assert_eq!(streamed.streaming.as_ref().unwrap().tool_calls[1].status, CallStatus::Identified);

    scene.api.command("cancel", json!({})).await.ok();
    assert_eq!(scene.tab.status(Status::Cancelled).await.messages[1].calls(), []);
    scene.turn("again", "Fine.").await;
    assert_eq!(scene.tools.hit_count(), 0);
    scene.finish().await;
}

#[tokio::test]
async fn stop_in_the_second_step_keeps_the_first_steps_usage() {
    let mut scene = Scene::new(TOOLS).await;
    scene.ask("go").await.call("1", "fast", json!({})).usage(10, 5).finish();
    scene.tools.next().await.respond("ok");
    let _second = scene.model.next().await;
    scene.api.command("cancel", json!({})).await.ok();
    scene.crash().await;
    let usage = Usage { input_tokens: 10, output_tokens: 5 };
    assert_eq!((scene.tab.session.usage, scene.tab.session.messages[1].usage), (usage, Some(usage)));
    scene.finish().await;
}

#[tokio::test]
async fn retry_replaces_the_last_reply() {
    let mut scene = Scene::new("").await;
    let mut first = scene.ask("hi").await;
    scene.api.command("retry", json!({})).await.refused(409, "busy");
    first.text("meh").finish();
    scene.tab.status(Status::Idle).await;

    scene.crash().await;
    assert_eq!(scene.api.command("retry", json!({})).await.status, 202);
    assert_eq!(history(&scene.conclude("better").await), ["user: hi"]);
    assert_eq!(texts(&scene.tab.session.messages), ["hi", "better"]);
    scene.finish().await;
}

#[tokio::test]
async fn retry_keeps_calls_and_their_results() {
    let mut scene = Scene::new(TOOLS).await;
    scene.ask("go").await.call("1", "fast", json!({})).finish();
    scene.tools.next().await.respond("42");
    scene.conclude("It is 41.").await;
    scene.api.command("retry", json!({})).await.ok();
    assert_eq!(history(&scene.conclude("It is 42.").await), ["user: go", "assistant: [fast {}]", "result: 42"]);
    assert_eq!(scene.tools.hit_count(), 1);
    scene.finish().await;
}
