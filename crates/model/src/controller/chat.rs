//! A chat's state and its transitions, with no tasks or locks.

use std::{
    collections::VecDeque,
    sync::{Arc, OnceLock},
};

use throughline_core::{AssistantTurn, Chunk, Draft, ModelRequest, Turn};
use tokio::task::AbortHandle;

use super::{ChatMessage, ChatMessages, ChatRole, ChatState, ChatStatus};
use crate::{ModelError, ModelErrorKind};

/// How many transitions a subscriber may fall behind and still see each. A reply makes three.
const KEPT_TRANSITIONS: usize = 64;

#[derive(Default)]
pub(super) struct Chat {
    /// The state as of the last transition. The reply in flight has the text that came after it.
    settled: ChatState,
    reply: Option<Reply>,
    /// The messages with that text in them. They are built only when read, so a token costs no copy.
    messages: OnceLock<ChatMessages>,
    transitions: VecDeque<(u64, ChatState)>,
    /// Grows with every change.
    pub(super) version: u64,
    pub(super) is_destroyed: bool,
}

struct Reply {
    /// The version at which it was asked for. A task that is being aborted can still deliver a chunk.
    asked_at: u64,
    draft: Draft,
    task: AbortHandle,
}

impl Chat {
    pub(super) fn new(messages: ChatMessages) -> Self {
        Self { settled: ChatState { messages, ..ChatState::default() }, ..Self::default() }
    }

    pub(super) fn state(&self) -> ChatState {
        let with_reply = || {
            let (text, last) = (self.reply.as_ref()?.draft.text(), self.settled.messages.last()?);
            let grown = || ChatMessage { content: text.into(), ..ChatMessage::clone(last) };
            (*last.content != *text).then(|| self.settled.messages.with_last(grown()))
        };
        let messages = self.messages.get_or_init(|| with_reply().unwrap_or_else(|| self.settled.messages.clone()));
        ChatState { messages: messages.clone(), ..self.settled.clone() }
    }

    /// The oldest transition that is kept and is newer than `version`.
    pub(super) fn transition_after(&self, version: u64) -> Option<(u64, ChatState)> {
        self.transitions.iter().find(|(made_at, _)| *made_at > version).cloned()
    }

    /// Starts a reply in `placeholder`, after `history`. `spawn` gets the request, and the number to report under.
    pub(super) fn ask(
        &mut self,
        mut history: Vec<Arc<ChatMessage>>,
        placeholder: ChatMessage,
        max_bytes: usize,
        spawn: impl FnOnce(ModelRequest, u64) -> AbortHandle,
    ) {
        let (request, draft) = (request(&history), Draft::new(placeholder.id.as_str().into(), max_bytes));
        history.push(placeholder.into());
        self.abort_reply();
        self.settle(ChatState { messages: ChatMessages::from_iter(history), status: ChatStatus::Loading, error: None });
        self.reply = Some(Reply { asked_at: self.version, draft, task: spawn(request, self.version) });
    }

    /// Adds a chunk to the reply that was asked for at `asked_at`, if that is still in flight.
    pub(super) fn push(&mut self, asked_at: u64, chunk: Chunk) -> Result<(), ModelError> {
        let Some(reply) = self.reply.as_mut().filter(|reply| reply.asked_at == asked_at) else { return Ok(()) };
        let length = reply.draft.text().len();
        let pushed = reply.draft.push(chunk, &String::new);
        pushed.map_err(|error| ModelError::new(ModelErrorKind::InvalidResponse, error.to_string()))?;
        if reply.draft.text().len() != length {
            self.messages.take();
            self.version += 1;
        }
        if self.settled.status == ChatStatus::Loading {
            self.settle(ChatState { status: ChatStatus::Streaming, ..self.state() });
        }
        Ok(())
    }

    pub(super) fn end(&mut self, asked_at: u64, error: Option<ModelError>) {
        if self.reply.as_ref().is_some_and(|reply| reply.asked_at == asked_at) {
            self.stop(if error.is_some() { ChatStatus::Error } else { ChatStatus::Idle }, error);
        }
    }

    pub(super) fn cancel(&mut self) {
        if self.reply.is_some() {
            self.stop(ChatStatus::Cancelled, None);
        }
    }

    pub(super) fn destroy(&mut self) {
        self.settled = self.state();
        self.abort_reply();
        self.is_destroyed = true;
    }

    fn stop(&mut self, status: ChatStatus, error: Option<ModelError>) {
        let messages = self.state().messages;
        self.abort_reply();
        self.settle(ChatState { messages, status, error });
    }

    fn abort_reply(&mut self) {
        if let Some(reply) = self.reply.take() {
            reply.task.abort();
        }
    }

    fn settle(&mut self, state: ChatState) {
        self.version += 1;
        if self.transitions.len() == KEPT_TRANSITIONS {
            self.transitions.pop_front();
        }
        self.transitions.push_back((self.version, state.clone()));
        self.messages.take();
        self.settled = state;
    }
}

fn request(history: &[Arc<ChatMessage>]) -> ModelRequest {
    let mut request = ModelRequest::default();
    for message in history.iter().filter(|message| !message.content.trim().is_empty()) {
        match message.role {
            ChatRole::System => request.add_system(&message.content),
            ChatRole::User => request.turns.push(Turn::User(message.content.clone().into())),
            ChatRole::Assistant => request.turns.push(Turn::Assistant(AssistantTurn::new(message.content.clone()))),
        }
    }
    request
}
