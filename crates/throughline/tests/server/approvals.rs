//! Calls that wait for a person's decision.

use std::time::Duration;

use futures_util::future::join_all;
use throughline::middleware::Approvals;

use crate::support::*;

fn pay(amount: u32) -> Value {
    json!({ "amount": amount })
}

async fn waiting_to_pay(config: &str) -> (Scene, CallId) {
    let mut scene = Scene::new(config).await;
    scene.ask("pay").await.call("1", "pay", pay(500)).finish();
    let call = scene.tab.prompted().await.remove(0);
    (scene, call)
}

#[tokio::test]
async fn a_prompt_is_the_same_after_reloads_a_sleep_and_a_restart() {
    let (mut scene, call) = waiting_to_pay(&format!("idle_timeout = \"0s\"\n{TOOLS}")).await;
    let (waiting, (epoch, _)) = (scene.tab.session.clone(), scene.tab.position.unwrap());
    let expected = json!([{ "callId": call, "name": "pay", "arguments": pay(500), "allowedDecisions": ["approve", "edit", "reject"] }]);
    assert_eq!(json!(waiting.run.prompts.pending_tools), expected);
    for _ in 0..3 {
        scene.reload().await;
        assert_eq!(scene.tab.status(Status::Interrupted).await, &waiting);
    }
    assert!(scene.tab.position.unwrap().0 > epoch);
    scene.crash().await;
    assert_eq!(scene.tab.session, waiting);

    assert_eq!(scene.api.decide(&call, "approve").await.status, 202);
    scene.tools.next().await.respond("paid");
    assert_eq!(
        history(&scene.conclude("Done.").await),
        ["user: pay", "assistant: [pay {\"amount\":500}]", "result: paid"]
    );
    scene.finish().await;
}

#[tokio::test]
async fn one_of_two_approvals_survives_kill_9_and_each_tool_runs_once_on_every_format() {
    for provider in Provider::ALL {
        let mut scene = Scene::with(TOOLS, provider, Transport::Sse).await;
        scene.ask("pay both").await.thinking("hm").call("1", "pay", pay(1)).call("2", "pay", pay(2)).finish();
        let calls = scene.tab.prompted().await;
        scene.api.decide(&calls[0], "approve").await.ok();

        scene.crash().await;
        let prompts = &scene.tab.session.run.prompts;
        assert_eq!((&prompts.decisions[0].call_id, &prompts.pending_tools[0].call_id), (&calls[0], &calls[1]));
        assert_eq!((prompts.pending_tools.len(), scene.tools.hit_count()), (1, 0));
        scene.api.decide(&calls[0], "approve").await.refused(409, "already_decided");
        scene.api.decide(&calls[1], "approve").await.ok();

        let [one, two] = scene.tools.several().await;
        two.respond("paid 2");
        one.respond("paid 1");
        let follow_up = scene.conclude("Both paid.").await;
        assert_eq!(results(&follow_up), ["paid 1", "paid 2"]);
        assert_eq!((scene.tools.hit_count(), scene.model.request_count()), (2, 2));
        scene.finish().await;
    }
}

#[tokio::test]
async fn a_rejection_holds_though_the_tool_is_no_longer_gated() {
    let (mut scene, call) = waiting_to_pay(TOOLS).await;
    scene.reconfigure(&TOOLS.replace("approval = true", ""));
    scene.crash().await;
    scene.api.command("decisions", json!({ "callId": call, "decision": "reject", "reason": "too dear" })).await.ok();
    assert_contains(&results(&scene.conclude("Fine.").await)[0], "too dear");
    assert_eq!((scene.tab.call_statuses(), scene.tools.hit_count()), (vec![CallStatus::Rejected], 0));
    scene.finish().await;
}

