//! A server's catalog in a stable form, and what has changed between two of them.

mod items;
mod shapes;
mod subset;
mod wording;

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Client, Items, Result};

const VERSION: u64 = 1;

/// What a server offers: its instructions, tools, prompts, resources and templates.
///
/// It displays as JSON with sorted items and keys, to be committed, and parses from that text.
///
/// ```no_run
/// # async fn example(client: mcp_core::client::Client) -> mcp_core::Result<()> {
/// use mcp_core::client::Snapshot;
///
/// let released: Snapshot = std::fs::read_to_string("catalog.json")?.parse()?;
/// for difference in released.differences(&client.snapshot().await?) {
///     println!("{difference}");
/// }
/// # Ok(()) }
/// ```
#[derive(Debug, Clone, PartialEq)]
pub struct Snapshot(Stored);

/// Version 1 of the format. The server's version is left out, since it changes with each release.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Stored {
    snapshot_version: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    instructions: Option<String>,
    tools: Vec<Value>,
    prompts: Vec<Value>,
    resources: Vec<Value>,
    resource_templates: Vec<Value>,
}

/// One change between two [`Snapshot`]s. It displays as a sentence.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Difference {
    /// What has changed, such as ``tool `add` ``.
    pub subject: String,
    /// How it has changed.
    pub change: String,
    /// True if a caller that worked before could now fail, or do harm that it did not expect.
    pub is_breaking: bool,
}

/// Why a text is not a [`Snapshot`].
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct SnapshotError(String);

impl Client {
    /// Fetches all that the server lists.
    ///
    /// # Errors
    ///
    /// If a list cannot be fetched, or has an item that cannot be read.
    pub async fn snapshot(&self) -> Result<Snapshot> {
        let info = self.server_info().await?;
        let has = |capability| info.capabilities.has(&[capability]);
        let templates = has("resources").then(|| self.resource_templates());
        Ok(Snapshot(Stored {
            snapshot_version: VERSION,
            tools: sorted(has("tools").then(|| self.tools()), "name").await?,
            prompts: sorted(has("prompts").then(|| self.prompts()), "name").await?,
            resources: sorted(has("resources").then(|| self.resources()), "uri").await?,
            resource_templates: sorted(templates, "uriTemplate").await?,
            instructions: info.instructions,
        }))
    }
}

async fn sorted(items: Option<Items<impl Serialize>>, key: &str) -> Result<Vec<Value>> {
    let (Some(mut items), mut all) = (items, Vec::new()) else { return Ok(Vec::new()) };
    while let Some(item) = items.next().await {
        let mut item = serde_json::json!(item?);
        item.sort_all_objects();
        sort_required(&mut item);
        all.push(item);
    }
    all.sort_by(|one, other| one[key].as_str().cmp(&other[key].as_str()));
    Ok(all)
}

/// Some servers list required properties in the order of a hash table.
fn sort_required(value: &mut Value) {
    if let Some(Value::Array(names)) = value.get_mut("required") {
        names.sort_by(|one, other| one.as_str().cmp(&other.as_str()));
    }
    match value {
        Value::Object(members) => members.values_mut().for_each(sort_required),
        Value::Array(items) => items.iter_mut().for_each(sort_required),
        _ => {}
    }
}

impl Snapshot {
    /// Returns what has changed from this snapshot to `newer`, with the breaking changes first.
    ///
    /// A change to a schema counts as breaking unless it is certain not to be. The alternatives
    /// of a `oneOf` are taken not to overlap.
    pub fn differences(&self, newer: &Self) -> Vec<Difference> {
        let mut differences = items::compare(&self.0, &newer.0);
        differences.sort_by_key(|difference| !difference.is_breaking);
        differences
    }
}

impl fmt::Display for Snapshot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{:#}", serde_json::json!(self.0))
    }
}

impl FromStr for Snapshot {
    type Err = SnapshotError;

    fn from_str(text: &str) -> Result<Self, SnapshotError> {
        let other = |cause: &dyn fmt::Display| SnapshotError(format!("it is no snapshot: {cause}"));
        let text = text.trim_start_matches('\u{feff}');
        let whole: Value = serde_json::from_str(text).map_err(|error| other(&error))?;
        match whole["snapshotVersion"].as_u64() {
            Some(VERSION) => {}
            Some(version) => {
                let cause =
                    format!("the snapshot has version {version}, which needs a newer Tenon");
                return Err(SnapshotError(cause));
            }
            None => return Err(other(&"it has no `snapshotVersion`")),
        }
        serde_json::from_value(whole).map(Self).map_err(|error| other(&error))
    }
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.subject, self.change)
    }
}
