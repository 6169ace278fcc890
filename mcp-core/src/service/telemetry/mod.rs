//! Logs, metrics and traces of requests. While nobody listens, a call only checks two flags.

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

/// The `tracing` target of each request's span and last event, and of refusals before those.
pub(crate) const REQUESTS: &str = "mcp::request";
/// The target of arguments and results.
pub(crate) const PAYLOADS: &str = "mcp::payload";

/// The start of a caller's text, for a field. Subscribers quote and escape a `&str`.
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
    /// The client got no answer.
    #[cfg(all(feature = "traces", feature = "client"))]
    Lost,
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
            Self::Lost => "connection_error",
        }
    }

    /// OpenTelemetry's `error.type`. It has few values, though a caller may steer a handler's code.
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

/// Stands for a method or an error code that is not a known one.
#[cfg(any(feature = "metrics", feature = "traces"))]
const OTHER: &str = "_OTHER";

/// Logs and counts an HTTP request that gets no further than the transport.
pub fn report_http_refusal(status: u16, error: &str) {
    tracing::info!(target: REQUESTS, status, error = clip(error), "refused an HTTP request");
    #[cfg(feature = "metrics")]
    metrics::count_http_refusal(status);
}

/// Logs a message that is no request. The error's text may quote it, so that stays out.
pub(crate) fn malformed(error: &RpcError) {
    tracing::info!(target: REQUESTS, code = error.code, "refused a message");
}

/// Counts as an active session while it lives.
#[derive(Debug)]
pub(crate) struct ActiveSession {
    #[cfg(feature = "metrics")]
    _counted: Option<metrics::Counted>,
}

impl ActiveSession {
    /// Starts to count.
    pub fn begin() -> Self {
        Self {
            #[cfg(feature = "metrics")]
            _counted: metrics::session(),
        }
    }
}
