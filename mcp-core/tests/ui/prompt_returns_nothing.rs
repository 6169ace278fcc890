use mcp_core::prelude::*;

#[prompt]
async fn review() {}

fn main() {}
