//! The three tools that stand in for a large catalog.

use std::sync::{Arc, Mutex};

use mcp_core::{
    Reply, Revision, Selection, ServerBuilder, ToolSpec,
    jsonrpc::Request,
    middleware::Next,
    model::{ListToolsResult, ToolInfo},
    prelude::*,
};
use serde_json::{Value, json};

use super::{
    agree, said,
    selection::{listed, services},
    stages, stateless,
};
use crate::support::Peer;

/// Shows one issue with its comments.
#[tool(read_only, tag = "tracker")]
async fn get_issue(#[arg(header = "Id")] id: u64) -> String {
    format!("issue {id}")
}

/// Closes an issue, after a confirmation.
#[tool(name = "closeIssue", tag = "tracker")]
async fn close_issue(ask: &Ask, progress: &Progress) -> Result<bool> {
    progress.step("Asking");
    ask.confirm("Close it?").await
}

/// Exports everything.
#[tool(task)]
async fn export() -> &'static str {
    "exported"
}

/// Says who you are.
#[tool(read_only, pinned)]
async fn whoami() {}

/// Deletes an account.
#[tool(scope = "admin")]
async fn delete_account() {}

/// Shows the payroll.
#[tool(read_only, visible_if = |cx| cx.caller().key() == Some("ada"))]
async fn payroll() -> &'static str {
    "sums"
}

fn catalog() -> ServerBuilder {
    let filler = |number| {
        let spec = ToolSpec::new(format!("report_{number}")).description("Makes the report.");
        spec.handle(|_, _| async { Ok("made") })
    };
    let server = Server::builder("large", "1").tool::<get_issue>().tool::<close_issue>();
    let server = server.tool::<export>().tool::<whoami>().tool::<delete_account>();
    (1..=20).map(filler).fold(server, ServerBuilder::with_tool)
}

fn searching() -> Selection {
    Selection::new().tool_search(true)
}

async fn search(peer: &mut Peer, query: &str) -> Vec<Value> {
    let text = said(&peer.call("search_tools", json!({ "query": query })).await);
    serde_json::from_str::<Value>(&text).expect(&text)["tools"].as_array().unwrap().clone()
}

async fn found(peer: &mut Peer, query: &str) -> Vec<String> {
    search(peer, query).await.iter().map(|tool| tool["name"].as_str().unwrap().into()).collect()
}

async fn through(peer: &mut Peer, tool: &str, name: &str, arguments: Value) -> String {
    said(&peer.call(tool, json!({ "name": name, "arguments": arguments })).await)
}

