//! The error object of a response.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{
    protocol::model::ClientCapabilities,
    util::{Object, excerpt},
};

/// A JSON-RPC error. Return one from a handler to answer with a code of your own.
///
/// The specification asks that your codes lie outside -32768 to -32000.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[error("{message} (error {code})")]
#[non_exhaustive]
#[doc(alias = "McpError", alias = "ErrorData")]
pub struct RpcError {
    /// The kind of error.
    pub code: i64,
    /// What went wrong.
    pub message: String,
    /// Details for programs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub data: Option<Box<Value>>,
}

impl RpcError {
    /// The message is not JSON.
    pub const PARSE_ERROR: i64 = -32700;
    /// The message is not a request that can be served.
    pub const INVALID_REQUEST: i64 = -32600;
    /// The server has no such method.
    pub const METHOD_NOT_FOUND: i64 = -32601;
    /// The parameters are wrong, or name something that the server does not have.
    pub const INVALID_PARAMS: i64 = -32602;
    /// The server failed.
    pub const INTERNAL_ERROR: i64 = -32603;
    /// A handshake client's request came before `initialize`.
    pub(crate) const NOT_INITIALIZED: i64 = -32002;
    /// There is no such resource, up to 2025-11-25. Later revisions get `INVALID_PARAMS`.
    pub const RESOURCE_NOT_FOUND: i64 = -32002;
    /// An HTTP header is missing, or differs from the body.
    pub const HEADER_MISMATCH: i64 = -32020;
    /// The request needs a capability that the client did not declare.
    pub const MISSING_CAPABILITY: i64 = -32021;
    /// The server does not speak the request's revision.
    pub const UNSUPPORTED_VERSION: i64 = -32022;
    /// The server is at a limit or has shut down, so a retry may succeed. This code is Tenon's own.
    pub const BUSY: i64 = -31000;
    /// The caller has made too many requests. This code is Tenon's own, and HTTP sends it with 429.
    pub const RATE_LIMITED: i64 = -31001;
    /// The caller lacks a scope. This code is Tenon's own, and HTTP sends it with 403.
    pub const INSUFFICIENT_SCOPE: i64 = -31002;

    /// Creates an error with any code, and no `data`.
    pub fn new(code: i64, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), data: None }
    }

    /// Sets `data`, which holds details for programs.
    #[must_use]
    pub fn with_data(mut self, data: impl Into<Value>) -> Self {
        self.data = Some(Box::new(data.into()));
        self
    }

    /// Creates an error with the code [`INVALID_REQUEST`](Self::INVALID_REQUEST).
    pub fn invalid_request(message: impl Into<String>) -> Self {
        Self::new(Self::INVALID_REQUEST, message)
    }

    /// Creates an error with the code [`INVALID_PARAMS`](Self::INVALID_PARAMS).
    pub fn invalid_params(message: impl Into<String>) -> Self {
        Self::new(Self::INVALID_PARAMS, message)
    }

    /// Creates an error with the code [`INTERNAL_ERROR`](Self::INTERNAL_ERROR).
    pub fn internal(message: impl Into<String>) -> Self {
        Self::new(Self::INTERNAL_ERROR, message)
    }

    /// Creates the error for a method that is not served.
    pub fn method_not_found(method: &str) -> Self {
        Self::new(Self::METHOD_NOT_FOUND, format!("Method not found: `{}`.", excerpt(method)))
    }

    /// Creates the error for a missing resource. Its code is adapted to the caller's revision.
    pub fn resource_not_found(uri: &str) -> Self {
        Self::new(Self::RESOURCE_NOT_FOUND, format!("Resource not found: `{}`.", excerpt(uri)))
            .with_data(json!({ "uri": uri }))
    }

    /// Creates the error for a request that needs the client capability at `path`, such as
    /// `["sampling", "tools"]`.
    pub fn missing_capability(path: &[&str]) -> Self {
        let required = ClientCapabilities::default().with(path, Object::new());
        let message = format!("This request needs the client capability `{}`.", path.join("."));
        Self::new(Self::MISSING_CAPABILITY, message)
            .with_data(json!({ "requiredCapabilities": required }))
    }

    pub(crate) fn retry_after(&self) -> Option<Duration> {
        self.data.as_ref()?["retryAfterMs"].as_u64().map(Duration::from_millis)
    }

    /// Returns the required scopes, if this is an `INSUFFICIENT_SCOPE` error.
    pub(crate) fn scopes(&self) -> Option<Vec<String>> {
        let data = self.data.as_ref().filter(|_| self.code == Self::INSUFFICIENT_SCOPE)?;
        Some(data["scopes"].as_array()?.iter().filter_map(|it| Some(it.as_str()?.into())).collect())
    }

    /// Creates the error for a caller who may retry after `wait`, sent as `data.retryAfterMs`.
    pub fn rate_limited(wait: Duration) -> Self {
        let millis = u64::try_from(wait.as_nanos().div_ceil(1_000_000)).unwrap_or(u64::MAX);
        let message =
            format!("Too many requests. Try again in {} s.", millis.div_ceil(1000).max(1));
        Self::new(Self::RATE_LIMITED, message).with_data(json!({ "retryAfterMs": millis }))
    }

    /// Creates the error for a request that needs all of `scopes`, sent as `data.scopes`.
    pub fn insufficient_scope(scopes: &[impl AsRef<str>]) -> Self {
        let scopes: Vec<&str> = scopes.iter().map(AsRef::as_ref).collect();
        let message = format!("This needs credentials with the scopes `{}`.", scopes.join(" "));
        Self::new(Self::INSUFFICIENT_SCOPE, message).with_data(json!({ "scopes": scopes }))
    }

    /// Creates the error for a reached limit. `name` is a field of `Limits`, or a middleware.
    pub(crate) fn busy(limit: usize, what: &str, name: &str) -> Self {
        let message = format!(
            "The limit of {limit} {what} is reached (`{name}`). Try again when one has ended."
        );
        Self::new(Self::BUSY, message)
    }

    /// Logs a panic, and returns an error that reveals nothing about it.
    pub(crate) fn from_panic(detail: &str) -> Self {
        tracing::error!(detail, "a handler panicked");
        Self::internal("Internal error")
    }
}
