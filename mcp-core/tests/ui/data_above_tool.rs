use mcp_core::prelude::*;

#[data]
#[tool]
struct Ping;

impl Ping {
    async fn run(self) {}
}

fn main() {}
