use mcp_core::prelude::*;

enum Unit {
    Celsius,
}

#[tool]
async fn forecast(city: String, unit: Unit) -> String {
    let Unit::Celsius = unit;
    city
}

fn main() {}
