//! One API for all that a server offers, on each transport and in each era.

use std::{future::ready, time::Duration};

use mcp_core::{
    CacheHint, ToolSpec,
    client::{Change, ClientError},
    jsonrpc::RpcError,
    model::*,
    prelude::*,
};
use serde_json::{Value, json};
use tokio::time::Instant;

use super::{demo::*, reach::*, scripted::*};
use crate::fixtures::{Mirror, Point, builder, sleep};

#[tokio::test]
async fn everything_has_a_typed_method_and_lists_hide_their_pages() {
    for way in WAYS {
        let client = open(plain(), demo_builder(&Events::new()).page_size(5), way).await;
        let server = client.server_info().await.unwrap();
        assert_eq!((server.revision, &*server.identity.unwrap().name), (way.1, "demo"));
        assert_eq!(server.instructions.unwrap(), "Ask first.");
        client.ping().await.unwrap();
        // Before any list, so that the client has to find out about the tool's header.
        assert_eq!(said(client.call_tool("region", json!({ "region": "süd" }))).await, "süd");

        assert_eq!(client.tools().into_vec().await.unwrap().len(), TOOLS);
        assert_eq!(client.prompts().into_vec().await.unwrap()[0].name, "paint");
        assert_eq!(client.resources().into_vec().await.unwrap()[0].uri, "note://index");
        assert_eq!(
            client.resource_templates().into_vec().await.unwrap()[0].uri_template,
            "note://{id}"
        );
        let read = client.read_resource("note://7").await.unwrap();
        assert_eq!(json!(read.contents)[0]["text"], "Note 7");
        let prompt = client.get_prompt("paint", json!({ "color": "red" })).await.unwrap();
        assert_eq!(json!(prompt.messages)[0]["content"]["text"], r#"Paint it "red"."#);
        let typed = CompleteParams::new(
            Reference::Prompt(PromptReference::new("paint")),
            CompletionArgument::new("color", "gr"),
        );
        assert_eq!(client.complete(&typed).await.unwrap().completion.values, ["green"]);
    }
}

#[tokio::test]
async fn results_decode_into_the_callers_type() {
    for revision in crate::support::revisions() {
        let client = open(plain(), demo().0, (Way::Memory, revision)).await;
        let Point { x, y } = client.call_tool("point", ()).decode().await.unwrap();
        let numbers: Vec<i64> = client.call_tool("numbers", ()).decode().await.unwrap();
        let sum = client.call_tool("add", json!({ "a": 1, "b": 2 })).decode::<u8>().await.unwrap();
        assert_eq!(([x, y], &*numbers, sum), ([1, 2], &[1, 2][..], 3));
        let wrong = client.call_tool("point", ()).decode::<bool>().await;
        assert!(matches!(wrong, Err(ClientError::InvalidResponse { .. })), "{wrong:?}");
    }
}

#[tokio::test]
async fn a_wrapped_result_is_not_taken_for_a_struct_of_optional_fields() {
    #[mcp_core::data]
    #[derive(Debug, PartialEq)]
    struct Hit {
        title: Option<String>,
    }
    #[mcp_core::tool]
    async fn find(title: Option<String>) -> mcp_core::Json<Option<Hit>> {
        mcp_core::Json(title.is_some().then_some(Hit { title }))
    }
    for revision in crate::support::revisions() {
        let server = crate::fixtures::builder().tool::<find>();
        let client = mcp_transport::testing::client(server).revision(revision).await.unwrap();
        for title in [Some("Bread".to_owned()), None] {
            let found = client.call_tool("find", json!({ "title": title })).decode::<Option<Hit>>();
            assert_eq!(
                found.await.unwrap(),
                title.is_some().then_some(Hit { title }),
                "{revision}"
            );
        }
    }
}

#[tokio::test]
async fn a_tools_failure_is_told_from_a_refusal_and_neither_is_repeated() {
    for way in WAYS {
        let (server, events) = demo();
        let client = open(plain(), server, way).await;
        let failed = client.call_tool("fail", ()).repeatable().await;
        assert!(matches!(failed, Err(ClientError::Tool(result)) if result.text() == "It broke."));
        assert_eq!(code(client.call_tool("fail", json!({ "code": 7 })).repeatable().await), 7);
        let unknown = client.call_tool("nothing", ()).await;
        assert_has(unknown.as_ref().unwrap_err(), "the server answered with an error: ");
        assert_eq!(code(unknown), -32602);
        assert_eq!(events.take().len(), 2);
        if way != (Way::Streamable, NEW) {
            assert_eq!(code(client.call_tool("fail", json!({ "code": -32020 })).await), -32020);
            assert_eq!(events.take().len(), 1, "there was no header to mend");
        }
    }
}

#[tokio::test]
async fn one_set_of_callbacks_answers_questions_and_sees_progress_and_logs() {
    for way in WAYS {
        let seen = Events::new();
        let (logs, steps) = (seen.clone(), seen.clone());
        let client =
            answering().on_log(LogLevel::Info, move |log, _| logs.tell(log.data.to_string()));
        let client = open(client, demo().0, way).await;
        assert_eq!(said(client.call_tool("interview", ())).await, INTERVIEW);
        assert_eq!(said(client.call_tool("job", ())).await, "true");
        let call = client.call_tool("report", ());
        call.on_progress(move |step| steps.tell(step.progress.to_string())).await.unwrap();
        assert_eq!(seen.take(), ["1", "\"careful\"", "2"]);
    }
}

#[tokio::test]
async fn a_question_that_gets_no_answer_fails_its_call_and_says_why() {
    for way in WAYS {
        let what = json!({ "what": "yes" });
        let unable = said(open(plain(), demo().0, way).await.call_tool("confirm", &what)).await;
        assert_has(unable, if way.1 == NEW { "such as `on_form`" } else { "show the user a form" });
        let refusing = plain().on_form(|_, _| ready(Err(RpcError::internal("No window."))));
        let client = open(refusing, demo().0, way).await;
        assert_has(said(client.call_tool("confirm", &what)).await, "No window.");
    }
}

#[tokio::test]
async fn calls_run_side_by_side_and_dropping_one_cancels_it() {
    for way in WAYS {
        let (server, events) = demo();
        let client = open(plain(), server, way).await;
        for tool in ["hang", "endless_job"] {
            let call = tokio::spawn(client.clone().call_tool(tool, ()).into_future());
            events.expect("started").await;
            // Once to let a task's id arrive, and once more to let it be polled.
            for _ in 0..2 {
                assert_eq!(said(client.call_tool("add", json!({ "a": 1, "b": 2 }))).await, "3");
            }
            call.abort();
            events.expect("dropped").await;
        }
    }
}

#[tokio::test]
async fn a_question_ends_with_its_cancelled_call() {
    for way in WAYS {
        let user = Events::new();
        let asked = user.clone();
        let client = open(plain().on_form(move |_, _| asked.clone().hang()), demo().0, way).await;
        let call = tokio::spawn(client.call_tool("interview", ()).into_future());
        user.expect("started").await;
        call.abort();
        user.expect("dropped").await;
    }
}

#[tokio::test]
async fn closing_fails_the_calls_of_all_clones_and_ends_subscriptions() {
    for way in WAYS {
        let (server, events) = demo();
        let client = open(plain(), server, way).await;
        let mut changes = client.listen([Change::List(List::Tools)]).await.unwrap();
        let call = tokio::spawn(said(client.clone().call_tool("hang", ())));
        events.expect("started").await;
        soon(client.close()).await;
        assert_eq!(call.await.unwrap(), "the client has been closed");
        assert_eq!(said(client.call_tool("point", ())).await, "the client has been closed");
        assert_eq!(soon(changes.next()).await, None);
    }
}

#[tokio::test]
async fn a_subscriber_hears_only_what_it_asked_for() {
    for way in WAYS {
        let server = demo().0;
        let (catalog, client) = (server.catalog(), open(plain(), server, way).await);
        let note = Change::Resource("note://1".into());
        let mut changes = client.listen([Change::List(List::Tools), note.clone()]).await.unwrap();
        catalog.list_changed(List::Prompts);
        catalog.resource_updated("note://2");
        catalog.resource_updated("note://1");
        assert_eq!(soon(changes.next()).await, Some(note));
        catalog.list_changed(List::Tools);
        assert_eq!(soon(changes.next()).await, Some(Change::List(List::Tools)));
    }
}

#[tokio::test(start_paused = true)]
async fn a_task_that_is_dropped_just_before_closing_is_cancelled() {
    let (server, events) = demo();
    let client = open(plain(), server, (Way::Memory, NEW)).await;
    let call = client.call_tool("endless_job", ()).into_future();
    assert!(tokio::time::timeout(Duration::from_secs(1), call).await.is_err());
    client.close().await;
    events.expect("started").await;
    events.expect("dropped").await;
}

#[tokio::test(start_paused = true)]
async fn a_started_task_outlives_its_client() {
    let (server, events) = demo();
    let first = open(answering(), server.clone(), (Way::Memory, NEW)).await;
    let (job, endless) = (first.call_tool("job", ()), first.call_tool("endless_job", ()));
    let (job, endless) = (job.start().await.unwrap(), endless.start().await.unwrap());
    assert_eq!(first.call_tool("point", ()).start().await.unwrap().id(), None);
    events.expect("started").await;
    first.close().await;

    let second = open(answering(), server, (Way::Memory, NEW)).await;
    assert_eq!(second.task(job.id().unwrap()).wait().await.unwrap().text(), "true");
    let endless = second.task(endless.id().unwrap());
    assert_eq!(endless.status().await.unwrap().unwrap().status, TaskStatus::Working);
    endless.cancel().await.unwrap();
    assert!(matches!(endless.wait().await, Err(ClientError::Cancelled)));
    events.expect("dropped").await;
}

#[tokio::test(start_paused = true)]
async fn a_call_has_60_s_without_progress_and_10_minutes_in_all() {
    #[tool]
    async fn busy(progress: &Progress, seconds: u64) {
        for step in 0..seconds / 50 {
            progress.report(step, 100);
            pass(50).await;
        }
    }
    #[tool]
    async fn ask(ask: &Ask, #[arg(default)] seconds: u64) -> Result<bool> {
        ask.confirm(seconds.to_string()).await
    }
    let slow_user = plain().on_form(async |form, _| {
        pass(form.message.parse().unwrap()).await;
        Ok(ElicitResult::decline())
    });
    for revision in [NEW, OLD] {
        let server = builder().tool::<sleep>().tool::<busy>().tool::<ask>();
        let client = open(slow_user.clone(), server, (Way::Memory, revision)).await;
        for (tool, seconds, own_time, timed_out_after) in [
            ("sleep", 59, None, None),
            ("sleep", 61, None, Some(60)),
            ("busy", 550, None, None),
            ("busy", 650, None, Some(600)),
            ("ask", 300, None, None),
            ("sleep", 700, Some(701), None),
            ("busy", 100, Some(5), Some(5)),
        ] {
            let (call, began) =
                (client.call_tool(tool, json!({ "seconds": seconds })), Instant::now());
            let own_time = own_time.map(Duration::from_secs);
            let error =
                own_time.into_iter().fold(call, |call, time| call.timeout(time)).await.err();
            assert_eq!(began.elapsed().as_secs(), timed_out_after.unwrap_or(seconds), "{tool}");
            let after = error.map(|error| match error {
                ClientError::Timeout { after, .. } => after.as_secs(),
                error => panic!("{error}"),
            });
            assert_eq!(after, timed_out_after);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_result_is_reused_until_it_expires_or_a_notice_comes() {
    let hint = CacheHint::private(Duration::from_secs(60));
    let server = demo_builder(&Events::new()).cache(hint).build().unwrap();
    let (catalog, client) = (server.catalog(), open(plain(), server, (Way::Memory, NEW)).await);
    let add = |name| catalog.add(Router::new().with_tool(Mirror(ToolSpec::new(name)))).unwrap();
    let added = async || client.tools().into_vec().await.unwrap().len() - TOOLS;
    assert_eq!(added().await, 0);
    add("one");
    pass(59).await;
    assert_eq!(added().await, 0);
    pass(2).await;
    assert_eq!(added().await, 1);
    let mut changes = client.listen([Change::List(List::Tools)]).await.unwrap();
    add("two");
    changes.next().await;
    assert_eq!(added().await, 2);
}

#[tokio::test]
async fn a_read_is_kept_by_its_address_and_not_if_it_took_a_question() {
    let (server, seen) = scripted(|method, request, _| {
        let params = &request["params"];
        let roots = json!({ "a": { "method": "roots/list" } });
        Some(vec![match method {
            "server/discover" => discovered(request),
            _ if params["uri"] == "x://asks" && params["inputResponses"].is_null() => {
                result(request, json!({ "resultType": "input_required", "inputRequests": roots }))
            }
            _ => {
                let ttl = if params["uri"] == "x://stale" { -1 } else { 3_600_000 };
                result(request, json!({ "contents": [], "ttlMs": ttl }))
            }
        }])
    });
    let client = answering().connect(server).await.unwrap();
    for (uri, requests) in [("x://1", 1), ("x://2", 1), ("x://stale", 2), ("x://asks", 4)] {
        let before = seen.count("resources/read");
        client.read_resource(uri).await.unwrap();
        client.read_resource(uri).await.unwrap();
        assert_eq!(seen.count("resources/read") - before, requests, "{uri}");
    }
}

#[tokio::test]
async fn paging_stops_at_a_repeated_cursor_and_goes_past_a_broken_item() {
    let (server, seen) = scripted(|method, request, _| {
        let (tools, next) = match request["params"]["cursor"].as_str() {
            None => (json!([{ "name": "a", "inputSchema": {} }, 5]), "x"),
            Some("x") => (json!([]), "y"),
            _ => (json!([{ "name": "b", "inputSchema": {} }]), "x"),
        };
        (method == "tools/list")
            .then(|| vec![result(request, json!({ "tools": tools, "nextCursor": next }))])
    });
    let client = plain().connect(server).await.unwrap();
    let (mut tools, mut names) = (client.tools(), Vec::new());
    while let Some(tool) = tools.next().await {
        names.push(tool.map_or(Value::Null, |tool| tool.name.into()));
    }
    assert_eq!((json!(names), seen.count("tools/list")), (json!(["a", null, "b"]), 3));
    assert_eq!(client.prompts().into_vec().await.unwrap(), [], "it has no such list");
}
