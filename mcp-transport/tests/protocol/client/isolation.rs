//! What a proxy keeps from its server, and each of its callers from the others.

use std::sync::Arc;

use mcp_core::{
    Caller, Context, IntoService, Service,
    client::{Callers, Client, Proxy},
    jsonrpc::{Request, RpcError},
    middleware::Next,
    model::*,
};
use mcp_transport::{Driver, connect::Http, testing};
use serde_json::{Value, json};
use tokio::sync::Barrier;

use super::{demo::*, reach::*, scripted::*};
use crate::support::{Peer, outcome};

fn peer(proxy: &Proxy, caller: &str) -> Peer {
    peer_of(proxy.clone(), Caller::new(caller))
}

fn peer_of(service: impl IntoService, caller: Caller) -> Peer {
    let driver = Driver::new(service).unwrap().caller(caller);
    let mut peer = Peer::connect(&driver, NEW);
    peer.capabilities =
        json!({ "elicitation": {}, "extensions": { "io.modelcontextprotocol/tasks": {} } });
    peer
}

#[tokio::test]
async fn each_of_many_callers_gets_its_own_question_and_result() {
    for up in [(Way::Memory, NEW), (Way::Streamable, NEW), (Way::Streamable, OLD)] {
        let upstream = open(plain().for_proxy(Callers::Many), demo().0, up).await;
        let url = serve(Proxy::for_client(upstream)).await + "/mcp";
        // All questions are open at once.
        let all_asked = Arc::new(Barrier::new(4));
        let callers = [("a", NEW, true), ("b", NEW, false), ("c", OLD, true), ("d", OLD, false)];
        let calls = callers.map(|(name, revision, agrees)| {
            let all_asked = all_asked.clone();
            let caller = plain().revision(revision).on_form(move |form, _| {
                let all_asked = all_asked.clone();
                async move {
                    assert_eq!(form.message, name);
                    all_asked.wait().await;
                    Ok(if agrees {
                        ElicitResult::accept(json!({}))
                    } else {
                        ElicitResult::decline()
                    })
                }
            });
            let call = caller
                .connect_lazily(Http::new(&url))
                .call_tool("confirm", json!({ "what": name }));
            tokio::spawn(async move { assert_eq!(said(call).await, format!("{name}: {agrees}")) })
        });
        for call in calls {
            call.await.unwrap();
        }
    }
}

#[tokio::test]
async fn a_handshake_server_on_one_stream_reaches_none_of_many_callers() {
    for up in [(Way::Memory, OLD), (Way::Sse, OLD)] {
        let upstream = open(plain().for_proxy(Callers::Many), demo().0, up).await;
        let client = testing::client(Proxy::for_client(upstream)).await.unwrap();
        assert_has(said(client.call_tool("interview", ())).await, "and this one cannot");
        client.call_tool("report", ()).await.unwrap();
        assert_eq!(
            (client.progress().len(), client.logs().len()),
            (2, 0),
            "progress names its call"
        );
    }

    // One that asks although it was not offered that.
    let (server, seen) = scripted(|method, _, seen| match method {
        "tools/call" => {
            Some(vec![json!({ "jsonrpc": "2.0", "id": "q", "method": "roots/list" }).to_string()])
        }
        "" => Some(vec![text(&seen.of("tools/call")[0], "done")]),
        _ => None,
    });
    let upstream = plain().for_proxy(Callers::Many).connect(server).await.unwrap();
    let client = testing::client(Proxy::for_client(upstream)).await.unwrap();
    assert_eq!(said(client.call_tool("read", ())).await, "done");
    let declared = &seen.of("initialize")[0]["params"]["capabilities"];
    assert_eq!(Vec::from_iter(declared.as_object().unwrap().keys()), ["extensions"]);
    assert_eq!(
        (client.questions(), &seen.all().pop().unwrap()["error"]["code"]),
        (vec![], &json!(-32601))
    );
}

#[tokio::test]
async fn a_state_or_a_task_works_only_for_its_caller() {
    for up in [NEW, OLD] {
        let upstream = open(plain().for_proxy(Callers::One), demo().0, (Way::Memory, up)).await;
        let proxy = Proxy::for_client(upstream).build().unwrap();
        let (mut ada, mut bob) = (peer(&proxy, "ada"), peer(&proxy, "bob"));
        let mut params = json!({ "name": "confirm", "arguments": { "what": "x" } });
        let round = ada.result("tools/call", params.clone()).await;
        let key = round["inputRequests"].as_object().unwrap().keys().next().unwrap();
        params["inputResponses"][key] = json!({ "action": "accept", "content": {} });
        params["requestState"] = round["requestState"].clone();
        let mut altered = params.clone();
        altered["arguments"]["what"] = json!("y");
        for refused in [
            bob.request("tools/call", params.clone()).await,
            ada.request("tools/call", altered).await,
        ] {
            assert_has(outcome(&refused), "-32602: `requestState` was altered, or is from another");
        }
        assert_eq!(outcome(&ada.request("tools/call", params.clone()).await), "x: true");
        if up == OLD {
            assert_has(outcome(&ada.request("tools/call", params).await), "or has been used");
            continue;
        }
        let task = json!({ "taskId": ada.call("endless_job", json!({})).await["result"]["taskId"], "inputResponses": {} });
        for method in ["tasks/get", "tasks/update", "tasks/cancel"] {
            assert_has(
                outcome(&bob.request(method, task.clone()).await),
                "-32602: There is no task",
            );
        }
        assert_eq!(ada.result("tasks/get", task).await["status"], "working");
    }
}

