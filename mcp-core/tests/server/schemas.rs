//! The schemas that `tools/list` shows for awkward types, and the warnings about them.
#![allow(dead_code, reason = "these types are only described")]

use std::{
    collections::{BTreeMap, BTreeSet},
    num::NonZeroI16,
};

use mcp_core::{Revision, ToolSpec, prelude::*, schemars::JsonSchema};
use serde_json::{Value, json};

use crate::{
    fixtures::{Color, Mirror, Point, Shape, Target, Tree, builder},
    support::{Peer, outcome, revisions},
};

async fn listed(spec: ToolSpec, revision: Revision) -> Value {
    let mut peer = Peer::start(builder().with_tool(Mirror(spec)), revision).await;
    peer.result("tools/list", json!({})).await["tools"][0].take()
}

async fn input<T: JsonSchema>() -> Value {
    listed(ToolSpec::new("t").input::<T>(), Revision::V2026_07_28).await["inputSchema"].take()
}

#[data]
struct One<T> {
    v: T,
}

async fn field<T: JsonSchema>() -> Value {
    input::<One<T>>().await["properties"]["v"].take()
}

fn point() -> Value {
    json!({
        "type": "object",
        "properties": { "x": { "type": "integer" }, "y": { "type": "integer" } },
        "required": ["x", "y"],
    })
}

/// The macro gives arguments of these types a smaller part of the code than `input` does.
#[tokio::test]
async fn basic_types_are_listed_and_checked_as_any_others_are() {
    #[tool]
    #[derive(Debug)]
    #[serde(rename_all = "camelCase")]
    struct Basic {
        /// A name.
        #[arg(min_length = 2)]
        #[serde(alias = "title")]
        full_name: String,
        #[arg(default = 0.7, max = 0.7)]
        heat: f32,
        #[arg(max_length = 2)]
        counts: Option<Vec<Option<u8>>>,
        letter: Option<char>,
        pair: Option<(i64, bool)>,
        path: Option<std::path::PathBuf>,
        nothing: Option<()>,
    }
    impl Basic {
        async fn run(self) -> String {
            format!("{self:?}")
        }
    }
    let spec = ToolSpec::new("basic").input::<Basic>();
    let full =
        spec.handle(|arguments, _| async move { Ok(arguments.parse::<Basic>()?.run().await) });
    let mut full = Peer::start(builder().with_tool(full), Revision::V2026_07_28).await;
    let mut basic = Peer::start(builder().tool::<Basic>(), Revision::V2026_07_28).await;
    let list = basic.result("tools/list", json!({})).await;
    assert_eq!(list, full.result("tools/list", json!({})).await);
    assert_eq!(list["tools"][0]["inputSchema"]["required"], json!(["fullName"]));

    let values = json!([null, "", "x", "7", 0.7, 300, true, [1, null], ["1", "true"], "[2]", {}]);
    let mut accepted = 0;
    for key in ["fullName", "title", "heat", "counts", "letter", "pair", "path", "nothing", "heet"]
    {
        for value in values.as_array().unwrap() {
            let mut arguments = json!({ "fullName": "Ada" });
            arguments[key] = value.clone();
            let answer = outcome(&basic.call("basic", arguments.clone()).await);
            assert_eq!(answer, outcome(&full.call("basic", arguments).await));
            accepted += usize::from(answer.starts_with("Basic"));
        }
    }
    assert_eq!(accepted, 22);
}

#[tokio::test]
async fn no_arguments_is_an_object_with_empty_properties() {
    #[tool]
    async fn function() {}
    #[tool]
    struct Unit;
    impl Unit {
        async fn run(self) {}
    }
    for revision in revisions() {
        let server = builder().tool::<function>().tool::<Unit>();
        let list = Peer::start(server, revision).await.result("tools/list", json!({})).await;
        let tool =
            |name| json!({ "name": name, "inputSchema": { "type": "object", "properties": {} } });
        assert_eq!(list["tools"], json!([tool("function"), tool("unit")]));
    }
}

