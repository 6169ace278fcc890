//! `Call`: the options of one call, and how its result is decoded.

use std::{borrow::Cow, fmt, pin::pin, sync::Arc, time::Duration};

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{
    Client, ClientError, Host, RemoteTask, Result,
    error::decode,
    host::Audience,
    lenient::{self, Lenient, PLACEHOLDER},
    relay::Relay,
};
use crate::{
    protocol::{
        Method, Params, Request,
        model::{CallToolResult, ProgressParams},
    },
    util::{
        BoxFuture, Object, RawJson, Stopwatch,
        json::{Members, reason},
        unless,
    },
};

type OnProgress = Arc<dyn Fn(&ProgressParams) + Send + Sync>;

#[derive(Clone, Default)]
pub(super) struct Options {
    pub on_progress: Option<OnProgress>,
    /// The proxied request that this call serves.
    pub relay: Option<Arc<Relay>>,
    pub timeout: Option<Duration>,
    /// When `timeout` is over, on the clock of the client that takes the call.
    pub deadline: Option<Duration>,
    pub is_repeatable: bool,
    /// Whether the proxy passes input requests and tasks to its caller unresolved.
    pub passes_through: bool,
}

impl Options {
    /// Progress keeps a long call from timing out, so it is asked for even if nobody reads it.
    pub fn wants_progress(&self, method: &str) -> bool {
        self.on_progress.is_some() || self.relay.is_some() || method == Method::CallTool.name()
    }

    pub fn report(&self, progress: &ProgressParams) {
        if let Some(on_progress) = &self.on_progress {
            on_progress(progress);
        }
        if let Some(relay) = &self.relay {
            relay.report(progress);
        }
    }
}

/// The client or host that a call is made on.
#[derive(Debug, Clone)]
pub(super) enum Callee {
    Client(Client),
    Host(Host),
}

impl Callee {
    /// Returns a client whose clock can time a call that has not been routed yet.
    fn any_client(&self) -> Option<&Client> {
        match self {
            Self::Client(client) => Some(client),
            Self::Host(host) => host.servers().next().map(|(_, client)| client),
        }
    }

    /// Returns the client that `request` goes to, and the prefix of that server's merged names.
    pub async fn route(
        &self,
        request: &mut Request,
        audience: Audience,
    ) -> Result<(&Client, &str)> {
        match self {
            Self::Client(client) => Ok((client, "")),
            Self::Host(host) => host
                .route(request, audience)
                .await
                .map(|member| (&member.client, &*member.naming.prefix)),
        }
    }
}

/// A request that has not been sent. Await it; dropping that future cancels it.
///
/// The server's input requests go to the client's callbacks. If the call becomes a task, the task
/// is polled until it ends.
#[must_use = "a call is sent only when it is awaited"]
pub struct Call<T> {
    callee: Callee,
    request: Result<Request>,
    meta: Object,
    options: Options,
    read: Read<T>,
}

type Read<T> = fn(&RawJson) -> Result<T>;

impl<T> Call<T> {
    pub(super) fn new(
        callee: Callee,
        method: impl Into<Cow<'static, str>>,
        params: serde_json::Result<Params>,
        read: Read<T>,
    ) -> Self {
        let params = params.map_err(|error| {
            let cause = reason(&error);
            ClientError::invalid_input(format!("the parameters are not a JSON object: {cause}"))
        });
        Self {
            callee,
            request: params.map(|params| Request::new(0, method, params)),
            meta: Object::new(),
            options: Options::default(),
            read,
        }
    }

    /// Calls `see` with the call's progress, and with a task's status messages. It must not block.
    pub fn on_progress(mut self, see: impl Fn(&ProgressParams) + Send + Sync + 'static) -> Self {
        self.options.on_progress = Some(Arc::new(see));
        self
    }

    /// Gives the whole call this long, in place of the client's time-outs.
    pub fn timeout(mut self, time: Duration) -> Self {
        self.options.timeout = Some(time);
        self
    }

    /// Marks the call as safe to run twice, so that it is retried after a lost connection.
    pub fn repeatable(mut self) -> Self {
        self.options.is_repeatable = true;
        self
    }

    /// Sets one key of the request's `_meta`.
    pub fn meta(mut self, key: impl Into<String>, value: impl Into<Value>) -> Self {
        self.meta.insert(key.into(), value.into());
        self
    }

    /// Makes the call return the `result` object as the server sent it, even one with `isError`.
    pub fn raw(self) -> Call<RawJson> {
        self.reading(|result| Ok(result.clone()))
    }

