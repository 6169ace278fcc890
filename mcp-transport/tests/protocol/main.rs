//! What a client sees on the wire, with the server in the same process.

mod authoring;
mod cancellation;
#[cfg(all(feature = "connect", feature = "http", feature = "testing"))]
mod client;
#[path = "../../../mcp-core/tests/server/fixtures.rs"]
#[allow(dead_code, reason = "the core's tests use the rest")]
mod fixtures;
#[cfg(feature = "http")]
mod http;
mod limits;
#[cfg(feature = "http")]
mod live;
mod messages;
#[cfg(feature = "http")]
mod middleware;
#[path = "../../../mcp-core/tests/server/peer.rs"]
mod peer;
#[cfg(feature = "http")]
mod quirks;
mod spec;
mod streams;
mod support;
