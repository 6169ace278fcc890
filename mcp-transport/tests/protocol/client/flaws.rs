//! A server's flaw costs only the item that has it.

use mcp_core::{
    RawJson,
    client::{Client, Connect, Host, Proxy},
    model::*,
};
use mcp_transport::{Driver, Transport, memory};
use serde_json::{Value, json};

use super::{demo::Events, reach::*, scripted::*};
use crate::fixtures::{Mirror, builder};

/// Answers each method with the member of `results` that has its name.
fn answering_with(results: Value) -> impl Connect {
    let script = move |method: &str, request: &Value, _: &Seen| {
        Some(vec![result(request, results.get(method)?.clone())])
    };
    scripted(script).0
}

/// A client of the server, and one of a proxy for it.
async fn both_ways(results: Value) -> [Client; 2] {
    let client = plain().connect(answering_with(results)).await.unwrap();
    [client.clone(), open(plain(), Proxy::for_client(client), (Way::Memory, OLD)).await]
}

#[tokio::test]
async fn half_of_a_surrogate_pair_becomes_the_replacement_character() {
    for (written, read) in [
        (r"cut \ud83d", "cut \u{fffd}"),
        (r"\uDE00 cut", "\u{fffd} cut"),
        (r"\ud83d\ud83d\ude00\ude00", "\u{fffd}😀\u{fffd}"),
        (r"\ud83d\n\ud83d\u0041", "\u{fffd}\n\u{fffd}A"),
        (r"\\ud83d\\\ud83d", "\\ud83d\\\u{fffd}"),
    ] {
        let (server, _) = scripted(move |method, request, _| {
            let tool = json!({ "name": "t", "description": "@", "inputSchema": { "@": 1 } });
            let log = notice("notifications/message", json!({ "level": "error", "data": "@" }));
            let lines = match method {
                "tools/list" => vec![result(request, json!({ "tools": [tool], "@": 1 }))],
                "tools/call" => vec![log, text(request, "@")],
                "prompts/get" => vec![error(request, 7, "@".into()).replace("No.", "@")],
                _ => return None,
            };
            Some(lines.iter().map(|line| line.replace('@', written)).collect())
        });
        let logs = Events::new();
        let heard = logs.clone();
        let client =
            plain().on_log(LogLevel::Info, move |log, _| heard.tell(log.data.as_str().unwrap()));
        let client = client.connect(server).await.unwrap();
        let tool = client.tools().into_vec().await.unwrap().remove(0);
        assert_eq!(
            (tool.description.unwrap(), tool.input_schema),
            (read.into(), json!({ read: 1 }))
        );
        assert_eq!(said(client.call_tool("t", ())).await, read);
        assert_eq!(logs.take(), [read]);
        assert_has(client.get_prompt("p", ()).await.unwrap_err(), &format!("{read} (error 7)"));
    }
}

