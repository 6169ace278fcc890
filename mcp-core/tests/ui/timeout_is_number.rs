use mcp_core::prelude::*;

#[tool(timeout = 30)]
async fn export() {}

fn main() {}
