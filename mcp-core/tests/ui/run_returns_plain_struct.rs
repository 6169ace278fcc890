use mcp_core::prelude::*;

struct Weather;

#[tool]
struct Forecast;

impl Forecast {
    async fn run(self) -> Result<Weather> {
        Ok(Weather)
    }
}

fn main() {}
