//! What a provider sends: its streams in each format, characters cut in two, and errors.

use std::{sync::Mutex, time::Duration};

use axum::{Router, body::Bytes, http::StatusCode};
use futures_util::StreamExt;

use super::*;
use crate::support::model::{Model, ModelError, ModelSettings};

const KEY: &str = "sk-the-secret-key";

/// A provider that gives whatever it was last told to.
struct Mouthpiece(Arc<Mutex<(StatusCode, Vec<u8>)>>, Arc<dyn Model>);

impl Mouthpiece {
    async fn start(provider: Provider) -> Self {
        let next = Arc::new(Mutex::new((StatusCode::OK, Vec::new())));
        let told = next.clone();
        let answer = move |_request: Bytes| {
            let (status, body) = told.lock().unwrap().clone();
            async move { (status, [("content-type", "text/event-stream")], body) }
        };
        let mut settings = ModelSettings::new(provider, "stand-in");
        settings.base_url = Some(host(Router::new().fallback(answer)).await);
        (settings.api_key, settings.retries) = (Some(KEY.into()), 0);
        Self(next, settings.connect().unwrap())
    }

    fn will_say(&self, status: u16, body: Vec<u8>) {
        *self.0.lock().unwrap() = (status.try_into().unwrap(), body);
    }

    async fn ask(&self) -> Vec<Result<Chunk, ModelError>> {
        let request = ModelRequest { turns: vec![Turn::User("Hello".into())], ..ModelRequest::default() };
        soon(self.1.stream(Arc::new(request)).collect()).await
    }
}

