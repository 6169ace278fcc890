//! Code that runs around requests, on every transport.
//!
//! A [`Middleware`] can read and change a request and its reply, refuse it, and hand values to
//! handlers through [`Context::insert`]. Any `async fn` with its signature is one:
//!
//! ```
//! use mcp_core::{Reply, jsonrpc::{Request, RpcError}, middleware::{Next, ResultLimit}, prelude::*};
//!
//! async fn not_on_fridays(request: Request, cx: Context, next: Next) -> Result<Reply, RpcError> {
//!     if cx.meta::<String>("example.com/day").is_some_and(|day| day == "Friday") {
//!         return Err(RpcError::new(4001, "Not on a Friday."));
//!     }
//!     next.run(request, cx).await
//! }
//!
//! #[tool(layer = not_on_fridays)]
//! async fn deploy() {}
//!
//! Server::builder("ops", "1").tool::<deploy>().layer(ResultLimit::bytes(100_000)).build()?;
//! # Ok::<(), Error>(())
//! ```
//!
//! | Added with | It sees |
//! |---|---|
//! | [`ServerBuilder::layer`](crate::ServerBuilder::layer), or [`Service::layer`] on any service | Every request |
//! | [`Router::layer`](crate::Router::layer) | Calls, reads, prompts, completions and custom methods for all of the router's items, even those added after the layer |
//! | `#[tool(layer = …)]`, [`ToolSpec::layer`](crate::ToolSpec::layer) and the like | The same for one item |
//!
//! A layer that is added later is further out. The layer of a router or an item runs once the item
//! has been found and its scopes checked, so it cannot choose another item. Each round of input
//! requests to a stateless client is a separate request. If a call becomes a task, the layer sees
//! the task as the reply.
//!
//! A layer of a server sees the arguments as the handler will get them: converted, with aliases
//! resolved and defaults filled in. It sees a URI as the server spells it.
//!
//! # A closure, and a type
//!
//! A closure needs the types of its parameters. A layer that holds state implements the trait, and
//! an `Arc` of one is a layer too.
//!
//! ```
//! use std::sync::{Arc, atomic::{AtomicUsize, Ordering}};
//!
//! use mcp_core::{Reply, async_trait, jsonrpc::{Request, RpcError}, middleware::{Middleware, Next}, prelude::*};
//!
//! struct Region(&'static str);
//!
//! let in_europe = |request: Request, mut cx: Context, next: Next| {
//!     cx.insert(Region("eu"));
//!     next.run(request, cx)
//! };
//!
//! #[tool]
//! async fn region(cx: &Context) -> Result<&'static str> {
//!     Ok(cx.get::<Region>().ok_or("No region.")?.0)
//! }
//!
//! #[derive(Default)]
//! struct CountWrites(AtomicUsize);
//!
//! #[async_trait]
//! impl Middleware for CountWrites {
//!     async fn call(&self, request: Request, cx: Context, next: Next) -> Result<Reply, RpcError> {
//!         if request.method == "tools/call" {
//!             let tool = cx.tool_info(&request.params.require::<String>("name")?);
//!             if tool.and_then(|tool| tool.annotations?.read_only_hint) != Some(true) {
//!                 self.0.fetch_add(1, Ordering::Relaxed);
//!             }
//!         }
//!         next.run(request, cx).await
//!     }
//! }
//!
//! let writes = Arc::new(CountWrites::default());
//! Server::builder("shop", "1").tool::<region>().layer(in_europe).layer(writes.clone()).build()?;
//! # Ok::<(), Error>(())
//! ```
//!
//! # What a layer does not see
//!
//! - A task's result is not in the reply to its call. To change or redact a tool's result, use
//!   [`Next::map_tool_result`], which covers tasks.
//! - Progress and log messages go straight to the client, and so does a task's status message.
//! - A tool that a layer takes out of a list can still be called. Hide it with
//!   [`ToolSpec::visible_if`](crate::ToolSpec::visible_if).
//! - A cancellation, or a panic further in, drops the layer's future, so the code after
//!   `next.run(..).await` does not run. Clean up in a `Drop`.
//! - Around any service but a [`Server`](crate::Server), such as a proxy, a layer sees the request as
//!   it was sent. There is no [`State`](crate::State) and no [`Context::tool_info`].

mod concurrency;
mod payloads;
#[cfg(feature = "rate-limit")]
mod rate;
mod result_size;
mod tool_result;
mod view;

#[cfg(feature = "rate-limit")]
pub use self::rate::RateLimit;
pub use self::{concurrency::ConcurrencyLimit, payloads::PayloadLog, result_size::ResultLimit};
pub(crate) use self::{concurrency::ConcurrencyPermit, tool_result::ResultChanges};

use std::sync::Arc;

use async_trait::async_trait;

use crate::{
    protocol::{Method, Reply, Request, RpcError},
    service::{Context, Service, filter::Indirect, is_from_wrapper, serve_wrapper},
    util::{BoxFuture, opaque_debug},
};

