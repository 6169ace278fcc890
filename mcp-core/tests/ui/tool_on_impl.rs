use mcp_core::prelude::*;

struct Notes;

#[tool]
impl Notes {
    async fn search(&self) {}
}

fn main() {}
