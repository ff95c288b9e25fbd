//! What an actor can be asked.

use std::sync::Arc;

use serde_json::Value;
use throughline_core::{
    AgentEvent, Input, JsonObject, Refusal, RefusalCode, RunId, Session, ToolSpec, UserMessage, Waits, WhenBusy,
};
use throughline_store::Receipt;
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;

use super::Busy;
use crate::{Caller, Context, agent::ReadyAgent, runtime::new_id};

/// Commands are boxed because a channel sets aside room for 32 at a time.
pub(crate) type Mailbox = mpsc::Sender<Box<Command>>;
pub(super) type Inbox = mpsc::Receiver<Box<Command>>;
pub(crate) type Answerer<T> = oneshot::Sender<Result<T, Refusal>>;
type StateChange = Box<dyn FnOnce(Option<&Value>) -> Result<Value, Refusal> + Send>;

pub(crate) enum Command {
    Send {
        run: NewRun,
        input: UserMessage,
        when_busy: WhenBusy,
        receipt: Receipt,
        answer: Answerer<()>,
    },
    Retry(NewRun, Answerer<()>),
    Input(Input, Answerer<()>),
    Delete(Answerer<()>),
    Sync(Answerer<()>),
    Snapshot(Answerer<AgentEvent>),
    /// Gives what it takes to run a hook from outside a run.
    Enter(Answerer<(Arc<ReadyAgent>, Context, Busy)>),
    /// Answers once the conversation is no longer at this position, or at once if there is none.
    Follow(Option<(u64, u64)>, Answerer<Standing>),
    /// From a hook or a tool. It counts only while the token is not cancelled.
    Work(CancellationToken, Work),
    /// Presence, the clock or background work has changed, or a shutdown has begun.
    Nudge,
}

pub(crate) enum Work {
    Report(Input),
    Input(Input, Answerer<()>),
    GetState(Arc<str>, Answerer<Option<Arc<Value>>>),
    UpdateState(Arc<str>, StateChange, Answerer<()>),
    Emit(Arc<str>, Value, Answerer<()>),
}

/// How a conversation stands, for code that waits for its run.
pub(crate) struct Standing {
    pub(crate) position: (u64, u64),
    pub(crate) session: Session,
    pub(crate) waits: Option<Waits>,
    /// The arguments of the call that halted the run.
    pub(crate) halted_with: Option<JsonObject>,
}

/// A run that a user asks for. The actor settles its agent, which can depend on the conversation's last.
pub(crate) struct NewRun {
    pub(crate) id: RunId,
    pub(super) agent: Option<String>,
    /// Whether the application picked the agent, which then need not be public.
    pub(super) is_chosen: bool,
    pub(super) claims: Arc<JsonObject>,
    pub(super) client_tools: Arc<[Arc<ToolSpec>]>,
}

impl NewRun {
    pub(crate) fn new(caller: &Caller, agent: Option<String>) -> Self {
        Self {
            id: format!("run_{}", new_id()).into(),
            agent,
            is_chosen: false,
            claims: caller.claims.clone(),
            client_tools: Arc::default(),
        }
    }

    pub(crate) fn chosen(self, agent: Option<String>) -> Self {
        Self { is_chosen: agent.is_some(), agent: agent.or(self.agent), ..self }
    }

    pub(crate) fn with_client_tools(self, client_tools: Arc<[Arc<ToolSpec>]>) -> Self {
        Self { client_tools, ..self }
    }
}

impl Command {
    pub(super) fn refuse(self, refusal: Refusal) {
        match self {
            Self::Send { answer, .. }
            | Self::Retry(_, answer)
            | Self::Input(_, answer)
            | Self::Delete(answer)
            | Self::Sync(answer)
            | Self::Work(_, Work::UpdateState(.., answer) | Work::Emit(.., answer) | Work::Input(_, answer)) => {
                _ = answer.send(Err(refusal))
            }
            Self::Snapshot(answer) => _ = answer.send(Err(refusal)),
            Self::Follow(_, answer) => _ = answer.send(Err(refusal)),
            Self::Enter(answer) => _ = answer.send(Err(refusal)),
            Self::Work(_, Work::GetState(_, answer)) => _ = answer.send(Err(refusal)),
            Self::Work(_, Work::Report(_)) | Self::Nudge => {}
        }
    }
}

pub(crate) fn unknown_conversation() -> Refusal {
    RefusalCode::UnknownConversation.because("there is no such conversation")
}
