//! A small HTTP client. Each request has a connection of its own, which closes when it is dropped.

use std::{future::poll_fn, net::SocketAddr, pin::Pin, sync::Arc, time::Duration};

use axum::{
    Router,
    body::{Body, HttpBody},
    http::{HeaderMap, HeaderName, HeaderValue, Request, Response},
};
use base64::{Engine, prelude::BASE64_STANDARD};
use hyper_util::rt::TokioIo;
use mcp_core::{
    Caller, IntoService,
    serde_json::{self, Value, json},
};
use mcp_transport::http::{Config, Endpoint, Listener};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::{TcpListener, TcpStream},
    sync::watch,
};
use tower_service::Service;

use crate::support::outcome;

pub const SESSION: &str = "mcp-session-id";
pub const VERSION: &str = "mcp-protocol-version";
/// An event that only gives the client an id, such as the priming event.
pub const EMPTY_EVENT: &str = "retry: 1000\ndata:";

/// Fails a test that hangs.
pub async fn soon<T>(work: impl Future<Output = T>) -> T {
    tokio::time::timeout(Duration::from_secs(60), work).await.expect("the server is silent")
}

#[derive(Clone)]
enum Target {
    Tcp(SocketAddr),
    #[cfg(unix)]
    Unix(std::path::PathBuf),
    App(Router),
}

/// A running server, and the way to it. It shuts down when the last clone is dropped.
#[derive(Clone)]
pub struct Site {
    target: Target,
    /// Serving ends when this is set, and then drops the receiver.
    stop: Arc<watch::Sender<bool>>,
    headers: HeaderMap,
}

impl Site {
    /// Serves on a free loopback port.
    pub async fn start(server: impl IntoService, config: Config) -> Self {
        Self::bind("127.0.0.1:0", server, config).await
    }

    /// Serves on `address`, and reaches that through loopback.
    pub async fn bind(address: &str, server: impl IntoService, config: Config) -> Self {
        let listener = TcpListener::bind(address).await.unwrap();
        let address = ([127, 0, 0, 1], listener.local_addr().unwrap().port()).into();
        Self::serve(Target::Tcp(address), listener.into(), Endpoint::new(server, config).unwrap())
    }

    #[cfg(unix)]
    pub fn unix(path: &std::path::Path, server: impl IntoService, config: Config) -> Self {
        let listener = tokio::net::UnixListener::bind(path).unwrap().into();
        Self::serve(Target::Unix(path.into()), listener, Endpoint::new(server, config).unwrap())
    }

    fn serve(target: Target, listener: Listener, endpoint: Endpoint) -> Self {
        Self::run(target, |stop| async { endpoint.serve(listener, stopped(stop)).await.unwrap() })
    }

    /// Calls the tower service with no socket between, so it works with `start_paused`. The
    /// header `X-User` names the caller.
    pub fn mounted(server: impl IntoService, config: Config) -> Self {
        async fn identify(mut request: Request<Body>) -> Request<Body> {
            if let Some(user) = request.headers().get("x-user") {
                let caller = Caller::new(user.to_str().unwrap());
                request.extensions_mut().insert(caller);
            }
            request
        }
        let endpoint = Endpoint::new(server, config).unwrap();
        let app = Router::new()
            .nest_service("/mcp", endpoint.clone())
            .nest_service("/sse", endpoint.sse())
            .layer(axum::middleware::map_request(identify));
        #[cfg(feature = "metrics")]
        let app = app.route_service("/metrics", endpoint.metrics());
        Self::run(Target::App(app), |stop| async move {
            stopped(stop).await;
            endpoint.shutdown().await;
        })
    }

