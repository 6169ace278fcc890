//! Notes in SQLite, with search, change notices, a delete that asks first, and an export.
//!
//! ```sh
//! cargo run --example notes --features sqlite
//! ```
//!
//! They are kept in `notes.db` in the working folder, or in the file that `NOTES_DB` names. Each
//! caller has their own. Until a layer identifies callers, all share the anonymous one's.

mod database;
mod notebook;
mod resources;
mod tools;

use std::{env, path::Path};

use mcp_core::prelude::*;

use self::database::Database;

/// The server, with its notes in the file at `path`.
pub fn server(path: &Path) -> Result<Server> {
    let database = Database::open(path)
        .map_err(|cause| format!("cannot keep notes in {}: {cause}", path.display()))?;
    let server = Server::builder("notes", env!("CARGO_PKG_VERSION"))
        .instructions("The user's own notes. `search` before you `create`, to avoid duplicates.")
        .state(database)
        .live([List::Resources])
        .merge(tools::router())
        .merge(resources::router());
    Ok(server.build()?)
}

#[tokio::main]
async fn main() -> Result<()> {
    // SQLite would take an empty name for a temporary database, and lose the notes.
    let path = env::var_os("NOTES_DB").filter(|path| !path.is_empty());
    let server = server(path.as_ref().map_or(Path::new("notes.db"), Path::new))?;
    Ok(mcp_transport::run(server).await?)
}
