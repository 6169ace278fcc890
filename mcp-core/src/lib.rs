//! Typed messages, tools and server logic for the Model Context Protocol.
//!
//! Put [`#[tool]`](tool) on a struct, a function or a method, and register it with a [`Server`].
//! Doc comments become descriptions, and fields or parameters become the tool's `inputSchema`.
//! The `mcp_transport` crate then serves it, on every [`Revision`] of the protocol.
//!
//! ```
//! use mcp_core::prelude::*;
//!
//! /// Current weather for a city.
//! #[tool(read_only)]
//! struct GetWeather {
//!     /// City name, such as Beijing.
//!     #[arg(min_length = 1)]
//!     city: String,
//!     unit: Option<Unit>,
//! }
//!
//! impl GetWeather {
//!     async fn run(self, station: &State<Station>) -> Result<Json<Weather>> {
//!         let degrees = match self.unit {
//!             Some(Unit::Fahrenheit) => station.celsius * 1.8 + 32.0,
//!             _ => station.celsius,
//!         };
//!         Ok(Json(Weather { city: self.city, degrees }))
//!     }
//! }
//!
//! #[data]
//! enum Unit { Celsius, Fahrenheit }
//!
//! #[data]
//! struct Weather { city: String, degrees: f64 }
//!
//! struct Station { celsius: f64 }
//!
//! let server = Server::builder("weather", "1.0.0")
//!     .state(Station { celsius: 21.0 })
//!     .tool::<GetWeather>()
//!     .build()?;
//! assert!(server.warnings().is_empty());
//! # Ok::<(), Error>(())
//! ```
//!
//! | To | Read |
//! |---|---|
//! | Write tools, resources and prompts | [`#[tool]`](tool), [`#[resource]`](resource), [`#[prompt]`](prompt), [`#[data]`](data) |
//! | Keep them on a type that holds state | [`#[server]`](macro@server) |
//! | Spread them over modules and crates | [`Router`] |
//! | Give them state or facts about the request | [`State`], [`Context`], [`FromContext`] |
//! | Return results and errors | [`IntoToolResult`], [`Json`], [`Error`], [`ShowError`] |
//! | Use elicitation or sampling | [`Ask`] |
//! | Do long work | [`Progress`], [`Log`], [`Cancellation`], [`Task`] |
//! | Change tools, resources and prompts at run time, and notify clients | [`Catalog`], [`ResourceSource`], [`ToolSource`] |
//! | Serve a part of a large catalog, or a search in its place | [`Selection`] |
//! | Serve or read skills | [`skills`] |
//! | Ship a protocol extension | [`Router::extension`] |
//! | Check, limit or change requests | [`middleware`] |
//! | Identify callers, and check their scopes | [`Caller`], [`Claims`], [`ToolSpec::scope`] |
//! | Work without macros | [`Tool`], [`Resource`], [`Prompt`], [`Service`] |
//! | Write a transport without a connection, such as a queue | [`Engine`] |
//! | Call servers, merge them, or proxy them | `client`, with the feature of that name |
//! | Share tasks, notifications and sessions between replicas | [`backend`] |
//!
//! # Features
//!
//! No feature is on by default.
//!
//! | Feature | Adds |
//! |---|---|
//! | `anyhow` | A re-export of `anyhow`. Handlers can return its errors without the feature too. |
//! | `client` | The client, the host and the proxy |
//! | `jsonschema` | [Schemas given at run time](ToolSpec::input_schema) with keywords such as `oneOf`, which are otherwise refused |
//! | `metrics` | Metrics of calls, through the `metrics` crate |
//! | `rate-limit` | The `RateLimit` middleware |
//! | `skills` | `Skills` for a server, and a client's verified reads of [`skills`] |
//! | `tool-search` | `Selection::tool_search` |
//! | `traces` | Spans that join OpenTelemetry traces |
//!
//! # Stability
//!
//! A program that follows the documentation keeps working with the next release. A release breaks
//! such a program only where users gain, and the changelog then says how to upgrade. Every later
//! release can read stored data. These can change without notice:
//!
//! - Hidden items, which are for the macros and for `mcp_transport`.
//! - The wording of errors and logs. Codes stay.
//! - The keys in the `extra` of a [`model`] type, and the blocks in
//!   [`Content::Other`](model::Content::Other). Each gets a field or variant once it is supported.
//! - [`Revision::LATEST`], which moves with the protocol. Name a revision to stay on it.

#![forbid(unsafe_code)]
#![cfg_attr(docsrs, feature(doc_cfg))]

// The layers, lowest first. Each imports only from those listed before it, which
// `tests/server/layers.rs` checks.
mod util;

mod protocol;

mod schema;

pub mod backend;

mod exchange;

mod service;

#[doc(hidden)]
pub mod engine;

mod server;

pub mod apps;

pub mod skills;

#[cfg(feature = "client")]
pub mod client;

mod selection;

#[doc(hidden)]
#[path = "private/mod.rs"]
pub mod __private;

#[cfg(feature = "anyhow")]
pub use anyhow;
pub use async_trait::async_trait;
pub use mcp_macros::{ShowError, data, prompt, resource, server, tool};
pub use {schemars, serde, serde_json};

#[doc(inline)]
pub use self::engine::Engine;
#[cfg(feature = "metrics")]
pub use self::service::telemetry::record_metrics;
pub use self::{
    exchange::Caller,
    protocol::{
        Ability, CacheHint, Error, List, Reply, Result, ResultMessage, Revision, UnknownRevision,
        jsonrpc, model,
    },
    schema::{Arguments, Patch, Warning},
    selection::Selection,
    server::*,
    service::{Claims, Context, FromContext, IntoService, Needs, Service, State, middleware},
    util::{BoxFuture, BoxStream, BuildError, Cancellation, Limits, Object, RawJson, Runtime},
};

/// What nearly every server needs: `use mcp_core::prelude::*;`
pub mod prelude {
    pub use mcp_macros::{ShowError, data, prompt, resource, server, tool};

    pub use crate::{
        Answer, Ask, Caller, Cancellation, Catalog, Claims, Context, Error, FromContext, Json,
        List, Log, Partial, Patch, Progress, Result, Router, Routes, Server, State, Task,
        jsonrpc::RpcError,
        model::{Content, PromptMessage},
    };
}