    /// Lets axum serve `app` on a free loopback port.
    pub async fn axum(app: Router) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        Self::run(Target::Tcp(listener.local_addr().unwrap()), |stop| async {
            axum::serve(listener, app).with_graceful_shutdown(stopped(stop)).await.unwrap()
        })
    }

    fn run<S>(target: Target, serve: impl FnOnce(watch::Receiver<bool>) -> S) -> Self
    where
        S: Future<Output = ()> + Send + 'static,
    {
        let (stop, running) = watch::channel(false);
        let serving = serve(running.clone());
        tokio::spawn(async move {
            serving.await;
            drop(running);
        });
        Self { target, stop: Arc::new(stop), headers: HeaderMap::new() }
    }

    /// Starts the shutdown at once. The future ends when serving has.
    pub fn stop(&self) -> impl Future<Output = ()> {
        self.stop.send_replace(true);
        soon(self.stop.closed())
    }

    pub fn address(&self) -> SocketAddr {
        let Target::Tcp(address) = self.target else { panic!("not on TCP") };
        address
    }

    /// The same server, with one more header on every request.
    pub fn with(&self, name: &'static str, value: &str) -> Self {
        let mut site = self.clone();
        site.headers.insert(name, value.parse().unwrap());
        site
    }

    /// A request with no body, and no headers but `Host` and those of [`with`](Self::with).
    pub fn request(&self, method: &str, path: &str) -> Draft {
        let mut request = Request::builder().method(method).uri(path).body(Body::empty()).unwrap();
        *request.headers_mut() = self.headers.clone();
        Draft { target: self.target.clone(), request }.header("host", "localhost")
    }

    /// A POST to `/mcp`, with the headers that a correct client derives from `message`, except
    /// for `Mcp-Param-*`.
    pub fn post(&self, message: &Value) -> Draft {
        let mut draft = self
            .request("POST", "/mcp")
            .header("content-type", "application/json")
            .header("accept", "application/json, text/event-stream")
            .body(message.to_string());
        let params = &message["params"];
        if let Some(version) = params["_meta"]["io.modelcontextprotocol/protocolVersion"].as_str() {
            let name = ["name", "uri", "taskId"].iter().find_map(|key| params[key].as_str());
            let headers = [
                (VERSION, Some(version)),
                ("mcp-method", message["method"].as_str()),
                ("mcp-name", name),
            ];
            for (header, text) in headers {
                draft =
                    text.into_iter().fold(draft, |draft, text| draft.header(header, encode(text)));
            }
        }
        draft
    }

    /// Shakes hands, and gives the session's id.
    pub async fn initialize(&self, revision: &str, capabilities: Value) -> String {
        let params = json!({ "protocolVersion": revision, "capabilities": capabilities });
        self.post(&request("initialize", params)).await.header(SESSION).unwrap().to_owned()
    }

    /// The same server, within a new session.
    pub async fn session(&self) -> Self {
        self.with(SESSION, &self.initialize("2025-11-25", json!({})).await)
    }

    /// Asks for the events that follow `last_id`.
    pub fn resume(&self, last_id: &str) -> Draft {
        self.request("GET", "/mcp").header("last-event-id", last_id)
    }

    /// Opens the older transport's stream, and gives it with the path for messages.
    pub async fn open_sse(&self) -> (Answer, String) {
        let mut stream = self.request("GET", "/sse").await;
        let first = stream.block().await.unwrap();
        let address = first.strip_prefix("event: endpoint\ndata: ").expect(&first);
        let base = if address.starts_with('?') { "/sse" } else { "" };
        (stream, format!("{base}{address}"))
    }
}

async fn stopped(mut stop: watch::Receiver<bool>) {
    let _or_dropped = stop.changed().await;
}

fn encode(text: &str) -> String {
    if text.bytes().all(|byte| byte.is_ascii_graphic()) {
        return text.to_owned();
    }
    format!("=?base64?{}?=", BASE64_STANDARD.encode(text))
}

/// A request with the id 1.
pub fn request(method: &str, params: Value) -> Value {
    json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params })
}

pub fn call(tool: &str, arguments: Value) -> Value {
    request("tools/call", json!({ "name": tool, "arguments": arguments }))
}

pub fn stateless(mut request: Value) -> Value {
    request["params"]["_meta"] = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {},
    });
    request
}

/// A request that is sent when it is awaited.
pub struct Draft {
    target: Target,
    request: Request<Body>,
}

impl Draft {
    pub fn header(self, name: &str, value: impl AsRef<[u8]>) -> Self {
        self.without(name).also(name, value)
    }

    /// Adds a header beside any of that name.
    pub fn also(mut self, name: &str, value: impl AsRef<[u8]>) -> Self {
        let value = HeaderValue::from_bytes(value.as_ref()).unwrap();
        self.request.headers_mut().append(name.parse::<HeaderName>().unwrap(), value);
        self
    }

    pub fn without(mut self, name: &str) -> Self {
        self.request.headers_mut().remove(name);
        self
    }

    pub fn path(mut self, path: &str) -> Self {
        *self.request.uri_mut() = path.parse().unwrap();
        self
    }

    pub fn body(mut self, body: impl Into<Body>) -> Self {
        *self.request.body_mut() = body.into();
        self
    }

