//! The HTTP server, on loopback sockets, or as a tower service where a test needs virtual time.

mod access;
mod auth;
mod bridge;
pub mod client;
mod fixture;
mod headers;
mod legacy;
mod limits;
#[cfg(feature = "metrics")]
mod metrics;
mod mounted;
mod replay_limits;
mod requests;
mod resumption;
mod sessions;
mod shares;
mod shutdown;
#[cfg(feature = "sign-in")]
mod sign_in;
mod streams;

pub use self::bridge::Way;
