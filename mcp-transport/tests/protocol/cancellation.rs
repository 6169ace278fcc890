//! Which handlers are dropped when their call is cancelled, and which run to their end.

use std::time::Duration;

use mcp_core::{Revision, prelude::*};
use serde_json::json;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use crate::support::{Peer, outcome, revisions};

struct Worker(UnboundedSender<&'static str>);

/// Reports the start of a handler, and the moment when its future goes away.
struct Running<'a>(&'a Worker);

impl Drop for Running<'_> {
    fn drop(&mut self) {
        self.0.report("gone");
    }
}

#[server]
impl Worker {
    fn report(&self, event: &'static str) {
        // A test may end before its server does.
        let _ = self.0.send(event);
    }

    async fn work(&self, cancellation: &Cancellation) {
        let _running = Running(self);
        self.report("started");
        cancellation.cancelled().await;
        tokio::time::sleep(Duration::from_secs(1)).await;
        self.report("finished");
    }

    #[tool]
    async fn plain(&self, cancellation: &Cancellation) {
        self.work(cancellation).await
    }

    #[tool(destructive)]
    async fn destructive(&self, cancellation: &Cancellation) {
        self.work(cancellation).await
    }

    #[tool(finish_on_cancel)]
    async fn opted_in(&self, cancellation: &Cancellation) {
        self.work(cancellation).await
    }

    #[tool]
    fn blocking(&self, cancellation: &Cancellation) {
        let _running = Running(self);
        self.report("started");
        tokio::runtime::Handle::current().block_on(cancellation.cancelled());
        self.report("finished");
    }
}

async fn start(revision: Revision) -> (Peer, UnboundedReceiver<&'static str>) {
    let (sender, events) = unbounded_channel();
    (Peer::start(Worker(sender), revision).await, events)
}

#[tokio::test(start_paused = true)]
async fn a_cancelled_call_is_never_answered() {
    let to_its_end = &["finished", "gone"][..];
    for revision in revisions() {
        for (name, expected) in [
            ("plain", &["gone"][..]),
            ("destructive", to_its_end),
            ("opted_in", to_its_end),
            ("blocking", to_its_end),
        ] {
            let (mut peer, mut events) = start(revision).await;
            let id = peer.begin("tools/call", json!({ "name": name })).await;
            assert_eq!(events.recv().await, Some("started"));
            peer.notify("notifications/cancelled", json!({ "requestId": id })).await;
            // The end of input waits for what runs to its end.
            assert!(peer.finish().await.is_empty());
            let seen: Vec<_> = std::iter::from_fn(|| events.try_recv().ok()).collect();
            assert_eq!(seen, expected, "{name}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn only_the_named_call_is_cancelled() {
    let (mut peer, _events) = start(Revision::V2026_07_28).await;
    let kept = peer.begin("tools/call", json!({ "name": "plain" })).await;
    let cancelled = peer.begin("tools/call", json!({ "name": "plain" })).await;
    // The string "1" is another id than the number 1.
    for id in [json!(kept.to_string()), cancelled] {
        peer.notify("notifications/cancelled", json!({ "requestId": id })).await;
    }
    let rest = peer.finish().await;
    let rest: Vec<_> = rest.iter().map(|reply| (&reply["id"], outcome(reply))).collect();
    assert_eq!(rest, [(&kept, "-32603: The server stopped before the call had ended.".into())]);
}
