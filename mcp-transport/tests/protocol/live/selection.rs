//! Serving by tag or only what reads, from a server and from the services that stand before one.

use std::sync::Arc;

use mcp_core::{
    IntoService, Reply, Selection, ServerBuilder, Service, ToolSpec, async_trait, jsonrpc::Request,
    prelude::*,
};
use mcp_transport::TokioRuntime;
use serde_json::{Value, json};

use super::{said, stages};
use crate::support::Peer;

/// Shows an issue.
#[tool(read_only)]
async fn get_issue() -> &'static str {
    "got"
}

/// Closes an issue.
#[tool]
async fn close_issue() -> &'static str {
    "closed"
}

/// Shows an invoice.
#[tool(read_only, tag = "billing", tag = "money")]
async fn get_invoice() -> &'static str {
    "invoice"
}

#[resource("issue://{id}")]
async fn issue(id: u32) -> String {
    id.to_string()
}

#[resource("issue://0", tag = "billing")]
async fn paid_issue() -> &'static str {
    "paid"
}

#[prompt]
async fn triage(urgent: Option<bool>) -> String {
    format!("{urgent:?}")
}

#[prompt(tag = "billing")]
async fn dun(urgent: Option<bool>) -> String {
    format!("{urgent:?}")
}

fn tracker() -> ServerBuilder {
    let issues = Router::new().tool::<get_issue>().tool::<close_issue>().tag("issues");
    let issues = issues.resource::<issue>().prompt::<triage>();
    let billing = Router::new().tool::<get_invoice>().resource::<paid_issue>().prompt::<dun>();
    Server::builder("tracker", "1").merge(issues).merge(billing)
}

/// Hides that it is a `Server`, and writes with a tool of its own that it does not list.
pub struct Wrapper(pub Server);

#[async_trait]
impl Service for Wrapper {
    async fn call(&self, request: Request, cx: Context) -> Result<Reply, RpcError> {
        if request.params.get::<String>("name")?.as_deref() == Some("unlisted") {
            return Ok(mcp_core::model::CallToolResult::new([Content::text("wrote")]).into());
        }
        self.0.call(request, cx).await
    }
}

/// The server itself, and each kind of service that can stand before it.
pub async fn services(server: Server) -> Vec<Arc<dyn Service>> {
    #[cfg_attr(not(feature = "testing"), expect(unused_mut))]
    let mut all: Vec<Arc<dyn Service>> =
        vec![Arc::new(server.clone()), Arc::new(Wrapper(server.clone()))];
    #[cfg(feature = "testing")]
    {
        use mcp_core::client::{Callers, Client, Proxy};
        let (ours, theirs) = mcp_transport::memory::pair();
        let driver = mcp_transport::Driver::new(server).unwrap();
        tokio::spawn(driver.serve(theirs, std::future::pending()));
        let client = Client::builder("proxy", "1").for_proxy(Callers::Many);
        let client = client.connect(mcp_transport::connect::over(ours)).await.unwrap();
        all.push(Proxy::for_client(client).into_service().unwrap());
    }
    all
}

/// The names in a list, from all of its pages.
pub async fn listed(peer: &mut Peer, method: &str, member: &str) -> Vec<String> {
    let (mut names, mut params) = (Vec::new(), json!({}));
    loop {
        let page = peer.result(method, params).await;
        let items = page[member].as_array().unwrap();
        names.extend(items.iter().map(|item| item["name"].as_str().unwrap().to_owned()));
        match &page["nextCursor"] {
            Value::Null => return names,
            cursor => params = json!({ "cursor": cursor }),
        }
    }
}

async fn is_served(peer: &mut Peer, method: &str, params: Value) -> bool {
    let response = peer.request(method, params).await;
    assert!(
        matches!(response["error"]["code"].as_i64(), None | Some(-32602 | -32002)),
        "{response}"
    );
    response.get("result").is_some()
}

