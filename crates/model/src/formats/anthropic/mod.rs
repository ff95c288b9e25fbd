//! Anthropic's Messages API. Its opaque data is a whole `thinking` or `redacted_thinking` block.

mod decoder;

use serde::Serialize;
use serde_json::{Value, json};
use throughline_core::{AnsweredCall, AssistantTurn, JsonObject, Part, Turn};
use url::Url;

use super::{
    Ask, Concession, Format, Remedies,
    said::{Encoded, Media, Step, Words},
    with_endpoint,
};
use crate::{Effort, Reasoning};

/// The API demands a limit. Every model since Claude 3.7 allows this one.
const DEFAULT_MAX_TOKENS: u32 = 32_000;
/// What the default limit leaves for the answer, after a large budget.
const ANSWER_TOKENS: u32 = 8_000;

pub(crate) struct Anthropic;

impl Format for Anthropic {
    type Decoder = decoder::AnthropicDecoder;
    const KEY_HEADER: (&str, &str) = ("x-api-key", "");
    const HEADERS: &[(&str, &str)] = &[("anthropic-version", "2023-06-01")];
    const HISTORY: &str = "messages";
    const CONCESSIONS: Remedies = &[
        (Concession::OtherThinkingMode, &["adaptive", "effort parameter"]),
        (Concession::ThinkingBetweenTools, &["between_tools"]),
        (Concession::NoSignedData, &["signature", "redacted_thinking"]),
    ];

    fn url(base: Url, _: &str) -> Url {
        with_endpoint(base, Some("v1"), "messages")
    }

    fn fields(ask: &Ask<'_>) -> Value {
        let settings = ask.settings;
        let reasoning = settings.reasoning.map(|reasoning| match reasoning {
            _ if !ask.concedes(Concession::OtherThinkingMode) => reasoning,
            Reasoning::Off => reasoning,
            Reasoning::Effort(effort) => {
                let most = settings.max_output_tokens.map_or(u32::MAX, |most| most / 2);
                Reasoning::Budget(effort.tokens().min(most).max(Effort::Minimal.tokens()))
            }
            Reasoning::Budget(tokens) => Reasoning::Effort(Effort::for_tokens(tokens)),
        });
        let (mut max_tokens, mut output_config) = (DEFAULT_MAX_TOKENS, None);
        let thinking = reasoning.map(|reasoning| match reasoning {
            Reasoning::Effort(effort) => {
                output_config = Some(json!({"effort": effort.max(Effort::Low).name()}));
                json!({"type": "adaptive", "display": "summarized"})
            }
            Reasoning::Budget(tokens) if !continues_without_thinking(ask) => {
                max_tokens = max_tokens.max(tokens.saturating_add(ANSWER_TOKENS));
                json!({"type": "enabled", "budget_tokens": tokens, "display": "summarized"})
            }
            Reasoning::Off if ask.concedes(Concession::ThinkingBetweenTools) => json!({"type": "between_tools"}),
            Reasoning::Budget(_) | Reasoning::Off => json!({"type": "disabled"}),
        });
        let tools = ask
            .tools(|tool, schema| json!({"name": tool.name, "description": tool.description, "input_schema": schema}));
        json!({
            "model": settings.name,
            "stream": true,
            "max_tokens": settings.max_output_tokens.unwrap_or(max_tokens),
            "system": ask.system(),
            "temperature": settings.temperature,
            "top_p": settings.top_p,
            "stop_sequences": ask.stop(),
            "thinking": thinking,
            "output_config": output_config,
            "tools": tools,
        })
    }

    fn history<'a>(ask: &Ask<'a>, steps: &'a [Step<'a>]) -> impl Serialize + 'a {
        let mut messages: Vec<Message<'a>> = Vec::new();
        let mut add = |role, block| match messages.last_mut() {
            Some(last) if last.role == role && role == "user" => last.content.extend(block),
            _ => messages.push(Message { role, content: block }),
        };
        for step in steps {
            match step {
                Step::User(said) => add("user", said.parts(media_block, |text| Block::UserText { text })),
                Step::Assistant(turn) => {
                    add("assistant", reply(ask, turn));
                    if !turn.calls.is_empty() {
                        add("user", turn.calls.iter().map(result).collect());
                    }
                }
            }
        }
        messages
    }
}

#[derive(Serialize)]
struct Message<'a> {
    role: &'static str,
    content: Vec<Block<'a>>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Block<'a> {
    Text {
        text: &'a str,
    },
    #[serde(rename = "text")]
    UserText {
        text: Words<'a>,
    },
    Image {
        source: Source<'a>,
    },
    Document {
        source: Source<'a>,
        title: &'a str,
    },
    ToolUse {
        id: &'a str,
        name: &'a str,
        input: &'a JsonObject,
    },
    ToolResult {
        tool_use_id: &'a str,
        content: &'a str,
        is_error: bool,
    },
    #[serde(untagged)]
    Thinking(&'a Value),
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "base64")]
struct Source<'a> {
    media_type: &'static str,
    data: Encoded<'a>,
}

fn media_block(media: Media<'_>) -> Block<'_> {
    let source = Source { media_type: media.about.media_type.as_str(), data: media.base64() };
    match media.about.media_type.is_image() {
        true => Block::Image { source },
        false => Block::Document { source, title: &media.about.name },
    }
}

fn call_id(call: &AnsweredCall) -> &str {
    let is_plain = call.id().bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
    if is_plain { call.id() } else { &call.call_id }
}

fn reply<'a>(ask: &Ask<'a>, turn: &'a AssistantTurn) -> Vec<Block<'a>> {
    let block = |part| match part {
        Part::Text(text) => Block::Text { text },
        Part::Call(call) => Block::ToolUse { id: call_id(call), name: &call.name, input: &call.arguments },
        Part::Opaque(block) => Block::Thinking(block),
    };
    let mut blocks: Vec<Block<'a>> = ask.parts(turn).into_iter().map(block).collect();
    // A message may not end in thinking.
    while blocks.pop_if(|block| matches!(block, Block::Thinking(_))).is_some() {}
    blocks
}

fn result(call: &AnsweredCall) -> Block<'_> {
    Block::ToolResult { tool_use_id: call_id(call), content: &call.result, is_error: call.failed }
}

fn as_reply(turn: &Turn) -> Option<&AssistantTurn> {
    match turn {
        Turn::Assistant(turn) => Some(turn),
        Turn::User(_) => None,
    }
}

/// Whether a round of tool calls is under way that began with no thinking of this model's. A budget is refused then.
fn continues_without_thinking(ask: &Ask<'_>) -> bool {
    let round = ask.request.turns.iter().rev().skip_while(|turn| as_reply(turn).is_none()).map_while(as_reply);
    let first = round.take_while(|turn| !turn.calls.is_empty()).last();
    first.is_some_and(|turn| !matches!(ask.parts(turn).first(), Some(Part::Opaque(_))))
}
