//! What a handler can know about the request that it serves.

use std::{any::Any, fmt, sync::Arc};

use serde::de::DeserializeOwned;

use super::{States, filter::ItemFilter};
use crate::{
    exchange::{Caller, EndpointKind, Exchange, Share},
    protocol::{
        Notification, Request, RequestId, Revision, RpcError,
        model::{ClientCapabilities, Implementation, ToolInfo, keys},
        revision::DeclaredCapabilities,
    },
    schema::arguments::Preview,
    util::{BoxFuture, Runtime, Values, json::member},
};

/// Information about the current request: its revision, its caller and its client.
///
/// A handler gets it as a `&Context` parameter. Clones are cheap, and refer to the same request.
///
/// To act on the request or on the server, a handler takes other parameters:
///
/// | To | Take |
/// |---|---|
/// | Ask the user or the model | [`&Ask`](crate::Ask) |
/// | Report progress, or log to the client | [`&Progress`](crate::Progress), [`&Log`](crate::Log) |
/// | Detect a cancellation | [`&Cancellation`](crate::Cancellation) |
/// | Change the server's lists, and tell clients | [`&Catalog`](crate::Catalog) |
#[derive(Clone)]
pub struct Context {
    pub(crate) exchange: Arc<Exchange>,
    pub(crate) caller: Caller,
    pub(crate) values: Values,
    pub(crate) server: Option<Arc<dyn OwningServer>>,
}

/// The server that handles a request. A trait, because this layer cannot import `Server`.
pub(crate) trait OwningServer: Any + Send + Sync {
    /// Returns the values for [`State`](crate::State) parameters.
    fn state(&self) -> &States;

    /// Returns which of its items the server offers to this request.
    fn filter(&self) -> &ItemFilter;

    /// Returns work that adds to `cx` what `preview` and `tool_info` need for `request`, if any.
    fn look_ahead<'a>(
        &'a self,
        request: &'a Request,
        cx: &'a mut Context,
    ) -> Option<BoxFuture<'a, ()>>;

    fn tool_info(&self, name: &str, cx: &Context) -> Option<ToolInfo>;

    fn can_read_resource(&self, uri: &str, cx: &Context) -> bool;

    #[cfg(feature = "rate-limit")]
    fn shared_backend(&self) -> Option<&crate::backend::Backend>;

    /// Returns the key and the converted form of the member of `params` that a handler gets.
    fn preview(
        &self,
        request: &Request,
        cx: &Context,
    ) -> Result<Option<(&'static str, Preview)>, RpcError>;
}

impl Context {
    /// Creates a context without a connection, to call a handler or a [`Service`](crate::Service)
    /// directly. Its client has no capabilities.
    ///
    /// As over HTTP, its anonymous caller has no scopes, and does not get the text of an error that
    /// a handler propagates with `?`.
    pub fn new(revision: Revision, runtime: impl Runtime) -> Self {
        Self::detached(revision, Arc::new(runtime), EndpointKind::RemoteConnection)
    }

    /// Like [`new`](Self::new), but for the process's own user. As on stdio, the anonymous caller
    /// has every scope and gets the text of every error.
    pub fn local(revision: Revision, runtime: impl Runtime) -> Self {
        Self::detached(revision, Arc::new(runtime), EndpointKind::LocalConnection)
    }

    fn detached(revision: Revision, runtime: Arc<dyn Runtime>, kind: EndpointKind) -> Self {
        let exchange = Arc::new(Exchange::detached(revision, runtime, kind));
        Self { exchange, caller: Caller::anonymous(), values: Values::default(), server: None }
    }

    /// Returns the protocol revision of the request.
    pub fn revision(&self) -> Revision {
        self.exchange.revision
    }

    /// Returns the request's id. It is 0 for a notification, and after [`new`](Self::new).
    pub fn request_id(&self) -> &RequestId {
        &self.exchange.id
    }

    /// Returns the caller.
    pub fn caller(&self) -> &Caller {
        &self.caller
    }

    /// Sets the caller, for the layers and the handler that get this context next.
    pub fn set_caller(&mut self, caller: Caller) {
        self.caller = caller;
    }

    /// Returns true if the caller has `scope`. On stdio the anonymous caller is the user who
    /// started the process, and has every scope.
    ///
    /// If the call becomes a [`Task`](crate::Task), access to that task requires every scope for
    /// which this method returned true.
    pub fn has_scope(&self, scope: &str) -> bool {
        let is_granted = self.caller.was_granted(scope)
            || (self.exchange.endpoint.is_local() && self.caller.key().is_none());
        if is_granted {
            self.exchange.use_scope(scope);
        }
        is_granted
    }

    /// Fails if the caller lacks one of `scopes`. Over HTTP, the error asks the client to obtain
    /// them. Use it where the scopes depend on the arguments.
    ///
    /// # Errors
    ///
    /// [`RpcError::insufficient_scope`], for the handler to pass on with `?`.
    pub fn require_scopes(&self, scopes: &[impl AsRef<str>]) -> Result<(), RpcError> {
        if scopes.iter().all(|scope| self.has_scope(scope.as_ref())) {
            Ok(())
        } else {
            Err(RpcError::insufficient_scope(scopes))
        }
    }

