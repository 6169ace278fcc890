//! Tools that are made at run time: their injected values, their defaults, and their sources.

use std::sync::{Arc, Mutex};

use mcp_core::{
    Arguments, Reply, Revision, ServerBuilder, Tool, ToolSpec,
    jsonrpc::Request,
    middleware::Next,
    prelude::*,
    serde_json::{Value, json},
};

use crate::support::{Peer, outcome};

struct Greeting(&'static str);

fn builder() -> ServerBuilder {
    Server::builder("made", "1")
}

/// A tool that returns its arguments.
fn echo(spec: ToolSpec, properties: Value) -> impl Tool {
    let spec = spec.input_schema(json!({ "type": "object", "properties": properties }));
    spec.handle(|arguments, _| async move { Ok(arguments.as_str().to_owned()) })
}

#[tokio::test]
async fn a_closure_takes_injected_values_which_the_build_checks() {
    let greet = || {
        ToolSpec::new("greet").handle_with(
            |_: Arguments, text: State<Greeting>, count: Option<State<u8>>, ask: Ask| async move {
                Ok(format!("{} {} {}", text.0, count.is_some(), ask.confirm("Sure?").await?))
            },
        )
    };
    let refusal = builder().with_tool(greet()).build().unwrap_err().to_string();
    assert!(refusal.starts_with("tool `greet`: it needs state of type"), "{refusal}");

    let mut peer =
        Peer::start(builder().state(Greeting("Hi")).with_tool(greet()), Revision::LATEST).await;
    peer.capabilities = json!({ "elicitation": {} });
    let round = peer.result("tools/call", json!({ "name": "greet" })).await;
    let answers = json!({ "question": { "action": "accept" } });
    let again = json!({ "name": "greet", "requestState": round["requestState"], "inputResponses": answers });
    assert_eq!(outcome(&peer.request("tools/call", again).await), "Hi false true");
}

#[tokio::test]
async fn the_valid_defaults_of_a_supplied_schema_are_filled_in_for_handler_and_layers() {
    let properties = json!({
        "limit": { "type": "integer", "default": 10 },
        "order": { "enum": ["up", "down"], "default": "sideways" },
        "page": { "type": "object", "properties": { "size": { "type": "integer", "default": 5 } } },
    });
    let (seen, layer) = recorder();
    let server = builder().with_tool(echo(ToolSpec::new("find"), properties)).layer(layer);
    let mut peer = Peer::start(server, Revision::LATEST).await;
    for (sent, expected) in [
        (json!({}), r#"{"limit":10}"#),
        (json!({ "limit": null }), r#"{"limit":10}"#),
        (json!({ "limit": "3", "page": {} }), r#"{"limit":3,"page":{"size":5}}"#),
    ] {
        assert_eq!(outcome(&peer.call("find", sent).await), expected);
        assert_eq!(seen.lock().unwrap().pop().unwrap(), format!("{expected} known"));
    }
}

#[tokio::test]
async fn a_default_that_the_rest_of_the_schema_forbids_is_left_out() {
    let properties =
        json!({ "a": { "type": "integer" }, "b": { "type": "integer", "default": 2 } });
    let schema = json!({ "type": "object", "properties": properties, "maxProperties": 1 });
    let tool = ToolSpec::new("one").input_schema(schema);
    let tool = tool.handle(|arguments, _| async move { Ok(arguments.as_str().to_owned()) });
    let mut peer = Peer::start(builder().with_tool(tool), Revision::LATEST).await;
    assert_eq!(outcome(&peer.call("one", json!({ "a": 1 })).await), r#"{"a":1}"#);
    assert_eq!(outcome(&peer.call("one", json!({})).await), r#"{"b":2}"#);
}

/// Runs with and without the feature, and pins the same text in both builds.
#[tokio::test]
async fn the_feature_jsonschema_only_accepts_what_would_be_refused() {
    let loose = json!({ "id": { "type": "integer", "minimum": 1, "title": 5 } });
    let server = builder().with_tool(echo(ToolSpec::new("get"), loose));
    let mut peer = Peer::start(server, Revision::LATEST).await;
    assert_eq!(
        outcome(&peer.call("get", json!({ "id": 0 })).await),
        "isError: Invalid arguments:\n- `id`: expected an integer (at least 1), got 0"
    );
    let either =
        json!({ "type": "object", "oneOf": [{ "required": ["a"] }, { "required": ["b"] }] });
    let built =
        builder().with_tool(echo(ToolSpec::new("get").output_schema(either), json!({}))).build();
    let refusal = "tool `get`: in its `outputSchema`, the keyword `oneOf` cannot be enforced; the `jsonschema` feature of tenon-mcp-core takes any valid schema";
    let expected = (!cfg!(feature = "jsonschema")).then_some(refusal);
    assert_eq!(built.err().map(|error| error.to_string()).as_deref(), expected);
}

/// A layer that records each call's arguments, and whether it could look the tool up.
fn recorder() -> (Arc<Mutex<Vec<String>>>, impl mcp_core::middleware::Middleware) {
    let seen = Arc::<Mutex<Vec<String>>>::default();
    let record = seen.clone();
    (seen, move |request: Request, cx: Context, next: Next| {
        if let Ok(Some(name)) = request.params.get::<String>("name") {
            let known = if cx.tool_info(&name).is_some() { "known" } else { "unknown" };
            let arguments = request.params.raw("arguments").unwrap();
            record.lock().unwrap().push(format!("{arguments} {known}"));
        }
        next.run(request, cx)
    })
}

/// Takes the caller from `_meta`, as a layer that authenticates would.
async fn sign_in(request: Request, mut cx: Context, next: Next) -> Result<Reply, RpcError> {
    cx.set_caller(Caller::new(cx.meta::<String>("user").unwrap_or_default()));
    next.run(request, cx).await
}

async fn own_tools(cx: Context) -> Result<Router> {
    let user = cx.caller().key().unwrap_or_default();
    if user == "eve" {
        return Err(Error::new("Your account is closed."));
    }
    let greeting = State::<Greeting>::from_context(&cx).await?.0;
    let amount = || json!({ "amount": { "type": "integer" } });
    Ok(Router::new()
        .with_tool(echo(ToolSpec::new(format!("{greeting}_{user}")), amount()))
        .with_tool(echo(ToolSpec::new("not a name"), amount()))
        .with_tool(echo(ToolSpec::new("fixed"), amount()))
        .with_tool(echo(ToolSpec::new("secret").visible_if(|_| false), amount()))
        .with_tool(echo(ToolSpec::new("admin").scope("admin"), amount())))
}

async fn all_names(peer: &mut Peer, user: &str) -> Vec<String> {
    let (mut names, mut cursor) = (Vec::new(), json!(""));
    while !cursor.is_null() {
        let params = json!({ "cursor": cursor, "_meta": { "user": user } });
        let page = peer.result("tools/list", params).await;
        assert_eq!(page["cacheScope"], "private");
        let tools = page["tools"].as_array().unwrap();
        names.extend(tools.iter().map(|tool| tool["name"].as_str().unwrap().to_owned()));
        cursor = page["nextCursor"].clone();
    }
    names
}

#[tokio::test]
async fn a_source_gives_each_caller_their_own_tools() {
    for page_size in [1, 2, 100] {
        let source = Router::new().state(Greeting("hi")).tool_source(own_tools);
        let fixed = ToolSpec::new("my_fixed").handle(|_, _| async { Ok("registered") });
        let (seen, layer) = recorder();
        let server = builder().page_size(page_size).with_tool(fixed).nest("my", source);
        let mut peer = Peer::start(server.layer(layer).layer(sign_in), Revision::LATEST).await;
        assert_eq!(all_names(&mut peer, "ada").await, ["my_fixed", "my_hi_ada", "my_admin"]);
        assert_eq!(all_names(&mut peer, "bob").await, ["my_fixed", "my_hi_bob", "my_admin"]);
        for (user, tool, expected, as_seen) in [
            ("ada", "my_hi_ada", r#"{"amount":500}"#, r#"{"amount":500} known"#),
            ("bob", "my_hi_ada", "-32602: Unknown tool", r#"{"amount":"500"} unknown"#),
            ("ada", "my_secret", "-32602: Unknown tool", r#"{"amount":"500"} unknown"#),
            ("ada", "my_admin", "-31002", r#"{"amount":500} known"#),
            ("eve", "my_hi_eve", "-32603: Your account is closed.", r#"{"amount":"500"} unknown"#),
            ("eve", "my_fixed", "registered", r#"{"amount":"500"} known"#),
        ] {
            let params = json!({ "name": tool, "arguments": { "amount": "500" }, "_meta": { "user": user } });
            let said = outcome(&peer.request("tools/call", params).await);
            assert!(said.starts_with(expected), "{user}, {tool}: {said}");
            assert_eq!(seen.lock().unwrap().pop().unwrap(), as_seen, "{user}, {tool}");
        }
    }
}
