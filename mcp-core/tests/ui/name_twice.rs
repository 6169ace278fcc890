use mcp_core::prelude::*;

struct Notes;

#[server]
impl Notes {
    #[tool]
    async fn search(&self) {}

    #[tool(name = "search")]
    async fn find(&self) {}
}

fn main() {}
