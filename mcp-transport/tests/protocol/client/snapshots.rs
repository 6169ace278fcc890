//! Snapshots of a catalog, and which changes could break a caller.

use mcp_core::{client::Snapshot, prelude::*};
use mcp_transport::testing;
use serde_json::{Value, json};

const VERSION_1: &str = include_str!("snapshot-v1.json");

/// Greets.
#[tool]
async fn greet(name: String) -> String {
    name
}

/// Greets.
#[tool(name = "greet")]
async fn greet_formally(name: String, title: String) -> String {
    title + &name
}

#[tokio::test]
async fn version_1_is_read_and_written() {
    let server = Server::builder("s", "1").instructions("Use it well.").tool::<greet>();
    let client = testing::client(server).await.unwrap();
    let snapshot = client.snapshot().await.unwrap();
    assert_eq!(snapshot.to_string(), VERSION_1.replace("\r\n", "\n"));
    assert_eq!(VERSION_1.parse(), Ok(snapshot));
    client.assert_compatible(VERSION_1).await;
    let error = VERSION_1.replace(": 1,", ": 2,").parse::<Snapshot>().unwrap_err();
    assert_eq!(error.to_string(), "the snapshot has version 2, which needs a newer Tenon");
}

#[tokio::test]
#[should_panic = "could break a caller:\n- tool `greet`: the input `title` is new, and required"]
async fn the_kit_names_each_breaking_change() {
    let client = testing::client(Server::builder("s", "1").tool::<greet_formally>()).await.unwrap();
    client.assert_compatible(VERSION_1).await;
}

/// Compares two versions of an item. A breaking change starts with `!`.
fn changes(list: &str, old: Value, new: Value) -> Vec<String> {
    let snapshot = |item| {
        let mut all: Value = serde_json::from_str(VERSION_1).unwrap();
        all[list] = json!([item]);
        all.to_string().parse::<Snapshot>().unwrap()
    };
    let found = snapshot(old).differences(&snapshot(new)).into_iter();
    found.map(|it| format!("{}{}", if it.is_breaking { "!" } else { "" }, it.change)).collect()
}

fn of_schemas(key: &str, old: &Value, new: &Value) -> Vec<String> {
    changes("tools", json!({ key: old }), json!({ key: new }))
}

#[test]
fn a_narrower_input_and_a_looser_output_break() {
    let of = |kind| json!({ "type": kind });
    let list = |item| json!({ "type": "array", "items": item });
    for (wide, narrow, as_input, as_output) in [
        (of("number"), of("integer"), "` can no longer be a fraction", "` can now be a fraction"),
        (
            json!({ "type": ["string", "null"] }),
            of("string"),
            "` can no longer be null",
            "` can now be null",
        ),
        (
            json!({ "enum": ["x", "y"] }),
            json!({ "const": "x" }),
            "` can no longer be \"y\"",
            "` can now be \"y\"",
        ),
        (
            list(of("string")),
            list(json!({ "enum": ["x"] })),
            "[]` can no longer be any string",
            "[]` can now be any string",
        ),
        (
            json!({ "type": "number", "maximum": 9 }),
            json!({ "type": "number", "maximum": 5 }),
            "` has changed: `maximum` was 9, and is now 5",
            "` has changed: `maximum` was 5, and is now 9",
        ),
    ] {
        let [wide, narrow] = [wide, narrow].map(|it| json!({ "properties": { "a": it } }));
        assert_eq!(of_schemas("inputSchema", &wide, &narrow), [format!("!the input `a{as_input}")]);
        assert_eq!(of_schemas("inputSchema", &narrow, &wide), [format!("the input `a{as_output}")]);
        assert_eq!(
            of_schemas("outputSchema", &narrow, &wide),
            [format!("!the output `a{as_output}")]
        );
        assert_eq!(
            of_schemas("outputSchema", &wide, &narrow),
            [format!("the output `a{as_input}")]
        );
    }
}

