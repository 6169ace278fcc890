//! One server of an `mcpServers` file, and how a client connects to it.

use std::sync::Arc;

use mcp_core::{
    BoxFuture, Runtime,
    client::{ClientError, Connect, Dial, Inbox, Link, ToolFilter},
};

use super::{ServersError, tools::ToolRules};
use crate::{
    TokioRuntime,
    connect::{Http, Process},
};

/// One server of an `mcpServers` file. Pass it to a client to connect.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum Entry {
    /// A server with a `command`.
    Process(Process),
    /// A server with a `url`.
    Http(Http),
    /// A server of either kind, of which the file allows only some tools.
    Restricted(Restricted),
    /// An invalid entry. Connecting to it returns this error.
    Broken(ServersError),
}

/// A server with a key such as `includeTools` or `excludeTools`.
///
/// A client of its [`Entry`] neither lists nor calls the other tools. The inner [`Process`] or
/// [`Http`] is private, since a client of that would have all tools: change it with
/// [`Entry::map_process`] or [`Entry::map_http`].
#[derive(Debug, Clone)]
pub struct Restricted {
    server: Box<Entry>,
    rules: ToolRules,
}

impl Entry {
    pub(super) fn restricted(self, rules: ToolRules) -> Self {
        if rules.is_empty() {
            return self;
        }
        Self::Restricted(Restricted { server: Box::new(self), rules })
    }

    /// Applies `change` to the entry's [`Process`], if it has one, and keeps any restriction.
    #[must_use]
    pub fn map_process(self, change: impl FnOnce(Process) -> Process) -> Self {
        match self {
            Self::Process(process) => Self::Process(change(process)),
            Self::Restricted(Restricted { server, rules }) => {
                server.map_process(change).restricted(rules)
            }
            other => other,
        }
    }

    /// Applies `change` to the entry's [`Http`], if it has one, and keeps any restriction.
    #[must_use]
    pub fn map_http(self, change: impl FnOnce(Http) -> Http) -> Self {
        match self {
            Self::Http(http) => Self::Http(change(http)),
            Self::Restricted(Restricted { server, rules }) => {
                server.map_http(change).restricted(rules)
            }
            other => other,
        }
    }
}

impl Connect for Entry {}

impl Dial for Entry {
    fn runtime(&self) -> Arc<dyn Runtime> {
        Arc::new(TokioRuntime::current())
    }

    fn dial(&self, inbox: Inbox) -> BoxFuture<'_, Result<Arc<dyn Link>, ClientError>> {
        match self {
            Self::Process(process) => process.dial(inbox),
            Self::Http(http) => http.dial(inbox),
            Self::Restricted(restricted) => restricted.server.dial(inbox),
            Self::Broken(fault) => {
                Box::pin(async { Err(ClientError::invalid_input(fault.to_string())) })
            }
        }
    }

    fn tool_filter(&self) -> Option<&dyn ToolFilter> {
        if let Self::Restricted(restricted) = self { Some(&restricted.rules) } else { None }
    }
}
