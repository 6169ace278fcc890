use mcp_core::prelude::*;

#[tool]
fn export(_task: &Task) {}

fn main() {}
