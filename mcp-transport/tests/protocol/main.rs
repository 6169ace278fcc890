//! What a client sees on the wire, with the server in the same process.

mod arguments;
mod authoring;
mod cancellation;
mod catalog;
mod checked;
#[cfg(all(feature = "connect", feature = "http", feature = "testing"))]
mod client;
mod fixtures;
#[cfg(feature = "http")]
mod http;
mod ignored;
mod limits;
#[cfg(feature = "http")]
mod live;
mod messages;
#[cfg(feature = "http")]
mod middleware;
mod output;
mod properties;
#[cfg(feature = "http")]
mod quirks;
mod results;
mod schemas;
mod spec;
mod spread;
mod streams;
mod support;
mod zoo;