#[tokio::test]
async fn plain_types() {
    #[data]
    struct Name(String);
    let text = json!({ "type": "string" });
    let rows = [
        (field::<f64>().await, json!({ "type": "number" })),
        (field::<i64>().await, json!({ "type": "integer" })),
        (
            field::<u32>().await,
            json!({ "type": "integer", "minimum": 0, "maximum": u32::MAX, "description": "At least 0." }),
        ),
        (
            field::<u8>().await,
            json!({ "type": "integer", "minimum": 0, "maximum": 255, "description": "At least 0, at most 255." }),
        ),
        (
            field::<NonZeroI16>().await,
            json!({ "type": "integer", "minimum": -32768, "maximum": 32767, "description": "At least -32768, at most 32767, not 0." }),
        ),
        (field::<Name>().await, text.clone()),
        (field::<Point>().await, point()),
        (field::<Value>().await, json!({ "description": "Any JSON value." })),
        (field::<Vec<Point>>().await, json!({ "type": "array", "items": point() })),
        (
            field::<Vec<Value>>().await,
            json!({ "type": "array", "items": { "description": "Any JSON value." } }),
        ),
        (
            field::<Vec<Option<String>>>().await,
            json!({ "type": "array", "items": { "anyOf": [text, { "type": "null" }] } }),
        ),
        (
            field::<BTreeSet<String>>().await,
            json!({ "type": "array", "items": text, "uniqueItems": true, "description": "No item twice." }),
        ),
        (
            field::<BTreeMap<String, Point>>().await,
            json!({ "type": "object", "additionalProperties": point() }),
        ),
        (field::<BTreeMap<String, Value>>().await, json!({ "type": "object" })),
    ];
    for (actual, expected) in rows {
        assert_eq!(actual, expected);
    }
}

#[tokio::test]
async fn tuples_and_arrays_have_object_valued_items() {
    let (text, flag) = (json!({ "type": "string" }), json!({ "type": "boolean" }));
    let mut pair = json!({
        "type": "array", "items": text, "minItems": 2, "maxItems": 2,
        "description": "Exactly 2 items.",
    });
    assert_eq!(field::<[String; 2]>().await, pair);
    assert_eq!(field::<(String, String)>().await, pair);
    pair["prefixItems"] = json!([text, flag]);
    pair["items"] = json!({ "anyOf": [text, flag] });
    assert_eq!(field::<(String, bool)>().await, pair);
    assert!(field::<[String; 0]>().await["items"].is_object());
}

#[tokio::test]
async fn an_option_is_its_plain_type_and_not_required() {
    async fn check<T: JsonSchema>() {
        let expected = json!({ "type": "object", "properties": { "v": field::<T>().await } });
        assert_eq!(input::<One<Option<T>>>().await, expected);
    }
    check::<String>().await;
    check::<u32>().await;
    check::<Point>().await;
    check::<Color>().await;
    check::<Pace>().await;
    check::<Shape>().await;
    check::<Target>().await;
    check::<Value>().await;
    check::<Vec<Option<bool>>>().await;
}

#[tokio::test]
async fn a_patch_keeps_null() {
    #[data]
    struct Edit {
        /// When it is due.
        due: Patch<String>,
    }
    let due = json!({ "description": "When it is due.", "anyOf": [{ "type": "string" }, { "type": "null" }] });
    assert_eq!(input::<Edit>().await, json!({ "type": "object", "properties": { "due": due } }));
}

/// How fast.
#[data]
enum Pace {
    /// Saves fuel.
    Slow,
    /// Saves time.
    Fast,
}