/// Code that runs around a request. See the [module](self).
#[async_trait]
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a middleware",
    note = "write `async fn name(request: Request, cx: Context, next: Next) -> Result<Reply, RpcError>`, or implement `Middleware`"
)]
pub trait Middleware: Send + Sync + 'static {
    /// Answers `request`, usually with the result of [`Next::run`].
    async fn call(&self, request: Request, cx: Context, next: Next) -> Result<Reply, RpcError>;

    /// Tells the layer where it is registered, in words that are the same in every replica.
    #[doc(hidden)]
    fn registered_at(&self, _place: &str) {}
}

#[async_trait]
impl<M, F> Middleware for M
where
    M: Fn(Request, Context, Next) -> F + Send + Sync + 'static,
    F: Future<Output = Result<Reply, RpcError>> + Send,
{
    async fn call(&self, request: Request, cx: Context, next: Next) -> Result<Reply, RpcError> {
        self(request, cx, next).await
    }
}

#[async_trait]
#[diagnostic::do_not_recommend]
impl<M: Middleware + ?Sized> Middleware for Arc<M> {
    async fn call(&self, request: Request, cx: Context, next: Next) -> Result<Reply, RpcError> {
        M::call(self, request, cx, next).await
    }

    fn registered_at(&self, place: &str) {
        M::registered_at(self, place);
    }
}

/// The remaining layers and the service behind a [`Middleware`]. Clone it to run a request again.
#[derive(Clone)]
pub struct Next {
    layers: Layers,
    remaining: usize,
    end: Arc<End>,
}

type End = dyn Fn(Request, Context) -> BoxFuture<'static, Result<Reply, RpcError>> + Send + Sync;

impl Next {
    /// Passes a request to the next layer, or to the service after the last layer.
    pub fn run(
        self,
        mut request: Request,
        mut cx: Context,
    ) -> BoxFuture<'static, Result<Reply, RpcError>> {
        view::take_from_layer(&mut request, &mut cx);
        let Some(remaining) = self.remaining.checked_sub(1) else { return (self.end)(request, cx) };
        let layer = self.layers.0[remaining].clone();
        Box::pin(async move {
            if let Some(server) = cx.server.clone()
                && let Some(looking) = server.look_ahead(&request, &mut cx)
            {
                looking.await;
            }
            let _view = view::show_to_layer(&mut request, &mut cx)?;
            layer.call(request, cx, Self { remaining, ..self }).await
        })
    }

    pub(crate) fn layers(&self) -> &Layers {
        &self.layers
    }

    pub(crate) fn has_layers(&self) -> bool {
        self.remaining > 0
    }

    /// Returns the same chain with `layer` as its new outermost layer.
    pub(crate) fn wrapped_in(mut self, layer: Arc<dyn Middleware>) -> Self {
        self.layers.add(layer);
        Self { remaining: self.layers.0.len(), ..self }
    }
}

opaque_debug!(Next);

/// A list of middleware, from the innermost to the outermost.
#[derive(Clone, Default)]
pub(crate) struct Layers(Arc<[Arc<dyn Middleware>]>);

impl Layers {
    pub fn add(&mut self, layer: Arc<dyn Middleware>) {
        self.0 = self.0.iter().cloned().chain([layer]).collect();
    }

    pub fn extend(&mut self, outer: &Self) {
        if !outer.is_empty() {
            self.0 = self.0.iter().chain(&*outer.0).cloned().collect();
        }
    }

    pub fn register_at(&self, item: &str) {
        for (index, layer) in self.0.iter().enumerate() {
            layer.registered_at(&format!("layer {index} of {item}"));
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn around<F>(&self, end: impl Fn(Request, Context) -> F + Send + Sync + 'static) -> Next
    where
        F: Future<Output = Result<Reply, RpcError>> + Send + 'static,
    {
        let end: Arc<End> = Arc::new(move |request, cx| Box::pin(end(request, cx)));
        Next { layers: self.clone(), remaining: self.0.len(), end }
    }
}

/// A service inside one middleware.
pub(crate) struct Layered {
    service: Arc<dyn Service>,
    next: Next,
}

impl Layered {
    pub fn new(service: Arc<dyn Service>, layer: impl Middleware) -> Self {
        let inner = service.clone();
        let next = Layers(Arc::new([Arc::new(layer) as _])).around(move |request, cx| {
            let service = inner.clone();
            async move { service.call(request, cx).await }
        });
        Self { service, next }
    }
}

#[async_trait]
impl Service for Layered {
    async fn call(&self, request: Request, cx: Context) -> Result<Reply, RpcError> {
        if is_from_wrapper(&request, &cx) {
            return serve_wrapper(self, request, cx).await;
        }
        self.next.clone().run(request, cx).await
    }

    fn inner(&self) -> Option<&dyn Service> {
        Some(&*self.service)
    }
}

/// Returns true if a request only keeps a client connected, ends work, or checks another request.
/// Limits let these pass.
fn is_upkeep(request: &Request, cx: &Context) -> bool {
    Method::of(request).is_some_and(Method::is_upkeep) || cx.get() == Some(&Indirect::Lookup)
}
