//! Credentials go where the document's schemes say, and nowhere else.

use axum::{http::StatusCode, response::IntoResponse};
use mcp_core::{Caller, Server};
use mcp_openapi::OpenApi;
use mcp_transport::testing;
use serde_json::{Value, json};

use crate::support::*;

fn secured(security: Value) -> Value {
    let parameters = json!([
        { "name": "x-key", "in": "header", "required": true },
        { "name": "filter", "in": "query", "schema": { "type": "object" } },
    ]);
    let mut document =
        document("get /a", json!({ "security": security, "parameters": parameters }));
    document["security"] = json!([{ "bearer": [] }]);
    document["components"] = json!({ "securitySchemes": {
        "bearer": { "type": "http", "scheme": "Bearer" },
        "basic": { "type": "http", "scheme": "basic" },
        "oauth": { "type": "oauth2" },
        "header": { "type": "apiKey", "in": "header", "name": "X-Key" },
        "query": { "type": "apiKey", "in": "query", "name": "key" },
        "cookie": { "type": "apiKey", "in": "cookie", "name": "sid" },
    } });
    document
}

fn with_all(security: Value) -> OpenApi {
    let schemes = ["bearer", "basic", "header", "query", "cookie"];
    schemes
        .into_iter()
        .fold(parse(&secured(security)), |api, scheme| api.credential(scheme, "s3:cret\n"))
}

#[tokio::test]
async fn an_operation_gets_the_first_requirement_that_is_met() {
    let api = Api::new().await;
    for (security, expected) in [
        (json!([]), ["GET /v1/a", "", "", ""]),
        (json!([{}, { "bearer": [] }]), ["GET /v1/a", "Bearer s3:cret", "", ""]),
        (json!([{ "oauth": [] }, { "basic": [] }]), ["GET /v1/a", "Basic czM6Y3JldA==", "", ""]),
        (
            json!([{ "header": [], "query": [], "cookie": [] }]),
            ["GET /v1/a?key=s3%3Acret", "", "s3:cret", "sid=s3:cret"],
        ),
    ] {
        let seen = api.call(with_all(security), json!({})).await.unwrap();
        assert_eq!(
            [
                &*seen.line,
                seen.header("authorization"),
                seen.header("x-key"),
                seen.header("cookie")
            ],
            expected
        );
    }
}

#[tokio::test]
async fn a_credential_is_no_argument_and_is_not_shown() {
    let document = || with_all(json!([{ "query": [] }])).header("X-Own", "s3cret-of-my-own");
    assert!(!format!("{:?}", document()).contains("cret"));
    assert_eq!(
        tools(document())[0].input_schema["properties"],
        json!({ "filter": { "type": "object" } })
    );
    let repeating = |seen: &Seen| {
        (StatusCode::FORBIDDEN, format!("{} {}", seen.line, seen.header("x-own"))).into_response()
    };
    let api = Api::answering(repeating).await;
    let refused = api.call(document(), json!({ "filter": { "key": "other" } })).await.unwrap_err();
    assert!(refused.contains("its key `key` is the name of another parameter"), "{refused}");
    let error = call(document().base_url(&api.url), json!({})).await.text();
    assert_eq!(error, "HTTP 403 Forbidden\n\nGET /a?key=[redacted] [redacted]");

    let lacking =
        call(parse(&secured(json!([{ "oauth": [] }]))).base_url(&api.url), json!({})).await.text();
    assert!(lacking.ends_with("started without a credential for `oauth`."), "{lacking}");
    let misspelt = document().credential("baerer", "s3cret").router().unwrap_err().to_string();
    assert!(misspelt.starts_with("no usable security scheme is named `baerer`"), "{misspelt}");
}

#[tokio::test]
async fn a_redirect_is_followed_only_within_the_origin_and_never_for_a_write() {
    let other = Api::new().await;
    let elsewhere = other.url.clone();
    let api = Api::answering(move |seen| {
        let location = if seen.line.ends_with("/a") { "/b" } else { &elsewhere };
        (StatusCode::TEMPORARY_REDIRECT, [("location", location)]).into_response()
    })
    .await;
    let read = call(with_all(json!([{ "header": [] }])).base_url(&api.url), json!({})).await;
    assert_eq!(read.text(), format!("HTTP 307 Temporary Redirect\nLocation: {}", other.url));
    assert_eq!(Vec::from_iter(api.take().iter().map(|it| it.header("x-key"))), ["s3:cret"; 2]);
    assert!(other.take().is_empty());

    let written = call(one("post /a", json!({})).base_url(&api.url), json!({})).await;
    assert_eq!((written.is_error, api.take().len()), (Some(true), 1));
}

#[tokio::test]
async fn each_caller_can_have_a_secret_and_their_own_token_stays_here() {
    let api = Api::new().await;
    let of_caller =
        |cx: mcp_core::Context| async move { Ok(format!("for-{}", cx.caller().key().unwrap())) };
    let document = parse(&secured(json!([{ "header": [] }]))).credential_with("header", of_caller);
    let server = Server::builder("api", "1").merge(document.base_url(&api.url).router().unwrap());
    let client = testing::client(server).caller(Caller::new("ada"));
    let client = client.header("authorization", "Bearer own").await.unwrap();
    client.call_tool("op", json!({})).await.unwrap();
    let seen = api.take().remove(0);
    assert!(
        seen.header("x-key").ends_with("ada") && seen.header("authorization").is_empty(),
        "{seen:?}"
    );
}

#[tokio::test]
async fn only_the_author_can_choose_plain_http_for_credentials() {
    let api = Api::new().await;
    let mut document = secured(json!([{ "bearer": [] }]));
    // This address is not loopback, but a request to it would still reach only the test's API.
    document["servers"] = json!([{ "url": api.url.replace("127.0.0.1", "0.0.0.0") }]);
    let refused = call(parse(&document).credential("bearer", "s3cret"), json!({})).await.text();
    assert!(refused.contains("credentials sent unencrypted") && api.take().is_empty(), "{refused}");
}
