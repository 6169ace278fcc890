//! The examples `client` and `proxy`.

use mcp_core::serde_json::json;

use crate::host::*;

#[test]
fn the_client_lists_and_calls() {
    let mut client = Host::start(example("client").arg(path("minimal")));
    assert_eq!(client.exit_code(), Some(0));
    let has = |tool| format!("The server has the tool {tool:?}.");
    assert_eq!(client.stdout.rest(), [has("add"), has("echo"), "1 + 2 = 3".to_owned()]);
}

#[test]
fn the_proxy_serves_a_remote_server_on_stdio() {
    let (_server, address) = listen(example("minimal").arg("--http=0"));
    let mut proxy =
        Host::start(example("proxy").env("UPSTREAM_URL", format!("http://{address}/mcp")));
    assert_eq!(text(&proxy.call("add", json!({ "a": 1, "b": 2 }))), "3");
    proxy.finish();
}
