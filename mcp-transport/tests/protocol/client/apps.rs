//! Tools with views: on a server, in a host, and behind a host's proxy.

use mcp_core::{
    Selection, ServerBuilder, ToolSource, ToolSpec,
    apps::{self, Permission, View},
    async_trait,
    client::{Callers, Change, Client, Host, Proxy},
    model::*,
    prelude::*,
};
use serde_json::{Value, json};

use super::reach::*;

/// Shows the counter.
#[tool(read_only, tag = "counting", view = "counter.html")]
async fn counter(cx: &Context) -> bool {
    apps::is_supported(cx)
}

#[tool(view_only, tag = "counting")]
async fn bump(name: &State<&'static str>) -> &'static str {
    **name
}

#[tool(view = "ui://shared/page")]
async fn shared() {}

fn counting(name: &'static str) -> Router {
    Router::new().state(name).tool::<counter>().tool::<bump>()
}

fn server() -> ServerBuilder {
    Server::builder("apps", "1")
}

async fn connect(service: impl mcp_core::IntoService) -> Client {
    plain().connect(in_memory(service)).await.unwrap()
}

async fn page(client: &Client, uri: &str) -> String {
    let [contents] = &client.read_resource(uri).await.unwrap().contents[..] else { panic!() };
    assert_eq!((&*contents.uri, contents.mime_type.as_deref()), (uri, Some(apps::MIME_TYPE)));
    contents.text.clone().unwrap()
}

/// The names that the script in `page` translates to.
fn names_in(page: &str) -> Value {
    let (_, call) = page.split_once("\ntranslateNames(").unwrap();
    serde_json::from_str(call.split_once(");\n").unwrap().0).unwrap()
}

async fn listed(client: &Client) -> Vec<String> {
    client.tools().into_vec().await.unwrap().into_iter().map(|tool| tool.name).collect()
}

#[tokio::test]
async fn one_attribute_declares_binds_and_serves_a_view() {
    let csp = json!({ "connectDomains": [], "resourceDomains": [], "frameDomains": [], "baseUriDomains": [] });
    for way in WAYS {
        let client = open(plain(), server().merge(counting("a")), way).await;
        let declared = client.server_info().await.unwrap().capabilities;
        assert_eq!(declared.get(&["extensions", apps::EXTENSION]), Some(&json!({})));
        let tools = json!(client.tools().into_vec().await.unwrap());
        assert_eq!(tools[0]["_meta"]["ui"], json!({ "resourceUri": "ui://counter/view.html" }));
        assert_eq!(tools[1]["_meta"]["ui"], json!({ "visibility": ["app"] }));
        let entry = &json!(client.resources().into_vec().await.unwrap())[0];
        let read = json!(client.read_resource("ui://counter/view.html").await.unwrap());
        for place in [entry, &read["contents"][0]] {
            assert_eq!(place["mimeType"], "text/html;profile=mcp-app");
            assert_eq!(place["_meta"]["ui"], json!({ "csp": csp }));
        }
        let html = page(&client, "ui://counter/view.html").await;
        assert!(html.contains("ui/initialize") && !html.contains("tenon:view.js"), "{html}");

        assert_eq!(said(client.call_tool("counter", ())).await, "false");
        let showing = open(plain().shows_views(), server().merge(counting("a")), way).await;
        assert_eq!(said(showing.call_tool("counter", ())).await, "true");
    }
}

#[tokio::test(start_paused = true)]
async fn a_view_has_its_settings_and_a_page_without_the_script_is_unchanged() {
    let html = "<!doctype html><script>let a = 'tenon:view.js'</script>";
    let view =
        (View::new(html).connect_domain("https://a.example").frame_domain("https://f.example"))
            .resource_domain("https://*.r.example")
            .base_uri_domain("https://b.example")
            .permission(Permission::ClipboardWrite)
            .domain("d.example")
            .prefers_border(false);
    let client = connect(server().tool::<shared>().merge(view.at("ui://shared/page"))).await;
    assert_eq!(page(&client, "ui://shared/page").await, html);
    assert_eq!(
        json!(client.resources().into_vec().await.unwrap())[0]["_meta"]["ui"],
        json!({
            "csp": {
                "connectDomains": ["https://a.example"], "resourceDomains": ["https://*.r.example"],
                "frameDomains": ["https://f.example"], "baseUriDomains": ["https://b.example"],
            },
            "permissions": { "clipboardWrite": {} }, "domain": "d.example", "prefersBorder": false,
        })
    );
}

#[tokio::test(start_paused = true)]
async fn the_script_is_found_however_its_element_is_written() {
    for element in [
        "<script src='tenon:view.js'></script>",
        "<SCRIPT defer\r\n  SRC=tenon:view.js>\r\n</SCRIPT>",
    ] {
        let view = View::new(format!("\u{feff}<p>İ</p>{element}<p>after</p>"));
        let html = page(&connect(server().merge(view.at("ui://a"))).await, "ui://a").await;
        assert!(html.starts_with("<p>İ</p><script>") && html.ends_with("<p>after</p>"), "{html}");
        assert!(html.contains("ui/initialize") && !html.contains("tenon:view.js"), "{html}");
    }
}

#[test]
fn a_missing_view_is_an_error_of_the_build() {
    #[resource("ui://shared/{name}", mime_type = "text/html")]
    async fn plain_html(name: String) -> String {
        name
    }
    #[resource("ui://shared/{name}", mime_type = apps::MIME_TYPE)]
    async fn generated(name: String) -> String {
        name
    }
    let error = |server: ServerBuilder| server.build().unwrap_err().to_string();
    let missing = "it needs the resource `ui://shared/page`, which the server lacks";
    assert_has(error(server().tool::<shared>()), missing);
    assert_has(
        error(server().tool::<shared>().merge(View::new("").at("ui://shared/pgae"))),
        missing,
    );
    assert_has(
        error(server().tool::<shared>().resource::<plain_html>()),
        "needs the MIME type `text/html;profile=mcp-app`",
    );
    let elsewhere = ToolSpec::new("t").view_uri("https://a/b").handle(|_, _| async { Ok(()) });
    assert_has(error(server().with_tool(elsewhere)), "must start with `ui://`");
    server().tool::<shared>().resource::<generated>().build().unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_module_that_is_mounted_twice_has_two_views_which_call_its_own_tools() {
    let client = connect(server().nest("one", counting("1")).nest("two", counting("2"))).await;
    for prefix in ["one_", "two_"] {
        let html = page(&client, &format!("ui://{prefix}counter/view.html")).await;
        assert_eq!(names_in(&html)["toolPrefix"], prefix);
        assert!(html.starts_with("<!-- A comment comes first. -->\n<!DOCTYPE html><script>"));
    }
}

#[tokio::test(start_paused = true)]
async fn a_view_comes_and_goes_with_its_tool() {
    let hidden = connect(server().merge(counting("a").visible_if(|_| false))).await;
    assert_eq!(code(hidden.read_resource("ui://counter/view.html").await), -32602);

    let live = || server().live([List::Tools, List::Resources]);
    let refusal = live().build().unwrap().catalog().add(counting("a")).unwrap_err();
    assert_has(refusal, "declare it on the builder too");
    let catalog = live().extension(apps::EXTENSION, json!({})).build().unwrap().catalog();
    let count = || catalog.resources().len();
    catalog.add(counting("a")).unwrap();
    catalog.replace(counting("b")).unwrap();
    assert_eq!(count(), 1);
    catalog.remove(List::Tools, "counter").unwrap();
    assert_eq!(count(), 0);
    catalog.replace(counting("c")).unwrap();
    let viewless = ToolSpec::new("counter").handle(|_, _| async { Ok(()) });
    catalog.replace(Router::new().with_tool(viewless)).unwrap();
    assert_eq!(count(), 0);
}

#[tokio::test(start_paused = true)]
async fn a_sources_tool_names_a_view_but_cannot_bring_one() {
    struct Source;
    #[async_trait]
    impl ToolSource for Source {
        async fn tools(&self, _: &Context) -> Result<Router> {
            Ok(Router::new().tool::<shared>().tool::<counter>())
        }
    }
    let client =
        connect(server().tool_source(Source).merge(View::new("").at("ui://shared/page"))).await;
    let tools = client.tools().into_vec().await.unwrap();
    assert_eq!(Vec::from_iter(tools.iter().map(ToolInfo::view_uri)), [Some("ui://shared/page")]);
}

fn host_of(names: [&'static str; 2]) -> (Host, Vec<Server>) {
    let build = |name| server().live([List::Resources]).merge(counting(name)).build().unwrap();
    let servers = Vec::from(names.map(build));
    let named =
        names.iter().zip(&servers).map(|(name, it)| (name.to_string(), in_memory(it.clone())));
    (Host::builder(plain().for_proxy(Callers::One)).servers(named).start(), servers)
}

#[tokio::test(start_paused = true)]
async fn a_host_keeps_a_views_tools_from_the_model() {
    let (host, servers) = host_of(["a", "b"]);
    let tools = host.tools().await;
    assert!(tools.iter().map(|tool| &tool.name).eq(["a__counter", "b__counter"]));
    assert_has(host.call_tool("b__bump", ()).await.unwrap_err(), "Unknown tool `b__bump`.");

    let uri = tools[1].view_uri().unwrap();
    assert_eq!(uri, "ui://b.server/counter/view.html");
    assert!(
        host.resources()
            .await
            .iter()
            .map(|it| &it.uri)
            .eq(["ui://a.server/counter/view.html", uri])
    );
    host.read_resource(uri).await.unwrap();
    assert_eq!(said(host.server_of_view(uri).unwrap().call_tool("bump", ())).await, "b");

    let mut changes = host.listen([Change::Resource(uri.into())]).await.unwrap();
    servers[1].catalog().resource_updated("ui://counter/view.html");
    assert_eq!(soon(changes.next()).await, Some(Change::Resource(uri.into())));
}

#[tokio::test(start_paused = true)]
async fn behind_a_hosts_proxy_each_view_gets_the_names_of_its_own_server() {
    let odd = "</script>.b";
    let client = connect(Proxy::for_host(host_of(["a", odd]).0)).await;
    assert!(client.server_info().await.unwrap().capabilities.has(&["extensions", apps::EXTENSION]));
    let tools = client.tools().into_vec().await.unwrap();
    assert!(tools.iter().map(ToolInfo::is_for_model).eq([true, false, true, false]));

    let names = names_in(&page(&client, tools[0].view_uri().unwrap()).await);
    assert_eq!(names, json!({ "toolPrefix": "a__", "tools": {}, "uriStart": "ui://a.server/" }));
    assert_eq!(said(client.call_tool("a__bump", ())).await, "a");

    let names = names_in(&page(&client, tools[2].view_uri().unwrap()).await);
    assert_eq!(names["uriStart"], "ui://%3C%2Fscript%3E.b.server/");
    assert_eq!(said(client.call_tool(names["tools"]["bump"].as_str().unwrap(), ())).await, odd);
}

#[tokio::test(start_paused = true)]
async fn tags_keep_the_view_of_a_tool_that_they_keep() {
    let untagged = View::new("").at("ui://shared/page");
    let tagged = server().merge(Router::new().tag("kept").tool::<shared>()).merge(untagged);
    let upstream = connect(tagged.merge(counting("a"))).await;
    let client =
        connect(Selection::new().tags(["kept"]).apply(Proxy::for_client(upstream)).unwrap()).await;
    assert_eq!(listed(&client).await, ["shared"]);
    page(&client, "ui://shared/page").await;
    assert_eq!(code(client.read_resource("ui://counter/view.html").await), -32602);

    let own = Selection::new().tags(["counting"]).apply(server().merge(counting("a"))).unwrap();
    page(&connect(own).await, "ui://counter/view.html").await;
}

#[cfg(feature = "tool-search")]
#[tokio::test(start_paused = true)]
async fn the_search_lists_what_a_host_needs_and_gives_the_model_no_views_tool() {
    let searching = Selection::new().tool_search(true);
    let direct = searching.apply(server().merge(counting("a"))).unwrap();
    let proxied = Proxy::for_client(connect(server().merge(counting("a"))).await);
    for service in [direct, searching.apply(proxied).unwrap()] {
        let client = connect(service).await;
        assert_eq!(listed(&client).await[3..], ["counter", "bump"]);
        let found = client.call_tool("search_tools", json!({ "query": "bump" })).decode::<Value>();
        assert_eq!(found.await.unwrap()["tools"], json!([]));
        assert_has(
            said(client.call_tool("call_tool", json!({ "name": "bump" }))).await,
            "There is no tool `bump`.",
        );
        assert_eq!(said(client.call_tool("bump", ())).await, "a");
    }
}
