use mcp_core::prelude::*;

struct Greet;

fn main() {
    let _ = Server::builder("greeter", "1").tool::<Greet>();
}
