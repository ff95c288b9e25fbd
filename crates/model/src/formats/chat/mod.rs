//! Chat completions, and the habits of the many hosts that speak it.
//!
//! Its opaque data is one of:
//! - `{"detail": ..}`: an entry of OpenRouter's `reasoning_details`;
//! - `{"extra_content": ..}`: what Gemini's endpoint put on the next call;
//! - `{"reasoning_field": name}`: the field in which the reasoning text of a reply with calls came. Mistral puts it in
//!   `content`, and wants it back with every reply.

mod calls;
mod decoder;
mod preamble;

use std::borrow::Cow;

use serde::Serialize;
use serde_json::{Value, json};
use throughline_core::{AssistantTurn, JsonObject, Part};
use url::Url;

use super::{
    Ask, Concession, Format, Remedies, as_json_text,
    said::{Content, Encoded, Media, Step, Words},
    with_endpoint,
};
use crate::Reasoning;

pub(crate) struct Chat;

impl Format for Chat {
    type Decoder = decoder::ChatDecoder;
    const HISTORY: &str = "messages";
    const CONCESSIONS: Remedies = &[
        (Concession::MaxCompletionTokens, &["max_completion_tokens"]),
        (Concession::NoStreamOptions, &["stream_options"]),
        (Concession::ShortCallIds, &["tool call id", "].id'", "tool_use.id"]),
        (Concession::AlternatingRoles, &["after role 'tool'", "roles must alternate"]),
        (Concession::NoSignedData, &["signature", "encrypted", "reasoning_details"]),
        (Concession::AllReasoningText, &["passed back", "reasoning_content is missing"]),
        (Concession::NoReasoningText, &["reasoning_content", "reasoning'", "reasoning\""]),
        (Concession::AllReasoningText, &["reasoning_content"]),
    ];

    fn url(base: Url, _: &str) -> Url {
        with_endpoint(base, None, "chat/completions")
    }

    fn fields(ask: &Ask<'_>) -> Value {
        let settings = ask.settings;
        let limit = if ask.concedes(Concession::MaxCompletionTokens) { "max_completion_tokens" } else { "max_tokens" };
        json!({
            "model": settings.name,
            "stream": true,
            "stream_options": (!ask.concedes(Concession::NoStreamOptions)).then(|| json!({"include_usage": true})),
            "temperature": settings.temperature,
            "top_p": settings.top_p,
            limit: settings.max_output_tokens,
            "stop": ask.stop(),
            "reasoning_effort": settings.reasoning.map(Reasoning::openai_effort),
            "tools": ask.tools(|tool, schema| {
                let function = json!({"name": tool.name, "description": tool.description, "parameters": schema});
                json!({"type": "function", "function": function})
            }),
        })
    }

    fn history<'a>(ask: &Ask<'a>, steps: &'a [Step<'a>]) -> impl Serialize + 'a {
        let mut messages = Vec::from_iter(ask.system().map(|content| Message::System { content }));
        for step in steps {
            match step {
                Step::User(said) => {
                    if ask.concedes(Concession::AlternatingRoles)
                        && matches!(messages.last(), Some(Message::Tool { .. } | Message::User { .. }))
                    {
                        messages.push(Message::Assistant(Reply::saying("(no reply)")));
                    }
                    messages.push(Message::User { content: said.content(media_part, |text| UserPart::Text { text }) });
                }
                Step::Assistant(turn) => add_reply(ask, turn, &mut messages),
            }
        }
        messages
    }
}

#[derive(Serialize)]
#[serde(tag = "role", rename_all = "snake_case")]
enum Message<'a> {
    System { content: &'a str },
    User { content: Content<'a, UserPart<'a>> },
    Assistant(Reply<'a>),
    Tool { tool_call_id: Cow<'a, str>, content: &'a str },
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum UserPart<'a> {
    Text { text: Words<'a> },
    ImageUrl { image_url: Image<'a> },
    File { file: File<'a> },
}

#[derive(Serialize)]
struct Image<'a> {
    url: Encoded<'a>,
}

#[derive(Serialize)]
struct File<'a> {
    filename: &'a str,
    file_data: Encoded<'a>,
}

#[derive(Default, Serialize)]
struct Reply<'a> {
    content: Option<ReplyContent<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning_content: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning: Option<&'a str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    reasoning_details: Vec<&'a Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tool_calls: Vec<Call<'a>>,
}

impl<'a> Reply<'a> {
    fn saying(text: &'a str) -> Self {
        Self { content: (!text.trim().is_empty()).then_some(ReplyContent::Plain(text)), ..Self::default() }
    }
}

#[derive(Serialize)]
#[serde(untagged)]
enum ReplyContent<'a> {
    Plain(&'a str),
    Parts(Vec<ReplyPart<'a>>),
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum ReplyPart<'a> {
    Text { text: &'a str },
    Thinking { thinking: Vec<Self> },
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Call<'a> {
    id: Cow<'a, str>,
    function: Function<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    extra_content: Option<&'a Value>,
}

#[derive(Serialize)]
struct Function<'a> {
    name: &'a str,
    #[serde(serialize_with = "as_json_text")]
    arguments: &'a JsonObject,
}

fn media_part(media: Media<'_>) -> UserPart<'_> {
    match media.about.media_type.is_image() {
        true => UserPart::ImageUrl { image_url: Image { url: media.data_url() } },
        false => UserPart::File { file: File { filename: &media.about.name, file_data: media.data_url() } },
    }
}

fn add_reply<'a>(ask: &Ask<'a>, turn: &'a AssistantTurn, messages: &mut Vec<Message<'a>>) {
    let mut reply = Reply::saying(&turn.text);
    let (mut results, mut extra_content, mut reasoning_field) = (Vec::new(), None, None);
    for part in ask.parts(turn) {
        match part {
            Part::Text(_) => {}
            Part::Opaque(data) => {
                reply.reasoning_details.extend(data.get("detail"));
                extra_content = data.get("extra_content").or(extra_content);
                reasoning_field = data["reasoning_field"].as_str().or(reasoning_field);
            }
            Part::Call(call) => {
                let id: Cow<'a, str> = match ask.concedes(Concession::ShortCallIds) {
                    true => format!("{:09}", messages.len() + results.len()).into(),
                    false => call.id().into(),
                };
                results.push(Message::Tool { tool_call_id: id.clone(), content: &call.result });
                let function = Function { name: &call.name, arguments: &call.arguments };
                reply.tool_calls.push(Call { id, function, extra_content: extra_content.take() });
            }
        }
    }
    match reasoning_field {
        _ if ask.concedes(Concession::NoReasoningText) || ask.concedes(Concession::NoReasoningTextOnce) => {}
        _ if ask.concedes(Concession::AllReasoningText) => reply.reasoning_content = Some(&turn.reasoning),
        Some("content") => {
            let mut parts = vec![ReplyPart::Thinking { thinking: vec![ReplyPart::Text { text: &turn.reasoning }] }];
            parts.extend(reply.content.is_some().then_some(ReplyPart::Text { text: &turn.text }));
            reply.content = Some(ReplyContent::Parts(parts));
        }
        Some("reasoning") => reply.reasoning = Some(&turn.reasoning),
        Some(_) => reply.reasoning_content = Some(&turn.reasoning),
        None => {}
    }
    messages.push(Message::Assistant(reply));
    messages.append(&mut results);
}
