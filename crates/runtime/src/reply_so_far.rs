//! The whole reply as it stood at an event, for clients that would rather replace than append.

use std::sync::Arc;

use parking_lot::RwLock;
use throughline_core::{CallId, Delta, Event, Message, MessageId, Session, Streaming, ToolCall, json_size};

/// A reply as it stood at one event. All of a stream's events share one copy of its text, which only grows, so
/// this costs the same however long the reply is.
#[derive(Clone, Debug)]
pub struct ReplySoFar(Stage);

#[derive(Clone, Debug)]
enum Stage {
    Streaming(Prefix),
    Saved(Arc<Message>),
}

#[derive(Clone, Debug)]
struct Prefix {
    stream_id: MessageId,
    words: Arc<RwLock<Words>>,
    content_length: usize,
    reasoning_length: usize,
    calls: Arc<[ToolCall]>,
}

#[derive(Debug, Default)]
struct Words {
    content: String,
    reasoning: String,
}

impl Prefix {
    fn of(Streaming { stream_id, content, reasoning, .. }: &Streaming, calls: Arc<[ToolCall]>) -> Self {
        Self {
            stream_id: stream_id.clone(),
            words: Arc::new(RwLock::new(Words { content: content.clone(), reasoning: reasoning.clone() })),
            content_length: content.len(),
            reasoning_length: reasoning.len(),
            calls,
        }
    }
}

impl ReplySoFar {
    /// The stream, which is also the saved message's id.
    pub fn stream_id(&self) -> &MessageId {
        match &self.0 {
            Stage::Streaming(prefix) => &prefix.stream_id,
            Stage::Saved(message) => &message.id,
        }
    }

    /// A copy of its text.
    pub fn content(&self) -> String {
        match &self.0 {
            Stage::Streaming(prefix) => prefix.words.read().content[..prefix.content_length].to_owned(),
            Stage::Saved(message) => message.content.to_string(),
        }
    }

    /// A copy of its reasoning.
    pub fn reasoning(&self) -> String {
        match &self.0 {
            Stage::Streaming(prefix) => prefix.words.read().reasoning[..prefix.reasoning_length].to_owned(),
            Stage::Saved(message) => message.reasoning.as_deref().unwrap_or_default().to_owned(),
        }
    }

    /// About how many bytes its text and its calls take as JSON.
    pub(crate) fn size(&self) -> usize {
        let text = match &self.0 {
            Stage::Streaming(prefix) => prefix.content_length,
            Stage::Saved(message) => message.content.len(),
        };
        text + self.tool_calls().iter().flat_map(|call| call.arguments.values()).map(json_size).sum::<usize>()
    }

    /// Its calls, without their unfinished argument text.
    pub fn tool_calls(&self) -> &[ToolCall] {
        match &self.0 {
            Stage::Streaming(prefix) => &prefix.calls,
            Stage::Saved(message) => message.calls(),
        }
    }
}

/// Follows one conversation's events.
#[derive(Default)]
pub(crate) struct ReplyTracker(Option<Prefix>);

impl ReplyTracker {
    /// The reply that `event` belongs to, if any. `session` has had the event applied.
    pub(crate) fn after(&mut self, event: &Event, session: &Session) -> Option<ReplySoFar> {
        self.0.take_if(|prefix| session.streaming.as_ref().is_none_or(|current| current.stream_id != prefix.stream_id));
        match event {
            Event::Snapshot(_) => {
                self.0 = session.streaming.as_ref().map(|streaming| Prefix::of(streaming, shown_calls(session)));
                None
            }
            Event::StreamingDelta(delta) => Some(self.grow(delta, session)),
            Event::ToolIdentified { call_id, .. } => self.with_call(call_id, session),
            Event::ToolExecutionUpdate(update) => self.with_call(&update.call_id, session),
            _ => None,
        }
    }

    fn grow(&mut self, delta: &Delta, session: &Session) -> ReplySoFar {
        let prefix = self.0.get_or_insert_with(|| Prefix {
            stream_id: delta.stream_id.clone(),
            words: Arc::default(),
            content_length: 0,
            reasoning_length: 0,
            calls: Arc::default(),
        });
        let mut words = prefix.words.write();
        words.content.extend(delta.text.as_deref());
        words.reasoning.extend(delta.reasoning.as_deref());
        (prefix.content_length, prefix.reasoning_length) = (words.content.len(), words.reasoning.len());
        if streamed_calls(session).len() != prefix.calls.len() {
            prefix.calls = shown_calls(session);
        }
        ReplySoFar(Stage::Streaming(prefix.clone()))
    }

    fn with_call(&mut self, id: &CallId, session: &Session) -> Option<ReplySoFar> {
        Some(ReplySoFar(match &mut self.0 {
            Some(prefix) => {
                prefix.calls = shown_calls(session);
                Stage::Streaming(prefix.clone())
            }
            None => Stage::Saved(session.messages.iter().rfind(|message| message.call(id).is_some())?.clone()),
        }))
    }
}

fn streamed_calls(session: &Session) -> &[ToolCall] {
    session.streaming.as_ref().map_or(&[], |streaming| &streaming.tool_calls)
}

fn shown_calls(session: &Session) -> Arc<[ToolCall]> {
    streamed_calls(session).iter().map(|call| ToolCall { arguments_text: None, ..call.clone() }).collect()
}
