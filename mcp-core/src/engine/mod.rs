//! The protocol's side of a transport, without I/O: connections, sessions, admission and replies.
//!
//! [`Engine`] is public. The rest is the interface for `mcp_transport`: a [`Connection`] for each
//! duplex transport, and one [`HttpEngine`] for an HTTP server.

mod batch;
mod connection;
mod duplex;
mod http;
mod incoming;
mod replicas;
mod sessions;
mod single;

pub use self::{
    connection::{Connection, Job},
    http::{
        Accepted, Event, HttpEngine, HttpRequest, ListeningStream, Opened, Refused, ResponseStream,
        ResumableStream, Resumption,
    },
    incoming::Incoming,
    single::Engine,
};
pub use crate::{
    exchange::{Budget, Outgoing, Quota, Role, Share},
    protocol::{check_scope, jsonrpc::values::too_large, revision::error_response},
    service::telemetry::report_http_refusal,
    util::limits::at_limit,
};

/// The error message for a call that is still running when a shutdown ends.
const STOPPED: &str = "The server stopped before the call had ended.";
