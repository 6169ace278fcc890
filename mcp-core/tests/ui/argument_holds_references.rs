use mcp_core::prelude::*;

#[tool]
async fn join(words: &[&str]) -> String {
    words.concat()
}

fn main() {}
