//! What an actor can be asked.

use std::{collections::BTreeMap, sync::Arc};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use throughline_core::{
    AgentEvent, Input, JsonObject, MessageId, Refusal, RefusalCode, RunId, Session, ToolSpec, UserMessage, Waits,
    WhenBusy,
};
use throughline_store::{CommandId, Receipt};
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;

use super::Busy;
use crate::{Caller, Context, DEFAULT_AGENT, agent::ReadyAgent, runtime::new_id};

/// Commands are boxed because a channel sets aside room for 32 at a time.
pub(crate) type Mailbox = mpsc::Sender<Box<Command>>;
pub(super) type Inbox = mpsc::Receiver<Box<Command>>;
pub(crate) type Answerer<T> = oneshot::Sender<Result<T, Refusal>>;
type StateChange = Box<dyn FnOnce(Option<&Value>) -> Result<Value, Refusal> + Send>;

pub(crate) enum Command {
    Send(Box<Sending>, Answerer<()>),
    /// With the reply to write again, if not the last.
    Retry(NewRun, Option<MessageId>, Answerer<()>),
    Input(Input, Answerer<()>),
    /// An input that needs the claims which the agent requires.
    Permit(Arc<JsonObject>, Input, Answerer<()>),
    Delete(Answerer<()>),
    /// A delete, unless the conversation has been used since this time.
    Expire(u64, Answerer<()>),
    /// One of those above, from another node.
    Forwarded(CommandId, Box<Command>),
    /// Answers once the conversation is loaded.
    Wake(Answerer<()>),
    /// Gives the name of the agent that would have this run.
    Agent(NewRun, Answerer<String>),
    Sync(Answerer<()>),
    Snapshot(Answerer<AgentEvent>),
    /// Gives what it takes to run a hook from outside a run.
    Enter(Answerer<(Arc<ReadyAgent>, Context, Busy)>),
    /// Answers once the conversation is no longer at this position, or at once if there is none.
    Follow(Option<(u64, u64)>, Answerer<Standing>),
    /// From a hook or a tool. It counts only while the token is not cancelled.
    Work(CancellationToken, Work),
    /// Presence, the clock, the cluster or background work has changed, or a shutdown has begun.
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
#[derive(Serialize, Deserialize)]
pub(crate) struct Standing {
    pub(crate) position: (u64, u64),
    pub(crate) session: Session,
    pub(crate) waits: Option<Waits>,
    /// The arguments of the call that halted the run.
    pub(crate) halted_with: Option<JsonObject>,
}

/// A user's message on its way to its conversation.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Sending {
    pub(crate) run: NewRun,
    pub(crate) input: UserMessage,
    pub(crate) when_busy: WhenBusy,
    pub(crate) replaces: Option<MessageId>,
    /// Of what a repeat must have the same.
    pub(crate) digest: Vec<u8>,
}

impl Sending {
    pub(crate) fn receipt(&self) -> Receipt {
        Receipt { message_id: self.input.message.id.clone(), run_id: self.run.id.clone(), digest: self.digest.clone() }
    }
}

/// A run that a user asks for. The actor settles its agent, which can depend on the conversation's last.
#[derive(Clone, Serialize, Deserialize)]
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

    /// Picks the agent that was named, or else the conversation's `last`, the default, or the only public one.
    pub(crate) fn agent_among<'a>(
        &self,
        agents: &'a BTreeMap<String, Arc<ReadyAgent>>,
        last: Option<&str>,
    ) -> Result<&'a Arc<ReadyAgent>, Refusal> {
        if let (Some(name), true) = (&self.agent, self.is_chosen) {
            let unknown = || RefusalCode::InvalidValue.because(format!("there is no agent named `{name}`"));
            return agents.get(name).ok_or_else(unknown);
        }
        let public = |name: &str| agents.get(name).filter(|agent| agent.public);
        let only_public = || {
            let mut all = agents.values().filter(|agent| agent.public);
            all.next().filter(|_| all.next().is_none())
        };
        let agent = match &self.agent {
            Some(name) => public(name),
            None => last.and_then(public).or(agents.get(DEFAULT_AGENT)).or_else(only_public),
        };
        let agent = agent.ok_or_else(|| RefusalCode::InvalidValue.because("`agent` must name a public agent"))?;
        agent.check_claims(&self.claims).map(|()| agent)
    }
}

impl Command {
    /// The command itself, and its id if it was forwarded.
    pub(super) fn unwrapped(self) -> (Self, Option<CommandId>) {
        match self {
            Self::Forwarded(id, command) => (*command, Some(id)),
            command => (command, None),
        }
    }

    pub(super) fn refuse(self, refusal: Refusal) {
        match self {
            Self::Forwarded(_, command) => command.refuse(refusal),
            Self::Send(_, answer)
            | Self::Retry(.., answer)
            | Self::Permit(.., answer)
            | Self::Wake(answer)
            | Self::Input(_, answer)
            | Self::Delete(answer)
            | Self::Expire(_, answer)
            | Self::Sync(answer)
            | Self::Work(_, Work::UpdateState(.., answer) | Work::Emit(.., answer) | Work::Input(_, answer)) => {
                _ = answer.send(Err(refusal))
            }
            Self::Snapshot(answer) => _ = answer.send(Err(refusal)),
            Self::Follow(_, answer) => _ = answer.send(Err(refusal)),
            Self::Agent(_, answer) => _ = answer.send(Err(refusal)),
            Self::Enter(answer) => _ = answer.send(Err(refusal)),
            Self::Work(_, Work::GetState(_, answer)) => _ = answer.send(Err(refusal)),
            Self::Work(_, Work::Report(_)) | Self::Nudge => {}
        }
    }
}

pub(crate) fn unknown_conversation() -> Refusal {
    RefusalCode::UnknownConversation.because("there is no such conversation")
}
