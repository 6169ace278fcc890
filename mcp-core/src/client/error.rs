//! Why a client's call failed.

use std::{fmt, time::Duration};

use crate::{
    protocol::{RpcError, model::CallToolResult},
    util::{
        Object,
        json::{reason, replace_lone_surrogates},
    },
};

/// The key in an error's `data` under which [`RpcError::rate_limited`] puts the time to wait.
const RETRY_AFTER_MS: &str = "retryAfterMs";

/// The result of a client's call.
pub type Result<T, E = ClientError> = std::result::Result<T, E>;

/// Why a client's call failed.
#[derive(Clone, thiserror::Error)]
#[non_exhaustive]
pub enum ClientError {
    /// The tool ran, or refused its arguments, and says that it failed. A model should read this.
    #[error("the tool failed: {}", .0.text())]
    Tool(Box<CallToolResult>),
    /// The server answered with a JSON-RPC error. The call may have run.
    #[error("the server answered with an error: {}{}", .0, advice(.0))]
    Protocol(RpcError),
    /// No answer came within this time. The request has been cancelled.
    #[error(
        "no answer within {after:?}; if the server needs longer, raise `idle_timeout` or `total_timeout` on the builder, or set `timeout` on the call"
    )]
    #[non_exhaustive]
    Timeout {
        /// The time that has passed.
        after: Duration,
        /// Whether the request may have reached the server. It has not if connecting timed out.
        may_have_run: bool,
    },
    /// The server could not be reached, or the connection was lost.
    #[error(transparent)]
    Connection(ConnectionError),
    /// The server wants credentials, or has refused those that it got.
    #[error("not authorized: {message}")]
    #[non_exhaustive]
    Unauthorized {
        /// What the server or the login said.
        message: String,
    },
    /// A host's gate, its user or the server's `mcpServers` entry refused the call, which was then
    /// not sent. Or one of the call's input requests got no answer.
    #[error("not allowed: {message}")]
    #[non_exhaustive]
    Denied {
        /// The reason.
        message: String,
    },
    /// The task that the call had become was cancelled.
    #[error("the task was cancelled")]
    Cancelled,
    /// The client has been closed.
    #[error("the client has been closed")]
    Closed,
    /// Something that you gave the client cannot be used, such as arguments, a URL or a header.
    #[error("{message}")]
    #[non_exhaustive]
    InvalidInput {
        /// What is wrong with it.
        message: String,
    },
    /// What the server sent breaks the protocol or a limit, or is not of the requested type.
    #[error("{message}")]
    #[non_exhaustive]
    InvalidResponse {
        /// What is wrong with it.
        message: String,
    },
    /// A skill's file cannot be verified against the skill's entry. The skill may have changed.
    #[error("{message}")]
    #[non_exhaustive]
    Unverified {
        /// The skill, and what differs.
        message: String,
    },
}

// The same as `Display`, because this is what `unwrap` and `fn main() -> Result<..>` print.
impl fmt::Debug for ClientError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl From<RpcError> for ClientError {
    fn from(error: RpcError) -> Self {
        Self::Protocol(error)
    }
}

fn advice(error: &RpcError) -> &'static str {
    match error.code {
        RpcError::MISSING_CAPABILITY => "; give the client a callback for that, such as `on_form`",
        RpcError::UNSUPPORTED_VERSION => "; leave `revision` unset, and the client finds one",
        _ => "",
    }
}

/// What went wrong with a connection.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
#[non_exhaustive]
pub struct ConnectionError {
    /// The cause. It has a child's exit status and the end of its stderr, or the start of a
    /// response.
    pub message: String,
    /// The HTTP status, if a response came.
    pub status: Option<u16>,
    /// Whether the request may have reached the server. If not, it is safe to repeat.
    pub may_have_run: bool,
    /// How long the server has asked the client to wait, with `Retry-After`.
    pub retry_after: Option<Duration>,
}

