use mcp_core::prelude::*;

struct Weather;

#[tool]
async fn forecast() -> Result<Weather> {
    Ok(Weather)
}

fn main() {}
