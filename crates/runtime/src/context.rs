//! What tools and middleware know of the conversation that they work in, and can do to it.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
};

use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;
use throughline_core::{ConversationId, JsonObject, Refusal, RefusalCode, RunId, ToolSpec, UserId};
use tokio_util::sync::CancellationToken;

use crate::{
    Caller,
    actor::{self, Answerer, Command, Work},
    runtime::Shared,
};

/// One middleware's or tool's view of a conversation.
#[derive(Clone)]
pub struct Context {
    pub(crate) shared: Arc<Shared>,
    pub(crate) caller: Caller,
    pub(crate) conversation_id: ConversationId,
    pub(crate) run_id: RunId,
    pub(crate) client_context: Option<Arc<Value>>,
    pub(crate) client_tools: Arc<[Arc<ToolSpec>]>,
    /// Whose state and events these are.
    pub(crate) owner: Arc<str>,
    /// Cancelled once the conversation no longer wants this work. What it asks for after that is refused.
    pub(crate) wanted: CancellationToken,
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

    /// The conversation.
    pub fn conversation_id(&self) -> &ConversationId {
        &self.conversation_id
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

    pub(crate) fn owned_by(&self, owner: &str) -> Self {
        Self { owner: owner.into(), ..self.clone() }
    }

    async fn ask<T>(&self, work: impl FnOnce(Answerer<T>) -> Work) -> Result<T, Refusal> {
        let key = self.caller.key(&self.conversation_id);
        actor::ask(&self.shared, &key, |answer| Command::Work(self.wanted.clone(), work(answer))).await
    }
}

fn read_state<T: DeserializeOwned + Default>(stored: Option<&Value>) -> Result<T, Refusal> {
    let state = stored.map_or_else(|| Ok(T::default()), T::deserialize);
    state.map_err(|_| RefusalCode::WrongState.because("the stored state is not of the type that was asked for"))
}
