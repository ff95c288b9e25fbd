//! `write_todos`.

use crate::support::*;

#[tokio::test]
async fn the_list_is_published_whole_survives_a_restart_and_is_left_alone_by_a_malformed_one() {
    let mut scene = Scene::new("[agents.default]\nmiddleware = [\"todos\"]").await;
    let todo = |id: &str, status: &str| json!({ "id": id, "content": "Pack", "status": status });
    let list = json!([todo("1", "completed"), todo("2", "in_progress")]);
    scene.ask("plan").await.call("1", "write_todos", json!({ "todos": list })).finish();
    assert_eq!(results(&scene.conclude("Planned.").await), ["The list is saved: 1 of 2 completed."]);
    assert!(scene.tab.events.iter().any(|event| json!(event)["todos"] == list && event.event.kind() == "todos"));

    let mut reply = scene.ask("spoil it").await;
    let blank = json!({ "id": "1", "content": " ", "status": "pending" });
    let malformed = [
        json!("all"),
        json!([todo("1", "someday")]),
        json!([todo("1", "pending"), todo("1", "pending")]),
        json!([blank]),
    ];
    for (id, todos) in malformed.into_iter().enumerate() {
        reply.call(&format!("bad{id}"), "write_todos", json!({ "todos": todos }));
    }
    reply.finish();
    scene.conclude("Oops.").await;
    assert_eq!(scene.tab.call_statuses(), [CallStatus::Failed; 4]);

    for turn in 0..30 {
        scene.turn("more", &turn.to_string()).await;
    }
    scene.crash().await;
    assert_eq!(json!(scene.tab.session.todos), list);
    scene.finish().await;
}
