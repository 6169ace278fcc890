use mcp_core::prelude::*;

#[tool]
async fn clear(_notes: &mut State<Vec<String>>) {}

fn main() {}
