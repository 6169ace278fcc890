//! The error object of a response.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::util::excerpt;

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
    /// The server is at a limit or has shut down; the request may pass later. This code is Tenon's own.
    pub const BUSY: i64 = -31000;

    /// The caller has made too many requests. This code is Tenon's own, and HTTP sends it with 429.
    pub const RATE_LIMITED: i64 = -31001;
    /// The caller lacks a scope. This code is Tenon's own, and HTTP sends it with 403.
    pub const INSUFFICIENT_SCOPE: i64 = -31002;

    /// An error with any code.
    #[cold]
    pub fn new(code: i64, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), data: None }
    }

    /// Adds details for programs.
    #[must_use]
    pub fn with_data(mut self, data: impl Into<Value>) -> Self {
        self.data = Some(Box::new(data.into()));
        self
    }

    /// An error with the code [`INVALID_REQUEST`](Self::INVALID_REQUEST).
    pub fn invalid_request(message: impl Into<String>) -> Self {
        Self::new(Self::INVALID_REQUEST, message)
    }

    /// An error with the code [`INVALID_PARAMS`](Self::INVALID_PARAMS).
    pub fn invalid_params(message: impl Into<String>) -> Self {
        Self::new(Self::INVALID_PARAMS, message)
    }

    /// An error with the code [`INTERNAL_ERROR`](Self::INTERNAL_ERROR).
    pub fn internal(message: impl Into<String>) -> Self {
        Self::new(Self::INTERNAL_ERROR, message)
    }

    /// The error for a method that is not served.
    pub fn method_not_found(method: &str) -> Self {
        Self::new(Self::METHOD_NOT_FOUND, format!("Method not found: `{}`.", excerpt(method)))
    }

    /// The error for a resource that does not exist. It gets the right code on every revision.
    pub fn resource_not_found(uri: &str) -> Self {
        Self::new(Self::RESOURCE_NOT_FOUND, format!("Resource not found: `{}`.", excerpt(uri)))
            .with_data(serde_json::json!({ "uri": uri }))
    }

    /// The error for a request that needs the client's capability at `path`, such as
    /// `["sampling", "tools"]`.
    pub fn missing_capability(path: &[&str]) -> Self {
        let required = crate::protocol::model::ClientCapabilities::default()
            .with(path, crate::util::Object::new());
        let message = format!("This request needs the client capability `{}`.", path.join("."));
        Self::new(Self::MISSING_CAPABILITY, message)
            .with_data(serde_json::json!({ "requiredCapabilities": required }))
    }

    pub(crate) fn retry_after(&self) -> Option<std::time::Duration> {
        self.data.as_ref()?["retryAfterMs"].as_u64().map(std::time::Duration::from_millis)
    }

    /// The scopes that it asks for, if it is a refusal for lack of them.
    pub(crate) fn scopes(&self) -> Option<Vec<String>> {
        let data = self.data.as_ref().filter(|_| self.code == Self::INSUFFICIENT_SCOPE)?;
        Some(data["scopes"].as_array()?.iter().filter_map(|it| Some(it.as_str()?.into())).collect())
    }

    /// The error for a caller who may try again after `wait`, which is in `data.retryAfterMs`.
    pub fn rate_limited(wait: std::time::Duration) -> Self {
        let millis = u64::try_from(wait.as_nanos().div_ceil(1_000_000)).unwrap_or(u64::MAX);
        Self::new(
            Self::RATE_LIMITED,
            format!("Too many requests. Try again in {} s.", millis.div_ceil(1000).max(1)),
        )
        .with_data(serde_json::json!({ "retryAfterMs": millis }))
    }

    /// The error for a request that needs all of `scopes`, which are in `data.scopes`.
    pub fn insufficient_scope(scopes: &[impl AsRef<str>]) -> Self {
        let scopes: Vec<&str> = scopes.iter().map(AsRef::as_ref).collect();
        Self::new(
            Self::INSUFFICIENT_SCOPE,
            format!("This needs credentials with the scopes `{}`.", scopes.join(" ")),
        )
        .with_data(serde_json::json!({ "scopes": scopes }))
    }

    /// The error at a limit, whose `name` is that of its field in [`Limits`](crate::Limits).
    pub(crate) fn busy(limit: usize, what: &str, name: &str) -> Self {
        Self::new(
            Self::BUSY,
            format!(
                "The limit of {limit} {what} is reached (`{name}`). Try again when one has ended."
            ),
        )
    }

    /// Logs a panic, and tells the caller nothing about it.
    pub(crate) fn from_panic(detail: &str) -> Self {
        tracing::error!(detail, "a handler panicked");
        Self::internal("Internal error")
    }
}
