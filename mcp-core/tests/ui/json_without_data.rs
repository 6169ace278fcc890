use mcp_core::prelude::*;

struct Weather;

#[tool]
async fn forecast() -> Json<Weather> {
    Json(Weather)
}

fn main() {}
