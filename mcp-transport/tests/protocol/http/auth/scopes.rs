//! Scopes on tools, resources, prompts and routers.

use mcp_core::{Revision, ServerBuilder, async_trait};
use mcp_transport::http::{Credentials, Rejection, Verifier};

use super::*;
use crate::{
    fixtures::builder,
    live::{
        changes::{items, live},
        column, said,
    },
    support::Peer,
};

/// A token is a list of its scopes.
struct Listed;

#[async_trait]
impl Verifier for Listed {
    async fn verify(&self, credentials: &Credentials) -> Result<Caller, Rejection> {
        let token = credentials.token();
        Ok(Caller::new("ada").with_scopes(token.split(',')))
    }
}

fn site(server: impl IntoService, auth: Auth) -> Site {
    Site::mounted(server, Config::new().auth(auth.verifier(Listed)))
}

#[tool(scope = "write", scope = "admin")]
async fn wipe(table: String) -> String {
    format!("Wiped {table}.")
}

#[resource("plan://{year}", scope = "write")]
async fn plan(year: u32) -> String {
    format!("Grow in {year}.")
}

#[prompt(scope = "write")]
async fn draft(formal: bool) -> String {
    format!("Formal: {formal}")
}

#[tool]
async fn open(cx: &Context, folder: String) -> Result<String> {
    cx.require_scopes(&[format!("folder:{folder}")])?;
    Ok(folder)
}

fn scoped() -> ServerBuilder {
    let server = live().tool::<open>().tool::<wipe>().resource::<plan>().prompt::<draft>();
    server.merge(items("pay", "Paid.").scope("pay"))
}

/// Each use of something that has scopes, with those.
fn uses() -> [(&'static str, Value, &'static str); 8] {
    let complete = json!({
        "ref": { "type": "ref/prompt", "name": "draft" },
        "argument": { "name": "formal", "value": "" },
    });
    [
        ("tools/call", json!({ "name": "wipe", "arguments": { "table": "t" } }), "write admin"),
        ("resources/read", json!({ "uri": "plan://2030" }), "write"),
        ("prompts/get", json!({ "name": "draft", "arguments": { "formal": "true" } }), "write"),
        ("completion/complete", complete, "write"),
        ("tools/call", json!({ "name": "pay" }), "pay"),
        ("prompts/get", json!({ "name": "pay" }), "pay"),
        ("resources/read", json!({ "uri": "pay://fixed" }), "pay"),
        ("resources/read", json!({ "uri": "pay://item/1" }), "pay"),
    ]
}

fn refusal(scopes: &str) -> String {
    format!("-31002: This needs credentials with the scopes `{scopes}`.")
}

#[tokio::test(start_paused = true)]
async fn a_missing_scope_is_a_challenge_for_all_that_the_request_needs() {
    let auth = Auth::new().scope("read").authorization_server("https://login.example");
    let site = site(scoped(), auth.resource("https://mcp.example"));
    for (method, params, scopes) in uses() {
        let handshake = request(method, params);
        for message in [stateless(handshake.clone()), handshake] {
            let mut answer = site.bearer("read,admin").post(&message).await;
            let challenge = format!(
                "Bearer error=\"insufficient_scope\", scope=\"read {scopes}\", \
                 resource_metadata=\"https://mcp.example/.well-known/oauth-protected-resource\", realm=\"mcp\""
            );
            assert_eq!(answer.header(CHALLENGE), Some(&*challenge));
            assert_eq!(answer.summary().await, format!("403 {}", refusal(scopes)));

            let stepped_up = site.bearer(&format!("read,{}", scopes.replace(' ', ",")));
            let reply = stepped_up.post(&message).await.message().await.unwrap();
            assert!(reply["result"].is_object() && reply["result"]["isError"] != true, "{reply}");
        }
    }
    let list = request("tools/list", json!({}));
    assert_eq!(
        site.bearer("write").post(&list).summary().await,
        format!("403 {}", refusal("read"))
    );
    let tools = &site.bearer("read").post(&list).await.message().await.unwrap()["result"]["tools"];
    assert_eq!(column(tools, "name"), ["open", "wipe", "pay"]);
}

