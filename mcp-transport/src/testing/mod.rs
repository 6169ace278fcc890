//! Tests a server in memory, through the real wire format, on any revision.
//!
//! ```
//! use mcp_core::{prelude::*, serde_json::json};
//!
//! #[tool]
//! async fn add(a: f64, b: f64) -> f64 {
//!     a + b
//! }
//!
//! # #[tokio::main] async fn main() -> Result<()> {
//! let client = mcp_transport::testing::client(Server::builder("sums", "1").tool::<add>()).await?;
//! let sum = client.call_tool("add", json!({ "a": 1, "b": 2 })).await?;
//! assert_eq!(sum.text(), "3");
//! # Ok(()) }
//! ```
//!
//! It works in virtual time too, under `#[tokio::test(start_paused = true)]`.

#[cfg(feature = "http")]
mod head;

use std::{
    collections::VecDeque,
    fmt,
    future::{pending, ready},
    ops::Deref,
    sync::{Arc, Mutex},
};

use mcp_core::{
    BoxFuture, BuildError, Caller, IntoService, Limits, Revision, Service,
    client::{Client, ClientBuilder, ClientError, Snapshot},
    jsonrpc::{Notification, RpcError},
    model::*,
    serde_json::json,
};

#[cfg(feature = "http")]
use self::head::WithHead;
use crate::{Driver, connect, memory, util::lock};

/// Returns a builder for a test client of `server`. Await it to connect. By default the client uses
/// the newest revision, and calls as the anonymous caller.
pub fn client(server: impl IntoService) -> TestClientBuilder {
    TestClientBuilder {
        service: server.into_service(),
        revision: Revision::LATEST,
        caller: Caller::anonymous(),
        limits: Limits::default(),
        can_answer: true,
        uses_tasks: true,
        is_local: true,
        #[cfg(feature = "http")]
        head: None,
    }
}

/// Configures the test client that [`client`] creates. Await it to connect.
#[must_use = "the client connects only when this is awaited"]
pub struct TestClientBuilder {
    service: Result<Arc<dyn Service>, BuildError>,
    revision: Revision,
    caller: Caller,
    limits: Limits,
    can_answer: bool,
    uses_tasks: bool,
    is_local: bool,
    /// The HTTP request that handlers see, if the test has given it a header or an extension.
    #[cfg(feature = "http")]
    head: Option<http::request::Builder>,
}

impl TestClientBuilder {
    /// Sets the protocol revision. To run a test on each one, loop over [`Revision::ALL`].
    pub fn revision(self, revision: Revision) -> Self {
        Self { revision, ..self }
    }

    /// Sets the caller that the server sees. Default: anonymous.
    pub fn caller(self, caller: Caller) -> Self {
        Self { caller, ..self }
    }

    /// Treats the client as HTTP does. It then reads only a reference to the log for an error that
    /// is not meant for it, and without a [`caller`](Self::caller) it has no scopes.
    ///
    /// By default the client is the process's own user, as on stdio.
    pub fn remote(self) -> Self {
        Self { is_local: false, ..self }
    }

    /// Gives each call a header, which handlers read through [`Headers`](crate::http::Headers). No
    /// authorization looks at it: set the [`caller`](Self::caller) for that.
    #[cfg(feature = "http")]
    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.head = Some(self.head.unwrap_or_default().header(name, value));
        self
    }

    /// Gives each call a request extension, as an HTTP layer would. Handlers read it through
    /// [`Extension`](crate::http::Extension), or as a [`Peer`](crate::http::Peer) if it is one.
    #[cfg(feature = "http")]
    pub fn extension(mut self, value: impl Clone + Send + Sync + 'static) -> Self {
        self.head = Some(self.head.unwrap_or_default().extension(value));
        self
    }

    /// Sets the server's limits.
    pub fn limits(self, limits: Limits) -> Self {
        Self { limits, ..self }
    }

    /// Declares no capability for elicitation, sampling or roots. By default all are declared.
    pub fn without_questions(self) -> Self {
        Self { can_answer: false, ..self }
    }

    /// Leaves out the tasks extension, which the client declares by default.
    pub fn without_tasks(self) -> Self {
        Self { uses_tasks: false, ..self }
    }

    async fn connect(self) -> Result<TestClient, ClientError> {
        let invalid = |error: BuildError| ClientError::invalid_input(error.to_string());
        let service = self.service.map_err(invalid)?;
        #[cfg(feature = "http")]
        let service = match self.head {
            Some(head) => WithHead::around(service, head).map_err(invalid)?,
            None => service,
        };
        let driver = Driver::new(service).map_err(invalid)?.limits(self.limits).caller(self.caller);
        let (ours, mut theirs) = memory::pair();
        theirs.is_local = self.is_local;
        tokio::spawn(driver.serve(theirs, pending()));
        let script = Arc::<Script>::default();
        let recorder = script.clone();
        let mut builder = Client::builder("tenon-test", env!("CARGO_PKG_VERSION"))
            .revision(self.revision)
            .retries(0)
            .on_log(LogLevel::Debug, |_, _| {})
            .on_notification(move |notification, _| {
                lock(&recorder.notifications).push(notification.clone())
            });
        if self.can_answer {
            builder = script.add_handlers(builder);
        }
        if !self.uses_tasks {
            builder = builder.without_tasks();
        }
        Ok(TestClient { client: builder.connect(connect::over(ours)).await?, script })
    }
}

