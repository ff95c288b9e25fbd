//! Tokens from an identity provider.

use std::sync::{Arc, Mutex};

use aws_lc_rs::{
    encoding::AsDer,
    rsa::{KeyPair, KeySize},
    signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair},
};
use axum::{Json, Router, http::StatusCode, response::Redirect};
use jsonwebtoken::{Algorithm, EncodingKey, Header, jwk::Jwk};

use crate::support::*;

struct Signer(Header, EncodingKey);

impl Signer {
    fn new(id: &str, algorithm: Algorithm) -> Self {
        let key = match algorithm {
            Algorithm::ES256 => {
                let pair = EcdsaKeyPair::generate(&ECDSA_P256_SHA256_FIXED_SIGNING).unwrap();
                EncodingKey::from_ec_der(pair.to_pkcs8v1().unwrap().as_ref())
            }
            // The PKCS #1 key follows 26 bytes of PKCS #8.
            Algorithm::RS256 => EncodingKey::from_rsa_der(
                &KeyPair::generate(KeySize::Rsa2048).unwrap().as_der().unwrap().as_ref()[26..],
            ),
            _ => EncodingKey::from_secret(SECRET.as_bytes()).unwrap(),
        };
        Self(Header { kid: Some(id.into()), ..Header::new(algorithm) }, key)
    }

    fn published(&self) -> Value {
        let mut jwk = Jwk::from_encoding_key(&self.1, self.0.alg).unwrap();
        jwk.common.key_id.clone_from(&self.0.kid);
        json!(jwk)
    }

    fn sign(&self, issuer: Option<&str>, audience: Option<&str>) -> String {
        let mut claims = json!({ "sub": "ada", "exp": in_seconds(60), "iss": issuer, "aud": audience });
        claims.as_object_mut().unwrap().retain(|_, value| !value.is_null());
        jsonwebtoken::encode(&self.0, &claims, &self.1).unwrap()
    }

    fn token(&self) -> String {
        self.sign(Some("idp"), Some("chat"))
    }
}

#[derive(Default)]
struct Published {
    keys: Option<Vec<Value>>,
    fetches: usize,
}

async fn start() -> (Api, Arc<Mutex<Published>>, impl Sized) {
    let published = Arc::new(Mutex::new(Published::default()));
    let served = published.clone();
    let url = host(Router::new().fallback(async move || {
        let mut served = served.lock().unwrap();
        served.fetches += 1;
        served.keys.as_ref().map(|keys| Json(json!({ "keys": keys }))).ok_or(StatusCode::BAD_GATEWAY)
    }));
    let directory =
        directory_with(format!("[auth]\njwks_url = \"{}\"\nissuer = \"idp\"\naudience = \"chat\"", url.await));
    let server = Process::start(&mut throughline(directory.path())).await;
    assert!(!server.greeting.contains("#token="));
    (Api::new(&server.address, String::new()), published, (server, directory))
}

#[tokio::test]
async fn only_tokens_with_a_published_key_and_the_right_issuer_and_audience_pass() {
    let (api, published, _server) = start().await;
    let (rsa, ec, shared) =
        (Signer::new("r", Algorithm::RS256), Signer::new("e", Algorithm::ES256), Signer::new("s", Algorithm::HS256));
    published.lock().unwrap().keys =
        Some(vec![json!({ "kty": "future" }), rsa.published(), ec.published(), shared.published()]);

    for signer in [&rsa, &ec] {
        assert_eq!(api.with_token(signer.token()).get("/me").await.ok()["userId"], "ada");
    }
    assert_eq!(published.lock().unwrap().fetches, 1);
    for (token, fault) in [
        (ec.sign(Some("other"), Some("chat")), "`iss`"),
        (ec.sign(None, Some("chat")), "`iss`"),
        (ec.sign(Some("idp"), Some("other")), "`aud`"),
        (ec.sign(Some("idp"), None), "`aud`"),
        (Signer::new("e", Algorithm::ES256).token(), "signature"),
        (Signer::new("r", Algorithm::HS256).token(), "keys"),
        (shared.token(), "keys"),
    ] {
        assert_contains(&api.with_token(token).get("/me").await.refused(401, "unauthorized"), fault);
    }
}

#[tokio::test]
async fn a_key_that_is_published_for_another_purpose_verifies_nothing() {
    let (api, published, _server) = start().await;
    let purposes = [("key_ops", json!(["verify"])), ("key_ops", json!(["encrypt"])), ("use", json!("enc"))];
    let signers = ["0", "1", "2"].map(|id| Signer::new(id, Algorithm::ES256));
    let keys = signers.iter().zip(purposes).map(|(signer, (field, purpose))| {
        let mut key = signer.published();
        key[field] = purpose;
        key
    });
    published.lock().unwrap().keys = Some(keys.collect());
    for (signer, status) in signers.iter().zip([200, 401, 401]) {
        assert_eq!(api.with_token(signer.token()).get("/me").await.status, status);
    }
}

#[tokio::test]
async fn an_address_that_redirects_is_named_as_the_fault() {
    let url = host(Router::new().fallback(async || Redirect::permanent("/keys"))).await;
    let fault = JwtAuth::jwks(&url, "idp", "chat").unwrap().check().await.unwrap_err();
    assert_contains(&fault.to_string(), "HTTP 308");
}

#[tokio::test]
async fn an_outage_gives_503_and_a_new_key_is_picked_up_without_a_fetch_for_each_request() {
    let (api, published, _server) = start().await;
    let (old, new) = (Signer::new("old", Algorithm::ES256), Signer::new("new", Algorithm::ES256));
    api.with_token(old.token()).get("/me").await.refused(503, "unavailable");
    for signer in [&old, &new] {
        published.lock().unwrap().keys = Some(vec![signer.published()]);
        eventually(async || api.with_token(signer.token()).get("/me").await.status == 200).await;
    }
    assert_eq!(published.lock().unwrap().fetches, 3);
    api.with_token(old.token()).get("/me").await.refused(401, "unauthorized");
}

#[tokio::test]
async fn a_key_set_over_the_size_limit_is_not_used() {
    let (api, published, _server) = start().await;
    let signer = Signer::new("e", Algorithm::ES256);
    published.lock().unwrap().keys = Some(vec![signer.published(), json!("x".repeat(1 << 20))]);
    api.with_token(signer.token()).get("/me").await.refused(503, "unavailable");
}
