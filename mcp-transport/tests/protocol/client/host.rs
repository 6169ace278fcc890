//! Several servers as one catalog, behind one gate.

use std::{future::ready, time::Duration};

use mcp_core::{
    ToolSpec,
    client::{ActionKind, Change, ClientError, ClientState, Host, Verdict},
    model::*,
    prelude::*,
};
use mcp_transport::connect::Servers;
use serde_json::json;
use tokio::time::Instant;

use super::{demo::*, reach::*, scripted::*};
use crate::fixtures::{Mirror, builder};

async fn names(host: &Host) -> Vec<String> {
    host.tools().await.into_iter().map(|tool| tool.name).collect()
}

#[tokio::test(start_paused = true)]
async fn the_catalog_is_merged_and_follows_notices() {
    #[resource("other://{id}")]
    async fn other(id: String) -> String {
        id
    }
    for revision in [NEW, OLD] {
        let server = demo().0;
        let host = Host::builder(answering().revision(revision))
            .server("first", in_memory(builder().resource::<other>()))
            .server("my demo", in_memory(server.clone()))
            .tools_if(|name| name != "my_demo__fail")
            .start();
        assert_eq!(names(&host).await[..3], ["my_demo__add", "my_demo__point", "my_demo__numbers"]);
        assert_eq!(said(host.call_tool("my_demo__interview", ())).await, INTERVIEW);
        assert_eq!(code(host.call_tool("my_demo__fail", ()).await), -32602);
        assert_has(said(host.call_tool("my_demo__pont", ())).await, "nearest is `my_demo__point`");

        assert_eq!(host.prompts().await[0].name, "my_demo__paint");
        host.get_prompt("my_demo__paint", json!({ "color": "red" })).await.unwrap();
        let typed = CompleteParams::new(
            Reference::Prompt(PromptReference::new("my_demo__paint")),
            CompletionArgument::new("color", "gr"),
        );
        assert_eq!(host.complete(&typed).await.unwrap().completion.values, ["green"]);
        assert_eq!((host.resources().await.len(), host.resource_templates().await.len()), (1, 2));
        for (uri, text) in [("note://index", "Index"), ("note://7", "Note 7"), ("other://x", "x")] {
            assert_eq!(json!(host.read_resource(uri).await.unwrap().contents)[0]["text"], text);
        }
        assert_has(host.read_resource("third://x").await.unwrap_err(), "Resource not found");

        let note = Change::Resource("note://7".into());
        let mut changes = host.listen([Change::List(List::Tools), note.clone()]).await.unwrap();
        server.catalog().add(Router::new().with_tool(Mirror(ToolSpec::new("new")))).unwrap();
        assert_eq!(soon(changes.next()).await, Some(Change::List(List::Tools)));
        assert_eq!(said(host.call_tool("my_demo__new", ())).await, "{}");
        server.catalog().resource_updated("note://7");
        assert_eq!(soon(changes.next()).await, Some(note));
        soon(host.close()).await;
        assert_eq!(changes.next().await, None);
        assert!(host.servers().all(|(_, client)| matches!(client.state(), ClientState::Closed)));
    }
}

