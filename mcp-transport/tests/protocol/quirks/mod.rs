//! What a server does for the sake of particular hosts. `.ci/hosts` runs the real ones.

mod arguments;
mod confirmations;
mod order;
mod patterns;
mod results;
mod schemas;
mod uris;

use mcp_core::{Revision, Tool, ToolSpec, prelude::*, schemars::JsonSchema};
use serde_json::{Value, json};

use crate::{
    fixtures::{Mirror, builder},
    support::{Peer, outcome},
};

#[data]
struct One<T> {
    v: T,
}

fn taking<T: JsonSchema>() -> ToolSpec {
    ToolSpec::new("t").input::<T>()
}

async fn serving(tool: impl Tool) -> Peer {
    Peer::start(builder().with_tool(tool), Revision::V2026_07_28).await
}

async fn listed(spec: ToolSpec) -> Value {
    serving(Mirror(spec)).await.result("tools/list", json!({})).await["tools"][0].take()
}

/// The arguments that the handler gets, or the refusal.
async fn called(spec: ToolSpec, arguments: Value) -> String {
    let told = outcome(&serving(Mirror(spec)).await.call("t", arguments).await);
    told.replace("isError: Invalid arguments:\n- ", "")
}
