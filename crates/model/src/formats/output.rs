//! What a format makes of a stream's events.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use serde_json::Value;
use throughline_core::{CallPiece, Chunk, Finish, Usage};

use crate::ModelErrorKind;

/// Reads one reply.
pub(crate) trait Decoder: Default + Send + Unpin + 'static {
    /// Reads one event's data. Events and fields that it does not know are skipped.
    fn decode(&mut self, data: &str, output: &mut Output) -> Result<(), Fault>;

    /// Gives up what it has held back, at the end of a whole reply.
    fn flush(&mut self, _output: &mut Output) {}
}

/// Why an event ends the attempt.
pub(crate) enum Fault {
    Malformed,
    /// The event is the provider's error.
    Reported,
    Failed(ModelErrorKind, &'static str),
}

impl Fault {
    /// The call itself is withheld, so there is nothing to answer with an error result. Another try may do.
    pub(super) const INVALID_CALL: Self =
        Self::Failed(ModelErrorKind::ServerError, "The model wrote a tool call that is not valid.");
}

impl From<serde_json::Error> for Fault {
    fn from(_: serde_json::Error) -> Self {
        Self::Malformed
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Progress {
    Writing,
    /// The reply is whole, though its usage may follow within `trailer`.
    Finished {
        trailer: Duration,
    },
    /// The terminal marker has come.
    Done,
}

/// Chunks that wait to be handed over, and how far the reply has got. Empty pieces are not output.
pub(crate) struct Output {
    pub(crate) chunks: VecDeque<Chunk>,
    pub(crate) progress: Progress,
    pub(crate) finish: Option<Finish>,
    /// Whether the reply has moved on since the timeout last looked.
    pub(crate) has_advanced: bool,
    identity: Arc<str>,
    pub(crate) usage: Option<Usage>,
}

impl Output {
    pub(crate) fn new(identity: Arc<str>) -> Self {
        Self {
            chunks: VecDeque::new(),
            progress: Progress::Writing,
            finish: None,
            has_advanced: false,
            identity,
            usage: None,
        }
    }

    pub(super) fn text(&mut self, text: String) {
        if !text.is_empty() {
            self.write(Chunk::Text(text));
        }
    }

    /// Text in which the model declines to answer.
    pub(super) fn refusal(&mut self, text: String) {
        if !text.is_empty() {
            self.finish = Some(Finish::ContentFilter);
            self.write(Chunk::Text(text));
        }
    }

    pub(super) fn reasoning(&mut self, text: String) {
        if !text.is_empty() {
            self.write(Chunk::Reasoning(text));
        }
    }

    pub(super) fn call(&mut self, piece: CallPiece) {
        if piece.name.is_some() || piece.provider_id.is_some() || !piece.arguments.is_empty() {
            self.write(Chunk::Call(piece));
        }
    }

    pub(super) fn arguments(&mut self, index: usize, arguments: String) {
        self.call(CallPiece { index, arguments, ..CallPiece::default() });
    }

    pub(super) fn opaque(&mut self, data: Value) {
        self.has_advanced = true;
        self.chunks.push_back(Chunk::Opaque { model: self.identity.to_string(), data });
    }

    pub(super) fn usage(&mut self, input_tokens: u64, output_tokens: u64) {
        let usage = Usage { input_tokens, output_tokens };
        if self.usage.replace(usage) != Some(usage) {
            self.chunks.push_back(Chunk::Usage(usage));
        }
    }

    /// Notes why the reply ends. A later, milder reason does not hide that it was cut off or refused.
    pub(super) fn finished(&mut self, finish: Finish, trailer: Duration) {
        if !matches!(self.finish, Some(Finish::Length | Finish::ContentFilter)) {
            self.finish = Some(finish);
        }
        self.has_advanced |= self.progress == Progress::Writing;
        self.progress = Progress::Finished { trailer };
    }

    pub(super) fn done(&mut self) {
        (self.progress, self.has_advanced) = (Progress::Done, true);
    }

    fn write(&mut self, chunk: Chunk) {
        // Some providers give a finish reason after each call, and then go on.
        (self.progress, self.has_advanced) = (Progress::Writing, true);
        self.chunks.push_back(chunk);
    }
}
