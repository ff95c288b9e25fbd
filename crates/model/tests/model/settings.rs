//! Settings are checked, and addresses are read as people write them.

use std::time::Duration;

use throughline_model::{
    ModelSettings,
    Provider::{self, *},
    Reasoning,
};

use crate::support::*;

#[test]
fn names_parse_in_any_case_and_print_back() {
    for provider in Provider::ALL {
        assert_eq!(provider.to_string().to_uppercase().parse(), Ok(provider));
    }
    assert!(
        "claude".parse::<Provider>().unwrap_err().message.ends_with("openai-compatible, openai, anthropic, gemini")
    );
    for text in ["off", "minimal", "low", "medium", "high", "xhigh", "max", "8000"] {
        assert_eq!(text.to_uppercase().parse::<Reasoning>().unwrap().to_string(), text);
    }
    assert_eq!("-1".parse::<Reasoning>().unwrap_err().field, "reasoning");
}

#[test]
fn a_setting_that_cannot_work_is_named() {
    type Spoil = fn(&mut ModelSettings);
    let cases: [(Provider, &str, Spoil); 15] = [
        (OpenAiCompatible, "base_url", |_| {}),
        (OpenAi, "base_url", |it| it.base_url = Some("localhost:8080/secret".into())),
        (OpenAi, "name", |it| it.name = " ".into()),
        (OpenAi, "api_key", |it| it.api_key = Some("secret\nmore".into())),
        (OpenAi, "headers", |it| it.headers = vec![("key: secret".into(), String::new())]),
        (OpenAi, "headers", |it| it.headers = vec![("key".into(), "secret\r\nhost: other".into())]),
        (OpenAi, "timeout", |it| it.timeout = Duration::ZERO),
        (OpenAi, "temperature", |it| it.temperature = Some(f64::NAN)),
        (OpenAi, "top_p", |it| it.top_p = Some(1.5)),
        (OpenAi, "max_output_tokens", |it| it.max_output_tokens = Some(0)),
        (OpenAi, "stop", |it| it.stop = vec!["END".into()]),
        (OpenAi, "extra_body", |it| _ = it.extra_body.insert("input".into(), "x".into())),
        (Gemini, "api_key", |it| it.api_key = Some(" ".into())),
        (Anthropic, "reasoning", |it| it.reasoning = Some(Reasoning::Budget(100))),
        (Anthropic, "reasoning", |it| {
            (it.reasoning, it.max_output_tokens) = (Some(Reasoning::Budget(2000)), Some(2000))
        }),
    ];
    for (provider, field, spoil) in cases {
        let mut settings = ModelSettings { api_key: Some("secret".into()), ..ModelSettings::new(provider, "name") };
        spoil(&mut settings);
        let error = settings.connect().err().unwrap();
        assert!(error.field == field && !error.message.contains("secret"), "{field}: {error:?}");
    }
}

#[test]
fn a_missing_key_names_its_variable() {
    for provider in [OpenAi, Anthropic, Gemini] {
        let error = ModelSettings::new(provider, "name").connect().err().unwrap();
        assert!(provider.key_variables().iter().all(|variable| error.message.contains(variable)), "{error}");
    }
}

#[test]
fn debug_output_hides_secrets() {
    let mut settings = ModelSettings::new(OpenAi, "name");
    settings.api_key = Some("secret".into());
    settings.base_url = Some("https://me:secret@example.com/v1?key=secret".into());
    settings.headers = vec![("x-key".into(), "secret".into())];
    settings.extra_body.insert("token".into(), "secret".into());
    let debug = format!("{settings:?}");
    assert!(debug.contains("example.com") && !debug.contains("secret"), "{debug}");
}

#[tokio::test]
async fn white_space_around_a_key_is_trimmed() {
    for provider in Provider::ALL {
        let rig = Rig::with(provider, |settings| settings.api_key = Some(" test-key\n".into())).await;
        assert_eq!(rig.seen().await.messages.len(), 1);
    }
}

#[tokio::test]
async fn a_base_url_may_have_a_trailing_slash_a_query_or_the_endpoint() {
    let gemini = "/v1beta/models/m:streamGenerateContent?alt=sse";
    let cases = [
        (OpenAiCompatible, "m", "", "/chat/completions"),
        (OpenAiCompatible, "m", "/v1/", "/v1/chat/completions"),
        (OpenAiCompatible, "m", "/v1/chat/completions/?api-version=1", "/v1/chat/completions?api-version=1"),
        (OpenAi, "m", "/v1/responses", "/v1/responses"),
        (Anthropic, "m", "/", "/v1/messages"),
        (Anthropic, "m", "/anthropic", "/anthropic/v1/messages"),
        (Anthropic, "m", "/v1/messages", "/v1/messages"),
        (Gemini, "models/m", "", gemini),
        (Gemini, "m", "/v1beta/models/", gemini),
        (Gemini, "m", gemini, gemini),
        (Gemini, "../a?b", "/v1", "/v1/models/..%2Fa%3Fb:streamGenerateContent?alt=sse"),
    ];
    let server = Bare::start().await;
    for (provider, name, base, target) in cases {
        let _reply =
            ask(ModelSettings { name: name.into(), base_url: Some(server.url() + base), ..server.settings(provider) });
        assert_eq!(server.accept().await.1.split(' ').nth(1), Some(target));
    }
}
