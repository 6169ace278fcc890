//! A rate limit that replicas count together.

use mcp_core::{Service, middleware::RateLimit, prelude::*};
use mcp_transport::testing::{self, TestClient};

use super::{replicas::*, *};

#[tool(layer = RateLimit::per_minute(2))]
async fn search() {}

#[tool(layer = RateLimit::per_minute(2))]
async fn export() {}

async fn replica(link: &Link, caller: &str) -> TestClient {
    let server = Server::builder("s", "1").sealing_keys("1".repeat(64));
    let server = server.tool::<search>().tool::<export>().build().unwrap();
    server.attach(&link.backend().await).unwrap();
    testing::client(server).caller(Caller::new(caller)).await.unwrap()
}

async fn allows(client: &TestClient, tool: &str) -> bool {
    client.call_tool(tool, ()).await.is_ok()
}

#[tokio::test(start_paused = true)]
async fn each_caller_and_each_limit_has_one_allowance_on_all_replicas() {
    let link = Link::to(&memory());
    let (one, other) = (replica(&link, "ada").await, replica(&link, "ada").await);
    assert!(allows(&one, "search").await && allows(&other, "search").await);
    assert!(!allows(&one, "search").await && !allows(&other, "search").await);
    assert!(allows(&one, "export").await && allows(&replica(&link, "bo").await, "search").await);
    pass(31).await;
    assert!(allows(&other, "search").await && !allows(&one, "search").await);
}

#[tokio::test(start_paused = true)]
async fn while_the_store_is_away_each_replica_counts_alone() {
    for fault in [Fault::Refuses, Fault::Hangs] {
        let link = Link::to(&memory());
        let replicas = [replica(&link, "ada").await, replica(&link, "ada").await];
        link.set(fault);
        for client in &replicas {
            for expected in [true, true, false] {
                assert_eq!(allows(client, "search").await, expected);
            }
        }
    }
}
