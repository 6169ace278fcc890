//! Handshake sessions, whose ids describe them.

use mcp_core::{
    Reply, Service, async_trait,
    jsonrpc::{Request, RpcError},
    prelude::*,
    serde_json::{self, Value, json},
};
use mcp_transport::http::Config;

use super::{client::*, fixture::*};

const GONE: &str = "404 -32600: There is no such session. Start a new one with `initialize`.";
const FULL: &str = "503 -31000: The limit of 1 sessions with a stream or a setting is reached";

/// Version 1 of the format. Clients keep ids across an upgrade of the server, so this must stay.
const ID: &str = "1.2025-06-18.000102030405060708090a0b0c0d0e0f.eyJyb290cyI6e319";

/// Version 2, which also names the client.
const NAMED_ID: &str = "2.2025-06-18.000102030405060708090a0b0c0d0e0f.eyJyb290cyI6e319.\
    eyJuYW1lIjoiaG9zdCIsInZlcnNpb24iOiIxIn0";

async fn id_of(site: &Site, client: Value) -> String {
    let params = json!({ "protocolVersion": "2025-06-18", "capabilities": { "roots": {} }, "clientInfo": client });
    site.post(&request("initialize", params)).await.header(SESSION).unwrap().to_owned()
}

async fn seen_by_handler(site: &Site, id: &str) -> Value {
    let told = site.post(&call("session", json!({}))).header(SESSION, id).summary().await;
    serde_json::from_str(told.strip_prefix("200 ").expect(&told)).unwrap()
}

fn set_level() -> Value {
    request("logging/setLevel", json!({ "level": "debug" }))
}

#[tokio::test]
async fn an_id_of_version_1_is_read() {
    let site = site().await;
    assert_eq!(
        seen_by_handler(&site, ID).await,
        json!({ "id": ID, "capabilities": { "roots": {} } })
    );
    let revision = site.post(&call("revision", json!({}))).header(SESSION, ID);
    assert_eq!(revision.summary().await, "200 2025-06-18");
}

#[tokio::test]
async fn an_id_of_version_2_is_read_and_written() {
    let (site, client) = (site().await, json!({ "name": "host", "version": "1" }));
    let name = site.post(&call("client", json!({}))).header(SESSION, NAMED_ID);
    assert_eq!(name.summary().await, format!("200 {client}"));
    assert_eq!(seen_by_handler(&site, NAMED_ID).await["capabilities"], json!({ "roots": {} }));

    let (first, second) = (id_of(&site, client.clone()).await, id_of(&site, client).await);
    assert_eq!((&first[..13], &first[45..]), (&NAMED_ID[..13], &NAMED_ID[45..]));
    assert_ne!(first, second);
}

#[tokio::test]
async fn an_id_keeps_a_bounded_part_of_what_the_client_calls_itself() {
    let site = site().await;
    let long = json!({ "name": "\"é\n".repeat(999), "version": "\\".repeat(999), "title": "T" });
    let cut = json!({ "name": "\"é ".repeat(16), "version": "\\".repeat(64) });
    for (said, kept) in [(long, cut), (json!(7), Value::Null), (Value::Null, Value::Null)] {
        let id = id_of(&site, said).await;
        let name = site.post(&call("client", json!({}))).header(SESSION, &id);
        assert_eq!(name.summary().await, format!("200 {kept}"));
    }
}

#[tokio::test]
async fn an_id_that_we_could_not_have_written_gets_404() {
    let site = site().await;
    for (part, replacement) in [
        (ID, "abc"),
        (ID, "é"),
        ("1.2025", "2.2025"),
        ("1.2025", "3.2025"),
        (ID, &NAMED_ID.replace("2.2025", "1.2025")),
        (ID, &NAMED_ID.replace("eyJuYW1l", "W10.")),
        ("2025-06-18", "2026-07-28"),
        ("2025-06-18", "2025-06-19"),
        ("0e0f", "0e"),
        ("0e0f", "0E0F"),
        (".0001", ".+001"),
        ("eyJ", "!"),
        ("eyJyb290cyI6e319", "ew"),
        ("eyJyb290cyI6e319", "W10"),
    ] {
        let id = ID.replace(part, replacement);
        for draft in [site.post(&hi()), site.request("GET", "/mcp"), site.request("DELETE", "/mcp")]
        {
            assert_eq!(draft.header(SESSION, &id).summary().await, GONE, "{id}");
        }
    }
}

#[tokio::test]
async fn another_server_adopts_a_session() {
    let capabilities = json!({ "sampling": {}, "experimental": { "ours": { "on": true } } });
    let id = site().await.initialize("2025-11-25", capabilities.clone()).await;
    assert_eq!(seen_by_handler(&site().await, &id).await["capabilities"], capabilities);
}

#[tokio::test]
async fn of_oversized_capabilities_the_standard_ones_are_kept() {
    let site = site().await;
    let standard =
        json!({ "elicitation": { "url": {} }, "sampling": { "tools": {} }, "roots": {} });
    let mut capabilities = standard.clone();
    capabilities["experimental"] = json!({ "ours": { "blob": "x".repeat(100_000) } });
    let id = site.initialize("2025-11-25", capabilities).await;
    assert!(id.len() < 200, "{id}");
    assert_eq!(seen_by_handler(&site, &id).await["capabilities"], standard);
}

