use mcp_core::prelude::*;

#[tool]
struct Count;

impl Count {
    async fn run(self) -> u64 {
        let count = std::rc::Rc::new(1);
        std::future::ready(()).await;
        *count
    }
}

fn main() {}