#[tokio::test]
async fn unit_enums_are_strings_with_their_docs_in_the_description() {
    #[data]
    enum Partly {
        /// The first.
        A,
        B,
        C,
    }
    #[data]
    enum Only {
        /// No choice.
        It,
    }
    #[data]
    struct Trip {
        /// The pace of the trip.
        #[arg(default = Pace::Slow)]
        pace: Pace,
    }
    let choice = |values: Value, description: &str| json!({ "type": "string", "enum": values, "description": description });
    let docs = "- \"Slow\": Saves fuel.\n- \"Fast\": Saves time.";
    assert_eq!(
        field::<Color>().await,
        json!({ "type": "string", "enum": ["red", "green", "blue"] })
    );
    assert_eq!(
        field::<Pace>().await,
        choice(json!(["Slow", "Fast"]), &format!("How fast.\n{docs}"))
    );
    assert_eq!(field::<Partly>().await, choice(json!(["A", "B", "C"]), "- \"A\": The first."));
    assert_eq!(field::<Only>().await, choice(json!(["It"]), "- \"It\": No choice."));
    assert_eq!(
        input::<Trip>().await["properties"]["pace"]["description"],
        format!("The pace of the trip.\n{docs}\nDefault: \"Slow\".")
    );
}

#[tokio::test]
async fn a_nested_enum_is_inlined_without_const_or_one_of() {
    let tag = |name| json!({ "type": "string", "enum": [name] });
    let (size, list) = (json!({ "type": "integer" }), |names: &[&str]| json!(names));
    assert_eq!(
        field::<Shape>().await,
        json!({ "anyOf": [
            {
                "type": "object", "description": "Round.", "required": list(&["kind", "radius"]),
                "properties": { "kind": tag("circle"), "radius": size },
            },
            {
                "type": "object", "required": list(&["kind", "width", "height"]),
                "properties": { "kind": tag("rect"), "width": size, "height": size },
            },
            { "type": "object", "required": ["kind"], "properties": { "kind": tag("dot") } },
        ] })
    );
}

#[tokio::test]
async fn a_tagged_enum_at_the_root_is_one_object() {
    #[data]
    struct Draw {
        label: String,
        #[arg(flatten)]
        shape: Shape,
    }
    let size = |tag| json!({ "type": "integer", "description": format!("Only when `kind` is \"{tag}\", and then required.") });
    let mut expected = json!({
        "type": "object",
        "required": ["kind"],
        "properties": {
            "kind": { "type": "string", "enum": ["circle", "rect", "dot"], "description": "- \"circle\": Round." },
            "radius": size("circle"), "width": size("rect"), "height": size("rect"),
        },
    });
    assert_eq!(input::<Shape>().await, expected);
    expected["required"] = json!(["label", "kind"]);
    expected["properties"]["label"] = json!({ "type": "string" });
    assert_eq!(input::<Draw>().await, expected);
}

#[tokio::test]
async fn other_enums_at_the_root_say_which_fields_go_together() {
    #[data]
    enum External {
        /// Goes there.
        Move(Point),
        Say(String),
    }
    let text = json!({ "type": "string" });
    assert_eq!(
        input::<Target>().await,
        json!({
            "type": "object",
            "description": "Give the fields of one of these:\n- `id`: By its number.\n- `owner` and `name`",
            "properties": { "id": { "type": "integer" }, "owner": text, "name": text },
        })
    );
    assert_eq!(
        input::<External>().await,
        json!({
            "type": "object",
            "description": "Give the fields of one of these:\n- `Move`: Goes there.\n- `Say`",
            "properties": { "Move": point(), "Say": text },
        })
    );
}

#[tokio::test]
async fn two_flattened_enums_repeat_no_tag() {
    #[data]
    struct Both {
        #[arg(flatten)]
        shape: Shape,
        #[arg(flatten)]
        target: Target,
    }
    let fields = &input::<Both>().await["properties"];
    assert_eq!(fields["kind"], json!({ "type": "string", "enum": ["circle", "rect", "dot"] }));
    assert_eq!(
        fields["radius"]["description"],
        "Only when `kind` is \"circle\", and then required."
    );
    assert_eq!(fields["id"], json!({ "type": "integer" }));
}

#[tokio::test]
async fn only_a_recursive_type_keeps_a_reference() {
    let tree = |target| {
        json!({
            "type": "object",
            "properties": { "value": { "type": "integer" }, "children": { "type": "array", "items": { "$ref": target } } },
            "required": ["value", "children"],
        })
    };
    assert_eq!(input::<Tree>().await, tree("#"));
    let nested = input::<One<Tree>>().await;
    assert_eq!(nested["properties"]["v"], tree("#/$defs/Tree"));
    assert_eq!(nested["$defs"], json!({ "Tree": tree("#/$defs/Tree") }));
}

