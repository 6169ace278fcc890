use mcp_core::prelude::*;

#[tool]
async fn show<T: ToString>(value: T) -> String {
    value.to_string()
}

fn main() {}
