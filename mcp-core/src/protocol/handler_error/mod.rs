//! The error that handlers return.

mod shown;

pub use self::shown::{Recognizer, Shown};

use std::{any::Any, borrow::Cow, error::Error as StdError, fmt, ops::Deref};

use self::shown::{Choice, choice_in};
use crate::protocol::RpcError;

/// The result of a handler, in which `?` works on any error.
pub type Result<T, E = Error> = std::result::Result<T, E>;

type BoxError = Box<dyn StdError + Send + Sync>;

/// Why a handler failed. The caller gets what its origin allows:
///
/// | Made from | The caller gets |
/// |---|---|
/// | [`Error::new`], a `&str` or a `String` | The message, as a tool result with `isError`. |
/// | [`Error::invalid_params`] | The message, as a refusal of the arguments. |
/// | An [`RpcError`] | That JSON-RPC error. |
/// | Your own type, with [`#[derive(ShowError)]`](crate::ShowError) | The text of the variants that you mark. |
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
/// (E0119). To choose what the caller reads, derive [`ShowError`](crate::ShowError). For a type of
/// another crate, use [`ServerBuilder::on_error`](crate::ServerBuilder::on_error).
///
/// # With `anyhow` or `thiserror`
///
/// `?` turns an `Error` into an `anyhow::Error`, a `Box<dyn std::error::Error>`, or a `thiserror`
/// variant with `#[from]`. When the handler returns that, the message or [`RpcError`] is restored.
///
/// ```
/// use anyhow::{Context as _, bail}; // Without `as _` it hides the prelude's `Context`.
/// use mcp_core::prelude::*;
///
/// #[tool]
/// async fn read_note(ask: &Ask, id: u32) -> anyhow::Result<String> {
///     if !ask.confirm("Open the note?").await? {
///         bail!(Error::new("The user said no.")); // Always shown.
///     }
///     std::fs::read_to_string(format!("{id}.md")).context("reading a note")
/// }
/// ```
#[doc(alias = "McpError")]
pub struct Error(Carrier);

#[derive(Debug)]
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
        Self::of(Kind::Message(message.into()))
    }

    /// Creates an error that says what is wrong with the arguments, which is always shown.
    ///
    /// It is reported like a failure of the server's own argument check: as error -32602, or from a
    /// tool since 2025-11-25 as a result with `isError`, so that the model can try again.
    pub fn invalid_params(message: impl Into<String>) -> Self {
        Self::of(Kind::Arguments(message.into()))
    }

    /// Returns the first `E` among the error that was converted with `?` and its causes.
    pub fn downcast_ref<E: StdError + 'static>(&self) -> Option<&E> {
        match &self.0.0 {
            Kind::Message(_) | Kind::Arguments(_) => None,
            Kind::Rpc(error) => (error as &dyn Any).downcast_ref(),
            Kind::Foreign(error) => chain(&**error).find_map(|cause| cause.downcast_ref()),
        }
    }

    /// Converts this into a `std::error::Error`, for a `Box<dyn Error + Send + Sync>` or for
    /// `anyhow`'s `context`. If that is converted back into an `Error`, the original message or
    /// [`RpcError`] is restored, without any context that was added in between.
    pub fn into_std(self) -> impl StdError + Send + Sync + 'static {
        self.0
    }

    fn of(kind: Kind) -> Self {
        Self(Carrier(kind))
    }

    /// Returns true if the error came through `?`, so that `on_error` hooks apply to it.
    pub(crate) fn is_foreign(&self) -> bool {
        matches!(self.0.0, Kind::Foreign(_))
    }

    /// Returns what the caller is to get. A `#[show]` is applied only now, so that hooks and
    /// `downcast_ref` still find the author's type.
    pub(crate) fn into_kind(self) -> Kind {
        match self.0.0 {
            Kind::Foreign(error) => match choice_in(&*error) {
                Some(Choice::Carried(kind) | Choice::Derived(kind)) => kind,
                None => Kind::Foreign(error),
            },
            kind => kind,
        }
    }

    /// Unwraps an `anyhow::Error` itself, since its `Into` hides the type of the outermost error.
    fn from_other(error: impl Into<BoxError> + 'static) -> Self {
        let mut slot = Some(error);
        let anyhow =
            (&mut slot as &mut dyn Any).downcast_mut().and_then(Option::<anyhow::Error>::take);
        let error = match anyhow.map(anyhow::Error::downcast) {
            Some(Ok(ours)) => return ours,
            Some(Err(error)) => error.reallocate_into_boxed_dyn_error_without_backtrace(),
            None => slot.expect("only an `anyhow::Error` is taken").into(),
        };
        match choice_in(&*error) {
            Some(Choice::Carried(kind)) => Self::of(kind),
            _ => Self::of(Kind::Foreign(error)),
        }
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
        match error.into_kind() {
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

impl From<Error> for anyhow::Error {
    fn from(error: Error) -> Self {
        Self::new(error.0)
    }
}

impl From<Error> for Box<dyn StdError> {
    fn from(error: Error) -> Self {
        Box::new(error.0)
    }
}

/// Lets `thiserror` take an `Error` as a source, as it takes an `anyhow::Error`. Neither can
/// implement `std::error::Error`, because both convert from every type that does.
impl Deref for Error {
    type Target = dyn StdError + Send + Sync + 'static;

    fn deref(&self) -> &Self::Target {
        &self.0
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
        fmt::Display::fmt(&self.0.0, f)
    }
}

/// An [`Error`] as a `std::error::Error`. It holds the kind as its source, because wrappers such as
/// `anyhow` and `#[error(transparent)]` hide the outermost type but pass on its source.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Carrier(#[source] Kind);

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Message(message) | Self::Arguments(message) => f.write_str(message),
            Self::Rpc(error) => fmt::Display::fmt(error, f),
            Self::Foreign(error) if f.alternate() => f.write_str(&with_causes(&**error)),
            Self::Foreign(error) => fmt::Display::fmt(error, f),
        }
    }
}

impl StdError for Kind {
    fn source(&self) -> Option<&(dyn StdError + 'static)> {
        if let Self::Foreign(error) = self { Some(&**error) } else { None }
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
