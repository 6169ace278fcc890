use mcp_core::prelude::*;

#[tool]
struct Greet {
    name: String,
}

fn main() {}
