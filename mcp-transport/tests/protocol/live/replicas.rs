//! Several servers on one store and bus, which can fail.

use std::{
    io,
    sync::{Arc, Mutex},
    time::Duration,
};

use mcp_core::{
    BoxStream, Service, async_trait,
    backend::{Backend, Bus, MemoryStore, Store},
    prelude::*,
};
use mcp_transport::TokioRuntime;
use serde_json::json;

use super::{changes::NOTHING, tasks::*, *};

pub const UNAVAILABLE: &str = "-31000: The server's shared store is unavailable. Try again later.";

#[derive(Clone, Copy, PartialEq)]
pub enum Fault {
    None,
    Refuses,
    Hangs,
    /// Says of every write that another came first.
    Conflicts,
}

/// One server's way to a shared [`MemoryStore`].
#[derive(Clone)]
pub struct Link(Arc<Mutex<(MemoryStore, Fault)>>, Events);

impl Link {
    pub fn to(memory: &MemoryStore) -> Self {
        Self(Arc::new(Mutex::new((memory.clone(), Fault::None))), Events::default())
    }

    pub async fn backend(&self) -> Backend {
        Backend::connect(TokioRuntime::current(), self.clone(), self.clone()).await.unwrap()
    }

    /// How often it was used since the last time that this was asked.
    pub fn uses(&self) -> usize {
        self.1.take().len()
    }

    pub fn move_to(&self, memory: &MemoryStore) {
        self.0.lock().unwrap().0 = memory.clone();
    }

    pub fn set(&self, fault: Fault) {
        self.0.lock().unwrap().1 = fault;
    }

    async fn reach(&self) -> io::Result<(MemoryStore, Fault)> {
        self.1.add("use");
        let reached = self.0.lock().unwrap().clone();
        match reached.1 {
            Fault::Refuses => Err(io::Error::other("the password hunter2 is wrong")),
            Fault::Hangs => std::future::pending().await,
            Fault::None | Fault::Conflicts => Ok(reached),
        }
    }
}

#[async_trait]
impl Store for Link {
    async fn get(&self, key: &str) -> io::Result<Option<Vec<u8>>> {
        self.reach().await?.0.get(key).await
    }

    async fn compare_and_set(
        &self,
        key: &str,
        old: Option<&[u8]>,
        new: &[u8],
        life: Duration,
    ) -> io::Result<bool> {
        // Another writer can come in between, as with a remote store.
        tokio::task::yield_now().await;
        let (memory, fault) = self.reach().await?;
        Ok(fault != Fault::Conflicts && memory.compare_and_set(key, old, new, life).await?)
    }
}

#[async_trait]
impl Bus for Link {
    async fn publish(&self, message: &[u8]) -> io::Result<()> {
        self.reach().await?.0.publish(message).await
    }

    async fn subscribe(&self) -> io::Result<BoxStream<'static, Vec<u8>>> {
        self.reach().await?.0.subscribe().await
    }

    async fn publish_to(&self, address: &str, message: &[u8]) -> io::Result<()> {
        self.reach().await?.0.publish_to(address, message).await
    }

    async fn subscribe_as(&self, address: &str) -> io::Result<BoxStream<'static, Vec<u8>>> {
        self.reach().await?.0.subscribe_as(address).await
    }
}

/// Returns true if a message for all replicas has come since `bystander` has subscribed.
pub async fn has_overheard(bystander: &mut BoxStream<'static, Vec<u8>>) -> bool {
    let next = std::future::poll_fn(|cx| bystander.as_mut().poll_next(cx));
    tokio::time::timeout(seconds(1), next).await.is_ok()
}

pub fn memory() -> MemoryStore {
    MemoryStore::new(TokioRuntime::current())
}

pub struct Replica {
    pub host: Host,
    pub catalog: Catalog,
    events: Events,
    link: Link,
}

pub async fn replica(stage: Stage, memory: &MemoryStore) -> Replica {
    let ((server, events), link) = (jobs(), Link::to(memory));
    let server = server.live([List::Tools, List::Prompts, List::Resources]);
    let server = server.sealing_keys("1".repeat(64)).build().unwrap();
    server.attach(&link.backend().await).unwrap();
    Replica { catalog: server.catalog(), host: stage.host(server, |_| {}), events, link }
}

async fn pair(stage: Stage) -> (Replica, Replica) {
    let memory = memory();
    (replica(stage, &memory).await, replica(stage, &memory).await)
}

#[tokio::test(start_paused = true)]
async fn a_server_takes_one_backend_and_needs_a_shared_key_for_it() {
    let backend = Backend::connect(TokioRuntime::current(), memory(), memory()).await.unwrap();
    let refusal = jobs().0.build().unwrap().attach(&backend).unwrap_err().to_string();
    assert!(refusal.contains("all replicas need the same MCP_STATE_KEY"), "{refusal}");
    let server = jobs().0.sealing_keys("1".repeat(64)).build().unwrap();
    server.attach(&backend).unwrap();
    assert_eq!(
        server.attach(&backend).unwrap_err().to_string(),
        "the shared backend: the server already has one"
    );
}

