//! The types that arguments and results can have.

use std::{collections::BTreeMap, time::Duration};

use mcp_core::{
    prelude::*,
    schemars::JsonSchema,
    serde::{Deserialize, Deserializer},
    serde_json::json,
};

use crate::support::Served;

/// A generic type with defaults.
#[data]
#[derive(Debug)]
pub struct Page<T> {
    items: Vec<T>,
    #[arg(default = 10, max = 50)]
    limit: u8,
}

/// Derived in the ordinary way.
#[derive(Deserialize, JsonSchema)]
#[serde(crate = "mcp_core::serde", rename_all = "camelCase")]
#[schemars(crate = "mcp_core::schemars")]
struct Filter {
    at_least: u8,
}

#[tool]
fn keep(#[arg(flatten)] mut page: Page<u8>, filters: Vec<Filter>) -> Json<Page<u8>> {
    for filter in filters {
        page.items.retain(|item| *item >= filter.at_least);
    }
    Json(page)
}

#[test]
fn generic_flattened_and_plainly_derived() {
    let served = Served::new(Router::new().tool::<keep>());
    let limit = &served.tool("keep")["inputSchema"]["properties"]["limit"];
    assert_eq!((&limit["default"], &limit["maximum"]), (&json!(10), &json!(50)));
    let arguments = r#"{"items":[1,5],"filters":[{"atLeast":2}]}"#;
    assert_eq!(served.call("keep", arguments), r#"{"items":[5],"limit":10}"#);
}

#[data]
struct Folder {
    entries: BTreeMap<String, Entry>,
}

#[data]
#[serde(rename_all = "lowercase")]
enum Entry {
    File(u8),
    Folder(Folder),
    #[serde(skip)]
    #[schemars(skip)]
    _Open(std::fs::File),
}

#[tool]
struct Count {
    root: Folder,
    also: Option<Box<Self>>,
}

impl Count {
    fn run(self) -> usize {
        self.root.entries.len() + self.also.map_or(0, |also| also.run())
    }
}

#[test]
fn recursive_types() {
    let root = r#"{"entries":{"a":{"file":1},"b":{"folder":{"entries":{}}}}}"#;
    let arguments = format!(r#"{{"root":{root},"also":{{"root":{root}}}}}"#);
    assert_eq!(Served::new(Router::new().tool::<Count>()).call("count", &arguments), "4");
}

struct Timeout(Duration);

fn seconds<'de, D: Deserializer<'de>>(from: D) -> Result<Timeout, D::Error> {
    u64::deserialize(from).map(Duration::from_secs).map(Timeout)
}

#[tool]
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Wait {
    #[serde(deserialize_with = "seconds")]
    #[schemars(with = "u64")]
    time_out: Timeout,
    #[serde(skip)]
    started: Option<std::time::Instant>,
}

#[data]
struct Waited {
    unit: &'static str,
    amount: u128,
}

impl Wait {
    fn run(self) -> Json<Waited> {
        assert!(self.started.is_none());
        Json(Waited { unit: "ms", amount: self.time_out.0.as_millis() })
    }
}

#[test]
fn serde_attributes_and_a_derive_of_the_authors_own() {
    let served = Served::new(Router::new().tool::<Wait>());
    assert_eq!(served.call("wait", r#"{"timeOut":2}"#), r#"{"unit":"ms","amount":2000}"#);
}

mod archive {
    pub use std::clone::Clone as Serialize;
}

#[test]
fn another_crates_derive_of_the_same_name_stays() {
    #[data]
    #[derive(archive::Serialize)]
    struct Label(String);

    assert_eq!(json!(vec![Label("a".into()); 2]), json!(["a", "a"]));
}