#[tokio::test]
async fn a_task_needs_the_scopes_that_a_layer_asked_of_its_call() {
    let upstream = open(plain().for_proxy(Callers::Many), demo().0, (Way::Memory, NEW)).await;
    let proxy = Proxy::for_client(upstream).build().unwrap();
    let guard = |request: Request, cx: Context, next: Next| async move {
        if request.method == "tools/call" {
            cx.require_scopes(&["jobs"])?;
        }
        next.run(request, cx).await
    };
    let ada = |scope| peer_of(proxy.clone().layer(guard), Caller::new("ada").with_scopes([scope]));
    let id = ada("jobs").call("endless_job", json!({})).await["result"]["taskId"].take();
    let task = json!({ "taskId": id, "inputResponses": {} });
    for (method, params) in [
        ("tasks/get", &task),
        ("tasks/update", &task),
        ("tasks/cancel", &task),
        ("subscriptions/listen", &json!({ "notifications": { "taskIds": [id] } })),
    ] {
        let refused = ada("other").request(method, params.clone()).await;
        assert_eq!(refused["error"]["code"], RpcError::INSUFFICIENT_SCOPE, "{refused}");
    }
    assert_eq!(ada("jobs").result("tasks/get", task).await["status"], "working");
}

#[tokio::test]
async fn nothing_of_a_caller_goes_upstream() {
    for (down, up) in [(NEW, NEW), (NEW, OLD), (OLD, NEW), (OLD, OLD)] {
        let server = Http::new(serve(demo().0).await + "/mcp").bearer("the-proxys");
        let upstream = plain().revision(up).connect(server).await.unwrap();
        let proxy = Http::new(serve(Proxy::for_client(upstream)).await + "/mcp");
        let client =
            plain().revision(down).connect(proxy.bearer("adas").header("Cookie", "adas")).await;
        assert_eq!(
            said(client.unwrap().call_tool("who", ())).await,
            r#"[null,"Bearer the-proxys",null]"#
        );
    }

    let (server, seen) =
        scripted(|method, probe, _| (method == "server/discover").then(|| vec![discovered(probe)]));
    let proxy = Proxy::for_client(plain().connect(server).await.unwrap()).build().unwrap();
    let client = Client::builder("adas", "1").connect(in_memory(proxy)).await.unwrap();
    client.call_tool("read", ()).await.unwrap();
    assert_eq!(
        code(client.request::<Value>("notifications/cancelled", json!({ "requestId": 1 })).await),
        -32601
    );
    assert_eq!(seen.count("notifications/cancelled"), 0);
    assert!(!json!(seen.all()).to_string().contains("adas"));
}

#[tokio::test]
async fn a_remote_caller_is_not_shown_why_the_server_failed() {
    for (way, is_shown) in [(Way::Memory, true), (Way::Streamable, false)] {
        let (server, seen) =
            scripted(|method, _, _| (method == "tools/call").then(|| vec![DIE.into()]));
        let proxy = Proxy::for_client(plain().connect(server).await.unwrap()).build().unwrap();
        let failed = said(open(plain(), proxy, (way, NEW)).await.call_tool("write", ())).await;
        assert_has(&failed, "the tool failed: ");
        assert_eq!(failed.contains("the server closed the connection"), is_shown, "{failed}");
        assert_eq!(seen.count("tools/call"), 1);
    }
}

/// Version 1, sealed with `KEY` for the caller `ada`. Replicas and later releases must open these.
#[tokio::test]
async fn a_state_and_a_task_id_of_version_1_still_open() {
    const KEY: &str = "000102030405060708090a0b0c0d0e0f101112131415161718191a1b1c1d1e1f";
    const STATE: &str = "Aal9HUAMwkSETvY5nCtnt1MRlwGQpHlyChCmlFLTzbt__YwVDYbrdgBENoag5aijI2VnjHqqb06jZrLNOUhpruC8cg";
    const TASK: &str = "AU937a1nNb6G4kllbGSAMdI11KjJ1goJ4F22jlbMEKzj5d6pYGk4x6sZ-6fyzH9U0r-m0Z1jbqmLTypVyDWDlnlNa_9vqiZD";
    for (keys, opens) in [
        (KEY.to_owned(), true),
        (format!("{},{KEY}", "ab".repeat(32)), true),
        ("ab".repeat(32), false),
    ] {
        let (server, seen) = scripted(|method, request, _| {
            (method == "server/discover").then(|| {
                let offers = json!({ "extensions": { "io.modelcontextprotocol/tasks": {} } });
                vec![result(
                    request,
                    json!({ "supportedVersions": ["2026-07-28"], "capabilities": offers }),
                )]
            })
        });
        let proxy = Proxy::for_client(plain().connect(server).await.unwrap()).sealing_keys(keys);
        let mut ada = peer(&proxy.build().unwrap(), "ada");
        ada.request("tools/call", json!({ "name": "read", "requestState": STATE })).await;
        ada.request("tasks/get", json!({ "taskId": TASK })).await;
        let opened = |method, key| seen.of(method).pop().map(|sent| sent["params"][key].clone());
        assert_eq!(opened("tools/call", "requestState"), opens.then(|| json!("their-state")));
        assert_eq!(opened("tasks/get", "taskId"), opens.then(|| json!("their-task")));
    }
    let wrong = Proxy::for_client(plain().connect_lazily(in_memory(demo().0))).sealing_keys("abc");
    assert_has(wrong.build().unwrap_err(), "`sealing_keys`: key 1 is not 64 hex digits");
}
