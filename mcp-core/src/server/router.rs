//! Groups of tools, resources and prompts.

use std::{fmt, sync::Arc, time::Duration};

use super::{
    ServerBuilder, Tool,
    handler::{CommonSpec, Condition},
    registry::Item,
};
use crate::{
    protocol::List,
    service::{Context, middleware::Middleware},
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

        /// Adds every item of a router, or of a value with a [`#[server]`](macro@crate::server)
        /// block. The value may be in an `Arc`.
        ///
        /// The block's `strict` and `timeout` still apply to its own handlers, and its `live` lists
        /// become the server's. Its name and instructions are not used.
        pub fn merge(mut self, other: impl Into<Router>) -> Self {
            let other: Router = other.into();
            self.router().live.extend(&other.live);
            self.router().items.extend(other.into_items());
            self
        }

        /// Like [`merge`](Self::merge), but puts `prefix` and `_` before each name. URIs are kept.
        pub fn nest(self, prefix: &str, other: impl Into<Router>) -> Self {
            let mut other = other.into();
            for name in other.items.iter_mut().filter_map(|item| item.name_mut()) {
                name.insert_str(0, &format!("{prefix}_"));
            }
            self.merge(other)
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
/// [`scope`](Self::scope), [`visible_if`](Self::visible_if) and [`layer`](Self::layer) cover the
/// whole router, whatever the order of the calls. For two scopes, merge two routers:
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
    /// Router-wide settings, applied to every item when the router is merged or built.
    modifiers: Vec<Modifier>,
    pub(super) live: Vec<List>,
}

type Modifier = Box<dyn Fn(&mut CommonSpec) + Send + Sync>;

impl Router {
    /// Starts an empty group, to fill with [`tool`](Self::tool) and the like and then hand to
    /// [`ServerBuilder::merge`] or [`nest`](ServerBuilder::nest).
    ///
    /// By default its items need no scope, are visible to all, and have the server's time-out.
    pub fn new() -> Self {
        Self::default()
    }

    registration_methods!();

    /// Shows the router's items, including those added later, only where `condition` holds. See
    /// [`ToolSpec::visible_if`](crate::ToolSpec::visible_if).
    pub fn visible_if(self, condition: impl Fn(&Context) -> bool + Send + Sync + 'static) -> Self {
        let condition: Condition = Arc::new(condition);
        self.modify_items(move |item| item.conditions.push(condition.clone()))
    }

    /// Requires `scope` for the router's items, including those added later. See
    /// [`ToolSpec::scope`](crate::ToolSpec::scope).
    pub fn scope(self, scope: impl Into<String>) -> Self {
        let scope = scope.into();
        self.modify_items(move |item| item.add_scope(scope.clone()))
    }

    /// Runs one [`Middleware`] around requests for the router's items, including those added later.
    pub fn layer(self, layer: impl Middleware) -> Self {
        let layer = Arc::new(layer);
        self.modify_items(move |item| item.layers.add(layer.clone()))
    }

    /// Makes its tools refuse arguments of the wrong JSON type. See [`ServerBuilder::strict`].
    pub fn strict(self) -> Self {
        self.modify_items(|item| item.strict = true)
    }

    /// Sets a time-out for those of its handlers that have none, in place of the
    /// [server's](ServerBuilder::timeout). The time-out of an inner router takes precedence.
    pub fn timeout(self, time: Duration) -> Self {
        self.modify_items(move |item| item.router_timeout = item.router_timeout.or(Some(time)))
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

    fn modify_items(mut self, modify: impl Fn(&mut CommonSpec) + Send + Sync + 'static) -> Self {
        self.modifiers.push(Box::new(modify));
        self
    }

    pub(super) fn into_items(mut self) -> Vec<Item> {
        for item in &mut self.items {
            self.modifiers.iter().for_each(|modify| modify(item.common_mut()));
        }
        self.items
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
