use mcp_core::prelude::*;

#[tool]
fn delete(ask: &Ask) -> bool {
    ask.can(mcp_core::Ability::Forms)
}

fn main() {}