#[tokio::test]
async fn an_argument_with_half_of_a_pair_is_mended_by_the_client_and_by_the_server() {
    let arguments = r#"{"\udc00":"cut \ud83d"}"#;
    let mended = json!({ "\u{fffd}": "cut \u{fffd}" });
    let (server, seen) = scripted(|_, _, _| None);
    let client = plain().connect(server).await.unwrap();
    client.call_tool("t", serde_json::from_str::<RawJson>(arguments).unwrap()).await.unwrap();
    assert_eq!(seen.of("tools/call")[0]["params"]["arguments"], mended);

    let server = builder().with_tool(Mirror(mcp_core::ToolSpec::new("t")));
    let (ours, theirs) = memory::pair();
    tokio::spawn(Driver::new(server).unwrap().serve(theirs, std::future::pending()));
    let meta = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {},
    });
    let params = format!(r#"{{"name":"t","arguments":{arguments},"_meta":{meta}}}"#);
    let call = format!(r#"{{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{params}}}"#);
    ours.send(vec![call.into()]).await.unwrap();
    let reply: Value =
        serde_json::from_slice(&ours.receive(usize::MAX).await.unwrap().unwrap()).unwrap();
    let echoed = reply["result"]["content"][0]["text"].as_str().unwrap();
    assert_eq!(echoed.parse::<Value>().unwrap(), mended);
}

/// Each list has bad items around one with flawed members, and a cursor that does not advance.
fn flawed_lists() -> Value {
    let page = |member: &str, good: Value, bad: Value| json!({ member: [bad, 5, good, null, good], "nextCursor": "same", "ttlMs": "soon" });
    let icons = json!([{ "src": "a:b", "sizes": "48x48" }, {}]);
    let tool = json!({
        "name": "t", "inputSchema": { "type": "object" }, "title": 5, "icons": icons,
        "outputSchema": true, "annotations": { "readOnlyHint": "yes", "destructiveHint": false },
    });
    let prompt = json!({ "name": "p", "arguments": [{ "name": "a", "required": "true" }, 1] });
    let resource = json!({ "uri": "a:1", "name": "r", "size": 12.0, "annotations": [] });
    let template = json!({ "uriTemplate": "a:{id}", "name": "r", "_meta": 1 });
    let mut tools = page("tools", tool, json!({ "name": "bare" }));
    let other_schemas = [json!(null), json!({ "type": "string" })];
    let others = other_schemas.map(|schema| json!({ "name": "odd", "inputSchema": schema }));
    tools["tools"].as_array_mut().unwrap().extend(others);
    json!({
        "initialize": {
            "protocolVersion": "2025-11-25",
            "capabilities": { "tools": {}, "prompts": {}, "resources": {} },
            "serverInfo": { "name": "flawed", "version": 1, "icons": "none" },
            "instructions": [],
        },
        "tools/list": tools,
        "prompts/list": page("prompts", prompt, json!({ "name": 1 })),
        "resources/list": page("resources", resource, json!({ "name": "r" })),
        "resources/templates/list": page("resourceTemplates", template, json!({ "name": "r" })),
    })
}

#[tokio::test]
async fn each_list_has_its_readable_items_once() {
    let expected = |prefix: &str| {
        json!([
            [{
                "name": format!("{prefix}t"), "inputSchema": { "type": "object" },
                "annotations": { "destructiveHint": false }, "icons": [{ "src": "a:b" }],
            }],
            [{ "name": format!("{prefix}p"), "arguments": [{ "name": "a", "required": true }] }],
            [{ "uri": "a:1", "name": "r", "size": 12 }],
            [{ "uriTemplate": "a:{id}", "name": "r" }],
        ])
    };
    let [client, proxied] = both_ways(flawed_lists()).await;
    for client in [&client, &proxied] {
        let lists = json!([
            client.tools().into_vec().await.unwrap(),
            client.prompts().into_vec().await.unwrap(),
            client.resources().into_vec().await.unwrap(),
            client.resource_templates().into_vec().await.unwrap(),
        ]);
        assert_eq!(lists, expected(""));
        assert_eq!(client.server_info().await.unwrap().identity.unwrap().name, "flawed");
    }
    let first = client.tools().next().await.unwrap().unwrap_err().to_string();
    assert_eq!(first, "the tool `bare` cannot be read: missing field `inputSchema`");
    let again: Value = proxied.request("tools/list", json!({ "cursor": "same" })).await.unwrap();
    assert_eq!(again, json!({ "tools": [] }), "a proxy's caller need not be as careful");

    let host = Host::builder(plain()).server("s", answering_with(flawed_lists())).start();
    let (tools, prompts) = (host.tools().await, host.prompts().await);
    let lists = json!([tools, prompts, host.resources().await, host.resource_templates().await]);
    assert_eq!(lists, expected("s__"));
}

#[tokio::test]
async fn a_broken_list_costs_no_other_and_null_is_an_empty_one() {
    let mut lists = flawed_lists();
    lists["resources/templates/list"] = json!({});
    lists["prompts/list"] = json!({ "prompts": null });
    let host = Host::builder(plain()).server("s", answering_with(lists)).start();
    assert_eq!(host.resources().await.len(), 1);
    let (_, client) = host.servers().next().unwrap();
    assert_eq!(client.prompts().into_vec().await.unwrap(), []);
    assert_has(
        client.resource_templates().into_vec().await.unwrap_err(),
        "no list `resourceTemplates`",
    );
}

#[tokio::test]
async fn a_result_keeps_all_but_its_flawed_part() {
    let good = json!({ "type": "text", "text": "5", "annotations": { "priority": "high", "audience": ["user"] } });
    let bad = json!({ "type": "image", "data": "" });
    let messages =
        json!([{ "role": "system", "content": good }, { "role": "user", "content": bad }]);
    let results = json!({
        "tools/call": { "content": [good, bad], "isError": "false", "_meta": [] },
        "prompts/get": { "messages": messages, "description": {} },
        "resources/read": { "contents": [{ "uri": "a:1", "text": 1 }, { "uri": "a:2", "text": "x", "mimeType": 1 }] },
        "completion/complete": { "completion": { "values": ["a", 1], "total": "2" } },
    });
    let stand_in = Content::text("[A content block cannot be read: missing field `mimeType`]");
    for client in both_ways(results).await {
        let kept =
            Content::text("5").with_annotations(Annotations::new().with_audience([Role::User]));
        assert_eq!(client.call_tool("t", ()).await.unwrap().content, [kept, stand_in.clone()]);
        assert_eq!(client.call_tool("t", ()).decode::<u8>().await.unwrap(), 5);
        let prompt = client.get_prompt("p", ()).await.unwrap();
        assert_eq!(prompt.messages, [PromptMessage::user(stand_in.clone())]);
        let read = client.read_resource("a:1").await.unwrap();
        assert_eq!(read.contents, [ResourceContents::new("a:2").with_text("x")]);
        let typed = CompleteParams::new(Reference::prompt("p"), CompletionArgument::new("a", ""));
        let completion = client.complete(&typed).await.unwrap().completion;
        assert_eq!(completion, Completion::new(["a".to_owned()]).with_total(2));
    }
}

#[tokio::test]
async fn a_flaw_never_passes_for_a_success() {
    for (result, words) in [
        (
            json!({ "content": [{ "type": "text", "text": "No." }], "isError": "true" }),
            "the tool failed: No.",
        ),
        (json!({ "content": null, "isError": 1 }), "the tool failed"),
        (json!({ "content": "text" }), "in `content`, a list is expected"),
    ] {
        for client in both_ways(json!({ "tools/call": result })).await {
            assert_has(client.call_tool("t", ()).await.unwrap_err(), words);
        }
    }
    let [client, _] =
        both_ways(json!({ "resources/read": { "contents": [{ "text": "x" }] } })).await;
    assert_has(client.read_resource("a:1").await.unwrap_err(), "missing field `uri`");
}

#[tokio::test]
async fn progress_with_a_flawed_member_still_arrives() {
    let (server, _) = scripted(|method, call, _| {
        let progress =
            json!({ "progressToken": call["id"], "progress": 1, "total": "2", "message": 3 });
        (method == "tools/call")
            .then(|| vec![notice("notifications/progress", progress), text(call, "done")])
    });
    let (client, steps) = (plain().connect(server).await.unwrap(), Events::new());
    let told = steps.clone();
    let call = client.call_tool("t", ());
    call.on_progress(move |step| told.tell(format!("{:?}", step.total))).await.unwrap();
    assert_eq!(steps.take(), ["Some(2.0)"]);
}
