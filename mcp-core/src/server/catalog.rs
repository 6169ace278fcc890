//! The handle that changes a running server's lists, and notifies its clients.

use std::{any::Any, collections::HashSet, sync::Arc};

use super::{
    Router,
    dispatch::Dispatcher,
    registry::{Entry, Item, Registry, Replacing, log_warnings},
    resources::as_template,
    subscriptions::Notifier,
};
use crate::{
    backend::{Signal, Topic},
    exchange::Caller,
    protocol::{
        List, Result, RpcError,
        model::{PromptInfo, ResourceInfo, ResourceTemplateInfo, ToolInfo},
    },
    service::{Context, FromContext, Needs},
    util::{BuildError, distinct, opaque_debug},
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
    /// The names of the extensions that the server has declared.
    extensions: Arc<[String]>,
    audience: Option<Caller>,
}

impl Catalog {
    pub(super) fn of(Dispatcher { registry, notifier, description, .. }: &Dispatcher) -> Self {
        let extensions = description.extensions.keys().cloned().collect();
        Self { registry: registry.clone(), notifier: notifier.clone(), extensions, audience: None }
    }

    /// Adds all of `items`, or none.
    ///
    /// # Errors
    ///
    /// If an item's list is not [live](super::ServerBuilder::live), its name is taken, or
    /// [`build`](super::ServerBuilder::build) would refuse it.
    pub fn add(&self, items: impl Into<Router>) -> Result<(), BuildError> {
        self.put(items.into(), Replacing::Nothing)
    }

    /// Like [`add`](Self::add), but an item replaces any item that has its name.
    ///
    /// # Errors
    ///
    /// As `add`, except for a name that is taken.
    pub fn replace(&self, items: impl Into<Router>) -> Result<(), BuildError> {
        self.put(items.into(), Replacing::Namesakes)
    }

    /// Makes `items` the whole of the group `name`, in one step: those of the group that are not
    /// among them go. Each list that the group is in, or was in, gets one notification.
    ///
    /// ```
    /// use mcp_core::{ToolSpec, prelude::*};
    ///
    /// fn load(names: &[&str]) -> Router {
    ///     let tool = |name: &&str| ToolSpec::new(*name).handle(|_, _| async { Ok("Done.") });
    ///     names.iter().map(tool).fold(Router::new(), Router::with_tool)
    /// }
    ///
    /// let scripts = load(&["backup", "clean"]).group("scripts");
    /// let catalog = Server::builder("ops", "1").live([List::Tools]).merge(scripts).build()?.catalog();
    /// catalog.replace_group("scripts", load(&["backup", "restore"]))?;
    /// assert!(catalog.tools().iter().map(|tool| &tool.name).eq(["backup", "restore"]));
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As [`add`](Self::add), except for a name that the group itself has. Also if the group is in
    /// a list that is not live. The group then stays as it was.
    pub fn replace_group(&self, name: &str, items: impl Into<Router>) -> Result<(), BuildError> {
        for list in self.registry.entries().lists_of_group(name) {
            self.check_live(list, || format!("the group `{name}`"))?;
        }
        let name = Arc::from(name);
        self.put(items.into().group(Arc::clone(&name)), Replacing::Group(&name))
    }

    /// Returns the registered tools, whoever may see them. Those of a source are not among them.
    pub fn tools(&self) -> Vec<ToolInfo> {
        self.registry.entries().tools.iter().map(|tool| tool.spec.whole_info()).collect()
    }

    /// Returns the registered resources that have a fixed URI, whoever may see them.
    pub fn resources(&self) -> Vec<ResourceInfo> {
        self.registry.entries().resources.iter().map(|it| it.spec.info.clone()).collect()
    }

    /// Returns the registered resource templates, whoever may see them.
    pub fn resource_templates(&self) -> Vec<ResourceTemplateInfo> {
        let entries = self.registry.entries();
        entries.templates.iter().map(|it| as_template(it.spec.info.clone())).collect()
    }

    /// Returns the registered prompts, whoever may see them.
    pub fn prompts(&self) -> Vec<PromptInfo> {
        self.registry.entries().prompts.iter().map(|prompt| prompt.spec.info.clone()).collect()
    }

    /// Removes the tool or prompt with this name, or the resource with this URI or URI template.
    /// Returns true if there was one.
    ///
    /// # Errors
    ///
    /// If `list` is not [live](super::ServerBuilder::live).
    pub fn remove(&self, list: List, name: &str) -> Result<bool, BuildError> {
        self.check_live(list, || format!("`{name}`"))?;
        let gone = self.registry.remove(list, name);
        distinct(gone.iter().filter_map(Entry::list))
            .into_iter()
            .for_each(|it| self.list_changed(it));
        Ok(!gone.is_empty())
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
    /// Call this when the answer of a source or a `visible_if`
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

    fn put(&self, router: Router, replacing: Replacing<'_>) -> Result<(), BuildError> {
        let router = router.extended();
        for item in &router.items {
            let fixed = || BuildError::new(item.label(), "only the builder can add an extension");
            self.check_live(item.list().ok_or_else(fixed)?, || item.label())?;
        }
        for list in &router.live {
            self.check_live(*list, || "the `live` option of a `#[server]` block".to_owned())?;
        }
        if let Some(name) = router.extensions.keys().find(|name| !self.extensions.contains(name)) {
            let cause = "a server's capabilities cannot change: declare it on the builder too";
            return Err(BuildError::new(format!("extension `{name}`"), cause));
        }
        let mut lists: HashSet<List> = router.items.iter().filter_map(Item::list).collect();
        let prepared = self.registry.prepare(router.into_items()?)?;
        log_warnings(prepared.iter().flat_map(|(_, entry)| entry.warnings()).collect());
        lists.extend(self.registry.insert(prepared, replacing)?.iter().filter_map(Entry::list));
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
