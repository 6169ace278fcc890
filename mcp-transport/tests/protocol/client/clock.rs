//! Durations do not follow the time of day.

use std::{
    sync::{
        Arc,
        atomic::{AtomicI64, Ordering::SeqCst},
    },
    time::Duration,
};

use mcp_core::{
    BoxFuture, Runtime,
    backend::{MemoryStore, Store},
    client::{ClientError, Connect, Dial, Inbox, Link},
};
use mcp_transport::TokioRuntime;
use serde_json::json;

use super::{reach::*, scripted::*};
use crate::live::clock::OwnClock;

/// A time of day that is off by some hours.
#[derive(Clone, Default)]
struct Adjustable(Arc<AtomicI64>);

impl Adjustable {
    fn shift(&self, hours: i64) {
        self.0.store(hours, SeqCst);
    }

    fn runtime(&self) -> impl Runtime + use<> {
        let hours = self.0.clone();
        let now = move || {
            let (now, hours) = (TokioRuntime::current().now(), hours.load(SeqCst));
            let shift = Duration::from_secs(hours.unsigned_abs() * 3600);
            if hours < 0 { now - shift } else { now + shift }
        };
        OwnClock { now, has_instant: true }
    }
}

/// A server whose client runs on that clock.
struct OnClock<S>(S, Adjustable);

impl<S: Connect> Connect for OnClock<S> {}

impl<S: Connect> Dial for OnClock<S> {
    fn runtime(&self) -> Arc<dyn Runtime> {
        Arc::new(self.1.runtime())
    }

    fn dial(&self, inbox: Inbox) -> BoxFuture<'_, Result<Arc<dyn Link>, ClientError>> {
        self.0.dial(inbox)
    }
}

#[tokio::test(start_paused = true)]
async fn a_clock_that_is_set_back_delays_no_reconnection() {
    let (server, _) = scripted(|method, _, seen| {
        (method == "initialize" && seen.count(method) == 1).then(|| vec![DIE.into()])
    });
    let clock = Adjustable::default();
    let client = plain().retries(0).connect_lazily(OnClock(server, clock.clone()));
    assert_eq!(loss(&client.call_tool("read", ()).await), (None, false));
    clock.shift(-1);
    pass(1).await;
    assert_eq!(said(client.call_tool("read", ())).await, "done");
}

#[tokio::test(start_paused = true)]
async fn cached_results_and_stored_records_last_their_time_whatever_the_clock_says() {
    for hours in [-1, 1] {
        let (server, seen) = scripted(|method, request, _| {
            (method == "tools/list")
                .then(|| vec![result(request, json!({ "tools": [], "ttlMs": 60_000 }))])
        });
        let clock = Adjustable::default();
        let client = plain().connect(OnClock(server, clock.clone())).await.unwrap();
        let store = MemoryStore::new(clock.runtime());
        client.tools().into_vec().await.unwrap();
        store.compare_and_set("key", None, b"1", Duration::from_secs(60)).await.unwrap();
        clock.shift(hours);
        for (seconds, lists, is_kept) in [(59, 1, true), (2, 2, false)] {
            pass(seconds).await;
            client.tools().into_vec().await.unwrap();
            assert_eq!(seen.count("tools/list"), lists);
            assert_eq!(store.get("key").await.unwrap().is_some(), is_kept);
        }
    }
}
