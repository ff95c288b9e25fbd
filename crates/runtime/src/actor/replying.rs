//! One model call, from the hooks before it to the review of its tool calls.
//!
//! The actor's own task polls the model's stream: each hop between tasks would show in the cost of a token.

use std::{
    sync::Arc,
    task::{self, Poll, ready},
};

use futures_util::{FutureExt, StreamExt, future::BoxFuture};
use throughline_core::{Draft, Event, Input, ModelRequest, Review, RunError};
use throughline_model::ModelStream;
use tokio::task::coop;

use super::Actor;
use crate::{Context, agent::ReadyAgent, runtime::new_id};

pub(super) struct Replying {
    pub(super) draft: Draft,
    stage: Stage,
    agent: Arc<ReadyAgent>,
    context: Context,
}

enum Stage {
    Preparing(BoxFuture<'static, Result<ModelRequest, RunError>>),
    Streaming(ModelStream),
    Reviewing(BoxFuture<'static, Result<Vec<Review>, RunError>>),
    /// The draft stays until its end has been committed.
    Over,
}

pub(super) enum News {
    /// The draft has deltas to publish.
    Grew,
    /// An attempt was given up, and these events void it.
    Restarted(Vec<Event>),
    Ended(Result<Vec<Review>, RunError>),
}

impl Replying {
    pub(super) fn new(agent: Arc<ReadyAgent>, context: Context, request: ModelRequest) -> Self {
        let draft = Draft::new(format!("msg_{}", new_id()).into(), context.shared.settings.limits.reply_size);
        let inputs = (agent.clone(), context.clone());
        let stage = Stage::Preparing(async move { inputs.0.prepare_request(&inputs.1, request).await }.boxed());
        Self { draft, stage, agent, context }
    }

    /// Takes in every chunk that is ready. While a flush is due later, growth alone is no news.
    pub(super) fn poll(
        this: &mut Option<Box<Self>>,
        flush_is_due_later: bool,
        task: &mut task::Context<'_>,
    ) -> Poll<News> {
        let Some(this) = this else { return Poll::Pending };
        match this.advance(task) {
            Poll::Pending if !flush_is_due_later && this.draft.has_deltas() => Poll::Ready(News::Grew),
            Poll::Ready(ended @ News::Ended(_)) => {
                this.stage = Stage::Over;
                Poll::Ready(ended)
            }
            other => other,
        }
    }

    fn advance(&mut self, task: &mut task::Context<'_>) -> Poll<News> {
        let failed = |error| Poll::Ready(News::Ended(Err(error)));
        loop {
            // A model that is always ready must not keep the thread, or Stop, waiting.
            let budget = ready!(coop::poll_proceed(task));
            match &mut self.stage {
                Stage::Preparing(request) => match ready!(request.poll_unpin(task)) {
                    Ok(request) => self.stage = Stage::Streaming(self.agent.model.stream(Arc::new(request))),
                    Err(error) => return failed(error),
                },
                Stage::Streaming(stream) => match ready!(stream.poll_next_unpin(task)) {
                    Some(Ok(chunk)) => match self.draft.push(chunk, &new_id) {
                        Ok(events) if events.is_empty() => {}
                        Ok(events) => return Poll::Ready(News::Restarted(events)),
                        Err(too_large) => return failed(RunError::new("reply_too_large", too_large.to_string())),
                    },
                    Some(Err(error)) => return failed(error.into()),
                    None => self.stage = self.review(),
                },
                Stage::Reviewing(reviews) => return reviews.poll_unpin(task).map(News::Ended),
                Stage::Over => return Poll::Pending,
            }
            budget.made_progress();
        }
    }

    fn review(&self) -> Stage {
        let (agent, context, calls) = (self.agent.clone(), self.context.clone(), self.draft.written_calls());
        let reply =
            self.draft.finished(calls.iter().map(|written| written.call.clone()).collect(), context.shared.now());
        Stage::Reviewing(async move { agent.review_reply(&context, &reply, &calls).await }.boxed())
    }
}

impl Actor<'_> {
    /// Publishes what is new, and gives the input that the reply's end is.
    pub(super) fn follow_reply(&mut self, news: News) -> Option<Input> {
        match news {
            News::Grew => self.flush_soon(),
            News::Restarted(events) => self.bridge.publish(events),
            News::Ended(Ok(reviews)) => return Some(Input::Replied(reviews)),
            News::Ended(Err(error)) => {
                tracing::warn!(
                    run = self.conversation.latest_run().map(|run| &*run.id),
                    code = error.code,
                    "the run failed"
                );
                return Some(Input::Failed(error));
            }
        }
        None
    }

    pub(super) fn flush_deltas(&mut self) {
        self.timers.flush = None;
        if let Some(replying) = &mut self.replying {
            let mut events = Vec::new();
            replying.draft.take_deltas(&mut events);
            self.bridge.publish(events);
        }
    }
}
