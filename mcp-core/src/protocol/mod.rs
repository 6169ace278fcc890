//! What the specification defines: JSON-RPC, the messages, their methods, revisions and headers.
//!
//! Nothing here knows a handler or a connection.

mod cache_hint;
pub(crate) mod handler_error;
pub(crate) mod headers;
pub mod jsonrpc;
mod method;
pub mod model;
mod names;
mod reply;
pub(crate) mod revision;

pub use self::{
    cache_hint::CacheHint,
    handler_error::{Error, Result},
    method::List,
    names::check_scope,
    reply::{Reply, ResultMessage},
    revision::{Ability, Revision, UnknownRevision},
};
pub(crate) use self::{
    jsonrpc::{Message, Notification, Params, Request, RequestId, Response, RpcError},
    method::{Capability, Method},
    names::{check_name, is_plain_name},
};
