//! Serves the operations of an OpenAPI 3.0 or 3.1 document as tools.
//!
//! [`OpenApi`] reads a document, in JSON or YAML, and makes a [`Router`](mcp_core::Router) with one
//! tool for each operation. A call's arguments become an HTTP request, and the response its result.
//!
//! ```
//! use mcp_core::prelude::*;
//! use mcp_openapi::OpenApi;
//!
//! let document = "
//! openapi: 3.1.0
//! servers: [{ url: 'https://pets.example.com/v1' }]
//! paths:
//!   /pets/{id}:
//!     get:
//!       operationId: getPet
//!       parameters: [{ name: id, in: path, schema: { type: integer } }]
//!     delete:
//!       operationId: deletePet
//!       parameters: [{ name: id, in: path, schema: { type: integer } }]
//! ";
//! let pets = OpenApi::parse(document)?.filter(|operation| operation.method() == "GET").router()?;
//! let server = Server::builder("pets", "1").merge(pets).build()?;
//! assert_eq!(server.catalog().tools()[0].name, "getPet");
//! # Ok::<(), Error>(())
//! ```

#![forbid(unsafe_code)]

mod api;
mod body;
mod document;
mod http;
mod input;
mod operation;
mod parameter;
mod response;
mod schema;
mod security;
mod servers;
mod style;
mod tool;

use std::fmt;

pub use self::{
    api::{OpenApi, Skipped},
    operation::Operation,
};

/// Why a document cannot be read, or a setting does not fit it.
#[derive(Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct OpenApiError(String);

// The same as `Display`, because this is what `fn main() -> Result<..>` prints.
impl fmt::Debug for OpenApiError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Inside the crate a failure is only its cause, in words.
type Result<T, E = String> = std::result::Result<T, E>;
