use mcp_core::prelude::*;

struct Db;

#[tool]
async fn count(_db: &Db) -> u64 {
    0
}

fn main() {}
