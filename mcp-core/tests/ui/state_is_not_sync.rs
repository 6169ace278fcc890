use mcp_core::prelude::*;

#[tool]
async fn count(counter: &State<std::cell::Cell<u64>>) -> u64 {
    counter.get()
}

fn main() {}
