use mcp_core::prelude::*;

#[tool("Says hello.")]
async fn greet() {}

fn main() {}
