use mcp_core::prelude::*;

#[tool]
fn port(text: &str) -> Result<u16, Box<dyn std::error::Error>> {
    Ok(text.parse()?)
}

fn main() {}