#[tokio::test]
async fn attributes_shape_the_schema_and_are_repeated_in_words() {
    const WARMEST: f32 = 0.7;
    #[data]
    #[serde(rename_all = "camelCase", deny_unknown_fields)]
    struct Search {
        /// What to find.
        #[arg(min_length = 1, max_length = 9, pattern = "^a")]
        #[serde(alias = "q")]
        search_text: String,
        /// How many
        #[arg(default = 10, min = 1, max = 50, rename = "top")]
        limit: u32,
        #[arg(default = 0.1, max = WARMEST)]
        warmth: f32,
        #[serde(default)]
        exact: bool,
        #[serde(skip)]
        secret: String,
    }
    assert_eq!(
        input::<Search>().await,
        json!({
            "type": "object",
            "required": ["searchText"],
            "properties": {
                "searchText": {
                    "type": "string", "minLength": 1, "maxLength": 9, "pattern": "^a",
                    "description": "What to find. At least 1 character, at most 9 characters, matching `^a`.",
                },
                "top": {
                    "type": "integer", "default": 10, "minimum": 1, "maximum": 50,
                    "description": "How many\nAt least 1, at most 50.\nDefault: 10.",
                },
                "warmth": { "type": "number", "default": 0.1, "maximum": 0.7, "description": "At most 0.7. Default: 0.1." },
                "exact": { "type": "boolean", "default": false, "description": "Default: false." },
            },
        })
    );
}

#[tokio::test]
async fn fields_named_like_keywords_are_left_alone() {
    #[data]
    struct Odd {
        title: String,
        format: String,
        r#const: String,
        r#type: String,
    }
    let text = json!({ "type": "string" });
    assert_eq!(
        input::<Odd>().await["properties"],
        json!({ "title": text, "format": text, "const": text, "type": text })
    );
}

