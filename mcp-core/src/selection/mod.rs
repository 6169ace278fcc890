//! Serves a part of a service's items, or a search in the place of its list of tools.
//!
//! This works on any `Service`, through its lists, and outside all of its layers.

mod filtered;
mod lists;
#[cfg(feature = "tool-search")]
mod ranking;
#[cfg(feature = "tool-search")]
mod search;
mod skills;

use std::{any::Any, collections::BTreeSet, sync::Arc, time::Duration};

use self::{filtered::Filtered, lists::Lists};
use crate::{
    protocol::{Params, Revision, RpcError},
    server::Server,
    service::{Context, IntoService, Service, filter::ItemFilter},
    util::{BuildError, Runtime, excerpt, join, unless},
};

/// How long start-up waits for the lists that have the tags. A host gives its servers 10 s.
const TIME_TO_LIST: Duration = Duration::from_secs(12);

/// Chooses what a server or a proxy offers, so that a large catalog fits a model's context.
///
/// `mcp_transport::run` has these settings as methods, and as the flags `--tags`, `--read-only` and
/// `--tool-search`. Use this type where you serve in another way, such as in axum or in a test.
///
/// ```
/// use mcp_core::{Selection, prelude::*};
///
/// #[tool(read_only, tag = "issues")]
/// async fn list_issues() {}
///
/// #[tool(tag = "issues")]
/// async fn close_issue() {}
///
/// let server = Server::builder("tracker", "1").tool::<list_issues>().tool::<close_issue>();
/// let only_list_issues = Selection::new().tags(["issues"]).read_only().apply(server)?;
/// # Ok::<(), Error>(())
/// ```
///
/// A [`Server`] leaves items out itself. Any other service is judged by its lists: its layers see a
/// list request before each call, read or prompt, and what it does not list is refused.
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct Selection {
    tags: Option<Vec<String>>,
    only_reading: bool,
    #[cfg(feature = "tool-search")]
    searches: bool,
    #[cfg(feature = "tool-search")]
    pinned: Vec<String>,
}

impl Selection {
    /// Creates a selection of everything.
    pub fn new() -> Self {
        Self::default()
    }

    /// Serves only the tools, resources and prompts that have one of `tags`.
    ///
    /// Behind a proxy, an item has the tags that a Tenon or FastMCP server puts into its `_meta`.
    /// Behind a host's proxy, the name of its server is a tag too.
    pub fn tags(mut self, tags: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.tags = Some(tags.into_iter().map(Into::into).collect());
        self
    }

    /// Serves only the tools that are marked read-only. The others are neither listed nor callable.
    /// Nor are an extension's methods, unless its router has
    /// [`read_only_methods`](crate::Router::read_only_methods). A proxy has to trust its servers'
    /// annotations.
    pub fn read_only(mut self) -> Self {
        self.only_reading = true;
        self
    }

    /// If `is_on`, lists three tools in the place of all that are not pinned:
    ///
    /// | Tool | Does |
    /// |---|---|
    /// | `search_tools {query}` | Returns the five best tools with their schemas, by BM25 over names, descriptions and tags |
    /// | `call_read_only_tool {name, arguments}` | Calls a read-only tool. A host can allow it without asking. |
    /// | `call_tool {name, arguments}` | Calls any tool. It is left out under [`read_only`](Self::read_only). |
    ///
    /// The service and its layers see a search as a `tools/list`, and a call as one of the tool
    /// itself. So a caller finds only what they would see in the list.
    #[cfg(feature = "tool-search")]
    pub fn tool_search(mut self, is_on: bool) -> Self {
        self.searches = is_on;
        self
    }

    /// Keeps the tool `name` in the list beside the search tools, as `#[tool(pinned)]` does.
    #[cfg(feature = "tool-search")]
    pub fn pin(mut self, name: impl Into<String>) -> Self {
        self.pinned.push(name.into());
        self
    }

