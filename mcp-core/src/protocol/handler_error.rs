//! The error that handlers return.

use std::{any::Any, borrow::Cow, error::Error as StdError, fmt};

use crate::protocol::RpcError;

/// The result of a handler, in which `?` works on any error.
pub type Result<T, E = Error> = std::result::Result<T, E>;

type BoxError = Box<dyn StdError + Send + Sync>;

/// Why a handler failed. It is one of four things:
///
/// | Made from | The caller gets |
/// |---|---|
/// | [`Error::new`], a `&str` or a `String` | The message, as a tool result with `isError`. |
/// | [`Error::invalid_params`] | The message, as a refusal of the arguments. |
/// | An [`RpcError`] | That JSON-RPC error. |
/// | Any other error, through `?` | Its text on stdio. Over HTTP only a reference to its log entry, because it may hold secrets. |
///
/// An error with an [`RpcError`] among its causes counts as any other error, because that cause may
/// be another server's response. To send an `RpcError` from inside another error, use
/// [`into_std`](Self::into_std).
///
/// A custom transport hides the text of other errors as HTTP does, unless its `Transport::is_local`
/// is true. Resources and prompts have no `isError`, so their messages are sent as error -32603.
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
///
/// # Your own error type
///
/// Every `std::error::Error` already converts, so `impl From<MyError> for Error` is a conflict
/// (E0119). To choose what the caller reads, map your error in
/// [`ServerBuilder::on_error`](crate::ServerBuilder::on_error) for all handlers, or with `map_err`
/// in one. A type that does not implement `std::error::Error` can have that `From`.
///
/// # With `anyhow`
///
/// A handler can return `anyhow::Result`. **Turn on this crate's feature `anyhow`:** without it
/// only the errors under a `.context(..)` can be seen, so a bare [`RpcError`] counts as any other
/// error, and [`downcast_ref`](Self::downcast_ref) misses a bare `io::Error`. An [`RpcError`]
/// under a `.context(..)` is a cause, and so counts as any other error with the feature too.
///
/// `Error` does not implement `std::error::Error`, so `?` cannot make an `anyhow::Error` of it:
/// write `.map_err(Error::into_std)?`. With the feature, `bail!(error)` keeps its kind as well.
///
/// ```
/// use anyhow::{Context as _, bail}; // Without `as _` it hides the prelude's `Context`.
/// use mcp_core::prelude::*;
///
/// #[tool]
/// fn read_note(id: u32) -> anyhow::Result<String> {
///     match id {
///         0 => bail!(Error::new("Notes count from 1.").into_std()), // Always shown.
///         1 => bail!(RpcError::new(4001, "That note is locked.")),
///         _ => std::fs::read_to_string(format!("{id}.md")).context("reading a note"),
///     }
/// }
///
/// let error = Error::from(read_note(404).unwrap_err());
/// assert!(error.downcast_ref::<std::io::Error>().is_some());
/// ```
#[doc(alias = "McpError")]
pub struct Error(pub(crate) Kind);

pub(crate) enum Kind {
    Message(String),
    /// Bad arguments, which revisions report in different ways.
    Arguments(String),
    Rpc(RpcError),
    Foreign(BoxError),
}

impl Error {
    /// Creates an error with a message for the model, which is always shown.
    pub fn new(message: impl Into<String>) -> Self {
        Self(Kind::Message(message.into()))
    }

    /// Creates an error that says what is wrong with the arguments, which is always shown.
    ///
    /// It is reported like a failure of the server's own argument check: as error -32602, or from a
    /// tool since 2025-11-25 as a result with `isError`, so that the model can try again.
    pub fn invalid_params(message: impl Into<String>) -> Self {
        Self(Kind::Arguments(message.into()))
    }