#[tokio::test(start_paused = true)]
async fn a_notice_reaches_its_audience_on_every_replica_once() {
    for stage in stages() {
        let (one, other) = pair(stage).await;
        let mut peers = Vec::new();
        for host in [one.host.caller("ada"), other.host.caller("ada"), other.host.caller("bo")] {
            peers.push(host.peer().await);
            peers.last_mut().unwrap().listen(&["note://1"]).await;
        }
        one.catalog.list_changed(List::Tools);
        one.catalog.only_for(&Caller::new("ada")).resource_updated("note://1");
        for (peer, expected) in
            peers.iter().zip([&["tools", "note://1"][..], &["tools", "note://1"], &["tools"]])
        {
            assert_eq!(peer.heard().await, expected);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn notices_wait_for_the_bus_and_listeners_refresh_if_some_were_lost() {
    let everything = ["tools", "resources", "prompts", "note://1"];
    for stage in since(mcp_core::Revision::V2025_11_25) {
        let memory = memory();
        let (one, other) = (replica(stage, &memory).await, replica(stage, &memory).await);
        let mut peer = other.host.peer().await;
        peer.listen(&["note://1"]).await;
        // The second time the sender's queue overflows.
        for (changes, expected) in [(1, &["tools"][..]), (10_002, &everything)] {
            one.link.set(Fault::Refuses);
            (0..changes).for_each(|_| one.catalog.list_changed(List::Tools));
            assert_eq!(peer.heard().await, NOTHING);
            one.link.set(Fault::None);
            assert_eq!(peer.heard().await, expected);
        }
        // A subscriber that is this far behind loses its stream.
        other.link.set(Fault::Refuses);
        for _ in 0..10_001 {
            memory.publish(b"").await.unwrap();
        }
        assert_eq!(peer.heard().await, NOTHING);
        other.link.set(Fault::None);
        assert_eq!(peer.heard().await, everything);
    }
}

#[tokio::test(start_paused = true)]
async fn another_replica_shows_answers_and_cancels_a_task() {
    for stage in stateless() {
        let (one, other) = pair(stage).await;
        let (mut here, mut there) =
            (one.host.caller("ada").peer().await, other.host.caller("ada").peer().await);
        let id = here.task("interview", json!({})).await;
        assert_eq!(other.host.peer().await.status(&id).await, unknown(&id));
        let mut listener = other.host.caller("ada").peer().await;
        listener.listen_for(json!({ "taskIds": [id] })).await;
        assert_eq!(listener.statuses(1).await, ["input_required sure who"]);
        // Two answers at once, of which neither may undo the other.
        let answers = both_answers();
        tokio::join!(
            here.update(&id, json!({ "who": answers["who"] })),
            there.update(&id, json!({ "sure": answers["sure"] }))
        );
        assert_eq!(listener.statuses(1).await.last().unwrap(), "completed Ada");

        let id = here.work(100).await;
        pass(100).await;
        assert_eq!(there.status(&id).await, "working Working (11 of 100)");
        there.cancel(&id).await;
        assert_eq!(here.status(&id).await, "cancelled");
        assert_eq!((one.events.take(), other.events.take()), (vec!["run", "gone"], vec![]));
    }
}

#[tokio::test(start_paused = true)]
async fn a_failing_store_starts_no_task_and_loses_no_result() {
    for stage in stateless() {
        for fault in [Fault::Refuses, Fault::Hangs, Fault::Conflicts] {
            let Replica { host, link, events, .. } = replica(stage, &memory()).await;
            let mut peer = host.peer().await;
            let id = peer.work(1).await;
            link.set(fault);
            assert_eq!(said(&peer.call("work", json!({ "steps": 0 })).await), UNAVAILABLE);
            assert_eq!(said(&peer.cancel(&id).await), UNAVAILABLE);
            pass(100).await;
            link.set(Fault::None);
            pass(3).await;
            assert_eq!(peer.status(&id).await, "completed Done.");
            assert_eq!(events.take(), ["gone"]);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_running_task_is_restored_in_a_store_that_lost_it() {
    for stage in stateless() {
        let Replica { host, link, .. } = replica(stage, &memory()).await;
        let mut peer = host.caller("ada").peer().await;
        let (ended, id) = (peer.work(0).await, peer.task("interview", json!({})).await);
        pass(1).await;
        link.move_to(&memory());
        assert_eq!(peer.status(&id).await, "-31000: The task is being restored. Try again.");
        assert_eq!(peer.status(&id).await, "input_required sure who");
        assert_eq!(host.peer().await.status(&id).await, unknown(&id));
        peer.update(&id, both_answers()).await;
        assert_eq!(peer.status(&id).await, "completed Ada");
        assert_eq!(peer.status(&ended).await, unknown(&ended));
    }
}

#[tokio::test(start_paused = true)]
async fn just_after_an_outage_a_missing_task_is_not_given_up() {
    for stage in stateless() {
        let memory = memory();
        let mut peer = replica(stage, &memory).await.host.peer().await;
        let id = json!("0".repeat(32));
        // A subscriber that is this far behind loses its stream.
        for _ in 0..10_001 {
            memory.publish(b"").await.unwrap();
        }
        assert_eq!(peer.status(&id).await, "-31000: The task is being restored. Try again.");
        pass(3).await;
        assert_eq!(peer.status(&id).await, unknown(&id));
    }
}

#[tokio::test(start_paused = true)]
async fn a_task_whose_lease_runs_out_fails_for_good_and_its_handler_stops() {
    let lost = "failed -32603: The server process that ran this task has stopped. The task may have done a part of its work.";
    for stage in stateless() {
        let (one, other) = pair(stage).await;
        let (mut here, mut there) = (one.host.peer().await, other.host.peer().await);
        let id = here.work(100).await;
        pass(1).await;
        one.link.set(Fault::Hangs);
        there.listen_for(json!({ "taskIds": [id] })).await;
        assert_eq!(there.statuses(25).await, ["working Working (1 of 100)"]);
        assert_eq!(there.statuses(10).await, [lost]);
        assert!(one.events.take().is_empty());
        one.link.set(Fault::None);
        pass(5).await;
        assert_eq!(one.events.take(), ["gone"]);
        assert_eq!(here.status(&id).await, lost);
    }
}
