use mcp_core::prelude::*;

struct Counter;

impl Counter {
    #[tool]
    async fn next(&self) -> u64 {
        1
    }
}

fn main() {}
