//! Reading documents, and naming their tools.

use axum::{http::StatusCode, response::IntoResponse};
use mcp_openapi::OpenApi;
use serde_json::{Value, json};

use crate::support::*;

const YAML: &str = "# Mine
openapi: 3.1
info: { title: Café }
x-shared: &shared { in: query, schema: { enum: [no, 007, 2026-01-31] } }
paths:
  /a:
    get:
      parameters: [{ <<: *shared, name: on }]
      responses: { 200: { description: OK } }
";

#[test]
fn a_document_reads_alike_however_it_was_saved() {
    let windows = format!("\u{feff}{}", YAML.replace('\n', "\r\n"));
    let utf_16 = Vec::from_iter(windows.encode_utf16().flat_map(u16::to_le_bytes));
    for bytes in [YAML.as_bytes(), windows.as_bytes(), &utf_16] {
        let api = OpenApi::parse(bytes).unwrap();
        assert_eq!(api.title(), Some("Café"));
        let tool = tools(api).remove(0);
        assert_eq!((&*tool.name, tool.description.as_deref()), ("get_a", Some("GET /a")));
        assert_eq!(
            tool.input_schema["properties"]["on"]["enum"],
            json!(["no", "007", "2026-01-31"])
        );
    }
}

#[test]
fn a_document_that_cannot_be_read_gives_the_cause_and_the_place() {
    let level = |at| format!("l{at}: &l{at} [{}]\n", vec![format!("*l{}", at - 1); 10].join(","));
    let bomb = "l0: &l0 a\n".to_owned() + &(1..12).map(level).collect::<String>();
    for (bytes, cause) in [
        (&b"{\"openapi\": \"3.0.0\",\n \"paths\": }"[..], "at line 2 column 11"),
        (b"openapi: 3.0.0\npaths:\n\t/a: [", "at line 3 column"),
        (b"a: 1\nb: \xe9", "line 2 is not UTF-8"),
        (b"swagger: '2.0'", "it is a Swagger 2.0 document"),
        (b"openapi: 4.0.0", "it is OpenAPI 4.0.0"),
        (b"", "it has no `openapi` field"),
        (b"<!doctype html>", "it is a web page"),
        (b"openapi: 3.0.0\npaths: [1]", "`#/paths` is not an object"),
        (bomb.as_bytes(), "invalid YAML"),
    ] {
        let error = OpenApi::parse(bytes).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn names_fit_every_host_and_do_not_depend_on_the_order() {
    let with_id = |id: &str| json!({ "get": { "operationId": id } });
    let mut paths = vec![
        ("/a", with_id("repos/get content")),
        ("/b", with_id("twice")),
        ("/c", with_id("twice")),
        ("/d", with_id(&"x".repeat(65))),
        ("/e/{id}", with_id("列表")),
    ];
    let names = |paths: &[(&str, Value)]| {
        let document =
            json!({ "openapi": "3.0.0", "paths": Value::from_iter(paths.iter().cloned()) });
        Vec::from_iter(tools(parse(&document)).into_iter().map(|tool| tool.name))
    };
    let forward = names(&paths);
    let long = format!("{}_f0d2111f", "x".repeat(55));
    assert_eq!(
        forward,
        ["repos_get_content", "twice_db789e7b", "twice_24792510", &long, "get_e_id"]
    );
    paths.reverse();
    assert!(names(&paths).iter().rev().eq(&forward));
}

#[test]
fn an_author_filters_and_renames_and_annotations_follow_the_method() {
    let operation = json!({ "tags": ["pets, big"], "summary": "Pets", "deprecated": true });
    let item = Value::from_iter(
        ["get", "post", "put", "patch", "delete", "head"].map(|it| (it, operation.clone())),
    );
    let api = || parse(&json!({ "openapi": "3.0.0", "paths": { "/a": item } }));
    let listed =
        tools(api().filter(|it| it.method() != "HEAD").rename(|it| it.method().to_owned()));
    let replaces =
        json!({ "readOnlyHint": false, "destructiveHint": true, "idempotentHint": true });
    let expected = json!({
        "GET": { "readOnlyHint": true },
        "POST": { "readOnlyHint": false },
        "PUT": replaces,
        "PATCH": { "readOnlyHint": false, "destructiveHint": true },
        "DELETE": replaces,
    });
    assert_eq!(
        Value::from_iter(listed.iter().map(|it| (&it.name, json!(it.annotations)))),
        expected
    );
    assert_eq!(json!(listed[0].meta), json!({ "tenon/tags": ["pets big"] }));
    assert_eq!(listed[0].description.as_deref(), Some("Deprecated. Pets"));
    let error = api().rename(|_| "a b".into()).router().unwrap_err();
    assert_eq!(error.to_string(), "hosts refuse the tool name \"a b\"");
}

#[tokio::test]
async fn an_operation_that_cannot_be_served_is_skipped_and_no_reference_is_fetched() {
    let api = Api::new().await;
    let referring =
        |target: &str| json!({ "post": body("application/json", json!({ "$ref": target })) });
    let paths = json!({
        "/fine": { "get": {}, "trace": {} },
        "/url": referring(&api.url),
        "/file": { "$ref": "other.yaml" },
        "/absent": referring("#/components/schemas/No"),
        "/old": { "get": { "operationId": "old", "parameters": [{ "name": "a", "in": "formData" }] } },
        "/loop": { "get": { "parameters": [{ "$ref": "#/paths/~1loop/get/parameters/0" }] } },
    });
    let (router, skipped) =
        parse(&json!({ "openapi": "3.0.0", "paths": paths })).router_and_skipped().unwrap();
    assert_eq!(format!("{router:?}"), "[\"tool `get_fine`\"]");
    let expected = [
        "skipped /file: it refers to `other.yaml`, outside the document",
        "skipped TRACE /fine: the response to TRACE would show",
        "skipped POST /url: its request body: it refers to `http://127.0.0.1",
        "skipped POST /absent: its request body: `#/components/schemas/No` does not exist",
        "skipped GET /old (old): its parameter `a`: `in` is not",
        "skipped GET /loop: its references go round in a circle",
    ];
    assert_eq!(skipped.len(), expected.len());
    for (skipped, start) in skipped.iter().zip(expected) {
        assert!(skipped.to_string().starts_with(start), "{skipped}");
    }
    assert!(api.take().is_empty());
}

#[tokio::test]
async fn a_fetched_document_starts_its_server_from_its_own_url() {
    let api = Api::answering(|seen| match &*seen.line {
        "GET /docs/api.json" => document("get /a", json!({})).to_string().into_response(),
        _ => StatusCode::NOT_FOUND.into_response(),
    })
    .await;
    call(OpenApi::fetch(&format!("{}/docs/api.json", api.url)).await.unwrap(), json!({})).await;
    assert_eq!(api.take()[1].line, "GET /a");
    let error = OpenApi::fetch(&format!("{}/other?key=s3cret", api.url)).await.unwrap_err();
    assert_eq!(error.to_string(), format!("cannot read {}/other: HTTP 404 Not Found", api.url));
}
