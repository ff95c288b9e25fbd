//! Tokens, origins, and keeping users apart.

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use reqwest::Method;
use tokio_tungstenite::tungstenite::Error::Http;

use crate::support::*;

/// Every route on a conversation, with a body that it takes.
pub(crate) fn conversation_routes(call: &str) -> Vec<(Method, String, Value)> {
    let posts = [
        ("sync", json!({})),
        ("cancel", json!({})),
        ("retry", json!({})),
        ("decisions", json!({ "callId": call, "decision": "approve" })),
        ("answers", json!({ "callId": call, "text": "yes" })),
        ("claims", json!({ "callId": call })),
        ("tool-results", json!({ "callId": call, "result": 1 })),
        ("tool-progress", json!({ "callId": call })),
        ("notify", json!({ "middleware": "ask_user", "message": 1 })),
    ];
    let others = [
        (Method::GET, ""),
        (Method::GET, "/messages"),
        (Method::GET, "/files"),
        (Method::GET, "/export"),
        (Method::PATCH, ""),
        (Method::DELETE, ""),
    ];
    let others = others.map(|(method, path)| (method, format!("/conversations/a{path}"), json!({ "title": "mine" })));
    posts
        .map(|(name, body)| (Method::POST, format!("/conversations/a/{name}"), body))
        .into_iter()
        .chain(others)
        .collect()
}

fn all_routes() -> impl Iterator<Item = (Method, String)> {
    let gets = ["/me", "/conversations", "/events", "/ws"].map(|path| (Method::GET, path.into()));
    let on_conversation = conversation_routes("c").into_iter().map(|(method, path, _)| (method, path));
    on_conversation.chain(gets).chain([(Method::POST, "/messages".into()), (Method::DELETE, "/me".into())])
}

#[tokio::test]
async fn every_route_needs_a_token_and_an_allowed_origin() {
    let Scene { api, server: _server, directory: _directory, services: _services, .. } = Scene::new("").await;
    for (method, path) in all_routes() {
        let in_url = api.anonymous(method.clone(), &format!("/v1{path}?token={}", api.token));
        Reply::of(in_url).await.refused(401, "unauthorized");
        for origin in ["https://elsewhere.example", "null", "http://127.0.0.1:1"] {
            let reply = Reply::of(api.request(method.clone(), &path).header("origin", origin)).await;
            assert!(!reply.headers.contains_key("access-control-allow-origin"));
            reply.refused(403, "forbidden_origin");
        }
    }
    for path in ["/healthz", "/readyz"] {
        Reply::of(api.anonymous(Method::GET, path)).await.ok();
    }
}

