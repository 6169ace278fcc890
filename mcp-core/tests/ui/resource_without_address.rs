use mcp_core::prelude::*;

#[resource]
async fn readme() -> &'static str {
    "Hello"
}

fn main() {}
