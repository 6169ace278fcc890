use mcp_core::prelude::*;

#[tool(task(always))]
async fn export() {}

fn main() {}
