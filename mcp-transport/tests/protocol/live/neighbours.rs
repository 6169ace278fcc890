//! Servers of different names on one store and bus.

use mcp_core::{
    Revision, Service,
    backend::{MemoryStore, Store},
    prelude::*,
};
use mcp_transport::http::Config;
use serde_json::json;

use super::{
    changes::NOTHING,
    replicas::{Link, memory},
    *,
};
use crate::http::client::{SESSION, Site, request};

#[tool(task)]
async fn report() -> &'static str {
    "Secret."
}

fn server(name: &str) -> Server {
    let server = Server::builder(name, "1").live([List::Tools]).tool::<report>();
    server.sealing_keys("1".repeat(64)).build().unwrap()
}

#[tokio::test(start_paused = true)]
async fn they_share_no_task_and_no_notification() {
    for stage in stateless() {
        let (memory, mut peers) = (memory(), Vec::new());
        let servers = ["billing", "billing", "wiki"].map(server);
        for server in &servers {
            server.attach(&Link::to(&memory).backend().await).unwrap();
            peers.push(stage.start(server.clone()).await);
        }
        let id = peers[0].task("report", json!({})).await;
        assert_eq!(peers[1].status(&id).await, "completed Secret.");
        assert!(peers[2].status(&id).await.contains("There is no task"));

        for peer in &mut peers[1..] {
            peer.listen_for(json!({ "toolsListChanged": true })).await;
        }
        servers[0].catalog().list_changed(List::Tools);
        assert_eq!(peers[1].heard().await, ["tools"]);
        assert_eq!(peers[2].heard().await, NOTHING);
    }
}

#[tokio::test(start_paused = true)]
async fn they_share_no_session() {
    async fn site(name: &str, memory: &MemoryStore) -> Site {
        Site::mounted(server(name), Config::new().backend(Link::to(memory).backend().await))
    }
    let memory = memory();
    let (billing, replica) =
        (site("our billing", &memory).await, site("our billing", &memory).await);
    let wiki = site("wiki", &memory).await;
    let id = billing.initialize(Revision::V2025_11_25.as_str(), json!({})).await;
    let ping = async |site: &Site| {
        pass(1).await;
        site.post(&request("ping", json!({}))).header(SESSION, &id).await.status
    };
    assert_eq!(wiki.request("DELETE", "/mcp").header(SESSION, &id).await.status, 204);
    assert_eq!([ping(&billing).await, ping(&replica).await], [200, 200]);
    assert_eq!(billing.request("DELETE", "/mcp").header(SESSION, &id).await.status, 204);
    assert_eq!(ping(&replica).await, 404);

    let key = format!("server:our%20billing:session:{}", id.split('.').nth(2).unwrap());
    assert!(memory.get(&key).await.unwrap().is_some());
}
