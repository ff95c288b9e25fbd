//! Generated titles.

use crate::support::*;

async fn titled(more: &str) -> (Scene, StandIn) {
    let cheap = StandIn::start(Provider::OpenAiCompatible).await;
    let agent = "[agents.default]\nmodel = \"main\"\ntitle = { model = \"cheap\" }";
    (Scene::new(&format!("{more}\n{agent}\n{}", second_model("cheap", &cheap))).await, cheap)
}

#[tokio::test]
async fn a_title_comes_beside_the_reply_without_delaying_it_and_only_once() {
    let (mut scene, cheap) = titled("idle_timeout = \"0s\"").await;
    scene.turn("Plan my trip to Kyoto", "Gladly.").await;
    let mut naming = cheap.next().await;
    assert_eq!(history(&naming), ["user: Plan my trip to Kyoto"]);
    scene.turn("Three days", "Fine.").await;

    naming.text("\n**Title: \"Trip to 京都\"**\nI chose this because…").finish();
    scene.tab.until(|session| session.title.as_deref() == Some("Trip to 京都")).await;
    scene.crash().await;
    assert_eq!(scene.api.get("/conversations").await.ok()["conversations"][0]["title"], "Trip to 京都");
    scene.finish().await;
    assert_eq!(cheap.request_count(), 1);
}

#[tokio::test]
async fn a_title_that_the_user_set_is_never_replaced() {
    let (mut scene, cheap) = titled("idle_timeout = \"0s\"").await;
    scene.turn("hi", "hello").await;
    let mut naming = cheap.next().await;
    scene.api.rename("a", "Mine").await.ok();
    naming.text("Theirs").finish();
    // The conversation sleeps, and so gets a new epoch, only once the title has been dealt with.
    eventually(async || scene.api.get("/conversations/a").await.ok()["epoch"] != scene.tab.position.unwrap().0).await;
    assert_eq!(scene.api.snapshot().await.title.as_deref(), Some("Mine"));
}

#[tokio::test]
async fn a_title_that_fails_or_is_cut_by_a_crash_harms_no_run_and_is_tried_again() {
    let (mut scene, cheap) = titled("").await;
    scene.turn("first", "1").await;
    cheap.next().await.refuse(400, "{}");
    eventually(async || scene.log().contains("no title was made")).await;
    scene.turn("second", "2").await;
    let _cut = cheap.next().await;
    scene.crash().await;

    scene.turn("third", "3").await;
    let mut naming = cheap.next().await;
    assert_eq!(history(&naming), ["user: first"]);
    naming.text("At last").finish();
    scene.tab.until(|session| session.title.is_some()).await;
    scene.finish().await;
}

#[tokio::test]
async fn deleting_a_conversation_ends_the_work_on_its_title() {
    let (mut scene, cheap) = titled("").await;
    scene.turn("private", "1").await;
    let naming = cheap.next().await;
    scene.api.delete("a").await.ok();
    soon(naming.closed()).await;
}
