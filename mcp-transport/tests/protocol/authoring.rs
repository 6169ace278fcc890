//! The ways to write handlers, group them, and give them state.

use std::{
    io,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use mcp_core::{
    Arguments, IntoPromptResult, IntoResourceResult, Needs, Prompt, PromptSpec, Reply, Resource,
    ResourceSpec,
    Revision::*,
    ServerBuilder, Service, async_trait,
    jsonrpc::{Request, RpcError},
    model::{
        CallToolResult, ElicitResult, GetPromptResult, ListToolsResult, ReadResourceResult,
        Reference,
    },
    prelude::*,
};
use mcp_transport::{Driver, TokioRuntime};
use serde_json::{Value, json};

use crate::{
    fixtures::{Point, add, builder, sleep},
    support::{Peer, outcome, revisions},
};

async fn names(peer: &mut Peer, kind: &str) -> Value {
    let list = peer.result(&format!("{kind}/list"), json!({})).await;
    list[kind].as_array().unwrap().iter().map(|item| item["name"].clone()).collect()
}

struct Greeting(&'static str);

#[tokio::test]
async fn the_three_forms_give_the_same_tool() {
    /// Greets somebody.
    #[tool(read_only)]
    struct SayHello {
        /// Who to greet.
        name: String,
        #[arg(default = 1)]
        times: usize,
    }
    impl SayHello {
        async fn run(self, greeting: &State<Greeting>) -> String {
            format!("{} {}!", greeting.0, self.name).repeat(self.times)
        }
    }

    /// Greets somebody.
    #[tool(read_only)]
    fn say_hello(
        /// Who to greet.
        name: &str,
        greeting: &State<Greeting>,
        #[arg(default = 1)] times: usize,
    ) -> String {
        format!("{} {name}!", greeting.0).repeat(times)
    }

    struct Greeter(&'static str);

    #[server]
    impl Greeter {
        /// Greets somebody.
        #[tool(read_only)]
        async fn say_hello(
            &self,
            /// Who to greet.
            name: String,
            #[arg(default = 1)] times: usize,
        ) -> String {
            format!("{} {name}!", self.0).repeat(times)
        }
    }

    let stateful = || builder().state(Greeting("Hi"));
    for server in [
        stateful().tool::<SayHello>(),
        stateful().tool::<say_hello>(),
        Greeter("Hi").into_builder(),
    ] {
        let mut peer = Peer::start(server, V2026_07_28).await;
        assert_eq!(
            peer.result("tools/list", json!({})).await["tools"],
            json!([{
                "name": "say_hello",
                "description": "Greets somebody.",
                "annotations": { "readOnlyHint": true },
                "inputSchema": {
                    "type": "object",
                    "required": ["name"],
                    "properties": {
                        "name": { "type": "string", "description": "Who to greet." },
                        "times": { "type": "integer", "minimum": 0, "maximum": (1_u64 << 53) - 1, "default": 1, "description": "At least 0. Default: 1." },
                    },
                },
            }])
        );
        let response = peer.call("say_hello", json!({ "name": "Ada", "times": "2" })).await;
        assert_eq!(outcome(&response), "Hi Ada!Hi Ada!");
    }
}

#[tokio::test]
async fn parameters_can_be_borrowed_or_spread() {
    #[tool]
    async fn mark(#[arg(flatten)] at: Point, tags: &[String], r#type: Option<&str>) -> String {
        format!("{} {} {tags:?} {:?}", at.x, at.y, r#type)
    }
    let mut peer = Peer::start(builder().tool::<mark>(), V2026_07_28).await;
    let response = peer.call("mark", json!({ "x": 1, "y": "2", "tags": ["a"], "type": "b" })).await;
    assert_eq!(outcome(&response), r#"1 2 ["a"] Some("b")"#);
}

struct Handwritten;

#[async_trait]
impl Resource for Handwritten {
    fn spec(&self) -> ResourceSpec {
        ResourceSpec::new("hand://{word}", "hand")
    }

    async fn read(
        &self,
        uri: &str,
        variables: Arguments,
        _: &Context,
    ) -> Result<Option<ReadResourceResult>> {
        format!("{uri} {}", variables.as_str()).into_resource_result()
    }
}

#[async_trait]
impl Prompt for Handwritten {
    fn spec(&self) -> PromptSpec {
        PromptSpec::new("hand").input::<Point>()
    }

    async fn get(&self, arguments: Arguments, _: &Context) -> Result<GetPromptResult> {
        let Point { x, y } = arguments.parse()?;
        (x + y).to_string().into_prompt_result()
    }
}

#[tokio::test]
async fn resources_and_prompts_can_be_written_by_hand() {
    let boxed: Box<dyn Prompt> = Box::new(Handwritten);
    let mut peer =
        Peer::start(builder().with_resource(Handwritten).with_prompt(boxed), V2026_07_28).await;
    let read = peer.result("resources/read", json!({ "uri": "hand://5" })).await;
    assert_eq!(read["contents"][0]["text"], r#"hand://5 {"word":"5"}"#);
    let got = peer
        .result("prompts/get", json!({ "name": "hand", "arguments": { "x": "1", "y": "2" } }))
        .await;
    assert_eq!(got["messages"][0]["content"]["text"], "3");
}

#[tokio::test]
async fn routers_merge_and_nest_in_order() {
    let inner = Router::new().tool::<add>().with_prompt(Handwritten).with_resource(Handwritten);
    let outer = Router::new().tool::<add>().nest("inner", inner);
    let server = builder().tool::<sleep>().nest("outer", outer).merge(Router::new().tool::<add>());
    let mut peer = Peer::start(server, V2026_07_28).await;
    assert_eq!(
        names(&mut peer, "tools").await,
        json!(["sleep", "outer_add", "outer_inner_add", "add"])
    );
    assert_eq!(names(&mut peer, "prompts").await, json!(["outer_inner_hand"]));
    assert_eq!(outcome(&peer.call("outer_inner_add", json!({ "a": 1, "b": 2 })).await), "3");
    let read = peer.result("resources/read", json!({ "uri": "hand://x" })).await;
    assert_eq!(read["contents"][0]["uri"], "hand://x");
}

#[test]
fn duplicates_are_refused() {
    let resource = || Router::new().with_resource(Handwritten);
    for (server, item) in [
        (builder().tool::<add>().merge(Router::new().tool::<add>()), "tool `add`"),
        (builder().with_prompt(Handwritten).with_prompt(Handwritten), "prompt `hand`"),
        (builder().nest("a", resource()).nest("b", resource()), "resource `hand://{word}`"),
    ] {
        assert_eq!(
            server.build().unwrap_err().to_string(),
            format!("{item}: it is registered twice")
        );
    }
}

#[derive(Default)]
struct Counter(AtomicU64);

/// Counts things.
#[server(name = "counter", version = "2", include(admin))]
impl Counter {
    #[tool]
    async fn next(&self) -> u64 {
        self.0.fetch_add(1, Relaxed)
    }
}

#[server(part = admin)]
impl Counter {
    #[tool]
    fn set(&self, to: u64) {
        self.0.store(to, Relaxed);
    }
}

#[tokio::test]
async fn several_blocks_share_one_value() {
    let mut peer = Peer::start(Counter::default(), V2025_11_25).await;
    let hello = peer.introduce().await;
    assert_eq!(hello["serverInfo"], json!({ "name": "counter", "version": "2" }));
    assert_eq!(hello["instructions"], "Counts things.");
    assert_eq!(names(&mut peer, "tools").await, json!(["next", "set"]));
    peer.call("set", json!({ "to": 41 })).await;
    assert_eq!(outcome(&peer.call("next", json!({})).await), "41");

    let kept = Arc::new(Counter::default());
    let mut peer = Peer::start(builder().nest("n", kept.clone()), V2026_07_28).await;
    peer.call("n_set", json!({ "to": 7 })).await;
    assert_eq!(kept.next().await, 7);
}

struct Member(String);

impl FromContext for Member {
    async fn from_context(cx: &Context) -> Result<Self> {
        let greeting = State::<Greeting>::from_context(cx).await?;
        Ok(Self(format!("{} {}", greeting.0, cx.caller().key().ok_or("Sign in first.")?)))
    }

    async fn optional(cx: &Context) -> Result<Option<Self>> {
        match cx.caller().key() {
            None => Ok(None),
            Some(_) => Self::from_context(cx).await.map(Some),
        }
    }

    fn needs(needs: &mut Needs) {
        needs.add::<State<Greeting>>();
    }
}

#[tool]
async fn members_only(member: &Member) -> String {
    member.0.clone()
}

#[tokio::test]
async fn an_injected_type_is_made_for_each_request_and_can_refuse() {
    #[tool]
    async fn anybody(member: Option<&Member>) -> bool {
        member.is_some()
    }
    let server = builder().state(Greeting("Hi")).tool::<members_only>().tool::<anybody>();
    let driver = Driver::new(server).unwrap();
    for (caller, expected) in [
        (Caller::new("ada"), ["Hi ada", "true"]),
        (Caller::anonymous(), ["isError: Sign in first.", "false"]),
    ] {
        let mut peer = Peer::connect(&driver.clone().caller(caller), V2026_07_28);
        for (name, expected) in ["members_only", "anybody"].into_iter().zip(expected) {
            assert_eq!(outcome(&peer.call(name, json!({})).await), expected);
        }
    }
}

#[tokio::test]
async fn a_failed_injection_is_not_taken_for_an_absent_value() {
    struct Suspension;

    impl FromContext for Suspension {
        async fn from_context(_: &Context) -> Result<Self> {
            Err("The database is down.".into())
        }
    }

    #[tool]
    async fn may_post(suspension: Option<&Suspension>) -> bool {
        suspension.is_none()
    }
    let mut peer = Peer::start(builder().tool::<may_post>(), V2026_07_28).await;
    assert_eq!(outcome(&peer.call("may_post", json!({})).await), "isError: The database is down.");
}

#[test]
fn missing_state_fails_the_build() {
    let refusal = |server: ServerBuilder| server.tool::<members_only>().build().unwrap_err();
    let missing = "tool `members_only`: it needs state of type `protocol::authoring::Greeting`: call `.state(..)` on the builder";
    assert_eq!(refusal(builder()).to_string(), missing);
    assert_eq!(
        refusal(builder().state(7_u8).state(Some(Greeting("Hi")))).to_string(),
        format!(
            "{missing}, which has only `u8`, `core::option::Option<protocol::authoring::Greeting>`"
        )
    );
}

#[test]
fn two_states_of_one_type_fail_the_build() {
    assert_eq!(
        builder().state(1_u8).state(2_u8).state(3_u16).build().unwrap_err().to_string(),
        "state of type `u8`: it is given twice; wrap each value in a struct of its own"
    );
}

#[tokio::test]
async fn the_context_is_the_same_in_both_eras() {
    #[tool]
    async fn about(cx: &Context) -> String {
        let (client, trace) = (cx.client_info().unwrap().name, cx.meta::<u8>("trace").unwrap());
        let capabilities = json!(cx.client_capabilities());
        format!("{} {client} {trace} {capabilities}", cx.revision())
    }
    let driver = Driver::new(builder().tool::<about>()).unwrap();
    for revision in revisions() {
        let mut peer = Peer::connect(&driver, revision);
        peer.capabilities = json!({ "novel": { "on": true } });
        let params = json!({ "name": "about", "_meta": { "trace": 5 } });
        let response = peer.ready().await.request("tools/call", params).await;
        assert_eq!(outcome(&response), format!(r#"{revision} peer 5 {{"novel":{{"on":true}}}}"#));
    }
}

#[tokio::test]
async fn a_service_can_wrap_a_server() {
    struct Wrapper(Server);

    #[async_trait]
    impl Service for Wrapper {
        async fn call(&self, request: Request, mut cx: Context) -> Result<Reply, RpcError> {
            if request.method == "own/method" {
                return Reply::json(&json!({ "twice": request.params.require::<u8>("n")? * 2 }));
            }
            cx.set_caller(Caller::new("wrapped"));
            let mut reply = self.0.call(request, cx).await?;
            if let Some(result) = reply.get_mut::<CallToolResult>() {
                result.content.push(Content::link("log://1", "log"));
            } else if let Some(list) = reply.get_mut::<ListToolsResult>() {
                list.tools.retain(|tool| tool.name != "add");
            }
            Ok(reply)
        }
    }

    let server =
        builder().state(Greeting("Hi")).tool::<members_only>().tool::<add>().build().unwrap();
    for revision in revisions() {
        let mut peer = Peer::start(Wrapper(server.clone()), revision).await;
        assert_eq!(peer.result("own/method", json!({ "n": 4 })).await["twice"], 8);
        assert_eq!(names(&mut peer, "tools").await, json!(["members_only"]));
        let response = peer.call("members_only", json!({})).await;
        assert_eq!(outcome(&response), "Hi wrapped");
        // What a wrapper adds is fitted to the revision too.
        let kind = if revision >= V2025_06_18 { "resource_link" } else { "text" };
        assert_eq!(response["result"]["content"][1]["type"], kind);
    }
}

#[tokio::test]
async fn a_routers_guards_cover_what_is_added_after_them() {
    let guarded = |name, router: Router| Router::new().nest(name, router.tool::<add>());
    let routers = || {
        guarded("read", Router::new().scope("read"))
            .merge(guarded("write", Router::new().scope("write")))
            .merge(guarded("hidden", Router::new().visible_if(|_| false)))
    };
    let live = builder().live([List::Tools]).build().unwrap();
    live.catalog().add(Router::new().scope("write").tool::<add>()).unwrap();
    live.catalog().add(routers()).unwrap();
    let built = builder().merge(routers()).merge(Router::new().scope("write").tool::<add>());
    for server in [built.build().unwrap(), live] {
        let driver = Driver::new(server).unwrap().caller(Caller::new("ada").with_scopes(["read"]));
        let mut peer = Peer::connect(&driver, V2026_07_28);
        let mut call = async |name| peer.call(name, json!({ "a": 1, "b": 2 })).await;
        assert_eq!(outcome(&call("read_add").await), "3");
        for name in ["write_add", "add"] {
            assert_eq!(call(name).await["error"]["data"]["scopes"], json!(["write"]));
        }
        assert_eq!(call("hidden_add").await["error"]["code"], -32602);
    }
}

#[tokio::test(start_paused = true)]
async fn a_merged_block_keeps_its_options_for_its_own_handlers() {
    struct Exact;

    #[server(strict, timeout = Duration::from_secs(2), live(resources))]
    impl Exact {
        #[tool]
        async fn wait(seconds: u64) -> &'static str {
            tokio::time::sleep(Duration::from_secs(seconds)).await;
            "Done."
        }

        #[prompt(complete(word = Self::stuck))]
        async fn repeat(word: String) -> String {
            word
        }

        async fn stuck(&self, _: Partial) -> Vec<String> {
            vec![Self::wait(3).await.to_owned()]
        }
    }

    #[tool]
    async fn lax(seconds: u64) -> &'static str {
        Exact::wait(seconds).await
    }

    let server = builder().tool::<lax>().merge(Router::new().merge(Exact));
    let mut peer = Peer::start(server, V2025_11_25).await;
    assert_eq!(peer.introduce().await["capabilities"]["resources"]["subscribe"], true);
    peer.result("resources/subscribe", json!({ "uri": "any://" })).await;
    let mut call = async |name, time| outcome(&peer.call(name, json!({ "seconds": time })).await);
    assert_eq!(call("lax", json!("3")).await, "Done.");
    assert_eq!(call("wait", json!(1)).await, "Done.");
    assert!(call("wait", json!("1")).await.starts_with("isError: "));
    assert!(call("wait", json!(3)).await.contains("time-out of 2s"));
    let typed =
        json!({ "ref": Reference::prompt("repeat"), "argument": { "name": "word", "value": "" } });
    let response = peer.request("completion/complete", typed).await;
    assert!(response["error"].to_string().contains("time-out of 2s"), "{response}");

    // Its own builder can still choose another time.
    let longer = Exact.into_builder().timeout(Duration::from_secs(9));
    let mut peer = Peer::start(longer, V2026_07_28).await;
    assert_eq!(outcome(&peer.call("wait", json!({ "seconds": 3 })).await), "Done.");

    let running = builder().live([List::Tools, List::Prompts]).build().unwrap();
    let refusal = running.catalog().add(Exact).unwrap_err().to_string();
    assert!(refusal.ends_with("call `.live([List::Resources])` on the builder"), "{refusal}");
}

#[test]
fn a_notice_that_can_reach_nobody_is_logged() {
    let (reader, writer) = io::pipe().unwrap();
    // While there is only one, other threads can switch a message off for this one.
    let _second = tracing::Dispatch::new(tracing_subscriber::fmt().finish());
    let log = tracing_subscriber::fmt().with_writer(Arc::new(writer)).finish();
    tracing::subscriber::with_default(log, || {
        for list in [List::Tools, List::Resources] {
            builder().live([list]).build().unwrap().catalog().resource_updated("note://1");
        }
    });
    let log = io::read_to_string(reader).unwrap();
    assert_eq!(log.lines().count(), 1, "{log}");
    assert!(log.contains("reaches nobody") && log.contains(".live([List::Resources])"), "{log}");
}

#[tokio::test]
async fn a_completer_can_be_plain_or_async_and_fail_in_any_way() {
    fn plain(partial: Partial) -> Vec<String> {
        vec![format!("{}{}", partial.argument("a").unwrap_or_default(), partial.text())]
    }

    async fn failing(_: Partial) -> anyhow::Result<Vec<String>> {
        anyhow::bail!("no index")
    }

    struct Words(&'static str);

    #[server]
    impl Words {
        #[prompt(complete(a = plain, b = failing, c = Self::plain, d = Self::waiting))]
        async fn say(a: String, b: String, c: String, d: String) -> String {
            [a, b, c, d].concat()
        }

        fn plain(&self, _: Partial) -> io::Result<Vec<String>> {
            Ok(vec![self.0.to_uppercase()])
        }

        async fn waiting(&self, _: Partial) -> Vec<String> {
            vec![self.0.to_owned()]
        }
    }

    let mut peer = Peer::start(Words("own"), V2026_07_28).await;
    let mut complete = async |name| {
        let argument = json!({ "name": name, "value": "x" });
        let params = json!({ "ref": Reference::prompt("say"), "argument": argument });
        peer.request("completion/complete", params).await
    };
    for (name, expected) in [("a", "x"), ("c", "OWN"), ("d", "own")] {
        assert_eq!(complete(name).await["result"]["completion"]["values"], json!([expected]));
    }
    assert_eq!(outcome(&complete("b").await), "-32603: no index");

    let cx = Context::new(V2026_07_28, TokioRuntime::current());
    assert_eq!(plain(Partial::new("b", cx).with_argument("a", "a")), ["ab"]);
    assert_eq!(
        json!(Reference::resource("a://{b}")),
        json!({ "type": "ref/resource", "uri": "a://{b}" })
    );
}

#[tokio::test]
async fn scripted_answers_can_be_typed() {
    let ask = Ask::answering([ElicitResult::accept(json!({})), ElicitResult::decline()]);
    assert!(ask.confirm("One?").await.unwrap());
    assert!(!ask.confirm("Two?").await.unwrap());
}

#[tokio::test]
async fn progress_can_be_a_count_without_a_total() {
    #[tool]
    async fn scan(progress: &Progress) {
        progress.count(40);
    }
    let mut peer = Peer::start(builder().tool::<scan>(), V2026_07_28).await;
    peer.begin("tools/call", json!({ "name": "scan", "_meta": { "progressToken": "t" } })).await;
    let params = peer.next().await["params"].take();
    assert_eq!((params["progress"].as_f64(), params.get("total")), (Some(40.0), None));
}

#[tokio::test]
async fn a_patch_stays_optional_and_unwritten_whatever_serde_options_it_has() {
    #[data]
    struct Changes {
        #[serde(skip_serializing_if = "Patch::is_absent")]
        skipped: Patch<u8>,
        #[serde(default)]
        defaulted: Patch<u8>,
    }

    #[tool]
    async fn double(#[arg(flatten)] Changes { skipped, defaulted }: Changes) -> Json<Changes> {
        Json(Changes { skipped: skipped.map(|n| n * 2), defaulted: defaulted.map(|n| n * 2) })
    }
    let mut peer = Peer::start(builder().tool::<double>(), V2026_07_28).await;
    for (sent, expected) in [
        (json!({}), "{}"),
        (json!({ "skipped": 2, "defaulted": null }), r#"{"skipped":4,"defaulted":null}"#),
    ] {
        assert_eq!(outcome(&peer.call("double", sent).await), expected);
    }
}
