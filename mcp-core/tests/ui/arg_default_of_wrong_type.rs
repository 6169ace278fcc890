use mcp_core::prelude::*;

#[tool]
async fn search(#[arg(default = "ten")] limit: u32) -> u32 {
    limit
}

fn main() {}
