//! Request bodies of each media type.

use mcp_core::RawJson;
use serde_json::{Value, json};

use crate::support::*;

async fn sent(operation: Value, arguments: Value) -> (String, String) {
    let seen = Api::new().await.call(one("post /a", operation), arguments).await.unwrap();
    (seen.header("content-type").to_owned(), String::from_utf8_lossy(&seen.body).into_owned())
}

#[tokio::test]
async fn each_media_type_is_written_in_its_own_way() {
    let fields = json!({ "properties": { "a": {}, "list": {}, "map": {} } });
    let arguments = json!({ "a": "x y&", "list": [1, 2], "map": { "k": "v" } });
    let form = "application/x-www-form-urlencoded";
    for (media_type, schema, arguments, expected) in [
        (
            "application/json",
            fields.clone(),
            arguments.clone(),
            r#"{"a":"x y&","list":[1,2],"map":{"k":"v"}}"#,
        ),
        ("application/vnd.api+json", fields.clone(), json!({}), "{}"),
        ("application/json", json!({ "type": "array" }), json!({ "body": [1] }), "[1]"),
        (form, fields, arguments, "a=x%20y%26&list=1&list=2&map=%7B%22k%22%3A%22v%22%7D"),
        ("application/xml", json!({ "type": "object" }), json!({ "body": "<a/>" }), "<a/>"),
        ("image/png", json!({}), json!({ "body": "UE5H" }), "PNG"),
    ] {
        assert_eq!(
            sent(body(media_type, schema), arguments).await,
            (media_type.into(), expected.into())
        );
    }
    let any =
        sent(body("image/*", json!({})), json!({ "body": "data:image/gif;base64,R0lG" })).await;
    assert_eq!(any, ("image/gif".into(), "GIF".into()));
}

#[tokio::test]
async fn a_form_follows_its_encodings() {
    let form = "application/x-www-form-urlencoded";
    let mut operation = body(form, json!({ "properties": { "list": {}, "map": {} } }));
    operation["requestBody"]["content"][form]["encoding"] =
        json!({ "list": { "explode": false }, "map": { "style": "deepObject" } });
    let (_, text) =
        sent(operation, json!({ "list": [1, 2], "map": { "a": [{ "b": true }] } })).await;
    assert_eq!(text, "list=1,2&map%5Ba%5D%5B0%5D%5Bb%5D=true");
}

#[tokio::test]
async fn a_multipart_body_has_files_text_and_json() {
    let files = json!({ "type": "array", "items": { "type": "string", "format": "binary" } });
    let operation = body(
        "multipart/form-data",
        json!({ "properties": { "files": files, "note": {}, "meta": {} } }),
    );
    let arguments = json!({ "files": ["QQ==", "data:text/csv;name=b%20c.csv;base64,Qg"], "note": "hi", "meta": { "a": 1 } });
    let (media_type, text) = sent(operation.clone(), arguments).await;
    let boundary = media_type.strip_prefix("multipart/form-data; boundary=").unwrap();
    let expected = r#"--|Content-Disposition: form-data; name="files"; filename="files"|Content-Type: application/octet-stream||A|
--|Content-Disposition: form-data; name="files"; filename="b c.csv"|Content-Type: text/csv||B|
--|Content-Disposition: form-data; name="note"||hi|
--|Content-Disposition: form-data; name="meta"|Content-Type: application/json||{"a":1}|
----|"#;
    assert_eq!(text.replace(boundary, "").replace("\r\n", "|"), expected.replace('\n', ""));

    for (file, cause) in [
        ("not base64!", "has to be in base64"),
        ("data:;name=../a;base64,QQ", "cannot have a folder"),
    ] {
        let refused = Api::new()
            .await
            .call(one("post /a", operation.clone()), json!({ "files": [file] }))
            .await;
        assert!(refused.unwrap_err().contains(cause));
    }
}

#[tokio::test]
async fn a_patch_sends_only_what_it_was_given() {
    let properties = json!({
        "state": { "type": "string", "default": "open" },
        "owner": { "type": "string", "nullable": true },
        "title": { "type": "string" },
        "size": { "type": "number" },
    });
    let document =
        || one("patch /a", body("application/json", json!({ "properties": properties })));
    let owner = &tools(document())[0].input_schema["properties"]["owner"];
    assert_eq!(*owner, json!({ "anyOf": [{ "type": "string" }, { "type": "null" }] }));

    let api = Api::new().await;
    let arguments = r#"{"owner":null,"title":null,"size":0.10000000000000000001}"#;
    let arguments: RawJson = serde_json::from_str(arguments).unwrap();
    client(document().base_url(&api.url)).await.call_tool("op", arguments).await.unwrap();
    assert_eq!(api.take()[0].body, r#"{"owner":null,"size":0.10000000000000000001}"#);
}

#[tokio::test]
async fn an_optional_body_is_left_out_and_an_open_one_takes_other_keys() {
    let schema =
        json!({ "properties": { "a": {} }, "required": ["a"], "additionalProperties": true });
    let mut operation = body("application/json", schema);
    operation["requestBody"]["required"] = false.into();
    assert_eq!(sent(operation.clone(), json!({})).await, Default::default());
    assert_eq!(sent(operation, json!({ "a": 1, "other": 2 })).await.1, r#"{"a":1,"other":2}"#);
}
