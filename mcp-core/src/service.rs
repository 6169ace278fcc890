//! The seam between transports and whatever answers requests.

use std::sync::Arc;

use async_trait::async_trait;

use crate::{
    BuildError, Context, Reply,
    jsonrpc::{Request, RpcError},
};

/// Answers requests, one at a time and whatever carried them.
///
/// [`Server`](crate::Server) is the usual one. Implement it to wrap a server, or to answer in a
/// way of your own. The transport has already chosen the revision, and it deals with
/// cancellation, panics and limits.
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
/// }
/// ```
#[async_trait]
pub trait Service: Send + Sync + 'static {
    /// Answers one request. The future is dropped if the caller cancels it.
    async fn call(&self, request: Request, cx: Context) -> Result<Reply, RpcError>;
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
