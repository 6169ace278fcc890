//! Changing what a running server offers, and telling its clients.

use std::{
    collections::{HashMap, HashSet},
    fmt,
    sync::{Arc, PoisonError},
};

use super::{BuildError, Inner, Router, Server, entry::Entry};
use crate::{
    Caller, Context, FromContext, Needs, Result,
    backend::{Inbox, Signal, Topic},
    jsonrpc::RpcError,
};

/// One of a server's lists.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum List {
    /// Its tools.
    Tools,
    /// Its resources and their templates. A live one also takes subscriptions.
    Resources,
    /// Its prompts.
    Prompts,
}

impl List {
    pub(super) const ALL: [Self; 3] = [Self::Tools, Self::Resources, Self::Prompts];

    pub(super) fn capability(self) -> &'static str {
        match self {
            Self::Tools => "tools",
            Self::Resources => "resources",
            Self::Prompts => "prompts",
        }
    }

    pub(super) fn topic(self) -> Topic {
        match self {
            Self::Tools => Topic::Tools,
            Self::Resources => Topic::Resources,
            Self::Prompts => Topic::Prompts,
        }
    }
}

/// Changes what a running server offers, and tells the clients that listen. Clones are cheap.
///
/// Get it from [`Server::catalog`], or as a `&Catalog` parameter. The lists that can change are
/// declared first, with [`ServerBuilder::live`](crate::ServerBuilder::live).
///
/// ```
/// use mcp_core::prelude::*;
///
/// #[tool]
/// async fn unlock(catalog: &Catalog) -> Result<&'static str> {
///     catalog.replace(Router::new().tool::<launch>())?;
///     Ok("There is a new tool.")
/// }
///
/// #[tool]
/// async fn launch() {}
///
/// let server = Server::builder("silo", "1").live([List::Tools]).tool::<unlock>().build()?;
/// assert!(!server.catalog().remove(List::Tools, "launch")?);
/// # Ok::<(), Error>(())
/// ```
///
/// No method waits. A call that has started ends with the handler that it started with.
#[derive(Clone)]
pub struct Catalog {
    pub(super) server: Server,
    pub(super) audience: Option<Caller>,
}

impl Catalog {
    /// Adds all of `items`, or none.
    ///
    /// # Errors
    ///
    /// If an item's list is not [live](super::ServerBuilder::live), its name is taken, or
    /// [`build`](super::ServerBuilder::build) would refuse it.
    pub fn add(&self, items: impl Into<Router>) -> Result<(), BuildError> {
        self.put(items.into(), false)
    }

    /// As [`add`](Self::add), but an item whose name is taken takes that place.
    ///
    /// # Errors
    ///
    /// As `add`, except for a name that is taken.
    pub fn replace(&self, items: impl Into<Router>) -> Result<(), BuildError> {
        self.put(items.into(), true)
    }

    /// Removes the tool or prompt with this name, or the resource with this address or template.
    /// Says whether there was one.
    ///
    /// # Errors
    ///
    /// If `list` is not [live](super::ServerBuilder::live).
    pub fn remove(&self, list: List, name: &str) -> Result<bool, BuildError> {
        self.check_live(list, || format!("`{name}`"))?;
        let mut shelves = self.server.0.shelves.write().unwrap_or_else(PoisonError::into_inner);
        let removed = Arc::make_mut(&mut shelves).remove(list, name);
        drop(shelves);
        Ok(removed.inspect(|_| self.list_changed(list)).is_some())
    }

    /// Tells those who have subscribed to this URI, or to an equivalent one, that its contents have
    /// changed.
    ///
    /// Clients can subscribe only to a server with `.live([List::Resources])`, or `live(resources)`
    /// on its `#[server]` block. On any other this reaches nobody, and logs a warning.
    #[doc(alias = "subscribe", alias = "notify_resource_updated")]
    pub fn resource_updated(&self, uri: impl Into<String>) {
        self.announce(List::Resources, Topic::Resource(uri.into()));
    }

    /// Tells listeners to fetch a list again. The other methods do that by themselves; call this
    /// when a [`ResourceSource`](crate::ResourceSource) or a `visible_if` would answer otherwise.
    /// For a list that is not live it reaches nobody, and logs a warning.
    pub fn list_changed(&self, list: List) {
        self.announce(list, list.topic());
    }

