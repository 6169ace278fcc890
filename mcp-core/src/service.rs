//! The seam between transports and whatever answers requests.

use std::sync::Arc;

use async_trait::async_trait;

use crate::{
    BuildError, Context, Reply,
    backend::Backend,
    jsonrpc::{Notification, Request, RpcError},
    middleware::{Layered, Middleware},
};

/// Answers requests, one at a time and whatever carried them.
///
/// [`Server`](crate::Server) is the usual one. Implement it to answer in a way of your own; to
/// wrap one, a [`Middleware`] is less work. The transport has already chosen the revision, and it
/// deals with cancellation, panics and limits. A wrapper passes on `call`, and names what it wraps
/// in [`inner`](Self::inner).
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
pub trait Service: Send + Sync + 'static {
    /// Answers one request. The future is dropped if the caller cancels it.
    ///
    /// A handshake client's change notices also come from here: for it the transport makes up a
    /// `subscriptions/listen` without parameters, and drops the reply.
    async fn call(&self, request: Request, cx: Context) -> Result<Reply, RpcError>;

    /// The service that this one wraps. By default every method but `call` is passed on to it.
    fn inner(&self) -> Option<&dyn Service> {
        None
    }

    /// Takes a client's notification, other than a cancellation. Without an
    /// [`inner`](Self::inner) service it is ignored.
    async fn notify(&self, notification: Notification, cx: Context) {
        if let Some(inner) = self.inner() {
            inner.notify(notification, cx).await;
        }
    }

    /// Shares tasks and change notices with the other processes on `backend`. It is called once,
    /// before any request.
    ///
    /// # Errors
    ///
    /// Without an [`inner`](Self::inner) service the default fails, so that no wrapper cuts a
    /// server off in silence. A server fails if it was given no sealing keys, or already has a
    /// backend, a listener or a task.
    fn attach(&self, backend: &Backend) -> Result<(), BuildError> {
        let cause = "it cannot share a backend: implement `Service::attach`, or `Service::inner` in a wrapper";
        self.inner().ok_or_else(|| BuildError::new("the service", cause))?.attach(backend)
    }

    /// The name that its replicas have in common. On one backend, servers of different names share
    /// nothing. Without an [`inner`](Self::inner) service it has none by default.
    fn server_name(&self) -> Option<&str> {
        self.inner()?.server_name()
    }

    /// The scopes that some of its requests need. HTTP refuses to serve it without authorization
    /// if there are any.
    fn scopes(&self) -> Vec<String> {
        self.inner().map(Service::scopes).unwrap_or_default()
    }

    /// Wraps it in a [`Middleware`], which sees every request.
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
