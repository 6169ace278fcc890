//! One of everything, under the names that the official conformance suite calls.
//!
//! ```sh
//! cargo run --example everything --features jsonschema -- --http 127.0.0.1:8080
//! ```
//!
//! No handler keeps anything between calls, so any replica can take any of them.

mod forms;
mod live;
mod prompts;
mod questions;
mod resources;
mod tasks;
mod tools;

use mcp_core::{prelude::*, skills::include_skills};

const PIXEL: &[u8] = include_bytes!("pixel.png");

struct Everything;

/// A server to test clients against. None of its tools has a lasting effect.
#[server(
    name = "everything",
    live(tools, resources, prompts),
    include(tools, resources, prompts, questions, live, tasks)
)]
impl Everything {}

#[tokio::main]
async fn main() -> Result<()> {
    let server = Everything.into_builder().with_tool(tools::with_supplied_schema());
    let server = server.merge(include_skills!("everything/skills")?);
    Ok(mcp_transport::run(server).await?)
}
