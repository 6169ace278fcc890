use mcp_core::prelude::*;

#[resource("note://{id}")]
async fn note() -> String {
    String::new()
}

fn main() {}