#[tokio::test]
async fn answers_in_reverse_order_land_on_their_own_calls_and_resume_the_run_once() {
    let mut scene = Scene::new(TOOLS).await;
    let mut reply = scene.ask("go").await;
    reply.call("1", "pay", pay(1)).call("2", "pay", pay(2)).call("3", "ask_user", json!({ "question": "Why?" }));
    reply.call("4", "fast", json!({})).finish();
    let calls = scene.tab.prompted().await;

    scene.api.command("answers", json!({ "callId": calls[2], "text": "because" })).await.ok();
    let left = scene.tab.status(Status::Interrupted).await.run.prompts.clone();
    assert_eq!((left.pending_tools.len(), left.pending_question, left.answers.len()), (2, None, 1));
    scene.api.decide(&calls[1], "reject").await.ok();
    assert_eq!(scene.tab.status(Status::Interrupted).await.run.prompts.pending_tools[0].call_id, calls[0]);
    use CallStatus::*;
    assert_eq!(
        (scene.tab.call_statuses(), scene.tools.hit_count()),
        (vec![Interrupted, Rejected, Completed, Identified], 0)
    );

    scene.api.decide(&calls[0], "approve").await.ok();
    let [fast, paid] = scene.tools.several().await;
    assert_eq!(paid.body["arguments"], pay(1));
    fast.respond("quick");
    paid.respond("paid");
    let results = results(&scene.conclude("Done.").await);
    assert_eq!(results, ["paid", "The user rejected this call, so it did not run.", r#"{"text":"because"}"#, "quick"]);
    assert_eq!(scene.model.request_count(), 2);
    scene.finish().await;
}

#[tokio::test]
async fn typing_instead_of_deciding_closes_the_call_as_not_run() {
    let (mut scene, call) = waiting_to_pay(TOOLS).await;
    scene.api.send(json!({ "content": "wait", "whenBusy": "reject" })).await.refused(409, "busy");
    scene.api.say("never mind").await;
    scene.api.decide(&call, "approve").await.refused(409, "already_decided");
    assert_eq!(scene.tab.status(Status::Cancelled).await.run.prompts, Prompts::default());

    let history = history(&scene.conclude("Fine.").await);
    assert_contains(&history[2], "did not run");
    assert_eq!((history[3].as_str(), scene.tools.hit_count()), ("user: never mind", 0));
    scene.finish().await;
}

#[tokio::test]
async fn a_message_that_was_queued_before_the_prompt_keeps_waiting() {
    let mut scene = Scene::new(TOOLS).await;
    let mut reply = scene.ask("pay").await;
    scene.api.say("and then").await;
    reply.call("1", "pay", pay(1)).finish();
    let calls = scene.tab.prompted().await;
    scene.crash().await;
    assert_eq!((scene.tab.session.run.status, scene.tab.session.queued.len()), (Status::Interrupted, 1));

    scene.api.command("cancel", json!({})).await.ok();
    assert_eq!(history(&scene.conclude("Next.").await).last().unwrap(), "user: and then");
    scene.api.decide(&calls[0], "approve").await.refused(409, "already_decided");
    scene.finish().await;
}

#[tokio::test]
async fn an_invalid_decision_is_refused_and_the_card_stays() {
    let (mut scene, call) = waiting_to_pay(TOOLS).await;
    scene.api.send(json!({ "conversationId": "b", "content": "hi" })).await.ok();
    let _other = scene.model.next().await;
    let (api, approval) = (&scene.api, json!({ "callId": call, "decision": "approve" }));
    api.decide(&"call_unknown".into(), "approve").await.refused(404, "unknown_call");
    api.decide(&"1".into(), "approve").await.refused(404, "unknown_call");
    api.post("/conversations/b/decisions", approval.clone()).await.refused(404, "unknown_call");
    api.send(json!({ "content": "approved", "decisions": [approval] })).await.refused(422, "invalid_value");
    api.command("answers", json!({ "callId": call, "text": "yes" })).await.refused(409, "wrong_state");
    api.command("tool-results", json!({ "callId": call, "result": "paid" })).await.refused(409, "wrong_state");
    for (decision, arguments, cause) in [
        ("maybe", Value::Null, "`approve`"),
        ("edit", Value::Null, "`arguments`"),
        ("edit", json!("x"), "`arguments`"),
        ("edit", json!({ "amount": "x" }), "at /amount"),
        ("edit", json!({}), "required"),
        ("approve", pay(1), "only with `edit`"),
    ] {
        let reply =
            api.command("decisions", json!({ "callId": call, "decision": decision, "arguments": arguments })).await;
        assert_contains(&reply.refused(422, "invalid_value"), cause);
    }
    assert_eq!((api.snapshot().await, scene.tools.hit_count()), (scene.tab.session.clone(), 0));

    api.command("decisions", json!({ "callId": call, "decision": "edit", "arguments": pay(50) })).await.ok();
    let hit = scene.tools.next().await;
    assert_eq!(hit.body["arguments"], pay(50));
    hit.respond("paid");
    assert_contains(&results(&scene.conclude("Paid 50.").await)[0], "edited the arguments to {\"amount\":50}");
    let edited = json!(scene.tab.calls()[0]);
    assert_eq!((&edited["arguments"], &edited["originalArguments"]), (&pay(50), &pay(500)));
    scene.finish().await;
}

#[tokio::test]
async fn only_the_allowed_decisions_are_taken() {
    let (scene, call) = waiting_to_pay(&TOOLS.replace("approval = true", "approval = [\"approve\", \"Reject\"]")).await;
    assert_eq!(
        scene.tab.session.run.prompts.pending_tools[0].allowed_decisions,
        [DecisionKind::Approve, DecisionKind::Reject]
    );
    let edit = json!({ "callId": call, "decision": "edit", "arguments": pay(1) });
    assert_contains(&scene.api.command("decisions", edit).await.refused(422, "invalid_value"), "allowedDecisions");
    scene.finish().await;
}

#[tokio::test]
async fn of_tabs_that_decide_at_once_one_wins() {
    let (mut scene, call) = waiting_to_pay(TOOLS).await;
    let mut statuses = Vec::from_iter(
        join_all((0..8).map(|_| scene.api.decide(&call, "approve"))).await.iter().map(|reply| reply.status),
    );
    statuses.sort();
    assert_eq!(statuses, [202, 409, 409, 409, 409, 409, 409, 409]);
    scene.tools.next().await.respond("paid");
    scene.conclude("Done.").await;
    assert_eq!(scene.tools.hit_count(), 1);
    scene.finish().await;
}

#[tokio::test]
async fn an_approval_never_covers_a_later_call_with_the_same_provider_id() {
    for provider in Provider::ALL {
        let mut scene = Scene::with(TOOLS, provider, Transport::Sse).await;
        scene.api.say("pay thrice").await;
        let mut earlier = Vec::new();
        for round in 0..3 {
            scene.model.next().await.call("call_0", "pay", pay(round)).finish();
            let call = scene.tab.prompted().await.remove(0);
            for old in &earlier {
                scene.api.decide(old, "approve").await.refused(409, "already_decided");
            }
            assert_eq!(scene.tools.hit_count(), earlier.len());
            scene.api.decide(&call, "approve").await.ok();
            scene.tools.next().await.respond(format!("paid {round}"));
            earlier.push(call);
        }
        assert_eq!(results(&scene.conclude("Done.").await), ["paid 0", "paid 1", "paid 2"]);
        scene.finish().await;
    }
}

#[tokio::test]
async fn a_schema_in_the_config_decides_which_calls_need_approval() {
    let when = "approval_when = { properties = { amount = { exclusiveMinimum = 100 } } }";
    let mut scene = Scene::new(&TOOLS.replace("approval = true", when)).await;
    scene.ask("pay").await.call("1", "pay", pay(100)).finish();
    scene.tools.next().await.respond("paid");
    scene.model.next().await.call("2", "pay", pay(101)).finish();
    scene.tab.prompted().await;
    assert_eq!(scene.tools.hit_count(), 1);
    scene.finish().await;
}

#[tokio::test]
async fn a_conversation_that_waits_for_a_person_leaves_memory_and_a_decision_wakes_it() {
    let tool = Tool::with_schema("pay", "", json!({ "type": "object" }), async |_, _| Ok("paid"));
    let approvals = Approvals::new().when("pay", [DecisionKind::Approve], |arguments| arguments["amount"] == 500);
    let agent = |agent: Agent| agent.tool(tool).middleware(approvals);
    let mut scene = Scene::tuned(agent, |runtime| runtime.idle_timeout(Duration::from_millis(10))).await;
    scene.ask("pay").await.call("1", "pay", pay(5)).call("2", "pay", pay(500)).finish();
    let calls = scene.tab.prompted().await;
    scene.until_asleep().await;

    scene.api.decide(&calls[0], "approve").await.refused(409, "already_decided");
    scene.api.decide(&calls[1], "approve").await.ok();
    assert_eq!(results(&scene.conclude("Done.").await), ["paid", "paid"]);
    scene.finish().await;
}

#[tokio::test]
async fn a_rule_for_a_tool_that_does_not_exist_keeps_the_agent_from_starting() {
    let model = StandIn::start(Provider::OpenAi).await.settings().connect().unwrap();
    let agent = Agent::new(model).middleware(Approvals::new().always("pya", DecisionKind::ALL));
    assert_contains(&agent.check().unwrap_err().to_string(), "no tool named `pya`");
}
