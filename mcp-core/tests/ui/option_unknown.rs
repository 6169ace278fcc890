use mcp_core::prelude::*;

#[prompt(read_only)]
async fn review() -> String {
    String::new()
}

fn main() {}
