//! Message snapshots. A client merges one into its own list rather than taking it, which decides how they are made.

use std::{collections::HashSet, sync::Arc};

use serde_json::{Value, json};
use throughline_core::{Attachment, Message, MessageId, Role};

use super::input::InputMessage;
use crate::transport::turn::{Chunk, FileUrls, client_metadata, shown_id, start_of_page};

/// What the client has that a snapshot cannot simply replace.
pub(super) struct Snapshots {
    /// The ids that it came with, in its order, until the first snapshot.
    order: Vec<String>,
    reasoning: HashSet<String>,
    urls: FileUrls,
}

impl Snapshots {
    pub(super) fn new(held: Vec<InputMessage>, urls: FileUrls) -> Self {
        let reasoning = held.iter().filter(|message| message.role == "reasoning").map(|message| message.id.clone());
        Self { reasoning: reasoning.collect(), order: held.into_iter().map(|message| message.id).collect(), urls }
    }

    pub(super) fn note_reasoning(&mut self, reply: &MessageId) {
        self.reasoning.insert(reasoning_id(reply));
    }

    /// Leaves the client with these messages, in this order.
    pub(super) fn write(&mut self, messages: &[Arc<Message>], chunk: &mut Chunk) {
        let page = &messages[start_of_page(messages, usize::MAX).unwrap_or(0)..];
        let mut shown: Vec<Value> = page.iter().flat_map(|message| convert(message, &self.urls)).collect();
        let has_reasoning = shown.iter().any(|message| message["role"] == "reasoning");
        let ids = || shown.iter().filter_map(|message| message["id"].as_str());
        let known: HashSet<&str> = ids().collect();
        // It keeps its own order, and puts what is new to it last. So where that would be wrong, it is emptied first.
        let order = std::mem::take(&mut self.order);
        if order.iter().filter(|id| known.contains(id.as_str())).zip(ids()).any(|(theirs, ours)| theirs != ours) {
            chunk.push(snapshot(Vec::from_iter(has_reasoning.then(|| reasoning("placeholder", "")))));
        }
        // It keeps its reasoning unless the snapshot has some, so reasoning that does not stand can only be emptied.
        if !has_reasoning {
            shown.extend(self.reasoning.iter().map(|id| reasoning(id, "")));
        }
        chunk.push(snapshot(shown));
    }
}

/// Reasoning is a message of its own, just before its reply.
pub(super) fn reasoning_id(reply: &MessageId) -> String {
    format!("{reply}:reasoning")
}

fn snapshot(messages: Vec<Value>) -> Value {
    let mut event = json!({ "type": "MESSAGES_SNAPSHOT" });
    event["messages"] = messages.into();
    event
}

fn reasoning(id: &str, content: &str) -> Value {
    json!({ "id": id, "role": "reasoning", "content": content })
}

fn file_part(file: &Attachment, urls: &FileUrls) -> Value {
    json!({
        "type": if file.media_type.is_image() { "image" } else { "document" },
        "source": { "type": "url", "value": urls.of(file), "mimeType": file.media_type },
        "metadata": { "filename": file.name },
    })
}

/// The messages that the events for this one would have built.
fn convert(message: &Message, urls: &FileUrls) -> impl Iterator<Item = Value> {
    let mut shown = json!({ "id": shown_id(message), "role": message.role });
    if !message.attached().is_empty() {
        let text = (!message.content.is_empty()).then(|| json!({ "type": "text", "text": message.content }));
        shown["content"] =
            text.into_iter().chain(message.attached().iter().map(|file| file_part(file, urls))).collect();
    } else if !message.content.is_empty() || message.role != Role::Assistant {
        shown["content"] = json!(message.content);
    }
    if !message.calls().is_empty() {
        shown["toolCalls"] = Value::from_iter(message.calls().iter().map(|call| {
            let function = json!({ "name": call.name, "arguments": json!(call.arguments).to_string() });
            json!({ "id": call.call_id, "type": "function", "function": function })
        }));
    }
    message.call_id.iter().for_each(|call| shown["toolCallId"] = json!(call));
    let metadata = client_metadata(message).filter(|metadata| metadata.is_object());
    metadata.into_iter().for_each(|metadata| shown["metadata"] = metadata.clone());

    let thoughts = message.reasoning.as_deref().filter(|thoughts| !thoughts.is_empty());
    let says_something = shown.get("content").or(shown.get("toolCalls")).is_some();
    let thoughts = thoughts.map(|thoughts| reasoning(&reasoning_id(&message.id), thoughts));
    thoughts.into_iter().chain(says_something.then_some(shown))
}
