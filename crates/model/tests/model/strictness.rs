//! The stand-in refuses what real providers refuse. Other tests lean on that.

use serde_json::{Value, json};
use throughline_model::{
    Provider::{self, *},
    stand_in::{KEY, StandIn},
};

use crate::support::*;

pub(crate) fn post(server: &StandIn, provider: Provider, body: &Value) -> reqwest::RequestBuilder {
    let endpoint = match provider {
        OpenAiCompatible => "chat/completions",
        OpenAi => "responses",
        Anthropic => "messages",
        Gemini => "models/stand-in:streamGenerateContent?alt=sse",
    };
    let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
    let request = client.post(format!("{}/{endpoint}", server.base_url())).bearer_auth(KEY).json(body);
    request.header("x-api-key", KEY).header("x-goog-api-key", KEY).header("anthropic-version", "2023-06-01")
}

#[tokio::test]
async fn each_kind_of_invalid_history_gets_400() {
    for provider in Provider::ALL {
        let mut rig = Rig::new(provider).await;
        rig.turn(|it| it.thinking("hm").text("Sure").call("one", "add", json!({"x": 1})).finish()).await;
        rig.turn(|it| it.call("two", "add", json!({})).finish()).await;
        let body = rig.seen().await.body;
        let valid = body.to_string();
        let mut unanswered = body.clone();
        let history = ["messages", "input", "contents"].into_iter().find(|field| body[field].is_array()).unwrap();
        unanswered[history].as_array_mut().unwrap().pop();
        let cases = [
            (unanswered.to_string(), "no result"),
            (valid.replacen("\"one\"", "\"other\"", 1), "follows no such call"),
            (valid.replace("\"two\"", "\"one\""), "repeated"),
            (valid.replace(r#"{"x":1}"#, "[]").replace(r#"{\"x\":1}"#, "[]"), "not a JSON object"),
            (valid.replace("\"hi\"", "\"\""), "not empty"),
            (valid.replace("\"Sure\"", "\" \""), "not empty"),
            (valid.replace(":\"signature", ":\"altered"), "altered"),
        ];
        for (body, reason) in cases {
            let response = post(&rig.server, provider, &serde_json::from_str(&body).unwrap()).send().await.unwrap();
            let rejection = rig.server.rejections().pop().unwrap();
            assert!(response.status() == 400 && rejection.contains(reason), "{reason}: {rejection}");
        }
    }
}

#[tokio::test]
#[should_panic(expected = "there are no messages")]
async fn waiting_for_a_rejected_request_panics_with_the_reason() {
    let mut rig = Rig::new(Gemini).await;
    rig.request.turns.clear();
    rig.seen().await;
}
