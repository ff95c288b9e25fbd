//! Editing, regenerating and stepping between versions.

use std::sync::Arc;

use crate::{paging::whole, support::*};

fn id_of(scene: &Scene, text: &str) -> MessageId {
    scene.tab.session.messages.iter().find(|message| &*message.content == text).unwrap().id.clone()
}

fn versions(messages: &[Arc<Message>]) -> Vec<Vec<MessageId>> {
    messages.iter().map(|message| message.versions.clone().unwrap_or_default()).collect()
}

async fn edit(api: &Api, replaces: &MessageId, content: &str) -> Reply {
    api.send(json!({ "content": content, "replaces": replaces })).await
}

async fn regenerate(api: &Api, id: &MessageId) -> Reply {
    api.command("retry", json!({ "messageId": id })).await
}

async fn select(api: &Api, id: &MessageId) -> Reply {
    api.command("versions", json!({ "messageId": id })).await
}

/// Selects a version, and waits until the tab shows the branch that ends with `last`.
async fn step_to<'a>(scene: &'a mut Scene, id: &MessageId, last: &str) -> &'a Session {
    assert_eq!(select(&scene.api, id).await.status, 202);
    while !matches!(scene.tab.next().await.unwrap(), Event::Snapshot(shown) if texts(&shown.messages).ends_with(&[last]))
    {
    }
    &scene.tab.session
}

async fn two_turns(config: &str) -> Scene {
    let mut scene = Scene::new(config).await;
    scene.turn("one", "1").await;
    scene.turn("two", "2").await;
    scene
}

#[tokio::test]
async fn an_edit_goes_on_from_before_its_message_and_each_branch_is_kept_as_it_was_left() {
    let mut scene = two_turns("").await;
    let mut other = Tab::load(&scene.api, Transport::WebSocket).await;
    let (one, two) = (id_of(&scene, "one"), id_of(&scene, "two"));
    edit(&scene.api, &two, "dos").await.ok();
    assert_eq!(history(&scene.conclude("2b").await), ["user: one", "assistant: 1", "user: dos"]);
    let dos = id_of(&scene, "dos");
    scene.turn("three", "3").await;

    let seen = scene.tab.events.len();
    let repeatable = json!({ "content": "uno", "replaces": one, "messageId": "uno" });
    let accepted = scene.api.send(repeatable.clone()).await.ok();
    assert_eq!(history(&scene.conclude("1b").await), ["user: uno"]);
    let mut told = scene.tab.event_types().split_off(seen);
    told.dedup();
    assert_eq!(told[..4], ["message_removed", "snapshot", "message_saved", "status_changed"]);
    let shown = other.until(|session| texts(&session.messages) == ["uno", "1b"]).await;
    assert_eq!(versions(&shown.messages), [vec![one.clone(), "uno".into()], vec![]]);

    scene.crash().await;
    let shown = step_to(&mut scene, &one, "3").await;
    assert_eq!(texts(&shown.messages), ["one", "1", "dos", "2b", "three", "3"]);
    let forks = [vec![one.clone(), "uno".into()], vec![], vec![two.clone(), dos], vec![]];
    assert_eq!(versions(&shown.messages)[..4], forks);
    assert_eq!(versions(&step_to(&mut scene, &two, "2").await.messages), forks);
    step_to(&mut scene, &"uno".into(), "1b").await;
    scene.crash().await;
    assert_eq!(texts(&step_to(&mut scene, &one, "2").await.messages), ["one", "1", "two", "2"]);

    // Neither a repeat of the edit nor the version that is shown changes anything.
    let position = scene.api.get("/conversations/a").await.ok()["seq"].clone();
    assert_eq!(scene.api.send(repeatable).await.ok(), accepted);
    select(&scene.api, &one).await.ok();
    assert_eq!((&scene.api.get("/conversations/a").await.ok()["seq"], scene.model.request_count()), (&position, 5));
    scene.finish().await;
}

#[tokio::test]
async fn any_reply_can_be_written_again_even_across_a_crash_and_the_old_one_stays() {
    let mut scene = two_turns("").await;
    let (first, second) = (id_of(&scene, "1"), id_of(&scene, "2"));
    let seen = scene.tab.events.len();
    scene.api.command("retry", json!({})).await.ok();
    scene.model.next().await.text("2b").usage(7, 3).finish();
    let spent = scene.tab.status(Status::Idle).await.usage;
    assert_eq!(scene.tab.event_types()[seen..][..2], ["message_removed", "status_changed"]);
    let seconds = vec![second.clone(), id_of(&scene, "2b")];
    assert_eq!(versions(&scene.tab.session.messages)[3], seconds);

    regenerate(&scene.api, &first).await.ok();
    let _cut_off = scene.model.next().await;
    scene.crash().await;
    assert_eq!(history(&scene.conclude("1b").await), ["user: one"]);
    assert_eq!(versions(&scene.tab.session.messages), [vec![], vec![first.clone(), id_of(&scene, "1b")]]);

    assert_eq!(versions(&step_to(&mut scene, &first, "2b").await.messages)[3], seconds);
    step_to(&mut scene, &second, "2").await;
    scene.crash().await;
    assert_eq!((scene.tab.session.usage, spent.output_tokens), (spent, 3));
    scene.finish().await;
}

