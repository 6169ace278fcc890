use mcp_core::prelude::*;

#[tool(rename_all = "camel")]
async fn close(issue_id: u32) -> u32 {
    issue_id
}

fn main() {}
