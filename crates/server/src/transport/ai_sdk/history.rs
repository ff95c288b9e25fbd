//! Saved messages as `UIMessage`s, with the ids and parts that the stream gives them.

use std::sync::Arc;

use serde_json::{Value, json};
use throughline_core::{CallStatus, ListMessages, Message, Prompts, Refusal, RefusalCode, Role, ToolCall, page_size};

use super::parts;
use crate::transport::turn::{FileUrls, Thread, Wait, client_metadata, delegated, shown_id, start_of_page};

/// A page holds whole turns, since the replies of a turn are one message.
pub(super) async fn page(mut thread: Thread, query: ListMessages, urls: &FileUrls) -> Result<Value, Refusal> {
    let turns = page_size(query.limit)?.div_ceil(2);
    if !thread.exists() {
        return Err(RefusalCode::UnknownConversation.because("there is no such conversation"));
    }
    if let Some(before) = &query.before {
        thread.rewind(before).await?;
    }
    thread.load_until(|thread| start_of_page(&thread.session.messages, turns).is_some()).await?;

    let session = &thread.session;
    let start = start_of_page(&session.messages, turns).unwrap_or(0);
    let mut messages = Vec::new();
    for turn in session.messages[start..].chunk_by(|_, next| next.role != Role::User) {
        messages.push(user_message(&turn[0], urls));
        if turn.len() > 1 {
            let parts = turn[1..]
                .chunk_by(|_, next| next.role == Role::Tool)
                .flat_map(|step| step_parts(step, &session.run.prompts));
            let parts = Value::from_iter(parts);
            messages.push(json!({ "id": parts::reply_id(&turn[0].id), "role": "assistant", "parts": parts }));
        }
    }
    let queued = Value::from_iter(session.queued.iter().map(|queued| user_message(&queued.message, urls)));
    Ok(json!({ "messages": messages, "hasMore": start > 0 || session.has_more, "queued": queued }))
}

fn user_message(message: &Message, urls: &FileUrls) -> Value {
    let file =
        |file| json!({ "type": "file", "url": urls.of(file), "mediaType": file.media_type, "filename": file.name });
    let text = (!message.content.is_empty()).then(|| json!({ "type": "text", "text": message.content }));
    let parts = Value::from_iter(message.attached().iter().map(file).chain(text));
    let mut shown = json!({ "id": shown_id(message), "role": "user", "parts": parts });
    client_metadata(message).into_iter().for_each(|metadata| shown["metadata"] = metadata.clone());
    shown
}

/// The parts of a reply, which its results follow.
fn step_parts(step: &[Arc<Message>], prompts: &Prompts) -> Vec<Value> {
    let (reply, results) = (&step[0], &step[1..]);
    let mut parts = vec![json!({ "type": "step-start" })];
    if let Some(reasoning) = reply.reasoning.as_ref().filter(|reasoning| !reasoning.is_empty()) {
        parts.push(json!({ "type": "reasoning", "id": reply.id, "text": reasoning, "state": "done" }));
    }
    if !reply.content.is_empty() {
        parts.push(json!({ "type": "text", "text": reply.content, "state": "done" }));
    }
    parts.extend(reply.calls().iter().map(|call| {
        let result = results.iter().find(|result| result.call_id.as_ref() == Some(&call.call_id));
        tool_part(call, result.map(|result| &*result.content), Wait::of(call, prompts))
    }));
    let waiting = reply.calls().iter().flat_map(|call| delegated(&call.call_id, prompts));
    parts.extend(waiting.map(|call| tool_part(&call, None, Wait::of(&call, prompts))));
    parts
}

fn tool_part(call: &ToolCall, result: Option<&str>, wait: Wait<'_>) -> Value {
    let id = &call.call_id;
    let mut part = match (result, call.status) {
        (Some(result), CallStatus::Completed) => {
            json!({ "state": "output-available", "output": parts::output(result) })
        }
        (Some(result), CallStatus::Rejected) => {
            json!({ "state": "output-denied", "approval": { "id": id, "approved": false, "reason": result } })
        }
        (Some(result), _) => json!({ "state": "output-error", "errorText": result }),
        (None, status) => match parts::approval(wait) {
            Some((id, descriptor)) => {
                json!({ "state": "approval-requested", "approval": { "id": id, "descriptor": descriptor } })
            }
            None if matches!(wait, Wait::OtherApprovals) => {
                let approval = json!({ "id": id, "approved": true, "isAutomatic": status == CallStatus::Identified });
                json!({ "state": "approval-responded", "approval": approval })
            }
            None => json!({ "state": "input-available" }),
        },
    };
    part["type"] = format!("tool-{}", call.name).into();
    part["toolCallId"] = json!(id);
    part["title"] = json!(call.display_text);
    part["input"] = parts::input(call);
    part["providerExecuted"] = (!parts::is_for_client(wait)).into();
    part
}
