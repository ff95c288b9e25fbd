//! Crashes, shutdowns, repeated sends and deletion.

use futures_util::future::join_all;
use reqwest::Method;

use crate::support::*;

#[tokio::test]
async fn a_run_cut_by_kill_9_goes_on_unasked_with_no_spliced_text() {
    let mut scene = Scene::new("").await;
    let run = scene.api.say("hi").await;
    scene.api.say("and then").await;
    let mut first = scene.model.next().await;
    first.text("abc");
    scene.tab.shows("abc").await;

    scene.server.kill().await;
    scene.start_unwatched().await;
    let mut second = scene.model.next().await;
    assert_eq!(history(&second), ["user: hi"]);

    scene.reload().await;
    let session = &scene.tab.session;
    assert_eq!((session.run.run_id.as_deref(), &session.streaming, session.queued.len()), (Some(&*run), &None, 1));
    second.text("whole").finish();
    scene.conclude("next").await;
    assert_eq!(texts(&scene.tab.session.messages), ["hi", "whole", "and then", "next"]);
    scene.finish().await;
}

#[tokio::test]
async fn a_repeated_send_is_one_message_and_one_request_even_after_a_restart() {
    let mut scene = Scene::new("").await;
    let message = json!({ "content": "hi", "messageId": "m1", "whenBusy": "reject" });
    let answers = join_all((0..8).map(|_| scene.api.send(message.clone()))).await;
    let first = answers[0].body.clone();
    assert!(answers.into_iter().all(|answer| answer.ok() == first));
    scene.conclude("hello").await;

    scene.crash().await;
    assert_eq!(scene.api.send(message).await.ok(), first);
    assert_eq!(scene.api.post("/messages", json!({ "content": "hi", "messageId": "m1" })).await.ok(), first);
    assert_eq!((scene.api.snapshot().await.messages.len(), scene.model.request_count()), (2, 1));
    scene.finish().await;
}

#[tokio::test]
async fn a_send_that_names_no_conversation_can_be_repeated_too() {
    let scene = Scene::new("").await;
    let message = json!({ "content": "hi", "messageId": "m1" });
    let (one, other) =
        tokio::join!(scene.api.post("/messages", message.clone()), scene.api.post("/messages", message.clone()));
    let theirs = scene.api.as_user("bob").post("/messages", message).await.ok();
    assert_eq!(one.ok(), other.body);
    assert_ne!(theirs["conversationId"], other.body["conversationId"]);
    assert_eq!(scene.api.get("/conversations").await.ok()["conversations"].as_array().unwrap().len(), 1);
}

#[tokio::test]
async fn a_message_id_cannot_be_used_for_another_message() {
    let mut scene = Scene::new("").await;
    scene.api.send(json!({ "content": "hi", "messageId": "m1" })).await.ok();
    scene.conclude("hello").await;
    for other in [
        json!({ "content": "bye", "messageId": "m1" }),
        json!({ "content": "hi", "messageId": "m1", "conversationId": "b" }),
        json!({ "content": "hello", "messageId": scene.tab.session.messages[1].id }),
    ] {
        scene.api.send(other).await.refused(409, "message_id_reused");
    }
    scene.api.get("/conversations/b").await.refused(404, "unknown_conversation");
    scene.finish().await;
}

#[tokio::test]
async fn on_sigterm_a_short_run_finishes_and_a_long_one_goes_on_after_the_restart() {
    let mut scene = Scene::new("shutdown_grace = \"2s\"").await.kept_to_one_node(Transport::WebSocket).await;
    let mut long = scene.ask("long").await;
    long.text("so far");
    scene.api.send(json!({ "conversationId": "b", "content": "short" })).await.ok();
    let (mut short, mut socket) = (scene.model.next().await, browser_socket(&scene.api).await);

    scene.server.terminate().await;
    eventually(async || Reply::of(scene.api.anonymous(Method::GET, "/readyz")).await.status == 503).await;
    scene.api.send(json!({ "conversationId": "c", "content": "late" })).await.refused(503, "unavailable");
    short.text("done").finish();
    assert_eq!(close_code(&mut socket).await, 1001);
    scene.tab.closed().await;
    assert_eq!(scene.tab.session.run.status, Status::Running);
    assert!(scene.server.exited_cleanly().await);

    scene.start_again().await;
    assert_eq!(history(&scene.conclude("whole").await), ["user: long"]);
    assert_eq!(scene.api.get("/conversations/b").await.ok()["messages"][1]["content"], "done");
    scene.finish().await;
}

