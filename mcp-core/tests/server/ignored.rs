//! An argument that could hold a call back is refused, where it would otherwise be ignored.

use mcp_core::{DeclaredTool, Revision, prelude::*};
use serde_json::{Value, json};

use crate::{
    fixtures::{Point, builder},
    support::{Peer, outcome},
};

/// Calls `T`, which is named `act`, with each row's arguments. Gives its listed schema.
pub async fn check<T: DeclaredTool>(rows: &[(Value, &str)]) -> Value {
    let mut peer = Peer::start(builder().tool::<T>(), Revision::V2026_07_28).await;
    for (arguments, expected) in rows {
        let outcome = outcome(&peer.call("act", arguments.clone()).await);
        assert_eq!(
            outcome.trim_start_matches("isError: Invalid arguments:\n- "),
            *expected,
            "{arguments}"
        );
    }
    peer.result("tools/list", json!({})).await["tools"][0]["inputSchema"].take()
}

#[tokio::test]
async fn a_field_of_another_tag_is_refused_and_the_schema_says_whose_it_is() {
    #[data]
    #[serde(tag = "op", rename_all = "lowercase")]
    enum Change {
        Delete { path: String },
        Move { path: String, to: String, dry_run: Option<bool> },
        Copy { path: String, to: Option<String> },
    }
    #[tool]
    async fn act(#[arg(flatten)] change: Change) -> bool {
        matches!(change, Change::Delete { .. })
    }
    let schema = check::<act>(&[
        (
            json!({ "op": "delete", "path": "a", "dry_run": true }),
            r#"`dry_run`: belongs to another variant, an object (with `op`: "move", `path` and `to`)"#,
        ),
        (json!({ "op": "delete", "path": "a", "to": "", "dry_run": null }), "true"),
        (json!({ "op": "move", "path": "a", "to": "b", "dry_run": true }), "false"),
    ])
    .await;
    let described = |name| schema["properties"][name]["description"].as_str();
    assert_eq!(described("path"), None);
    assert_eq!(described("dry_run"), Some(r#"Only when `op` is "move"."#));
    assert_eq!(
        described("to"),
        Some(r#"Only when `op` is "move" or "copy". Required when `op` is "move"."#)
    );
}

#[tokio::test]
async fn fields_of_two_untagged_variants_are_refused() {
    #[data]
    #[serde(untagged)]
    enum Choice {
        Id { id: u8 },
        Name { name: String, dry_run: Option<bool> },
    }
    #[tool]
    async fn act(#[arg(flatten)] choice: Choice) -> bool {
        matches!(choice, Choice::Id { .. })
    }
    let schema = check::<act>(&[
        (json!({ "id": 1, "note": "x" }), "true"),
        (
            json!({ "id": 1, "dry_run": true }),
            "`dry_run`: belongs to another variant, an object (with `name`)",
        ),
        (
            json!({ "id": 1, "name": "a" }),
            "`name`: belongs to another variant, an object (with `name`)",
        ),
    ])
    .await;
    let choices = "Give the fields of one of these:\n- `id`\n- `name`, optionally with `dry_run`";
    assert_eq!(schema["description"], choices);
}

#[tokio::test]
async fn a_destructive_tool_ignores_nothing_that_the_model_says() {
    #[tool(destructive)]
    async fn act(
        table: String,
        #[arg(default)] dry_run: bool,
        at: Option<Point>,
        data: Option<Value>,
    ) -> String {
        format!("{table} {dry_run} {} {}", at.is_some(), data.is_some())
    }
    let unknown = |key| format!("`{key}`: unknown; allowed: `table`, `dry_run`, `at`, `data`");
    check::<act>(&[
        (json!({ "table": "a", "options": { "dry_run": true } }), &unknown("options")),
        (json!({ "table": "a", "preview": true }), &unknown("preview")),
        (
            json!({ "table": "a", "at": { "x": 1, "y": 2, "z": 3 } }),
            "`at.z`: unknown; allowed: `x`, `y`",
        ),
        (json!({ "table": "a", "preview": null, "data": { "any": 1 } }), "a false false true"),
        (
            json!({ "table": "a", "wait_for_previous": true, "toolCallId": "c" }),
            "a false false false",
        ),
    ])
    .await;

    #[tool(name = "act", destructive)]
    async fn reset() -> &'static str {
        "Reset."
    }
    check::<reset>(&[
        (json!({}), "Reset."),
        (json!({ "dry_run": true }), "`dry_run`: unknown; allowed: none"),
    ])
    .await;
}
