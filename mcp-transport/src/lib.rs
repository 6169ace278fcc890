//! Serves an MCP server from `mcp_core`. All of Tenon's I/O is in this crate.
//!
//! ```no_run
//! use mcp_core::prelude::*;
//!
//! /// Adds two numbers.
//! #[tool]
//! async fn add(a: f64, b: f64) -> f64 {
//!     a + b
//! }
//!
//! #[tokio::main]
//! async fn main() -> Result<()> {
//!     let server = Server::builder("adder", "1.0.0").tool::<add>();
//!     Ok(mcp_transport::run(server).await?)
//! }
//! ```
//!
//! | To | Use |
//! |---|---|
//! | Let the library own the process: flags, logs, signals | [`run()`] |
//! | Serve stdio from a program that does more | [`stdio::serve`] |
#![cfg_attr(
    feature = "http",
    doc = " | Serve HTTP on your own listener, or inside axum | [`http`] |"
)]
//! | Serve a socket, or any other pair of byte streams | [`Driver`] with [`Lines`] |
//! | Test a server | `testing`, with the feature `testing` |
//! | Call servers | `connect`, with the feature `connect` |
//! | Run as replicas | `redis`, with the feature `redis` |
//! | Add a transport with a connection | [`Transport`] |
//! | Add a transport without one, such as a queue | [`mcp_core::Engine`] with [`TokioRuntime`] |
//!
//! # Features
//!
//! | Feature | Adds |
//! |---|---|
//! | `http`, on by default | The HTTP server, with API keys |
//! | `tool-search`, on by default | The flag `--tool-search` of [`run()`] |
//! | `jwt` | `http::Jwt` and `http::Introspection`, which check OAuth tokens |
//! | `sign-in` | `http::SignIn`, with which users sign in at Google, GitHub or another provider |
//! | `sqlite` | A store in a SQLite file |
//! | `metrics` | `http::Metrics`, a Prometheus page |
//! | `traces` | OpenTelemetry traces |
//! | `redis` | Replicas that share tasks, notifications and sessions through Redis or Valkey |
//! | `skills` | `skills::from_dir`, which reads a folder of skills |
//! | `client` | The client over any [`Transport`] |
//! | `testing` | The test kit |
//! | `connect` | The client over child processes and HTTP, and `mcpServers` files |
//! | `oauth` | OAuth for the HTTP client |
//!
//! # Stability
//!
//! A program that follows the documentation keeps working with the next release, and so do its
//! flags, variables and routes. A release breaks one only where users gain, and the changelog then
//! has the upgrade step. Stored data opens in every later release. Hidden items, and the wording of
//! logs and errors, can change. Later releases may read more variables that start with `MCP_`.

#![cfg_attr(docsrs, feature(doc_cfg))]

#[cfg(feature = "client")]
pub mod connect;
mod driver;
mod error;
#[cfg(feature = "http")]
pub mod http;
#[cfg(any(feature = "jwt", feature = "oauth"))]
mod issuer;
mod lines;
pub mod memory;
#[cfg(any(feature = "connect", feature = "jwt"))]
mod outbound;
#[cfg(feature = "redis")]
pub mod redis;
mod run;
mod runtime;
#[cfg(feature = "skills")]
pub mod skills;
#[cfg(feature = "sqlite")]
pub mod sqlite;
pub mod stdio;
#[cfg(feature = "testing")]
pub mod testing;
mod transport;
mod util;

pub use bytes::Bytes;

pub use self::{
    driver::Driver,
    error::ServeError,
    lines::Lines,
    run::{Run, run},
    runtime::TokioRuntime,
    transport::Transport,
};
