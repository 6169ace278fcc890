//! One server of a file, as a way to reach it.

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

/// One server of a file.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum Entry {
    /// It has a `command`.
    Process(Process),
    /// It has a `url`.
    Http(Http),
    /// It has one of the two, and the file allows only some of its tools.
    Restricted(Restricted),
    /// Its entry has a fault, which is what connecting to it gives.
    Broken(ServersError),
}

/// A server with a key such as `includeTools` or `excludeTools`.
///
/// A client of its [`Entry`] neither lists nor calls the other tools. It does not give its
/// [`Process`] or [`Http`] away, since those would have all tools: change them with
/// [`Entry::map_process`] and [`Entry::map_http`].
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

    /// Changes its [`Process`], if it has one, and keeps any restriction.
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

    /// Changes its [`Http`], if it has one, and keeps any restriction.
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
