use mcp_core::prelude::*;

#[derive(Debug, thiserror::Error, ShowError)]
pub enum Fault {
    #[error("Too long.")]
    #[show(invalid)]
    TooLong,
}

fn main() {}