#[tokio::test]
async fn a_shutdown_waits_for_an_executing_tool_and_keeps_its_result() {
    let mut scene =
        Scene::new(&format!("shutdown_grace = \"2s\"\n{TOOLS}")).await.kept_to_one_node(Transport::Sse).await;
    scene.ask("go").await.call("1", "slow", json!({})).finish();
    let slow = scene.tools.next().await;
    scene.server.terminate().await;
    eventually(async || scene.api.get("/conversations/a").await.status == 503).await;
    slow.respond("made it");
    assert!(scene.server.exited_cleanly().await);
    assert_eq!(scene.model.request_count(), 1);

    scene.start_again().await;
    assert_eq!(results(&scene.conclude("Done.").await), ["made it"]);
    scene.finish().await;
}

#[tokio::test]
async fn a_conversation_deleted_during_a_run_leaves_no_row_and_its_id_starts_afresh() {
    let mut scene = Scene::new("").await;
    let mut reply = scene.ask("hi").await;
    scene.api.say("queued").await;
    scene.api.rename("a", "A title").await.ok();
    reply.text("abc");
    scene.tab.shows("abc").await;

    assert_eq!(scene.api.delete("a").await.status, 204);
    soon(reply.closed()).await;
    while scene.tab.next().await != Some(&Event::ConversationDeleted) {}
    scene.api.get("/conversations/a").await.refused(404, "unknown_conversation");
    for table in ["conversations", "records", "slots", "message_ids"] {
        // In a cluster, the row that names its owner goes a moment later.
        eventually(async || scene.sql(&format!("SELECT count(*) FROM {table}")).await == "0").await;
    }

    let (epoch, _) = scene.tab.position.unwrap();
    scene.api.say("anew").await;
    assert_eq!(history(&scene.conclude("hello").await), ["user: anew"]);
    assert!(scene.tab.position.unwrap().0 > epoch && scene.tab.session.title.is_none());
    scene.finish().await;
}

#[tokio::test]
async fn while_the_database_is_locked_commands_get_503_and_a_finished_reply_is_not_lost() {
    let mut scene = Scene::on_sqlite("").await;
    let (mut reply, intruder) = (scene.ask("hi").await, scene.database());
    intruder.execute_batch("BEGIN IMMEDIATE").unwrap();
    reply.text("hello").finish();
    scene.tab.shows("hello").await;
    scene.api.send(json!({ "content": "refused" })).await.refused(503, "unavailable");

    drop(intruder);
    assert_eq!(texts(&scene.tab.status(Status::Idle).await.messages), ["hi", "hello"]);
    assert_eq!(scene.model.request_count(), 1);
    scene.finish().await;
}

