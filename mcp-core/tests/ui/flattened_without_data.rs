use mcp_core::prelude::*;

struct Query {
    text: String,
}

#[tool]
async fn search(#[arg(flatten)] query: Query) -> String {
    query.text
}

fn main() {}
