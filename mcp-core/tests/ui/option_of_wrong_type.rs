use mcp_core::prelude::*;

#[tool(title = 5)]
async fn greet() {}

fn main() {}
