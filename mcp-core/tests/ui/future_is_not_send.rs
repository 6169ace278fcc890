use mcp_core::prelude::*;

#[tool]
async fn count() -> u64 {
    let count = std::rc::Rc::new(1);
    std::future::ready(()).await;
    *count
}

fn main() {}
