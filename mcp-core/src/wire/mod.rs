//! The protocol's side of a transport, without I/O. Only `mcp-transport` uses this module, which
//! is not part of the public API.

mod admission;
mod batch;
mod connection;
mod endpoint;
mod exchange;
mod handshake;
mod headers;
mod outbox;
mod quota;
mod session;
mod settings;
mod throttle;
mod way_back;

pub use self::{
    connection::{Connection, Job, in_span},
    endpoint::{Budget, Endpoint},
    handshake::Handshake,
    headers::{ParamHeaders, decode_header, header_mismatch, header_text, mirrored_name},
    outbox::{Outbox, Outgoing, Role},
    quota::{Quota, Share},
    session::Session,
    settings::Settings,
};
pub use crate::{
    caller::check_scope,
    context::Values,
    json::held_bytes,
    jsonrpc::{Frame, parse_frame},
    observe::{ActiveSession, PAYLOADS, REQUESTS, at_limit, http_refusal},
    revision::{Declared, error_response, requested_revision},
    sync::{Watched, lock, unless},
    text::{excerpt, lowercase},
};
pub(crate) use {
    exchange::{Exchange, Running},
    headers::{HeaderCheck, Mirror, header_check},
    quota::Full,
    settings::{Change, SettingsStore, check_subscriptions},
};

#[cfg(feature = "client")]
pub(crate) use {headers::encode_header, settings::fits_subscriptions};

use std::sync::Arc;

use crate::{
    Limits, Service,
    jsonrpc::RpcError,
    middleware::{Layered, Middleware},
};

/// What a call is told when it has outlasted a shutdown.
pub const STOPPED: &str = "The server stopped before the call had ended.";

/// The error for a message that is over the size limit.
pub fn too_large(limits: &Limits) -> RpcError {
    RpcError::invalid_request(format!(
        "The message is larger than the limit of {} bytes (`message_bytes`).",
        limits.message_bytes
    ))
}

/// Wraps a service whose type is erased. The layer sees each request as it was sent.
pub fn layered(service: Arc<dyn Service>, layer: impl Middleware) -> Arc<dyn Service> {
    Arc::new(Layered::new(service, layer))
}