    /// Sends it, and waits for the head of the response without a time-out.
    pub async fn send(self) -> Answer {
        let Self { target, request } = self;
        let response = match target {
            Target::Tcp(address) => over(TcpStream::connect(address).await.unwrap(), request).await,
            #[cfg(unix)]
            Target::Unix(path) => {
                over(tokio::net::UnixStream::connect(path).await.unwrap(), request).await
            }
            Target::App(mut app) => app.call(request).await.unwrap(),
        };
        let (head, body) = response.into_parts();
        Answer {
            status: head.status.as_u16(),
            headers: head.headers,
            body,
            unread: Vec::new(),
            last_id: None,
        }
    }

    /// Sends it, and gives the [`summary`](Answer::summary) of the response.
    pub async fn summary(self) -> String {
        self.await.summary().await
    }
}

impl IntoFuture for Draft {
    type Output = Answer;
    type IntoFuture = mcp_core::BoxFuture<'static, Answer>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(soon(self.send()))
    }
}

async fn over(
    stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
    request: Request<Body>,
) -> Response<Body> {
    let handshake = hyper::client::conn::http1::handshake(TokioIo::new(stream));
    let (mut sender, connection) = handshake.await.unwrap();
    tokio::spawn(connection);
    sender.send_request(request).await.unwrap().map(Body::new)
}

/// A response, whose body is read on demand.
pub struct Answer {
    pub status: u16,
    headers: HeaderMap,
    body: Body,
    unread: Vec<u8>,
    /// The id of the last event that has been read.
    pub last_id: Option<String>,
}

impl Answer {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(|value| value.to_str().unwrap())
    }

    #[cfg(feature = "sign-in")]
    pub fn all_headers(&self, name: &str) -> Vec<&str> {
        self.headers.get_all(name).iter().map(|value| value.to_str().unwrap()).collect()
    }

    pub fn is_stream(&self) -> bool {
        self.header("content-type") == Some("text/event-stream")
    }

    async fn read_more(&mut self) -> Option<()> {
        let frame = poll_fn(|cx| Pin::new(&mut self.body).poll_frame(cx)).await?.ok()?;
        self.unread.extend(frame.into_data().unwrap());
        Some(())
    }

    /// The rest of the body.
    pub async fn text(&mut self) -> String {
        soon(async { while self.read_more().await.is_some() {} }).await;
        String::from_utf8(std::mem::take(&mut self.unread)).unwrap()
    }

    /// The next event or comment of a stream, as it was written but for its id.
    pub async fn block(&mut self) -> Option<String> {
        loop {
            if let Some(end) = memchr::memmem::find(&self.unread, b"\n\n") {
                let block = self.unread.drain(..end + 2).take(end).collect();
                let block = String::from_utf8(block).unwrap();
                let Some(event) = block.strip_prefix("id: ") else { return Some(block) };
                let (id, rest) = event.split_once('\n').unwrap();
                self.last_id = Some(id.to_owned());
                return Some(rest.to_owned());
            }
            self.read_more().await?;
        }
    }

    /// Reads the priming event, and gives its id.
    pub async fn primed(&mut self) -> String {
        assert_eq!(soon(self.block()).await.unwrap(), EMPTY_EVENT);
        self.last_id.clone().unwrap()
    }

    /// The next message, of a stream or of a plain body, without a time-out.
    pub async fn frame(&mut self) -> Option<String> {
        if !self.is_stream() {
            return Some(self.text().await).filter(|text| !text.is_empty());
        }
        loop {
            let block = self.block().await?;
            if block != ":" && block != EMPTY_EVENT {
                return Some(block.strip_prefix("event: message\ndata: ").expect(&block).into());
            }
        }
    }

    pub async fn message(&mut self) -> Option<Value> {
        let frame = soon(self.frame()).await?;
        Some(serde_json::from_str(&frame).expect(&frame))
    }

    /// The status, and the [`outcome`] of the next message or else its text.
    pub async fn summary(&mut self) -> String {
        let frame = soon(self.frame()).await.unwrap_or_default();
        let told = match serde_json::from_str::<Value>(&frame) {
            Ok(reply) if reply["error"].is_object() || reply["result"]["content"].is_array() => {
                outcome(&reply)
            }
            Ok(reply) if reply["result"].is_object() => reply["result"].to_string(),
            _ => frame,
        };
        format!("{} {told}", self.status).trim_end().to_owned()
    }
}
