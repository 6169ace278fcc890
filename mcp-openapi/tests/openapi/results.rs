//! What a model reads of a response, and the bounds on time and size.

use std::time::Duration;

use axum::{http::StatusCode, response::IntoResponse};
use mcp_core::model::CallToolResult;
use mcp_openapi::OpenApi;
use serde_json::{Value, json};
use tokio::{
    io::AsyncReadExt,
    net::{TcpListener, TcpStream},
};

use crate::support::*;

async fn result_of(
    api: OpenApi,
    status: u16,
    media_type: &'static str,
    body: &[u8],
) -> CallToolResult {
    let response =
        (StatusCode::from_u16(status).unwrap(), [("content-type", media_type)], body.to_vec());
    let server = Api::answering(move |_| response.clone().into_response()).await;
    call(api.base_url(&server.url), json!({})).await
}

#[tokio::test]
async fn each_media_type_becomes_its_own_kind_of_content() {
    let text = |text| json!({ "type": "text", "text": text });
    for (status, media_type, body, expected) in [
        (
            200,
            "application/hal+json",
            &b"{\n\"a\": 1}"[..],
            json!([text("{\n\"a\": 1}"), { "a": 1 }, null]),
        ),
        (200, "application/json", b"{broken", json!([text("{broken"), null, null])),
        (200, "text/plain; charset=ISO-8859-1", b"caf\xe9", json!([text("café"), null, null])),
        (200, "image/svg+xml", b"<svg/>", json!([text("<svg/>"), null, null])),
        (
            200,
            "image/png",
            b"PNG",
            json!([{ "type": "image", "data": "UE5H", "mimeType": "image/png" }, null, null]),
        ),
        (204, "text/plain", b"", json!([text("HTTP 204 No Content"), null, null])),
        (
            404,
            "application/json",
            b"{\"why\": 1}",
            json!([text("HTTP 404 Not Found\n\n{\"why\": 1}"), null, true]),
        ),
    ] {
        let result = result_of(one("get /a", json!({})), status, media_type, body).await;
        assert_eq!(
            json!([result.content[0], result.structured_content, result.is_error]),
            expected
        );
    }
    let file = result_of(one("get /a", json!({})), 200, "application/zip", b"PK\0").await;
    assert_eq!(json!(file.content[0])["resource"]["blob"], "UEsA");
}

#[tokio::test]
async fn an_output_schema_is_listed_and_checked_only_on_request() {
    let properties =
        json!({ "id": { "type": "integer", "nullable": true }, "pin": { "writeOnly": true } });
    let content = json!({ "application/json": { "schema": { "properties": properties, "required": ["id", "pin"] } } });
    let api = |wanted| {
        one("get /a", json!({ "responses": { "200": { "content": content } } }))
            .output_schemas(wanted)
    };
    assert_eq!(tools(api(false))[0].output_schema, None);
    assert_eq!(
        tools(api(true))[0].output_schema.as_ref().map(|it| &it["required"]),
        Some(&json!(["id"]))
    );
    for (wanted, body, fails) in
        [(true, r#"{"id":null}"#, false), (true, "{}", true), (false, "{}", false)]
    {
        let result = result_of(api(wanted), 200, "application/json", body.as_bytes()).await;
        assert_eq!(result.is_error.is_some(), fails, "{result:?}");
    }
}

#[tokio::test]
async fn a_large_response_is_refused_and_a_long_error_is_cut() {
    let api = || one("post /a", json!({})).max_response_bytes(10_000);
    assert_eq!(result_of(api(), 200, "text/plain", &[b'a'; 10_000]).await.text().len(), 10_000);
    let large = result_of(api(), 200, "text/plain", &[b'a'; 10_001]).await.text();
    assert_eq!(
        large,
        "The request was carried out (HTTP 200 OK), but its response has over 10000 bytes."
    );
    assert_eq!(
        result_of(api(), 500, "text/plain", &[b'a'; 20_000]).await.text().chars().count(),
        8001
    );
}

/// Starts a POST, and returns once an API that does not answer has read it.
async fn started(listener: &TcpListener) -> (tokio::task::JoinHandle<CallToolResult>, TcpStream) {
    let api =
        one("post /a", json!({})).base_url(&format!("http://{}", listener.local_addr().unwrap()));
    let call = tokio::spawn(call(api, Value::Object(Default::default())));
    let (mut connection, _) = listener.accept().await.unwrap();
    assert!(connection.read(&mut [0; 4096]).await.unwrap() > 0);
    (call, connection)
}

#[tokio::test]
async fn a_cancelled_call_ends_its_request_and_a_broken_write_is_not_repeated() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (call, mut connection) = started(&listener).await;
    call.abort();
    assert_eq!(connection.read(&mut [0; 1]).await.unwrap(), 0);

    // A second attempt would wait for an answer until its time-out.
    let (call, connection) = started(&listener).await;
    drop(connection);
    let error = call.await.unwrap().text();
    assert!(
        error.contains("connection closed") && error.ends_with("check before you repeat it."),
        "{error}"
    );

    let (call, _connection) = started(&listener).await;
    tokio::time::pause();
    tokio::time::advance(Duration::from_secs(30)).await;
    assert!(call.await.unwrap().text().contains("no whole response within 30s"));
}
