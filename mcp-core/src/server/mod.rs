//! The [`Service`] that authors build from tools, resources and prompts.
//!
//! A request passes through the server's layers, and `dispatch` hands it to the module for its
//! method. That module finds the handler in the `registry`, and has `invoke` run it.

mod builder;
mod catalog;
mod completion;
mod custom;
mod description;
mod dispatch;
pub(crate) mod elicitation;
pub(crate) mod handler;
mod invoke;
mod lists;
mod owning_server;
mod prompts;
mod registry;
mod report;
pub(crate) mod resources;
mod router;
pub(crate) mod subscriptions;
mod tasks;
mod tools;

pub use self::{
    builder::ServerBuilder,
    catalog::Catalog,
    elicitation::{Answer, Ask, Question},
    handler::*,
    report::{Amount, Log, Progress},
    router::{Router, Routes},
    tasks::Task,
};

use std::{collections::BTreeSet, fmt, sync::Arc};

use async_trait::async_trait;

use self::dispatch::Dispatcher;
use crate::{
    backend::Backend,
    protocol::{Method, Notification, Reply, Request, RpcError, model::Implementation},
    schema::Warning,
    service::{
        Context, Service,
        filter::ItemFilter,
        is_from_wrapper,
        middleware::{Layers, Middleware, Next},
        serve_wrapper,
    },
    util::BuildError,
};

/// An MCP server: a named set of tools, resources and prompts. Clones are handles to one server.
///
/// ```
/// use mcp_core::prelude::*;
///
/// /// Adds two numbers.
/// #[tool]
/// async fn add(a: f64, b: f64) -> f64 {
///     a + b
/// }
///
/// let server = Server::builder("calculator", "1.0.0").tool::<add>().build()?;
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone)]
pub struct Server {
    dispatcher: Arc<Dispatcher>,
    /// The server's layers, if it has any, with the dispatcher at their end.
    layers: Next,
}

impl Server {
    /// Starts to build a server with this name and version, which clients see.
    ///
    /// By default it offers nothing, has no time-out, and lists all of its items on one page.
    pub fn builder(name: impl Into<String>, version: impl Into<String>) -> ServerBuilder {
        ServerBuilder::new(Implementation::new(name, version))
    }

    fn new(dispatcher: Dispatcher, layers: &Layers) -> Self {
        let dispatcher = Arc::new(dispatcher);
        let inner = dispatcher.clone();
        let layers = layers.around(move |request, mut cx: Context| {
            let dispatcher = inner.clone();
            // A layer may have passed on a context of its own.
            cx.enter(dispatcher.clone());
            async move { dispatcher.dispatch(request, cx).await }
        });
        Self { dispatcher, layers }
    }

    /// Returns the problems that some host would have with the server's tools and prompts. A test
    /// can assert that there are none.
    pub fn warnings(&self) -> Vec<Warning> {
        self.dispatcher.registry.warnings()
    }

    /// Returns the handle that changes the server's lists and notifies clients.
    pub fn catalog(&self) -> Catalog {
        Catalog::of(&self.dispatcher)
    }

    /// Returns a handle to the same server that offers only the items that `filter` allows.
    pub(crate) fn filtered(&self, filter: ItemFilter) -> Self {
        Self::new(
            Dispatcher { filter, ..Dispatcher::clone(&self.dispatcher) },
            self.layers.layers(),
        )
    }

    /// Returns the tags that its items have, and those that were declared for later ones.
    pub(crate) fn tags(&self) -> BTreeSet<String> {
        let mut tags = self.dispatcher.registry.entries().all(|item| &item.tags);
        tags.extend(self.dispatcher.description.declared_tags.iter().cloned());
        tags
    }
}

#[async_trait]
impl Service for Server {
    async fn call(&self, request: Request, mut cx: Context) -> Result<Reply, RpcError> {
        if is_from_wrapper(&request, &cx) {
            return serve_wrapper(self, request, cx).await;
        }
        let Self { dispatcher, layers } = self;
        cx.enter(dispatcher.clone());
        let is_stateless = cx.revision().is_stateless();
        let reply = if request.is(Method::ReadResource) {
            Box::pin(resources::read_any_spelling(&dispatcher.registry, layers, request, cx)).await
        } else if layers.has_layers() {
            layers.clone().run(request, cx).await
        } else {
            dispatcher.dispatch(request, cx).await
        };
        if is_stateless {
            Ok(reply?.with_server_info(&dispatcher.paging.server_info))
        } else {
            reply
        }
    }

    fn layer(self, layer: impl Middleware) -> impl Service {
        Self { layers: self.layers.wrapped_in(Arc::new(layer)), ..self }
    }

    fn scopes(&self) -> Vec<String> {
        Vec::from_iter(self.dispatcher.registry.entries().all(|item| &item.scopes))
    }

    async fn notify(&self, notification: Notification, mut cx: Context) {
        cx.enter(self.dispatcher.clone());
        self.dispatcher.notify(notification, cx).await;
    }

    fn attach(&self, backend: &Backend) -> Result<(), BuildError> {
        let Dispatcher { invoker, notifier, tasks, .. } = &*self.dispatcher;
        let refuse = |cause| BuildError::new("the shared backend", cause);
        if !invoker.keys.are_shared() {
            return Err(refuse(
                "all replicas need the same MCP_STATE_KEY; `openssl rand -hex 32` makes one",
            ));
        }
        let backend = backend.for_server(self.server_name());
        notifier.attach(backend.clone()).map_err(refuse)?;
        tasks.listen_on(&backend);
        Ok(())
    }

    fn server_name(&self) -> Option<&str> {
        Some(&self.dispatcher.description.info.name)
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = &self.dispatcher.description.info.name;
        f.debug_struct("Server").field("name", name).finish_non_exhaustive()
    }
}
