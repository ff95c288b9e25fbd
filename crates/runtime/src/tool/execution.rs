//! Running one call on the server, in a task of its own.

use std::{panic::AssertUnwindSafe, pin::pin, sync::Arc, time::Duration};

use futures_util::FutureExt;
use throughline_core::{Input, MAY_HAVE_TAKEN_EFFECT, Resumption, Returned, ToolCall, ToolOutcome, ToolProgress};
use tokio::{
    select,
    sync::watch,
    time::{sleep, timeout},
};
use tokio_util::sync::CancellationToken;

use super::{ToolContext, capped};
use crate::{
    Context,
    actor::{Command, Mailbox, Work},
    agent::{ReadyAgent, ReadyTool},
    telemetry::ToolWatch,
};

/// How long a tool has to clean up after it was told to stop.
const CLEAN_UP: Duration = Duration::from_secs(5);
/// Progress goes out no more often than this.
pub(super) const PROGRESS_INTERVAL: Duration = Duration::from_millis(50);

/// A call whose start has been committed.
pub(crate) struct Execution {
    pub(crate) agent: Arc<ReadyAgent>,
    pub(crate) context: Context,
    pub(crate) call: Box<ToolCall>,
    pub(crate) resumption: Resumption,
    pub(crate) mailbox: Mailbox,
    pub(crate) winding_down: CancellationToken,
}

impl Execution {
    /// Whatever the tool does, the actor hears of one outcome, unless it has stopped listening.
    pub(crate) async fn run(self) {
        let call_id = self.call.call_id.clone();
        // The config can have changed while the call waited for its approval.
        let ready = match self.agent.tool_for(&self.call.name, &self.call.arguments) {
            Ok(ready) => ready,
            Err(fault) => {
                let error = match self.resumption == Resumption::default() {
                    true => format!("The call did not run: {fault}."),
                    false => format!("The call had begun, and cannot go on: {fault}. What it did until then stands."),
                };
                return self.finish(ToolOutcome::Failed(error), None).await;
            }
        };
        let (report, reports) =
            watch::channel(ToolProgress { call_id: call_id.clone(), display_text: None, progress: None });
        let stop = self.context.wanted.child_token();
        let watch = ToolWatch::begin(&self.context.spans, &self.call);
        let context = Context { spans: watch.spans.clone(), ..self.context.owned_by(&ready.owner) };
        let context = ToolContext {
            context,
            call_id,
            resumption: self.resumption.clone(),
            delegations: Arc::default(),
            report,
            stop: stop.clone(),
            winding_down: self.winding_down.clone(),
        };

        let calling = watch.spans.clone().around(self.call_with_hooks(&ready, context));
        let mut running = pin!(AssertUnwindSafe(calling).catch_unwind().fuse());
        let outcome = select! {
            biased;
            () = stop.cancelled() => None,
            result = &mut running => Some(result.unwrap_or_else(|_| {
                tracing::error!(tool = ready.tool.spec.name, "a tool panicked");
                ToolOutcome::Failed("The tool crashed. It may or may not have taken effect.".into())
            })),
            () = sleep(ready.tool.timeout) => {
                stop.cancel();
                let limit = ready.tool.timeout;
                Some(ToolOutcome::Failed(format!(
                    "The tool timed out after {limit:?}. {MAY_HAVE_TAKEN_EFFECT}"
                )))
            }
            never = self.forward(reports.clone()) => match never {},
        };
        watch.end(&self.call, outcome.as_ref());
        if let Some(outcome) = outcome {
            let display_text = reports.borrow().display_text.clone();
            self.finish(outcome, display_text).await;
        }
        if stop.is_cancelled() {
            _ = timeout(CLEAN_UP, running).await;
        }
    }

    async fn call_with_hooks(&self, ready: &ReadyTool, context: ToolContext) -> ToolOutcome {
        let (call, hooks) = (&*self.call, &self.agent.middleware);
        let result = async {
            for hook in hooks {
                hook.before_tool(&self.context.owned_by(hook.name()), call).await?;
            }
            // Another node may have told the model by now that the outcome is unknown.
            if !context.background.tenure.confirm().await {
                context.stop.cancelled().await;
            }
            // The clean-up after a Stop is for a tool that has begun, and must not be where one begins.
            if context.stop.is_cancelled() {
                return Err("The call was cancelled and did not run.".into());
            }
            let handler =
                ready.tool.handler.as_ref().ok_or("The call did not run: the tool now runs in the browser.")?;
            handler(call.arguments.clone(), context).await
        };
        let mut outcome = result.await.map_or_else(|error| error.0, ToolOutcome::Completed);
        for hook in hooks.iter().rev() {
            hook.after_tool(&self.context.owned_by(hook.name()), call, &mut outcome).await;
        }
        outcome
    }

    async fn forward(&self, mut reports: watch::Receiver<ToolProgress>) -> std::convert::Infallible {
        while reports.changed().await.is_ok() {
            let report = reports.borrow_and_update().clone();
            self.tell(Input::ToolProgressed(report)).await;
            sleep(PROGRESS_INTERVAL).await;
        }
        std::future::pending().await
    }

    async fn finish(&self, outcome: ToolOutcome, display_text: Option<String>) {
        let outcome = capped(outcome, self.context.shared.settings.limits.tool_result);
        self.tell(Input::ToolReturned(Returned { call_id: self.call.call_id.clone(), outcome, display_text })).await;
    }

    async fn tell(&self, input: Input) {
        _ = self.mailbox.send(Box::new(Command::Work(self.context.wanted.clone(), Work::Report(input)))).await;
    }
}