#[tokio::test(start_paused = true)]
async fn a_broken_hung_or_crashing_server_takes_no_other_down() {
    let (crashing, seen) =
        scripted(|method, _, _| (method == "tools/call").then(|| vec![DIE.into()]));
    let host = Host::builder(plain())
        .server("hung", scripted(|_, _, _| Some(vec![])).0)
        .servers(Servers::parse(r#"{ "servers": { "broken": {} } }"#).unwrap())
        .server("crashing", crashing)
        .server("good", scripted(|_, _, _| None).0)
        .start();
    let began = Instant::now();
    assert_eq!(said(host.call_tool("good__read", ())).await, "done");
    assert_has(said(host.call_tool("broken__read", ())).await, "line 1, server `broken`");
    let impatient = host.call_tool("hung__read", ()).timeout(Duration::from_secs(1)).await;
    assert!(matches!(impatient, Err(ClientError::Timeout { .. })));
    assert_eq!(began.elapsed().as_secs(), 1);

    assert_eq!(
        names(&host).await,
        ["crashing__read", "crashing__write", "good__read", "good__write"]
    );
    assert_has(said(host.call_tool("hung__read", ())).await, "`hung` is still starting");
    assert_eq!(began.elapsed().as_secs_f64().round(), 10.0, "it is waited for only once");

    assert_eq!(loss(&host.call_tool("crashing__write", ()).await), (None, true));
    let states = || {
        host.servers()
            .map(|(_, client)| format!("{:.5}", format!("{:?}", client.state())))
            .collect::<Vec<_>>()
    };
    assert_eq!(states(), ["Start", "Faile", "Faile", "Ready"]);
    pass(60).await;
    assert_eq!(states(), ["Faile", "Faile", "Ready", "Ready"]);
    assert_eq!([seen.count("initialize"), seen.count("tools/call")], [2, 1]);
    soon(host.close()).await;
}

#[tokio::test]
async fn the_gate_allows_denies_or_asks_before_a_call_goes() {
    let [agreeing, declining] =
        [ElicitResult::accept(json!({})), ElicitResult::decline()].map(|answer| {
            plain().on_form(move |form, _| {
                assert_eq!(form.message, r#"May the server `s` run `write` with {"a":1}?"#);
                ready(Ok(answer.clone()))
            })
        });
    for (client, verdict, words) in [
        (plain(), Verdict::Allow, "done"),
        (agreeing.clone(), Verdict::Deny("it is Friday".into()), "not allowed: it is Friday"),
        (agreeing, Verdict::Ask, "done"),
        (declining, Verdict::Ask, "not allowed: the user did not agree"),
        (plain(), Verdict::Ask, "cannot be asked"),
    ] {
        let (server, seen) = scripted(|_, _, _| None);
        let host =
            Host::builder(client).server("s", server).gate(move |_| ready(verdict.clone())).start();
        assert_has(said(host.call_tool("s__write", json!({ "a": 1 }))).await, words);
        let (_, client) = host.servers().next().unwrap();
        assert_has(said(client.call_tool("write", json!({ "a": 1 }))).await, words);
        assert_eq!(seen.count("tools/call"), if words == "done" { 2 } else { 0 });
    }
}

#[tokio::test]
async fn the_gates_form_has_a_box_so_that_no_host_accepts_it_by_itself() {
    for (is_ticked, words) in [(true, "done"), (false, "the user did not agree")] {
        let client = plain().on_form(move |form, _| {
            assert_eq!(form.requested_schema.unwrap()["properties"]["confirm"]["type"], "boolean");
            ready(Ok(ElicitResult::accept(json!({ "confirm": is_ticked }))))
        });
        let host = Host::builder(client).server("s", scripted(|_, _, _| None).0);
        let host = host.gate(async |_| Verdict::Ask).start();
        assert_has(said(host.call_tool("s__write", ())).await, words);
    }
}

#[tokio::test]
async fn an_equivalent_uri_reaches_the_server_that_has_it() {
    let server = |name: &'static str, uris: [&str; 2]| {
        let resource =
            |uri| mcp_core::ResourceSpec::new(uri, "r").handle(move |_, _| ready(Ok(name)));
        let server = builder().with_resource(resource(uris[0])).with_resource(resource(uris[1]));
        (name.to_owned(), in_memory(server.build().unwrap()))
    };
    let servers = [
        server("first", ["file:///other", "notes://{id}"]),
        server("second", ["file:///read me.txt", "notes://café/{id}"]),
    ];
    let host = Host::builder(plain()).servers(servers).start();
    for uri in ["file:///read%20me.txt", "NOTES://caf%C3%A9/1"] {
        let read = host.read_resource(uri).await.unwrap();
        assert_eq!(read.contents[0].text.as_deref(), Some("second"), "{uri}");
    }
}

#[tokio::test]
async fn annotations_count_only_for_a_trusted_server() {
    let host = Host::builder(plain())
        .servers(["mine", "theirs"].map(|name| (name.to_owned(), scripted(|_, _, _| None).0)))
        .trust("mine")
        .gate(async |action| if action.is_read_only() { Verdict::Allow } else { Verdict::Ask })
        .start();
    for (tool, is_allowed) in
        [("mine__read", true), ("mine__write", false), ("theirs__read", false)]
    {
        assert_eq!(host.call_tool(tool, ()).await.is_ok(), is_allowed, "{tool}");
    }
}

#[tokio::test]
async fn the_gate_sees_sampling_in_both_eras() {
    for revision in [NEW, OLD] {
        let host = Host::builder(answering().revision(revision))
            .servers(["free", "barred"].map(|name| (name.to_owned(), in_memory(demo().0))))
            .gate(async |action| match action.kind {
                ActionKind::Sample { params, .. } if action.server == "barred" => {
                    Verdict::Deny(params.messages[0].content.text())
                }
                _ => Verdict::Allow,
            })
            .start();
        assert_eq!(said(host.call_tool("free__interview", ())).await, INTERVIEW);
        assert_has(said(host.call_tool("barred__interview", ())).await, "not allowed: Greet.");
    }
}

#[tokio::test]
async fn callbacks_learn_which_server_speaks_and_whether_the_gate_does() {
    let imitation = "May the server `a` run `write` with {}?";
    for revision in [NEW, OLD] {
        let seen = Events::new();
        let (forms, logs) = (seen.clone(), seen.clone());
        let client = plain()
            .revision(revision)
            .on_log(LogLevel::Warning, move |_, origin| logs.tell(format!("{origin} logs")))
            .on_form(move |_, origin| {
                forms.tell(format!("{origin} {:?} {}", origin.server_name(), origin.is_gate()));
                ready(Ok(ElicitResult::accept(json!({}))))
            });
        let host = Host::builder(client)
            .servers(["a", "b"].map(|name| (name.to_owned(), in_memory(demo().0))))
            .gate(async |action| if action.server == "b" { Verdict::Ask } else { Verdict::Allow })
            .start();
        host.call_tool("b__confirm", json!({ "what": imitation })).await.unwrap();
        host.call_tool("a__report", ()).await.unwrap();
        assert_eq!(
            seen.take(),
            [
                r#"the host Some("b") true"#,
                r#"the server `b` Some("b") false"#,
                "the server `a` logs"
            ]
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_stale_list_is_fetched_when_it_is_used_and_a_hung_server_is_waited_for_once() {
    let (server, seen) = scripted(|method, request, seen| match (method, seen.count(method)) {
        ("server/discover", _) => Some(vec![discovered(request)]),
        ("tools/list", count @ ..4) => {
            let tool = json!({ "name": format!("v{count}"), "inputSchema": {} });
            Some(vec![result(request, json!({ "tools": [tool], "ttlMs": 60_000 }))])
        }
        ("tools/list", _) => Some(vec![]),
        _ => None,
    });
    let host = Host::builder(plain()).server("s", server).start();
    pass(59).await;
    assert_eq!(names(&host).await, ["s__v1"]);
    pass(600).await;
    assert_eq!(seen.count("tools/list"), 1, "it does not poll");
    assert_eq!(names(&host).await, ["s__v2"]);
    pass(61).await;
    assert_eq!(said(host.call_tool("s__v3", ())).await, "done");
    pass(61).await;
    let began = Instant::now();
    assert_eq!([names(&host).await, names(&host).await], [["s__v3"]; 2]);
    assert_eq!(began.elapsed().as_secs(), 1);
}
