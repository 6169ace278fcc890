use mcp_core::prelude::*;

#[resource("stats://visits")]
async fn visits() -> u64 {
    1
}

fn main() {}