#[tokio::test]
async fn a_retry_that_writes_nothing_brings_the_old_branch_back() {
    let mut scene = two_turns("").await;
    let before = scene.tab.session.messages.clone();
    scene.api.command("retry", json!({})).await.ok();
    scene.model.next().await.refuse(400, "{}");
    assert_eq!(scene.tab.status(Status::Error).await.messages, before);

    regenerate(&scene.api, &before[1].id).await.ok();
    let _cut_off = scene.model.next().await;
    scene.crash().await;
    let _stopped = scene.model.next().await;
    assert_eq!(texts(&scene.tab.session.messages), ["one"]);
    scene.api.say("queued").await;
    scene.api.command("cancel", json!({})).await.ok();
    assert_eq!(scene.tab.status(Status::Cancelled).await.messages, before);
    assert_eq!(history(&scene.conclude("3").await)[3..], ["assistant: 2", "user: queued"]);
    scene.finish().await;
}

#[tokio::test]
async fn a_run_refuses_a_change_of_branch_unless_an_edit_interrupts_it() {
    let mut scene = two_turns("").await;
    let two = id_of(&scene, "two");
    edit(&scene.api, &two, "dos").await.ok();
    let mut reply = scene.model.next().await;
    reply.text("half");
    scene.tab.shows("half").await;
    let dos = id_of(&scene, "dos");
    edit(&scene.api, &dos, "zwei").await.refused(409, "busy");
    regenerate(&scene.api, &id_of(&scene, "1")).await.refused(409, "busy");
    select(&scene.api, &two).await.refused(409, "busy");

    let queued = scene.api.send(json!({ "content": "queued" })).await.ok()["messageId"].clone();
    let interrupting = |replaces: Value| json!({ "content": "zwei", "replaces": replaces, "whenBusy": "interrupt" });
    scene.api.send(interrupting(queued)).await.refused(404, "unknown_message");
    assert_eq!(scene.api.snapshot().await.run.status, Status::Running);
    scene.api.send(interrupting(json!(dos))).await.ok();
    assert_eq!(history(&scene.conclude("2c").await), ["user: one", "assistant: 1", "user: zwei"]);
    assert_eq!(history(&scene.conclude("3").await)[3..], ["assistant: 2c", "user: queued"]);
    assert_eq!(step_to(&mut scene, &dos, "half").await.messages[3].finish, Some(Finish::Cancelled));
    scene.finish().await;
}

#[tokio::test]
async fn leaving_a_branch_closes_its_prompts_and_coming_back_runs_no_tool() {
    let mut scene = Scene::new(TOOLS).await;
    scene.ask("look").await.call("1", "fast", json!({})).finish();
    scene.tools.next().await.respond("seen");
    scene.model.next().await.call("2", "pay", json!({ "amount": 1 })).finish();
    let (call, look) = (scene.tab.prompted().await.remove(0), id_of(&scene, "look"));
    scene.api.send(json!({ "content": "no", "replaces": look, "whenBusy": "reject" })).await.refused(409, "busy");
    edit(&scene.api, &look, "pay").await.ok();
    let mut reply = scene.model.next().await;
    assert_eq!(history(&reply), ["user: pay"]);
    reply.call("3", "pay", json!({ "amount": 2 })).finish();
    scene.tab.prompted().await;
    scene.api.decide(&call, "approve").await.refused(404, "unknown_call");

    select(&scene.api, &look).await.ok();
    assert_contains(&scene.tab.status(Status::Cancelled).await.messages[2].content, "did not run");
    let shown = scene.tab.status(Status::Idle).await;
    assert_eq!((texts(&shown.messages)[2], &shown.run.prompts), ("seen", &Prompts::default()));
    assert_eq!(scene.tab.call_statuses(), [CallStatus::Cancelled]);
    scene.crash().await;
    scene.api.decide(&call, "approve").await.refused(409, "already_decided");
    assert_eq!((scene.tools.hit_count(), scene.model.request_count()), (1, 3));
    scene.finish().await;
}

