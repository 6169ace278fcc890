//! Asking an issuer about tokens (RFC 7662).

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use axum::{
    http::{HeaderMap, StatusCode},
    routing::{get, post},
};
use mcp_transport::http::Introspection;
use tokio::{net::TcpListener, sync::watch, task::JoinSet, time::Instant};

use super::{issuer::*, *};

const INACTIVE: &str = "401 -32600: The token is unknown, expired or revoked.";
const SECRET: &str = "s3cret: &";

#[derive(Default)]
struct Mock {
    origin: String,
    metadata: Mutex<Value>,
    /// The status and the body for each token. Any other is inactive.
    responses: Mutex<HashMap<String, (u16, String)>>,
    /// The form of each request, with its `authorization`.
    asked: watch::Sender<Vec<Value>>,
    /// While it is held, only the token `ada` gets a response.
    gate: tokio::sync::RwLock<()>,
}

impl Mock {
    async fn start() -> Arc<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let origin = format!("http://{}", listener.local_addr().unwrap());
        let metadata =
            json!({ "issuer": origin, "introspection_endpoint": format!("{origin}/ask") });
        let mock = Arc::new(Self { origin, metadata: metadata.into(), ..Self::default() });
        let (for_metadata, own) = (mock.clone(), mock.clone());
        let metadata = async move || for_metadata.metadata.lock().unwrap().to_string();
        let ask = async move |headers: HeaderMap, body: String| {
            let mut form = Value::from_iter(form_urlencoded::parse(body.as_bytes()));
            form["authorization"] =
                headers.get("authorization").map(|it| it.to_str().unwrap()).into();
            let token = form["token"].as_str().unwrap().to_owned();
            own.asked.send_modify(|asked| asked.push(form));
            if token != "ada" {
                drop(own.gate.read().await);
            }
            let response = own.responses.lock().unwrap().get(&token).cloned();
            let (status, body) = response.unwrap_or((200, r#"{"active":false}"#.to_owned()));
            (StatusCode::from_u16(status).unwrap(), [("location", "/ask")], body)
        };
        let app = axum::Router::new().route("/.well-known/openid-configuration", get(metadata));
        tokio::spawn(axum::serve(listener, app.route("/ask", post(ask))).into_future());
        mock.issue("ada", json!({}));
        mock
    }

    fn settings(&self) -> Introspection {
        Introspection::new(&self.origin, AUDIENCE).client("server", SECRET)
    }

    fn site(&self) -> Site {
        guarded(Auth::new().introspection(self.settings()))
    }

    fn answer(&self, token: &str, status: u16, body: impl ToString) {
        self.responses.lock().unwrap().insert(token.to_owned(), (status, body.to_string()));
    }

    fn issue(&self, token: &str, changes: Value) {
        let usual = claims(json!({ "active": true, "iss": self.origin, "token_type": "Bearer" }));
        self.answer(token, 200, changed(usual, changes));
    }

    fn count(&self) -> usize {
        self.asked.borrow().len()
    }

    async fn has_been_asked(&self, times: usize) {
        soon(self.asked.subscribe().wait_for(|asked| asked.len() >= times)).await.unwrap();
    }
}

async fn status(site: &Site, token: &str) -> u16 {
    site.bearer(token).post(&hi()).await.status
}

#[tokio::test]
async fn only_an_active_access_token_for_this_server_passes() {
    let mock = Mock::start().await;
    let (site, ada) = (mock.site(), format!("200 {}#sub=ada", mock.origin));
    let untyped = guarded(Auth::new().introspection(mock.settings().allow_untyped()));
    #[rustfmt::skip]
    let table = [
        (json!({}), &*ada),
        (json!({ "iss": null, "aud": ["other", AUDIENCE], "token_type": "access_token" }), &ada),
        (json!({ "token_type": null, "typ": "Bearer" }), &ada),
        (json!({ "sub": null, "client_id": "job" }), "#client_id=job"),
        (json!({ "active": false }), INACTIVE),
        (json!({ "iss": ISSUER }), "401 -32600: The token is from another issuer"),
        (json!({ "aud": "https://other.example/mcp" }), "401 -32600: The token is for another audience"),
        (json!({ "aud": null }), "401 -32600: The token is for another audience"),
        (json!({ "exp": time(-60) }), "401 -32600: The token has expired"),
        (json!({ "exp": null }), "401 -32600: The token has no time in `exp`"),
        (json!({ "nbf": time(600) }), "401 -32600: The token is not valid yet"),
        (json!({ "sub": null }), "401 -32600: The token names nobody"),
        (json!({ "cnf": { "jkt": "x" } }), "401 -32600: The token is bound to a key"),
        (json!({ "token_type": "DPoP" }), "401 -32600: The issuer does not call this a bearer token"),
        (json!({ "token_type": "refresh_token" }), "not an access token (`token_type`)"),
        (json!({ "token_use": "refresh_token" }), "not an access token (`token_use`)"),
        (json!({ "token_usage": "refresh_token" }), "not an access token (`token_usage`)"),
        (json!({ "token_type": null, "typ": "Refresh" }), "not an access token (`typ`)"),
        (json!({ "typ": "ID" }), "not an access token (`typ`)"),
    ];
    for (row, (changes, expected)) in table.into_iter().enumerate() {
        mock.issue(&row.to_string(), changes.clone());
        for site in [&site, &untyped] {
            let told = site.bearer(&row.to_string()).who().await;
            assert!(told.contains(expected), "{changes}: {told}");
        }
    }
    mock.issue("untyped", json!({ "token_type": null }));
    assert_eq!([status(&site, "untyped").await, status(&untyped, "untyped").await], [401, 200]);
}

#[tokio::test]
async fn a_handler_gets_the_scopes_and_the_claims() {
    #[tool(scope = "write")]
    async fn name(claims: &Claims<Value>) -> String {
        claims["username"].to_string()
    }
    let mock = Mock::start().await;
    mock.issue("writer", json!({ "scope": "read write", "username": 7 }));
    let config = Config::new().auth(Auth::new().introspection(mock.settings()));
    let site = Site::mounted(server().tool::<name>(), config);
    assert_eq!(site.bearer("writer").post(&call("name", json!({}))).summary().await, "200 7");
    assert_eq!(site.bearer("ada").post(&call("name", json!({}))).await.status, 403);
}

#[tokio::test]
async fn the_server_authenticates_as_the_issuer_wants() {
    let mock = Mock::start().await;
    assert_eq!(status(&mock.site(), "a+b&c=").await, 401);
    mock.metadata.lock().unwrap()["introspection_endpoint_auth_methods_supported"] =
        json!(["client_secret_post"]);
    assert_eq!(status(&mock.site(), "ada").await, 200);
    let basic = "Basic c2VydmVyOnMzY3JldCUzQSslMjY=";
    let expected = [
        json!({ "token": "a+b&c=", "token_type_hint": "access_token", "authorization": basic }),
        json!({
            "token": "ada", "token_type_hint": "access_token",
            "client_id": "server", "client_secret": SECRET, "authorization": null,
        }),
    ];
    assert_eq!(*mock.asked.borrow(), expected);

    *mock.metadata.lock().unwrap() = json!({});
    assert_eq!(status(&mock.site(), "ada").await, 503);
    let explicit = mock.settings().endpoint(format!("{}/ask", mock.origin));
    assert_eq!(status(&guarded(Auth::new().introspection(explicit)), "ada").await, 200);
}

#[tokio::test]
async fn a_verdict_is_reused_briefly_and_never_past_the_expiry() {
    let mock = Mock::start().await;
    let site =
        guarded(Auth::new().introspection(mock.settings().cache_time(Duration::from_secs(600))));
    let (usual, uncached) = (mock.site(), mock.settings().cache_time(Duration::ZERO));
    let uncached = guarded(Auth::new().introspection(uncached));
    mock.issue("brief", json!({ "exp": time(100) }));
    for (site, token) in [(&site, "ada"), (&site, "brief"), (&usual, "ada"), (&uncached, "ada")] {
        assert_eq!(status(site, token).await, 200);
    }
    mock.issue("ada", json!({ "active": false }));
    assert_eq!((status(&site, "ada").await, mock.count()), (200, 4));
    assert_eq!(status(&uncached, "ada").await, 401);
    skip(30).await;
    assert_eq!([status(&usual, "ada").await, status(&site, "brief").await], [401, 200]);
    skip(80).await;
    assert_eq!([status(&site, "ada").await, status(&site, "brief").await], [200, 401]);
}

#[tokio::test]
async fn the_cache_is_bounded_in_bytes() {
    let mock = Mock::start().await;
    let site = guarded(Auth::new().introspection(mock.settings().cache_time(Duration::MAX)));
    // In memory these scopes take over 1 MB, so 17 such callers are more than fit.
    let scope = "a ".repeat(16_000);
    for token in 0..17 {
        mock.issue(&token.to_string(), json!({ "scope": scope }));
        assert_eq!(status(&site, &token.to_string()).await, 200);
    }
    assert_eq!((status(&site, "16").await, mock.count()), (200, 17));
    assert_eq!((status(&site, "0").await, mock.count()), (200, 18));
}

#[tokio::test]
async fn concurrent_requests_ask_once_even_if_the_first_disconnects() {
    let mock = Mock::start().await;
    mock.issue("slow", json!({}));
    let site = guarded(Auth::new().introspection(mock.settings().cache_time(Duration::ZERO)));
    let call = || site.bearer("slow").post(&hi()).summary();
    let held = mock.gate.write().await;
    let first = tokio::spawn(call());
    mock.has_been_asked(1).await;
    first.abort();
    let calls = JoinSet::from_iter((0..20).map(|_| call()));
    assert_eq!(status(&site, "ada").await, 200);
    drop(held);
    assert_eq!(calls.join_all().await, ["200 hi"; 20]);
    assert_eq!(mock.count(), 2);
}

#[tokio::test]
async fn a_flood_of_bad_tokens_hardly_reaches_the_issuer_and_locks_no_caller_out() {
    let mock = Mock::start().await;
    let started = Instant::now();
    let site = guarded(Auth::new().introspection(mock.settings().cache_time(Duration::ZERO)));
    assert_eq!(status(&site, "ada").await, 200);

    let held = mock.gate.write().await;
    let bad = |token: usize| site.bearer(&token.to_string()).post(&hi()).summary();
    let waiting = JoinSet::from_iter((0..128).map(bad));
    mock.has_been_asked(129).await;
    assert_eq!([status(&site, "one-more").await, status(&site, "ada").await], [503, 200]);
    drop(held);
    assert_eq!(waiting.join_all().await, [INACTIVE; 128]);

    for token in 128..600 {
        assert!(matches!(status(&site, &token.to_string()).await, 401 | 503));
    }
    let most = 202.0 + 50.0 * started.elapsed().as_secs_f64();
    assert!((200..=most as usize).contains(&mock.count()), "{}", mock.count());
    assert_eq!(status(&site, "ada").await, 200);
    mock.issue("new", json!({}));
    skip(1).await;
    assert_eq!(status(&site, "new").await, 200);
}

#[tokio::test]
async fn a_token_that_cannot_pass_is_not_sent_to_the_issuer_again_or_at_all() {
    let mock = Mock::start().await;
    let (site, started) = (mock.site(), Instant::now());
    for token in [token(json!({})), "x".repeat(17 << 10)] {
        assert_eq!((status(&site, &token).await, mock.count()), (401, 0));
    }
    for _ in 0..20 {
        assert_eq!(site.bearer("bad").who().await, INACTIVE);
    }
    assert!(mock.count() <= 1 + started.elapsed().as_secs() as usize / 5);
}

#[tokio::test]
async fn an_outage_is_a_503_without_a_challenge() {
    let mock = Mock::start().await;
    let site = mock.site();
    for (status_there, body) in [
        (500, String::new()),
        (429, String::new()),
        (401, r#"{"error":"invalid_client"}"#.to_owned()),
        (404, r#"{"active":false}"#.to_owned()),
        (307, String::new()),
        (200, "<h1>Blocked".to_owned()),
        (200, r#"{"active":"true"}"#.to_owned()),
        (200, json!({ "active": false, "more": "x".repeat(70_000) }).to_string()),
    ] {
        let before = mock.count();
        mock.answer("ada", status_there, body);
        let answer = site.bearer("ada").post(&hi()).await;
        assert_eq!((answer.status, answer.header(CHALLENGE)), (503, None), "{status_there}");
        assert_eq!(mock.count(), before + 1);
        mock.issue("ada", json!({}));
        skip(1).await;
        assert_eq!(status(&site, "ada").await, 200);
        skip(30).await;
    }
    let (_held, before) = (mock.gate.write().await, mock.count());
    let hanging = tokio::spawn(site.bearer("slow").post(&hi()).summary());
    mock.has_been_asked(before + 1).await;
    skip(10).await;
    assert_starts(hanging.await.unwrap(), "503");
}

#[tokio::test]
async fn a_wrong_setting_is_refused_at_start_up() {
    let usual = || Introspection::new(ISSUER, AUDIENCE).client("server", SECRET);
    assert!(!format!("{:?}", usual()).contains("s3cret"));
    for (settings, cause) in [
        (Introspection::new(ISSUER, AUDIENCE), "needs a `client`"),
        (usual().client("server", "\n"), "needs a `client`"),
        (Introspection::new(ISSUER, ""), "needs an issuer and an audience"),
        (usual().endpoint("http://login.example/ask"), "needs https"),
        (usual().identity_claims([""; 0]), "all callers would be one"),
    ] {
        let error =
            start_up_error(server(), Config::new().auth(Auth::new().introspection(settings)));
        assert!(error.contains(cause) && !error.contains("s3cret"), "{error}");
    }
}
