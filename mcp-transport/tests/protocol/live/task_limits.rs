//! Tasks are bounded in number and in bytes, and those that were fetched make room.

use mcp_core::{Limits, Revision, ServerBuilder, Service, backend::Bus, prelude::*};
use serde_json::{Value, json};

use super::{
    replicas::{Link, memory},
    tasks::unknown,
    *,
};
use crate::{fixtures::builder, http::Way, support::Peer};

const STAGE: Stage = Stage { way: Way::Streamable, revision: Revision::V2026_07_28 };

#[tool(task)]
async fn fill(bytes: usize) -> String {
    tokio::time::sleep(std::time::Duration::from_millis(100)).await;
    "x".repeat(bytes)
}

fn server() -> ServerBuilder {
    builder().tool::<fill>().sealing_keys("1".repeat(64))
}

impl Peer {
    /// Starts a task with a result of `bytes`, and waits until it has ended.
    async fn fill(&mut self, bytes: usize) -> Value {
        let id = self.task("fill", json!({ "bytes": bytes })).await;
        pass(1).await;
        id
    }

    async fn refusal(&mut self) -> String {
        said(&self.call("fill", json!({ "bytes": 1 })).await)
    }

    async fn has_result(&mut self, id: &Value) -> bool {
        let status = self.status(id).await;
        assert!(status.starts_with("completed x") || status == unknown(id), "{status}");
        status != unknown(id)
    }
}

#[tokio::test(start_paused = true)]
async fn fetched_tasks_make_room_oldest_first_and_no_other_does() {
    let mut peer = STAGE.host(server(), |limits| limits.tasks = 3).peer().await;
    let ids = [peer.fill(1).await, peer.fill(1).await, peer.fill(1).await];
    assert!(peer.refusal().await.contains("(`tasks`)"));
    assert!(peer.has_result(&ids[2]).await && peer.has_result(&ids[1]).await);
    peer.fill(1).await;
    assert!(!peer.has_result(&ids[1]).await && peer.has_result(&ids[2]).await);
    peer.fill(1).await;
    assert!(peer.refusal().await.contains("(`tasks`)"));
    assert!(peer.has_result(&ids[0]).await);
}

fn small(limits: &mut Limits) {
    limits.task_bytes = 25_000;
}

#[tokio::test(start_paused = true)]
async fn results_count_in_bytes() {
    let mut peer = STAGE.host(server(), small).peer().await;
    let first = peer.fill(10_000).await;
    assert!(peer.has_result(&first).await);
    for _ in 0..10 {
        let id = peer.fill(10_000).await;
        assert!(peer.has_result(&id).await);
    }
    assert!(!peer.has_result(&first).await);

    // The third passes the limit and is kept, and the next task does not run.
    let unfetched = [peer.fill(10_000).await, peer.fill(10_000).await, peer.fill(10_000).await];
    assert!(peer.refusal().await.contains("(`task_bytes`)"));
    for id in unfetched {
        assert!(peer.has_result(&id).await);
    }
}

#[tokio::test(start_paused = true)]
async fn tasks_that_end_together_beyond_the_limit_say_that_they_have_run() {
    let mut peer = STAGE.host(server(), small).peer().await;
    let mut ids = Vec::new();
    for bytes in [30_000, 30_000, 1] {
        ids.push(peer.task("fill", json!({ "bytes": bytes })).await);
        tokio::time::sleep(std::time::Duration::from_millis(1)).await;
    }
    let lost = peer.status(&ids[1]).await;
    assert!(lost.starts_with("failed -32603: The task has run, but there is no room"), "{lost}");
    assert!(peer.has_result(&ids[0]).await && peer.has_result(&ids[2]).await);
}

#[tokio::test(start_paused = true)]
async fn one_caller_leaves_room_for_another_and_evicts_only_its_own_for_its_share() {
    let host = STAGE.host(server(), |limits| limits.tasks = 9);
    let (mut ada, mut bo) = (host.caller("ada").peer().await, host.caller("bo").peer().await);
    let other = bo.fill(1).await;
    assert!(bo.has_result(&other).await);
    for _ in 0..6 {
        ada.fill(1).await;
    }
    assert!(ada.refusal().await.starts_with("-31000: This caller has its share of the limit of 9"));
    assert!(bo.has_result(&other).await);
    bo.fill(1).await;
}

#[tokio::test(start_paused = true)]
async fn a_result_that_another_replica_has_served_makes_room_too() {
    let memory = memory();
    let replica = async || {
        let server = server().build().unwrap();
        server.attach(&Link::to(&memory).backend().await).unwrap();
        STAGE.host(server, |limits| limits.tasks = 1).peer().await
    };
    let (mut one, mut other) = (replica().await, replica().await);
    let first = one.fill(1).await;
    assert!(other.has_result(&first).await);
    pass(1).await;
    let second = one.fill(1).await;
    assert!(!other.has_result(&first).await);

    // The message as it is fixed for version 1.
    let message = format!(r#"{{"v":1,"data":["other",{{"fetched":{second}}}],"server":"test"}}"#);
    assert!(one.refusal().await.contains("(`tasks`)"));
    memory.publish(message.as_bytes()).await.unwrap();
    pass(1).await;
    one.fill(1).await;
}