#[tokio::test]
async fn only_its_user_and_only_a_fitting_message_can_change_a_branch() {
    let mut scene = two_turns("").await;
    let (one, two, reply) = (id_of(&scene, "one"), id_of(&scene, "two"), id_of(&scene, "2"));
    assert_contains(&edit(&scene.api, &reply, "x").await.refused(422, "invalid_value"), "message of the user's");
    assert_contains(&regenerate(&scene.api, &two).await.refused(422, "invalid_value"), "reply");
    edit(&scene.api, &one, "uno").await.ok();
    scene.conclude("1b").await;
    scene.api.send(json!({ "conversationId": "b", "content": "other", "messageId": "elsewhere" })).await.ok();
    let _unanswered = scene.model.next().await;
    for unknown in [two, reply, "elsewhere".into(), "nothing".into()] {
        edit(&scene.api, &unknown, "x").await.refused(404, "unknown_message");
        regenerate(&scene.api, &unknown).await.refused(404, "unknown_message");
        select(&scene.api, &unknown).await.refused(404, "unknown_message");
        scene.api.get(&format!("/conversations/a/messages?before={unknown}")).await.refused(404, "unknown_message");
    }

    let (eve, uno, reply) = (scene.api.as_user("eve"), id_of(&scene, "uno"), id_of(&scene, "1b"));
    assert_eq!(edit(&eve, &uno, "mine").await.status, 404);
    select(&eve, &one).await.refused(404, "unknown_conversation");
    eve.say("my own").await;
    let _stopped = scene.model.next().await;
    eve.command("cancel", json!({})).await.ok();
    edit(&eve, &uno, "mine").await.refused(404, "unknown_message");
    regenerate(&eve, &reply).await.refused(404, "unknown_message");
    select(&eve, &one).await.refused(404, "unknown_message");
    assert_eq!(texts(&scene.api.snapshot().await.messages), ["uno", "1b"]);
    scene.finish().await;
}

#[tokio::test]
async fn a_branch_has_its_own_to_do_list_and_no_error_of_another() {
    let mut scene = Scene::new("[agents.default]\nmiddleware = [\"todos\"]").await;
    for step in ["pack", "leave"] {
        let todos = json!({ "todos": [{ "id": "1", "content": step, "status": "pending" }] });
        scene.ask(step).await.call(step, "write_todos", todos).finish();
        scene.conclude(&format!("will {step}")).await;
    }
    let leave = id_of(&scene, "leave");
    edit(&scene.api, &leave, "stay").await.ok();
    scene.model.next().await.refuse(400, "{}");
    assert_eq!(scene.tab.status(Status::Error).await.todos[0].content, "pack");
    select(&scene.api, &leave).await.ok();
    let shown = scene.tab.status(Status::Idle).await.clone();
    assert_eq!((&*shown.todos[0].content, &shown.run.error), ("leave", &None));
    scene.crash().await;
    assert_eq!(scene.tab.session, shown);
}

#[tokio::test]
async fn a_summary_holds_only_for_branches_that_have_all_it_covers() {
    let writer = StandIn::start(Provider::OpenAiCompatible).await;
    let agent = "[agents.default]\nmodel = \"main\"\nsummarize = { model = \"writer\", context_tokens = 400 }";
    let mut scene = two_turns(&format!("{agent}\n{}", second_model("writer", &writer))).await;
    let long = "x".repeat(1100);
    scene.turn(&long, "3").await;
    scene.api.say(&"y".repeat(200)).await;
    writer.next().await.text("They wrote x.").finish();
    let sent = history(&scene.conclude("4").await);
    assert!(sent[0].ends_with("They wrote x.") && sent[1] == "assistant: 3", "{sent:?}");

    regenerate(&scene.api, &id_of(&scene, "3")).await.ok();
    assert_eq!(history(&scene.conclude("3b").await), sent[..1]);
    let covered = id_of(&scene, &long);
    scene.crash().await;
    edit(&scene.api, &covered, "three").await.ok();
    let whole = ["user: one", "assistant: 1", "user: two", "assistant: 2", "user: three"];
    assert_eq!(history(&scene.conclude("3c").await), whole);
    step_to(&mut scene, &covered, "3b").await;
    scene.api.say("more").await;
    assert_eq!(history(&scene.conclude("5").await), [&sent[0], "assistant: 3b", "user: more"]);
}

#[tokio::test]
async fn pages_and_the_model_follow_a_branch_that_forked_before_the_snapshot() {
    let mut scene = Scene::new("").await;
    for turn in 0..60 {
        scene.turn(&format!("q{turn}"), &format!("a{turn}")).await;
    }
    let first = whole(&scene.api, 7).await;
    scene.crash().await;
    edit(&scene.api, &first[60].id, "other").await.ok();
    assert_eq!(history(&scene.conclude("b").await).len(), 61);
    let second = whole(&scene.api, 7).await;
    assert_eq!((&second[..60], texts(&second[60..])), (&first[..60], vec!["other", "b"]));

    step_to(&mut scene, &first[60].id, "a59").await;
    scene.crash().await;
    let again = whole(&scene.api, 7).await;
    assert_eq!(
        (texts(&again), versions(&again)[60].clone()),
        (texts(&first), vec![first[60].id.clone(), second[60].id.clone()])
    );
    scene.api.say("on").await;
    assert_eq!(history(&scene.conclude("c").await).len(), 121);
    scene.finish().await;
}
