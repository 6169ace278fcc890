//! What is counted, and who may read it. Each test has a recorder for its own thread.

use mcp_core::{
    middleware::{ConcurrencyLimit, RateLimit},
    serde_json::json,
};
use mcp_transport::http::{Auth, Config, Endpoint, Metrics};
use metrics::LocalRecorderGuard;
use metrics_exporter_prometheus::PrometheusBuilder;

use super::{client::*, fixture::*};

fn recorder() -> (Metrics, LocalRecorderGuard<'static>) {
    let recorder = PrometheusBuilder::new().set_buckets(Metrics::BUCKETS).unwrap().build_recorder();
    let handle = recorder.handle();
    let guard = metrics::set_default_local_recorder(Box::leak(Box::new(recorder)));
    (Metrics::rendered_by(move || handle.render()), guard)
}

/// The series `mcp_server_{name}` that are not 0, as their labels' values and their own.
async fn series(site: &Site, name: &str) -> Vec<String> {
    let page = site.request("GET", "/metrics").await.text().await;
    let lines =
        page.lines().filter_map(|line| line.strip_prefix("mcp_server_")?.strip_prefix(name));
    let short = |line: &str| {
        let values = line.split('"').skip(1).step_by(2);
        values.chain(line.rsplit(' ').next()).collect::<Vec<_>>().join(" ")
    };
    let mut all: Vec<_> = lines.filter(|line| !line.ends_with(" 0")).map(short).collect();
    all.sort();
    all
}

const CALLS: &str = "operation_duration_seconds_count";

