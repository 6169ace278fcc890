//! The protocol's side of a transport, without I/O. Only `mcp-transport` uses this module, which
//! is not part of the public API.

mod connection;
mod endpoint;
mod exchange;
mod outbox;
mod session;

pub use self::{
    connection::{Connection, Job},
    endpoint::{Budget, Endpoint, Held},
    outbox::{Outbox, Outgoing, Role},
    session::{Handshake, Session},
};
pub use crate::{
    context::Values,
    jsonrpc::Frame,
    revision::{Declared, unsupported_version},
    sync::{Watched, lock, unless},
    text::excerpt,
};
pub(crate) use exchange::Exchange;

use crate::{Limits, jsonrpc::RpcError};

/// The error for a message that is over the size limit.
pub fn too_large(limits: &Limits) -> RpcError {
    RpcError::invalid_request(format!(
        "The message is larger than the limit of {} bytes (`message_bytes`).",
        limits.message_bytes
    ))
}
