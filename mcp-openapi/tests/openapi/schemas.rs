//! The schemas that hosts see.

use serde_json::{Value, json};

use crate::support::*;

fn input(schema: Value, components: Value) -> Value {
    let mut document = document("post /a", body("application/json", schema));
    document["components"] = json!({ "schemas": components });
    tools(parse(&document)).remove(0).input_schema
}

fn to(name: &str) -> Value {
    json!({ "$ref": format!("#/components/schemas/{name}") })
}

#[test]
fn each_keyword_is_rewritten_for_hosts() {
    let (string, integer) = (json!({ "type": "string" }), json!({ "type": "integer" }));
    for (given, expected) in [
        (json!({ "type": "string", "nullable": true, "example": "a", "xml": {} }), string.clone()),
        (json!({ "anyOf": [string, { "type": "null" }], "title": "A" }), string.clone()),
        (json!({ "type": ["string", "integer"] }), json!({ "anyOf": [string, integer] })),
        (json!({ "oneOf": [string, integer] }), json!({ "anyOf": [string, integer] })),
        (
            json!({ "allOf": [to("Id")], "description": "Own." }),
            json!({ "type": "integer", "description": "Own." }),
        ),
        (json!({ "const": "a" }), json!({ "type": "string", "enum": ["a"] })),
        (json!({ "type": "string", "enum": [1, 2] }), json!({ "type": "integer", "enum": [1, 2] })),
        (json!({ "type": "string", "minimum": 1, "not": { "const": "a" } }), string.clone()),
        (
            json!({ "type": "number", "minimum": 0, "exclusiveMinimum": true }),
            json!({ "type": "number", "exclusiveMinimum": 0, "description": "More than 0." }),
        ),
        (
            json!({ "type": "string", "pattern": "^(?!a)" }),
            json!({ "type": "string", "description": "Matching `^(?!a)`." }),
        ),
    ] {
        let id = json!({ "type": "integer", "format": "int64", "description": "An id." });
        let schema = input(json!({ "properties": { "a": given } }), json!({ "Id": id }));
        assert_eq!(schema["properties"]["a"], expected, "{given}");
    }
}

#[test]
fn parts_are_joined_without_what_is_read_only_and_a_cycle_ends_in_words() {
    let components = json!({
        "Base": { "properties": { "id": { "type": "integer", "readOnly": true } }, "required": ["id"], "additionalProperties": false },
        "Node": { "allOf": [to("Base"), { "properties": { "parent": to("Node") }, "required": ["parent"] }] },
    });
    let parent = json!({ "description": "Another `Node`, like the one that holds it." });
    let expected =
        json!({ "type": "object", "properties": { "parent": parent }, "required": ["parent"] });
    assert_eq!(input(to("Node"), components), expected);
}

#[tokio::test]
async fn the_variants_of_a_body_make_one_flat_input() {
    let variant = |kind, field: &str| {
        let properties = json!({ "kind": { "const": kind }, field: { "type": "boolean" } });
        json!({ "properties": properties, "required": ["kind", field] })
    };
    let pet = json!({ "properties": { "name": { "type": "string" } }, "oneOf": [variant("cat", "purrs"), variant("dog", "barks")] });
    let schema = input(pet.clone(), json!({}));
    assert_eq!(schema["required"], json!(["kind"]));
    assert_eq!(schema["properties"]["name"], json!({ "type": "string" }));
    assert_eq!(schema["properties"]["kind"]["enum"], json!(["cat", "dog"]));
    assert_eq!(
        schema["properties"]["barks"]["description"],
        "Needed in form 2 of the body's 2 forms."
    );
    let api = one("post /a", body("application/json", pet));
    let seen = Api::new().await.call(api, json!({ "kind": "dog", "barks": "true" })).await.unwrap();
    assert_eq!(seen.body, r#"{"kind":"dog","barks":true}"#);
}

#[test]
fn references_that_multiply_are_cut_off() {
    let level = |index: usize, keyword: &str| {
        let next = to(&format!("{keyword}{}", index + 1));
        let schema = match keyword {
            _ if index == 30 => json!({ "type": "string" }),
            "properties" => {
                json!({ "properties": Value::from_iter((0..10).map(|it| (format!("p{it}"), next.clone()))) })
            }
            _ => json!({ keyword: [next, next, next] }),
        };
        (format!("{keyword}{index}"), schema)
    };
    let components = |keyword| Value::from_iter((0..=30).map(|index| level(index, keyword)));
    let wide = input(to("properties0"), components("properties"));
    assert_eq!(wide["properties"]["p0"]["properties"]["p9"]["type"], "object");
    assert!(wide.to_string().len() < 128 << 10);

    let mut document = document("post /a", body("application/json", to("allOf0")));
    document["components"] = json!({ "schemas": components("allOf") });
    let (_, skipped) = parse(&document).router_and_skipped().unwrap();
    assert!(skipped[0].cause.contains("has over 131072 bytes"), "{skipped:?}");
}
