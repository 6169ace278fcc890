use mcp_core::prelude::*;

#[tool]
struct Greet {
    name: String,
}

impl Greet {
    async fn run(self, greeting: State<String>) -> String {
        format!("{} {}", *greeting, self.name)
    }
}

fn main() {}
