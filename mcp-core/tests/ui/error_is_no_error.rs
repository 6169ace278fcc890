use mcp_core::prelude::*;

enum Fault {
    Offline,
}

#[tool]
async fn forecast() -> Result<String, Fault> {
    Err(Fault::Offline)
}

fn main() {}
