//! Logs, metrics and traces of requests. While all are off, a call only checks two flags.

mod carrier;
#[cfg(all(feature = "traces", feature = "client"))]
mod client_span;
#[cfg(feature = "metrics")]
mod metrics;
mod request;
#[cfg(feature = "traces")]
mod traces;

#[cfg(feature = "client")]
pub(crate) use self::carrier::Carrier;
#[cfg(all(feature = "traces", feature = "client"))]
pub(crate) use self::client_span::ClientSpan;
#[cfg(feature = "metrics")]
pub use self::metrics::record_metrics;
pub(crate) use self::request::{Found, Observation};

use crate::protocol::{
    Reply, RpcError,
    model::{CallToolResult, EmptyResult, InputRequiredResult},
};

/// The `tracing` target of each request's span and final event, and of earlier refusals.
pub(crate) const REQUESTS: &str = "mcp::request";
/// The target of arguments and results.
pub(crate) const PAYLOADS: &str = "mcp::payload";

/// Shortens a caller's text for a log field. Subscribers quote and escape a `&str` themselves.
pub(crate) fn clip(text: &str) -> &str {
    &text[..text.floor_char_boundary(128)]
}

/// How a request ended.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Outcome {
    Ok,
    InputRequired,
    ToolError,
    Error(i64),
    Panic,
    Cancelled,
    #[cfg(all(feature = "traces", feature = "client"))]
    ConnectionError,
}

impl Outcome {
    pub fn of(result: &Result<Reply, RpcError>) -> Self {
        let reply = match result {
            Ok(reply) => reply,
            Err(error) => return Self::Error(error.code),
        };
        let typed = reply.as_typed::<CallToolResult>().and_then(|result| result.is_error);
        let untyped = || reply.as_typed::<EmptyResult>()?.extra.get("isError")?.as_bool();
        match typed.or_else(untyped) {
            Some(true) => Self::ToolError,
            _ if reply.as_typed::<InputRequiredResult>().is_some() => Self::InputRequired,
            _ => Self::Ok,
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::InputRequired => "input_required",
            Self::ToolError => "tool_error",
            Self::Error(_) => "error",
            Self::Panic => "panic",
            Self::Cancelled => "cancelled",
            #[cfg(all(feature = "traces", feature = "client"))]
            Self::ConnectionError => "connection_error",
        }
    }

    /// Returns the `error.type` of a request that this process has served. OpenTelemetry's
    /// conventions for MCP give none to a caller's mistake, which is no failure of the server.
    #[cfg(any(feature = "metrics", feature = "traces"))]
    fn server_error_type(self) -> Option<&'static str> {
        let is_callers_mistake = matches!(
            self,
            Self::Error(
                RpcError::PARSE_ERROR
                    | RpcError::INVALID_REQUEST
                    | RpcError::METHOD_NOT_FOUND
                    | RpcError::INVALID_PARAMS
                    | RpcError::RESOURCE_NOT_FOUND
            )
        );
        self.error_type().filter(|_| !is_callers_mistake)
    }

    /// Returns OpenTelemetry's `error.type`. It has few values, even if a caller picks the code.
    #[cfg(any(feature = "metrics", feature = "traces"))]
    fn error_type(self) -> Option<&'static str> {
        const CODES: [&str; 12] = [
            "-32602", "-32603", "-32601", "-32600", "-32700", "-32002", "-32020", "-32021",
            "-32022", "-31000", "-31001", "-31002",
        ];
        match self {
            Self::Ok | Self::InputRequired => None,
            Self::Error(code) => {
                CODES.into_iter().find(|known| known.parse() == Ok(code)).or(Some(OTHER))
            }
            _ => Some(self.name()),
        }
    }
}

/// The label for an unknown method or error code.
#[cfg(any(feature = "metrics", feature = "traces"))]
const OTHER: &str = "_OTHER";

/// Logs and counts an HTTP request that the transport refuses.
pub fn report_http_refusal(status: u16, error: &str) {
    tracing::info!(target: REQUESTS, status, error = clip(error), "refused an HTTP request");
    #[cfg(feature = "metrics")]
    metrics::count_http_refusal(status);
}

/// Logs a malformed message. The error's text is left out, since it may quote the message.
pub(crate) fn report_malformed(error: &RpcError) {
    tracing::info!(target: REQUESTS, code = error.code, "refused a message");
}

/// Counts as an active session while it lives.
#[derive(Debug)]
pub(crate) struct ActiveSession {
    #[cfg(feature = "metrics")]
    _counted: Option<metrics::GaugeGuard>,
}

impl ActiveSession {
    pub fn begin() -> Self {
        Self {
            #[cfg(feature = "metrics")]
            _counted: metrics::session(),
        }
    }
}
