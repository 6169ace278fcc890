//! The merged names of a host's tools and prompts.

use std::collections::{BTreeMap, BTreeSet};

use mcp_core::client::{Connect, Host, HostBuilder};
use serde_json::json;

use super::{reach::*, scripted::*};

/// Its tools and prompts have these `names`, and answer with `server/name`.
fn server(own: &str, names: &[&str]) -> impl Connect + use<> {
    let items: Vec<_> =
        names.iter().map(|name| json!({ "name": name, "inputSchema": {} })).collect();
    let own = own.to_owned();
    let script = move |method: &str, request: &serde_json::Value, _: &Seen| {
        let who = format!("{own}/{}", request["params"]["name"].as_str().unwrap_or_default());
        let capabilities = json!({ "tools": {}, "prompts": {} });
        Some(vec![result(
            request,
            match method {
                "server/discover" => {
                    json!({ "supportedVersions": ["2026-07-28"], "capabilities": capabilities })
                }
                "tools/list" | "prompts/list" => json!({ "tools": items, "prompts": items }),
                _ => {
                    json!({ "content": [{ "type": "text", "text": who }], "messages": [], "description": who })
                }
            },
        )])
    };
    scripted(script).0
}

fn host(servers: &[(&str, &[&str])]) -> HostBuilder {
    let servers = servers.iter().map(|(name, names)| (name.to_string(), server(name, names)));
    Host::builder(plain()).servers(servers)
}

/// The merged name of each `server/name`, which is found by calling it.
async fn routes(host: HostBuilder) -> BTreeMap<String, String> {
    let (host, mut routes) = (host.start(), BTreeMap::new());
    for tool in host.tools().await {
        let is_allowed = |it: char| it.is_ascii_alphanumeric() || "_-".contains(it);
        assert!(tool.name.len() <= 64 && tool.name.chars().all(is_allowed), "{}", tool.name);
        let who = host.call_tool(&tool.name, ()).await.unwrap().text();
        assert_eq!(host.get_prompt(&tool.name, ()).await.unwrap().description.unwrap(), who);
        assert_eq!(routes.insert(who, tool.name), None);
    }
    routes
}

#[tokio::test]
async fn names_fit_the_apis_of_models_and_depend_on_nothing_else() {
    let (long_server, long) = ("s".repeat(61), "t".repeat(70));
    let (one, other) = (long.clone() + "1", long + "2");
    let names: &[&str] = &["x", "files.read", "files_read", "files/read", "天", "地", &one, &other];
    let mut servers =
        ["my.server", "my_server", "天气", "地图", "my demo", &long_server].map(|it| (it, names));
    let all = routes(host(&servers)).await;
    assert_eq!(BTreeSet::from_iter(all.values()).len(), servers.len() * names.len());
    assert_eq!(all["my_server/files_read"], "my_server__files_read");
    assert_eq!(all["my demo/x"], "my_demo__x");
    assert_eq!(all[&format!("{long_server}/x")], format!("{long_server}__x"));
    assert_eq!(all["my.server/x"], "my_server__x_1ec8c9ad");

    servers.reverse();
    assert_eq!(routes(host(&servers)).await, all);
    for ((server, _), name) in
        servers.iter().flat_map(|it| names.iter().map(move |name| (it, name)))
    {
        let (who, alone) = routes(host(&[(server, &[name])])).await.pop_first().unwrap();
        assert_eq!(alone, all[&who]);
    }
}

#[tokio::test]
async fn of_two_items_with_one_name_the_same_one_gives_way_in_any_order() {
    let mut servers: [(_, &[_]); 6] = [
        ("a", &["b__c"]),
        ("a__b", &["c"]),
        ("a b", &["x"]),
        ("a_b", &["x"]),
        ("my.server", &["x"]),
        ("my_server", &["x_1ec8c9ad"]),
    ];
    let all = routes(host(&servers)).await;
    assert_eq!(all.len(), 6);
    let kept = ["a__b/c", "a_b/x", "my.server/x"].map(|who| &*all[who]);
    assert_eq!(kept, ["a__b__c", "a_b__x", "my_server__x_1ec8c9ad"]);
    servers.reverse();
    assert_eq!(routes(host(&servers)).await, all);
}

#[tokio::test]
async fn a_rule_hides_a_tool_by_either_of_its_names() {
    let host = || host(&[("my.server", &["x", "y"])]);
    for hidden in ["my.server__x", "my_server__x_1ec8c9ad"] {
        let kept = routes(host().tools_if(move |name| name != hidden)).await;
        assert_eq!(Vec::from_iter(kept.keys()), ["my.server/y"]);
    }
    let kept = routes(host().tools_by_names(|_, full| full == "my.server__x")).await;
    assert_eq!(Vec::from_iter(kept.keys()), ["my.server/x"]);
}
