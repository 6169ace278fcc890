//! The minimal server, written with `rmcp`.

use std::sync::Arc;

use bench_support::{Addends, Echo, block_on};
use rmcp::handler::server::{tool::ToolRouter, wrapper::Parameters};
use rmcp::{ServerHandler, tool, tool_handler, tool_router};

#[derive(Clone)]
struct Minimal {
    router: Arc<ToolRouter<Self>>,
}

#[tool_router]
impl Minimal {
    /// Add two numbers.
    #[tool]
    fn add(&self, Parameters(Addends { a, b }): Parameters<Addends>) -> String {
        (a + b).to_string()
    }

    /// Return the text unchanged.
    #[tool]
    fn echo(&self, Parameters(Echo { text }): Parameters<Echo>) -> String {
        text
    }
}

// Without `router`, the macro builds a new one for each call.
#[tool_handler(router = self.router)]
impl ServerHandler for Minimal {}

fn main() -> bench_support::Result {
    let router = Arc::new(Minimal::tool_router());
    block_on(bench_rmcp::serve(Minimal { router }))
}
