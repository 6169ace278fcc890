use mcp_core::prelude::*;

#[tool]
fn find(id: u32) -> Option<Json<u32>> {
    Some(Json(id))
}

fn main() {}
