//! Errors name their cause, and hold no secret.

use serde_json::{Value, json};
use throughline_core::RunError;
use throughline_model::{ModelErrorKind::*, ModelSettings, Provider, stand_in::StandIn};
use tokio::io::AsyncWriteExt;

use crate::support::*;

async fn run_error(settings: ModelSettings) -> RunError {
    ask(settings).await.unwrap().error.unwrap().into()
}

#[tokio::test]
async fn a_wrong_key_model_or_path_says_which_it_is_and_is_not_retried() {
    for provider in Provider::ALL {
        let server = StandIn::start(provider).await;
        let cases = [
            (
                ModelSettings { api_key: Some("secret".into()), ..server.settings() },
                "model_unauthorized",
                "rejected the API key",
            ),
            (ModelSettings { api_key: None, ..server.settings() }, "model_unauthorized", "needs an API key"),
            (ModelSettings { name: "nope".into(), ..server.settings() }, "model_not_found", "no model named `nope`"),
            (
                ModelSettings { base_url: Some(server.base_url() + "/wrong?token=secret"), ..server.settings() },
                "model_wrong_address",
                "check the base URL",
            ),
        ];
        for (settings, code, words) in cases {
            let error = run_error(settings).await;
            assert!(
                error.code == code && error.message.contains(words) && !error.message.contains("secret"),
                "{error:?}"
            );
        }
        assert_eq!(server.request_count(), 4);
    }
}

#[tokio::test]
async fn a_closed_port_is_unreachable() {
    for provider in Provider::ALL {
        let server = Bare::start().await;
        let (url, settings) = (server.url(), server.settings(provider));
        drop(server);
        let base_url = Some(url.replace("://", "://me:secret@") + "?key=secret");
        let error = run_error(ModelSettings { base_url, ..settings }).await;
        assert!(
            error.code == "model_unreachable" && error.message.contains(&url) && !error.message.contains("secret"),
            "{error:?}"
        );
    }
}

#[tokio::test]
async fn https_to_a_plain_server_is_unreachable() {
    let server = StandIn::start(Provider::OpenAi).await;
    let base_url = Some(server.base_url().replace("http:", "https:"));
    let error = run_error(ModelSettings { base_url, retries: 0, ..server.settings() }).await;
    assert_eq!((&*error.code, server.request_count()), ("model_unreachable", 0));
}

