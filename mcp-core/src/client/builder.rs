//! The settings and callbacks of a client.

use std::{fmt, sync::Arc, time::Duration};

use serde::Serialize;
use serde_json::{Value, json};

use super::{Client, Connect, Origin, Result, gate::Decide};
use crate::{
    protocol::{Notification, Revision, RpcError, model::*},
    util::{BoxFuture, Limits, RawJson},
};

pub(super) type Answerer<P> =
    Arc<dyn Fn(P, Origin) -> BoxFuture<'static, Result<RawJson, RpcError>> + Send + Sync>;
type Observer<T> = Arc<dyn Fn(&T, &Origin) + Send + Sync>;

/// How many callers a [`Proxy`](super::Proxy) has.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Callers {
    /// One, as on stdio. All of the server's input requests and logs are for that caller.
    One,
    /// Several. Input requests and logs are passed on only if the transport shows which call they
    /// belong to. With a handshake server, stdio and HTTP+SSE do not, so the client declares no
    /// capabilities on behalf of its callers there.
    Many,
}

/// Sets up a [`Client`], which declares a capability for each callback that you give it.
///
/// Callbacks answer input requests on every revision. A callback's error goes to a handshake server
/// as a JSON-RPC error; with a stateless server it ends the call. Each callback gets an [`Origin`],
/// which tells a host's servers apart.
#[derive(Clone)]
#[must_use]
pub struct ClientBuilder {
    pub(super) info: Implementation,
    pub(super) capabilities: ClientCapabilities,
    pub(super) revision: Option<Revision>,
    pub(super) idle_time: Duration,
    pub(super) total_time: Duration,
    pub(super) probe_time: Duration,
    pub(super) retries: usize,
    pub(super) limits: Limits,
    pub(super) is_trusted: bool,
    pub(super) uses_tasks: bool,
    pub(super) callers: Option<Callers>,
    pub(super) origin: Origin,
    pub(super) gate: Option<Decide>,
    pub(super) on_form: Option<Answerer<ElicitParams>>,
    pub(super) on_url: Option<Answerer<ElicitParams>>,
    pub(super) on_sample: Option<Answerer<CreateMessageParams>>,
    pub(super) on_roots: Option<Answerer<()>>,
    pub(super) on_log: Option<(LogLevel, Observer<LogParams>)>,
    pub(super) on_notification: Option<Observer<Notification>>,
    pub(super) on_noise: Option<Observer<str>>,
}

impl ClientBuilder {
    pub(super) fn new(info: Implementation) -> Self {
        Self {
            info,
            capabilities: ClientCapabilities::default(),
            revision: None,
            idle_time: Duration::from_secs(60),
            total_time: Duration::from_secs(10 * 60),
            probe_time: Duration::from_secs(3),
            retries: 3,
            limits: Limits::default(),
            is_trusted: false,
            uses_tasks: true,
            callers: None,
            origin: Origin::default(),
            gate: None,
            on_form: None,
            on_url: None,
            on_sample: None,
            on_roots: None,
            on_log: None,
            on_notification: None,
            on_noise: None,
        }
    }

    /// Speaks this revision and no other. By default the client finds the newest that works.
    pub fn revision(self, revision: Revision) -> Self {
        Self { revision: Some(revision), ..self }
    }

    /// Fails a request after this long without progress. Default: 60 s.
    pub fn idle_timeout(self, time: Duration) -> Self {
        Self { idle_time: time, ..self }
    }

    /// Fails a request after this long, even with progress. Default: 10 minutes. Each round of
    /// input requests and each poll of a task counts as a request of its own.
    pub fn total_timeout(self, time: Duration) -> Self {
        Self { total_time: time, ..self }
    }

    /// How long a silent server has to answer `server/discover` before it gets `initialize` too.
    /// Default: 3 s, and at most half of the [`idle_timeout`](Self::idle_timeout).
    pub fn probe_time(self, time: Duration) -> Self {
        Self { probe_time: time, ..self }
    }

    /// Sets how often a request is retried after a lost connection, with backoff. Default: 3.
    ///
    /// A pause is at least as long as the server's `Retry-After`. If that is more than the call's
    /// time-out allows, the call fails at once, with [`retry_after`](super::ClientError::retry_after).
    ///
    /// A request that may have run is retried only if it is a list, is marked
    /// [`repeatable`](super::Call::repeatable), or is harmless on a [`trusted`](Self::trusted)
    /// server.
    pub fn retries(self, retries: usize) -> Self {
        Self { retries, ..self }
    }

    /// Trusts the server's annotations, so that calls of read-only or idempotent tools are retried.
    pub fn trusted(self) -> Self {
        Self { is_trusted: true, ..self }
    }

    /// Limits what the client accepts from a server: `message_bytes`, `nesting`, `json_values`,
    /// `reply_bytes` and `list_bytes`. `calls` limits how many of the server's requests it answers
    /// at once, and `unread_bytes` how much output may wait for a server that does not read.
    pub fn limits(self, limits: Limits) -> Self {
        Self { limits, ..self }
    }

    /// Does not declare the tasks extension, so that every call stays one request.
    pub fn without_tasks(self) -> Self {
        Self { uses_tasks: false, ..self }
    }