#[tokio::test(start_paused = true)]
async fn each_request_of_a_session_has_the_scopes_of_its_own_token() {
    let (site, wipe_it) = (site(scoped(), Auth::new()), call("wipe", json!({ "table": "t" })));
    let session = site.bearer("write,admin").session().await;
    let (mut stream, path) = session.open_sse().await;
    session
        .post(&request("initialize", json!({ "protocolVersion": "2025-11-25" })))
        .path(&path)
        .await;
    stream.message().await.unwrap();
    for (token, status, expected) in
        [("write", 403, refusal("write admin")), ("write,admin", 200, "Wiped t.".into())]
    {
        let post = || session.bearer(token).post(&wipe_it);
        assert_eq!(post().summary().await, format!("{status} {expected}"));
        assert_eq!(post().path(&path).await.status, 202);
        assert_eq!(said(&stream.message().await.unwrap()), expected);
    }
}

#[tokio::test(start_paused = true)]
async fn resuming_a_stream_needs_the_scopes_that_started_it() {
    let session = site(server(), Auth::new()).bearer("read,write").session().await;
    let id = session.post(&call("sleep", json!({ "seconds": 2 }))).await.primed().await;
    let narrower = session.bearer("read").resume(&id).summary().await;
    assert_starts(narrower, "400 -32600: Resuming this stream needs all scopes");
    assert_eq!(session.bearer("admin,write,read").resume(&id).summary().await, "200 slept");
}