#[tokio::test]
async fn a_success_that_is_not_an_event_stream_says_so() {
    for provider in Provider::ALL {
        let rig = Rig::new(provider).await;
        let cases = [
            ("text/html; charset=utf-8", "<!doctype html><p>Sign in", "an HTML page"),
            ("application/json", r#"{"choices": []}"#, "plain JSON"),
            ("text/plain", "It works", "another kind of response"),
        ];
        for (kind, body, words) in cases {
            let error = rig.answer(|it| it.respond(200, &[("content-type", kind)], body)).await.error.unwrap();
            assert!(
                error.kind == WrongAddress && error.message.contains(&format!("{words}, not an event stream")),
                "{error}"
            );
        }
        let reported = rig.answer(|it| it.refuse(200, json!({"error": {"code": 429, "message": "Slow down"}}))).await;
        assert_eq!(reported.kind(), Some(RateLimited));
    }
}

#[tokio::test]
async fn a_redirect_is_not_followed() {
    let (rig, elsewhere) = (Rig::new(Provider::Anthropic).await, StandIn::start(Provider::Anthropic).await);
    let location = elsewhere.base_url() + "/messages";
    let error = rig.answer(|it| it.respond(307, &[("location", &location)], "")).await.error.unwrap();
    assert!(error.kind == WrongAddress && error.message.contains("redirects"), "{error}");
    assert_eq!(elsewhere.connection_count(), 0);
}

#[tokio::test]
async fn refusals_are_told_apart() {
    let error = |code: &str, message: &str| json!({"error": {"code": code, "message": message}}).to_string();
    let with = |field: &str, value: Value| json!({"error": {"message": "No.", field: value}}).to_string();
    let cases = [
        (400, error("context_length_exceeded", "Too long"), ContextLength),
        (400, error("", "prompt is too long: 200001 tokens > 200000 maximum"), ContextLength),
        (400, error("", "The input token count (9) exceeds the maximum number of tokens allowed (8)."), ContextLength),
        (400, json!({"error": {"code": 400, "type": "exceed_context_size_error"}}).to_string(), ContextLength),
        (400, error("", "The prompt (length 9) is longer than the maximum model length of 8."), ContextLength),
        (400, error("", "You passed 9 input tokens. However, the model's context length is only 8"), ContextLength),
        (400, error("", "prompt too long; exceeded max context length by 1 tokens"), ContextLength),
        (400, error("", "Please reduce the length of the messages or completion."), ContextLength),
        (400, error("", "You have reached your specified workspace API usage limits."), QuotaExhausted),
        (400, error("", "x/y is not a valid model ID"), NotFound),
        (400, error("", "Your credit balance is too low to access the API."), QuotaExhausted),
        (400, error("", "temperature is out of range"), InvalidRequest),
        (400, error("tool_use_failed", "Failed to call a function."), ServerError),
        (402, String::new(), QuotaExhausted),
        (402, with("metadata", json!({"limit_source": "openrouter_in_flight_budget"})), RateLimited),
        (403, with("metadata", json!({"limit_source": "openrouter_key_limit"})), QuotaExhausted),
        (403, with("metadata", json!({"flagged_input": "my prompt is too long"})), InvalidRequest),
        (403, with("metadata", json!({"error_type": "content_policy_violation"})), InvalidRequest),
        (403, error("", "Country not supported"), Unauthorized),
        (404, json!({"error": "model \"x\" not found, try pulling it first"}).to_string(), NotFound),
        (404, "<html>No such model page</html>".into(), WrongAddress),
        (404, error("404", "No endpoints found for x/y."), NotFound),
        (404, error("404", "No endpoints found that support tool use."), InvalidRequest),
        (405, String::new(), WrongAddress),
        (408, String::new(), Timeout),
        (409, String::new(), ServerError),
        (429, error("insufficient_quota", "You exceeded your current quota"), QuotaExhausted),
        (429, error("credit_balance_exhausted", ""), QuotaExhausted),
        (429, error("billing_not_active", ""), QuotaExhausted),
        (429, error("project_spend_limit_exceeded", ""), QuotaExhausted),
        (429, error("organization_usage_limit_exceeded", ""), QuotaExhausted),
        (429, with("details", json!({"error_code": "enforced_spend_limit_reached"})), QuotaExhausted),
        (429, with("details", json!({"error_code": "ramp_limit_exceeded"})), RateLimited),
        (429, error("429", "You exceeded your current quota. Please retry in 3s."), RateLimited),
        (498, String::new(), Overloaded),
        (502, "<html>Bad gateway</html>".into(), ServerError),
        (529, String::new(), Overloaded),
    ];
    let rig = Rig::new(Provider::OpenAiCompatible).await;
    for (status, body, kind) in cases {
        assert_eq!(rig.answer(|it| it.refuse(status, &body)).await.kind(), Some(kind), "{status} {body}");
    }
}

#[tokio::test]
async fn what_a_provider_says_is_quoted_without_secrets() {
    let rig = Rig::with(Provider::OpenAi, |settings| {
        settings.base_url =
            settings.base_url.take().map(|url| url.replace("://", "://me:pass%20word@") + "?sig=a%2Fquery");
        settings.headers = vec![("x-gateway".into(), "Bearer gateway-token".into())];
    })
    .await;
    let said = "Bad test-key sk-ab***yz\npass word a/query gateway-token at https://u:p@host/v1?other=1";
    let error = rig.answer(|it| it.refuse(400, json!({"error": {"message": said}}))).await.error.unwrap();
    assert_eq!(
        error.message,
        format!("The model's provider refused the request (HTTP 400): Bad {}at https://host/v1", "[hidden] ".repeat(5))
    );
}

#[tokio::test]
async fn what_an_error_repeats_of_the_request_is_neither_quoted_nor_taken_for_the_cause() {
    let prompt = "Private: never say invalid model";
    let bodies = [
        json!({"message": format!("[{{'msg': 'Not permitted', 'input': {{'content': '{prompt}'}}}}]")}),
        json!({"message": format!("Not permitted [type=value_error, input_value='{prompt}']")}),
        json!({"message": {"detail": [{"msg": "Not permitted", "input": prompt}]}}),
        json!({"error": {"message": "Not permitted", "failed_generation": prompt}}),
    ];
    let rig = Rig::new(Provider::OpenAiCompatible).await;
    for body in bodies {
        let error = rig.answer(|it| it.refuse(422, &body)).await.error.unwrap();
        assert_eq!(error.kind, InvalidRequest, "{body}");
        assert!(error.message.contains("Not permitted") && !error.message.contains("Private"), "{error}");
    }
}

#[tokio::test]
async fn an_endless_error_body_is_read_and_quoted_only_in_part() {
    let server = Bare::start().await;
    let reply = ask(server.settings(Provider::Gemini));
    let (mut socket, ..) = server.accept().await;
    socket.write_all(b"HTTP/1.1 500 -\r\n\r\n").await.unwrap();
    while socket.write_all("错误 ".repeat(1000).as_bytes()).await.is_ok() {}
    let error = reply.await.unwrap().error.unwrap();
    assert!(error.kind == ServerError && error.message.len() < 700 && error.message.ends_with('…'), "{error}");
}
