//! The server that most HTTP tests talk to.

use std::{sync::Arc, time::Duration};

use mcp_core::{
    Limits, ServerBuilder,
    jsonrpc::RpcError,
    prelude::*,
    serde_json::{Value, json},
};
use mcp_transport::http::Config;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
    sync::{Mutex, Semaphore, mpsc},
    task::JoinHandle,
};

use super::client::{Draft, Site, call, soon};

#[tool]
async fn echo(text: String) -> String {
    text
}

#[tool]
async fn sleep(seconds: u64) -> &'static str {
    tokio::time::sleep(Duration::from_secs(seconds)).await;
    "slept"
}

#[tool]
async fn fill(bytes: usize) -> String {
    "x".repeat(bytes)
}

#[tool]
async fn fail(code: Option<i64>) -> Result<String> {
    match code {
        Some(code) => Err(RpcError::new(code, "Chosen.").into()),
        None => Err(std::io::Error::other("the password is hunter2").into()),
    }
}

#[tool]
async fn revision(cx: &Context) -> &'static str {
    cx.revision().as_str()
}

#[tool]
async fn session(cx: &Context) -> String {
    let told = json!({ "id": cx.session_id(), "capabilities": cx.client_capabilities() });
    told.to_string()
}

#[tool]
async fn client(cx: &Context) -> String {
    json!(cx.client_info()).to_string()
}

/// Waits until the test opens the gate.
#[tool(drop_on_cancel)]
async fn wait(gate: &State<Gate>) -> &'static str {
    struct Last<'a>(&'a Gate, &'static str);

    impl Drop for Last<'_> {
        fn drop(&mut self) {
            self.0.tell(self.1);
        }
    }

    let mut last = Last(gate, "dropped");
    gate.tell("started");
    gate.passes.acquire().await.unwrap().forget();
    last.1 = "finished";
    "passed"
}

#[resource("note://{name}")]
async fn note(name: String) -> String {
    name
}

#[prompt]
async fn greet() -> &'static str {
    "Hello."
}

/// Holds calls of `wait`, and says what becomes of them.
#[derive(Clone)]
pub struct Gate {
    passes: Arc<Semaphore>,
    sender: mpsc::UnboundedSender<&'static str>,
    events: Arc<Mutex<mpsc::UnboundedReceiver<&'static str>>>,
}

impl Gate {
    fn tell(&self, event: &'static str) {
        self.sender.send(event).unwrap();
    }

    /// Lets one call pass.
    pub fn open(&self) {
        self.passes.add_permits(1);
    }

    /// Waits for `started`, `finished` or `dropped`.
    pub async fn expect(&self, event: &str) {
        assert_eq!(soon(self.events.lock().await.recv()).await, Some(event));
    }

    /// Sends a call of `wait` in the background, and returns once it runs.
    pub async fn hold(&self, draft: Draft) -> JoinHandle<String> {
        let summary = tokio::spawn(draft.summary());
        self.expect("started").await;
        summary
    }
}

pub fn gated() -> (ServerBuilder, Gate) {
    let (sender, events) = mpsc::unbounded_channel();
    let gate =
        Gate { passes: Arc::new(Semaphore::new(0)), sender, events: Arc::new(events.into()) };
    let server = Server::builder("fixture", "1")
        .state(gate.clone())
        .tool::<echo>()
        .tool::<sleep>()
        .tool::<fill>()
        .tool::<fail>()
        .tool::<revision>()
        .tool::<session>()
        .tool::<client>()
        .tool::<wait>()
        .resource::<note>()
        .prompt::<greet>();
    (server, gate)
}

pub fn server() -> ServerBuilder {
    gated().0
}

pub async fn site() -> Site {
    Site::start(server(), Config::new()).await
}

pub fn limited(change: impl FnOnce(&mut Limits)) -> Config {
    let mut limits = Limits::default();
    change(&mut limits);
    Config::new().limits(limits)
}

/// A call that is answered with `200 hi`.
pub fn hi() -> Value {
    call("echo", json!({ "text": "hi" }))
}

pub fn waiting() -> Value {
    call("wait", json!({}))
}

#[track_caller]
pub fn assert_starts(text: impl AsRef<str>, start: &str) {
    assert!(text.as_ref().starts_with(start), "{:?} does not start with {start:?}", text.as_ref());
}

/// The head of a POST, for tests that write to a socket themselves.
pub fn post_head(headers: &str) -> String {
    format!(
        "POST /mcp HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n{headers}\r\n\r\n"
    )
}

/// A new connection, on which `text` has been written.
pub async fn raw(site: &Site, text: impl AsRef<[u8]>) -> TcpStream {
    let mut stream = TcpStream::connect(site.address()).await.unwrap();
    soon(stream.write_all(text.as_ref())).await.unwrap();
    stream
}

/// All that comes until the server closes the connection.
pub async fn rest(stream: &mut TcpStream) -> String {
    let mut bytes = Vec::new();
    let _reset = soon(stream.read_to_end(&mut bytes)).await;
    String::from_utf8(bytes).unwrap()
}

/// Starts a POST of `length` bytes, and returns once the server waits for the body.
pub async fn begin_post(site: &Site, length: usize) -> TcpStream {
    let headers = format!("Content-Length: {length}\r\nExpect: 100-continue\r\nConnection: close");
    let (mut stream, mut go_ahead) = (raw(site, post_head(&headers)).await, [0; 25]);
    soon(stream.read_exact(&mut go_ahead)).await.unwrap();
    assert_eq!(&go_ahead, b"HTTP/1.1 100 Continue\r\n\r\n");
    stream
}

/// Moves the clock on. A clock that stayed paused would run ahead of the sockets.
pub async fn skip(seconds: u64) {
    tokio::time::pause();
    tokio::time::advance(Duration::from_secs(seconds)).await;
    tokio::time::resume();
}

/// Asks again until the summary starts with `expected`, for a change that nothing announces.
pub async fn eventually(expected: &str, draft: impl Fn() -> Draft) {
    soon(async { while !draft().summary().await.starts_with(expected) {} }).await;
}
