//! The minimal server, written with `tower-mcp`.

use bench_support::{Result, block_on};
use bench_tower_mcp::{add_tool, echo_tool, serve};

fn main() -> Result {
    block_on(serve([add_tool("add"), echo_tool()]))
}