#[tokio::test]
async fn calls_are_counted_by_what_the_server_knows_and_never_by_a_callers_text() {
    let (metrics, _recording) = recorder();
    let server = server().method("acme/echo", async |_: mcp_core::Object, _| Ok(()));
    let site = Site::start(server, Config::new().metrics(metrics)).await;
    for message in [
        hi(),
        stateless(hi()),
        call("fail", json!({})),
        call("fail", json!({ "code": 4711 })),
        call("made-up", json!({})),
        request("prompts/get", json!({ "name": "greet" })),
        request("prompts/get", json!({ "name": "made-up" })),
        request("resources/read", json!({ "uri": "note://made-up" })),
        request("acme/echo", json!({})),
        request("made/up", json!({ "name": "echo" })),
    ] {
        site.post(&message).summary().await;
    }
    let expected = [
        "_OTHER -32601 1",
        "acme/echo 1",
        "prompts/get -32602 1",
        "prompts/get greet 1",
        "resources/read 1",
        "tools/call -32602 1",
        "tools/call echo 2",
        "tools/call fail _OTHER _OTHER 1",
        "tools/call fail tool_error 1",
    ];
    assert_eq!(series(&site, CALLS).await, expected);
    // A caller's mistake has its code, but no `error_type`.
    let page = site.request("GET", "/metrics").await.text().await;
    assert!(page.contains(r#"{mcp_method_name="tools/call",rpc_response_status_code="-32602"} 1"#));
}

#[cfg(feature = "client")]
#[tokio::test]
async fn a_proxy_labels_only_the_tools_that_its_servers_have_listed() {
    use mcp_core::client::{Client, Host, Proxy};

    let client = || Client::builder("proxy", "1");
    let upstream = || {
        let (ours, theirs) = mcp_transport::memory::pair();
        let driver = mcp_transport::Driver::new(server()).unwrap();
        tokio::spawn(async move { driver.serve(theirs, std::future::pending()).await });
        mcp_transport::connect::over(ours)
    };
    let host = Host::builder(client()).server("a", upstream()).start();
    let single = client().connect_lazily(upstream());
    for (proxy, tool) in [(Proxy::for_host(host), "a__echo"), (Proxy::for_client(single), "echo")] {
        let (metrics, _recording) = recorder();
        let site = Site::start(proxy, Config::new().metrics(metrics)).await;
        site.post(&request("tools/list", json!({}))).summary().await;
        assert_eq!(site.post(&call(tool, json!({ "text": "hi" }))).summary().await, "200 hi");
        site.post(&call("a__made-up", json!({}))).summary().await;
        // The server behind it counts too, being in this process.
        let expected: &[_] = match tool {
            "echo" => &["tools/call -32602 2", "tools/call echo 2"],
            _ => &["tools/call -32602 1", "tools/call a__echo 1", "tools/call echo 1"],
        };
        let mut calls = series(&site, CALLS).await;
        calls.retain(|line| line.starts_with("tools/call"));
        assert_eq!(calls, expected);
    }
}

#[tokio::test(start_paused = true)]
async fn a_calls_time_falls_into_its_bucket() {
    let (metrics, _recording) = recorder();
    let site = Site::mounted(server(), Config::new().metrics(metrics));
    assert_eq!(site.post(&call("sleep", json!({ "seconds": 3 }))).summary().await, "200 slept");
    let buckets = series(&site, "operation_duration_seconds_bucket").await;
    let holds = |bound| buckets.contains(&format!("tools/call sleep {bound} 1"));
    assert_eq!([holds(2), holds(5)], [false, true], "{buckets:?}");
}

#[tokio::test]
async fn calls_in_flight_and_sessions_rise_and_fall() {
    let ((metrics, _recording), (server, gate)) = (recorder(), gated());
    let site = Site::start(server, Config::new().metrics(metrics)).await;
    let session = site.session().await;
    session.post(&request("logging/setLevel", json!({ "level": "error" }))).summary().await;
    let held = gate.hold(session.post(&waiting())).await;
    assert_eq!(series(&site, "active_operations").await, ["tools/call 1"]);
    assert_eq!(series(&site, "active_sessions").await, ["1"]);
    assert_eq!(session.request("DELETE", "/mcp").await.status, 204);
    gate.expect("dropped").await;
    held.await.unwrap();
    assert_eq!(series(&site, "active_").await, [""; 0]);
    assert!(series(&site, CALLS).await.contains(&"tools/call wait cancelled 1".to_owned()));
}

#[tokio::test]
async fn refusals_are_counted_by_their_limit() {
    let ((metrics, _recording), (server, gate)) = (recorder(), gated());
    let config = limited(|limits| {
        (limits.calls, limits.message_bytes, limits.held_bytes, limits.sessions) =
            (1, 2000, 1000, 0);
    });
    let site = Site::start(server.layer(ConcurrencyLimit::new(1)), config.metrics(metrics)).await;
    let session = site.session().await;
    let held = gate.hold(session.post(&waiting())).await;
    for refused in [
        session.post(&hi()),
        site.post(&hi()),
        site.post(&hi()).body(" ".repeat(2001)),
        site.post(&hi()).body(" ".repeat(1001)),
        session.post(&request("logging/setLevel", json!({ "level": "error" }))),
    ] {
        assert_ne!(refused.await.status, 200);
    }
    gate.open();
    held.await.unwrap();
    let expected = ["calls 1", "concurrency 1", "held_bytes 1", "message_bytes 1", "sessions 1"];
    assert_eq!(series(&site, "limit_refusals_total").await, expected);
    assert_eq!(series(&site, "http_refusals_total").await, ["413 1", "503 2"]);
    assert!(series(&site, CALLS).await.contains(&"tools/call -31000 -31000 2".to_owned()));
}

#[tokio::test]
async fn refusals_of_rates_subscriptions_and_connections_are_counted_too() {
    let (metrics, _recording) = recorder();
    let live = server().live([mcp_core::List::Resources]);
    let config = limited(|limits| limits.subscription_bytes = 1).metrics(metrics);
    let site = Site::start(live.layer(RateLimit::per_minute(1)), config).await;
    let listen = json!({ "notifications": { "resourceSubscriptions": ["note://a"] } });
    site.post(&stateless(request("subscriptions/listen", listen))).summary().await;
    soon(async { while site.post(&hi()).summary().await == "200 hi" {} }).await;

    let full = Site::start(server(), limited(|limits| limits.connections = 1)).await;
    let _first = raw(&full, "").await;
    assert_eq!(full.post(&hi()).await.status, 503);
    let expected = ["connections 1", "rate 1", "subscription_bytes 1"];
    assert_eq!(series(&site, "limit_refusals_total").await, expected);
}

#[tokio::test]
async fn the_page_needs_the_same_credentials_as_a_call_also_where_it_is_mounted() {
    let (metrics, _recording) = recorder();
    let config = Config::new().metrics(metrics).auth(Auth::new().api_key("key"));
    let mounted = Endpoint::new(server(), config.clone()).unwrap().metrics();
    let app = axum::Router::new().route_service("/metrics", mounted);
    for (site, refused) in
        [(Site::start(server(), config).await, "401 1"), (Site::axum(app).await, "401 2")]
    {
        assert_eq!(site.request("GET", "/metrics").await.status, 401);
        let site = site.with("authorization", "Bearer key");
        let page = site.request("GET", "/metrics").await;
        assert_eq!(page.header("content-type"), Some("text/plain; version=0.0.4; charset=utf-8"));
        assert_eq!(series(&site, "http_refusals_total").await, [refused]);
        assert_eq!(site.request("POST", "/metrics").await.status, 405);
    }
}

#[tokio::test]
async fn the_page_needs_the_scope_metrics() {
    let (metrics, _recording) = recorder();
    let with = |scope| mcp_core::Caller::new(scope).with_scopes([scope]);
    let auth =
        Auth::new().api_key_for("user", with("read")).api_key_for("scraper", with("metrics"));
    let site = Site::start(server(), Config::new().metrics(metrics).auth(auth)).await;
    let get = |key| site.request("GET", "/metrics").header("authorization", key);
    assert_eq!(get("Bearer scraper").await.status, 200);
    let refused = get("Bearer user").await;
    let challenge = r#"Bearer error="insufficient_scope", scope="metrics", realm="mcp""#;
    assert_eq!((refused.status, refused.header("www-authenticate")), (403, Some(challenge)));
}

#[tokio::test]
async fn the_page_has_a_path_of_its_own_and_none_by_default() {
    let (metrics, _recording) = recorder();
    assert_eq!(site().await.request("GET", "/metrics").await.status, 404);
    let moved = Site::start(server(), Config::new().metrics(metrics.clone().path("/stats"))).await;
    assert_eq!(moved.request("GET", "/stats").await.status, 200);
    let error = Endpoint::new(server(), Config::new().metrics(metrics.path("/mcp"))).unwrap_err();
    assert!(error.to_string().contains("\"/mcp\" is used twice"), "{error}");
}

#[tokio::test]
async fn an_authors_own_recorder_is_neither_replaced_nor_left_without_a_word() {
    metrics::set_global_recorder(metrics::NoopRecorder).unwrap();
    let error = Endpoint::new(server(), Config::new().metrics(Metrics::new())).unwrap_err();
    assert!(error.to_string().contains("`Metrics::rendered_by`"), "{error}");
}
