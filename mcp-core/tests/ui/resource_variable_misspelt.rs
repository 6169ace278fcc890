use mcp_core::prelude::*;

#[resource("note://{id}")]
async fn note(number: u64) -> String {
    number.to_string()
}

fn main() {}
