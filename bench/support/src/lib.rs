//! What the servers and clients under test share, so that they differ only in their MCP library.

mod adder;
mod arguments;
mod calling;
mod launch;
mod order;

pub use adder::Adder;
pub use arguments::{Addends, Echo, OrderArgument};
pub use calling::Calling;
pub use launch::{Result, block_on, http_address, serve_http};
pub use order::{Order, Quote};

/// The tools that bring a wide server's catalog to 100.
pub fn filler_names() -> impl Iterator<Item = String> {
    (0..96).map(|n| format!("filler_{n:02}"))
}
