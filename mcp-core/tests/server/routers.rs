//! A router's own state and instructions, and groups that are replaced at run time.

use std::sync::Arc;

use mcp_core::{
    ResourceSource, Revision, Service, ToolSpec, async_trait,
    jsonrpc::{Params, Request},
    model::{CallToolResult, ListResourcesResult, ResourceInfo},
    prelude::*,
    serde_json::json,
};

use crate::support::{Peer, outcome};

struct Stage(&'static str);

trait Store: Send + Sync {
    fn name(&self) -> &'static str;
}

impl Store for Stage {
    fn name(&self) -> &'static str {
        self.0
    }
}

#[tool]
async fn stage(stage: &State<Stage>) -> &'static str {
    stage.0
}

#[tool]
fn store(store: &State<dyn Store>) -> &'static str {
    store.name()
}

#[prompt(complete(a = plain, b = awaited))]
async fn plan(a: String, b: String) -> String {
    a + &b
}

fn plain(partial: Partial, stage: &State<Stage>) -> Vec<String> {
    vec![format!("{}{}", partial.text(), stage.0)]
}

async fn awaited(_: Partial, caller: &Caller, stage: &State<Stage>) -> Result<Vec<String>> {
    Ok(vec![format!("{:?} {}", caller.key(), stage.0)])
}

struct Stages;

#[async_trait]
impl ResourceSource for Stages {
    async fn list(&self, _: Option<&str>, cx: &Context) -> Result<ListResourcesResult> {
        let name = State::<Stage>::from_context(cx).await?.0;
        Ok(ListResourcesResult::new([ResourceInfo::new(format!("stage://{name}"), name)]))
    }
}

fn module() -> Router {
    Router::new().tool::<stage>().tool::<store>().prompt::<plan>().source(Stages)
}

fn builder() -> mcp_core::ServerBuilder {
    Server::builder("ops", "1")
}

#[tokio::test]
async fn a_module_that_is_mounted_twice_has_the_nearest_state_of_each_type() {
    let shared: Arc<dyn Store> = Arc::new(Stage("shared"));
    let own: Arc<dyn Store> = Arc::new(Stage("own"));
    let outer =
        Router::new().state(Stage("outer")).state(own).nest("a", module().state(Stage("a")));
    let server = builder().state(Stage("server")).state(shared).merge(outer.nest("b", module()));
    let mut peer = Peer::start(server.nest("c", module()), Revision::LATEST).await;
    for (prefix, stage, store) in
        [("a", "a", "own"), ("b", "outer", "own"), ("c", "server", "shared")]
    {
        assert_eq!(outcome(&peer.call(&format!("{prefix}_stage"), json!({})).await), stage);
        assert_eq!(outcome(&peer.call(&format!("{prefix}_store"), json!({})).await), store);
        for (argument, expected) in [("a", format!("x{stage}")), ("b", format!("None {stage}"))] {
            let params = json!({
                "ref": { "type": "ref/prompt", "name": format!("{prefix}_plan") },
                "argument": { "name": argument, "value": "x" },
            });
            let found = peer.result("completion/complete", params).await;
            assert_eq!(found["completion"]["values"], json!([expected]));
        }
    }
    let listed = peer.result("resources/list", json!({})).await;
    let names = listed["resources"].as_array().unwrap().iter().map(|it| &it["name"]);
    assert!(names.eq(["a", "outer", "server"]), "{listed}");
}

#[test]
fn state_that_is_missing_or_doubled_stops_the_build() {
    let refusal = |router: Router| builder().merge(router).build().unwrap_err().to_string();
    let sibling = Router::new().merge(Router::new().state(Stage("sibling")));
    assert!(refusal(sibling.tool::<stage>()).starts_with("tool `stage`: it needs state of type"));
    assert!(refusal(Router::new().prompt::<plan>()).starts_with("prompt `plan`: it needs state"));
    assert!(refusal(Router::new().tool::<store>()).contains("`Arc<dyn server::routers::Store>`"));
    let doubled = Router::new().merge(Router::new().state(1_u8).state(2_u8));
    assert!(refusal(doubled).starts_with("state of type `u8`: it is given twice"));

    #[prompt(complete(city = asking))]
    async fn trip(city: String) -> String {
        city
    }
    async fn asking(_: Partial, _: &Ask) -> Vec<String> {
        Vec::new()
    }
    let cause = "prompt `trip`: a completer cannot take `Ask` or `Task`";
    assert_eq!(refusal(Router::new().prompt::<trip>()), cause);
}

#[tokio::test]
async fn a_server_that_a_handler_calls_keeps_its_own_state() {
    #[tool]
    async fn delegate(cx: &Context, inner: &State<Server>) -> Result<String> {
        let request = Request::new(1, "tools/call", Params::new(&json!({ "name": "stage" }))?);
        Ok(inner.call(request, cx.clone()).await?.get::<CallToolResult>().unwrap().text())
    }
    let inner = builder().state(Stage("inner")).tool::<stage>().build().unwrap();
    let router = Router::new().state(Stage("outer")).state(inner).tool::<delegate>();
    let mut peer = Peer::start(builder().merge(router), Revision::LATEST).await;
    assert_eq!(outcome(&peer.call("delegate", json!({})).await), "inner");
}

