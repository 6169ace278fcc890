//! Equivalent URIs name the same resource.

use mcp_core::{
    Reply, ResourceSource, ResourceSpec, ServerBuilder, async_trait,
    jsonrpc::Request,
    middleware::Next,
    model::{ListResourcesResult, ReadResourceResult, ResourceContents},
};

use super::*;
use crate::live::{changes::live, said, stages};

/// A resource that says its URI or template, and its variables.
fn telling(uri: &'static str) -> impl mcp_core::Resource {
    ResourceSpec::new(uri, "r")
        .handle(move |variables, _| async move { Ok(format!("{uri} {}", variables.as_str())) })
}

struct Files;

#[async_trait]
impl ResourceSource for Files {
    async fn list(&self, _: Option<&str>, _: &Context) -> Result<ListResourcesResult> {
        Ok(ListResourcesResult::new([]))
    }

    async fn read(&self, uri: &str, _: &Context) -> Result<Option<ReadResourceResult>> {
        let is_known = ["disk:///café menu", "disk:///a%20b"].contains(&uri);
        Ok(is_known.then(|| ReadResourceResult::new([ResourceContents::new(uri).with_text(uri)])))
    }
}

fn server() -> ServerBuilder {
    let uris = [
        "file:///read me.txt",
        "file:///100%.txt",
        "https://Example.com",
        "doc://README",
        "doc://readme",
        "notes://café/{id}",
        "user://{name}/Profile{?tab}",
        "fetch://{+url}",
        "file:///{+path}",
    ];
    uris.into_iter().fold(live().source(Files), |server, uri| server.with_resource(telling(uri)))
}

#[tokio::test]
async fn a_read_finds_the_resource_and_repeats_the_clients_spelling() {
    let mut peer = Peer::start(server(), Revision::V2025_11_25).await;
    for (uri, expected) in [
        ("file:///read me.txt", "file:///read me.txt {}"),
        ("file:///read%20me.txt", "file:///read me.txt {}"),
        ("FILE:///a/../%72ead%20me%2etxt", "file:///read me.txt {}"),
        ("file:///100%25.txt", "file:///100%.txt {}"),
        ("https://example.com:443/", "https://Example.com {}"),
        ("doc://README", "doc://README {}"),
        ("doc://readme", "doc://readme {}"),
        ("notes://caf%C3%A9/1", r#"notes://café/{id} {"id":"1"}"#),
        ("notes://CAF%c3%a9/a%2Fb", r#"notes://café/{id} {"id":"a/b"}"#),
        (
            "USER://Ada/Pro%66ile?tab=A%20b",
            r#"user://{name}/Profile{?tab} {"name":"Ada","tab":"A b"}"#,
        ),
        ("fetch://https://a.example/./", r#"fetch://{+url} {"url":"https://a.example/./"}"#),
        ("file:///Read%20me.txt", r#"file:///{+path} {"path":"Read me.txt"}"#),
        ("disk:///caf%C3%A9%20menu", "disk:///café menu"),
        ("disk:///a b", "disk:///a%20b"),
    ] {
        let contents = &peer.result("resources/read", json!({ "uri": uri })).await["contents"][0];
        assert_eq!([&contents["uri"], &contents["text"]], [uri, expected]);
    }
    for uri in [
        "user://Ada/profile",
        "user://Ada%2FProfile",
        "https://example.com:80",
        "disk:///%ff",
        "%",
        "",
    ] {
        let refusal = outcome(&peer.request("resources/read", json!({ "uri": uri })).await);
        assert_eq!(refusal, format!("-32002: Resource not found: `{uri}`."));
    }
}

#[tokio::test]
async fn no_spelling_gets_past_a_layer() {
    async fn guard(request: Request, cx: Context, next: Next) -> Result<Reply, RpcError> {
        let uri: String = request.params.get("uri")?.unwrap_or_default();
        if ["file:///read me", "notes://café/", "disk:///café"]
            .iter()
            .any(|start| uri.starts_with(start))
        {
            return Err(RpcError::invalid_params("No."));
        }
        next.run(request, cx).await
    }
    let mut peer = Peer::start(server().layer(guard), Revision::V2026_07_28).await;
    for uri in ["file:///read%20me.txt", "NOTES://caf%C3%A9/1", "disk:///caf%C3%A9%20menu"] {
        assert_eq!(
            said(&peer.request("resources/read", json!({ "uri": uri })).await),
            "-32602: No."
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_subscriber_hears_in_its_own_spelling_and_never_of_a_hidden_resource() {
    for stage in stages() {
        let hidden = Router::new().visible_if(|_| false).with_resource(telling("secret://a b"));
        let server =
            live().with_resource(telling("file:///read me.txt")).merge(hidden).build().unwrap();
        let mut peer = stage.start(server.clone()).await;
        let spellings = ["file:///read%20me.txt", "notes://caf%C3%A9/a%20b", "SECRET://a%20b"];
        peer.listen(&spellings).await;
        for uri in ["file:///read me.txt", "notes://café/a b", "notes://café/a", "secret://a b"] {
            server.catalog().resource_updated(uri);
        }
        assert_eq!(peer.heard().await, spellings[..2]);
        if !stage.is_stateless() {
            peer.result("resources/unsubscribe", json!({ "uri": "file:///read me.txt" })).await;
            server.catalog().resource_updated("file:///read me.txt");
            assert_eq!(peer.heard().await, [""; 0]);
        }
    }
}
