use mcp_core::prelude::*;

struct Counter(u64);

#[server]
impl Counter {
    #[tool]
    async fn next(&mut self) -> u64 {
        self.0 += 1;
        self.0
    }
}

fn main() {}
