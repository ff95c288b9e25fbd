//! A reply while the model writes it: chunks go in, and merged deltas and at last a message come out.

use serde_json::Value;

use crate::{
    CallDelta, CallId, CallPiece, CallStatus, Chunk, Delta, Event, Finish, JsonObject, MAX_JSON_DEPTH, Message,
    MessageId, Opaque, Role, ToolCall, Usage, json::lost_digits, json_size, parse_json,
};

/// Far more calls than a model makes at once. It bounds the work of matching pieces and results to calls.
const MAX_CALLS: usize = 256;
/// What a block is charged against the size limit beyond its data, so that empty ones count too.
const BLOCK_OVERHEAD: usize = 64;

/// The reply went past a limit.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ReplyTooLarge {
    /// The limit on its size.
    #[error("The reply grew past the limit of {0} bytes.")]
    Bytes(usize),
    /// The limit on its calls.
    #[error("The reply made more than {MAX_CALLS} tool calls.")]
    Calls,
}

/// A reply so far.
#[derive(Clone, Debug)]
pub struct Draft {
    id: MessageId,
    text: Growing,
    reasoning: Growing,
    calls: Vec<DraftCall>,
    opaque: Vec<Opaque>,
    /// What the attempts before this one cost.
    spent: Option<Usage>,
    usage: Option<Usage>,
    finish: Option<Finish>,
    bytes: usize,
    max_bytes: usize,
}

/// Text, and how much of it clients have been sent.
#[derive(Clone, Debug, Default)]
struct Growing {
    text: String,
    sent: usize,
}

impl Growing {
    fn has_unsent(&self) -> bool {
        self.sent < self.text.len()
    }

    fn take_unsent(&mut self) -> Option<String> {
        let start = std::mem::replace(&mut self.sent, self.text.len());
        (start < self.text.len()).then(|| self.text[start..].to_owned())
    }
}

#[derive(Clone, Debug)]
struct DraftCall {
    index: usize,
    id: CallId,
    provider_id: Option<String>,
    name: Option<String>,
    arguments: Growing,
    announced: bool,
}

/// A call as the model left it.
#[derive(Clone, Debug, PartialEq)]
pub struct WrittenCall {
    /// The call, with empty arguments if it has a `fault`.
    pub call: ToolCall,
    /// The provider's id for it.
    pub provider_id: Option<String>,
    /// Why it must not run.
    pub fault: Option<String>,
}

impl Draft {
    /// An empty reply, which will be saved under `id`.
    pub fn new(id: MessageId, max_bytes: usize) -> Self {
        Self {
            id,
            text: Growing::default(),
            reasoning: Growing::default(),
            calls: Vec::new(),
            opaque: Vec::new(),
            spent: None,
            usage: None,
            finish: None,
            bytes: 0,
            max_bytes,
        }
    }

    /// The id of the stream, and of the message that it becomes.
    pub fn id(&self) -> &MessageId {
        &self.id
    }

    /// The text so far.
    pub fn text(&self) -> &str {
        &self.text.text
    }

    /// Adds a chunk. On `Restart` it gives the events that void what clients have seen.
    pub fn push(&mut self, chunk: Chunk, new_id: &dyn Fn() -> String) -> Result<Vec<Event>, ReplyTooLarge> {
        match chunk {
            Chunk::Text(text) => self.charge(text.len()).map(|()| self.text.text.push_str(&text))?,
            Chunk::Reasoning(text) => self.charge(text.len()).map(|()| self.reasoning.text.push_str(&text))?,
            Chunk::Call(piece) => self.push_call(piece, new_id)?,
            Chunk::Opaque { model, data } => {
                self.charge(BLOCK_OVERHEAD + json_size(&data))?;
                let (text_before, calls_before) = (self.text.text.len(), self.calls.len());
                self.opaque.push(Opaque { model, text_before, calls_before, data });
            }
            Chunk::Usage(usage) => self.usage = Some(usage),
            Chunk::Finish(finish) => self.finish = Some(finish),
            Chunk::Restart => {
                let events = self.cut_short(false);
                *self = Self { spent: self.usage(), ..Self::new(MessageId::generated(&new_id()), self.max_bytes) };
                return Ok(events);
            }
        }
        Ok(Vec::new())
    }

    /// Whether [`take_deltas`](Self::take_deltas) would give anything.
    pub fn has_deltas(&self) -> bool {
        let call_grew = |call: &DraftCall| call.name.is_some() && (!call.announced || call.arguments.has_unsent());
        self.text.has_unsent() || self.reasoning.has_unsent() || self.calls.iter().any(call_grew)
    }

    /// Gives all that has come since the last time, merged into as few events as it takes.
    pub fn take_deltas(&mut self, events: &mut Vec<Event>) {
        let blank = Delta { stream_id: self.id.clone(), text: None, reasoning: None, tool_call: None };
        if let reasoning @ Some(_) = self.reasoning.take_unsent() {
            events.push(Event::StreamingDelta(Delta { reasoning, ..blank.clone() }));
        }
        if let text @ Some(_) = self.text.take_unsent() {
            events.push(Event::StreamingDelta(Delta { text, ..blank.clone() }));
        }
        for call in &mut self.calls {
            let Some(name) = call.name.as_ref().filter(|_| !call.announced || call.arguments.has_unsent()) else {
                continue;
            };
            let arguments = call.arguments.take_unsent().unwrap_or_default();
            let tool_call = Some(CallDelta { call_id: call.id.clone(), name: name.clone(), arguments });
            events.push(Event::StreamingDelta(Delta { tool_call, ..blank.clone() }));
            if !std::mem::replace(&mut call.announced, true) {
                let whole = parse_json(call.arguments.text.as_bytes(), MAX_JSON_DEPTH);
                let arguments = if let Ok(Value::Object(arguments)) = whole { arguments } else { JsonObject::new() };
                events.push(ToolCall { arguments, ..ToolCall::identified(call.id.clone(), name.clone()) }.identify());
            }
        }
    }

