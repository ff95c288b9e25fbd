//! The smallest way to chat: a model, `send`, and the state as streams. It needs no server and no store.

mod chat;
mod messages;
mod types;

use std::{panic::AssertUnwindSafe, sync::Arc, time::UNIX_EPOCH};

use futures_util::{FutureExt, StreamExt, stream::BoxStream};
use serde_json::Value;
use throughline_core::{Chunk, ModelRequest};
use tokio::{runtime::Handle, sync::watch};

use self::chat::Chat;
pub use self::{
    messages::ChatMessages,
    types::{ChatMessage, ChatRole, ChatState, ChatStatus},
};
use crate::{Model, ModelError, ModelErrorKind};

/// Many times what any model writes in one reply.
const MAX_REPLY_BYTES: usize = 8 << 20;

/// A chat with any [`Model`]. Its methods never wait, and work from any thread. Dropping it destroys it.
///
/// Each stream starts with the current value. A subscriber slows nobody: one that is behind gets the text that it
/// missed in one step, and still sees each of the last 64 changes of status.
///
/// ```
/// use futures_util::{StreamExt, stream};
/// use throughline_model::ChatController;
///
/// # #[tokio::main] async fn main() {
/// let chat = ChatController::new(|_| stream::iter(["Hel", "lo"]));
/// chat.send("Hi");
/// let mut statuses = chat.statuses();
/// while statuses.next().await.is_some_and(|status| status.is_busy()) {}
/// assert_eq!(&*chat.state().messages[1].content, "Hello");
/// # }
/// ```
pub struct ChatController {
    chat: watch::Sender<Chat>,
    options: ChatControllerBuilder,
    runtime: Handle,
}

/// The options of a [`ChatController`]. The clock and the id generator must not call the controller.
#[must_use]
pub struct ChatControllerBuilder {
    model: Arc<dyn Model>,
    now: Box<dyn Fn() -> u64 + Send + Sync>,
    id_generator: Box<dyn Fn() -> String + Send + Sync>,
    initial_messages: ChatMessages,
}

impl ChatControllerBuilder {
    /// Stamps `created_at`, in epoch milliseconds. The default is the system's clock.
    pub fn now(self, now: impl Fn() -> u64 + Send + Sync + 'static) -> Self {
        Self { now: Box::new(now), ..self }
    }

    /// Names messages. The default gives UUIDs.
    pub fn id_generator(self, id_generator: impl Fn() -> String + Send + Sync + 'static) -> Self {
        Self { id_generator: Box::new(id_generator), ..self }
    }

    /// Seeds the history.
    pub fn initial_messages(self, messages: impl IntoIterator<Item: Into<Arc<ChatMessage>>>) -> Self {
        Self { initial_messages: messages.into_iter().map(Into::into).collect(), ..self }
    }

    /// The controller.
    ///
    /// # Panics
    /// Outside a Tokio runtime, which replies will run on.
    pub fn build(mut self) -> ChatController {
        let chat = watch::Sender::new(Chat::new(std::mem::take(&mut self.initial_messages)));
        ChatController { chat, options: self, runtime: Handle::current() }
    }

    fn message(&self, role: ChatRole, content: &str, meta: Option<Value>) -> ChatMessage {
        ChatMessage { id: (self.id_generator)(), role, content: content.into(), created_at: (self.now)(), meta }
    }
}

impl ChatController {
    /// An empty chat with the default options.
    ///
    /// # Panics
    /// Outside a Tokio runtime, which replies will run on.
    pub fn new(model: impl Model) -> Self {
        Self::builder(model).build()
    }

    /// Starts from the default options.
    pub fn builder(model: impl Model) -> ChatControllerBuilder {
        ChatControllerBuilder {
            model: Arc::new(model),
            now: Box::new(|| UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64),
            id_generator: Box::new(|| uuid::Uuid::now_v7().to_string()),
            initial_messages: ChatMessages::default(),
        }
    }

    /// The state now.
    pub fn state(&self) -> ChatState {
        self.chat.borrow().state()
    }

    /// Adds the trimmed text and an empty reply, and asks the model. It aborts a reply in flight. Blank text is ignored.
    pub fn send(&self, content: &str) {
        self.send_with_meta(content, None);
    }

    /// As [`send`](Self::send), with data of your own on the user's message.
    pub fn send_with_meta(&self, content: &str, meta: impl Into<Option<Value>>) {
        let text = Some(content.trim()).filter(|text| !text.is_empty());
        self.ask(|mut messages| {
            messages.push(self.options.message(ChatRole::User, text?, meta.into()).into());
            Some(messages)
        });
    }

