//! One model call, from the hooks before it to the review of its tool calls.
//!
//! The actor's own task polls the model's stream: each hop between tasks would show in the cost of a token.

use std::{
    sync::Arc,
    task::{self, Poll, ready},
};

use futures_util::{FutureExt, StreamExt, future::BoxFuture};
use throughline_core::{Chunk, Draft, Event, Input, MessageId, ModelRequest, RunError};
use throughline_model::ModelStream;
use tokio::task::coop;

use super::Actor;
use crate::{Context, EndRun, agent::ReadyAgent, attachments::Room, runtime::new_id, spending::Meter};

pub(super) struct Replying {
    pub(super) draft: Draft,
    stage: Stage,
    agent: Arc<ReadyAgent>,
    context: Context,
    mends: u8,
}

/// How often middleware may mend a failed model call and have it made again.
const MAX_MENDS: u8 = 3;

enum Stage {
    Preparing(BoxFuture<'static, Result<(ModelRequest, Room), EndRun>>),
    Streaming {
        stream: ModelStream,
        meter: Box<Meter>,
        _room: Room,
    },
    /// Gives the error back, unless a middleware has mended its cause.
    Mending(BoxFuture<'static, Option<RunError>>),
    Reviewing(BoxFuture<'static, Result<Input, EndRun>>),
    /// The draft stays until its end has been committed.
    Over,
}

enum News {
    /// An attempt was given up, and these events void it.
    Restarted(Vec<Event>),
    /// The call failed, and is to be made again from the transcript.
    Mended,
    Ended(Result<Input, EndRun>),
}

impl Replying {
    pub(super) fn new(agent: Arc<ReadyAgent>, context: Context, request: ModelRequest) -> Self {
        let draft = Draft::new(MessageId::generated(&new_id()), context.shared.settings.limits.reply_size);
        Self { draft, stage: prepare(agent.clone(), context.clone(), request), agent, context, mends: 0 }
    }

    /// Takes in every chunk that is ready.
    fn advance(&mut self, task: &mut task::Context<'_>) -> Poll<News> {
        let failed = |error: RunError| Poll::Ready(News::Ended(Err(error.into())));
        loop {
            // A model that is always ready must not keep the thread, or Stop, waiting.
            let budget = ready!(coop::poll_proceed(task));
            match &mut self.stage {
                Stage::Preparing(request) => match ready!(request.poll_unpin(task)) {
                    Ok((request, _room)) => {
                        let request = Arc::new(request);
                        let (stream, meter) =
                            (self.agent.model.stream(request.clone()), Meter::new(self.context.clone(), request));
                        self.stage = Stage::Streaming { stream, meter: meter.into(), _room };
                    }
                    Err(ending) => return Poll::Ready(News::Ended(Err(ending))),
                },
                Stage::Streaming { stream, meter, .. } => match meter.see(ready!(stream.poll_next_unpin(task))) {
                    Some(Ok(chunk)) => match self.draft.push(chunk, &new_id) {
                        Ok(events) if events.is_empty() => {}
                        Ok(events) => return Poll::Ready(News::Restarted(events)),
                        Err(too_large) => return failed(RunError::new("reply_too_large", too_large.to_string())),
                    },
                    Some(Err(error)) if self.mends == MAX_MENDS => return failed(error.into()),
                    Some(Err(error)) => {
                        let (agent, context, request) =
                            (self.agent.clone(), self.context.clone(), meter.request().clone());
                        self.stage =
                            Stage::Mending(async move { agent.mend(&context, &request, error.into()).await }.boxed());
                    }
                    None => self.stage = self.review(),
                },
                Stage::Mending(mending) => {
                    return ready!(mending.poll_unpin(task)).map_or(Poll::Ready(News::Mended), failed);
                }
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

fn prepare(agent: Arc<ReadyAgent>, context: Context, request: ModelRequest) -> Stage {
    Stage::Preparing(async move { agent.prepare_request(&context, request).await }.boxed())
}

impl Actor<'_> {
    /// Publishes what the model has written. It is ready when the actor has more than that to do, with the input that
    /// the reply's end is. A token alone leaves it pending, so that nothing else is looked at again.
    pub(super) fn poll_reply(&mut self, task: &mut task::Context<'_>) -> Poll<Option<Input>> {
        let Some(replying) = &mut self.replying else { return Poll::Pending };
        if let Poll::Ready(news) = self.watch.spans.in_scope(|| replying.advance(task)) {
            if matches!(news, News::Ended(_)) {
                replying.stage = Stage::Over;
            }
            return Poll::Ready(self.follow_reply(news));
        }
        if self.timers.flush.is_some() || !replying.draft.has_deltas() {
            return Poll::Pending;
        }
        self.flush_soon();
        if self.timers.flush.is_none() && self.followers.is_empty() { Poll::Pending } else { Poll::Ready(None) }
    }

    fn follow_reply(&mut self, news: News) -> Option<Input> {
        match news {
            News::Restarted(events) => self.bridge.publish(events),
            News::Mended => {
                let replying = self.replying.as_mut()?;
                let request = ModelRequest::from_transcript(self.conversation.transcript());
                replying.stage = prepare(replying.agent.clone(), replying.context.clone(), request);
                replying.mends += 1;
                self.bridge.publish(replying.draft.push(Chunk::Restart, &new_id).unwrap_or_default());
            }
            News::Ended(Ok(replied)) => return Some(replied),
            News::Ended(Err(EndRun::Halt(message))) => return Some(Input::Halted(message)),
            News::Ended(Err(EndRun::Fail(error))) => return Some(Input::Failed(error)),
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
