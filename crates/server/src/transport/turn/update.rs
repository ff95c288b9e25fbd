//! What a turn's response tells, in neither protocol's words.

use std::{borrow::Cow, sync::Arc};

use serde::Serialize;
use serde_json::Value;
use throughline_core::{CallId, Finish, Message, MessageId, RunError, RunId, Session, ToolCall};

use super::Wait;

/// Words the updates of one response.
pub(crate) trait Protocol: Send + 'static {
    fn write(&mut self, update: Update<'_>, chunk: &mut Chunk);
}

/// In order: `Accepted`, `Began`, any number of replies each followed by its results, and `Ended`, which can come at
/// any point after the first.
pub(crate) enum Update<'a> {
    /// With the run that `cancel` would stop.
    Accepted(Option<&'a RunId>),
    /// The turn is out of the queue. All that follows comes after these messages.
    Began(&'a [Arc<Message>]),
    ReplyStarted,
    Opened(Words, &'a MessageId),
    Grew(Words, &'a MessageId, &'a str),
    Closed(Words, &'a MessageId),
    CallStarted(&'a MessageId, &'a ToolCall),
    CallGrew(&'a CallId, &'a str),
    /// The call's arguments are whole, and its reply is saved.
    CallWritten(&'a ToolCall, Wait<'a>),
    /// All since `ReplyStarted` is taken back, these unfinished calls too, and only these messages stand.
    ReplyVoided(&'a [CallId], &'a [Arc<Message>]),
    CallEnded(&'a ToolCall, &'a Message),
    /// What an executing tool has to show.
    Progress(Value),
    /// The title or the to-do list.
    State(&'a Session),
    Custom(&'a str, &'a Value),
    Ended(Ending<'a>),
}

/// The kinds of text in a reply. At most one is open at a time.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Words {
    Reasoning,
    Text,
}

pub(crate) enum Ending<'a> {
    Completed(Option<Finish>),
    /// The run goes on once the client has acted. These are all the calls that have no result.
    Paused(Vec<(Cow<'a, ToolCall>, Wait<'a>)>),
    Cancelled,
    /// The run failed, or this response cannot follow it any further.
    Failed(RunError),
}

/// Server-Sent Events that go out in one write.
#[derive(Default)]
pub(crate) struct Chunk(pub(crate) Vec<u8>);

impl Chunk {
    pub(crate) fn push(&mut self, event: impl Serialize) {
        // Room for a delta, which most events are.
        self.0.reserve(160);
        self.0.extend_from_slice(b"data: ");
        serde_json::to_writer(&mut self.0, &event).expect("an event is plain data");
        self.0.extend_from_slice(b"\n\n");
    }
}
