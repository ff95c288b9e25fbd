//! Tells a client what the session holds and it has not heard yet. A live reply, a replay and a new epoch are all that.

use std::sync::Arc;

use throughline_core::{CallId, Message, MessageId, Role, Session, ToolCall};

use super::{Chunk, Protocol, Update, Wait, Words};

pub(super) struct Narrator<P> {
    protocol: P,
    pub(super) chunk: Chunk,
    /// How many of the session's messages the client has, once the turn has begun.
    pub(super) told: Option<usize>,
    reply: Option<Reply>,
}

/// How much the client has of a reply that it has not seen saved.
struct Reply {
    id: MessageId,
    open: Option<Words>,
    reasoning: usize,
    text: usize,
    calls: Vec<CallId>,
    /// Bytes of each call's arguments.
    arguments: Vec<usize>,
    /// Whether that is all that the model wrote.
    is_whole: bool,
}

impl<P: Protocol> Narrator<P> {
    pub(super) fn new(protocol: P) -> Self {
        Self { protocol, chunk: Chunk::default(), told: None, reply: None }
    }

    pub(super) fn say(&mut self, update: Update<'_>) {
        self.protocol.write(update, &mut self.chunk);
    }

    /// Tells what is new in the turn. It is false once the turn is over and the next has begun.
    pub(super) fn catch_up(&mut self, session: &Session) -> bool {
        let Some(from) = self.told else { return true };
        let Session { messages, streaming, .. } = session;
        for (index, message) in messages.iter().enumerate().skip(from) {
            let earlier = &messages[..index];
            match message.role {
                Role::User => {
                    self.void_unless(|_| false, earlier);
                    return false;
                }
                Role::Assistant => self.tell_saved(message, earlier, session),
                Role::Tool => self.tell_result(message, earlier),
                Role::System => {}
            }
            self.told = Some(index + 1);
        }
        self.void_unless(|reply| streaming.as_ref().is_some_and(|now| now.stream_id == reply.id), messages);
        if let Some(now) = streaming {
            self.extend(&now.stream_id, &now.reasoning, &now.content, &now.tool_calls);
        }
        true
    }

    pub(super) fn mark_whole(&mut self) {
        self.reply.iter_mut().for_each(|reply| reply.is_whole = true);
    }

    fn tell_saved(&mut self, message: &Message, earlier: &[Arc<Message>], session: &Session) {
        // A reply that was cut short keeps its words and none of its calls.
        self.void_unless(|reply| reply.id == message.id && (reply.is_whole || reply.calls.is_empty()), earlier);
        self.extend(&message.id, message.reasoning.as_deref().unwrap_or_default(), &message.content, message.calls());
        self.open(None);
        let Some(Reply { calls, arguments, .. }) = self.reply.take() else { return };
        for call in message.calls() {
            if calls.iter().zip(&arguments).any(|(id, bytes)| *id == call.call_id && *bytes == 0) {
                let text = serde_json::to_string(&call.arguments).expect("arguments are plain data");
                self.say(Update::CallGrew(&call.call_id, &text));
            }
            self.say(Update::CallWritten(call, Wait::of(call, &session.run.prompts)));
        }
    }

    fn tell_result(&mut self, result: &Message, earlier: &[Arc<Message>]) {
        let reply = earlier.iter().rfind(|message| message.role != Role::Tool);
        if let Some(call) = reply.zip(result.call_id.as_ref()).and_then(|(reply, id)| reply.call(id)) {
            self.say(Update::CallEnded(call, result));
        }
    }

    fn void_unless(&mut self, stands: impl Fn(&Reply) -> bool, messages: &[Arc<Message>]) {
        if self.reply.as_ref().is_some_and(|reply| !stands(reply)) {
            self.open(None);
            let calls = self.reply.take().map(|reply| reply.calls).unwrap_or_default();
            self.say(Update::ReplyVoided(&calls, messages));
        }
    }

    fn extend(&mut self, id: &MessageId, reasoning: &str, text: &str, calls: &[ToolCall]) {
        if self.reply.is_none() {
            self.say(Update::ReplyStarted);
        }
        let reply = self.reply.get_or_insert_with(|| Reply::new(id.clone()));
        let news =
            [(Words::Reasoning, untold(reasoning, &mut reply.reasoning)), (Words::Text, untold(text, &mut reply.text))];
        for (words, new) in news.into_iter().filter(|(_, new)| !new.is_empty()) {
            self.open(Some(words));
            self.say(Update::Grew(words, id, new));
        }
        calls.iter().for_each(|call| self.extend_call(id, call));
    }

    fn extend_call(&mut self, id: &MessageId, call: &ToolCall) {
        let Some(reply) = &mut self.reply else { return };
        let known = reply.calls.iter().position(|known| *known == call.call_id);
        if known.is_none() {
            reply.calls.push(call.call_id.clone());
            reply.arguments.push(0);
        }
        let told = &mut reply.arguments[known.unwrap_or(reply.calls.len() - 1)];
        let new = untold(call.arguments_text.as_deref().unwrap_or_default(), told);
        if known.is_none() {
            self.open(None);
            self.say(Update::CallStarted(id, call));
        }
        if !new.is_empty() {
            self.say(Update::CallGrew(&call.call_id, new));
        }
    }

    /// Makes `words` the kind of text that is open.
    fn open(&mut self, words: Option<Words>) {
        let Some(reply) = self.reply.as_mut().filter(|reply| reply.open != words) else { return };
        let closed = std::mem::replace(&mut reply.open, words).map(|was| Update::Closed(was, &reply.id));
        for update in closed.into_iter().chain(words.map(|words| Update::Opened(words, &reply.id))) {
            self.protocol.write(update, &mut self.chunk);
        }
    }
}

impl Reply {
    fn new(id: MessageId) -> Self {
        Self { id, open: None, reasoning: 0, text: 0, calls: Vec::new(), arguments: Vec::new(), is_whole: false }
    }
}

/// What follows the first `told` bytes, which then counts as told too.
fn untold<'a>(text: &'a str, told: &mut usize) -> &'a str {
    let new = text.get(*told..).unwrap_or_default();
    *told += new.len();
    new
}
