//! Deltas for clients that would rather replace than append: each carries the whole reply so far.

use std::{collections::HashMap, sync::Arc};

use axum::body::Bytes;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use throughline_core::{AgentEvent, ConversationId, Delta, Event, JsonObject, Refusal, Role, ToolCall};
use throughline_runtime::{Published, ReplySoFar};

use crate::fields;

/// How a connection gets deltas.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Deltas {
    /// Only what is new.
    #[default]
    Plain,
    /// Also the whole reply so far.
    Merged,
}

/// An event on its way to one connection.
pub(crate) enum Outgoing {
    Plain(Arc<Published>),
    Merged(Box<MergedDelta>),
}

pub(crate) struct MergedDelta {
    /// A `streaming_delta`, with all that is new in the deltas that it stands for.
    pub(crate) event: AgentEvent,
    /// The first of those, if there are several.
    pub(crate) from_seq: Option<u64>,
    pub(crate) reply: ReplySoFar,
}

impl Deltas {
    /// Takes a client's choice, if it made one, out of its parameters.
    pub(crate) fn asked_for(params: &mut JsonObject) -> Result<Option<Self>, Refusal> {
        fields::take(params, "deltas")
    }

    /// What a connection is sent for a batch. A slow reader's batches are long, so it gets the latest and not each step.
    pub(crate) fn shape(self, batch: Vec<Arc<Published>>) -> Vec<Outgoing> {
        if self == Self::Plain {
            return batch.into_iter().map(Outgoing::Plain).collect();
        }
        let mut outgoing = Vec::with_capacity(batch.len());
        // Where each conversation's newest event is, if that is a delta.
        let mut open: HashMap<&ConversationId, usize> = HashMap::new();
        for published in &batch {
            let AgentEvent { event, conversation_id, .. } = &published.event;
            let (Event::StreamingDelta(_), Some(reply)) = (event, &published.reply) else {
                open.remove(conversation_id);
                outgoing.push(Outgoing::Plain(published.clone()));
                outgoing.extend(published.reply.as_ref().map(|reply| repeat(&published.event, reply)));
                continue;
            };
            let earlier = open.get(conversation_id).map(|index| &mut outgoing[*index]);
            if !earlier.is_some_and(|earlier| earlier.absorb(&published.event, reply)) {
                open.insert(conversation_id, outgoing.len());
                outgoing.push(merged(published.event.clone(), reply));
            }
        }
        outgoing
    }
}

impl Outgoing {
    pub(crate) fn event(&self) -> &AgentEvent {
        match self {
            Self::Plain(published) => &published.event,
            Self::Merged(merged) => &merged.event,
        }
    }

    /// One line of JSON.
    pub(crate) fn json(&self) -> Bytes {
        #[derive(Serialize)]
        #[serde(rename_all = "camelCase")]
        struct Wire<'a> {
            #[serde(flatten)]
            event: &'a AgentEvent,
            #[serde(skip_serializing_if = "Option::is_none")]
            from_seq: Option<u64>,
            streaming_delta: WireReply<'a>,
        }
        #[derive(Serialize)]
        #[serde(rename_all = "camelCase")]
        struct WireReply<'a> {
            role: Role,
            content: String,
            tool_calls: &'a [ToolCall],
        }
        let MergedDelta { event, from_seq, reply } = match self {
            Self::Plain(published) => return published.json.clone(),
            Self::Merged(merged) => &**merged,
        };
        let streaming_delta =
            WireReply { role: Role::Assistant, content: reply.content(), tool_calls: reply.tool_calls() };
        serde_json::to_vec(&Wire { event, from_seq: *from_seq, streaming_delta })
            .expect("an event is plain data")
            .into()
    }

    /// Makes this delta stand for the next one too, unless that is of another stream or another call.
    fn absorb(&mut self, next: &AgentEvent, reply: &ReplySoFar) -> bool {
        let Self::Merged(merged) = self else { return false };
        let (Event::StreamingDelta(delta), Event::StreamingDelta(more)) = (&mut merged.event.event, &next.event) else {
            return false;
        };
        let calls = delta.tool_call.as_ref().zip(more.tool_call.as_ref());
        if delta.stream_id != more.stream_id || calls.is_some_and(|(one, other)| one.call_id != other.call_id) {
            return false;
        }
        for (joined, piece) in [(&mut delta.text, &more.text), (&mut delta.reasoning, &more.reasoning)] {
            piece.iter().for_each(|piece| joined.get_or_insert_default().push_str(piece));
        }
        match (&mut delta.tool_call, &more.tool_call) {
            (Some(call), Some(piece)) => call.arguments.push_str(&piece.arguments),
            (none @ None, piece) => none.clone_from(piece),
            (Some(_), None) => {}
        }
        merged.from_seq.get_or_insert(merged.event.seq);
        (merged.event.seq, merged.reply) = (next.seq, reply.clone());
        true
    }
}

fn merged(event: AgentEvent, reply: &ReplySoFar) -> Outgoing {
    Outgoing::Merged(Box::new(MergedDelta { event, from_seq: None, reply: reply.clone() }))
}

/// The reply again after a tool event. Other connections do not get it, so it takes no number of its own.
fn repeat(tool_event: &AgentEvent, reply: &ReplySoFar) -> Outgoing {
    let nothing_new = Delta { stream_id: reply.stream_id().clone(), text: None, reasoning: None, tool_call: None };
    let (event, conversation_id) = (Event::StreamingDelta(nothing_new), tool_event.conversation_id.clone());
    merged(AgentEvent { event, conversation_id, epoch: tool_event.epoch, seq: tool_event.seq }, reply)
}
