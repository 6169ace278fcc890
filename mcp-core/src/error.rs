//! The error that handlers return.

use std::{any::Any, borrow::Cow, error::Error as StdError, fmt};

use crate::jsonrpc::RpcError;

/// The result of a handler, in which `?` works on any error.
pub type Result<T, E = Error> = std::result::Result<T, E>;

type BoxError = Box<dyn StdError + Send + Sync>;

/// Why a handler failed. It is one of three things:
///
/// | Made from | The caller gets |
/// |---|---|
/// | [`Error::new`], a `&str` or a `String` | The message, as a tool result with `isError`. |
/// | An [`RpcError`] | That JSON-RPC error. |
/// | Any other error, through `?` | Its text on stdio. Over HTTP only a reference to its log entry, because it may hold secrets. |
///
/// Resources and prompts have no `isError`, so their messages travel as error -32603.
/// [`ServerBuilder::on_error`](crate::ServerBuilder::on_error) maps your own error types.
///
/// ```
/// use mcp_core::prelude::*;
///
/// fn port(text: &str) -> Result<u16> {
///     match text.parse()? {
///         0 => Err(Error::new("Port 0 is reserved. Choose another.")),
///         port => Ok(port),
///     }
/// }
/// assert!(port("0").is_err());
/// ```
pub struct Error(pub(crate) Kind);

pub(crate) enum Kind {
    Message(String),
    /// Bad arguments, which revisions report in different ways.
    Arguments(String),
    Rpc(RpcError),
    Foreign(Box<dyn Foreign>),
}

/// An error kept as its own type, so that the author's hook can recognize it.
pub(crate) trait Foreign: Any + fmt::Display + Send + Sync {
    fn into_std(self: Box<Self>) -> BoxError;
}

impl<E: Into<BoxError> + fmt::Display + Send + Sync + 'static> Foreign for E {
    fn into_std(self: Box<Self>) -> BoxError {
        (*self).into()
    }
}

impl Error {
    /// A message for the model, which is always shown.
    pub fn new(message: impl Into<String>) -> Self {
        Self(Kind::Message(message.into()))
    }

    /// The error that came through `?`, if it is an `E`.
    ///
    /// An `anyhow::Error` stays one: ask for that, and then ask it.
    pub fn downcast_ref<E: 'static>(&self) -> Option<&E> {
        match &self.0 {
            Kind::Message(_) | Kind::Arguments(_) => None,
            Kind::Rpc(error) => (error as &dyn Any).downcast_ref(),
            Kind::Foreign(error) => (&**error as &dyn Any).downcast_ref(),
        }
    }
}

impl<E: Into<BoxError> + fmt::Display + Send + Sync + 'static> From<E> for Error {
    fn from(error: E) -> Self {
        let any: &dyn Any = &error;
        Self(if let Some(error) = any.downcast_ref::<RpcError>() {
            Kind::Rpc(error.clone())
        } else if any.is::<String>() || any.is::<&str>() || any.is::<Cow<'_, str>>() {
            Kind::Message(error.to_string())
        } else {
            Kind::Foreign(Box::new(error))
        })
    }
}

// The same as `Display`, because this is what `fn main() -> Result<()>` prints.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Kind::Message(message) | Kind::Arguments(message) => f.write_str(message),
            Kind::Rpc(error) => fmt::Display::fmt(error, f),
            Kind::Foreign(error) => write!(f, "{error:#}"),
        }
    }
}

/// An error's text, followed by those of its causes that it does not already repeat.
pub(crate) fn with_causes(error: Box<dyn Foreign>) -> String {
    let error = error.into_std();
    let mut text = error.to_string();
    for cause in std::iter::successors(error.source(), |cause| (*cause).source()) {
        let cause = cause.to_string();
        if !text.contains(&cause) {
            text = format!("{text}: {cause}");
        }
    }
    text
}
