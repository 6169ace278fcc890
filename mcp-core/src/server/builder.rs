//! The builder that collects a server's handlers and settings, and checks them.

use std::{fmt, sync::Arc, time::Duration};

use super::{
    Router, Server,
    description::Description,
    dispatch::Dispatcher,
    elicitation::Keys,
    invoke::{Invoker, Policy},
    lists::Paging,
    registry::{Registry, Replacing},
    router::registration_methods,
    subscriptions::Notifier,
    tasks::TaskManager,
};
use crate::{
    protocol::{
        CacheHint, Error, List,
        model::{Icon, Implementation},
    },
    service::{
        Context, IntoService, Service, States,
        filter::ItemFilter,
        middleware::{Layers, Middleware},
    },
    util::{BuildError, distinct},
};

/// Collects what a [`Server`] offers. A transport also accepts the builder, and builds it itself.
#[must_use]
pub struct ServerBuilder {
    description: Description,
    policy: Policy,
    page_size: usize,
    hides_forbidden: bool,
    sealing_keys: Option<String>,
    state: States,
    router: Router,
    layers: Layers,
    /// The first error of [`state`](Self::state), for `build` to return.
    state_error: Option<BuildError>,
}

impl ServerBuilder {
    pub(super) fn new(info: Implementation) -> Self {
        Self {
            description: Description::new(info),
            policy: Policy::default(),
            page_size: usize::MAX,
            hides_forbidden: false,
            sealing_keys: None,
            state: States::default(),
            router: Router::new(),
            layers: Layers::default(),
            state_error: None,
        }
    }

    registration_methods!();

    fn router(&mut self) -> &mut Router {
        &mut self.router
    }

