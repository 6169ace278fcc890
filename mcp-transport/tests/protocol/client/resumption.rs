//! The client gets its result from the server through connections that are cut.

use std::sync::{Arc, Mutex};

use mcp_core::{Revision, prelude::*};
use mcp_transport::connect::Http;
use serde_json::json;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt, copy},
    net::TcpStream,
    sync::Notify,
};

use super::{demo::Events, reach::*};

/// A relay that cuts a connection when the server sends the next of some texts.
#[derive(Clone)]
struct Cutter {
    /// Each text, and whether it still reaches the client.
    cuts: Arc<Mutex<Vec<(&'static str, bool)>>>,
    has_cut: Arc<Notify>,
}

impl Cutter {
    fn new(cuts: &[(&'static str, bool)]) -> Self {
        Self { cuts: Arc::new(Mutex::new(cuts.into())), has_cut: Arc::default() }
    }

    /// Serves `server` behind the relay.
    async fn serve(&self, server: mcp_core::ServerBuilder) -> Http {
        let target = serve(server.state(self.clone())).await.replace("http://", "");
        let ((listener, origin), cutter) = (listener().await, self.clone());
        tokio::spawn(async move {
            while let Ok((near, _)) = listener.accept().await {
                let far = TcpStream::connect(&target).await.unwrap();
                tokio::spawn(cutter.clone().relay(near, far));
            }
        });
        Http::new(origin + "/mcp")
    }

    async fn relay(self, mut near: TcpStream, mut far: TcpStream) {
        let ((mut requests, mut to_client), (mut responses, mut to_server)) =
            (near.split(), far.split());
        let responding = async {
            let mut bytes = Vec::with_capacity(64 << 10);
            while responses.read_buf(&mut bytes).await.is_ok_and(|count| count > 0) {
                let cut = self.take_cut(&String::from_utf8_lossy(&bytes));
                if cut != Some(false) {
                    let _client_is_gone = to_client.write_all(&bytes).await;
                }
                if cut.is_some() {
                    return self.has_cut.notify_one();
                }
                bytes.clear();
            }
        };
        tokio::select! {
            _ = copy(&mut requests, &mut to_server) => {}
            () = responding => {}
        }
    }

    fn take_cut(&self, sent: &str) -> Option<bool> {
        let mut cuts = self.cuts.lock().unwrap();
        sent.contains(cuts.first()?.0).then(|| cuts.remove(0).1)
    }
}

/// Stays silent until its connection is cut, unless it has a `greeting` to log.
#[tool]
async fn outlast(
    greeting: Option<String>,
    log: &Log,
    cutter: &State<Cutter>,
    events: &State<Events>,
) -> &'static str {
    events.tell("ran");
    if let Some(greeting) = greeting {
        log.info(greeting);
    }
    cutter.has_cut.notified().await;
    "survived"
}

#[tool]
async fn ask_later(ask: &Ask, log: &Log, cutter: &State<Cutter>) -> Result<String> {
    if !cutter.cuts.lock().unwrap().is_empty() {
        log.info("thinking");
        cutter.has_cut.notified().await;
    }
    Ok(format!("confirmed: {}", ask.confirm("Go on?").await?))
}

#[tokio::test]
async fn a_result_arrives_though_its_connection_is_cut_and_then_loses_it() {
    for (revision, greeting, first_cut) in
        [(OLD, None, "data:\n\n"), (Revision::V2025_06_18, Some("hello"), "hello")]
    {
        let (cutter, events) =
            (Cutter::new(&[(first_cut, true), ("survived", false)]), Events::new());
        let server = Server::builder("cut", "1").state(events.clone()).tool::<outlast>();
        let client = plain().revision(revision).connect(cutter.serve(server).await).await.unwrap();
        assert_eq!(
            said(client.call_tool("outlast", json!({ "greeting": greeting }))).await,
            "survived"
        );
        assert_eq!(events.take(), ["ran"]);
        assert!(cutter.cuts.lock().unwrap().is_empty());
    }
}

#[tokio::test]
async fn an_input_request_waits_for_the_client_to_come_back() {
    let cutter = Cutter::new(&[("thinking", true)]);
    let server = cutter.serve(Server::builder("cut", "1").tool::<ask_later>()).await;
    let client = answering().revision(OLD).connect(server).await.unwrap();
    assert_eq!(said(client.call_tool("ask_later", json!({}))).await, "confirmed: true");
}