#[test]
fn properties_come_and_go() {
    let object = |names: &[&str], required: &[&str]| {
        let properties = names.iter().map(|name| (*name, json!({ "type": "string" })));
        json!({ "type": "object", "properties": Value::from_iter(properties), "required": required })
    };
    let (none, optional, required) =
        (object(&[], &[]), object(&["a"], &[]), object(&["a"], &["a"]));
    for (key, old, new, expected) in [
        ("inputSchema", &none, &optional, "the input `a` is new"),
        ("inputSchema", &none, &required, "!the input `a` is new, and required"),
        ("inputSchema", &optional, &required, "!the input `a` is now required"),
        ("inputSchema", &required, &optional, "the input `a` is no longer required"),
        ("inputSchema", &optional, &none, "!the input `a` was removed"),
        ("outputSchema", &none, &required, "the output `a` is new"),
        ("outputSchema", &required, &optional, "!the output `a` is no longer required"),
        ("outputSchema", &optional, &none, "!the output `a` was removed"),
        ("outputSchema", &none, &Value::Null, "!it no longer has an output schema"),
    ] {
        assert_eq!(of_schemas(key, old, new), [expected]);
    }
}

#[test]
fn a_change_is_found_through_a_cycle_of_references() {
    let tree = |name: &str, leaf: &str| {
        let node = json!({ "$ref": format!("#/$defs/{name}") });
        let properties = json!({ "leaf": { "type": leaf }, "next": node });
        json!({ "properties": { "root": node }, "$defs": { name: { "properties": properties } } })
    };
    let renamed = of_schemas("inputSchema", &tree("A", "number"), &tree("B", "number"));
    assert_eq!(renamed, ["the input schema is written differently"]);
    let narrowed = of_schemas("inputSchema", &tree("A", "number"), &tree("A", "integer"));
    assert_eq!(narrowed[0], "!the input `root.leaf` can no longer be a fraction");
}

#[test]
fn promises_prompts_and_resources_are_compared() {
    let hints = |hints| json!({ "annotations": hints });
    let read_only = hints(json!({ "readOnlyHint": true }));
    assert_eq!(changes("tools", read_only.clone(), json!({})), ["!it is no longer read-only"]);
    assert_eq!(changes("tools", json!({}), read_only), ["it is now read-only"]);
    let prompt = |required| json!({ "arguments": [{ "name": "a", "required": required }] });
    assert_eq!(
        changes("prompts", prompt(false), prompt(true)),
        ["!the argument `a` is now required"]
    );
    let [old, new] = ["a://1", "a://2"].map(|uri| json!({ "uri": uri }));
    assert_eq!(changes("resources", old, new), ["!it was removed", "it is new"]);
}

/// Whenever `jsonschema` finds a value that only the old input allows, the change is breaking.
#[test]
fn no_narrower_input_passes_as_harmless() {
    let simple = json!([
        true, false, { "type": "integer" }, { "type": "number" }, { "type": ["string", "null"] },
        { "type": "boolean" }, { "minimum": 1 }, { "exclusiveMinimum": 1 }, { "maximum": 2 },
        { "enum": [1, "a", true] }, { "const": 2 }, { "multipleOf": 2 }, { "minLength": 1 },
        { "pattern": "^a" }, { "not": { "type": "integer" } }, { "uniqueItems": true },
        { "required": ["p"] }, { "maxItems": 1 }, { "additionalProperties": false },
    ]);
    let simple = simple.as_array().unwrap();
    let mut schemas = simple.clone();
    for (index, one) in simple.iter().enumerate() {
        let other = &simple[(index * 7 + 3) % simple.len()];
        schemas.extend(["anyOf", "allOf"].map(|key| json!({ key: [one, other] })));
        schemas.push(json!({ "items": one }));
        schemas.push(json!({ "properties": { "p": one }, "additionalProperties": other }));
    }
    let scalars = json!([null, true, false, 0, 1, 1.5, 2, 3, "", "a", "b"]);
    let around = |it: &Value| [it.clone(), json!([it]), json!([it, it]), json!({ "p": it })];
    let values: Vec<_> = scalars.as_array().unwrap().iter().flat_map(around).collect();
    let allowed = |schema| {
        let judge = jsonschema::validator_for(schema).unwrap();
        Vec::from_iter(values.iter().map(|value| judge.is_valid(value)))
    };
    let schemas: Vec<_> = schemas.iter().map(|schema| (schema, allowed(schema))).collect();
    for (old, before) in &schemas {
        for (new, after) in &schemas {
            let lost = (0..values.len()).find(|index| before[*index] && !after[*index]);
            // That an optional property is new counts as harmless.
            let is_added = !old.to_string().contains("\"p\":") && new["properties"].is_object();
            if let Some(lost) = lost.filter(|lost| !(is_added && values[*lost].is_object())) {
                let found = of_schemas("inputSchema", old, new);
                let is_found = found.iter().any(|change| change.starts_with('!'));
                assert!(is_found, "{old} to {new} loses {}: {found:?}", values[lost]);
            }
        }
    }
}