    /// Gets a fresh reply to the last user message, in place of what followed it.
    pub fn retry_last(&self) {
        self.ask(|mut messages| {
            messages.truncate(messages.iter().rposition(|message| message.role == ChatRole::User)? + 1);
            Some(messages)
        });
    }

    /// Aborts the reply in flight, if there is one, and keeps its text so far.
    pub fn cancel(&self) {
        self.chat.send_modify(Chat::cancel);
    }

    /// Aborts the reply in flight and ends all streams. Later calls do nothing.
    pub fn destroy(&self) {
        self.chat.send_modify(Chat::destroy);
    }

    /// The whole state, never in the middle of a transition.
    pub fn states(&self) -> BoxStream<'static, ChatState> {
        self.follow(Follow::Text, |state| state, |_, _| false)
    }

    /// The messages, when they change.
    pub fn messages(&self) -> BoxStream<'static, ChatMessages> {
        self.follow(Follow::Text, |state| state.messages, ChatMessages::is_same)
    }

    /// The status, when it changes.
    pub fn statuses(&self) -> BoxStream<'static, ChatStatus> {
        self.follow(Follow::Transitions, |state| state.status, PartialEq::eq)
    }

    /// The error, when it changes.
    pub fn errors(&self) -> BoxStream<'static, Option<ModelError>> {
        self.follow(Follow::Transitions, |state| state.error, PartialEq::eq)
    }

    /// Starts a reply to the history that `revise` makes of the messages, if it makes one.
    fn ask(&self, revise: impl FnOnce(Vec<Arc<ChatMessage>>) -> Option<Vec<Arc<ChatMessage>>>) {
        self.chat.send_modify(|chat| {
            if !chat.is_destroyed
                && let Some(history) = revise(chat.state().messages.iter().cloned().collect())
            {
                let placeholder = self.options.message(ChatRole::Assistant, "", None);
                chat.ask(history, placeholder, MAX_REPLY_BYTES, |request, asked_at| {
                    let reply = read_reply(self.options.model.clone(), request, self.chat.clone(), asked_at);
                    self.runtime.spawn(reply).abort_handle()
                });
            }
        });
    }

    fn follow<T: Clone + Send + 'static>(
        &self,
        follow: Follow,
        select: fn(ChatState) -> T,
        is_same: fn(&T, &T) -> bool,
    ) -> BoxStream<'static, T> {
        let mut changes = self.chat.subscribe();
        let (mut seen, mut last) = {
            let chat = changes.borrow();
            (chat.version, select(chat.state()))
        };
        Box::pin(async_stream::stream! {
            yield last.clone();
            loop {
                let (next, is_destroyed) = {
                    let chat = changes.borrow_and_update();
                    let has_text = follow == Follow::Text && chat.version > seen;
                    let next = chat.transition_after(seen).or_else(|| has_text.then(|| (chat.version, chat.state())));
                    (next, chat.is_destroyed)
                };
                if let Some((version, state)) = next {
                    seen = version;
                    let value = select(state);
                    if !is_same(&last, &value) {
                        last = value.clone();
                        yield value;
                    }
                } else if is_destroyed || changes.changed().await.is_err() {
                    break;
                }
            }
        })
    }
}

impl Drop for ChatController {
    fn drop(&mut self) {
        self.destroy();
    }
}

/// Which changes a stream looks at.
#[derive(Clone, Copy, PartialEq)]
enum Follow {
    Transitions,
    /// The reply's text too.
    Text,
}

async fn read_reply(model: Arc<dyn Model>, request: ModelRequest, chat: watch::Sender<Chat>, asked_at: u64) {
    let read = async {
        let mut chunks = model.stream(Arc::new(request));
        while let Some(chunk) = chunks.next().await.transpose()? {
            let (is_last, mut pushed) = (matches!(chunk, Chunk::Finish(_)), Ok(()));
            chat.send_modify(|chat| pushed = chat.push(asked_at, chunk));
            pushed?;
            if is_last {
                break;
            }
            // A stream that is always ready would never let the task be aborted.
            tokio::task::coop::consume_budget().await;
        }
        Ok(())
    };
    let outcome = AssertUnwindSafe(read).catch_unwind().await;
    let outcome = outcome.unwrap_or_else(|_| Err(ModelError::new(ModelErrorKind::Failed, "The model panicked.")));
    chat.send_modify(|chat| chat.end(asked_at, outcome.err()));
}
