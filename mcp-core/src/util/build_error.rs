//! The error for a mistake that is found before any request is served.

use std::fmt;

/// The reason why a tool, a resource, a prompt or a setting was rejected.
#[derive(Clone, PartialEq, Eq, thiserror::Error)]
#[error("{item}: {cause}")]
pub struct BuildError {
    item: String,
    cause: String,
}

impl BuildError {
    /// Creates an error that displays as `item: cause`. Use it in your own
    /// [`IntoService`](crate::IntoService) or [`Service`](crate::Service).
    pub fn new(item: impl Into<String>, cause: impl Into<String>) -> Self {
        Self { item: item.into(), cause: cause.into() }
    }
}

// The same as `Display`, because this is what `fn main() -> Result<..>` prints.
impl fmt::Debug for BuildError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
