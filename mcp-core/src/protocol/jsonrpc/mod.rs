//! JSON-RPC 2.0 envelopes. Parameters and results stay text until their method is known.
//!
//! ```
//! use mcp_core::{Limits, jsonrpc::Message, model::CallToolParams};
//!
//! let line = br#"{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"add"}}"#;
//! let Message::Request(request) = Message::parse(line, &Limits::default())? else {
//!     panic!("it has an id and a method");
//! };
//! assert_eq!(request.params.parse::<CallToolParams>()?.name, "add");
//! # Ok::<(), mcp_core::Error>(())
//! ```

mod encode;
mod error;
mod id;
mod params;
pub(crate) mod parse;
mod recover_id;
pub(crate) mod values;

pub(crate) use encode::{encode, encode_error, encode_result};
pub use error::RpcError;
pub use id::RequestId;
pub use params::Params;
pub use parse::Malformed;
pub(crate) use parse::parse_frame;
pub(crate) use values::{too_large, too_many_values};

use std::borrow::Cow;

use crate::util::RawJson;

/// A JSON-RPC message of any kind.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Message {
    /// A message that asks for a response.
    Request(Request),
    /// A message that gets no response.
    Notification(Notification),
    /// The answer to a request.
    Response(Response),
}

/// A message that asks for a response.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Request {
    /// The id, which the response repeats.
    pub id: RequestId,
    /// The method, such as `tools/call`.
    pub method: Cow<'static, str>,
    /// The parameters.
    pub params: Params,
}

impl Request {
    /// Creates a request for `method`.
    pub fn new(
        id: impl Into<RequestId>,
        method: impl Into<Cow<'static, str>>,
        params: Params,
    ) -> Self {
        Self { id: id.into(), method: method.into(), params }
    }
}

/// A message that gets no response.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Notification {
    /// The method, such as `notifications/progress`.
    pub method: Cow<'static, str>,
    /// The parameters.
    pub params: Params,
}

impl Notification {
    /// Creates a notification with `method`.
    pub fn new(method: impl Into<Cow<'static, str>>, params: Params) -> Self {
        Self { method: method.into(), params }
    }
}

/// The answer to a request.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Response {
    /// The request's id, unless the peer could not read it.
    pub id: Option<RequestId>,
    /// The result, whose type follows from the request's method, or the error.
    pub outcome: Result<RawJson, RpcError>,
}

impl Response {
    /// Creates the response to the request `id`.
    pub fn new(id: impl Into<RequestId>, outcome: Result<RawJson, RpcError>) -> Self {
        Self { id: Some(id.into()), outcome }
    }
}
