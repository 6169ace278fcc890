//! Client credentials.

use aws_lc_rs::signature::*;
use base64::{Engine, prelude::BASE64_STANDARD};
use jsonwebtoken::{Algorithm, DecodingKey, Validation};
use mcp_transport::connect::{Http, OAuth, OAuthClient};
use serde_json::{Value, json};

use super::mock::*;

fn with_secret(secret: &str) -> OAuth {
    OAuth::machine(OAuthClient::new("job").secret(secret))
}

#[tokio::test]
async fn a_machine_gets_a_token_again_and_further_scopes() {
    let mock = Mock::start().await;
    mock.change("/token", json!({ "refresh_token": null }));
    let server =
        Http::new(mock.guard().await + "/mcp").oauth(with_secret("s").issuer(&mock.origin));
    let client = soon(plain().connect(server)).await.unwrap();
    mock.script().access.clear();
    let both = tokio::join!(call(&client, "read"), call(&client, "read"));
    assert_eq!(<[_; 2]>::from(both), ["done"; 2]);
    assert_eq!(call(&client, "write").await, "done");
    skip(3600).await;
    assert_eq!(call(&client, "write").await, "done");
    assert_eq!(mock.sent("/token", "scope"), ["read", "read", "read write", "read write"]);
    assert_eq!(mock.grants(), ["client_credentials"; 4]);
}

#[tokio::test]
async fn a_secret_is_sent_as_the_issuer_takes_it() {
    let basic = format!("Basic {}", BASE64_STANDARD.encode("job:a%3Ab+%26%C3%A9"));
    for (methods, header, in_form) in [
        (json!(null), &*basic, "-"),
        (json!(["client_secret_post", "client_secret_basic"]), &basic, "-"),
        (json!(["client_secret_post"]), "-", "a:b &é"),
    ] {
        let mock = Mock::start().await;
        mock.script().issuer["token_endpoint_auth_methods_supported"] = methods;
        mock.connect(with_secret("a:b &é\n").issuer(&mock.origin)).await;
        assert_eq!(mock.sent("/token", "authorization"), [header]);
        assert_eq!(mock.sent("/token", "client_secret"), [in_form]);
    }
}

fn with_key(pkcs8: &[u8]) -> OAuth {
    let text = BASE64_STANDARD.encode(pkcs8);
    let pem = format!("-----BEGIN PRIVATE KEY-----\r\n{text}\r\n-----END PRIVATE KEY-----\r\n");
    OAuth::machine(OAuthClient::new("job").private_key(pem).key_id("k1"))
}

#[tokio::test]
async fn a_key_signs_a_fresh_assertion_for_the_issuer() {
    let ecdsa = |curve| {
        let pair = EcdsaKeyPair::generate(curve).unwrap();
        let public = DecodingKey::from_ec_der(pair.public_key().as_ref());
        (with_key(pair.to_pkcs8v1().unwrap().as_ref()), public)
    };
    let pair = Ed25519KeyPair::generate().unwrap();
    let public = DecodingKey::from_ed_der(pair.public_key().as_ref());
    for (algorithm, (oauth, public)) in [
        (Algorithm::ES256, ecdsa(&ECDSA_P256_SHA256_FIXED_SIGNING)),
        (Algorithm::ES384, ecdsa(&ECDSA_P384_SHA384_FIXED_SIGNING)),
        (Algorithm::EdDSA, (with_key(pair.to_pkcs8v1().unwrap().as_ref()), public)),
    ] {
        let mock = Mock::start().await;
        let oauth = oauth.issuer(&mock.origin);
        let mut checks = Validation::new(algorithm);
        checks.set_audience(&[&mock.origin]);
        checks.set_issuer(&["job"]);
        mock.connect(oauth.clone()).await;
        mock.connect(oauth.clone()).await;
        let [first, second] = [0, 1].map(|index| {
            let assertion = &mock.sent("/token", "client_assertion")[index];
            jsonwebtoken::decode::<Value>(assertion, &public, &checks).unwrap()
        });
        assert_eq!(
            (first.header.kid.as_deref(), &first.claims["sub"]),
            (Some("k1"), &json!("job"))
        );
        assert_ne!(first.claims["jti"], second.claims["jti"]);

        mock.script().issuer["token_endpoint_auth_signing_alg_values_supported"] = json!(["RS256"]);
        assert_has(mock.refusal(oauth).await, "signs with no algorithm");
    }
}

#[tokio::test]
async fn failures_name_their_cause_and_no_secret() {
    let mock = Mock::start().await;
    mock.answer(
        "/token",
        401,
        json!({ "error": "invalid_client", "error_description": "Not hunter2" }),
    );
    for (oauth, words) in [
        (with_secret("hunter2"), "invalid_client: Not …"),
        (with_secret(" "), "secret is empty"),
        (OAuth::machine(OAuthClient::new("job")), "need a secret or a private key"),
        (OAuth::machine(OAuthClient::new("job").private_key("hunter2")), "PKCS #8"),
    ] {
        let all = format!("{oauth:?} {}", mock.refusal(oauth.clone().issuer(&mock.origin)).await);
        assert_has(&all, words);
        assert!(!all.contains("hunter2"), "{all}");
    }
    assert_eq!(mock.seen.count("/token"), 1);
}

#[tokio::test]
async fn credentials_go_to_no_issuer_that_the_program_has_not_named() {
    let mock = Mock::start().await;
    let (by_secret, by_key) =
        (OAuthClient::new("a").secret("s"), OAuthClient::new("a").private_key("k"));
    for oauth in
        [OAuth::machine(by_key), OAuth::machine(by_secret.clone()), user().client(by_secret)]
    {
        assert_has(mock.refusal(oauth).await, "a client with a secret or a key needs its `issuer`");
    }
    assert_eq!(mock.seen.all().len(), mock.seen.count("/mcp"));
}
