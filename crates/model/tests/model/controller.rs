//! What only the Rust chat controller has to get right.

use std::{future::ready, sync::Arc};

use futures_util::{StreamExt, stream};
use throughline_core::ModelRequest;
use throughline_model::{
    ChatController, ChatState,
    ChatStatus::{self, *},
    ModelErrorKind, Provider,
    stand_in::StandIn,
};

async fn settled(chat: &ChatController) -> ChatState {
    chat.states().filter(|state| ready(!state.status.is_busy())).next().await.unwrap()
}

#[tokio::test]
async fn send_changes_the_state_before_it_returns_even_on_a_thread_with_no_runtime() {
    let chat = ChatController::new(|_| stream::iter(["Hello".to_owned()]));
    std::thread::scope(|scope| _ = scope.spawn(|| chat.send("hi")));
    let state = chat.state();
    assert_eq!((state.status, &*state.messages[0].content, &*state.messages[1].content), (Loading, "hi", ""));
    assert!(state.messages[0].id != state.messages[1].id && state.messages[0].created_at > 1_700_000_000_000);
    assert_eq!(&*settled(&chat).await.messages[1].content, "Hello");
}

#[tokio::test]
async fn dropping_the_controller_hangs_up_and_ends_its_streams() {
    let server = StandIn::start(Provider::Anthropic).await;
    let chat = ChatController::new(server.settings().connect().unwrap());
    let statuses = chat.statuses();
    chat.send("hi");
    let exchange = server.next().await;
    drop(chat);
    exchange.closed().await;
    assert_eq!(statuses.collect::<Vec<_>>().await, [Idle, Loading]);
}

#[tokio::test]
async fn a_providers_retry_replaces_the_text_of_the_same_message() {
    let server = StandIn::start(Provider::OpenAi).await;
    let chat = ChatController::new(server.settings().connect().unwrap());
    chat.send("hi");
    let id = chat.state().messages[1].id.clone();
    server.next().await.text("bad").overload();
    server.next().await.thinking("hm").text("new").finish();
    let state = settled(&chat).await;
    assert_eq!((state.status, &state.messages[1].id, &*state.messages[1].content), (Idle, &id, "new"));
}

#[tokio::test]
async fn a_slow_subscriber_gets_every_status_and_the_text_in_one_step() {
    let chat = ChatController::new(|_| stream::repeat("a").take(10_000));
    let states = chat.states();
    chat.send("hi");
    settled(&chat).await;
    drop(chat);
    let summary = |state: ChatState| (state.status, state.messages.last().map_or(0, |last| last.content.len()));
    assert_eq!(
        states.map(summary).collect::<Vec<_>>().await,
        [(Idle, 0), (Loading, 0), (Streaming, 1), (Idle, 10_000)]
    );
}

#[tokio::test]
async fn a_subscriber_that_never_reads_is_kept_a_bounded_backlog_that_ends_on_the_truth() {
    let chat = ChatController::new(|_| stream::pending::<String>());
    let statuses = chat.statuses();
    for _ in 0..500 {
        chat.send("hi");
        chat.cancel();
    }
    chat.destroy();
    let statuses: Vec<ChatStatus> = statuses.collect().await;
    assert_eq!((statuses.len(), statuses.last()), (1 + 64, Some(&Cancelled)));
}

#[tokio::test]
async fn untouched_messages_keep_their_identity_and_emitted_ones_never_change() {
    let chat = ChatController::new(|_| stream::iter(["a", "b"]));
    chat.send("one");
    let (loading, first) = (chat.state(), settled(&chat).await);
    chat.send("two");
    let second = settled(&chat).await;
    assert!(first.messages.iter().zip(&second.messages).all(|(before, after)| Arc::ptr_eq(before, after)));
    assert_eq!((&*loading.messages[1].content, &*first.messages[1].content), ("", "ab"));
}

#[tokio::test]
async fn a_model_that_panics_gives_an_error_and_the_chat_goes_on() {
    let chat = ChatController::new(|request: Arc<ModelRequest>| {
        let said = request.latest_user_text().unwrap().to_owned();
        assert_ne!(said, "at once");
        stream::iter(["a", "b"]).inspect(move |text| assert!(said != "later" || *text == "a"))
    });
    for (said, status, text) in [("at once", Error, ""), ("later", Error, "a"), ("never", Idle, "ab")] {
        chat.send(said);
        let state = settled(&chat).await;
        assert_eq!((state.status, &*state.messages.last().unwrap().content), (status, text));
    }
}

#[tokio::test]
async fn a_subscriber_can_cancel_a_stream_that_is_always_ready() {
    let chat = ChatController::new(|_| stream::repeat(""));
    let mut statuses = chat.statuses();
    chat.send("hi");
    while statuses.next().await != Some(Streaming) {}
    chat.cancel();
    assert_eq!(statuses.next().await, Some(Cancelled));
}

#[tokio::test]
async fn an_endless_reply_ends_at_the_size_limit() {
    let chat = ChatController::new(|_| stream::repeat("a".repeat(1 << 20)));
    chat.send("hi");
    let state = settled(&chat).await;
    assert_eq!(
        (state.error.unwrap().kind, state.messages[1].content.len()),
        (ModelErrorKind::InvalidResponse, 8 << 20)
    );
}

#[tokio::test]
async fn the_states_of_one_reply_share_the_list_of_earlier_messages() {
    let chat = ChatController::new(|_| stream::iter(["a", "b"]));
    assert!(chat.state().messages.is_empty());
    chat.send("hi");
    let (before, after) = (chat.state().messages, settled(&chat).await.messages);
    assert!(std::ptr::eq(&before[0], &after[0]));
    assert_eq!((after.len(), &*after[1].content, after.get(2)), (2, "ab", None));
}
