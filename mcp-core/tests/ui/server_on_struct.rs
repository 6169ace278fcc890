use mcp_core::prelude::*;

#[server]
struct Notes;

fn main() {}
