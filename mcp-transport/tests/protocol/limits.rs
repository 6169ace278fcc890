//! Past a limit, the error names it and the connection goes on.

use std::time::Duration;

use mcp_core::{Limits, Revision};
use mcp_transport::Driver;
use serde_json::{Value, json};

use crate::{
    fixtures::{Tree, add, builder, sleep, typed},
    support::{Peer, outcome},
};

fn driver(change: impl FnOnce(&mut Limits)) -> Driver {
    let mut limits = Limits::default();
    change(&mut limits);
    Driver::new(builder().tool::<sleep>().with_tool(typed::<Tree>())).unwrap().limits(limits)
}

async fn connect(driver: &Driver) -> Peer {
    Peer::connect(driver, Revision::V2025_11_25).ready().await
}

fn nap(seconds: u64, padding: usize) -> Value {
    json!({ "name": "sleep", "arguments": { "seconds": seconds, "padding": "x".repeat(padding) } })
}

#[test]
fn defaults() {
    let Limits { message_bytes, nesting, held_bytes, calls, grace, .. } = Limits::default();
    assert_eq!((message_bytes, nesting, held_bytes, calls), (32 << 20, 128, 256 << 20, 1024));
    assert_eq!(grace, Duration::from_secs(5));
}

#[tokio::test]
async fn message_size() {
    let mut peer = connect(&driver(|limits| limits.message_bytes = 1000)).await;
    let fits = 1000 - peer.envelope("tools/call", nap(0, 0)).to_string().len();
    assert_eq!(
        outcome(&peer.request("tools/call", nap(0, fits + 1)).await),
        "-32600: The message is larger than the limit of 1000 bytes (`message_bytes`)."
    );
    assert_eq!(
        outcome(&peer.request("tools/call", nap(0, fits)).await),
        format!("slept 0 s with {fits} bytes")
    );
}

#[tokio::test]
async fn nesting() {
    let peer = connect(&driver(|_| {})).await;
    let too_deep = "-32600: The message nests deeper than the limit of 128 levels (`nesting`).";
    // The envelope and `params` are two of the levels.
    for (levels, refused) in [(127, true), (1_000_000, true), (126, false)] {
        let deep = "[".repeat(levels) + &"]".repeat(levels);
        peer.send(format!(r#"{{"jsonrpc":"2.0","method":"ping","params":{{"x":{deep}}},"id":7}}"#))
            .await;
        let response = peer.next().await;
        assert_eq!(response["id"], 7);
        assert_eq!(
            response.get("error").map(|_| outcome(&response)).as_deref(),
            refused.then_some(too_deep)
        );
    }
}

#[tokio::test]
async fn json_inside_a_string_cannot_nest_deeper() {
    let mut peer = connect(&driver(|_| {})).await;
    let tree = |levels| r#"{"value":1,"children":["#.repeat(levels) + &"]}".repeat(levels);
    assert_eq!(outcome(&peer.call("typed", json!(tree(64))).await), tree(64));
    let refused = outcome(&peer.call("typed", json!(tree(10_000))).await);
    assert!(refused.starts_with("isError: Invalid arguments:\n- `arguments`: expected an object"));
}

#[tokio::test(start_paused = true)]
async fn held_bytes_are_shared_by_all_connections_and_given_back() {
    let driver = driver(|limits| limits.held_bytes = 5000);
    let (mut first, mut second) = (connect(&driver).await, connect(&driver).await);
    first.begin("tools/call", nap(1, 3000)).await;
    first.result("ping", json!({})).await;
    assert_eq!(
        outcome(&second.request("tools/call", nap(0, 3000)).await),
        "-31000: The server is at its limit of 5000 request bytes at once (`held_bytes`). Try again."
    );
    assert_eq!(outcome(&first.next().await), "slept 1 s with 3000 bytes");
    assert_eq!(
        outcome(&second.request("tools/call", nap(0, 3000)).await),
        "slept 0 s with 3000 bytes"
    );
}

#[tokio::test(start_paused = true)]
async fn calls_at_once() {
    let mut peer = connect(&driver(|_| {})).await;
    let mut id = Value::Null;
    for _ in 0..1024 {
        id = peer.begin("tools/call", nap(3600, 0)).await;
    }
    assert_eq!(
        outcome(&peer.request("tools/call", nap(0, 0)).await),
        "-31000: The limit of 1024 calls at once is reached (`calls`). Try again when one has ended."
    );
    assert_eq!(peer.result("ping", json!({})).await, json!({}));
    peer.notify("notifications/cancelled", json!({ "requestId": id })).await;
    // The cancelled call counts until its grace is over.
    tokio::time::sleep(Duration::from_secs(6)).await;
    assert_eq!(outcome(&peer.request("tools/call", nap(0, 0)).await), "slept 0 s with 0 bytes");
}

#[tokio::test]
async fn a_run_of_unparsable_messages_is_answered_up_to_a_cap() {
    let mut peer = connect(&driver(|limits| limits.parse_errors = 3)).await;
    for _ in 0..2 {
        for _ in 0..9 {
            peer.send("noise").await;
        }
        for _ in 0..3 {
            assert_eq!(peer.next().await["error"]["code"], -32700);
        }
        peer.result("ping", json!({})).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_connection_serves_its_caller_until_the_credentials_expire() {
    use mcp_core::{Caller, Runtime};

    let expiry = mcp_transport::TokioRuntime::current().now() + crate::live::seconds(600);
    let driver = Driver::new(builder().tool::<add>()).unwrap();
    let mut peer = connect(&driver.caller(Caller::new("ada").with_expiry(expiry))).await;
    assert_eq!(outcome(&peer.call("add", json!({ "a": 1, "b": 0.5 })).await), "1.5");
    crate::live::pass(601).await;
    let refusal = "-32600: The caller's credentials have expired. Connect again with new ones.";
    assert_eq!(outcome(&peer.call("add", json!({ "a": 1, "b": 0.5 })).await), refusal);
}
