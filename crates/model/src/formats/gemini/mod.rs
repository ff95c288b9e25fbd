//! Google's Gemini API.
//!
//! A signature has to go back on the part that brought it, so its opaque data is one of:
//! - `{"text": signature}` or `{"call": signature}`: for the next part of that kind;
//! - `{"part": ..}`: a signed part that is neither, whole.

mod decoder;

use serde::Serialize;
use serde_json::{Value, json};
use throughline_core::{AnsweredCall, AssistantTurn, JsonObject, Part};
use url::Url;

use super::{
    Ask, Concession, Format, Remedies,
    said::{Encoded, Media, Step, Words},
    with_endpoint, without_nulls,
};
use crate::{Effort, Reasoning};

/// What Google documents for a call that another model made, where a signature is demanded.
const NO_SIGNATURE: &str = "skip_thought_signature_validator";

pub(crate) struct Gemini;

impl Format for Gemini {
    type Decoder = decoder::GeminiDecoder;
    const KEY_HEADER: (&str, &str) = ("x-goog-api-key", "");
    const HISTORY: &str = "contents";
    const CONCESSIONS: Remedies =
        &[(Concession::UsualThinkingLevel, &["thinking level"]), (Concession::NoSignedData, &["signature"])];

    fn url(mut base: Url, name: &str) -> Url {
        if let Some((root, _)) = base.path().rsplit_once("/models/") {
            base.set_path(&format!("{root}/models"));
        }
        let mut url = with_endpoint(base, Some("v1beta"), "models");
        let method = format!("{}:streamGenerateContent", name.strip_prefix("models/").unwrap_or(name));
        url.path_segments_mut().expect("an HTTP URL has a path").push(&method);
        if !url.query_pairs().any(|(name, _)| name == "alt") {
            url.query_pairs_mut().append_pair("alt", "sse");
        }
        url
    }

    fn fields(ask: &Ask<'_>) -> Value {
        let settings = ask.settings;
        let thinking = settings.reasoning.map(|reasoning| match reasoning {
            Reasoning::Off => json!({"thinkingBudget": 0}),
            Reasoning::Budget(tokens) => json!({"includeThoughts": true, "thinkingBudget": tokens}),
            Reasoning::Effort(effort) if predates_gemini_3(ask) => {
                json!({"includeThoughts": true, "thinkingBudget": effort.tokens()})
            }
            Reasoning::Effort(effort) => {
                let level = match ask.concedes(Concession::UsualThinkingLevel) {
                    true => effort.clamp(Effort::Low, Effort::High),
                    false => effort.min(Effort::ExtraHigh),
                };
                json!({"includeThoughts": true, "thinkingLevel": level.name().to_uppercase()})
            }
        });
        let config = without_nulls(json!({
            "temperature": settings.temperature,
            "topP": settings.top_p,
            "maxOutputTokens": settings.max_output_tokens,
            "stopSequences": ask.stop(),
            "thinkingConfig": thinking,
        }));
        let tools = ask.tools(
            |tool, schema| json!({"name": tool.name, "description": tool.description, "parametersJsonSchema": schema}),
        );
        json!({
            "systemInstruction": ask.system().map(|text| json!({"parts": [{"text": text}]})),
            "generationConfig": (!config.is_empty()).then_some(config),
            "tools": tools.map(|tools| json!([{"functionDeclarations": tools}])),
        })
    }

    fn history<'a>(ask: &Ask<'a>, steps: &'a [Step<'a>]) -> impl Serialize + 'a {
        let mut contents = Vec::new();
        for step in steps {
            match step {
                Step::User(said) => contents.push(Content {
                    role: "user",
                    parts: said.parts(media_part, |text| ContentPart::UserText { text }),
                }),
                Step::Assistant(turn) => {
                    contents.push(Content { role: "model", parts: reply(ask, turn) });
                    if !turn.calls.is_empty() {
                        contents.push(Content { role: "user", parts: turn.calls.iter().map(result).collect() });
                    }
                }
            }
        }
        contents
    }
}

#[derive(Serialize)]
struct Content<'a> {
    role: &'static str,
    parts: Vec<ContentPart<'a>>,
}

#[derive(Serialize)]
#[serde(untagged, rename_all_fields = "camelCase")]
enum ContentPart<'a> {
    Built {
        #[serde(flatten)]
        data: Data<'a>,
        #[serde(skip_serializing_if = "Option::is_none")]
        thought_signature: Option<&'a str>,
    },
    Kept(&'a Value),
    UserText {
        text: Words<'a>,
    },
    Media {
        inline_data: Blob<'a>,
    },
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Blob<'a> {
    mime_type: &'static str,
    data: Encoded<'a>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
enum Data<'a> {
    Text(&'a str),
    FunctionCall { id: &'a str, name: &'a str, args: &'a JsonObject },
    FunctionResponse { id: &'a str, name: &'a str, response: Outcome<'a> },
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
enum Outcome<'a> {
    Output(&'a str),
    Error(&'a str),
}

impl<'a> Data<'a> {
    fn signed(self, thought_signature: Option<&'a str>) -> ContentPart<'a> {
        ContentPart::Built { data: self, thought_signature }
    }
}

fn media_part(media: Media<'_>) -> ContentPart<'_> {
    ContentPart::Media { inline_data: Blob { mime_type: media.about.media_type.as_str(), data: media.base64() } }
}

fn predates_gemini_3(ask: &Ask<'_>) -> bool {
    ask.settings.name.contains("gemini-2.")
}

fn reply<'a>(ask: &Ask<'a>, turn: &'a AssistantTurn) -> Vec<ContentPart<'a>> {
    let (mut parts, mut for_text) = (Vec::new(), None);
    // Of a reply's calls, only the first must have a signature.
    let mut for_call = (!predates_gemini_3(ask)).then_some(NO_SIGNATURE);
    for part in ask.parts(turn) {
        match part {
            Part::Opaque(data) => {
                for_text = data["text"].as_str().or(for_text);
                for_call = data["call"].as_str().or(for_call);
                parts.extend(data.get("part").map(ContentPart::Kept));
            }
            Part::Text(text) => parts.push(Data::Text(text).signed(for_text.take())),
            Part::Call(call) => {
                let data = Data::FunctionCall { id: call.id(), name: &call.name, args: &call.arguments };
                parts.push(data.signed(for_call.take()));
            }
        }
    }
    parts
}

fn result(call: &AnsweredCall) -> ContentPart<'_> {
    let response = if call.failed { Outcome::Error(&call.result) } else { Outcome::Output(&call.result) };
    Data::FunctionResponse { id: call.id(), name: &call.name, response }.signed(None)
}