#[tokio::test]
async fn a_refused_initialize_starts_no_session() {
    struct Closed;

    #[async_trait]
    impl Service for Closed {
        async fn call(&self, _: Request, _: Context) -> Result<Reply, RpcError> {
            Err(RpcError::internal("Closed."))
        }
    }

    let site = Site::start(Closed, Config::new()).await;
    let mut answer = site.post(&request("initialize", json!({}))).await;
    assert_eq!(answer.header(SESSION), None);
    assert_eq!(answer.summary().await, "200 -32603: Closed.");
}

#[tokio::test]
async fn delete_ends_the_session_with_its_stream_and_its_calls() {
    let (server, gate) = gated();
    let site = Site::start(server, Config::new()).await;
    let (session, other) = (site.session().await, site.session().await);
    let mut stream = session.request("GET", "/mcp").await;
    let held = gate.hold(session.post(&waiting())).await;

    assert_eq!(session.request("DELETE", "/mcp").summary().await, "204");
    let expected = "200 -32603: The session was deleted before the call had ended.";
    assert_eq!(held.await.unwrap(), expected);
    gate.expect("dropped").await;
    assert_eq!(stream.message().await, None);
    assert_eq!(session.post(&hi()).summary().await, GONE);
    assert_eq!(session.request("DELETE", "/mcp").summary().await, GONE);
    assert_eq!(other.post(&hi()).summary().await, "200 hi");
}

#[tokio::test]
async fn the_list_of_deleted_ids_is_bounded() {
    let site = Site::start(server(), limited(|limits| limits.sessions = 1)).await;
    let (older, newer) = (site.session().await, site.session().await);
    for session in [&older, &newer] {
        assert_eq!(session.request("DELETE", "/mcp").await.status, 204);
    }
    assert_eq!(newer.post(&hi()).summary().await, GONE);
    assert_eq!(older.post(&hi()).summary().await, "200 hi");
}

#[tokio::test]
async fn a_new_get_stream_replaces_the_earlier_one() {
    let session =
        Site::start(server(), limited(|limits| limits.sessions = 1)).await.session().await;
    let get = || session.request("GET", "/mcp");
    let (mut earlier, mut later) = (get().await, get().await);
    assert_eq!(earlier.message().await, None);
    assert_eq!((later.status, later.block().await.as_deref()), (200, Some(":")));

    assert_eq!(get().header("accept", "application/json").await.status, 406);
    assert_eq!(get().header(VERSION, "2026-07-28").await.status, 405);
}

#[tokio::test]
async fn only_sessions_with_a_stream_or_a_setting_count_towards_the_limit() {
    let site = Site::start(server(), limited(|limits| limits.sessions = 1)).await;
    let (first, second) = (site.session().await, site.session().await);
    let stream = first.request("GET", "/mcp").await;
    for draft in
        [second.request("GET", "/mcp"), second.post(&set_level()), site.request("GET", "/sse")]
    {
        let mut answer = draft.await;
        assert_eq!(answer.header("retry-after"), Some("1"));
        assert_starts(answer.summary().await, FULL);
    }
    assert_eq!(second.post(&hi()).summary().await, "200 hi");

    drop(stream);
    eventually("200 {}", || second.post(&set_level())).await;
    assert_starts(first.request("GET", "/mcp").summary().await, FULL);
    assert_eq!(second.request("DELETE", "/mcp").await.status, 204);
    assert_eq!(first.request("GET", "/mcp").await.status, 200);
}

#[tokio::test]
async fn settings_go_after_30_idle_minutes_and_never_during_a_call() {
    let pass = |minutes: u64| skip(minutes * 60);
    let (server, gate) = gated();
    let site = Site::start(server, limited(|limits| limits.sessions = 1)).await;
    let (first, second) = (site.session().await, site.session().await);
    assert_eq!(first.post(&set_level()).summary().await, "200 {}");

    let held = tokio::spawn(first.post(&waiting()).send());
    gate.expect("started").await;
    pass(60).await;
    assert_starts(second.post(&set_level()).summary().await, FULL);
    gate.open();
    assert_eq!(held.await.unwrap().summary().await, "200 passed");

    pass(29).await;
    assert_starts(second.post(&set_level()).summary().await, FULL);
    pass(1).await;
    assert_eq!(second.post(&set_level()).summary().await, "200 {}");
    assert_eq!(first.post(&hi()).summary().await, "200 hi");
}

#[tokio::test]
async fn an_altered_id_does_not_stand_in_for_a_session_that_is_in_use() {
    let site = site().await;
    let id = site.initialize("2025-11-25", json!({})).await;
    let _stream = site.with(SESSION, &id).request("GET", "/mcp").await;
    for (id, status) in [(id.replace("2025-11-25", "2025-06-18"), 404), (id, 200)] {
        assert_eq!(site.with(SESSION, &id).post(&hi()).await.status, status);
    }
}
