use mcp_core::prelude::*;

#[tool(read_only, destructive)]
async fn wipe() {}

fn main() {}
