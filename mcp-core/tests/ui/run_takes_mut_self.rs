use mcp_core::prelude::*;

#[tool]
struct Greet {
    name: String,
}

impl Greet {
    async fn run(&mut self) -> String {
        self.name.clone()
    }
}

fn main() {}
