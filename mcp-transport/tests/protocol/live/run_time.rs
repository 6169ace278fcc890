//! Tools from a closure and a JSON Schema.

use mcp_core::{
    PromptSpec, ServerBuilder, ToolSpec,
    model::{PromptArgument, PromptInfo},
    prelude::*,
};
use serde_json::{Value, json};

use super::*;
use crate::fixtures::builder;

fn with_schema(schema: &Value) -> ServerBuilder {
    let spec = ToolSpec::new("made").input_schema(schema.clone());
    builder().with_tool(
        spec.handle(|arguments, _| async move { Ok(arguments.parse::<Value>()?.to_string()) }),
    )
}

#[tokio::test(start_paused = true)]
async fn the_schema_is_listed_unchanged_and_arguments_are_converted_and_checked() {
    let schema = json!({
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "type": "object",
        "$defs": { "count": { "type": "integer", "minimum": 1 } },
        "properties": { "count": { "$ref": "#/$defs/count" } },
        "required": ["count"],
        "additionalProperties": false,
    });
    for stage in stages() {
        let mut peer = stage.start(with_schema(&schema)).await;
        assert_eq!(peer.result("tools/list", json!({})).await["tools"][0]["inputSchema"], schema);
        assert_eq!(said(&peer.call("made", json!({ "count": "2" })).await), r#"{"count":2}"#);
        for (arguments, named) in [
            (json!({}), "`count`"),
            (json!({ "count": 0 }), "`count`"),
            (json!({ "count": 1, "z": 1 }), "`z`"),
        ] {
            let refusal = said(&peer.call("made", arguments).await);
            assert!(refusal.contains("Invalid arguments") && refusal.contains(named), "{refusal}");
        }
    }
}

/// Any crate of a build can turn the `jsonschema` feature on, so the tests ask the library.
pub fn has_jsonschema() -> bool {
    with_schema(&json!({ "type": "object", "oneOf": [{}] })).build().is_ok()
}

#[tokio::test(start_paused = true)]
async fn a_format_is_a_note_in_draft_07_too() {
    let schema = json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "type": "object",
        "properties": { "to": { "type": "string", "format": "hostname" } },
    });
    for stage in stages() {
        let mut peer = stage.start(with_schema(&schema)).await;
        assert_eq!(said(&peer.call("made", json!({ "to": "a b" })).await), r#"{"to":"a b"}"#);
    }
}

#[tokio::test(start_paused = true)]
async fn the_arguments_of_a_described_prompt_are_strings() {
    let info = PromptInfo::new("greet").with_arguments([PromptArgument::new("name")]);
    for stage in stages() {
        let prompt = PromptSpec::from(info.clone()).handle(|_, _| async { Ok("Hello.") });
        let mut peer = stage.start(builder().with_prompt(prompt)).await;
        let params = |name| json!({ "name": "greet", "arguments": { "name": name } });
        assert!(peer.request("prompts/get", params(json!("Ada"))).await["result"].is_object());
        assert_eq!(peer.request("prompts/get", params(json!([1]))).await["error"]["code"], -32602);
    }
}

#[tokio::test]
async fn a_described_prompt_knows_its_argument_in_another_case_of_any_script() {
    let info = PromptInfo::new("greet").with_arguments([PromptArgument::new("имя")]);
    for stage in stages() {
        let prompt = PromptSpec::from(info.clone()).handle(|_, _| async { Ok("Hello.") });
        let mut peer = stage.start(builder().with_prompt(prompt)).await;
        let params = json!({ "name": "greet", "arguments": { "ИМЯ": "Ada" } });
        let reply = peer.request("prompts/get", params).await;
        assert!(reply["error"]["message"].to_string().contains("did you mean `имя`?"), "{reply}");
    }
}

#[test]
fn an_older_dialect_needs_the_jsonschema_feature() {
    let refusal = |dialect: &str| {
        let built = with_schema(&json!({ "$schema": dialect, "type": "object" })).build();
        built.err().map(|error| error.to_string())
    };
    assert_eq!(refusal("http://json-schema.org/draft-07/schema#"), None);
    let old = "http://json-schema.org/draft-04/schema#";
    let advice = format!(
        "tool `made`: the dialect \"{old}\" is neither 2020-12 nor draft-07; the `jsonschema` feature of tenon-mcp-core takes any valid schema"
    );
    assert_eq!(refusal(old), (!has_jsonschema()).then_some(advice));
    assert!(refusal("urn:example:dialect").is_some());
}

