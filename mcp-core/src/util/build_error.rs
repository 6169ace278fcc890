//! The error for a mistake that is found before any request is served.

use std::fmt;

/// Why a tool, a resource, a prompt or a setting was refused.
#[derive(Clone, PartialEq, Eq, thiserror::Error)]
#[error("{item}: {cause}")]
pub struct BuildError {
    item: String,
    cause: String,
}

impl BuildError {
    /// An error that reads `item: cause`, for an [`IntoService`](crate::IntoService) or a
    /// [`Service`](crate::Service) of your own.
    #[cold]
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
