//! Notes in SQLite, with search, change notices, a delete that asks first, and an export.
//!
//! ```sh
//! cargo run --example notes --features sqlite
//! ```
//!
//! They are kept in `notes.db` in the working folder, or in the file that `NOTES_DB` names. Each
//! caller has their own. On stdio, and over HTTP with none of these variables, all are one caller.
//!
//! | With | A request over HTTP needs as its bearer token |
//! |---|---|
//! | `API_KEY` | That key |
//! | `OAUTH_ISSUER` and `OAUTH_AUDIENCE` | A JWT from that issuer for that audience, or else the key |
//! | `PUBLIC_URL`, `SIGN_IN_ISSUER`, `SIGN_IN_CLIENT_ID`, `SIGN_IN_CLIENT_SECRET` and `SIGN_IN_ALLOW` | A token that `notes` issues once the user has signed in at that provider, or else one of the above |
//!
//! `SIGN_IN_ALLOW` lists addresses and `@domains` with commas, or is `*` for anyone. Sign-ins are
//! kept in a folder beside the notes, such as `notes.db.sign-in`.
//!
//! Over HTTP it serves Prometheus metrics at `/metrics`, to those who may call it.

mod access;
mod database;
mod notebook;
mod resources;
mod tools;

use std::{env, path::PathBuf, sync::Arc};

use mcp_core::{BuildError, IntoService, Service, prelude::*};
use mcp_transport::http::{Config, Metrics};

use self::database::Database;

/// The server, with its notes in this file. `run` builds it after the flags have been read, so
/// `--help` creates no file.
#[derive(Debug)]
pub struct Notes(pub PathBuf);

impl IntoService for Notes {
    fn into_service(self) -> Result<Arc<dyn Service>, BuildError> {
        let database = Database::open(&self.0).map_err(|cause| {
            BuildError::new(format!("cannot keep notes in {}", self.0.display()), cause.to_string())
        })?;
        Server::builder("notes", env!("CARGO_PKG_VERSION"))
            .instructions(
                "The user's own notes. `search` before you `create`, to avoid duplicates.",
            )
            .state(database)
            .live([List::Resources])
            .merge(tools::router())
            .merge(resources::router())
            .into_service()
    }
}

#[tokio::main]
async fn main() -> Result<()> {
    // SQLite would take an empty name for a temporary database, and lose the notes.
    let path = env::var_os("NOTES_DB").filter(|path| !path.is_empty());
    let notes = Notes(path.unwrap_or("notes.db".into()).into());
    let auth = access::from_env(&notes.0)?;
    let mut run = mcp_transport::run(notes).http(Config::new().metrics(Metrics::new()));
    if let Some(auth) = auth {
        run = run.auth(auth);
    }
    Ok(run.await?)
}
