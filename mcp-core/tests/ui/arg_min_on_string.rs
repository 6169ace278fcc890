use mcp_core::prelude::*;

#[tool]
struct Search {
    #[arg(min = 1)]
    query: String,
}

impl Search {
    async fn run(self) -> String {
        self.query
    }
}

fn main() {}
