use mcp_core::prelude::*;

#[tool]
struct Greet(String);

fn main() {}
