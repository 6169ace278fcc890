//! An API that records its requests, and clients for a document's tools.

use std::sync::{Arc, Mutex};

use axum::{
    body::{Bytes, to_bytes},
    extract::Request,
    http::HeaderMap,
    response::{IntoResponse, Response},
};
use mcp_core::{
    Server,
    client::ClientError,
    model::{CallToolResult, ToolInfo},
};
use mcp_openapi::OpenApi;
use mcp_transport::testing::{self, TestClient};
use serde_json::{Value, json};
use tokio::net::TcpListener;

#[derive(Debug)]
pub struct Seen {
    /// The method, the path and the query.
    pub line: String,
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl Seen {
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }
}

pub struct Api {
    pub url: String,
    seen: Arc<Mutex<Vec<Seen>>>,
}

impl Api {
    pub async fn new() -> Self {
        Self::answering(|_| "ok".into_response()).await
    }

    pub async fn answering(
        answer: impl Fn(&Seen) -> Response + Clone + Send + Sync + 'static,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let api = Self {
            url: format!("http://{}", listener.local_addr().unwrap()),
            seen: Arc::default(),
        };
        let all = api.seen.clone();
        let record = move |request: Request| async move {
            let (head, body) = request.into_parts();
            let line = format!("{} {}", head.method, head.uri);
            let seen =
                Seen { line, headers: head.headers, body: to_bytes(body, 1 << 20).await.unwrap() };
            let response = answer(&seen);
            all.lock().unwrap().push(seen);
            response
        };
        tokio::spawn(axum::serve(listener, axum::Router::new().fallback(record)).into_future());
        api
    }

    pub fn take(&self) -> Vec<Seen> {
        std::mem::take(&mut self.seen.lock().unwrap())
    }

    /// Calls the operation `op` of `api` here, and returns the request or the tool's error.
    pub async fn call(&self, api: OpenApi, arguments: Value) -> Result<Seen, String> {
        let result = call(api.base_url(&format!("{}/v1/", self.url)), arguments).await;
        match (self.take().pop(), result.is_error) {
            (Some(seen), None) => Ok(seen),
            (None, Some(true)) => Err(result.text()),
            (seen, _) => panic!("{seen:?} gave {result:?}"),
        }
    }
}

/// A document whose only operation is `op`, at a place such as `get /pets`.
pub fn document(place: &str, mut operation: Value) -> Value {
    let (method, path) = place.split_once(' ').unwrap();
    operation["operationId"] = "op".into();
    json!({ "openapi": "3.0.3", "paths": { path: { method: operation } } })
}

pub fn parse(document: &Value) -> OpenApi {
    OpenApi::parse(document.to_string()).unwrap()
}

pub fn one(place: &str, operation: Value) -> OpenApi {
    parse(&document(place, operation))
}

pub fn body(media_type: &str, schema: Value) -> Value {
    json!({ "requestBody": { "required": true, "content": { media_type: { "schema": schema } } } })
}

pub fn tools(api: OpenApi) -> Vec<ToolInfo> {
    Server::builder("api", "1").merge(api.router().unwrap()).build().unwrap().catalog().tools()
}

pub async fn client(api: OpenApi) -> TestClient {
    testing::client(Server::builder("api", "1").merge(api.router().unwrap())).await.unwrap()
}

pub async fn call(api: OpenApi, arguments: Value) -> CallToolResult {
    match client(api).await.call_tool("op", arguments).await {
        Err(ClientError::Tool(failure)) => *failure,
        other => other.unwrap(),
    }
}