    fn reading<U>(self, read: Read<U>) -> Call<U> {
        let Self { callee, request, meta, options, .. } = self;
        Call { callee, request, meta, options, read }
    }

    /// Sends the call, and returns the task that it becomes without waiting for the task to end.
    ///
    /// If the server makes no task of it, this waits for the result and returns a finished task.
    ///
    /// # Errors
    ///
    /// As when the call is awaited. The failure of the tool itself comes from [`RemoteTask::wait`].
    pub async fn start(mut self) -> Result<RemoteTask<T>> {
        let mut request = self.request?;
        if !self.meta.is_empty() {
            let mut meta: Object = request.params.get("_meta").ok().flatten().unwrap_or_default();
            meta.extend(self.meta);
            request.params.insert("_meta", RawJson::of(&meta));
        }
        let timer = self.callee.any_client();
        let timeout = self.options.timeout;
        let clock = timer.filter(|_| timeout.is_some());
        let clock = clock.map(|client| Stopwatch::start(client.core().runtime.clone()));
        let (client, started) = {
            // Pinned, so that this large future is not copied into those that wrap it.
            let starting = pin!(async {
                let client = self.callee.route(&mut request, Audience::Model).await?.0;
                let left = clock.zip(timeout).map(|(clock, timeout)| clock.until(timeout));
                self.options.deadline = left.map(|left| client.core().clock.after(left));
                Ok((client.clone(), client.core().start(request, &self.options).await?))
            });
            match timer {
                Some(timer) => in_time(timer, timeout, starting).await?,
                None => starting.await?,
            }
        };
        Ok(RemoteTask { client, started, options: self.options, read: self.read })
    }
}

/// Fails `work` with a time-out after `time`, if there is one.
pub(super) async fn in_time<T>(
    client: &Client,
    time: Option<Duration>,
    work: impl Future<Output = Result<T>>,
) -> Result<T> {
    let Some(time) = time else { return work.await };
    unless(work, client.core().runtime.sleep(time)).await.unwrap_or(Err(ClientError::timeout(time)))
}

impl Call<CallToolResult> {
    /// Decodes the structured result as a `T`. For a tool that has none, it decodes the text.
    pub fn decode<T: DeserializeOwned>(self) -> Call<T> {
        self.reading(|result| {
            let mut result = read_tool_result(result)?;
            let is_placeholder = |text: &str| text.starts_with(PLACEHOLDER);
            result.content.retain(|block| !block.as_text().is_some_and(is_placeholder));
            let Some(value) = &result.structured_content else {
                let text = result.text();
                return decode(RawJson::of(&text).as_str(), "the tool's text")
                    .or_else(|_| decode(&text, "the tool's text"));
            };
            // Older revisions allow only objects here, so a server may send `{"result": value}`.
            let wrapped = || {
                let members = Members::parse(value.as_str()).filter(|members| members.0.len() == 1);
                serde_json::from_str(members?.get("result")?).ok()
            };
            match decode(value.as_str(), "the tool's structured result") {
                Ok(whole) if ignores_wrapper::<T>() => Ok(wrapped().unwrap_or(whole)),
                Ok(whole) => Ok(whole),
                Err(error) => wrapped().ok_or(error),
            }
        })
    }
}

/// Returns true if `T` skips the member `result`, as a struct of optional fields does. Such a type
/// would decode from the wrapper and lose the value inside. The test value is a lone surrogate,
/// which no type can read, only skip.
fn ignores_wrapper<T: DeserializeOwned>() -> bool {
    serde_json::from_str::<T>(r#"{"result":"\ud800"}"#).is_ok()
}

/// Decodes one of the protocol's results, and leaves out its invalid parts.
pub(super) fn read_result<T: Lenient>(result: &RawJson) -> Result<T> {
    lenient::read(result.as_str(), "the server's result")
}

/// Decodes a result as a type of the caller's, with no repairs.
pub(super) fn read_exactly<T: DeserializeOwned>(result: &RawJson) -> Result<T> {
    decode(result.as_str(), "the server's result")
}

pub(super) fn read_tool_result(result: &RawJson) -> Result<CallToolResult> {
    let result: CallToolResult = read_result(result)?;
    if result.is_error == Some(true) {
        Err(ClientError::Tool(Box::new(result)))
    } else {
        Ok(result)
    }
}

impl<T: 'static> IntoFuture for Call<T> {
    type Output = Result<T>;
    type IntoFuture = BoxFuture<'static, Result<T>>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(async { self.start().await?.wait_or_cancel().await })
    }
}

impl<T> fmt::Debug for Call<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Call").field("request", &self.request).finish_non_exhaustive()
    }
}
