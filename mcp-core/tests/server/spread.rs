//! A type that `#[arg(flatten)]` spreads among the arguments keeps its own rules.

use std::collections::BTreeMap;

use mcp_core::{DeclaredTool, Revision, prelude::*, serde::Deserialize};
use serde_json::{Value, json};

use crate::{
    fixtures::{Point, Shape, builder},
    support::{Peer, outcome},
};

/// The outcome of one call to `T`, which is named `spread`.
async fn call<T: DeclaredTool>(arguments: Value) -> String {
    let mut peer = Peer::start(builder().tool::<T>(), Revision::V2026_07_28).await;
    let outcome = outcome(&peer.call("spread", arguments).await);
    outcome.trim_start_matches("isError: Invalid arguments:\n- ").to_owned()
}

#[data]
#[serde(deny_unknown_fields)]
struct Removal {
    path: String,
}

#[tokio::test]
async fn alone_it_still_denies_unknown_fields() {
    #[tool]
    async fn spread(#[arg(flatten)] Removal { path }: Removal) -> String {
        path
    }
    assert_eq!(call::<spread>(json!({ "path": "a" })).await, "a");
    assert_eq!(
        call::<spread>(json!({ "path": "a", "dry_run": true })).await,
        "`dry_run`: unknown; allowed: `path`"
    );
}

#[tokio::test]
async fn beside_others_it_denies_what_none_of_them_takes() {
    #[tool]
    struct Spread {
        #[serde(flatten)]
        removal: Option<Removal>,
        #[arg(flatten)]
        shape: Shape,
        times: u8,
    }
    impl Spread {
        async fn run(self) -> String {
            let is_dot = matches!(self.shape, Shape::Dot);
            format!("{:?} {is_dot} {}", self.removal.map(|removal| removal.path), self.times)
        }
    }
    let mut arguments = json!({ "path": "a", "kind": "dot", "times": 2 });
    assert_eq!(call::<Spread>(arguments.clone()).await, r#"Some("a") true 2"#);
    arguments["dry_run"] = true.into();
    assert_eq!(
        call::<Spread>(arguments).await,
        "`dry_run`: unknown; allowed: `path`, `times`, `kind`"
    );
}

#[tokio::test]
async fn a_borrowed_schema_denies_them_too() {
    #[derive(Deserialize)]
    #[serde(crate = "mcp_core::serde", deny_unknown_fields)]
    struct Foreign {
        path: String,
    }
    #[tool]
    async fn spread(
        #[arg(flatten)]
        #[schemars(with = "Removal")]
        removal: Foreign,
    ) -> String {
        removal.path
    }
    assert_eq!(call::<spread>(json!({ "path": "a" })).await, "a");
    assert_eq!(
        call::<spread>(json!({ "path": "a", "dry_run": true })).await,
        "`dry_run`: unknown; allowed: `path`"
    );
}

#[tokio::test]
async fn other_types_ignore_unknown_fields() {
    #[tool]
    async fn spread(#[arg(flatten)] at: Point) -> i64 {
        at.x + at.y
    }
    assert_eq!(call::<spread>(json!({ "x": 1, "y": 2, "toolCallId": "c" })).await, "3");
}

#[tokio::test]
async fn alone_it_takes_all_that_its_type_does() {
    #[data]
    struct Wide {
        names: BTreeMap<u32, String>,
        count: u128,
    }
    #[tool]
    async fn spread(#[arg(flatten)] wide: Wide) -> String {
        format!("{:?} {}", wide.names, wide.count)
    }
    let arguments = json!({ "names": { "1": "a" }, "count": 5 });
    assert_eq!(call::<spread>(arguments).await, r#"{1: "a"} 5"#);
}

#[tokio::test]
async fn a_type_that_is_no_plain_object_can_be_spread() {
    #[data]
    #[derive(Debug)]
    enum Order {
        Move(u8),
        Stop,
    }
    #[tool(name = "spread")]
    async fn order(#[arg(flatten)] order: Order) -> String {
        format!("{order:?}")
    }
    #[tool(name = "spread")]
    async fn maybe(#[arg(flatten)] at: Option<Point>) -> bool {
        at.is_some()
    }
    #[tool(name = "spread")]
    async fn any(#[arg(flatten)] all: Value) -> String {
        all.to_string()
    }
    assert_eq!(call::<order>(json!({ "Move": 2, "toolCallId": "c" })).await, "Move(2)");
    assert_eq!(call::<maybe>(json!({})).await, "false");
    assert_eq!(call::<any>(json!({ "a": "b" })).await, r#"{"a":"b"}"#);
}
