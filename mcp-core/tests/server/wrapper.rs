//! A `Service` that implements only `call` loses nothing of the server inside.

use mcp_core::{
    Reply, Service, async_trait,
    jsonrpc::Request,
    prelude::*,
    serde_json::{Value, json},
};
use tokio::sync::mpsc;

use crate::{
    fixtures::builder,
    support::{Peer, revisions},
};

struct OnlyCall<S>(S);

#[async_trait]
impl<S: Service> Service for OnlyCall<S> {
    async fn call(&self, request: Request, cx: Context) -> Result<Reply, RpcError> {
        self.0.call(request, cx).await
    }
}

#[tokio::test]
async fn notifications_reach_the_server_and_get_no_reply() {
    for revision in revisions() {
        let (sender, mut received) = mpsc::unbounded_channel();
        let server = builder().notification("acme/noted", move |params: Value, _| {
            sender.send(params).unwrap();
            async { Ok(()) }
        });
        let mut peer = Peer::start(OnlyCall(OnlyCall(server.build().unwrap())), revision).await;
        peer.notify("acme/noted", json!({ "n": 1 })).await;
        assert_eq!(received.recv().await, Some(json!({ "n": 1 })));
        // A request of that name is still no notification.
        assert_eq!(peer.request("acme/noted", json!({})).await["error"]["code"], -32601);
        assert_eq!(peer.finish().await, [(); 0].map(Value::from));
        assert!(received.is_empty());
    }
}

#[test]
fn the_servers_scopes_are_the_wrappers() {
    #[tool(scope = "admin")]
    async fn reset() {}

    let server = builder().tool::<reset>().build().unwrap();
    assert_eq!(OnlyCall(OnlyCall(server)).scopes(), ["admin"]);
}
