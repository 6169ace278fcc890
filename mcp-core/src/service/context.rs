//! What a handler can know about the request that it serves.

use std::{any::Any, fmt, sync::Arc};

use serde::de::DeserializeOwned;

use crate::{
    exchange::{Caller, EndpointKind, Exchange, Share},
    protocol::{
        Notification, Request, RequestId, Revision, RpcError,
        model::{ClientCapabilities, Implementation, ToolInfo, keys},
        revision::DeclaredCapabilities,
    },
    schema::arguments::Preview,
    util::{Runtime, Values, json::member},
};

/// One request's surroundings: its revision, its caller and its client.
///
/// A handler gets it as a `&Context` parameter. Clones are cheap, and refer to the same request.
///
/// What acts on the request or the server is a parameter of its own:
///
/// | To | Take |
/// |---|---|
/// | Ask the user or the model | [`&Ask`](crate::Ask) |
/// | Report progress, or log to the client | [`&Progress`](crate::Progress), [`&Log`](crate::Log) |
/// | Notice a cancellation | [`&Cancellation`](crate::Cancellation) |
/// | Change the server's lists, and tell clients | [`&Catalog`](crate::Catalog) |
#[derive(Clone)]
pub struct Context {
    pub(crate) exchange: Arc<Exchange>,
    pub(crate) caller: Caller,
    pub(crate) values: Values,
    pub(crate) server: Option<Arc<dyn OwningServer>>,
}

/// What a context needs from the server that has its request. The server is a layer above this one.
pub(crate) trait OwningServer: Any + Send + Sync {
    /// The values behind [`State`](crate::State) parameters.
    fn state(&self) -> &Values;

    fn tool_info(&self, name: &str, cx: &Context) -> Option<ToolInfo>;

    /// The member of `params` that a handler will get in another form than it was sent, and that form.
    fn preview(
        &self,
        request: &Request,
        cx: &Context,
    ) -> Result<Option<(&'static str, Preview)>, RpcError>;
}

impl Context {
    /// A context that belongs to no connection, to call a handler or a
    /// [`Service`](crate::Service) directly. Its client has no capabilities.
    ///
    /// As over HTTP, its anonymous caller has no scopes, and does not get the text of an error that
    /// came through `?`.
    pub fn new(revision: Revision, runtime: impl Runtime) -> Self {
        Self::of(Exchange::detached(revision, Arc::new(runtime), EndpointKind::RemoteConnection))
    }

    /// As [`new`](Self::new), for the process's own user. As on stdio, the anonymous caller has
    /// every scope and reads every error.
    pub fn local(revision: Revision, runtime: impl Runtime) -> Self {
        Self::of(Exchange::detached(revision, Arc::new(runtime), EndpointKind::LocalConnection))
    }

    pub(crate) fn of(exchange: Exchange) -> Self {
        let exchange = Arc::new(exchange);
        Self { exchange, caller: Caller::anonymous(), values: Values::default(), server: None }
    }

    /// The revision that the caller speaks.
    pub fn revision(&self) -> Revision {
        self.exchange.revision
    }

    /// The request's id. It is 0 where there is no request: for a notification, and after
    /// [`new`](Self::new).
    pub fn request_id(&self) -> &RequestId {
        &self.exchange.id
    }

    /// Who is calling.
    pub fn caller(&self) -> &Caller {
        &self.caller
    }

    /// Says who is calling, for whatever gets this context next.
    pub fn set_caller(&mut self, caller: Caller) {
        self.caller = caller;
    }

    /// Whether the caller has `scope`. On stdio the anonymous caller is the user who started the
    /// process, and has them all.
    ///
    /// If the call becomes a [`Task`](crate::Task), only credentials that also have each scope which
    /// was found here can reach that task.
    pub fn has_scope(&self, scope: &str) -> bool {
        let has_it = self.caller.was_granted(scope)
            || (self.exchange.endpoint.is_local() && self.caller.key().is_none());
        if has_it {
            self.exchange.use_scope(scope);
        }
        has_it
    }

    /// Refuses a caller who lacks one of `scopes`, which over HTTP asks the client to get them.
    /// Use it where the scopes depend on the arguments.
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

