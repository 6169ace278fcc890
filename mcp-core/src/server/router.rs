//! Groups of tools, resources and prompts.

use std::{fmt, sync::Arc, time::Duration};

use super::{ServerBuilder, Tool, handler::CommonSpec, registry::Item, resources::relinking};
use crate::{
    protocol::{Error, List},
    service::{Context, middleware::Middleware},
    util::{BuildError, Object},
};

/// Defines the methods that `Router` and `ServerBuilder` share. Both have a private `router()`.
macro_rules! registration_methods {
    () => {
        /// Adds a struct or function that has [`#[tool]`](crate::tool) on it.
        pub fn tool<T: crate::server::DeclaredTool>(self) -> Self {
            self.with_tool(T::tool())
        }

        /// Adds a function that has [`#[resource]`](crate::resource) on it.
        pub fn resource<R: crate::server::DeclaredResource>(self) -> Self {
            self.with_resource(R::resource())
        }

        /// Adds a function that has [`#[prompt]`](crate::prompt) on it.
        pub fn prompt<P: crate::server::DeclaredPrompt>(self) -> Self {
            self.with_prompt(P::prompt())
        }

        /// Adds a value that implements [`Tool`](crate::Tool).
        pub fn with_tool(mut self, tool: impl crate::server::Tool) -> Self {
            self.router().add_tool(Box::new(tool));
            self
        }

        /// Adds a value that implements [`Resource`](crate::Resource).
        pub fn with_resource(mut self, resource: impl crate::server::Resource) -> Self {
            let spec = Box::new(resource.spec());
            self.router().items.push(super::registry::Item::Resource(spec, Box::new(resource)));
            self
        }

        /// Adds a value that implements [`Prompt`](crate::Prompt).
        pub fn with_prompt(mut self, prompt: impl crate::server::Prompt) -> Self {
            let spec = Box::new(prompt.spec());
            self.router().items.push(super::registry::Item::Prompt(spec, Box::new(prompt)));
            self
        }

        /// Adds a [`ResourceSource`](crate::ResourceSource), which lists resources from your data.
        pub fn source(mut self, source: impl crate::server::ResourceSource) -> Self {
            let source = super::resources::SourceEntry {
                common: Default::default(),
                source: Box::new(source),
            };
            self.router().items.push(super::registry::Item::Source(Box::new(source)));
            self
        }

        /// Adds a [`ToolSource`](crate::ToolSource), which gives each caller their own tools.
        pub fn tool_source(mut self, source: impl crate::server::ToolSource) -> Self {
            let source = super::tools::ToolSourceEntry::new(Box::new(source));
            self.router().items.push(super::registry::Item::ToolSource(Box::new(source)));
            self
        }

        super::custom::extension_methods!();

        /// Adds every item of a router, or of a value with a [`#[server]`](macro@crate::server)
        /// block. The value may be in an `Arc`.
        ///
        /// Its settings still apply to its own items. Its `live` lists and its extensions become the
        /// server's, and its instructions follow the server's own. A block's name is not used.
        pub fn merge(mut self, other: impl Into<Router>) -> Self {
            self.router().absorb(other.into());
            self
        }

        /// Like [`merge`](Self::merge), but puts `prefix` and `_` before the name of each tool,
        /// resource and prompt. URIs and the names of methods are kept.
        pub fn nest(self, prefix: &str, other: impl Into<Router>) -> Self {
            self.merge(other.into().prefixed(prefix))
        }
    };
}
pub(super) use registration_methods;

/// A group of tools, resources and prompts, which a module or a crate can hand to a server.
///
/// Building the server fails if two items of one kind have the same name or URI.
///
/// ```
/// use mcp_core::prelude::*;
///
/// mod billing {
///     use mcp_core::prelude::*;
///
///     #[tool]
///     async fn refund(order: u64) -> String {
///         format!("Refunded order {order}.")
///     }
///
///     pub fn router() -> Router {
///         Router::new().tool::<refund>()
///     }
/// }
///
/// // The tool is listed as `billing_refund`.
/// Server::builder("shop", "1").nest("billing", billing::router()).build()?;
/// # Ok::<(), Error>(())
/// ```
///
/// Settings such as [`state`](Self::state), [`scope`](Self::scope) and [`layer`](Self::layer) cover
/// the whole router, whatever the order of the calls. For two scopes, merge two routers:
///
/// ```
/// use mcp_core::prelude::*;
///
/// # #[tool] async fn search() {}
/// # #[tool] async fn erase() {}
/// let reading = Router::new().scope("notes:read").tool::<search>();
/// let writing = Router::new().scope("notes:write").tool::<erase>();
/// Server::builder("notes", "1").merge(reading).merge(writing).build()?;
/// # Ok::<(), Error>(())
/// ```
#[derive(Default)]
#[must_use]
pub struct Router {
    pub(super) items: Vec<Item>,
    /// The settings that every item inherits when the router is merged or built.
    common: CommonSpec,
    pub(super) live: Vec<List>,
    pub(super) instructions: Vec<String>,
    pub(super) extensions: Object,
    /// The first mistake, for `build` to return.
    error: Option<BuildError>,
}