#[doc(hidden)]
impl ClientError {
    /// A connection error for a request that may have reached the server.
    pub fn lost(message: impl Into<String>) -> Self {
        Self::Connection(ConnectionError {
            message: message.into(),
            status: None,
            may_have_run: true,
            retry_after: None,
        })
    }

    /// Marks the request as known not to have run.
    pub fn unsent(mut self) -> Self {
        if let Self::Connection(ConnectionError { may_have_run, .. })
        | Self::Timeout { may_have_run, .. } = &mut self
        {
            *may_have_run = false;
        }
        self
    }

    /// Adds the time that the server has asked the client to wait.
    pub fn with_retry_after(mut self, wait: Option<Duration>) -> Self {
        let Some(wait) = wait else { return self };
        match &mut self {
            Self::Connection(error) => error.retry_after = Some(wait),
            Self::Protocol(error) => {
                let data = error.data.get_or_insert_with(|| Box::new(Object::new().into()));
                if let Some(data) = data.as_object_mut() {
                    let millis = u64::try_from(wait.as_millis()).unwrap_or(u64::MAX);
                    data.insert(RETRY_AFTER_MS.to_owned(), millis.into());
                }
            }
            _ => {}
        }
        self
    }

    pub fn with_status(mut self, status: u16) -> Self {
        if let Self::Connection(error) = &mut self {
            error.status = Some(status);
        }
        self
    }
}

impl ClientError {
    /// An [`Unauthorized`](Self::Unauthorized) error.
    pub fn unauthorized(message: impl Into<String>) -> Self {
        Self::Unauthorized { message: message.into() }
    }

    /// An [`InvalidInput`](Self::InvalidInput) error.
    pub fn invalid_input(message: impl Into<String>) -> Self {
        Self::InvalidInput { message: message.into() }
    }

    /// An [`InvalidResponse`](Self::InvalidResponse) error.
    pub fn invalid_response(message: impl Into<String>) -> Self {
        Self::InvalidResponse { message: message.into() }
    }

    /// Returns how long the server has asked the client to wait before it tries again, with the
    /// header `Retry-After` or with `retryAfterMs` in the `data` of its error.
    pub fn retry_after(&self) -> Option<Duration> {
        match self {
            Self::Connection(error) => error.retry_after,
            Self::Protocol(error) => {
                error.data.as_ref()?.get(RETRY_AFTER_MS)?.as_u64().map(Duration::from_millis)
            }
            _ => None,
        }
    }

    pub(super) fn timeout(after: Duration) -> Self {
        Self::Timeout { after, may_have_run: true }
    }

    /// Returns true if the request is known not to have reached a handler.
    pub(super) fn is_unsent(&self) -> bool {
        matches!(
            self,
            Self::Connection(ConnectionError { may_have_run: false, .. })
                | Self::Timeout { may_have_run: false, .. }
                | Self::InvalidInput { .. }
        )
    }

    pub(super) fn code(&self) -> Option<i64> {
        if let Self::Protocol(error) = self { Some(error.code) } else { None }
    }

    /// Returns true if the same request may succeed later.
    pub(super) fn is_transient(&self) -> bool {
        match self {
            Self::Connection(error) => {
                error.status.is_none_or(|status| matches!(status, 200..300 | 408 | 429 | 500..))
            }
            _ => self.code() == Some(RpcError::BUSY),
        }
    }

    pub(super) fn is_rate_limit(&self) -> bool {
        matches!(self.code(), Some(RpcError::RATE_LIMITED | RpcError::BUSY))
            || self.status() == Some(429)
    }

    pub(super) fn status(&self) -> Option<u16> {
        if let Self::Connection(error) = self { error.status } else { None }
    }
}

/// Decodes what a server sent. `what` names it in the error.
pub(super) fn decode<T: serde::de::DeserializeOwned>(json: &str, what: &str) -> Result<T> {
    // A tool's text can hold JSON, whose escapes were not checked when the message was parsed.
    serde_json::from_str(&replace_lone_surrogates(json)).map_err(|error| {
        ClientError::invalid_response(format!("{what} cannot be read: {}", reason(&error)))
    })
}
