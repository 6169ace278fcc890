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

use std::{
    collections::VecDeque,
    fmt,
    future::{pending, ready},
    ops::Deref,
    sync::{Arc, Mutex},
};

use mcp_core::{
    BoxFuture, BuildError, Caller, IntoService, Limits, Revision, Service,
    client::{Client, ClientBuilder, ClientError},
    jsonrpc::{Notification, RpcError},
    model::*,
    serde_json::json,
};

use crate::{Driver, connect, memory, util::lock};

/// A client of `server`, on the newest revision and as the anonymous caller. Await it.
pub fn client(server: impl IntoService) -> TestClientBuilder {
    TestClientBuilder {
        service: server.into_service(),
        revision: Revision::LATEST,
        caller: Caller::anonymous(),
        limits: Limits::default(),
        can_answer: true,
        uses_tasks: true,
    }
}

/// What [`client`] returns. Await it.
#[must_use = "the client connects only when this is awaited"]
pub struct TestClientBuilder {
    service: Result<Arc<dyn Service>, BuildError>,
    revision: Revision,
    caller: Caller,
    limits: Limits,
    can_answer: bool,
    uses_tasks: bool,
}

impl TestClientBuilder {
    /// Speaks `revision`. [`Revision::ALL`] lists them, for a test that runs on each.
    pub fn revision(self, revision: Revision) -> Self {
        Self { revision, ..self }
    }

    /// Calls as `caller`.
    pub fn caller(self, caller: Caller) -> Self {
        Self { caller, ..self }
    }

    /// Sets the server's limits.
    pub fn limits(self, limits: Limits) -> Self {
        Self { limits, ..self }
    }

    /// Is a client that cannot be asked anything. By default it declares every kind of question.
    pub fn without_questions(self) -> Self {
        Self { can_answer: false, ..self }
    }

    /// Is a client without the tasks extension.
    pub fn without_tasks(self) -> Self {
        Self { uses_tasks: false, ..self }
    }

    async fn connect(self) -> Result<TestClient, ClientError> {
        let driver = self
            .service
            .and_then(Driver::new)
            .map_err(|error| ClientError::invalid_input(error.to_string()))?;
        let ((ours, theirs), script) = (memory::pair(), Arc::<Script>::default());
        tokio::spawn(driver.limits(self.limits).caller(self.caller).serve(theirs, pending()));
        let recorder = script.clone();
        let mut builder = Client::builder("tenon-test", env!("CARGO_PKG_VERSION"))
            .revision(self.revision)
            .retries(0)
            .on_log(LogLevel::Debug, |_, _| {})
            .on_notification(move |notification, _| {
                lock(&recorder.notifications).push(notification.clone())
            });
        if self.can_answer {
            builder = script.answer_for(builder);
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

/// A [`Client`] that answers questions from a script, and records what the server sends.
///
/// A question for which no answer is left fails its call, with an error that repeats the question.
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
    /// Has the user do this with the next form, confirmation or page that has no answer yet.
    pub fn will_answer(&self, answer: ElicitResult) -> &Self {
        lock(&self.script.answers).push_back(answer);
        self
    }

    /// Has the model write this for the next sampling request that has no answer yet.
    pub fn will_sample(&self, content: impl Into<Blocks>) -> &Self {
        lock(&self.script.samples).push_back(CreateMessageResult::new(
            Role::Assistant,
            content,
            "scripted",
        ));
        self
    }

    /// Sets the folders that it lists from now on. By default there are none.
    pub fn will_list_roots(&self, roots: impl IntoIterator<Item = Root>) -> &Self {
        *lock(&self.script.roots) = roots.into_iter().collect();
        self
    }

    /// All that the server has asked so far, in order.
    pub fn questions(&self) -> Vec<InputRequest> {
        lock(&self.script.questions).clone()
    }

    /// All notifications so far, in order. To wait for a change, use [`Client::listen`].
    pub fn notifications(&self) -> Vec<Notification> {
        lock(&self.script.notifications).clone()
    }

    /// The progress notifications among them. A call that has become a task sends none: its
    /// progress is in the task's status message.
    pub fn progress(&self) -> Vec<ProgressParams> {
        self.recorded("notifications/progress")
    }

    /// The log messages among them, from the level `debug` up.
    pub fn logs(&self) -> Vec<LogParams> {
        self.recorded("notifications/message")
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
    fn answer_for(self: &Arc<Self>, builder: ClientBuilder) -> ClientBuilder {
        let [for_user, for_model, for_roots] = [self; 3].map(Arc::clone);
        let show = move |params: ElicitParams, _| {
            ready(for_user.next(
                &for_user.answers,
                "will_answer",
                InputRequest::Elicit(params.into()),
            ))
        };
        builder
            .on_form(show.clone())
            .on_url(show)
            .on_sample(move |params, _| {
                ready(for_model.next(
                    &for_model.samples,
                    "will_sample",
                    InputRequest::Sample(params.into()),
                ))
            })
            .capability(&["sampling", "tools"], json!({}))
            .on_roots(move |_| {
                lock(&for_roots.questions).push(InputRequest::Roots(EmptyParams::new()));
                ready(Ok(lock(&for_roots.roots).clone()))
            })
    }

    fn next<T>(
        &self,
        answers: &Mutex<VecDeque<T>>,
        setter: &str,
        question: InputRequest,
    ) -> Result<T, RpcError> {
        let unscripted =
            RpcError::internal(format!("The test has no `{setter}` for {}", json!(question)));
        lock(&self.questions).push(question);
        lock(answers).pop_front().ok_or(unscripted)
    }
}
