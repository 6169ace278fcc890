use mcp_core::prelude::*;

struct Db;

#[tool]
struct Count {
    db: State<Db>,
}

fn main() {}
