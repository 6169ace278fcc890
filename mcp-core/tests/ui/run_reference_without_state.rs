use mcp_core::prelude::*;

struct Db;

#[tool]
struct Count;

impl Count {
    async fn run(self, _db: &Db) -> u64 {
        0
    }
}

fn main() {}