#[tokio::test(start_paused = true)]
async fn a_handler_asks_for_scopes_that_depend_on_its_arguments() {
    let site = site(scoped(), Auth::new()).bearer("folder:a");
    let post = |folder| site.post(&call("open", json!({ "folder": folder })));
    assert_eq!(post("a").summary().await, "200 a");
    for (folder, scope) in [("b", r#"scope="folder:b", "#), ("b\", realm=\"x\r\n", "")] {
        let (answer, start) = (post(folder).await, r#"Bearer error="insufficient_scope", "#);
        let challenge = format!(r#"{start}{scope}realm="mcp""#);
        assert_eq!((answer.status, answer.header(CHALLENGE)), (403, Some(&*challenge)));
    }
}

#[tokio::test(start_paused = true)]
async fn a_handlers_challenge_keeps_the_scopes_of_its_item() {
    let site = site(live().merge(Router::new().scope("files").tool::<open>()), Auth::new());
    let open = call("open", json!({ "folder": "b" }));
    let mut answer = site.bearer("files").post(&open).await;
    let challenge = r#"Bearer error="insufficient_scope", scope="files folder:b", realm="mcp""#;
    assert_eq!(answer.header(CHALLENGE), Some(challenge));
    assert_eq!(answer.summary().await, format!("403 {}", refusal("files folder:b")));
    assert_eq!(site.bearer("files,folder:b").post(&open).summary().await, "200 b");
}

#[tokio::test(start_paused = true)]
async fn a_broad_scope_implies_narrow_ones_and_a_plain_key_has_all() {
    let auth =
        Auth::new().scope_implies("admin", ["write"]).scope_implies("root", ["admin", "root"]);
    let site = site(scoped(), auth.api_key("s3cret"));
    for (token, status) in [("root", 200), ("admin", 200), ("write", 403), ("s3cret", 200)] {
        let answer = site.bearer(token).post(&call("wipe", json!({ "table": "t" }))).await;
        assert_eq!(answer.status, status, "{token}");
    }
}

#[tokio::test(start_paused = true)]
async fn what_is_hidden_does_not_exist_for_a_caller_without_its_scopes() {
    let public = mcp_core::CacheHint::public(std::time::Duration::from_secs(60));
    let site = site(scoped().hide_forbidden().cache(public), Auth::new());
    for (token, expected) in
        [("pay", "open pay pay pay pay"), ("none", "open"), ("write", "open draft plan")]
    {
        let (mut peer, mut names) = (site.bearer(token).peer(Revision::V2026_07_28), Vec::new());
        for (method, member) in [
            ("tools/list", "tools"),
            ("prompts/list", "prompts"),
            ("resources/list", "resources"),
            ("resources/templates/list", "resourceTemplates"),
        ] {
            let list = peer.result(method, json!({})).await;
            assert_eq!(list["cacheScope"], "private");
            names.extend(column(&list[member], "name").into_iter().map(String::from));
        }
        assert_eq!(names.join(" "), expected);
    }
    let site = site.bearer("none");
    for (method, params, _) in uses() {
        assert_starts(site.post(&stateless(request(method, params))).summary().await, "200 -32602");
    }
    let near = site.post(&call("wip", json!({}))).summary().await;
    assert_eq!(near, "200 -32602: Unknown tool `wip`. The nearest is `open`.");
}

#[tokio::test(start_paused = true)]
async fn notices_about_a_resource_need_its_scopes() {
    let server = scoped().merge(items("plan", "A wider template.")).build().unwrap();
    let site = site(server.clone(), Auth::new());
    for revision in [Revision::V2026_07_28, Revision::V2025_11_25] {
        for (token, expected) in [("none", 0), ("write", 1)] {
            let mut peer = site.bearer(token).peer(revision).ready().await;
            peer.listen(&["plan://2030"]).await;
            server.catalog().resource_updated("plan://2030");
            assert_eq!(peer.drain().await.len(), expected, "{token} on {revision}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn on_stdio_the_user_has_every_scope() {
    let mut peer = Peer::start(scoped().hide_forbidden(), Revision::V2026_07_28).await;
    for (method, params, _) in uses() {
        assert_ne!(peer.result(method, params).await["isError"], true);
    }
}

#[tokio::test(start_paused = true)]
async fn over_http_a_scope_without_authorization_is_never_open() {
    use mcp_core::{Service, middleware::ResultLimit};

    let cause = "the server needs the scope `admin`, and over HTTP nobody could have it";
    assert_starts(start_up_error(scoped(), Config::new()), cause);
    let wrapped = scoped().build().unwrap().layer(ResultLimit::bytes(1));
    assert_starts(start_up_error(wrapped, Config::new()), cause);

    let server = live().build().unwrap();
    let site = Site::mounted(server.clone(), Config::new());
    server.catalog().add(Router::new().tool::<wipe>()).unwrap();
    assert_eq!(site.post(&call("wipe", json!({ "table": "t" }))).await.status, 403);

    let error = builder().merge(items("a", "").scope("read write")).build().unwrap_err();
    assert!(error.to_string().contains("is not one word"), "{error}");
}

#[tokio::test]
async fn a_wrapper_that_names_its_inner_service_has_that_ones_scopes() {
    use mcp_core::{
        Reply, Service,
        jsonrpc::{Request, RpcError},
    };

    struct Wrapper(Server);

    #[async_trait]
    impl Service for Wrapper {
        async fn call(&self, request: Request, cx: Context) -> Result<Reply, RpcError> {
            self.0.call(request, cx).await
        }

        fn inner(&self) -> Option<&dyn Service> {
            Some(&self.0)
        }
    }

    let wrapper = Wrapper(scoped().build().unwrap());
    let refusal = mcp_transport::http::Endpoint::new(wrapper, Config::new()).unwrap_err();
    assert_starts(refusal.to_string(), "the server needs the scope `admin`");
}

#[tokio::test]
async fn only_a_local_context_gives_the_anonymous_caller_every_scope() {
    let runtime = mcp_transport::TokioRuntime::current;
    assert!(!Context::new(Revision::LATEST, runtime()).has_scope("write"));
    assert!(Context::local(Revision::LATEST, runtime()).has_scope("write"));
}

#[test]
fn a_scope_with_a_space_grants_none_of_its_words() {
    let ada = Caller::new("ada").with_scopes(["former admin"]);
    let asked = ["former admin", "former", "admin"];
    assert_eq!(asked.map(|scope| ada.was_granted(scope)), [true, false, false]);
}

#[tokio::test(start_paused = true)]
async fn a_task_is_reached_only_with_the_scopes_that_its_call_has_needed() {
    #[tool(task, scope = "write")]
    async fn export(cx: &Context, folder: String) -> Result<String> {
        cx.require_scopes(&[format!("folder:{folder}")])?;
        Ok(format!("{folder} {}", cx.has_scope("audit")))
    }
    let site = site(builder().tool::<export>(), Auth::new());
    let peer = |token| {
        let mut peer = site.bearer(token).peer(Revision::V2026_07_28);
        peer.capabilities = json!({ "extensions": { "io.modelcontextprotocol/tasks": {} } });
        peer
    };
    let id = peer("write,folder:a,audit,other").task("export", json!({ "folder": "a" })).await;
    assert_eq!(peer("audit,folder:a,write").status(&id).await, "completed a true");
    for token in ["folder:a,audit", "write,audit", "write,folder:a"] {
        let mut narrow = peer(token);
        let listen = json!({ "notifications": { "taskIds": [id] } });
        for response in [
            narrow.look(&id).await,
            narrow.update(&id, json!({})).await,
            narrow.cancel(&id).await,
            narrow.request("subscriptions/listen", listen).await,
        ] {
            assert_eq!(response["error"]["code"], RpcError::INSUFFICIENT_SCOPE, "{response}");
            assert_eq!(response["error"]["data"]["scopes"], json!(["audit", "folder:a", "write"]));
        }
    }
}
