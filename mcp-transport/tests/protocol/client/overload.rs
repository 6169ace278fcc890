//! A server or a caller that asks too much of a host or a proxy costs the others nothing.

use std::{
    io,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use mcp_core::{
    Limits,
    client::{Callers, Change, Host, Proxy},
};
use mcp_transport::{Bytes, Driver, Transport, connect, memory};
use serde_json::{Value, json};
use tokio::{sync::Semaphore, time::timeout};

use super::{demo::demo, reach::*, scripted::*};
use crate::{
    fixtures::{add, builder},
    support::{Peer, outcome},
};

fn limits(change: impl FnOnce(&mut Limits)) -> Limits {
    let mut limits = Limits::default();
    change(&mut limits);
    limits
}

#[tokio::test(start_paused = true)]
async fn a_list_that_never_ends_is_cut_off_in_bytes() {
    let endless = || {
        scripted(|method, request, seen| {
            let page = seen.count("tools/list").to_string();
            let tool =
                json!({ "name": page, "inputSchema": {}, "description": "x".repeat(10_000) });
            let page = json!({ "tools": [tool], "nextCursor": page });
            (method == "tools/list").then(|| vec![result(request, page)])
        })
    };
    let settings = plain().limits(limits(|limits| limits.list_bytes = 100_000));
    let (server, seen) = endless();
    let client = settings.clone().connect(server).await.unwrap();
    assert_has(client.tools().into_vec().await.unwrap_err(), "100000 bytes (`list_bytes`)");
    assert_eq!(seen.count("tools/list"), 9);

    let host = Host::builder(settings).server("bad", endless().0);
    let tools = host.server("good", in_memory(builder().tool::<add>())).start().tools().await;
    assert_eq!(tools.iter().map(|tool| &tool.name).collect::<Vec<_>>(), ["good__add"]);
}

#[tokio::test(start_paused = true)]
async fn a_server_that_says_list_changed_after_each_list_is_asked_less_and_less() {
    // One whose list never differs, and one whose list always does.
    for (differs, expected) in [(false, 15..25), (true, 1000..1300)] {
        let (server, seen) = scripted(move |method, request, seen| {
            let name = if differs { seen.count("tools/list") } else { 0 }.to_string();
            let list = result(request, json!({ "tools": [{ "name": name, "inputSchema": {} }] }));
            let changed = notice("notifications/tools/list_changed", json!({}));
            (method == "tools/list").then(|| vec![list, changed])
        });
        let host = Host::builder(plain()).server("noisy", server).start();
        pass(60).await;
        assert!(expected.contains(&seen.count("tools/list")), "{}", seen.count("tools/list"));
        assert_eq!(host.tools().await.len(), 1);
    }
}

/// A transport whose peer reads only while `open` has a permit. It counts what it has read.
struct Valve {
    wire: memory::MemoryTransport,
    open: Arc<Semaphore>,
    bytes: Arc<AtomicUsize>,
}

impl Transport for Valve {
    async fn receive(&self, limit: usize) -> io::Result<Option<Bytes>> {
        self.wire.receive(limit).await
    }

    async fn send(&self, messages: Vec<Bytes>) -> io::Result<()> {
        drop(self.open.acquire().await);
        self.bytes.fetch_add(messages.iter().map(Bytes::len).sum(), Relaxed);
        self.wire.send(messages).await
    }
}

fn valve() -> (Valve, Arc<Semaphore>, Arc<AtomicUsize>) {
    let (wire, theirs) = memory::pair();
    let driver = Driver::new(builder().tool::<add>()).unwrap();
    tokio::spawn(driver.serve(theirs, std::future::pending()));
    let (open, bytes) = (Arc::new(Semaphore::new(1)), Arc::<AtomicUsize>::default());
    (Valve { wire, open: open.clone(), bytes: bytes.clone() }, open, bytes)
}

#[tokio::test(start_paused = true)]
async fn cancelled_calls_do_not_wait_for_a_server_that_has_stopped_reading() {
    let (valve, open, bytes) = valve();
    let client = plain().connect(connect::over(valve)).await.unwrap();
    let closed = open.acquire().await;
    let arguments = json!({ "a": 1, "b": 2, "padding": "x".repeat(400_000) });
    for _ in 0..20 {
        let call = client.call_tool("add", &arguments).into_future();
        assert!(timeout(Duration::from_millis(10), call).await.is_err());
    }
    drop(closed);
    assert_eq!(said(client.call_tool("add", json!({ "a": 1, "b": 2 }))).await, "3");
    assert!((800_000..900_000).contains(&bytes.load(Relaxed)), "{bytes:?}");
}

#[tokio::test(start_paused = true)]
async fn a_server_that_hangs_gets_only_its_share_of_a_gateways_calls() {
    let (valve, open, _) = valve();
    let host = Host::builder(plain()).server("hung", connect::over(valve));
    let host = host.server("good", in_memory(builder().tool::<add>())).start();
    assert_eq!(host.tools().await.len(), 2);
    let _closed = open.acquire().await;
    let driver = Driver::new(Proxy::for_host(host)).unwrap().limits(limits(|it| it.calls = 8));
    let (mut peer, sum) = (Peer::connect(&driver, OLD).ready().await, json!({ "a": 1, "b": 2 }));
    for _ in 0..6 {
        peer.begin("tools/call", json!({ "name": "hung__add", "arguments": sum })).await;
    }
    pass(1).await;
    let refusal = outcome(&peer.call("hung__add", sum.clone()).await);
    assert_has(refusal, "-31000: The server `hung` has not answered its earlier calls");
    assert_eq!(outcome(&peer.call("good__add", sum).await), "3");
}

#[tokio::test(start_paused = true)]
async fn a_thousand_subscriptions_leave_the_server_room_for_calls_and_all_work() {
    let server = demo().0;
    let upstream =
        plain().for_proxy(Callers::Many).connect(in_memory(server.clone())).await.unwrap();
    let driver = Driver::new(Proxy::for_client(upstream.clone())).unwrap();
    let mut peer = Peer::connect(&driver, OLD).ready().await;
    for index in 0..1024 {
        peer.result("resources/subscribe", json!({ "uri": format!("note://{index}") })).await;
    }
    assert_eq!(upstream.call_tool("numbers", ()).decode::<Value>().await.unwrap(), json!([1, 2]));
    let mut own = upstream.listen([Change::Resource("note://2000".into())]).await.unwrap();
    server.catalog().resource_updated("note://2000");
    assert!(soon(own.next()).await.is_some());

    peer.result("resources/unsubscribe", json!({ "uri": "note://500" })).await;
    for uri in ["note://0", "note://16", "note://501", "note://1023"] {
        server.catalog().resource_updated(uri);
        assert_eq!(peer.next().await["params"]["uri"], uri);
    }
}