fn event_stream(events: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Vec<u8> {
    events.into_iter().flat_map(|event| [b"data: ", event.as_ref(), b"\n\n"].concat()).collect()
}

fn text_event(provider: Provider, text: &str) -> Value {
    match provider {
        Provider::OpenAiCompatible => json!({ "choices": [{ "index": 0, "delta": { "content": text } }] }),
        Provider::OpenAi => json!({ "type": "response.output_text.delta", "output_index": 1, "delta": text }),
        Provider::Anthropic => json!({ "type": "content_block_delta", "index": 1, "delta": { "text": text } }),
        Provider::Gemini => json!({ "candidates": [{ "content": { "parts": [{ "text": text }] } }] }),
    }
}

/// Text, signed reasoning, two calls and usage. The last event ends it.
fn whole_reply(provider: Provider) -> Vec<Value> {
    let delta = |delta: Value| json!({ "choices": [{ "index": 0, "delta": delta }] });
    let item = |stage: &str, item: Value| json!({ "type": format!("response.output_item.{stage}"), "item": item });
    let block = |stage: &str, index: u8, field: &str, value: Value| json!({ "type": format!("content_block_{stage}"), "index": index, field: value });
    let parts = |parts: Value| json!({ "candidates": [{ "index": 0, "content": { "parts": parts } }] });
    let rest = match provider {
        Provider::OpenAiCompatible => vec![
            delta(json!({ "reasoning_content": "Hm", "refusal": "" })),
            delta(
                json!({ "reasoning_details": [{ "type": "reasoning.text", "text": "So", "signature": "s", "format": "google" }] }),
            ),
            delta(json!({ "content": [{ "text": "é", "thinking": [{ "text": "Ah" }] }] })),
            delta(
                json!({ "tool_calls": [{ "index": 0, "id": "a", "function": { "name": "f", "arguments": "{\"x\":" } }] }),
            ),
            delta(
                json!({ "tool_calls": [{ "index": 0, "function": { "arguments": "\"}\"}" }, "extra_content": { "k": 1 } }] }),
            ),
            delta(json!({ "tool_calls": [{ "id": "b", "function": { "name": "g", "arguments": { "y": [1] } } }] })),
            json!({ "choices": [{ "finish_reason": "tool_calls" }], "usage": { "prompt_tokens": 3, "total_tokens": 5 } }),
        ],
        Provider::OpenAi => vec![
            json!({ "type": "response.reasoning_summary_text.delta", "delta": "Hm" }),
            item("done", json!({ "type": "reasoning", "id": "r", "encrypted_content": "s", "summary": [] })),
            item("added", json!({ "type": "message", "id": "m", "phase": "commentary" })),
            item("done", json!({ "type": "message", "content": [{ "text": "é" }] })),
            item("added", json!({ "type": "function_call", "id": "i", "call_id": "a", "name": "f" })),
            json!({ "type": "response.function_call_arguments.delta", "output_index": 0, "delta": "{\"x\":1}" }),
            item("done", json!({ "type": "function_call" })),
            item("done", json!({ "type": "function_call", "call_id": "b", "name": "g", "arguments": "{}" })),
            json!({ "type": "response.completed", "response": { "usage": { "input_tokens": 3, "output_tokens": 2 } } }),
        ],
        Provider::Anthropic => vec![
            json!({ "type": "message_start", "message": { "usage": { "input_tokens": 3, "cache_read_input_tokens": 1 } } }),
            block("start", 0, "content_block", json!({ "type": "thinking", "thinking": "", "signature": "" })),
            block("delta", 0, "delta", json!({ "thinking": "Hm", "signature": "s" })),
            block("stop", 0, "delta", json!({})),
            block("start", 2, "content_block", json!({ "type": "tool_use", "id": "a", "name": "f", "input": {} })),
            block("delta", 2, "delta", json!({ "partial_json": "{\"x\":1}" })),
            block(
                "start",
                3,
                "content_block",
                json!({ "type": "tool_use", "id": "b", "name": "g", "input": { "y": [1] } }),
            ),
            block("stop", 3, "delta", json!({})),
            json!({ "type": "message_delta", "delta": { "stop_reason": "tool_use" }, "usage": { "output_tokens": 2 } }),
        ],
        Provider::Gemini => vec![
            parts(
                json!([{ "text": "Hm", "thought": true, "thoughtSignature": "s" }, { "text": "é", "thoughtSignature": "t" }]),
            ),
            parts(
                json!([{ "functionCall": { "id": "a", "name": "f", "args": { "x": [1] } }, "thoughtSignature": "u" }]),
            ),
            parts(json!([{ "functionCall": { "name": "g" } }])),
            json!({ "candidates": [{ "finishReason": "STOP" }], "usageMetadata": { "promptTokenCount": 3, "thoughtsTokenCount": 2 } }),
        ],
    };
    [vec![text_event(provider, "Hi 🌍")], rest].concat()
}

/// Each turn wakes its conversation, so each reply is also read back and written into the next request.
#[tokio::test]
async fn any_stream_ends_its_run_and_is_stored_as_clients_saw_it() {
    for provider in Provider::ALL {
        let (mouthpiece, valid) = (Mouthpiece::start(provider).await, Value::from(whole_reply(provider)));
        let agent = Agent::new(mouthpiece.1.clone()).max_steps(1);
        let (runtime, caller) = start(agent, |runtime| runtime.idle_timeout(Duration::ZERO)).await;
        let mut fuzzer = Fuzzer::new(format!("streams of {provider}"), [valid.clone()]);
        for round in Fuzzer::rounds(40) {
            let changed = fuzzer.value(&valid);
            let stream = event_stream(changed.as_array().into_iter().flatten().map(Value::to_string));
            mouthpiece.will_say(200, if fuzzer.random.u8(..4) == 0 { fuzzer.bytes(&stream) } else { stream });
            let id = (round / 3).to_string();
            let shown = turn(&runtime, &caller, &id, "Hello").await;
            assert_eq!(session(&runtime, &caller, &id).await, shown);
            match shown.run.error.filter(|error| error.code != "max_steps") {
                Some(error) => {
                    assert!(error.code.starts_with("model_") || error.code == "reply_too_large", "{error:?}");
                    fuzzer.saw("failed");
                }
                None => fuzzer.saw("whole"),
            }
        }
        fuzzer.must_have_seen(&["whole", "failed"]);
    }
}

#[tokio::test]
async fn text_cut_between_any_utf_16_units_is_whole_again() {
    for provider in Provider::ALL {
        let mouthpiece = Mouthpiece::start(provider).await;
        let mut fuzzer = Fuzzer::new(format!("cut characters of {provider}"), [""]);
        let (template, ending) = (text_event(provider, "TEXT").to_string(), whole_reply(provider).pop().unwrap());
        for _ in Fuzzer::rounds(30) {
            let text = String::from_iter((0..8).map(|_| *fuzzer.pick(&["🌍", "😀", "\\", "\"", "\\ud83d", "é", "a"])));
            let units = Vec::from_iter(text.encode_utf16());
            let escaped = |unit: &u16| match char::from_u32((*unit).into()) {
                Some(letter) => letter.escape_debug().to_string(),
                None => format!("\\u{unit:04x}"),
            };
            let pieces = units.chunk_by(|_, _| fuzzer.random.bool());
            let events = pieces.map(|piece| template.replace("TEXT", &String::from_iter(piece.iter().map(escaped))));
            let stream = event_stream(events.chain([ending.to_string()]));
            mouthpiece.will_say(200, fuzzer.note(stream));
            let chunks = mouthpiece.ask().await.into_iter().map(Result::unwrap);
            let texts = chunks.filter_map(|chunk| if let Chunk::Text(text) = chunk { Some(text) } else { None });
            assert_eq!(String::from_iter(texts), text);
            fuzzer.saw("whole");
        }
        fuzzer.must_have_seen(&["whole"]);
    }
}

#[tokio::test]
async fn any_error_is_one_short_line_without_the_key() {
    let said = format!("Bad key {KEY} at http://user:password@127.0.0.1/v1?key={KEY}, 'input': the prompt");
    let valid = [
        json!({ "error": { "message": said, "type": "invalid_request_error", "code": "context_length_exceeded" } }),
        json!([{ "error": { "code": 429, "message": said, "details": [{ "retryDelay": "30s" }] } }]),
        json!({ "type": "error", "error": { "type": "overloaded_error", "metadata": { "raw": said } } }),
        json!({ "detail": [{ "msg": said }], "response": { "error": { "code": "503", "message": said } } }),
        json!(said),
    ];
    let (mouthpiece, mut fuzzer) =
        (Mouthpiece::start(Provider::OpenAiCompatible).await, Fuzzer::new("errors of providers", valid.clone()));
    for _ in Fuzzer::rounds(200) {
        let (status, valid) = (*fuzzer.pick(&[200, 400, 401, 403, 404, 429, 500, 503]), fuzzer.pick(&valid));
        let body = fuzzer.json(valid);
        mouthpiece.will_say(
            status,
            if status == 200 { [b"event: error\n", &event_stream([body])[..]].concat() } else { body },
        );
        let message = mouthpiece.ask().await.pop().unwrap().unwrap_err().message;
        assert!(message.len() < 1000 && !message.contains(KEY) && !message.contains(char::is_control), "{message:?}");
        fuzzer.saw(if message.contains("[hidden]") { "quoted with the key hidden" } else { "other" });
    }
    fuzzer.must_have_seen(&["quoted with the key hidden", "other"]);
}
