//! Holds our messages against the official schemas and examples, which are in `MCP_SPEC_DIR`.

mod examples;
#[cfg(feature = "http")]
mod live;
mod replies;
mod schema;

use std::path::{Path, PathBuf};

pub use schema::Schema;
use serde_json::Value;

fn directory() -> PathBuf {
    std::env::var_os("MCP_SPEC_DIR").expect("MCP_SPEC_DIR names the specification's files").into()
}

fn read(path: &Path) -> Value {
    let text = std::fs::read(path).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
    serde_json::from_slice(&text).unwrap()
}
