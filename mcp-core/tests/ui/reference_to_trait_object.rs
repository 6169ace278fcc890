use mcp_core::prelude::*;

trait Db {}

#[tool]
async fn count(_db: &dyn Db) -> u64 {
    0
}

fn main() {}
