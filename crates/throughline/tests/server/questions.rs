//! `ask_user`.

use crate::support::*;

fn question(kind: &str, allow_other: bool) -> Value {
    let options = json!([{ "value": "red", "label": "Red" }, { "value": "blue" }]);
    json!({ "question": "Colour?", "kind": kind, "options": options, "allowOther": allow_other })
}

async fn answer(api: &Api, call: &CallId, mut answer: Value) -> Reply {
    answer["callId"] = json!(call);
    api.command("answers", answer).await
}

#[tokio::test]
async fn several_questions_are_answered_in_any_order_across_a_restart() {
    let mut scene = Scene::new(TOOLS).await;
    let mut reply = scene.ask("ask me").await;
    assert_contains(&reply.request.system, "ask_user");
    for (id, kind) in [("1", "single_select"), ("2", "multi_select"), ("3", "freeform"), ("4", "single_select")] {
        reply.call(id, "ask_user", question(kind, id == "2"));
    }
    reply.finish();
    let calls = scene.tab.prompted().await;
    let prompts = json!(scene.tab.session.run.prompts);
    let options = json!([{ "value": "red", "label": "Red" }, { "value": "blue", "label": "blue" }]);
    let first = json!({ "callId": calls[0], "question": "Colour?", "kind": "single_select", "options": options, "allowOther": false });
    assert_eq!((&prompts["pendingQuestion"], &prompts["remainingQuestions"][1]["options"]), (&first, &json!([])));

    answer(&scene.api, &calls[2], json!({ "text": "teal" })).await.ok();
    answer(&scene.api, &calls[0], json!({ "selected": ["red"] })).await.ok();
    scene.crash().await;
    let left = &scene.tab.session.run.prompts;
    assert_eq!(
        (&left.pending_question.as_ref().unwrap().call_id, left.remaining_questions.len(), left.answers.len()),
        (&calls[1], 1, 2)
    );
    answer(&scene.api, &calls[0], json!({ "selected": ["blue"] })).await.refused(409, "already_decided");
    answer(&scene.api, &calls[3], json!({ "skip": true })).await.ok();
    assert_eq!(scene.model.request_count(), 1);

    answer(&scene.api, &calls[1], json!({ "selected": ["blue", "red"], "text": "gold" })).await.ok();
    let expected = [
        r#"{"selected":["red"]}"#,
        r#"{"selected":["blue","red"],"text":"gold"}"#,
        r#"{"text":"teal"}"#,
        r#"{"skipped":true}"#,
    ];
    assert_eq!(results(&scene.conclude("Thanks.").await), expected);
    scene.finish().await;
}

#[tokio::test]
async fn an_invalid_answer_gets_422_and_the_question_stays() {
    let mut scene = Scene::new(TOOLS).await;
    let mut reply = scene.ask("ask me").await;
    ["single_select", "multi_select", "freeform"]
        .iter()
        .fold(&mut reply, |reply, kind| reply.call(kind, "ask_user", question(kind, false)))
        .finish();
    let calls = scene.tab.prompted().await;
    for (call, given) in [
        (0, json!({})),
        (0, json!({ "selected": [] })),
        (0, json!({ "selected": "red" })),
        (0, json!({ "selected": ["Red"] })),
        (0, json!({ "selected": ["red", "blue"] })),
        (0, json!({ "text": "green" })),
        (0, json!({ "selected": ["red"], "skip": true })),
        (0, json!({ "skip": false })),
        (1, json!({ "selected": ["red", "red"] })),
        (1, json!({ "selected": ["red", "green"] })),
        (2, json!({ "text": " " })),
        (2, json!({ "selected": ["red"] })),
        (2, json!({ "text": "teal", "data": 1 })),
    ] {
        answer(&scene.api, &calls[call], given).await.refused(422, "invalid_value");
    }
    answer(&scene.api, &calls[2], json!({ "text": "x".repeat(300_000) })).await.refused(413, "too_large");
    scene.api.decide(&calls[0], "approve").await.refused(409, "wrong_state");
    assert_eq!(scene.api.snapshot().await, scene.tab.session);
    scene.finish().await;
}

#[tokio::test]
async fn a_question_that_could_not_be_answered_goes_back_to_the_model() {
    let mut scene = Scene::new(TOOLS).await;
    let mut reply = scene.ask("ask me").await;
    reply.call("1", "ask_user", json!({ "question": "Which?", "kind": "single_select" }));
    reply.call("2", "ask_user", json!({ "question": "Which?", "options": [{ "value": "a" }, { "value": "a" }] }));
    reply.call("3", "ask_user", json!({ "question": " " })).finish();
    for (result, cause) in
        results(&scene.conclude("Sorry.").await).iter().zip(["needs `options`", "same `value`", "blank"])
    {
        assert_contains(result, cause);
    }
    assert_eq!(scene.tab.call_statuses(), [CallStatus::Failed; 3]);
    scene.finish().await;
}

#[tokio::test]
async fn a_message_in_place_of_an_answer_lets_an_executing_sibling_finish() {
    let mut scene = Scene::new(TOOLS).await;
    scene.ask("go").await.call("1", "slow", json!({})).call("2", "ask_user", question("freeform", false)).finish();
    scene.tab.prompted().await;
    let slow = scene.tools.next().await;
    scene.api.say("forget it").await;
    assert_eq!(scene.tab.status(Status::Running).await.queued.len(), 1);

    slow.respond("finished anyway");
    let history = history(&scene.conclude("Forgotten.").await);
    assert_eq!((history[2].as_str(), history[4].as_str()), ("result: finished anyway", "user: forget it"));
    assert_eq!(scene.model.request_count(), 2);
    scene.finish().await;
}
