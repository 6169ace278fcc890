use mcp_core::prelude::*;

mod weather {
    pub fn now() -> f64 {
        21.0
    }
}

#[tool]
async fn weather() -> f64 {
    weather::now()
}

fn main() {}