    /// Returns the first `E` among the error that was converted with `?` and its causes.
    pub fn downcast_ref<E: StdError + 'static>(&self) -> Option<&E> {
        match &self.0 {
            Kind::Message(_) | Kind::Arguments(_) => None,
            Kind::Rpc(error) => (error as &dyn Any).downcast_ref(),
            Kind::Foreign(error) => chain(&**error).find_map(|cause| cause.downcast_ref()),
        }
    }

    /// Converts this into a `std::error::Error`, for `anyhow`, a `Box<dyn Error>` or the source of
    /// your own type. If that is converted back into an `Error`, the original message or
    /// [`RpcError`] is restored, without any context that was added in between.
    pub fn into_std(self) -> impl StdError + Send + Sync + 'static {
        Carrier(Carried(self))
    }

    #[cfg(not(feature = "anyhow"))]
    fn from_other(error: impl Into<BoxError>) -> Self {
        Self::from_boxed(error.into())
    }

    /// Unwraps an `anyhow::Error` itself, since its `Into` hides the type of the outermost error.
    #[cfg(feature = "anyhow")]
    fn from_other(error: impl Into<BoxError> + 'static) -> Self {
        let mut slot = Some(error);
        let anyhow =
            (&mut slot as &mut dyn Any).downcast_mut().and_then(Option::<anyhow::Error>::take);
        match anyhow.map(anyhow::Error::downcast) {
            Some(Ok(ours)) => ours,
            Some(Err(error)) => {
                Self::from_boxed(error.reallocate_into_boxed_dyn_error_without_backtrace())
            }
            None => Self::from_boxed(slot.expect("only an `anyhow::Error` is taken").into()),
        }
    }

    /// Keeps the kind that the author chose, if `error` is an `RpcError` or came from `into_std`.
    fn from_boxed(error: BoxError) -> Self {
        if let Some(error) = error.downcast_ref::<RpcError>() {
            return Self(Kind::Rpc(error.clone()));
        }
        let chosen = chain(&*error).find_map(|cause| match cause.downcast_ref() {
            Some(Carried(Self(Kind::Message(text)))) => Some(Kind::Message(text.clone())),
            Some(Carried(Self(Kind::Arguments(text)))) => Some(Kind::Arguments(text.clone())),
            Some(Carried(Self(Kind::Rpc(error)))) => Some(Kind::Rpc(error.clone())),
            _ => None,
        });
        Self(chosen.unwrap_or(Kind::Foreign(error)))
    }
}

impl<E: Into<BoxError> + fmt::Display + Send + Sync + 'static> From<E> for Error {
    fn from(error: E) -> Self {
        let any: &dyn Any = &error;
        if any.is::<String>() || any.is::<&str>() || any.is::<Cow<'_, str>>() {
            Self::new(error.to_string())
        } else {
            Self::from_other(error)
        }
    }
}

/// Lets a middleware or a [`Service`](crate::Service) use `?`. A message becomes error -32603. The
/// text of any other error that was converted with `?` goes only to the log, on every transport.
impl From<Error> for RpcError {
    fn from(error: Error) -> Self {
        match error.0 {
            Kind::Message(message) => Self::internal(message),
            Kind::Arguments(message) => Self::invalid_params(message),
            Kind::Rpc(error) => error,
            Kind::Foreign(error) => {
                tracing::error!(error = with_causes(&*error), "a request failed");
                Self::internal("The server met an internal error. Its log has the details.")
            }
        }
    }
}

// Plain text, because this is what `fn main() -> Result<()>` prints.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self:#}")
    }
}

/// `{:#}` adds the causes.
impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Kind::Message(message) | Kind::Arguments(message) => f.write_str(message),
            Kind::Rpc(error) => fmt::Display::fmt(error, f),
            Kind::Foreign(error) if f.alternate() => f.write_str(&with_causes(&**error)),
            Kind::Foreign(error) => fmt::Display::fmt(error, f),
        }
    }
}

/// The type behind [`Error::into_std`]. It holds the error as its source, because wrappers such as
/// `anyhow` and `#[error(transparent)]` hide the outermost type but pass on its source.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Carrier(#[source] Carried);

#[derive(Debug)]
struct Carried(Error);

impl fmt::Display for Carried {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.0, f)
    }
}

impl StdError for Carried {
    fn source(&self) -> Option<&(dyn StdError + 'static)> {
        if let Kind::Foreign(error) = &self.0.0 { Some(&**error) } else { None }
    }
}

fn chain<'a>(
    error: &'a (dyn StdError + 'static),
) -> impl Iterator<Item = &'a (dyn StdError + 'static)> {
    std::iter::successors(Some(error), |cause| (*cause).source())
}

/// Returns an error's text, followed by that of each cause which it does not already include.
pub(crate) fn with_causes(error: &(dyn StdError + 'static)) -> String {
    let mut text = error.to_string();
    for cause in chain(error).skip(1) {
        let cause = cause.to_string();
        if !text.contains(&cause) {
            text = format!("{text}: {cause}");
        }
    }
    text
}
