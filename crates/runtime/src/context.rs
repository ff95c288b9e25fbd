//! What tools and middleware know of the conversation that they work in, and can do to it.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
};

use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;
use throughline_core::{
    ConversationId, ConversationKey, Input, JsonObject, Refusal, RefusalCode, RunId, Session, Todo, ToolSpec, UserId,
};
use throughline_model::Model;
use tokio_util::sync::CancellationToken;

use crate::{
    Caller,
    actor::{self, Answerer, Background, Command, Standing, Work},
    runtime::Shared,
    telemetry::Spans,
};

/// One middleware's or tool's view of a conversation.
#[derive(Clone)]
pub struct Context {
    pub(crate) shared: Arc<Shared>,
    pub(crate) caller: Caller,
    pub(crate) key: ConversationKey,
    /// The user's own conversation, which is another than `key` for a sub-agent.
    pub(crate) conversation_id: ConversationId,
    pub(crate) title: Option<Arc<str>>,
    pub(crate) model: Arc<dyn Model>,
    pub(crate) background: Arc<Background>,
    pub(crate) run_id: RunId,
    pub(crate) client_context: Option<Arc<Value>>,
    pub(crate) client_tools: Arc<[Arc<ToolSpec>]>,
    /// Whose state and events these are.
    pub(crate) owner: Arc<str>,
    /// Cancelled once the conversation no longer wants this work. What it asks for after that is refused.
    pub(crate) wanted: CancellationToken,
    pub(crate) spans: Spans,
}

impl Context {
    /// The verified user.
    pub fn user(&self) -> &UserId {
        &self.caller.user
    }

    /// The verified claims of the token that started the run, or that sent the notification.
    pub fn claims(&self) -> &JsonObject {
        &self.caller.claims
    }

    /// The conversation. For a sub-agent, it is the one that it works for.
    pub fn conversation_id(&self) -> &ConversationId {
        &self.conversation_id
    }

    /// How many sub-agents deep this is: 0 in a user's own conversation.
    pub fn depth(&self) -> usize {
        self.key.depth()
    }

    /// The conversation's title when this step began.
    pub fn title(&self) -> Option<&str> {
        self.title.as_deref()
    }

    /// The agent's model, for calls of a middleware's own. It is [metered](Self::metered).
    pub fn model(&self) -> Arc<dyn Model> {
        self.metered(self.model.clone())
    }

    /// The current run, or else the last.
    pub fn run_id(&self) -> &RunId {
        &self.run_id
    }

    /// The `context` of the newest message. It is untrusted: check any id in it against [`user`](Self::user).
    pub fn client_context(&self) -> Option<&Value> {
        self.client_context.as_deref()
    }

    /// This middleware's state in this conversation, or the default if it has set none.
    pub async fn state<T: DeserializeOwned + Default>(&self) -> Result<T, Refusal> {
        read_state(self.ask(|answer| Work::GetState(self.owner.clone(), answer)).await?.as_deref())
    }

    /// Changes that state, and returns once the change is on disk. Changes never overlap, so none is lost.
    pub async fn update_state<T: Serialize + DeserializeOwned + Default>(
        &self,
        change: impl FnOnce(&mut T) + Send + 'static,
    ) -> Result<(), Refusal> {
        let change = Box::new(|stored: Option<&Value>| {
            let mut state = read_state(stored)?;
            // This runs in the actor's task, where a panic would end the whole run.
            catch_unwind(AssertUnwindSafe(|| change(&mut state)))
                .map_err(|_| RefusalCode::WrongState.because("the change to the state panicked"))?;
            serde_json::to_value(state).map_err(|_| RefusalCode::WrongState.because("the state is not JSON"))
        });
        self.ask(|answer| Work::UpdateState(self.owner.clone(), change, answer)).await
    }

    /// Publishes a `custom` event to the user's connections. It is not stored.
    pub async fn emit(&self, data: Value) -> Result<(), Refusal> {
        self.ask(|answer| Work::Emit(self.owner.clone(), data, answer)).await
    }

    /// Gives the conversation this title, unless it has one by then.
    pub async fn suggest_title(&self, title: String) -> Result<(), Refusal> {
        self.ask(|answer| Work::Input(Input::SuggestTitle(title), answer)).await
    }

    /// Replaces the to-do list that clients show.
    pub async fn set_todos(&self, todos: Vec<Todo>) -> Result<(), Refusal> {
        self.ask(|answer| Work::Input(Input::SetTodos(todos), answer)).await
    }

    /// Waits until what clients see of the conversation satisfies `holds`. A hook of the run cannot wait for that
    /// run to move on, so this is for [`spawn`](Self::spawn).
    pub async fn until(&self, holds: impl Fn(&Session) -> bool) -> Result<Session, Refusal> {
        let mut seen = None;
        loop {
            let Standing { position, session, .. } =
                actor::ask(&self.shared, &self.key, |answer| Command::Follow(seen, answer)).await?;
            if holds(&session) {
                return Ok(session);
            }
            seen = Some(position);
        }
    }

    /// Does work beside the run, unless earlier such work of this middleware is still going on here. It may outlast
    /// the run, but not a deletion, a shutdown or a crash.
    pub fn spawn<F: Future<Output = ()> + Send + 'static>(&self, work: impl FnOnce(Self) -> F) {
        if let (busy, true) = self.background.begin(self.owner.clone()) {
            let alive = self.background.alive.clone();
            let spans = self.spans.beside(&self.owner);
            let work = work(Self { wanted: alive.clone(), spans: spans.clone(), ..self.clone() });
            tokio::spawn(spans.around(async move { (alive.run_until_cancelled(work).await, busy).0 }));
        }
    }

    pub(crate) fn owned_by(&self, owner: &str) -> Self {
        Self { owner: owner.into(), ..self.clone() }
    }

    async fn ask<T>(&self, work: impl FnOnce(Answerer<T>) -> Work) -> Result<T, Refusal> {
        actor::ask(&self.shared, &self.key, |answer| Command::Work(self.wanted.clone(), work(answer))).await
    }
}

fn read_state<T: DeserializeOwned + Default>(stored: Option<&Value>) -> Result<T, Refusal> {
    let state = stored.map_or_else(|| Ok(T::default()), T::deserialize);
    state.map_err(|_| RefusalCode::WrongState.because("the stored state is not of the type that was asked for"))
}
