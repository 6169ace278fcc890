use mcp_core::prelude::*;

#[tool]
fn find(name: String) -> Option<String> {
    Some(name)
}

fn main() {}
