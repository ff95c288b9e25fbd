//! Messages that are sent while a run is in progress.

use crate::support::*;

fn queued(session: &Session) -> Vec<&str> {
    session.queued.iter().map(|queued| &*queued.message.content).collect()
}

#[tokio::test]
async fn queued_messages_show_in_every_tab_and_are_answered_in_order_one_at_a_time() {
    let mut scene = Scene::new("").await;
    let mut first = scene.ask("A").await;
    scene.api.say("B").await;
    scene.api.say("C").await;
    scene.tab.until(|session| queued(session) == ["B", "C"]).await;
    assert_eq!(queued(&Tab::load(&scene.api, Transport::WebSocket).await.session), ["B", "C"]);
    assert_eq!(scene.model.request_count(), 1);

    first.text("a").finish();
    scene.api.say("D").await;
    for (answered, (message, reply)) in [("B", "b"), ("C", "c"), ("D", "d")].into_iter().enumerate() {
        let history = history(&scene.conclude(reply).await);
        assert_eq!((history.len(), history.last().unwrap()), (2 * answered + 3, &format!("user: {message}")));
    }
    assert_eq!(texts(&scene.tab.session.messages), ["A", "a", "B", "b", "C", "c", "D", "d"]);
    scene.finish().await;
}

#[tokio::test]
async fn stop_ends_one_run_and_withdraws_only_the_queued_run_that_it_names() {
    let mut scene = Scene::new("").await;
    let _first = scene.ask("A").await;
    let withdrawn = scene.api.say("B").await;
    scene.api.say("C").await;
    scene.api.command("cancel", json!({ "runId": withdrawn })).await.ok();
    assert_eq!(queued(&scene.api.snapshot().await), ["C"]);

    scene.api.command("cancel", json!({})).await.ok();
    scene.tab.status(Status::Cancelled).await;
    assert_eq!(history(&scene.conclude("c").await), ["user: A", "user: C"]);
    scene.finish().await;
}

#[tokio::test]
async fn interrupt_stops_the_run_but_does_not_jump_the_queue() {
    let mut scene = Scene::new("").await;
    let mut first = scene.ask("A").await;
    first.text("half");
    scene.tab.shows("half").await;
    scene.api.say("B").await;
    scene.api.send(json!({ "content": "C", "whenBusy": "interrupt" })).await.ok();
    soon(first.closed()).await;
    scene.tab.status(Status::Cancelled).await;
    scene.conclude("b").await;
    scene.conclude("c").await;
    assert_eq!(texts(&scene.tab.session.messages), ["A", "half", "B", "b", "C", "c"]);
    scene.finish().await;
}

#[tokio::test]
async fn reject_refuses_while_busy_and_leaves_its_message_id_free() {
    let mut scene = Scene::new("").await;
    let message = json!({ "content": "B", "messageId": "b", "whenBusy": "reject" });
    scene.api.say("A").await;
    scene.api.send(message.clone()).await.refused(409, "busy");
    scene.conclude("a").await;
    scene.api.send(message).await.ok();
    scene.conclude("b").await;
    scene.finish().await;
}

#[tokio::test]
async fn the_queue_goes_on_after_a_run_fails() {
    let mut scene = Scene::new("").await;
    let mut first = scene.ask("A").await;
    scene.api.say("B").await;
    first.refuse(400, "{}");
    scene.tab.status(Status::Error).await;
    scene.conclude("b").await;
    assert_eq!(scene.tab.session.run.error, None);
    scene.finish().await;
}

#[tokio::test]
async fn a_tab_that_missed_seven_turns_loses_none_by_sending() {
    let mut scene = Scene::new("").await;
    for turn in 0..7 {
        scene.turn(&format!("q{turn}"), &format!("a{turn}")).await;
    }
    scene.tab = Tab::open(&scene.api, Transport::Sse).await;
    assert_eq!(history(&scene.ask("late").await).len(), 15);
}
