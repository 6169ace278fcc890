//! Which handlers are dropped when their call is cancelled, and which run to their end.

use std::{future::pending, time::Duration};

use mcp_core::{
    Revision,
    jsonrpc::{Notification, Params},
    prelude::*,
};
use mcp_transport::{Driver, Lines};
use serde_json::json;
use tokio::{
    io::{AsyncWriteExt, duplex},
    sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel},
    time::Instant,
};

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

    #[tool(read_only)]
    async fn read_only(&self, cancellation: &Cancellation) {
        self.work(cancellation).await
    }

    #[tool(drop_on_cancel)]
    async fn opted_out(&self, cancellation: &Cancellation) {
        self.work(cancellation).await
    }

    #[tool(timeout = Duration::from_secs(1))]
    async fn endless(&self) {
        let _running = Running(self);
        pending().await
    }

    #[tool(destructive)]
    async fn talkative(&self, cx: &Context) {
        let _running = Running(self);
        self.report("started");
        while cx.notify(Notification::new("example/news", Params::default())).await {}
        tokio::time::sleep(Duration::from_secs(3)).await;
        self.report("finished");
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
            ("read_only", &["gone"][..]),
            ("opted_out", &["gone"]),
            ("plain", to_its_end),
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

#[tokio::test(start_paused = true)]
async fn a_tool_that_does_not_end_is_dropped_after_the_grace() {
    let (mut peer, mut events) = start(Revision::V2026_07_28).await;
    let started = Instant::now();
    assert!(outcome(&peer.call("endless", json!({})).await).contains("its time-out of 1s"));
    assert_eq!(started.elapsed().as_secs(), 1);
    assert_eq!(events.recv().await, Some("gone"));
    assert_eq!(started.elapsed().as_secs(), 6);
}

#[tokio::test(start_paused = true)]
async fn a_tool_has_its_grace_when_the_host_dies_with_output_unread() {
    let ((mut writer, stdin), (stdout, reader)) = (duplex(4096), duplex(256));
    let (sender, mut events) = unbounded_channel();
    let driver = Driver::new(Worker(sender)).unwrap();
    let serving = tokio::spawn(driver.serve(Lines::new(stdin, stdout), pending()));
    let call = Peer::connect(&driver, Revision::V2026_07_28)
        .envelope("tools/call", json!({ "name": "talkative" }));
    writer.write_all(format!("{call}\n").as_bytes()).await.unwrap();
    assert_eq!(events.recv().await, Some("started"));
    tokio::time::sleep(Duration::from_secs(1)).await;
    drop(reader);
    serving.await.unwrap().unwrap();
    assert_eq!(events.try_recv(), Ok("finished"));
}
