//! The handle that changes a running server's lists, and notifies its clients.

use std::{any::Any, collections::HashSet, sync::Arc};

use super::{
    Router,
    dispatch::Dispatcher,
    registry::{OnClash, Registry, log_warnings},
    subscriptions::Notifier,
};
use crate::{
    backend::{Signal, Topic},
    exchange::Caller,
    protocol::{List, Result, RpcError},
    service::{Context, FromContext, Needs},
    util::{BuildError, opaque_debug},
};

/// Changes what a running server offers, and notifies the listening clients. Clones are cheap.
///
/// Get it from [`Server::catalog`](crate::Server::catalog), or as a `&Catalog` parameter. First
/// declare the lists that can change, with [`ServerBuilder::live`](crate::ServerBuilder::live).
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
/// None of its methods waits. A running call keeps its handler, even if that is replaced or
/// removed.
#[derive(Clone)]
pub struct Catalog {
    registry: Arc<Registry>,
    notifier: Arc<Notifier>,
    audience: Option<Caller>,
}

impl Catalog {
    pub(super) fn of(Dispatcher { registry, notifier, .. }: &Dispatcher) -> Self {
        Self { registry: registry.clone(), notifier: notifier.clone(), audience: None }
    }

    /// Adds all of `items`, or none.
    ///
    /// # Errors
    ///
    /// If an item's list is not [live](super::ServerBuilder::live), its name is taken, or
    /// [`build`](super::ServerBuilder::build) would refuse it.
    pub fn add(&self, items: impl Into<Router>) -> Result<(), BuildError> {
        self.put(items.into(), OnClash::Refuse)
    }

    /// Like [`add`](Self::add), but an item replaces any item that has its name.
    ///
    /// # Errors
    ///
    /// As `add`, except for a name that is taken.
    pub fn replace(&self, items: impl Into<Router>) -> Result<(), BuildError> {
        self.put(items.into(), OnClash::Replace)
    }

    /// Removes the tool or prompt with this name, or the resource with this URI or URI template.
    /// Returns true if there was one.
    ///
    /// # Errors
    ///
    /// If `list` is not [live](super::ServerBuilder::live).
    pub fn remove(&self, list: List, name: &str) -> Result<bool, BuildError> {
        self.check_live(list, || format!("`{name}`"))?;
        Ok(self.registry.remove(list, name).inspect(|_| self.list_changed(list)).is_some())
    }

    /// Notifies the subscribers of this URI, or of an equivalent one, that its contents changed.
    ///
    /// Clients can subscribe only to a server with `.live([List::Resources])`, or `live(resources)`
    /// on its `#[server]` block. On any other server this notifies nobody, and logs a warning.
    #[doc(alias = "subscribe", alias = "notify_resource_updated")]
    pub fn resource_updated(&self, uri: impl Into<String>) {
        self.announce(List::Resources, Topic::Resource(uri.into()));
    }

    /// Tells listeners to fetch a list again. The methods that change a list do that themselves.
    /// Call this when the answer of a [`ResourceSource`](crate::ResourceSource) or a `visible_if`
    /// changes. For a list that is not live, this notifies nobody and logs a warning.
    pub fn list_changed(&self, list: List) {
        self.announce(list, list.into());
    }

    /// Returns a handle that notifies only `caller`. The items that it adds still exist for all.
    #[must_use]
    pub fn only_for(&self, caller: &Caller) -> Self {
        Self { audience: Some(caller.clone()), ..self.clone() }
    }

    fn announce(&self, list: List, topic: Topic) {
        if let Err(error) =
            self.check_live(list, || "a change notification reaches nobody".to_owned())
        {
            tracing::warn!("{error}");
        }
        self.notifier.announce(match &self.audience {
            Some(caller) => Signal::ChangedFor(topic, caller.key().map(String::from)),
            None => Signal::Changed(topic),
        });
    }

    fn check_live(&self, list: List, item: impl FnOnce() -> String) -> Result<(), BuildError> {
        let advice =
            || format!("the list cannot change: call `.live([List::{list:?}])` on the builder");
        self.registry.is_live(list).then_some(()).ok_or_else(|| BuildError::new(item(), advice()))
    }

    fn put(&self, router: Router, on_clash: OnClash) -> Result<(), BuildError> {
        router.items.iter().try_for_each(|item| self.check_live(item.list(), || item.label()))?;
        for list in &router.live {
            self.check_live(*list, || "the `live` option of a `#[server]` block".to_owned())?;
        }
        let lists: HashSet<List> = router.items.iter().map(|item| item.list()).collect();
        let prepared = self.registry.prepare(router.into_items())?;
        log_warnings(prepared.iter().flat_map(|(_, entry)| entry.warnings()).collect());
        self.registry.insert(prepared, on_clash)?;
        lists.into_iter().for_each(|list| self.list_changed(list));
        Ok(())
    }
}

opaque_debug!(Catalog);

impl FromContext for Catalog {
    async fn from_context(cx: &Context) -> Result<Self> {
        let server = cx.server.as_deref().and_then(|server| (server as &dyn Any).downcast_ref());
        Ok(server.map(Self::of).ok_or_else(|| RpcError::internal("No server has this request."))?)
    }

    fn needs(needs: &mut Needs) {
        needs.catalog = true;
    }
}