    /// Shares `value` with every handler that takes a [`&State<T>`](crate::State).
    ///
    /// State is looked up by its type. An `Arc<Db>` serves both `&State<Db>` and `&State<Arc<Db>>`.
    /// `build()` refuses two values of one type: wrap each in a struct of its own, or give each to
    /// a [router](Router::state).
    pub fn state<T: Send + Sync + 'static>(mut self, value: T) -> Self {
        self.state_error = self.state_error.or(self.state.add(value).err());
        self
    }

    /// Sets the server's display name.
    pub fn title(mut self, title: impl Into<String>) -> Self {
        self.description.info.title = Some(title.into());
        self
    }

    /// Sets the description of the server that users see.
    pub fn description(mut self, description: impl Into<String>) -> Self {
        self.description.info.description = Some(description.into());
        self
    }

    /// Sets the server's home page.
    pub fn website_url(mut self, url: impl Into<String>) -> Self {
        self.description.info.website_url = Some(url.into());
        self
    }

    /// Adds an icon: an [`Icon`], or just its URI.
    pub fn icon(mut self, icon: impl Into<Icon>) -> Self {
        self.description.info.icons.get_or_insert_default().push(icon.into());
        self
    }

    /// Tells the model how to use the server. Hosts may add this text to the system prompt.
    pub fn instructions(mut self, instructions: impl Into<String>) -> Self {
        self.description.instructions = Some(instructions.into());
        self
    }

    /// Lets clients cache the lists and the result of `server/discover`. By default these are
    /// private, and stale at once.
    pub fn cache(mut self, hint: CacheHint) -> Self {
        self.description.cache = hint;
        self
    }

    /// Splits lists into pages of `size` items, at least one. By default there is one page,
    /// because several hosts never ask for a second.
    pub fn page_size(mut self, size: usize) -> Self {
        self.page_size = size.max(1);
        self
    }

    /// Makes every tool refuse arguments of the wrong JSON type, such as `"5"` for a number.
    pub fn strict(mut self) -> Self {
        self.policy.strict = true;
        self
    }

    /// Fails any call that takes longer than `time`, unless its handler has a time-out of its own.
    /// Time spent waiting for the client's input, or running as a task, does not count.
    pub fn timeout(mut self, time: Duration) -> Self {
        self.policy.timeout = Some(time);
        self
    }

    /// Declares the lists that a [`Catalog`](crate::Catalog) will change or send notifications
    /// about.
    pub fn live(mut self, lists: impl IntoIterator<Item = List>) -> Self {
        self.router = self.router.live(lists);
        self
    }

    /// Declares tags that only later items have, from a [`Catalog`](crate::Catalog) or a
    /// [`ToolSource`](crate::ToolSource). A [`Selection`](crate::Selection) refuses unknown tags.
    pub fn declare_tags(mut self, tags: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.description.declared_tags.extend(tags.into_iter().map(Into::into));
        self
    }

    /// Runs a [`Middleware`] around every request. A later layer wraps the earlier ones.
    pub fn layer(mut self, layer: impl Middleware) -> Self {
        self.layers.add(Arc::new(layer));
        self
    }

    /// Hides each item from the callers who lack one of its scopes. For them the item does not
    /// exist, so nothing tells the client to ask for more scopes.
    pub fn hide_forbidden(mut self) -> Self {
        self.hides_forbidden = true;
        self
    }

    /// Sets the keys that seal a `requestState`, in place of the variable `MCP_STATE_KEY`.
    ///
    /// A key is 32 bytes in hex. To rotate keys, give a comma-separated list: the first key seals,
    /// and any of them opens. By default each process makes a random key, so a `requestState` is
    /// valid only in the process that sealed it.
    pub fn sealing_keys(mut self, keys: impl Into<String>) -> Self {
        self.sealing_keys = Some(keys.into());
        self
    }

    /// Sets whether callers see the text of errors that came through `?`, which may hold secrets.
    /// By default they do on stdio, and over HTTP they get a reference to the log instead.
    pub fn show_errors(mut self, show: bool) -> Self {
        self.policy.show_errors = Some(show);
        self
    }

    /// Maps each error that came through `?`, in any handler, to the one that is reported.
    /// A [middleware](crate::middleware)'s own errors are not mapped. Several hooks run in the
    /// order in which they were added, each on the result of the previous one.
    ///
    /// ```
    /// use mcp_core::prelude::*;
    ///
    /// let server = Server::builder("files", "1").on_error(|error, _cx| {
    ///     match error.downcast_ref::<std::io::Error>().map(std::io::Error::kind) {
    ///         Some(std::io::ErrorKind::NotFound) => Error::new("There is no such file."),
    ///         _ => error,
    ///     }
    /// });
    /// ```
    pub fn on_error(
        mut self,
        hook: impl Fn(Error, &Context) -> Error + Send + Sync + 'static,
    ) -> Self {
        self.policy.on_error.push(Arc::new(hook));
        self
    }

    /// Builds the server, and prepares every schema.
    ///
    /// # Errors
    ///
    /// Names the first item or setting that is wrong: a name that is invalid or taken, a schema or
    /// URI that cannot be used, state that a handler needs and the builder lacks, or a sealing key.
    pub fn build(mut self) -> Result<Server, BuildError> {
        if let Some(error) = self.state_error {
            return Err(error);
        }
        let keys = Keys::new(self.sealing_keys)?;
        self.router = self.router.extended();
        let Description { instructions, extensions, .. } = &mut self.description;
        let texts =
            distinct(instructions.take().into_iter().chain(self.router.instructions.drain(..)));
        *instructions = (!texts.is_empty()).then(|| texts.join("\n\n"));
        extensions.append(&mut self.router.extensions);
        let live = std::mem::take(&mut self.router.live);
        self.layers.register_at("the server");
        let registry = Registry::new(self.state, live, self.hides_forbidden);
        registry.insert(registry.prepare(self.router.into_items()?)?, Replacing::Nothing)?;
        registry.warn_once();

        let description = self.description.with_features_of(&registry);
        let name = &description.info.name;
        let notifier = Arc::new(Notifier::default());
        let tasks = TaskManager::new(name.clone(), notifier.clone());
        let dispatcher = Dispatcher {
            invoker: Arc::new(Invoker::new(self.policy, name.clone(), keys, tasks.clone())),
            paging: Paging::new(self.page_size, &description),
            description: Arc::new(description),
            registry: Arc::new(registry),
            notifier,
            tasks,
            filter: ItemFilter::default(),
        };
        Ok(Server::new(dispatcher, &self.layers))
    }
}

impl IntoService for ServerBuilder {
    fn into_service(self) -> Result<Arc<dyn Service>, BuildError> {
        self.build()?.into_service()
    }
}

impl fmt::Debug for ServerBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ServerBuilder").field("router", &self.router).finish_non_exhaustive()
    }
}
