//! The [`Service`] that authors build from tools, resources and prompts.

mod builder;
mod calls;
mod catalog;
mod complete;
mod custom;
mod dispatch;
mod entry;
mod failure;
mod layer_view;
mod lists;
mod methods;
mod notices;
mod outer_layers;
mod prompts;
mod resources;
mod rounds;
mod router;
mod shelf;
mod sources;
mod spellings;
mod tasks;
mod template;
mod tools;

pub use self::{
    builder::{BuildError, ServerBuilder},
    catalog::{Catalog, List},
    lists::CacheHint,
    router::{Router, Routes},
    tasks::Task,
};
pub(crate) use self::{
    methods::built_in,
    rounds::{ROUNDS, Rounds},
};

use std::{
    fmt,
    sync::{Arc, Once, OnceLock, PoisonError, RwLock},
    time::Duration,
};

use async_trait::async_trait;

use self::{
    custom::Custom, dispatch::Table, methods::Offers, outer_layers::OuterLayers, shelf::Shelves,
    tasks::Tasks,
};
use crate::{
    Context, Error, RawJson, Reply, Service, Warning,
    ask::Keys,
    backend::Backend,
    context::Values,
    jsonrpc::{Notification, Request, RpcError},
    live::Hub,
    middleware::{Layers, Middleware, Next},
    model::Implementation,
};

/// An MCP server: tools, resources and prompts with a name. Clones share everything.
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
pub struct Server(Arc<Inner>);

struct Inner {
    settings: Settings,
    state: Values,
    /// The server's name as the stateless revision puts it into every result.
    signature: Arc<RawJson>,
    offers: Offers,
    methods: Table,
    /// Readers take a snapshot, so no lock is held while an author's `visible_if` runs.
    shelves: RwLock<Arc<Shelves>>,
    keys: Keys,
    /// Made for the first listener or task.
    hub: OnceLock<Arc<Hub>>,
    tasks: Arc<Tasks>,
    /// A shared one, or else this process's own from the first time that a task needs it.
    backend: OnceLock<Backend>,
    warned: Once,
    /// Its own middleware, if it has any.
    layered: Option<Next>,
}

type ErrorHook = Box<dyn Fn(Error, &Context) -> Error + Send + Sync>;

struct Settings {
    info: Implementation,
    instructions: Option<String>,
    cache: CacheHint,
    page_size: usize,
    strict: bool,
    timeout: Option<Duration>,
    live: Vec<List>,
    show_errors: Option<bool>,
    hides_forbidden: bool,
    on_error: Vec<ErrorHook>,
    custom: Custom,
}

impl Server {
    /// Starts to build a server with this name and version.
    pub fn builder(name: impl Into<String>, version: impl Into<String>) -> ServerBuilder {
        ServerBuilder::new(Implementation::new(name, version))
    }

    /// What its tools and prompts have that breaks some host. A test can assert that it is empty.
    pub fn warnings(&self) -> Vec<Warning> {
        self.0.warnings()
    }

    /// The handle that changes its lists and tells clients.
    pub fn catalog(&self) -> Catalog {
        Catalog { server: self.clone(), audience: None }
    }

    /// It takes the server from the context, because holding one would make a cycle.
    fn inside(layers: &Layers) -> Next {
        layers.around(|request, cx: Context| async move {
            let lost = || RpcError::internal("A middleware passed on a context of its own.");
            cx.server.clone().ok_or_else(lost)?.0.answer(request, cx).await
        })
    }

    /// Answers `request` inside `layers`, which end in this server.
    async fn serve(
        &self,
        layers: Option<&Next>,
        request: Request,
        mut cx: Context,
    ) -> Result<Reply, RpcError> {
        cx.server = Some(self.clone());
        let is_signed = cx.revision().is_stateless();
        let reply = match layers {
            _ if request.method == "resources/read" => {
                Box::pin(self.read_any_spelling(layers, request, cx)).await
            }
            Some(layers) => layers.clone().run(request, cx).await,
            None => self.0.answer(request, cx).await,
        };
        if is_signed { Ok(reply?.signed(&self.0.signature)) } else { reply }
    }

    async fn through_layers(
        &self,
        layers: Option<&Next>,
        request: Request,
        cx: Context,
    ) -> Result<Reply, RpcError> {
        match layers {
            Some(layers) => layers.clone().run(request, cx).await,
            None => self.0.answer(request, cx).await,
        }
    }

    pub(crate) fn state(&self) -> &Values {
        &self.0.state
    }
}

#[async_trait]
impl Service for Server {
    async fn call(&self, request: Request, cx: Context) -> Result<Reply, RpcError> {
        self.serve(self.0.layered.as_ref(), request, cx).await
    }

    fn layer(self, layer: impl Middleware) -> impl Service {
        OuterLayers::new(self, layer)
    }

    fn scopes(&self) -> Vec<String> {
        self.0.shelves().scopes()
    }

    async fn notify(&self, Notification { method, params }: Notification, mut cx: Context) {
        cx.server = Some(self.clone());
        if let Some(handler) = self.0.settings.custom.notifications.get(&*method)
            && let Err(error) = self.0.run_other(handler(params, cx.clone()), &cx).await
        {
            tracing::warn!(
                method = &*method,
                error = error.message,
                "a notification's handler failed"
            );
        }
    }

    fn attach(&self, backend: &Backend) -> Result<(), BuildError> {
        let refuse = |cause| BuildError::new("the shared backend", cause);
        if !self.0.keys.are_shared() {
            return Err(refuse(
                "all replicas need the same MCP_STATE_KEY; `openssl rand -hex 32` makes one",
            ));
        }
        if self.0.hub.get().is_some() {
            return Err(refuse("the server already has a listener or a task, which it would miss"));
        }
        let backend = backend.for_server(self.server_name());
        self.0.backend.set(backend.clone()).map_err(|_| refuse("the server already has one"))?;
        backend.listen(Arc::<Tasks>::downgrade(&self.0.tasks));
        Ok(())
    }

    fn server_name(&self) -> Option<&str> {
        Some(&self.0.settings.info.name)
    }
}

impl Inner {
    fn shelves(&self) -> Arc<Shelves> {
        self.shelves.read().unwrap_or_else(PoisonError::into_inner).clone()
    }

    fn warnings(&self) -> Vec<Warning> {
        let shelves = self.shelves();
        let of_tools = shelves.tools.iter().flat_map(|tool| tool.warnings());
        of_tools.chain(shelves.prompts.iter().flat_map(|prompt| prompt.warnings())).collect()
    }

    /// Logs the warnings once somebody listens: a server is often built before logging starts.
    fn warn_once(&self) {
        if tracing::enabled!(tracing::Level::WARN) {
            self.warned.call_once(|| {
                self.warnings().iter().for_each(|warning| tracing::warn!("{warning}"))
            });
        }
    }

    async fn answer(
        self: &Arc<Self>,
        mut request: Request,
        cx: Context,
    ) -> Result<Reply, RpcError> {
        if request.method == "tools/call" && self.serves(&request.method, cx.revision()) {
            return self.call_tool(&mut request, &cx).await;
        }
        self.dispatch(request, cx).await
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Server").field("name", &self.0.settings.info.name).finish_non_exhaustive()
    }
}