impl IntoFuture for TestClientBuilder {
    type Output = Result<TestClient, ClientError>;
    type IntoFuture = BoxFuture<'static, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(self.connect())
    }
}

impl fmt::Debug for TestClientBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TestClientBuilder")
            .field("revision", &self.revision)
            .finish_non_exhaustive()
    }
}

/// A [`Client`] that answers input requests from a script, and records what the server sends.
///
/// If no answer is left for an input request, the call fails with an error that quotes the request.
#[derive(Debug, Clone)]
pub struct TestClient {
    client: Client,
    script: Arc<Script>,
}

#[derive(Debug, Default)]
struct Script {
    answers: Mutex<VecDeque<ElicitResult>>,
    samples: Mutex<VecDeque<CreateMessageResult>>,
    roots: Mutex<Vec<Root>>,
    questions: Mutex<Vec<InputRequest>>,
    notifications: Mutex<Vec<Notification>>,
}

impl TestClient {
    /// Queues the user's answer to the next elicitation: a form, a confirmation or a URL.
    pub fn will_answer(&self, answer: ElicitResult) -> &Self {
        lock(&self.script.answers).push_back(answer);
        self
    }

    /// Queues the model's reply to the next sampling request.
    pub fn will_sample(&self, content: impl Into<Blocks>) -> &Self {
        let result = CreateMessageResult::new(Role::Assistant, content, "scripted");
        lock(&self.script.samples).push_back(result);
        self
    }

    /// Sets the roots with which the client answers `roots/list`. By default there are none.
    pub fn will_list_roots(&self, roots: impl IntoIterator<Item = Root>) -> &Self {
        *lock(&self.script.roots) = roots.into_iter().collect();
        self
    }

    /// Returns the input requests that the server has sent so far, in order.
    pub fn questions(&self) -> Vec<InputRequest> {
        lock(&self.script.questions).clone()
    }

    /// Returns all notifications so far, in order. To wait for a change, use [`Client::listen`].
    pub fn notifications(&self) -> Vec<Notification> {
        lock(&self.script.notifications).clone()
    }

    /// Returns the progress notifications so far. A call that has become a task sends none: its
    /// progress is in the task's status message.
    pub fn progress(&self) -> Vec<ProgressParams> {
        self.recorded("notifications/progress")
    }

    /// Returns the log messages so far, from the level `debug` up.
    pub fn logs(&self) -> Vec<LogParams> {
        self.recorded("notifications/message")
    }

    /// Asserts that no caller of the catalog in `snapshot` could break, as `tenon diff` does.
    ///
    /// `snapshot` is the text of a [`Snapshot`], such as `include_str!("../catalog.json")`.
    ///
    /// # Panics
    ///
    /// With the list of breaking changes, if there are any, or if either catalog cannot be read.
    pub async fn assert_compatible(&self, snapshot: &str) {
        let old: Snapshot = snapshot.parse().expect("cannot read the snapshot");
        let new = self.snapshot().await.expect("cannot list the server's catalog");
        let breaking = old.differences(&new).into_iter().filter(|change| change.is_breaking);
        let lines: String = breaking.map(|change| format!("\n- {change}")).collect();
        assert!(lines.is_empty(), "These changes could break a caller:{lines}");
    }

    fn recorded<T: mcp_core::serde::de::DeserializeOwned>(&self, method: &str) -> Vec<T> {
        lock(&self.script.notifications)
            .iter()
            .filter(|sent| sent.method == method)
            .filter_map(|sent| sent.params.parse().ok())
            .collect()
    }
}

impl Deref for TestClient {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}

impl Script {
    fn add_handlers(self: &Arc<Self>, builder: ClientBuilder) -> ClientBuilder {
        let [for_user, for_model, for_roots] = [self; 3].map(Arc::clone);
        let elicit = move |params: ElicitParams, _| {
            let request = InputRequest::Elicit(params.into());
            ready(for_user.next_answer(&for_user.answers, "will_answer", request))
        };
        builder
            .on_form(elicit.clone())
            .on_url(elicit)
            .on_sample(move |params, _| {
                let request = InputRequest::Sample(params.into());
                ready(for_model.next_answer(&for_model.samples, "will_sample", request))
            })
            .capability(&["sampling", "tools"], json!({}))
            .on_roots(move |_| {
                lock(&for_roots.questions).push(InputRequest::Roots(EmptyParams::new()));
                ready(Ok(lock(&for_roots.roots).clone()))
            })
    }

    /// Records `request` and pops its answer. `setter` names the method that queues `answers`.
    fn next_answer<T>(
        &self,
        answers: &Mutex<VecDeque<T>>,
        setter: &str,
        request: InputRequest,
    ) -> Result<T, RpcError> {
        let unscripted =
            RpcError::internal(format!("The test has no `{setter}` for {}", json!(request)));
        lock(&self.questions).push(request);
        lock(answers).pop_front().ok_or(unscripted)
    }
}
