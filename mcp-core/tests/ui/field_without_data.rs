use mcp_core::prelude::*;

struct Place;

#[tool]
struct Forecast {
    place: Option<Place>,
}

impl Forecast {
    async fn run(self) -> bool {
        self.place.is_some()
    }
}

fn main() {}
