//! Tools that a tab runs.

use futures_util::future::join_all;

use crate::support::*;

async fn offered(config: &str, count: usize) -> (Scene, Vec<CallId>) {
    let mut scene = Scene::new(config).await;
    let mut reply = scene.ask("where?").await;
    (0..count).fold(&mut reply, |reply, n| reply.call(&n.to_string(), "locate", json!({ "n": n }))).finish();
    let session = scene.tab.until(|session| session.run.prompts.browser_calls.len() == count).await;
    let calls = session.run.prompts.browser_calls.iter().map(|call| call.call_id.clone()).collect();
    (scene, calls)
}

#[tokio::test]
async fn one_tab_wins_a_claim_for_good_and_can_repeat_it() {
    let (mut scene, calls) = offered(TOOLS, 1).await;
    let claim = |tab: usize| json!({ "callId": calls[0], "claimant": format!("tab {tab}") });
    let bids = join_all((0..6).map(|tab| scene.api.command("claims", claim(tab)))).await;
    let winner = bids.iter().position(|bid| bid.status == 202).unwrap();
    assert_eq!(bids.iter().filter(|bid| bid.status == 409).count(), 5);

    scene.crash().await;
    assert_eq!(scene.tab.session.run.prompts.browser_calls, []);
    scene.api.command("claims", claim(winner)).await.ok();
    scene.api.command("claims", claim(winner + 1)).await.refused(409, "already_decided");
    scene.api.command("claims", json!({ "callId": calls[0] })).await.refused(409, "already_decided");

    scene.api.command("tool-progress", json!({ "callId": calls[0], "progress": 0.5 })).await.ok();
    scene.tab.until(|session| session.messages[1].calls()[0].progress == Some(json!(0.5))).await;
    scene
        .api
        .command("tool-results", json!({ "callId": calls[0], "result": { "x": 1 }, "displayText": "Found" }))
        .await
        .ok();
    assert_eq!(results(&scene.conclude("There.").await), [r#"{"x":1}"#]);
    assert_eq!(scene.tab.calls()[0].display_text, "Found");
    scene.finish().await;
}

#[tokio::test]
async fn results_that_come_apart_or_at_once_make_one_follow_up_request() {
    let (mut scene, calls) = offered(TOOLS, 3).await;
    let give = |body| scene.api.command("tool-results", body);
    give(json!({ "callId": calls[0] })).await.refused(422, "invalid_value");
    give(json!({ "callId": calls[0], "result": 1, "error": "no" })).await.refused(422, "invalid_value");
    give(json!({ "callId": calls[2], "error": "denied" })).await.ok();
    give(json!({ "callId": calls[2], "result": "second thoughts" })).await.refused(409, "already_decided");
    let (one, other) = tokio::join!(
        give(json!({ "callId": calls[0], "result": "here" })),
        give(json!({ "callId": calls[1], "result": null }))
    );
    assert_eq!((one.status, other.status), (202, 202));

    assert_eq!(results(&scene.conclude("Done.").await), ["here", "null", "denied"]);
    assert_eq!(scene.tab.call_statuses(), [CallStatus::Completed, CallStatus::Completed, CallStatus::Failed]);
    assert_eq!(scene.model.request_count(), 2);
    scene.finish().await;
}

#[tokio::test]
async fn after_its_deadline_the_model_hears_that_the_outcome_is_unknown_even_across_a_restart() {
    let (mut scene, calls) = offered(&TOOLS.replace("browser = true", "browser = true\ntimeout = \"3s\""), 2).await;
    scene.api.command("claims", json!({ "callId": calls[0] })).await.ok();
    scene.crash().await;
    let results = results(&scene.conclude("No luck.").await);
    assert!(results.iter().all(|result| result.contains("outcome is unknown")) && results.len() == 2);
    scene.api.command("claims", json!({ "callId": calls[1] })).await.refused(409, "already_decided");
    scene
        .api
        .command("tool-results", json!({ "callId": calls[0], "result": "late" }))
        .await
        .refused(409, "already_decided");
    scene.finish().await;
}

#[tokio::test]
async fn a_tab_can_neither_run_a_call_before_its_approval_nor_speak_for_a_server_tool() {
    let mut scene = Scene::new(&TOOLS.replace("browser = true", "browser = true\napproval = true")).await;
    scene.ask("where?").await.call("1", "locate", json!({})).call("2", "slow", json!({})).finish();
    let calls = scene.tab.prompted().await;
    scene.api.command("claims", json!({ "callId": calls[0] })).await.refused(409, "wrong_state");
    scene
        .api
        .command("decisions", json!({ "callId": calls[0], "decision": "edit", "arguments": { "roughly": true } }))
        .await
        .ok();
    let offer = &scene.tab.status(Status::Running).await.run.prompts.browser_calls;
    assert_eq!(json!(offer), json!([{ "callId": calls[0], "name": "locate", "arguments": { "roughly": true } }]));

    let _slow = scene.tools.next().await;
    scene
        .api
        .command("tool-results", json!({ "callId": calls[1], "result": "forged" }))
        .await
        .refused(409, "wrong_state");
    scene.api.command("tool-progress", json!({ "callId": calls[1], "progress": 1 })).await.refused(409, "wrong_state");
    scene.api.command("cancel", json!({})).await.ok();
    scene.api.command("claims", json!({ "callId": calls[0] })).await.refused(409, "already_decided");
    scene.finish().await;
}