    /// Returns the id of a handshake client's HTTP session. Never treat it as a credential.
    pub fn session_id(&self) -> Option<&str> {
        self.exchange.session.id()
    }

    /// Returns the client's name and version, if it sent them. They are not verified.
    ///
    /// After `initialize`, a Streamable HTTP session keeps only the first 64 bytes of the name
    /// and of the version.
    pub fn client_info(&self) -> Option<Implementation> {
        if self.revision().is_stateless() {
            return self.meta(keys::CLIENT_INFO);
        }
        self.exchange.session.handshake()?.client.as_ref()?.parse().ok()
    }

    /// Returns the capabilities that the client has declared.
    pub fn client_capabilities(&self) -> ClientCapabilities {
        let declared = if self.revision().is_stateless() {
            self.meta(keys::CAPABILITIES)
        } else {
            self.exchange.session.handshake().and_then(|it| it.capabilities.parse().ok())
        };
        declared.unwrap_or_default()
    }

    /// Returns the client's capabilities, or none if input requests cannot reach the client.
    pub(crate) fn declared_capabilities(&self) -> DeclaredCapabilities {
        let is_reachable = self.revision().is_stateless() || !self.exchange.only_replies;
        let declared = if is_reachable { self.client_capabilities() } else { Default::default() };
        DeclaredCapabilities::new(self.revision(), declared)
    }

    /// Returns the server's tool of this name, if the caller can see it. A
    /// [middleware](crate::middleware) can read the tool's annotations this way.
    ///
    /// Returns `None` in a layer around another kind of service, such as a proxy.
    pub fn tool_info(&self, name: &str) -> Option<ToolInfo> {
        self.server.as_ref()?.tool_info(name, self)
    }

    /// Returns true if the server has a registered resource or template for `uri` that is visible
    /// to the caller, and the caller has its scopes. An extension's method can ask this, so that it
    /// names only what the caller can read. Neither sources nor layers are asked.
    pub fn can_read_resource(&self, uri: &str) -> bool {
        self.server.as_ref().is_some_and(|server| server.can_read_resource(uri, self))
    }

    /// Returns the value of `key` in the request's `_meta`, if it exists and deserializes as `T`.
    pub fn meta<T: DeserializeOwned>(&self, key: &str) -> Option<T> {
        serde_json::from_str(member(self.exchange.meta.as_ref()?.as_str(), key)?).ok()
    }

    /// Returns the value of this type that a middleware added with [`insert`](Self::insert).
    pub fn get<T: Any + Send + Sync>(&self) -> Option<&T> {
        self.values.get()
    }

    /// Adds a value for later layers and the handler. It hides an earlier value of its type.
    ///
    /// A handler takes a `&Context`, and reads the value with [`get`](Self::get).
    pub fn insert<T: Any + Send + Sync>(&mut self, value: T) {
        self.values.insert(value);
    }

    /// Sends the client a notification about this request, for an extension of your own. Waits
    /// while the client is not reading fast enough, and returns false once the request has ended.
    pub async fn notify(&self, notification: Notification) -> bool {
        self.exchange.notify(&notification.method, &notification.params).await
    }

    /// Makes `server` the one that handles the request. A handler can pass its context on to
    /// another server, which must not find the state of that handler's routers.
    pub(crate) fn enter(&mut self, server: Arc<dyn OwningServer>) {
        if self.server.replace(server).is_some() && self.get::<States>().is_some() {
            self.insert(States::default());
        }
    }

    pub(crate) fn limits(&self) -> &crate::util::Limits {
        &self.exchange.endpoint.limits
    }

    /// Counts `bytes` towards the caller's share of `held_bytes`, until the result is dropped.
    pub(crate) fn hold(&self, bytes: usize) -> Result<Share, RpcError> {
        let endpoint = &self.exchange.endpoint;
        let mut held = endpoint.request_bytes(&self.caller);
        endpoint.grow(&mut held, bytes).map(|()| held)
    }

    pub(crate) fn runtime(&self) -> &Arc<dyn Runtime> {
        &self.exchange.endpoint.runtime
    }

    /// Logs an `error` that may hold secrets. Returns its text if the caller may read it, and
    /// otherwise `summary` with a reference to the log entry.
    pub(crate) fn disclose(&self, error: String, is_shown: Option<bool>, summary: &str) -> String {
        if is_shown.unwrap_or(self.exchange.endpoint.is_local()) {
            tracing::warn!(error, "a handler failed");
            return error;
        }
        let reference = self.runtime().random_id().unwrap_or_default();
        tracing::error!(error, reference, "a handler failed");
        format!("{summary} Its log has the details under the reference {reference}.")
    }
}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Context")
            .field("revision", &self.revision())
            .field("request_id", self.request_id())
            .finish_non_exhaustive()
    }
}