    /// The calls, taken as finished. Arguments are never repaired: a guess could do the wrong thing.
    pub fn written_calls(&self) -> Vec<WrittenCall> {
        let (cut_off, refused) = (self.finish == Some(Finish::Length), self.finish == Some(Finish::ContentFilter));
        let written = |call: &DraftCall| {
            let parsed = match (&call.name, call.arguments.text.trim()) {
                _ if refused => Err("the model's provider refused the reply".to_owned()),
                (None, _) => Err("the call names no tool".to_owned()),
                (_, "") if cut_off => Err("the reply was cut off before its arguments".to_owned()),
                (_, "") => Ok(JsonObject::new()),
                (_, text) => match parse_json(text.as_bytes(), MAX_JSON_DEPTH) {
                    Ok(value) if lost_digits(text, &value) => {
                        Err("its arguments have a whole number over 64 bits, which would be rounded".to_owned())
                    }
                    Ok(Value::Object(arguments)) => Ok(arguments),
                    Ok(_) => Err("its arguments are not a JSON object".to_owned()),
                    Err(error) => Err(format!("its arguments are not valid JSON: {error}")),
                },
            };
            let named = ToolCall::identified(call.id.clone(), call.name.clone().unwrap_or_else(|| "unknown".into()));
            let (fault, provider_id) = (parsed.as_ref().err().cloned(), call.provider_id.clone());
            WrittenCall { call: ToolCall { arguments: parsed.unwrap_or_default(), ..named }, provider_id, fault }
        };
        self.calls.iter().map(written).collect()
    }

    /// What all attempts have cost, if the provider said.
    pub fn usage(&self) -> Option<Usage> {
        self.spent.into_iter().chain(self.usage).reduce(|mut total, usage| {
            total += usage;
            total
        })
    }

    /// The whole reply as a message with these calls.
    pub fn finished(&self, calls: Vec<ToolCall>, now: u64) -> Message {
        let finish = match self.finish {
            Some(finish @ (Finish::Length | Finish::ContentFilter)) => finish,
            _ if calls.is_empty() => Finish::Stop,
            _ => Finish::ToolCalls,
        };
        self.message(calls, finish, now)
    }

    /// What is kept of a reply that was cut short, if anything: its words, and none of its calls.
    pub(crate) fn partial(&self, finish: Finish, now: u64) -> Option<Message> {
        let has_words = !self.text.text.is_empty() || !self.reasoning.text.is_empty();
        has_words.then(|| self.message(Vec::new(), finish, now))
    }

    pub(crate) fn opaque(&self) -> &[Opaque] {
        &self.opaque
    }

    /// The blocks that kept text follows. Providers refuse a block whose sequel is missing.
    pub(crate) fn partial_opaque(&self) -> Vec<Opaque> {
        let followed = |block: &&Opaque| block.calls_before == 0 && block.text_before < self.text.text.len();
        self.opaque.iter().filter(followed).cloned().collect()
    }

    /// The events that end the stream early. Calls that clients have heard of are closed, and never run.
    pub(crate) fn cut_short(&self, saved: bool) -> Vec<Event> {
        let mut events: Vec<Event> = (self.calls.iter().filter(|call| call.announced))
            .filter_map(|call| Some(ToolCall::identified(call.id.clone(), call.name.clone()?)))
            .map(|call| ToolCall { status: CallStatus::Cancelled, ..call }.update(None))
            .collect();
        if saved || !events.is_empty() || self.text.sent + self.reasoning.sent > 0 {
            events.push(Event::StreamingComplete { stream_id: self.id.clone(), completed: false, saved });
        }
        events
    }

    fn message(&self, calls: Vec<ToolCall>, finish: Finish, now: u64) -> Message {
        Message {
            reasoning: Some(self.reasoning.text.as_str().into()),
            tool_calls: Some(calls),
            finish: Some(finish),
            usage: self.usage(),
            ..Message::new(self.id.clone(), Role::Assistant, self.text(), now)
        }
    }

    fn push_call(&mut self, piece: CallPiece, new_id: &dyn Fn() -> String) -> Result<(), ReplyTooLarge> {
        let place = match self.calls.iter().rposition(|call| call.index == piece.index) {
            Some(place) => place,
            None if self.calls.len() == MAX_CALLS => return Err(ReplyTooLarge::Calls),
            None => {
                let (index, id, arguments) = (piece.index, format!("call_{}", new_id()).into(), Growing::default());
                self.calls.push(DraftCall { index, id, provider_id: None, name: None, arguments, announced: false });
                self.calls.len() - 1
            }
        };
        let first = |known: &Option<String>, new: Option<String>| new.filter(|new| known.is_none() && !new.is_empty());
        let name = first(&self.calls[place].name, piece.name);
        let provider_id = first(&self.calls[place].provider_id, piece.provider_id);
        self.charge(piece.arguments.len() + name.iter().chain(&provider_id).map(String::len).sum::<usize>())?;

        let call = &mut self.calls[place];
        call.name = call.name.take().or(name);
        call.provider_id = call.provider_id.take().or(provider_id);
        call.arguments.text.push_str(&piece.arguments);
        Ok(())
    }

    fn charge(&mut self, bytes: usize) -> Result<(), ReplyTooLarge> {
        self.bytes += bytes;
        if self.bytes > self.max_bytes { Err(ReplyTooLarge::Bytes(self.max_bytes)) } else { Ok(()) }
    }
}
