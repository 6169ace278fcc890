use mcp_core::prelude::*;

#[tool]
#[data]
struct Greet {
    name: String,
}

fn main() {}