#[tokio::test]
async fn a_supplied_schema_is_sent_unchanged_and_enforced() {
    let schema = json!({
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "type": "object",
        "properties": { "n": { "$ref": "#/$defs/n" } },
        "additionalProperties": false,
        "$defs": { "n": { "type": ["integer", "null"], "format": "int32", "multipleOf": 2 } },
    });
    let spec = ToolSpec::new("t").input_schema(schema.clone());
    for revision in revisions() {
        assert_eq!(listed(spec.clone(), revision).await["inputSchema"], schema);
    }
    let mut peer = Peer::start(builder().with_tool(Mirror(spec)), Revision::V2026_07_28).await;
    assert_eq!(
        outcome(&peer.call("t", json!({ "n": 3 })).await),
        "isError: Invalid arguments:\n- `n`: expected an integer (a multiple of 2), got 3"
    );

    // Unlike the variants of a Rust enum, any branch of `anyOf` will do.
    let schema = json!({ "type": "object", "anyOf": [{ "required": ["a", "b"] }, {}] });
    let server = builder().with_tool(Mirror(ToolSpec::new("t").input_schema(schema)));
    let mut peer = Peer::start(server, Revision::V2026_07_28).await;
    assert_eq!(outcome(&peer.call("t", json!({ "a": 1 })).await), r#"{"a":1}"#);
}

#[tokio::test]
async fn an_output_schema_follows_what_is_serialized() {
    #[data]
    struct Report {
        note: Option<String>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        tags: Vec<bool>,
        #[serde(skip_serializing)]
        hidden: bool,
    }
    let schema = json!({
        "type": "object",
        "properties": { "note": { "type": ["string", "null"] }, "tags": { "type": "array", "items": { "type": "boolean" } } },
        "required": ["note"],
    });
    for revision in revisions() {
        let tool = listed(ToolSpec::new("t").output::<Result<Json<Report>>>(), revision).await;
        let expected = (revision >= Revision::V2025_06_18).then_some(&schema);
        assert_eq!(tool.get("outputSchema"), expected, "{revision}");
    }
}

#[tokio::test]
async fn a_non_object_output_schema_is_wrapped_for_handshake_clients() {
    let spec = ToolSpec::new("t").output::<Json<Vec<Point>>>();
    let plain = json!({ "type": "array", "items": point() });
    let wrapped =
        json!({ "type": "object", "properties": { "result": plain }, "required": ["result"] });
    assert_eq!(listed(spec.clone(), Revision::V2026_07_28).await["outputSchema"], plain);
    assert_eq!(listed(spec.clone(), Revision::V2025_11_25).await["outputSchema"], wrapped);
    assert_eq!(listed(spec, Revision::V2025_06_18).await["outputSchema"], wrapped);

    #[data]
    struct Forest(Vec<Forest>);
    let spec = ToolSpec::new("t").output::<Json<Forest>>();
    assert_eq!(
        listed(spec, Revision::V2025_11_25).await["outputSchema"]["properties"]["result"],
        json!({ "type": "array", "items": { "$ref": "#/properties/result" } })
    );
}

#[test]
fn what_cannot_be_served_is_refused_at_registration() {
    #[data]
    struct Misfit {
        #[arg(pattern = "a")]
        flag: bool,
    }
    let object = "tool `t`: arguments must be an object: use a struct with named fields, or an enum with `#[serde(tag = \"kind\")]`";
    let name = "a name must be 1 to 128 of the characters A-Z, a-z, 0-9, `_`, `-` and `.`";
    let (tool, long) = (|| ToolSpec::new("t"), "n".repeat(129));
    let rows = [
        (tool().input::<Color>(), object.to_owned()),
        (tool().input::<Vec<Point>>(), object.to_owned()),
        (
            tool().input::<Misfit>(),
            "tool `t`: in `flag`, `pattern` does not apply to a value of this type".into(),
        ),
        (
            tool().input_schema(json!({ "type": "string" })),
            "tool `t`: its `inputSchema` needs `\"type\": \"object\"`".into(),
        ),
        (ToolSpec::new("two words"), format!("tool `two words`: {name}")),
        (ToolSpec::new(""), format!("tool ``: {name}")),
        (ToolSpec::new(&long), format!("tool `{long}`: {name}")),
    ];
    for (spec, expected) in rows {
        assert_eq!(builder().with_tool(Mirror(spec)).build().unwrap_err().to_string(), expected);
    }

    #[tool(name = "t")]
    #[serde(deny_unknown_fields)]
    struct Unit;
    impl Unit {
        async fn run(self) {}
    }
    assert_eq!(builder().tool::<Unit>().build().unwrap_err().to_string(), object);
}

#[test]
fn warnings_name_the_host_that_breaks() {
    #[data]
    struct Spaced {
        #[arg(rename = "a b")]
        key: bool,
    }
    let tool = || ToolSpec::new("t");
    let rows: [(ToolSpec, &[&str]); 6] = [
        (ToolSpec::new("n".repeat(40)).description("é".repeat(2048)).input::<One<Shape>>(), &[]),
        (
            ToolSpec::new("n".repeat(41)),
            &[
                "its name is over 40 characters. Cursor and Claude put the server's name before it, and refuse the whole above 60 or 64",
            ],
        ),
        (
            tool().description("d".repeat(2049)),
            &["its description is over 2,048 characters, where Claude Code cuts it off"],
        ),
        (
            tool().input::<One<Spaced>>(),
            &["the key `a b` is outside `[a-zA-Z0-9_.-]{1,64}`, so Claude refuses the tool"],
        ),
        (
            tool().input::<Tree>(),
            &[
                "its arguments need `$ref`, as a recursive type does. Gemini, VS Code and Copilot CLI fail on that",
            ],
        ),
        (
            tool().input::<One<Value>>(),
            &["an argument has no type. Gemini and OpenAI's strict mode refuse that"],
        ),
    ];
    for (spec, expected) in rows {
        let warnings = builder().with_tool(Mirror(spec)).build().unwrap().warnings();
        assert_eq!(warnings.iter().map(|warning| &warning.message).collect::<Vec<_>>(), expected);
    }
}
