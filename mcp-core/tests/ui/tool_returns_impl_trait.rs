use mcp_core::prelude::*;

#[tool]
async fn greet() -> impl std::fmt::Display {
    "Hello"
}

fn main() {}
