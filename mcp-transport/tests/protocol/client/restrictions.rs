//! A file's `includeTools` and the like hold whichever way its entry is used.

use mcp_core::client::{Client, ClientError, Host, Proxy};
use mcp_transport::connect::{Entry, Servers};
use serde_json::{Value, json};

use super::{http::site, reach::*};

async fn names(client: &Client) -> Vec<String> {
    client.tools().into_vec().await.unwrap().into_iter().map(|tool| tool.name).collect()
}

fn entry(mut file: Value, mut entry: Value, url: &str) -> Entry {
    entry["url"] = url.into();
    file["mcpServers"] = json!({ "s": entry });
    Servers::parse(&file.to_string()).unwrap().into_iter().next().unwrap().1
}

#[tokio::test]
async fn each_hosts_key_leaves_the_same_tools() {
    let (url, _) = site(|_, _, _| None).await;
    let in_entries = [
        json!({ "includeTools": ["read"] }),
        json!({ "includeTools": ["read(path)", "write"], "excludeTools": ["write"] }),
        json!({ "disabledTools": [" write "] }),
        json!({ "disabled_tools": ["w*"] }),
        json!({ "enabledTools": ["read"] }),
        json!({ "tools": ["read"] }),
    ];
    let in_files = [
        json!({ "excludeTools": ["write"] }),
        json!({ "tools": { "exclude": ["mcp_s_write"] } }),
        json!({ "tools": { "s_*": false, "s_read": true } }),
        json!({ "permission": { "*": "ask", "s_write": "deny" } }),
        json!({ "permissions": [{ "action": "s_w*", "resource": "*", "effect": "deny" }] }),
    ];
    let in_entries = in_entries.map(|keys| (json!({}), keys));
    for (file, keys) in in_entries.into_iter().chain(in_files.map(|file| (file, json!({})))) {
        let client = plain().connect(entry(file.clone(), keys.clone(), &url)).await.unwrap();
        assert_eq!(names(&client).await, ["read"], "{file} {keys}");
    }
    let nothing = entry(json!({}), json!({ "includeTools": [] }), &url);
    assert_eq!(names(&plain().connect(nothing).await.unwrap()).await, [""; 0]);
}

#[tokio::test]
async fn a_tool_that_is_left_out_is_reached_in_no_way() {
    let (url, seen) = site(|_, _, _| None).await;
    let entry = entry(json!({}), json!({ "excludeTools": ["write"] }), &url);
    assert!(matches!(entry, Entry::Restricted(_)));
    let entry = entry.map_http(|http| http.header("X-Key", "k")).map_process(|process| process);

    let client = plain().connect(entry.clone()).await.unwrap();
    let refusal = "not allowed: the server's entry leaves out the tool `write`";
    assert_eq!(said(client.call_tool("write", ())).await, refusal);
    let raw = client.request::<Value>("tools/call", json!({ "name": "write" })).await;
    assert!(matches!(raw, Err(ClientError::Denied { .. })));
    let listed: Value = client.request("tools/list", ()).await.unwrap();
    assert_eq!(listed["tools"].as_array().unwrap().len(), 1);

    let proxy = open(plain(), Proxy::for_client(client), (Way::Memory, NEW)).await;
    assert_eq!(names(&proxy).await, ["read"]);
    assert_has(said(proxy.call_tool("write", ())).await, refusal);

    let host = Host::builder(plain()).server("s", entry).start();
    assert_eq!(code(host.call_tool("s__write", ()).await), -32602);
    assert_eq!(said(host.servers().next().unwrap().1.call_tool("write", ())).await, refusal);
    assert_eq!(said(host.call_tool("s__read", ())).await, "done");
    let calls = seen.of("tools/call");
    assert_eq!((calls.len(), &calls[0]["headers"]["x-key"]), (1, &json!("k")));
}