#[tokio::test(start_paused = true)]
async fn what_fits_a_combined_schema_is_let_through() {
    let narrowed = |outer, inner| json!({ "type": outer, "anyOf": [{ "type": inner }] });
    let numbers = json!({
        "type": "object",
        "properties": { "a": narrowed("number", "integer"), "b": narrowed("integer", "number") },
    });
    let both_branches = json!({
        "type": "object",
        "anyOf": [{ "properties": { "a": { "type": "integer" } } }, { "properties": { "b": { "type": "integer" } } }],
        "unevaluatedProperties": false,
    });
    for schema in [numbers].into_iter().chain(has_jsonschema().then_some(both_branches)) {
        let mut peer = stateless().next().unwrap().start(with_schema(&schema)).await;
        assert_eq!(said(&peer.call("made", json!({ "a": 1, "b": 2 })).await), r#"{"a":1,"b":2}"#);
        let refusal = said(&peer.call("made", json!({ "a": 1.5, "b": 2 })).await);
        assert!(refusal.contains("Invalid arguments"), "{refusal}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_keyword_is_enforced_with_the_jsonschema_feature_and_refused_without() {
    let has_feature = has_jsonschema();
    for (keyword, value, good, bad) in [
        (
            "oneOf",
            json!([{ "required": ["a"] }, { "required": ["b"] }]),
            json!({ "a": 1 }),
            json!({ "a": 1, "b": 1 }),
        ),
        ("allOf", json!([{ "required": ["a"] }]), json!({ "a": 1 }), json!({})),
        ("unevaluatedProperties", json!(false), json!({}), json!({ "a": 1 })),
        ("not", json!({ "required": ["a"] }), json!({}), json!({ "a": 1 })),
        ("dependentRequired", json!({ "a": ["b"] }), json!({ "b": 1 }), json!({ "a": 1 })),
    ] {
        let schema = json!({ "type": "object", keyword: value });
        if !has_feature {
            let refusal = format!(
                "tool `made`: the keyword `{keyword}` cannot be enforced; the `jsonschema` feature of tenon-mcp-core takes any valid schema"
            );
            assert_eq!(with_schema(&schema).build().unwrap_err().to_string(), refusal);
            continue;
        }
        for stage in stages() {
            let mut peer = stage.start(with_schema(&schema)).await;
            assert_eq!(said(&peer.call("made", good.clone()).await), good.to_string());
            let refusal = said(&peer.call("made", bad.clone()).await);
            assert!(refusal.contains("Invalid arguments"), "{refusal}");
        }
    }
}

#[test]
fn a_pattern_with_a_unicode_class_or_a_look_ahead_needs_the_jsonschema_feature() {
    for source in [r"\p{L}", "(?=a)"] {
        let field = json!({ "type": "string", "pattern": source });
        let built = with_schema(&json!({ "type": "object", "properties": { "a": field } })).build();
        assert_eq!(built.is_ok(), has_jsonschema());
        let Err(refusal) = built.map_err(|error| error.to_string()) else { continue };
        assert!(refusal.contains(&format!("in `a`, the pattern `{source}`")), "{refusal}");
        assert!(refusal.ends_with("feature of tenon-mcp-core takes any valid schema"), "{refusal}");
    }
}

#[test]
fn a_schema_that_cannot_be_used_is_refused() {
    let of = |field| json!({ "type": "object", "properties": { "a": field } });
    for schema in [
        json!({ "type": "string" }),
        of(json!({ "$ref": "#/$defs/missing" })),
        of(json!({ "$ref": "urn:example:elsewhere" })),
    ] {
        let refusal = with_schema(&schema).build().unwrap_err().to_string();
        assert!(refusal.starts_with("tool `made`: "), "{refusal}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_closure_can_ask_through_its_context() {
    let roots = |_, cx| async move { Ok(Ask::from_context(&cx).await?.roots().await?.len()) };
    for stage in stages() {
        let server = builder().with_tool(ToolSpec::new("declared").needs::<Ask>().handle(roots));
        let mut peer = stage.start(server.with_tool(ToolSpec::new("silent").handle(roots))).await;
        assert_eq!(peer.agree_to("declared").await.said(), "1");
        assert_eq!(peer.agree_to("silent").await.said(), "1");
    }
}
