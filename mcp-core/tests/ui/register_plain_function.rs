use mcp_core::prelude::*;

async fn greet() {}

fn main() {
    let _ = Server::builder("greeter", "1").tool::<greet>();
}
