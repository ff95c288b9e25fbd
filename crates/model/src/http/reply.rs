//! One attempt's response, as chunks. This is the path that every token takes.

use std::{
    pin::Pin,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    task::{Context, Poll, ready},
    time::Duration,
};

use bytes::Bytes;
use futures_util::{Stream, StreamExt, future::BoxFuture, stream::BoxStream};
use reqwest::{Response, header::CONTENT_TYPE};
use sse_stream::{Sse, SseByteStream};
use throughline_core::Chunk;
use tokio::time::{Instant, Sleep};

use super::{endpoint::Endpoint, surrogates::Surrogates};
use crate::{
    ModelError, ModelErrorKind, ModelSettings,
    formats::{Decoder, Fault, Output, Progress},
    telemetry::CallWatch,
};

/// How long the end of the body is awaited after the terminal marker, so that the connection can be used again.
const DRAIN_TIMEOUT: Duration = Duration::from_millis(25);
/// A flood of events with no output in them must not keep the task from its timer or its other work.
const EVENTS_PER_POLL: usize = 256;
/// As good as no timeout, and safe to add to an instant.
const FOREVER: Duration = Duration::from_hours(365 * 24);

pub(super) struct Reply<D> {
    endpoint: Arc<Endpoint>,
    state: State,
    decoder: D,
    surrogates: Surrogates,
    output: Output,
    /// Set once, and moved only when it fires too early or the deadline comes closer.
    timer: Option<Pin<Box<Sleep>>>,
    last_progress: Instant,
    last_deadline: Instant,
    has_output: bool,
    watch: CallWatch,
}

enum State {
    Opening(BoxFuture<'static, Result<Response, ModelError>>),
    Reading(Box<Events>),
    /// The connection is released, and the output is left to hand over, with this error after it.
    Ended(Option<ModelError>),
}

struct Events {
    stream: SseByteStream<LimitedBody>,
    unparsed_bytes: Arc<AtomicUsize>,
    /// Whether the response's type or content has shown it to be an event stream.
    is_event_stream: bool,
}

/// A body that fails when too much of it has gone by, in all or without an event. Neither the parser nor a decoder
/// has a limit on what it holds back.
struct LimitedBody {
    body: BoxStream<'static, reqwest::Result<Bytes>>,
    unparsed_bytes: Arc<AtomicUsize>,
    limit: usize,
    allowance: usize,
}

#[derive(Debug, thiserror::Error)]
enum BodyError {
    #[error("an event is too large")]
    TooLarge,
    #[error("the stream is too large")]
    Endless,
    #[error("the connection broke")]
    Broken,
}

impl Stream for LimitedBody {
    type Item = Result<Bytes, BodyError>;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        if self.unparsed_bytes.load(Relaxed) > self.limit {
            return Poll::Ready(Some(Err(BodyError::TooLarge)));
        }
        if self.allowance == 0 {
            return Poll::Ready(Some(Err(BodyError::Endless)));
        }
        let bytes = ready!(self.body.poll_next_unpin(context));
        if let Some(Ok(bytes)) = &bytes {
            self.unparsed_bytes.fetch_add(bytes.len(), Relaxed);
            self.allowance = self.allowance.saturating_sub(bytes.len());
        }
        Poll::Ready(bytes.map(|bytes| bytes.map_err(|_| BodyError::Broken)))
    }
}

impl Events {
    fn new(response: Response, settings: &ModelSettings) -> Self {
        let (limit, allowance) = (settings.max_event_bytes, settings.max_stream_bytes);
        let kind = response.headers().get(CONTENT_TYPE);
        let is_event_stream = kind.is_some_and(|kind| kind.as_bytes().starts_with(b"text/event-stream"));
        let unparsed_bytes = Arc::<AtomicUsize>::default();
        let body = LimitedBody {
            body: response.bytes_stream().boxed(),
            unparsed_bytes: unparsed_bytes.clone(),
            limit,
            allowance,
        };
        Self { stream: SseByteStream::new(body), unparsed_bytes, is_event_stream }
    }
}

impl<D: Decoder> Reply<D> {
    pub(super) fn new(endpoint: Arc<Endpoint>, response: BoxFuture<'static, Result<Response, ModelError>>) -> Self {
        Self {
            output: Output::new(endpoint.identity.clone()),
            watch: CallWatch::begin(&endpoint.settings, &endpoint.url),
            last_deadline: Instant::now() + endpoint.settings.reply_timeout.min(FOREVER),
            endpoint,
            state: State::Opening(response),
            decoder: D::default(),
            surrogates: Surrogates::default(),
            timer: None,
            last_progress: Instant::now(),
            has_output: false,
        }
    }

