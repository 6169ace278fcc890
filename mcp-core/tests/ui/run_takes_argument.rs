use mcp_core::prelude::*;

#[tool]
struct Greet {
    name: String,
}

impl Greet {
    async fn run(self, times: usize) -> String {
        self.name.repeat(times)
    }
}

fn main() {}
