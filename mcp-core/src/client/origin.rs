//! Tells a callback which server, or whether the host's gate, is calling it.

use std::{fmt, sync::Arc};

/// Who an input request or a message comes from. The client fills it in, so no server can forge it.
///
/// Show it with each input request, apart from the server's own text. It displays as ``the server
/// `notes` ``, as `the server` outside of a host, and as `the host` for a gate.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Origin {
    pub(super) server: Option<Arc<str>>,
    pub(super) is_gate: bool,
}

impl Origin {
    /// The name that you gave the server in a [`Host`](super::Host). `None` outside of one.
    pub fn server_name(&self) -> Option<&str> {
        self.server.as_deref()
    }

    /// Returns true if the request is the host's own confirmation of an action on that server,
    /// after [`Verdict::Ask`](super::Verdict::Ask).
    pub fn is_gate(&self) -> bool {
        self.is_gate
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.server {
            _ if self.is_gate => f.write_str("the host"),
            Some(name) => write!(f, "the server `{name}`"),
            None => f.write_str("the server"),
        }
    }
}