    /// Builds `server`, and returns the service that offers this selection of it.
    ///
    /// # Errors
    ///
    /// If `server` cannot be built, the list of tags is empty, or a [`Server`] has no item with one
    /// of the tags. For another service, [`check_tags`](Self::check_tags) finds that.
    pub fn apply(&self, server: impl IntoService) -> Result<Arc<dyn Service>, BuildError> {
        let service = server.into_service()?;
        if self.tags.as_ref().is_some_and(Vec::is_empty) {
            return Err(BuildError::new(
                "the list of tags",
                "it is empty, so nothing would be served",
            ));
        }
        if let Some(server) = as_server(&*service).filter(|_| self.tags.is_some()) {
            self.refuse_unknown(&server.tags())?;
        }
        let tags = self.tags.clone().unwrap_or_default();
        let filter = ItemFilter { tags, only_reading: self.only_reading, only_for_model: false };
        #[cfg(feature = "tool-search")]
        if self.searches {
            return Ok(Arc::new(search::ToolSearch::new(service, filter, self.pinned.clone())));
        }
        Ok(filtered(service, filter))
    }

    /// Fetches the lists of a service that is not a [`Server`], such as a proxy, to see whether it
    /// has the tags. If they cannot be fetched within 12 s, that is only logged.
    ///
    /// # Errors
    ///
    /// If no item has one of the tags. The error lists those that there are.
    pub async fn check_tags(
        &self,
        service: &dyn Service,
        runtime: impl Runtime,
    ) -> Result<(), BuildError> {
        if self.tags.is_none() || as_server(service).is_some() {
            return Ok(());
        }
        let cx = Context::local(Revision::LATEST, runtime);
        let lists = Lists::for_lookup(service, &Params::default(), &cx);
        let listed = unless(lists.tags(), cx.runtime().sleep(TIME_TO_LIST)).await;
        #[cfg_attr(not(feature = "client"), expect(unused_mut))]
        let mut known =
            match listed.unwrap_or_else(|()| Err(RpcError::internal("no lists in time"))) {
                Ok(known) => known,
                Err(error) => {
                    tracing::warn!(error = error.message, "cannot check the tags");
                    return Ok(());
                }
            };
        #[cfg(feature = "client")]
        if let Some(host) = host_behind(service) {
            known.extend(host.servers().map(|(name, _)| name.to_owned()));
            let is_up = |client: &crate::client::Client| {
                matches!(client.state(), crate::client::ClientState::Ready)
            };
            // The tag may be that of a server which is down, and which must not stop the others.
            if let Some((server, _)) = host.servers().find(|(_, client)| !is_up(client))
                && let Err(error) = self.refuse_unknown(&known)
            {
                tracing::warn!(%error, server, "a server is down, and may have this tag");
                return Ok(());
            }
        }
        self.refuse_unknown(&known)
    }

    fn refuse_unknown(&self, known: &BTreeSet<String>) -> Result<(), BuildError> {
        let Some(unknown) = self.tags.iter().flatten().find(|tag| !known.contains(*tag)) else {
            return Ok(());
        };
        let cause = match join(known.iter().map(|tag| format!("`{}`", excerpt(tag))), "and") {
            known if known.is_empty() => "it is unknown, and no item has any tag".to_owned(),
            known => format!("it is unknown; the tags are {known}"),
        };
        Err(BuildError::new(format!("the tag `{unknown}`"), cause))
    }
}

fn as_server(service: &dyn Service) -> Option<&Server> {
    (service as &dyn Any).downcast_ref()
}

#[cfg(feature = "client")]
fn host_behind(service: &dyn Service) -> Option<&crate::client::Host> {
    let innermost = std::iter::successors(Some(service), |service| service.inner()).last()?;
    (innermost as &dyn Any).downcast_ref::<crate::client::Proxy>()?.host()
}

/// Returns a service that offers only the items of `service` that `filter` allows.
fn filtered(service: Arc<dyn Service>, filter: ItemFilter) -> Arc<dyn Service> {
    match as_server(&*service) {
        _ if filter == ItemFilter::default() => service,
        Some(server) => Arc::new(server.filtered(filter)),
        None => Arc::new(Filtered { service, filter }),
    }
}
