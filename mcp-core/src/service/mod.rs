//! The `Service` trait, which stands between transports and whatever answers requests, with the
//! `Context` of a request, middleware and telemetry.

mod claims;
mod context;
pub(crate) mod filter;
mod inject;
pub mod middleware;
mod session_settings;
mod state;
pub(crate) mod telemetry;
mod wrapper;

#[cfg(feature = "client")]
pub(crate) use self::session_settings::fits_subscriptions;
pub use self::{
    claims::Claims,
    context::Context,
    inject::{FromContext, Needs},
    state::State,
};
pub(crate) use self::{
    context::OwningServer,
    session_settings::check_subscriptions,
    state::States,
    wrapper::{is_from_wrapper, serve_wrapper},
};

use std::{any::Any, sync::Arc};

use async_trait::async_trait;

use crate::{
    backend::Backend,
    protocol::{Notification, Reply, Request, RpcError},
    service::middleware::{Layered, Middleware},
    util::BuildError,
};

/// Answers requests, each on its own and independently of the transport.
///
/// [`Server`](crate::Server) is the usual implementation. Write your own to answer requests
/// differently; to wrap a service, a [`Middleware`] is less work. The transport has already chosen
/// the revision, and it handles cancellation, panics and limits. A wrapper forwards `call`, and
/// returns the wrapped service from [`inner`](Self::inner). Without `inner`, notifications and the
/// query for [`scopes`](Self::scopes) go through its `call`, and so still reach the server.
///
/// ```
/// use mcp_core::{Context, Reply, Server, Service, async_trait, jsonrpc::{Request, RpcError}};
///
/// struct NoPrompts(Server);
///
/// #[async_trait]
/// impl Service for NoPrompts {
///     async fn call(&self, request: Request, cx: Context) -> Result<Reply, RpcError> {
///         if request.method == "prompts/get" {
///             return Err(RpcError::method_not_found(&request.method));
///         }
///         self.0.call(request, cx).await
///     }
///
///     fn inner(&self) -> Option<&dyn Service> {
///         Some(&self.0)
///     }
/// }
/// ```
#[async_trait]
pub trait Service: Any + Send + Sync {
    /// Answers one request. The future is dropped if the caller cancels it.
    ///
    /// A handshake client's change notifications also come from here: the transport synthesizes a
    /// `subscriptions/listen` request without parameters, and drops the reply.
    async fn call(&self, request: Request, cx: Context) -> Result<Reply, RpcError>;

    /// Returns the wrapped service, if any. By default every method but `call` is forwarded to it.
    fn inner(&self) -> Option<&dyn Service> {
        None
    }

    /// Handles a client's notification, other than a cancellation. Without an
    /// [`inner`](Self::inner) service, `call` gets it as a request whose reply is dropped.
    async fn notify(&self, notification: Notification, cx: Context) {
        match self.inner() {
            Some(inner) => inner.notify(notification, cx).await,
            None => wrapper::notify_through_call(self, notification, cx).await,
        }
    }

    /// Shares tasks and change notifications with the other processes on `backend`. The transport
    /// calls this once, before any request.
    ///
    /// # Errors
    ///
    /// Without an [`inner`](Self::inner) service the default fails, so that a wrapper cannot
    /// silently keep a server from its backend. A server fails if it was given no sealing keys, or
    /// already has a backend, a listener or a task.
    fn attach(&self, backend: &Backend) -> Result<(), BuildError> {
        let cause = "it cannot share a backend: implement `Service::attach`, or `Service::inner` in a wrapper";
        self.inner().ok_or_else(|| BuildError::new("the service", cause))?.attach(backend)
    }

    /// Returns the name that the service's replicas share. On one backend, servers with different
    /// names share nothing. Without an [`inner`](Self::inner) service the default is `None`.
    fn server_name(&self) -> Option<&str> {
        self.inner()?.server_name()
    }

    /// Returns the scopes that some requests need. If there are any, HTTP refuses to serve without
    /// authorization. Without an [`inner`](Self::inner) service, the default sends `call` a `ping`,
    /// through which a wrapped server reports its scopes.
    fn scopes(&self) -> Vec<String> {
        self.inner().map_or_else(|| wrapper::scopes_through_call(self), Service::scopes)
    }

    /// Wraps the service in a [`Middleware`], which sees every request.
    fn layer(self, layer: impl Middleware) -> impl Service
    where
        Self: Sized,
    {
        Layered::new(Arc::new(self), layer)
    }
}

/// What a transport can serve: any [`Service`], a [`ServerBuilder`](crate::ServerBuilder), or a
/// type with a `#[server]` block.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a server",
    label = "cannot be served",
    note = "put `#[server]` on the `impl` block that holds its tools, or pass a `Server`"
)]
pub trait IntoService {
    /// Builds the service.
    ///
    /// # Errors
    ///
    /// If it cannot be built; see [`ServerBuilder::build`](crate::ServerBuilder::build).
    fn into_service(self) -> Result<Arc<dyn Service>, BuildError>;
}

#[diagnostic::do_not_recommend]
impl<S: Service> IntoService for S {
    fn into_service(self) -> Result<Arc<dyn Service>, BuildError> {
        Ok(Arc::new(self))
    }
}

impl IntoService for Arc<dyn Service> {
    fn into_service(self) -> Result<Arc<dyn Service>, BuildError> {
        Ok(self)
    }
}