    /// Declares a further capability, such as `["sampling", "tools"]` or an extension.
    pub fn capability(self, path: &[&str], value: Value) -> Self {
        Self { capabilities: self.capabilities.with(path, value), ..self }
    }

    /// Declares to a handshake server the elicitation, sampling and roots capabilities, so that a
    /// [`Proxy`](super::Proxy) can pass those input requests on to its callers. It also declares
    /// [views](Self::shows_views), since some servers list theirs only then.
    pub fn for_proxy(self, callers: Callers) -> Self {
        Self { callers: Some(callers), ..self }.shows_views()
    }

    /// Declares that your program shows tools' [views](crate::apps).
    pub fn shows_views(self) -> Self {
        use crate::apps::{EXTENSION, MIME_TYPE};
        self.capability(&["extensions", EXTENSION], json!({ "mimeTypes": [MIME_TYPE] }))
    }

    /// Answers form elicitations and confirmations. The form's defaults fill any missing fields.
    pub fn on_form<F>(
        self,
        show: impl Fn(ElicitParams, Origin) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<ElicitResult, RpcError>> + Send + 'static,
    {
        let on_form = answerer(move |params: ElicitParams, origin| {
            let form = params.requested_schema.clone().unwrap_or_default();
            let shown = show(params, origin);
            async move { Ok(with_defaults(shown.await?, &form)) }
        });
        Self { on_form, ..self }.capability(&["elicitation", "form"], json!({}))
    }

    /// Answers URL elicitations, which ask the user to open a web page. Show the whole URL first.
    pub fn on_url<F>(self, show: impl Fn(ElicitParams, Origin) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<ElicitResult, RpcError>> + Send + 'static,
    {
        let on_url = answerer(move |params, origin| {
            let shown = show(params, origin);
            async { Ok(ElicitResult { content: None, ..shown.await? }) }
        });
        Self { on_url, ..self }.capability(&["elicitation", "url"], json!({}))
    }

    /// Answers sampling requests. A request with tools is refused, unless you declare the
    /// [`capability`](Self::capability) `["sampling", "tools"]`.
    pub fn on_sample<F>(
        self,
        sample: impl Fn(CreateMessageParams, Origin) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<CreateMessageResult, RpcError>> + Send + 'static,
    {
        let settings = self.capabilities.get(&["sampling"]).cloned().unwrap_or_else(|| json!({}));
        Self { on_sample: answerer(sample), ..self }.capability(&["sampling"], settings)
    }

    /// Answers `roots/list` with the folders that the user works in.
    pub fn on_roots<F>(self, list: impl Fn(Origin) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<Vec<Root>, RpcError>> + Send + 'static,
    {
        let on_roots = answerer(move |(), origin| {
            let roots = list(origin);
            async { Ok(ListRootsResult::new(roots.await?)) }
        });
        Self { on_roots, ..self }.capability(&["roots"], json!({}))
    }

    /// Calls `log` with each of the server's log messages from `level` up. It must not block.
    pub fn on_log(
        self,
        level: LogLevel,
        log: impl Fn(&LogParams, &Origin) + Send + Sync + 'static,
    ) -> Self {
        Self { on_log: Some((level, Arc::new(log))), ..self }
    }

    /// Calls `see` with every notification as it arrives, an extension's too. It must not block.
    pub fn on_notification(
        self,
        see: impl Fn(&Notification, &Origin) + Send + Sync + 'static,
    ) -> Self {
        Self { on_notification: Some(Arc::new(see)), ..self }
    }

    /// Calls `see` with the start of each line that is not a message, such as a `print` on a
    /// child's stdout. It must not block.
    pub fn on_noise(self, see: impl Fn(&str, &Origin) + Send + Sync + 'static) -> Self {
        Self { on_noise: Some(Arc::new(see)), ..self }
    }

    /// Connects, and negotiates the revision.
    ///
    /// # Errors
    ///
    /// If the server cannot be reached, refuses the client or shares no revision with it. If the
    /// server is a child process, it has exited by then.
    pub async fn connect(self, server: impl Connect) -> Result<Client> {
        let client = self.connect_lazily(server);
        if let Err(error) = client.server_info().await {
            client.close().await;
            return Err(error);
        }
        Ok(client)
    }

    /// Returns a client that connects when it is first used, so the server need not be up yet.
    pub fn connect_lazily(self, server: impl Connect) -> Client {
        Client::new(self, Box::new(server))
    }
}

fn answerer<P, F, R>(answer: impl Fn(P, Origin) -> F + Send + Sync + 'static) -> Option<Answerer<P>>
where
    F: Future<Output = Result<R, RpcError>> + Send + 'static,
    R: Serialize,
{
    Some(Arc::new(move |params, origin| {
        let answering = answer(params, origin);
        Box::pin(async { Ok(RawJson::of(&answering.await?)) })
    }))
}

fn with_defaults(mut answer: ElicitResult, form: &Value) -> ElicitResult {
    let fields = form["properties"].as_object().filter(|_| answer.action == ElicitAction::Accept);
    for (name, field) in fields.into_iter().flatten() {
        if let Some(default) = field.get("default") {
            answer.content.get_or_insert_default().entry(name).or_insert_with(|| default.clone());
        }
    }
    answer
}

impl fmt::Debug for ClientBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ClientBuilder").field("name", &self.info.name).finish_non_exhaustive()
    }
}
