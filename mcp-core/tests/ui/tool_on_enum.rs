use mcp_core::prelude::*;

#[tool]
enum Action {
    Start,
}

fn main() {}
