use mcp_core::prelude::*;

#[prompt]
async fn review() -> &'static str {
    "Review this."
}

fn main() {
    let _ = Server::builder("reviews", "1").tool::<review>();
}
