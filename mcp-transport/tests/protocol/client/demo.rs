//! The server that most client tests talk to.

use std::sync::Arc;

use mcp_core::{ServerBuilder, jsonrpc::RpcError, prelude::*};
use mcp_transport::http::Headers;
use serde_json::json;
use tokio::sync::{Mutex, mpsc};

use super::reach::soon;
use crate::fixtures::{Color, Point};

/// What the handlers have done, in order.
#[derive(Clone)]
pub struct Events(mpsc::UnboundedSender<String>, Arc<Mutex<mpsc::UnboundedReceiver<String>>>);

impl Events {
    pub fn new() -> Self {
        let (sender, receiver) = mpsc::unbounded_channel();
        Self(sender, Arc::new(receiver.into()))
    }

    pub fn tell(&self, event: impl Into<String>) {
        self.0.send(event.into()).unwrap();
    }

    pub async fn expect(&self, event: &str) {
        assert_eq!(soon(self.1.lock().await.recv()).await.unwrap(), event);
    }

    pub fn take(&self) -> Vec<String> {
        let mut receiver = self.1.try_lock().unwrap();
        std::iter::from_fn(|| receiver.try_recv().ok()).collect()
    }

    /// Tells `started`, and `dropped` when it is.
    pub async fn hang<T>(self) -> T {
        struct Last(Events);

        impl Drop for Last {
            fn drop(&mut self) {
                self.0.tell("dropped");
            }
        }

        self.tell("started");
        let _last = Last(self);
        std::future::pending().await
    }
}

#[data]
struct Name {
    name: String,
}

struct Demo(Events);

/// Ask first.
#[server(name = "demo", version = "1", live(tools, resources, prompts))]
impl Demo {
    #[tool(read_only)]
    async fn add(&self, a: i64, b: i64) -> i64 {
        a + b
    }

    #[tool]
    async fn point(&self) -> Json<Point> {
        Json(Point { x: 1, y: 2 })
    }

    #[tool]
    async fn numbers(&self) -> Json<Vec<i64>> {
        Json(vec![1, 2])
    }

    #[tool]
    async fn fail(&self, code: Option<i64>) -> Result<()> {
        self.0.tell("failed");
        Err(code.map_or(Error::new("It broke."), |code| RpcError::new(code, "Chosen.").into()))
    }

    #[tool]
    async fn interview(&self, ask: &Ask) -> Result<String> {
        let Name { name } = ask.form("Who?").await?.accepted().ok_or("No name.")?;
        let (sample, roots) = tokio::try_join!(ask.sample("Greet."), ask.roots())?;
        Ok(format!("{} {name} in {}", sample.content.text(), roots[0].uri))
    }

    #[tool]
    async fn confirm(&self, ask: &Ask, what: String) -> Result<String> {
        Ok(format!("{what}: {}", ask.confirm(&what).await?))
    }

    #[tool]
    async fn report(&self, progress: &Progress, log: &Log) {
        progress.report(1, 2);
        log.debug("detail");
        log.warning("careful");
        progress.report(2, 2);
    }

    #[tool(drop_on_cancel)]
    async fn hang(&self) {
        self.0.clone().hang().await
    }

    #[tool(task)]
    async fn job(&self, ask: &Ask) -> Result<bool> {
        ask.confirm("yes").await
    }

    #[tool(task, drop_on_cancel)]
    async fn endless_job(&self) {
        self.0.clone().hang().await
    }

    #[tool]
    async fn region(&self, #[arg(header = "Region")] region: String) -> String {
        region
    }

    #[tool]
    async fn who(&self, cx: &Context, headers: Option<&Headers>) -> String {
        let header = |name| headers.and_then(|headers| headers.get(name)?.to_str().ok());
        json!([cx.caller().key(), header("authorization"), header("cookie")]).to_string()
    }

    #[resource("note://index")]
    async fn index(&self) -> &'static str {
        "Index"
    }

    #[resource("note://{id}")]
    async fn note(&self, id: u8) -> String {
        format!("Note {id}")
    }

    #[prompt]
    async fn paint(&self, color: Color) -> String {
        format!("Paint it {}.", json!(color))
    }
}

pub const TOOLS: usize = 12;

pub fn demo_builder(events: &Events) -> ServerBuilder {
    Demo(events.clone()).into_builder()
}

pub fn demo() -> (Server, Events) {
    let events = Events::new();
    (demo_builder(&events).build().unwrap(), events)
}
