use mcp_core::prelude::*;

#[prompt(complete = cities)]
async fn trip(city: String) -> String {
    city
}

fn main() {}