#[tokio::test]
async fn the_instructions_of_merged_blocks_follow_the_servers_own() {
    struct Billing;

    /// Refund only with a receipt.
    #[server]
    impl Billing {
        #[tool]
        async fn refund(self: Arc<Self>) -> usize {
            Arc::strong_count(&self).min(2)
        }
    }
    let rule = || Router::new().instructions("Be exact.");
    let server = builder().merge(rule()).nest("eu", Billing).merge(rule()).instructions("A shop.");
    let mut peer = Peer::start(server, Revision::LATEST).await;
    assert_eq!(
        peer.introduce().await["instructions"],
        "A shop.\n\nBe exact.\n\nFor the names that start with `eu_`:\nRefund only with a receipt."
    );
    assert_eq!(outcome(&peer.call("eu_refund", json!({})).await), "2");
    let mut alone = Peer::start(Billing, Revision::LATEST).await;
    assert_eq!(alone.introduce().await["instructions"], "Refund only with a receipt.");
}

fn tools(names: &[&str], answer: &'static str) -> Router {
    let tool = |name: &&str| ToolSpec::new(*name).handle(move |_, _| async move { Ok(answer) });
    names.iter().map(tool).fold(Router::new(), Router::with_tool)
}

#[tokio::test(start_paused = true)]
async fn a_group_is_replaced_in_one_step_with_one_notification() {
    let first = tools(&["a", "b", "c"], "old").group("scripts");
    let server = builder().live([List::Tools]).merge(first).merge(tools(&["fixed"], "fixed"));
    let server = server.build().unwrap();
    let catalog = server.catalog();
    let names = || Vec::from_iter(catalog.tools().into_iter().map(|tool| tool.name));
    let mut peer = Peer::start(server, Revision::V2025_11_25).await;

    for (broken, cause) in [
        (tools(&["d", "fixed"], "new"), "tool `fixed`: it is registered twice"),
        (tools(&["d"], "new").tool::<stage>(), "tool `stage`: it needs state"),
        (tools(&["d"], "new").prompt::<plan>(), "prompt `plan`: the list cannot change"),
    ] {
        let refusal = catalog.replace_group("scripts", broken).unwrap_err().to_string();
        assert!(refusal.starts_with(cause), "{refusal}");
        assert_eq!(names(), ["a", "b", "c", "fixed"]);
    }
    assert_eq!(outcome(&peer.call("a", json!({})).await), "old");

    catalog.replace_group("scripts", tools(&["d", "b"], "new")).unwrap();
    assert_eq!(names(), ["b", "fixed", "d"]);
    assert_eq!(peer.next().await["method"], "notifications/tools/list_changed");
    assert_eq!(outcome(&peer.call("b", json!({})).await), "new");
    assert_eq!(peer.call("a", json!({})).await["error"]["code"], -32602);

    catalog.replace_group("scripts", Router::new()).unwrap();
    assert_eq!(names(), ["fixed"]);
    assert_eq!(peer.next().await["method"], "notifications/tools/list_changed");
    tokio::time::sleep(std::time::Duration::from_secs(1)).await;
    assert_eq!(peer.finish().await, [""; 0]);
}

#[test]
fn a_group_spans_all_lists_which_a_catalog_can_show() {
    #[resource("page://home")]
    async fn home() -> &'static str {
        "Home"
    }
    #[resource("page://{name}")]
    async fn page(name: String) -> String {
        name
    }
    let site = || module().state(Stage("")).resource::<home>().resource::<page>().group("site");
    let store: Arc<dyn Store> = Arc::new(Stage(""));
    let server = |lists: &[List]| builder().state(store.clone()).live(lists.to_vec()).merge(site());
    let catalog = server(&[List::Tools, List::Resources, List::Prompts]).build().unwrap().catalog();
    assert_eq!(catalog.resources()[0].uri, "page://home");
    assert_eq!(catalog.resource_templates()[0].uri_template, "page://{name}");
    assert_eq!(catalog.prompts()[0].name, "plan");
    catalog.replace_group("site", Router::new()).unwrap();
    let left = [catalog.resources().len(), catalog.resource_templates().len()];
    assert_eq!((left, catalog.tools().len(), catalog.prompts().len()), ([0, 0], 0, 0));

    let partly_fixed = server(&[List::Tools]).build().unwrap().catalog();
    let refusal = partly_fixed.replace_group("site", Router::new()).unwrap_err().to_string();
    assert!(refusal.starts_with("the group `site`: the list cannot change"), "{refusal}");
}

#[tokio::test]
async fn the_resources_of_a_second_mount_get_uris_of_their_own() {
    #[resource("log://{day}")]
    async fn log(day: u8, on: &State<Stage>) -> String {
        format!("{} {day}", on.0)
    }
    #[tool]
    async fn links() -> [Content; 2] {
        ["log://4", "other://4"].map(|uri| Content::link(uri, "link"))
    }
    let logs = |name| Router::new().state(Stage(name)).resource::<log>().tool::<links>();
    let staging = logs("staging").map_uris(|uri| format!("staging+{uri}"));
    let mut peer =
        Peer::start(builder().merge(logs("prod")).nest("staging", staging), Revision::LATEST).await;
    for (uri, text) in [("log://3", "prod 3"), ("staging+log://4", "staging 4")] {
        let read = peer.result("resources/read", json!({ "uri": uri })).await;
        assert_eq!(read["contents"][0]["text"], text);
    }
    let linked = peer.call("staging_links", json!({})).await["result"]["content"].take();
    assert_eq!([&linked[0]["uri"], &linked[1]["uri"]], ["staging+log://4", "other://4"]);
}