    /// A handle whose notices reach only `caller`. What it adds is still there for everybody.
    #[must_use]
    pub fn only_for(&self, caller: &Caller) -> Self {
        Self { server: self.server.clone(), audience: Some(caller.clone()) }
    }

    fn announce(&self, list: List, topic: Topic) {
        if let Err(error) = self.check_live(list, || "a change notice reaches nobody".to_owned()) {
            tracing::warn!("{error}");
        }
        self.server.0.announce(match &self.audience {
            Some(caller) => Signal::ChangedFor(topic, caller.key().map(String::from)),
            None => Signal::Changed(topic),
        });
    }

    fn check_live(&self, list: List, item: impl FnOnce() -> String) -> Result<(), BuildError> {
        let advice =
            || format!("the list cannot change: call `.live([List::{list:?}])` on the builder");
        self.server.0.is_live(list).then_some(()).ok_or_else(|| BuildError::new(item(), advice()))
    }

    fn put(&self, router: Router, replaces: bool) -> Result<(), BuildError> {
        router.items.iter().try_for_each(|item| self.check_live(item.list(), || item.label()))?;
        for list in &router.live {
            self.check_live(*list, || "the `live` option of a `#[server]` block".to_owned())?;
        }
        let lists: HashSet<List> = router.items.iter().map(|item| item.list()).collect();
        self.server.0.register(router, replaces, |entry| {
            let warnings = match entry {
                Entry::Tool(tool) => tool.warnings(),
                Entry::Prompt(prompt) => prompt.warnings(),
                Entry::Resource(_) | Entry::Source(_) => return,
            };
            warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
        })?;
        lists.into_iter().for_each(|list| self.list_changed(list));
        Ok(())
    }
}

impl Inner {
    /// Shelves all of `router`, or none of it. `inspect` sees each entry first.
    pub(super) fn register(
        &self,
        router: Router,
        replaces: bool,
        inspect: impl Fn(&Entry),
    ) -> Result<(), BuildError> {
        // A map like a shelf's, whose code every server has. A set would add its own.
        let (mut entries, mut labels) = (Vec::new(), HashMap::new());
        for mut item in router.into_items() {
            let label = item.label();
            if item.name_mut().is_some() && labels.insert(label.clone(), 0_u64).is_some() {
                return Err(BuildError::new(label, TWICE));
            }
            if let scopes @ [_, ..] = &item.shared_mut().scopes[..]
                && self.settings.hides_forbidden
            {
                let scopes = scopes.to_vec();
                item.shared_mut()
                    .conditions
                    .push(Arc::new(move |cx| scopes.iter().all(|scope| cx.has_scope(scope))));
            }
            entries.push((
                label,
                item.into_entry(&self.state, !self.settings.live.is_empty()).inspect(&inspect)?,
            ));
        }
        let mut shelves = self.shelves.write().unwrap_or_else(PoisonError::into_inner);
        if let Some((label, _)) = entries.iter().find(|(_, entry)| !replaces && shelves.has(entry))
        {
            return Err(BuildError::new(label, TWICE));
        }
        let mut replaced = Vec::new();
        for (_, entry) in entries {
            replaced.extend(Arc::make_mut(&mut shelves).put(entry));
        }
        // In this order: dropping a handler runs its author's code.
        drop(shelves);
        drop(replaced);
        Ok(())
    }

    pub(super) fn announce(&self, signal: Signal) {
        self.hub.get().inspect(|hub| hub.receive(&signal));
        self.backend.get().inspect(|backend| backend.announce(&signal));
    }
}

const TWICE: &str = "it is registered twice";

impl fmt::Debug for Catalog {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Catalog").field("server", &self.server).finish_non_exhaustive()
    }
}

impl FromContext for Catalog {
    async fn from_context(cx: &Context) -> Result<Self> {
        let server =
            cx.server.as_ref().ok_or_else(|| RpcError::internal("No server has this request."))?;
        Ok(server.catalog())
    }

    fn needs(needs: &mut Needs) {
        needs.catalog = true;
    }
}