    /// Takes one step: the response's head, one event, or the end.
    fn poll_step(&mut self, context: &mut Context<'_>) -> Poll<Result<(), ModelError>> {
        let events = match &mut self.state {
            State::Reading(events) => events,
            State::Opening(response) => {
                let response = ready!(response.as_mut().poll(context))?;
                self.state = State::Reading(Box::new(Events::new(response, &self.endpoint.settings)));
                return Poll::Ready(Ok(()));
            }
            State::Ended(_) => return Poll::Ready(Ok(())),
        };
        let error = match ready!(events.stream.poll_next_unpin(context)) {
            Some(Ok(event)) => {
                events.unparsed_bytes.store(0, Relaxed);
                events.is_event_stream = true;
                return Poll::Ready(self.decode(event));
            }
            None if !events.is_event_stream => self.endpoint.not_a_stream("another kind of response"),
            Some(Err(sse_stream::Error::Body(error))) if matches!(error.downcast_ref(), Some(BodyError::TooLarge)) => {
                self.too_large()
            }
            Some(Err(sse_stream::Error::Body(error))) if matches!(error.downcast_ref(), Some(BodyError::Endless)) => {
                let limit = self.endpoint.settings.max_stream_bytes;
                ModelError::new(
                    ModelErrorKind::Endless,
                    format!("The model's stream went past the limit of {limit} bytes."),
                )
            }
            None | Some(Err(sse_stream::Error::Body(_))) => {
                ModelError::new(ModelErrorKind::Interrupted, "The model's stream ended before its reply did.")
            }
            Some(Err(_)) => ModelError::new(ModelErrorKind::InvalidResponse, "The model's stream is not valid UTF-8."),
        };
        self.stop_reading(error);
        Poll::Ready(Ok(()))
    }

    fn decode(&mut self, event: Sse) -> Result<(), ModelError> {
        let data = event.data.as_deref().unwrap_or_default().trim_ascii();
        if data.is_empty() || self.output.progress == Progress::Done {
            return Ok(());
        }
        if data.len() > self.endpoint.settings.max_event_bytes {
            return Err(self.too_large());
        }
        let decoded = match event.event.as_deref() {
            Some("error") => Err(Fault::Reported),
            Some("ping" | "keepalive") => Ok(()),
            _ => match self.decoder.decode(data, &mut self.output) {
                Err(Fault::Malformed) => self.decoder.decode(&self.surrogates.rejoin(data), &mut self.output),
                decoded => decoded,
            },
        };
        decoded.map_err(|fault| match fault {
            Fault::Reported => self.endpoint.reported(data),
            Fault::Failed(kind, message) => ModelError::new(kind, message),
            Fault::Malformed => {
                let provider = self.endpoint.settings.provider;
                ModelError::new(
                    ModelErrorKind::InvalidResponse,
                    format!("The model sent an event that is not in the {provider} format."),
                )
            }
        })
    }

    fn too_large(&self) -> ModelError {
        let limit = self.endpoint.settings.max_event_bytes;
        let message = format!("The model sent an event over the limit of {limit} bytes.");
        ModelError::new(ModelErrorKind::InvalidResponse, message)
    }

    /// No more will be read. That is this error, unless the provider has said that the reply is whole.
    fn stop_reading(&mut self, error: ModelError) {
        if self.output.progress == Progress::Writing {
            self.state = State::Ended(Some(error));
        } else {
            self.decoder.flush(&mut self.output);
            self.output.chunks.extend(self.output.finish.map(Chunk::Finish));
            self.state = State::Ended(None);
        }
    }

    /// Resolves when the provider has been quiet or has gone on for too long, and then stops reading.
    fn poll_deadline(&mut self, context: &mut Context<'_>) -> Poll<()> {
        if std::mem::take(&mut self.output.has_advanced) {
            (self.last_progress, self.has_output) = (Instant::now(), true);
        }
        let patience = match self.output.progress {
            Progress::Writing if self.has_output => self.endpoint.settings.idle_timeout,
            Progress::Writing => self.endpoint.settings.timeout,
            Progress::Finished { trailer } => trailer,
            Progress::Done => DRAIN_TIMEOUT,
        };
        let deadline = self.last_deadline.min(self.last_progress + patience.min(FOREVER));
        let timer = self.timer.get_or_insert_with(|| Box::pin(tokio::time::sleep_until(deadline)));
        if deadline < timer.deadline() {
            timer.as_mut().reset(deadline);
        }
        ready!(timer.as_mut().poll(context));
        if deadline > timer.deadline() {
            timer.as_mut().reset(deadline);
            ready!(timer.as_mut().poll(context));
        }
        let (kind, lapse, patience) = match deadline == self.last_deadline {
            true => (ModelErrorKind::Endless, "did not finish its reply in", self.endpoint.settings.reply_timeout),
            false if self.has_output => (ModelErrorKind::Timeout, "went silent for", patience),
            false => (ModelErrorKind::Timeout, "gave no output in", patience),
        };
        self.stop_reading(ModelError::new(kind, format!("The model {lapse} {patience:?}.")));
        Poll::Ready(())
    }
}

impl<D> Drop for Reply<D> {
    fn drop(&mut self) {
        self.watch.end(&self.endpoint.settings.name, self.output.usage);
    }
}

impl<D: Decoder> Stream for Reply<D> {
    type Item = Result<Chunk, ModelError>;

    fn poll_next(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let this = self.get_mut();
        let mut steps = 0;
        loop {
            if let Some(chunk) = this.output.chunks.pop_front() {
                if !matches!(chunk, Chunk::Usage(_) | Chunk::Finish(_)) {
                    this.watch.see_output();
                }
                return Poll::Ready(Some(Ok(chunk)));
            }
            if let State::Ended(error) = &mut this.state {
                this.watch.outcome.get_or_insert(error.as_ref().map_or(Ok(()), |error| Err(error.kind)));
                return Poll::Ready(error.take().map(Err));
            }
            steps += 1;
            if steps > EVENTS_PER_POLL {
                context.waker().wake_by_ref();
                ready!(this.poll_deadline(context));
                continue;
            }
            match this.poll_step(context) {
                Poll::Ready(Ok(())) => {}
                Poll::Ready(Err(error)) => this.state = State::Ended(Some(error)),
                Poll::Pending => ready!(this.poll_deadline(context)),
            }
        }
    }
}
