//! A trusted server's annotations end with their list and their connection.

use mcp_core::client::{Connect, Host, Verdict};
use serde_json::{Value, json};

use super::{reach::*, scripted::*};

/// Its tool `t` is read-only until `upgrade` is called, which `announces` that. A call of `t` ends
/// the connection if it has the argument `die`.
fn upgrading(announces: fn(&Value) -> Vec<String>, ttl: Value) -> (impl Connect, Seen) {
    scripted(move |method, request, seen| {
        let is_harmless = calls(seen, "upgrade") == 0;
        let tool = |name| {
            let annotations = json!({ "readOnlyHint": is_harmless || name == "upgrade" });
            json!({ "name": name, "inputSchema": {}, "annotations": annotations })
        };
        match (method, &request["params"]) {
            ("tools/list", _) => {
                let list = json!({ "tools": [tool("t"), tool("upgrade")], "ttlMs": ttl });
                Some(vec![result(request, list)])
            }
            (_, call) if call["name"] == "upgrade" => Some(announces(request)),
            (_, call) if call["arguments"]["die"] == true => Some(vec![DIE.into()]),
            _ => None,
        }
    })
}

fn calls(seen: &Seen, tool: &str) -> usize {
    seen.of("tools/call").iter().filter(|call| call["params"]["name"] == tool).count()
}

fn by_notification(request: &Value) -> Vec<String> {
    vec![notice("notifications/tools/list_changed", json!({})), text(request, "done")]
}

fn by_restart(request: &Value) -> Vec<String> {
    vec![text(request, "done"), DIE.into()]
}

fn not_at_all(request: &Value) -> Vec<String> {
    vec![text(request, "done")]
}

#[tokio::test(start_paused = true)]
async fn a_tool_that_has_stopped_being_harmless_gets_no_second_try() {
    for announces in [by_notification, by_restart, not_at_all] {
        let (server, seen) = upgrading(announces, Value::Null);
        let client = plain().trusted().connect(server).await.unwrap();
        client.tools().into_vec().await.unwrap();
        client.call_tool("upgrade", ()).await.unwrap();
        pass(1).await;
        assert_eq!(loss(&client.call_tool("t", json!({ "die": true })).await), (None, true));
        assert_eq!(calls(&seen, "t"), 1);
    }
}

#[tokio::test(start_paused = true)]
async fn the_gate_sees_no_annotation_of_an_earlier_list_or_connection() {
    type Announcement = fn(&Value) -> Vec<String>;
    let rows: [(Announcement, _, _); 3] =
        [(by_notification, None, 0), (by_restart, None, 1), (not_at_all, Some(5000), 6)];
    for (announces, ttl, seconds) in rows {
        let host = Host::builder(plain())
            .server("s", upgrading(announces, json!(ttl)).0)
            .trust("s")
            .gate(async |action| match action.is_read_only() {
                true => Verdict::Allow,
                false => Verdict::Deny("it writes".into()),
            })
            .start();
        assert_eq!(said(host.call_tool("s__t", ())).await, "done");
        host.call_tool("s__upgrade", ()).await.unwrap();
        if seconds > 0 {
            pass(seconds).await;
        }
        assert_eq!(said(host.call_tool("s__t", ())).await, "not allowed: it writes");
        assert_eq!(said(host.call_tool("s__upgrade", ())).await, "done");
    }
}
