//! Starting and ending the work that a committed step calls for.

use std::sync::Arc;

use throughline_core::{Effect, Input, ModelRequest, Refusal, RefusalCode, Resumption, RunError, ToolCall};
use tokio::{sync::oneshot, time::Instant};
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use super::{Actor, replying::Replying};
use crate::{Caller, Context, agent::ReadyAgent, tool::Execution};

impl Actor<'_> {
    pub(super) fn perform(&mut self, effect: Effect) {
        let begun = match effect {
            Effect::EndWork => return self.end_work(),
            Effect::WindDown => return self.winding_down.cancel(),
            Effect::CallModel if self.home.shared.is_stopping() => return,
            Effect::CallModel => self.call_model(),
            Effect::RunTool(call, resumption) => self.run_tool(call, resumption),
        };
        if let Err(gone) = begun {
            self.unsaved.push_back(Input::Failed(RunError::new("unknown_agent", gone.detail)));
            self.timers.save = Some(Instant::now());
        }
    }

    /// The latest run's agent, and the context for its hooks and tools.
    pub(super) fn enter(&self) -> Result<(Arc<ReadyAgent>, Context), Refusal> {
        let run = self.conversation.latest_run().ok_or_else(super::unknown_conversation)?;
        let gone = || RefusalCode::WrongState.because(format!("The agent `{}` no longer exists.", run.agent));
        let agent = self.home.shared.agents.get(&run.agent).ok_or_else(gone)?;
        let context = Context {
            shared: self.home.shared.clone(),
            caller: Caller { user: self.home.key.user.clone(), claims: run.claims.clone() },
            key: self.home.key.clone(),
            conversation_id: self.home.key.root().id,
            title: self.conversation.title().map(Arc::from),
            model: agent.model.clone(),
            background: self.background.clone(),
            run_id: run.id.clone(),
            client_context: self.conversation.transcript().latest_context().cloned(),
            client_tools: run.client_tools.clone(),
            owner: Arc::default(),
            wanted: self.work.clone(),
            spans: self.watch.spans.clone(),
        };
        Ok((agent.clone(), context))
    }

    fn enter_to_work(&mut self) -> Result<(Arc<ReadyAgent>, Context), Refusal> {
        self.watch.work(&self.home.key, self.conversation.latest_run().ok_or_else(super::unknown_conversation)?);
        self.enter()
    }

    fn call_model(&mut self) -> Result<(), Refusal> {
        let ((agent, context), request) =
            (self.enter_to_work()?, ModelRequest::from_transcript(self.conversation.transcript()));
        self.replying = Some(Box::new(Replying::new(agent, context, request)));
        self.timers.next_delta = Instant::now();
        Ok(())
    }

    fn run_tool(&mut self, call: Box<ToolCall>, resumption: Resumption) -> Result<(), Refusal> {
        let ((agent, context), (finished, next)) = (self.enter_to_work()?, oneshot::channel());
        let before = agent.runs_in_order(&call.name).then(|| self.last_in_order.replace(next)).flatten();
        let (mailbox, winding_down) = (self.home.mailbox.clone(), self.winding_down.clone());
        let log = context.spans.log.clone();
        let execution = Execution { agent, context, call, resumption, mailbox, winding_down };
        let in_turn = async move {
            if let Some(before) = before {
                _ = before.await;
            }
            execution.run().await;
            drop::<oneshot::Sender<()>>(finished);
        };
        tokio::spawn(in_turn.instrument(log));
        Ok(())
    }

    fn end_work(&mut self) {
        std::mem::take(&mut self.work).cancel();
        (self.replying, self.last_in_order, self.winding_down) = (None, None, CancellationToken::new());
        self.unsaved.clear();
    }
}
