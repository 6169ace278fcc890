use mcp_core::prelude::*;

#[tool(readonly)]
async fn ping() {}

fn main() {}