/// A limit on the size of its files fails the server's writes as a full disk does, and needs no privileges.
#[cfg(target_os = "linux")]
#[tokio::test]
async fn while_the_disk_is_full_commands_get_503_and_nothing_acknowledged_is_lost() {
    let mut scene = Scene::on_sqlite("").await;
    scene.server.kill().await;
    let mut shell = tokio::process::Command::new("sh");
    shell.args(["-c", r#"trap '' XFSZ; exec "$0" "$@""#, env!("CARGO_BIN_EXE_throughline")]).kill_on_drop(true);
    shell.current_dir(&scene.directory).env("MODEL", scene.model.base_url());
    scene.server = Nodes(vec![Process::start(&mut shell).await]);
    scene.api = scene.api.at(scene.server.addresses());
    scene.tab = Tab::open(&scene.api, Transport::Sse).await;
    let (server, journal) = (scene.server.0[0].id(), scene.directory.path().join(".throughline/throughline.db-wal"));
    let limit_files = |bytes| {
        rlimit::prlimit(server.cast_signed(), rlimit::Resource::FSIZE, Some((bytes, rlimit::INFINITY)), None).unwrap();
    };

    // First a commit is cut off in the middle. Then nothing can be written, not even the log.
    for has_some_room in [true, false] {
        let mut reply = scene.ask("hi").await;
        limit_files(if has_some_room { journal.metadata().unwrap().len() + 1000 } else { 0 });
        scene.api.send(json!({ "content": "refused" })).await.refused(503, "unavailable");
        reply.text("hello").finish();
        scene.tab.shows("hello").await;
        scene.api.rename("a", "Refused").await.refused(503, "unavailable");
        assert_eq!(scene.api.get("/conversations").await.ok()["conversations"][0]["status"], "running");
        limit_files(rlimit::INFINITY);
        scene.tab.status(Status::Idle).await;
    }
    scene.crash().await;
    assert_eq!(texts(&scene.tab.session.messages), ["hi", "hello", "hi", "hello"]);
    assert_eq!((&scene.tab.session.title, scene.model.request_count()), (&None, 2));
    scene.finish().await;
}

#[tokio::test]
async fn a_run_whose_agent_is_gone_after_a_restart_ends_with_an_error() {
    let mut scene = Scene::new("[agents.default]\n[agents.sales]\npublic = true").await;
    scene.api.send(json!({ "content": "hi", "agent": "sales" })).await.ok();
    let _unanswered = scene.model.next().await;
    scene.reconfigure("");
    scene.crash().await;
    let session = scene.tab.until(|session| session.run.status == Status::Error).await;
    assert_eq!(session.run.error.as_ref().unwrap().code, "unknown_agent");
    scene.finish().await;
}

#[tokio::test]
async fn a_call_that_has_not_begun_at_sigterm_waits_for_the_restart() {
    let mut scene =
        Scene::new(&format!("shutdown_grace = \"2s\"\n{TOOLS}")).await.kept_to_one_node(Transport::Sse).await;
    let mut reply = scene.ask("go").await;
    scene.server.terminate().await;
    eventually(async || Reply::of(scene.api.anonymous(Method::GET, "/readyz")).await.status == 503).await;
    reply.call("1", "slow", json!({})).call("2", "ask_user", json!({ "question": "Why?" })).finish();
    let calls = scene.tab.prompted().await;
    assert!(scene.server.exited_cleanly().await);
    assert_eq!(scene.tools.hit_count(), 0);

    scene.start_again().await;
    scene.tools.next().await.respond("ran whole");
    scene.api.command("answers", json!({ "callId": calls[1], "skip": true })).await.ok();
    assert_eq!(results(&scene.conclude("Done.").await)[0], "ran whole");
    scene.finish().await;
}

#[tokio::test]
async fn stop_does_not_void_a_result_that_waits_for_the_database() {
    let mut scene = Scene::on_sqlite(TOOLS).await;
    scene.ask("go").await.call("1", "fast", json!({})).finish();
    let (hit, intruder) = (scene.tools.next().await, scene.database());
    intruder.execute_batch("BEGIN IMMEDIATE").unwrap();
    hit.respond("charged");
    eventually(async || scene.log().contains("the store failed")).await;
    drop(intruder);
    scene.api.command("cancel", json!({})).await.ok();
    assert_eq!(&*scene.tab.status(Status::Cancelled).await.messages[2].content, "charged");
}

#[tokio::test]
async fn a_send_cannot_take_the_id_of_the_reply_in_progress() {
    let mut scene = Scene::new("").await;
    let mut reply = scene.ask("hi").await;
    reply.text("hel");
    let id = scene.tab.shows("hel").await.streaming.as_ref().unwrap().stream_id.clone();
    scene.api.send(json!({ "content": "mine", "messageId": id })).await.refused(409, "message_id_reused");
    reply.text("lo").finish();
    scene.tab.status(Status::Idle).await;
    scene.finish().await;
}

#[tokio::test]
async fn a_conversation_that_cannot_be_read_says_so_and_can_be_deleted() {
    let mut scene = Scene::on_sqlite("").await;
    let _unanswered = scene.ask("hi").await;
    scene.server.kill().await;
    scene.database().execute("UPDATE records SET body = 'private words'", []).unwrap();
    scene.start_unwatched().await;

    assert_contains(&scene.api.get("/conversations/a").await.refused(503, "unavailable"), "cannot be read");
    scene.api.delete("a").await.ok();
    scene.api.get("/conversations/a").await.refused(404, "unknown_conversation");
    assert!(!scene.log().contains("private words"));
}
