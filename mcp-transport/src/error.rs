//! The error that serving returns.

use std::{fmt, io};

use mcp_core::BuildError;

/// Why a server could not start, or had to stop. A peer that disconnects is not an error.
#[derive(thiserror::Error)]
#[non_exhaustive]
pub enum ServeError {
    /// A tool, resource or prompt is invalid, so the server cannot be built.
    #[error(transparent)]
    Build(#[from] BuildError),
    /// A flag, an environment variable or a setting is wrong.
    #[error("{message}")]
    #[non_exhaustive]
    Config {
        /// Names the setting, and says what is wrong with it.
        message: String,
    },
    /// Reading or writing failed.
    #[error("the transport failed: {0}")]
    Io(#[from] io::Error),
}

impl ServeError {
    pub(crate) fn config(message: String) -> Self {
        Self::Config { message }
    }
}

// The same as `Display`, because this is what `fn main() -> Result<..>` prints.
impl fmt::Debug for ServeError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
