use mcp_core::prelude::*;

#[tool]
async fn revision(cx: Context) -> String {
    cx.revision().to_string()
}

fn main() {}
