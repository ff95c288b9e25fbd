//! What runs and tool calls tell operators: ids for the log, spans under OpenTelemetry's GenAI conventions, and metrics.
//! None of it holds what a user, a model or a tool wrote.

use std::sync::Arc;

use metrics::histogram;
use throughline_core::{ConversationKey, RunError, RunSpec, RunState, Status, ToolCall, ToolOutcome};
use tokio::time::Instant;
use tracing::{Instrument, Span, field::Empty, info_span};

/// Where a piece of work stands, in the log and in a trace.
#[derive(Clone)]
pub(crate) struct Spans {
    pub(crate) log: Span,
    trace: Span,
}

impl Spans {
    pub(crate) fn around<F: Future>(self, work: F) -> impl Future<Output = F::Output> {
        work.instrument(self.trace).instrument(self.log)
    }

    pub(crate) fn in_scope<T>(&self, work: impl FnOnce() -> T) -> T {
        self.log.in_scope(|| self.trace.in_scope(work))
    }

    /// For a middleware's work beside the run, which may outlast it.
    pub(crate) fn beside(&self, middleware: &str) -> Self {
        let trace = info_span!(target: "gen_ai", parent: &self.trace, "middleware", otel.name = middleware);
        Self { log: self.log.clone(), trace }
    }
}

/// Names a conversation in each line of the log. It is of the highest level, so that no filter takes it off a line.
pub(crate) fn log_span(key: &ConversationKey, run: Option<&RunSpec>) -> Span {
    tracing::error_span!(parent: None, "in", user = &*key.user, conversation = &*key.id, run = run.map(|run| &*run.id))
}

/// Follows a conversation's runs, each from when it starts or goes on until it ends or waits for a person.
pub(crate) struct RunWatch {
    pub(crate) spans: Spans,
    /// For a sub-agent, the call that it works for.
    caller: Span,
    working: Option<(Arc<RunSpec>, Instant)>,
}

impl RunWatch {
    pub(crate) fn new(log: Span, caller: Span) -> Self {
        Self { spans: Spans { log, trace: Span::none() }, caller, working: None }
    }

    pub(crate) fn work(&mut self, key: &ConversationKey, run: &Arc<RunSpec>) {
        if self.working.is_some() {
            return;
        }
        let trace = info_span!(
            target: "gen_ai",
            parent: &self.caller,
            "invoke_agent",
            otel.name = format!("invoke_agent {}", run.agent),
            otel.status_code = Empty,
            gen_ai.operation.name = "invoke_agent",
            gen_ai.agent.name = run.agent,
            gen_ai.conversation.id = &*key.id,
            user.id = &*key.user,
            throughline.run.id = &*run.id,
            throughline.run.status = Empty,
            error.type = Empty,
        );
        self.spans = Spans { log: log_span(key, Some(run)), trace };
        self.spans.in_scope(|| tracing::debug!(agent = run.agent, "a run is at work"));
        self.working = Some((run.clone(), Instant::now()));
    }

    pub(crate) fn see(&mut self, state: &RunState) {
        let status = match state.status {
            Status::Running => return,
            Status::Idle => "idle",
            Status::Interrupted => "interrupted",
            Status::Cancelled => "cancelled",
            Status::Error => "error",
        };
        self.end(status, state.error.as_ref());
    }

    fn end(&mut self, status: &'static str, error: Option<&RunError>) {
        let Some((run, began)) = self.working.take() else { return };
        let (took, trace) = (began.elapsed(), &self.spans.trace);
        histogram!("throughline_run_seconds", "agent" => run.agent.clone(), "status" => status).record(took);
        trace.record("throughline.run.status", status);
        self.spans.in_scope(|| match error {
            Some(error) => {
                trace.record("error.type", &error.code).record("otel.status_code", "error");
                tracing::warn!(code = error.code, "the run failed");
            }
            None => tracing::debug!(status, millis = took.as_millis() as u64, "a run has stopped working"),
        });
        self.spans.trace = Span::none();
    }
}

impl Drop for RunWatch {
    /// A deletion, a shutdown or a move to another node ends the work with no change of status.
    fn drop(&mut self) {
        self.end("cancelled", None);
    }
}

/// Follows one call of a tool that the agent has.
pub(crate) struct ToolWatch {
    pub(crate) spans: Spans,
    began: Instant,
}

impl ToolWatch {
    pub(crate) fn begin(run: &Spans, call: &ToolCall) -> Self {
        let trace = info_span!(
            target: "gen_ai",
            parent: &run.trace,
            "execute_tool",
            otel.name = format!("execute_tool {}", call.name),
            otel.status_code = Empty,
            gen_ai.operation.name = "execute_tool",
            gen_ai.tool.name = call.name,
            gen_ai.tool.type = "function",
            gen_ai.tool.call.id = &*call.call_id,
            error.type = Empty,
        );
        Self { spans: Spans { log: run.log.clone(), trace }, began: Instant::now() }
    }

    /// A call that was stopped has no outcome.
    pub(crate) fn end(self, call: &ToolCall, outcome: Option<&ToolOutcome>) {
        let outcome = match outcome {
            None => "cancelled",
            Some(ToolOutcome::Completed(_) | ToolOutcome::Halted(_)) => "completed",
            Some(ToolOutcome::Paused(_) | ToolOutcome::Delegated(_)) => "interrupted",
            Some(ToolOutcome::Failed(_)) => {
                self.spans.trace.record("error.type", "tool_failed").record("otel.status_code", "error");
                "failed"
            }
        };
        let (tool, took) = (call.name.clone(), self.began.elapsed());
        self.spans.in_scope(|| tracing::debug!(tool, outcome, millis = took.as_millis() as u64, "a tool call ended"));
        histogram!("throughline_tool_seconds", "tool" => tool, "outcome" => outcome).record(took);
    }
}