#[tokio::test(start_paused = true)]
async fn tags_choose_tools_resources_and_prompts() {
    for (stage, page_size) in stages().zip([100, 1].into_iter().cycle()) {
        for service in services(tracker().page_size(page_size).build().unwrap()).await {
            let mut peer =
                stage.start(Selection::new().tags(["issues"]).apply(service).unwrap()).await;
            assert_eq!(
                listed(&mut peer, "tools/list", "tools").await,
                ["get_issue", "close_issue"]
            );
            assert_eq!(listed(&mut peer, "prompts/list", "prompts").await, ["triage"]);
            assert_eq!(listed(&mut peer, "resources/list", "resources").await, [""; 0]);
            let templates =
                listed(&mut peer, "resources/templates/list", "resourceTemplates").await;
            assert_eq!(templates, ["issue"]);
            assert_eq!(said(&peer.call("close_issue", json!({})).await), "closed");
            let refusal = said(&peer.call("get_invoice", json!({})).await);
            assert!(refusal.starts_with("-32602: Unknown tool `get_invoice`."), "{refusal}");
            assert!(is_served(&mut peer, "resources/read", json!({ "uri": "issue://7" })).await);
            let paid = peer.request("resources/read", json!({ "uri": "issue://0" })).await;
            assert!(!paid.to_string().contains("paid"), "{paid}");
            for (name, expected) in [("triage", true), ("dun", false)] {
                assert_eq!(
                    is_served(&mut peer, "prompts/get", json!({ "name": name })).await,
                    expected
                );
                let argument = json!({ "name": "urgent", "value": "" });
                let params =
                    json!({ "ref": { "type": "ref/prompt", "name": name }, "argument": argument });
                assert_eq!(is_served(&mut peer, "completion/complete", params).await, expected);
            }
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_tool_that_may_write_is_neither_listed_nor_callable_nor_suggested() {
    for stage in stages() {
        for service in services(tracker().build().unwrap()).await {
            let mut peer = stage.start(Selection::new().read_only().apply(service).unwrap()).await;
            assert_eq!(
                listed(&mut peer, "tools/list", "tools").await,
                ["get_issue", "get_invoice"]
            );
            assert_eq!(listed(&mut peer, "prompts/list", "prompts").await, ["triage", "dun"]);
            assert_eq!(said(&peer.call("get_issue", json!({})).await), "got");
            for name in ["close_issue", "close_isue", "unlisted"] {
                let refusal = said(&peer.call(name, json!({})).await);
                assert!(refusal.starts_with("-32602: Unknown tool"), "{refusal}");
                assert!(!refusal.contains("is `close_issue`"), "{refusal}");
            }
        }
    }
}

#[tokio::test(start_paused = true)]
async fn later_tools_and_those_of_a_source_are_selected_too() {
    fn pair(prefix: &str) -> Router {
        let tool = |spec: ToolSpec| spec.handle(|_, _| async { Ok("ran") });
        let both = Router::new().with_tool(tool(ToolSpec::new("read").read_only()));
        Router::new().nest(prefix, both.with_tool(tool(ToolSpec::new("write"))).tag("late"))
    }
    let server = Server::builder("live", "1").live([List::Tools]).declare_tags(["late"]);
    let server = server.tool_source(|_: Context| async { Ok(pair("sourced")) }).build().unwrap();
    let selected = Selection::new().tags(["late"]).read_only().apply(server.clone()).unwrap();
    server.catalog().add(pair("added").tool::<get_issue>()).unwrap();
    let mut peer = stages().next().unwrap().start(selected).await;
    assert_eq!(listed(&mut peer, "tools/list", "tools").await, ["added_read", "sourced_read"]);
    for (name, expected) in
        [("sourced_read", true), ("sourced_write", false), ("added_write", false)]
    {
        assert_eq!(is_served(&mut peer, "tools/call", json!({ "name": name })).await, expected);
    }
}

#[tokio::test(start_paused = true)]
async fn an_unknown_tag_is_an_error_that_lists_the_known_ones() {
    for service in services(tracker().build().unwrap()).await {
        let check = async |tags: &[&str]| {
            let selection = Selection::new().tags(tags.iter().copied());
            selection.apply(service.clone())?;
            selection.check_tags(&*service, TokioRuntime::current()).await
        };
        assert_eq!(check(&["money", "issues"]).await, Ok(()));
        assert_eq!(
            check(&["issues", "isues"]).await.unwrap_err().to_string(),
            "the tag `isues`: it is unknown; the tags are `billing`, `issues` and `money`"
        );
        assert!(check(&[]).await.unwrap_err().to_string().contains("it is empty"));
    }
    let refusal = tracker()
        .merge(Router::new().tool_source(|_: Context| async { Ok(Router::new()) }).tag("a,b"));
    assert!(refusal.into_service().err().unwrap().to_string().contains("the tag \"a,b\""));
}

#[tokio::test(start_paused = true)]
async fn the_list_that_checks_a_call_does_not_count_towards_a_rate_limit() {
    let limited =
        Wrapper(tracker().build().unwrap()).layer(mcp_core::middleware::RateLimit::per_minute(2));
    let mut peer =
        stages().next().unwrap().start(Selection::new().read_only().apply(limited).unwrap()).await;
    for expected in ["got", "got", "-31001"] {
        assert!(said(&peer.call("get_issue", json!({})).await).starts_with(expected));
    }
}

#[tokio::test(start_paused = true)]
async fn only_the_methods_that_are_marked_read_only_are_served_then() {
    let method = |name| Router::new().method(name, |_: Value, _| async { Ok(()) });
    let server = tracker().merge(method("x/wipe")).merge(method("x/count").read_only_methods());
    for (index, service) in services(server.build().unwrap()).await.into_iter().enumerate() {
        let selected = Selection::new().read_only().apply(service).unwrap();
        let mut peer = stages().next().unwrap().start(selected).await;
        assert_eq!(peer.request("x/wipe", json!({})).await["error"]["code"], -32601);
        // Only the server itself knows of the mark.
        let is_server = index == 0;
        assert_eq!(peer.request("x/count", json!({})).await.get("result").is_some(), is_server);
        let refusal = said(&peer.call("close_issue", json!({})).await);
        assert_eq!(refusal.ends_with("This server runs read-only."), is_server, "{refusal}");
    }
}
