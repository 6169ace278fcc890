use mcp_core::prelude::*;

#[tool]
async fn search(#[arg(maximum = 50)] limit: u32) -> u32 {
    limit
}

fn main() {}