impl Router {
    /// Starts an empty group, to fill with [`tool`](Self::tool) and the like and then hand to
    /// [`ServerBuilder::merge`] or [`nest`](ServerBuilder::nest).
    ///
    /// By default its items need no scope, are visible to all, and have the server's time-out.
    pub fn new() -> Self {
        Self::default()
    }

    registration_methods!();

    /// Shares `value` with those of its handlers that take a [`&State<T>`](crate::State). It hides a
    /// value of that type in an outer router or in the server, so a module can be mounted twice:
    ///
    /// ```
    /// use mcp_core::prelude::*;
    ///
    /// struct Cluster(&'static str);
    ///
    /// #[tool]
    /// async fn deploy(cluster: &State<Cluster>) -> String {
    ///     format!("Deployed to {}.", cluster.0)
    /// }
    ///
    /// let ops = |name| Router::new().state(Cluster(name)).tool::<deploy>();
    /// Server::builder("ops", "1").nest("prod", ops("eu-1")).nest("staging", ops("test-1")).build()?;
    /// # Ok::<(), Error>(())
    /// ```
    pub fn state<T: Send + Sync + 'static>(mut self, value: T) -> Self {
        self.error = self.error.or(self.common.state.add(value).err());
        self
    }

    /// Rewrites the URI or URI template of each resource that the router has so far, and each link
    /// to one of them in its tools' results. A URI in a text or in structured content stays.
    ///
    /// [`nest`](Self::nest) keeps URIs, so a module that is mounted twice needs this for them.
    pub fn map_uris(mut self, rewrite: impl Fn(&str) -> String + Send + Sync + 'static) -> Self {
        let mut earlier = Vec::new();
        for item in &mut self.items {
            if let Item::Resource(spec, _) = item {
                let uri = rewrite(&spec.info.uri);
                earlier.push(std::mem::replace(&mut spec.info.uri, uri));
            }
        }
        self.layer(relinking(earlier, rewrite))
    }

    /// Shows the router's items only where `condition` holds. See
    /// [`ToolSpec::visible_if`](crate::ToolSpec::visible_if).
    pub fn visible_if(
        mut self,
        condition: impl Fn(&Context) -> bool + Send + Sync + 'static,
    ) -> Self {
        self.common.conditions.push(Arc::new(condition));
        self
    }

    /// Requires `scope` for the router's items. See [`ToolSpec::scope`](crate::ToolSpec::scope).
    pub fn scope(mut self, scope: impl Into<String>) -> Self {
        self.common.add_scope(scope.into());
        self
    }

    /// Adds a tag to the router's items. See [`Selection`](crate::Selection).
    pub fn tag(mut self, tag: impl Into<String>) -> Self {
        self.common.tags.push(tag.into());
        self
    }

    /// Declares that the router's [methods](Self::method_with) and notifications change nothing, so
    /// that they are still served under `--read-only`.
    pub fn read_only_methods(mut self) -> Self {
        self.common.has_read_only_methods = true;
        self
    }

    /// Names the router's items as a group, which [`Catalog::replace_group`] can later replace.
    ///
    /// [`Catalog::replace_group`]: crate::Catalog::replace_group
    pub fn group(mut self, name: impl Into<Arc<str>>) -> Self {
        self.common.group = Some(name.into());
        self
    }

    /// Runs one [`Middleware`] around requests for the router's items.
    pub fn layer(mut self, layer: impl Middleware) -> Self {
        self.common.layers.add(Arc::new(layer));
        self
    }

    /// Like [`ServerBuilder::on_error`], for the router's handlers. It runs before the hooks of
    /// outer routers and of the server.
    pub fn on_error(
        mut self,
        hook: impl Fn(Error, &Context) -> Error + Send + Sync + 'static,
    ) -> Self {
        self.common.on_error.push(Arc::new(hook));
        self
    }

    /// Makes its tools refuse arguments of the wrong JSON type. See [`ServerBuilder::strict`].
    pub fn strict(mut self) -> Self {
        self.common.strict = true;
        self
    }

    /// Sets a time-out for those of its handlers that have none, in place of the
    /// [server's](ServerBuilder::timeout). The time-out of an inner router takes precedence.
    pub fn timeout(mut self, time: Duration) -> Self {
        self.common.router_timeout.get_or_insert(time);
        self
    }

    /// Tells the model how to use the router's items. The text follows the server's own
    /// [instructions](ServerBuilder::instructions), which are fixed once the server is built.
    pub fn instructions(mut self, instructions: impl Into<String>) -> Self {
        self.instructions.insert(0, instructions.into());
        self
    }

    /// Declares lists that its handlers change, for the server that gets this router. See
    /// [`ServerBuilder::live`].
    pub fn live(mut self, lists: impl IntoIterator<Item = List>) -> Self {
        self.live.extend(lists);
        self
    }

    /// This is not generic, so that an author's crate does not compile it once for each tool.
    pub(super) fn add_tool(&mut self, tool: Box<dyn Tool>) {
        self.items.push(Item::Tool(Box::new((*tool).spec()), tool));
    }

    pub(super) fn absorb(&mut self, mut other: Self) {
        self.live.append(&mut other.live);
        self.instructions.append(&mut other.instructions);
        self.extensions.append(&mut other.extensions);
        match other.into_items() {
            Ok(items) => self.items.extend(items),
            Err(error) => drop(self.error.get_or_insert(error)),
        }
    }

    pub(super) fn prefixed(mut self, prefix: &str) -> Self {
        for name in self.items.iter_mut().filter_map(Item::name_mut) {
            name.insert_str(0, &format!("{prefix}_"));
        }
        // The text names the tools as their module does.
        if !self.instructions.is_empty() {
            let text = self.instructions.join("\n\n");
            self.instructions = vec![format!("For the names that start with `{prefix}_`:\n{text}")];
        }
        self
    }

    pub(super) fn into_items(mut self) -> Result<Vec<Item>, BuildError> {
        for item in &mut self.items {
            item.common_mut().inherit(&self.common);
        }
        self.error.map_or(Ok(self.items), Err)
    }

    /// Adds what the tools' extensions bring. Call it last, when the tools have their final names.
    pub(super) fn extended(mut self) -> Self {
        let common = std::mem::take(&mut self.common);
        let mut brought = Vec::new();
        for item in &mut self.items {
            item.common_mut().inherit(&common);
            if let Item::Tool(spec, _) = item {
                brought.extend(spec.run_extensions());
            }
        }
        brought.into_iter().fold(self, Self::merge)
    }

    /// Makes the router's items exist for the same callers as `item`, and in the same group.
    pub(super) fn with_access_of(mut self, item: &CommonSpec) -> Self {
        let CommonSpec { conditions, scopes, tags, group, .. } = item.clone();
        self.common.inherit(&CommonSpec { conditions, scopes, tags, group, ..Default::default() });
        self
    }

    pub(super) fn resource_uris(&self) -> Vec<String> {
        let uri = |item: &Item| match item {
            Item::Resource(spec, _) => Some(spec.info.uri.clone()),
            _ => None,
        };
        self.items.iter().filter_map(uri).collect()
    }

    fn router(&mut self) -> &mut Self {
        self
    }
}

impl fmt::Debug for Router {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.items.iter().map(|item| item.label())).finish()
    }
}

/// A type with a [`#[server]`](macro@crate::server) block.
///
/// Only that macro implements it, and it may gain hidden methods in any release.
#[diagnostic::on_unimplemented(
    message = "`{Self}` has no `#[server]` block",
    note = "put `#[server]` on the `impl` block that holds its tools"
)]
pub trait Routes: Send + Sync + Sized + 'static {
    /// Returns a router with the block's items. The `Arc` lets you go on using the value.
    fn router(self: Arc<Self>) -> Router;

    /// Returns a server builder with the block's items, name and instructions.
    fn into_builder(self) -> ServerBuilder;

    /// Returns the router without the block's options, which a builder applies to itself.
    #[doc(hidden)]
    fn __handlers(self: Arc<Self>) -> Router;
}

impl<T: Routes> From<T> for Router {
    fn from(routes: T) -> Self {
        Arc::new(routes).router()
    }
}

impl<T: Routes> From<Arc<T>> for Router {
    fn from(routes: Arc<T>) -> Self {
        routes.router()
    }
}