    /// The id of a handshake client's HTTP session. It is never a credential.
    pub fn session_id(&self) -> Option<&str> {
        self.exchange.session.id()
    }

    /// What the client calls itself, if it said. Nobody checks this.
    ///
    /// After `initialize`, a Streamable HTTP session keeps only the first 64 bytes of the name
    /// and of the version.
    pub fn client_info(&self) -> Option<Implementation> {
        if self.revision().is_stateless() {
            return self.meta(keys::CLIENT_INFO);
        }
        self.exchange.session.handshake()?.client.as_ref()?.parse().ok()
    }

    /// What the client says that it can do.
    pub fn client_capabilities(&self) -> ClientCapabilities {
        let declared = if self.revision().is_stateless() {
            self.meta(keys::CAPABILITIES)
        } else {
            self.exchange.session.handshake().and_then(|shaken| shaken.capabilities.parse().ok())
        };
        declared.unwrap_or_default()
    }

    /// Its capabilities, as far as input requests can reach it.
    pub(crate) fn declared_capabilities(&self) -> DeclaredCapabilities {
        let is_reachable = self.revision().is_stateless() || !self.exchange.only_replies;
        let declared = if is_reachable { self.client_capabilities() } else { Default::default() };
        DeclaredCapabilities::new(self.revision(), declared)
    }

    /// The server's tool of this name, if this caller can see it. A [middleware](crate::middleware)
    /// reads its annotations here.
    ///
    /// There is none in a layer around another kind of service, such as a proxy.
    pub fn tool_info(&self, name: &str) -> Option<ToolInfo> {
        self.server.as_ref()?.tool_info(name, self)
    }

    /// One key of the request's `_meta`, if it is there and is a `T`.
    pub fn meta<T: DeserializeOwned>(&self, key: &str) -> Option<T> {
        serde_json::from_str(member(self.exchange.meta.as_ref()?.as_str(), key)?).ok()
    }

    /// The value of this type that a [middleware](crate::middleware) gave to [`insert`](Self::insert).
    pub fn get<T: Any + Send + Sync>(&self) -> Option<&T> {
        self.values.get()
    }

    /// Adds a value for whatever gets this context next. It hides an earlier one of its type.
    ///
    /// A handler takes a `&Context`, and reads it with [`get`](Self::get).
    pub fn insert<T: Any + Send + Sync>(&mut self, value: T) {
        self.values.insert(value);
    }

    /// Sends the client a notification about this request, for an extension of your own. It waits
    /// while the client is behind with reading, and gives `false` once the request has ended.
    pub async fn notify(&self, notification: Notification) -> bool {
        self.exchange.notify(&notification.method, &notification.params).await
    }

    pub(crate) fn limits(&self) -> &crate::util::Limits {
        &self.exchange.endpoint.limits
    }

    /// Counts `bytes` more for this caller towards [`Limits::held_bytes`](crate::Limits::held_bytes).
    pub(crate) fn hold(&self, bytes: usize) -> Result<Share, RpcError> {
        let endpoint = &self.exchange.endpoint;
        let mut held = endpoint.request_bytes(&self.caller);
        endpoint.grow(&mut held, bytes).map(|()| held)
    }

    pub(crate) fn runtime(&self) -> &Arc<dyn Runtime> {
        &self.exchange.endpoint.runtime
    }

    /// Logs an `error` that may hold secrets. Gives its text if the caller may read that, and
    /// otherwise `summary` with a reference to the log.
    pub(crate) fn disclose(&self, error: String, is_shown: Option<bool>, summary: &str) -> String {
        if is_shown.unwrap_or(self.exchange.endpoint.is_local()) {
            tracing::warn!(error, "a handler failed");
            return error;
        }
        let reference = self.random_id().unwrap_or_default();
        tracing::error!(error, reference, "a handler failed");
        format!("{summary} Its log has the details under the reference {reference}.")
    }

    /// Sixteen random bytes in hex.
    pub(crate) fn random_id(&self) -> std::io::Result<String> {
        self.runtime().random_id()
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
