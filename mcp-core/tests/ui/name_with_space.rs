use mcp_core::prelude::*;

#[tool(name = "get weather")]
async fn forecast() {}

fn main() {}
