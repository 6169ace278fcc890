//! The minimal server, written with `turbomcp`.

use bench_support::{Result, block_on};
use turbomcp::prelude::*;

#[derive(Clone)]
struct Minimal;

#[server(name = "bench", version = "1.0.0")]
impl Minimal {
    /// Add two numbers.
    #[tool]
    async fn add(&self, a: f64, b: f64) -> String {
        (a + b).to_string()
    }

    /// Return the text unchanged.
    #[tool]
    async fn echo(&self, text: String) -> String {
        text
    }
}

fn main() -> Result {
    block_on(bench_turbomcp::serve(Minimal.into_server()))
}