#[tokio::test]
async fn a_bad_token_is_refused_with_its_fault() {
    let scene = Scene::new("").await;
    let good = json!({ "sub": "ada", "exp": in_seconds(60) });
    let signed = |algorithm, secret: &str| {
        jsonwebtoken::encode(&Header::new(algorithm), &good, &EncodingKey::from_secret(secret.as_bytes()).unwrap())
            .unwrap()
    };
    let unsigned = format!("eyJhbGciOiJub25lIn0.{}.", token(good.clone()).split('.').nth(1).unwrap());
    for (token, fault) in [
        (token(json!({ "sub": "ada", "exp": in_seconds(-1) })), "expired"),
        (token(json!({ "sub": "ada" })), "`exp`"),
        (token(json!({ "sub": "ada", "exp": "never" })), "`exp`"),
        (token(json!({ "sub": "ada", "exp": in_seconds(900), "nbf": in_seconds(600) })), "not valid yet"),
        (token(json!({ "exp": in_seconds(60) })), "`sub`"),
        (token(json!({ "sub": "", "exp": in_seconds(60) })), "`sub`"),
        (token(json!({ "sub": 42, "exp": in_seconds(60) })), "`sub`"),
        (signed(Algorithm::HS256, &"another secret ".repeat(3)), "signature"),
        (signed(Algorithm::HS512, &SECRET.repeat(2)), "algorithm"),
        (unsigned, "not a valid JWT"),
        (
            format!(
                "{}.e30.",
                BASE64_URL_SAFE_NO_PAD.encode(r#"{"alg":"HS256","x":{"$serde_json::private::RawValue":"1"}}"#)
            ),
            "not a valid JWT",
        ),
        ("nonsense".into(), "not a valid JWT"),
    ] {
        let api = scene.api.with_token(token);
        assert_contains(&api.get("/me").await.refused(401, "unauthorized"), fault);
        assert_eq!(close_code(&mut browser_socket(&api).await).await, 4401);
    }
    for claims in [
        json!({ "sub": "a|b c/é", "exp": 1e18, "aud": "anything" }),
        json!({ "sub": "x", "exp": in_seconds(60) as f64 + 0.5 }),
    ] {
        let api = scene.api.with_token(token(claims.clone()));
        assert_eq!(api.get("/me").await.ok()["userId"], claims["sub"]);
        Tab::open(&api, Transport::Sse).await;
    }
}

#[tokio::test]
async fn a_live_connection_ends_with_its_token_and_the_run_does_not() {
    let mut scene = Scene::new("").await;
    let brief = scene.api.with_token(token(json!({ "sub": "ada", "exp": in_seconds(3) })));
    let (mut stream, mut socket) = (Tab::open(&brief, Transport::Sse).await, browser_socket(&brief).await);
    brief.say("hi").await;
    stream.closed().await;
    assert_eq!(close_code(&mut socket).await, 4401);
    brief.get("/me").await.refused(401, "unauthorized");
    scene.conclude("hello").await;
    scene.finish().await;
}

#[tokio::test]
async fn the_token_can_come_from_the_configured_cookie() {
    let scene = Scene::new(&format!("[auth]\nsecret = \"{SECRET}\"\ncookie = \"session\"")).await;
    let cookie = format!("theme=dark; session={}", scene.api.token);
    let with_cookie = |cookie: &str| scene.api.anonymous(Method::GET, "/v1/me").header("cookie", cookie);
    assert_eq!(Reply::of(with_cookie(&cookie)).await.ok()["userId"], "ada");
    Reply::of(with_cookie(&cookie.replace("session", "other"))).await.refused(401, "unauthorized");

    assert!(socket(&scene.api, &[("cookie", &cookie)]).await.is_ok());
    let foreign = socket(&scene.api, &[("cookie", &cookie), ("origin", "https://elsewhere.example")]).await;
    assert!(matches!(foreign, Err(Http(response)) if response.status() == 403));
    assert!(matches!(socket(&scene.api, &[]).await, Err(Http(response)) if response.status() == 401));
}

#[tokio::test]
async fn an_allowed_origin_gets_cors_headers_on_preflights_streams_and_refusals() {
    let scene = Scene::new("allowed_origins = [\"HTTP://Localhost:5173/\", \"https://app.example:443\"]").await;
    let address = scene.api.next_address();
    let (api, own) = (&scene.api.at(vec![address.into()]), format!("http://{address}"));
    for origin in ["http://localhost:5173", "https://app.example", &own] {
        let preflight =
            api.anonymous(Method::OPTIONS, "/v1/conversations/a").header("access-control-request-method", "PATCH");
        let preflight = preflight.header("access-control-request-headers", "authorization");
        for (request, status) in
            [(preflight, 200), (api.request(Method::GET, "/events"), 200), (api.anonymous(Method::GET, "/v1/me"), 401)]
        {
            let response = request.header("origin", origin).send().await.unwrap();
            assert_eq!(response.status(), status);
            assert_eq!(response.headers()["access-control-allow-origin"], origin);
        }
        assert!(socket(api, &[("authorization", &format!("Bearer {}", api.token)), ("origin", origin)]).await.is_ok());
    }
    let behind_proxy = api.request(Method::GET, "/me").header("origin", "https://chat.example");
    Reply::of(behind_proxy.header("sec-fetch-site", "same-origin")).await.ok();
}

#[tokio::test]
async fn another_user_can_see_and_change_nothing() {
    let mut scene = Scene::new(TOOLS).await;
    let bob = scene.api.as_user("bob");
    let mut bobs_tab = Tab::open(&bob, Transport::WebSocket).await;
    scene.ask("private").await.call("1", "pay", json!({ "amount": 5 })).finish();
    let calls = scene.tab.prompted().await;

    assert_eq!(bob.get("/conversations").await.ok()["conversations"], json!([]));
    for (method, path, body) in conversation_routes(&calls[0]) {
        Reply::of(bob.request(method, &path).json(&body)).await.refused(404, "unknown_conversation");
    }
    bob.say("mine").await;
    let mut reply = scene.model.next().await;
    assert_eq!(history(&reply), ["user: mine"]);
    reply.text("yours").finish();
    assert_eq!(texts(&bobs_tab.status(Status::Idle).await.messages), ["mine", "yours"]);
    bob.decide(&calls[0], "approve").await.refused(404, "unknown_call");
    bob.get(&format!("/conversations/a/messages?before={}", scene.tab.session.messages[1].id))
        .await
        .refused(404, "unknown_message");
    bob.delete("a").await.ok();

    assert!(!json!(bobs_tab.events).to_string().contains("private"));
    assert_eq!((scene.api.snapshot().await, scene.tools.hit_count()), (scene.tab.session.clone(), 0));
    scene.finish().await;
}