#[tokio::test(start_paused = true)]
async fn a_model_finds_and_calls_tools_that_are_not_listed() {
    for (stage, page_size) in stages().zip([100, 7].into_iter().cycle()) {
        // A scope would keep an HTTP server without authorization from starting.
        let server = catalog().live([List::Tools]).page_size(page_size).build().unwrap();
        server.catalog().remove(List::Tools, "delete_account").unwrap();
        for service in services(server).await {
            let mut peer = stage.start(searching().pin("export").apply(service).unwrap()).await;
            assert_eq!(
                listed(&mut peer, "tools/list", "tools").await,
                ["search_tools", "call_read_only_tool", "call_tool", "export", "whoami"]
            );
            let [best, _] = &search(&mut peer, "comment on the issues").await[..] else { panic!() };
            assert_eq!([&best["name"], &best["callWith"]], ["get_issue", "call_read_only_tool"]);
            assert_eq!(best["inputSchema"]["required"], json!(["id"]));
            let id = json!({ "id": u64::MAX });
            for tool in ["call_read_only_tool", "call_tool"] {
                let answer = through(&mut peer, tool, "get_issue", id.clone()).await;
                assert_eq!(answer, "issue 18446744073709551615");
            }
            assert_eq!(
                through(&mut peer, "call_read_only_tool", "report_1", json!({})).await,
                "isError: The tool `report_1` is not read-only, and has not run. Use `call_tool`."
            );
            assert_eq!(
                through(&mut peer, "call_tool", "call_tool", json!({})).await,
                "isError: There is no tool `call_tool`. Find one with `search_tools`."
            );
            let invalid = through(&mut peer, "call_tool", "get_issue", json!({ "id": "x" })).await;
            assert!(invalid.contains("`id`: expected an integer"), "{invalid}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn the_ranking_follows_names_stems_and_tags_and_a_changed_list() {
    let server = catalog().live([List::Tools]).build().unwrap();
    let mut peer = Peer::start(searching().apply(server.clone()).unwrap(), Revision::LATEST).await;
    let reports = ["report_1", "report_2", "report_3", "report_4", "report_5"];
    for (query, expected) in [
        ("closing issues", &["closeIssue", "get_issue"][..]),
        ("TRACKER", &["closeIssue", "get_issue"]),
        ("reports", &reports),
        (" report_17 ", &["report_17", "report_1", "report_2", "report_3", "report_4"]),
        ("view", &["get_issue"]),
        ("who am i", &["whoami"]),
        ("ex-port", &["export"]),
        ("the weather", &[]),
        ("", &[]),
    ] {
        assert_eq!(found(&mut peer, query).await, expected, "{query}");
    }
    let forecast =
        ToolSpec::new("forecast").description("Weather 天气预报").handle(|_, _| async { Ok("") });
    server.catalog().add(Router::new().with_tool(forecast)).unwrap();
    assert_eq!(found(&mut peer, "the weather").await, ["forecast"]);
    assert_eq!(found(&mut peer, "天气").await, ["forecast"]);

    let list = peer.result("tools/list", json!({})).await;
    assert_eq!(list["_meta"]["io.modelcontextprotocol/serverInfo"]["name"], "large");
    let tools: Vec<ToolInfo> = serde_json::from_value(list["tools"].clone()).unwrap();
    assert!(tools[0].description.as_ref().unwrap().ends_with("Their topics: tracker."));
    assert!(tools.iter().map(ToolInfo::is_read_only).eq([true, true, false, true]));
    assert_eq!(Vec::from_iter(tools.iter().flat_map(|it| it.warnings(Revision::LATEST))), []);
}

#[tokio::test(start_paused = true)]
async fn an_argument_beside_arguments_is_refused_and_one_in_a_string_is_read() {
    let mut peer = Peer::start(searching().apply(catalog()).unwrap(), Revision::LATEST).await;
    assert_eq!(
        said(&peer.call("call_tool", json!({ "name": "report_1", "dry_run": true })).await),
        "isError: Invalid arguments:\n- `dry_run`: unknown; allowed: `name`, `arguments`"
    );
    assert_eq!(through(&mut peer, "call_tool", "get_issue", json!(r#"{"id":3}"#)).await, "issue 3");
    assert_eq!(said(&peer.call("call_tool", json!({ "name": "report_1" })).await), "made");
    assert!(
        through(&mut peer, "call_tool", "get_isue", json!({})).await.ends_with("is `get_issue`.")
    );
    let many = said(&peer.call("search_tools", json!({ "query": "report" })).await);
    assert!(many.contains("15 more tools match"), "{many}");
}

#[tokio::test(start_paused = true)]
async fn a_caller_finds_and_calls_only_what_is_theirs() {
    let calls = Arc::<Mutex<Vec<String>>>::default();
    let seen = calls.clone();
    let layer = move |request: Request, mut cx: Context, next: Next| {
        cx.set_caller(Caller::new(cx.meta::<String>("user").unwrap_or_default()));
        seen.lock().unwrap().extend(request.params.get::<String>("name").unwrap());
        async move {
            let mut reply: Reply = next.run(request, cx).await?;
            if let Some(ListToolsResult { tools, .. }) = reply.get_mut() {
                tools.retain(|tool| tool.name != "export");
            }
            Ok(reply)
        }
    };
    let server = catalog().tool::<payroll>().hide_forbidden().layer(layer);
    let mut peer = Peer::start(searching().apply(server).unwrap(), Revision::LATEST).await;
    let mut call = async |user: &str, name: &str, arguments: Value| {
        let params = json!({ "name": name, "arguments": arguments, "_meta": { "user": user } });
        said(&peer.request("tools/call", params).await)
    };
    for user in ["ada", "bob", "ada"] {
        let found = call(user, "search_tools", json!({ "query": "payroll export account" })).await;
        assert_eq!(found.contains("payroll"), user == "ada", "{found}");
        assert!(!found.contains("export") && !found.contains("account"), "{found}");
    }
    assert_eq!(call("ada", "call_tool", json!({ "name": "payroll" })).await, "sums");
    for name in ["payroll", "delete_account"] {
        let refusal = call("bob", "call_read_only_tool", json!({ "name": name })).await;
        assert!(refusal.starts_with("isError: There is no tool"), "{refusal}");
    }
    assert_eq!(*calls.lock().unwrap(), ["payroll", "payroll", "delete_account"]);
}

#[tokio::test(start_paused = true)]
async fn a_missing_scope_is_refused_as_in_a_direct_call() {
    let driver = mcp_transport::Driver::new(searching().apply(catalog()).unwrap()).unwrap();
    let mut peer =
        Peer::connect(&driver.caller(Caller::new("bob")), Revision::LATEST).ready().await;
    let refused = peer.call("call_tool", json!({ "name": "delete_account" })).await;
    assert_eq!(refused["error"]["data"], json!({ "scopes": ["admin"] }));
}

#[tokio::test(start_paused = true)]
async fn input_requests_progress_and_tasks_pass_through() {
    let server = || Server::builder("large", "1").tool::<close_issue>().tool::<export>();
    for stage in stages().filter(|stage| stage.revision >= Revision::V2025_06_18) {
        for service in services(server().build().unwrap()).await {
            let mut peer = stage.start(searching().apply(service).unwrap()).await;
            let meta = json!({ "progressToken": 1 });
            let params = json!({ "name": "call_tool", "arguments": { "name": "closeIssue" }, "_meta": meta });
            let talk = peer.talk("tools/call", params, agree).await;
            assert_eq!((talk.asked(), talk.said()), (vec![vec!["Close it?"]], "true".to_owned()));
            assert_eq!(talk.notices("notifications/progress")[0]["message"], "Asking");
        }
    }
    for stage in stateless() {
        let mut peer = stage.start(searching().apply(server()).unwrap()).await;
        let task = peer.call("call_tool", json!({ "name": "export" })).await["result"].take();
        peer.drain().await;
        let ended = peer.result("tasks/get", json!({ "taskId": task["taskId"] })).await;
        assert_eq!(ended["result"]["content"][0]["text"], "exported");
    }
}

#[tokio::test(start_paused = true)]
async fn the_search_keeps_to_tags_and_to_read_only_tools() {
    for service in services(catalog().build().unwrap()).await {
        let selected = searching().tags(["tracker"]).read_only().apply(service).unwrap();
        let mut peer = Peer::start(selected, Revision::V2024_11_05).await;
        let names = listed(&mut peer, "tools/list", "tools").await;
        assert_eq!(names, ["search_tools", "call_read_only_tool"]);
        assert_eq!(found(&mut peer, "issue whoami").await, ["get_issue"]);
        for name in ["closeIssue", "whoami"] {
            let refusal = through(&mut peer, "call_read_only_tool", name, json!({})).await;
            assert!(refusal.starts_with("isError: There is no tool"), "{refusal}");
            assert!(said(&peer.call(name, json!({})).await).starts_with("-32602"));
        }
        assert!(
            through(&mut peer, "call_tool", "closeIssue", json!({})).await.starts_with("-32602")
        );
    }
}
