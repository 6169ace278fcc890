//! Workload identity and enterprise-managed authorization.

use std::{
    fs,
    future::{pending, ready},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
};

use futures_util::future::join_all;
use mcp_core::Error;
use mcp_transport::connect::{
    Assertion, Http, IdentityProvider, OAuth, OAuthClient, Reach, Servers,
};
use serde_json::json;
use tokio::sync::Notify;

use super::mock::*;

const JWT_BEARER: &str = "urn:ietf:params:oauth:grant-type:jwt-bearer";
const ID_JAG: &str = "urn:ietf:params:oauth:token-type:id-jag";

/// Gives `hunter-1`, `hunter-2` and so on.
fn counting() -> Assertion {
    let count = AtomicUsize::new(1);
    Assertion::from_fn(move || ready(Ok(format!("hunter-{}", count.fetch_add(1, SeqCst)))))
}

async fn start_provider() -> Mock {
    let provider = Mock::start().await;
    let answer =
        json!({ "access_token": "the-jag", "issued_token_type": ID_JAG, "token_type": "N_A" });
    provider.change("/token", answer);
    provider
}

fn enterprise(provider: &Mock) -> OAuth {
    let at_provider = OAuthClient::new("sso").secret("p");
    let provider = IdentityProvider::new(&provider.origin, at_provider, counting());
    OAuth::enterprise(OAuthClient::new("app").secret("s"), provider)
}

#[tokio::test]
async fn a_workload_reads_its_file_for_each_grant() {
    let (mock, folder) = (Mock::start().await, tempfile::tempdir().unwrap());
    let file = folder.path().join("token");
    fs::write(&file, "\u{feff}one\r\n").unwrap();
    let url = mock.guard().await + "/mcp";
    let oauth = OAuth::workload(Assertion::file(&file)).issuer(&mock.origin);
    let client = soon(plain().connect(Http::new(&url).oauth(oauth))).await.unwrap();
    fs::write(&file, "two").unwrap();
    mock.script().access.clear();
    assert_eq!(join_all((0..4).map(|_| call(&client, "read"))).await, ["done"; 4]);
    fs::write(&file, "three").unwrap();
    assert_eq!(call(&client, "write").await, "done");
    fs::write(&file, "four").unwrap();
    skip(3600).await;
    assert_eq!(call(&client, "write").await, "done");
    assert_eq!(mock.grants(), [JWT_BEARER; 4]);
    assert_eq!(mock.sent("/token", "assertion"), ["one", "two", "three", "four"]);
    assert_eq!(mock.sent("/token", "scope"), ["read", "read", "read write", "read write"]);
    assert_eq!(mock.sent("/token", "resource"), [&*url; 4]);
    assert_eq!(mock.sent("/token", "client_id"), ["-"; 4]);
}

#[tokio::test]
async fn a_workload_can_have_a_client_id_and_a_bound_token() {
    let mock = Mock::start().await;
    let oauth = OAuth::workload(counting()).client(OAuthClient::new("job")).dpop();
    let client = mock.connect(oauth.issuer(&mock.origin)).await;
    mock.script().access.clear();
    assert_eq!(call(&client, "read").await, "done");
    assert_eq!(mock.sent("/token", "assertion"), ["hunter-1", "hunter-2"]);
    assert_eq!(mock.sent("/token", "client_id"), ["job"; 2]);
    assert_eq!(mock.sent("/mcp", "authorization").last().unwrap(), "DPoP access-2");
}

#[tokio::test]
async fn a_bad_assertion_names_its_cause_and_is_not_tried_again() {
    let (mock, folder) = (Mock::start().await, tempfile::tempdir().unwrap());
    let file = |name, bytes: &[u8]| {
        fs::write(folder.path().join(name), bytes).unwrap();
        Assertion::file(folder.path().join(name))
    };
    let refusal = json!({ "error": "invalid_grant", "error_description": "hunter-1 is over" });
    mock.answer("/token", 400, refusal);
    for (assertion, words) in [
        (counting(), "invalid_grant: … is over"),
        (Assertion::file(folder.path().join("missing")), "missing\": "),
        (file("empty", b" \n"), "the assertion is empty"),
        (file("binary", b"hunter\xff"), "not UTF-8"),
        (file("long", &b"hunter".repeat(11_000)), "more than 65536 bytes"),
        (Assertion::from_fn(|| ready(Err(Error::new("no agent")))), "cannot be read: no agent"),
    ] {
        let oauth = OAuth::workload(assertion).issuer(&mock.origin);
        let all = format!("{oauth:?} {}", mock.refusal(oauth.clone()).await);
        assert_has(&all, words);
        assert!(!all.contains("hunter"), "{all}");
    }
    assert_eq!(mock.grants(), [JWT_BEARER]);
}

#[tokio::test]
async fn a_callback_that_hangs_is_given_up() {
    let (mock, asked) = (Mock::start().await, Arc::new(Notify::new()));
    let asking = asked.clone();
    let assertion = Assertion::from_fn(move || {
        asking.notify_one();
        pending()
    });
    let server = mock.server(OAuth::workload(assertion).issuer(&mock.origin));
    let waiting = async {
        asked.notified().await;
        skip(301).await;
    };
    let (outcome, ()) = tokio::join!(plain().revision(OLD).connect(server), waiting);
    assert_has(outcome.unwrap_err(), "did not come within 300s");
}

#[tokio::test]
async fn an_id_token_is_exchanged_for_each_grant_and_stays_with_its_provider() {
    let (mock, provider) = (Mock::start().await, start_provider().await);
    // The provider is on loopback, and allowed because the program has named it.
    let oauth = enterprise(&provider).issuer(&mock.origin).scopes(["a", "b"]).reach(Reach::Public);
    let client = mock.connect(oauth.dpop()).await;
    provider.script().changes.get_mut("/token").unwrap()["scope"] = "a".into();
    mock.script().access.clear();
    assert_eq!(join_all((0..4).map(|_| call(&client, "read"))).await, ["done"; 4]);

    assert_eq!(provider.sent("/token", "subject_token"), ["hunter-1", "hunter-2"]);
    for (name, value) in [
        ("grant_type", "urn:ietf:params:oauth:grant-type:token-exchange"),
        ("requested_token_type", ID_JAG),
        ("subject_token_type", "urn:ietf:params:oauth:token-type:id_token"),
        ("audience", &mock.origin),
        ("resource", &format!("{}/mcp", mock.origin)),
        ("scope", "a b"),
        ("authorization", "Basic c3NvOnA="),
        ("key", "-"),
    ] {
        assert_eq!(provider.sent("/token", name), [value; 2]);
    }
    assert_eq!(mock.grants(), [JWT_BEARER; 2]);
    assert_eq!(mock.sent("/token", "assertion"), ["the-jag"; 2]);
    assert_eq!(mock.sent("/token", "authorization"), ["Basic YXBwOnM="; 2]);
    assert_eq!(mock.sent("/token", "scope"), ["a b", "a"]);
    assert!(!json!(mock.seen.all()).to_string().contains("hunter"));
}

#[tokio::test]
async fn a_refresh_token_can_stand_for_the_id_token() {
    let (mock, provider) = (Mock::start().await, start_provider().await);
    let client = || OAuthClient::new("app");
    let own = IdentityProvider::with_refresh_token(&provider.origin, client(), counting());
    mock.connect(OAuth::enterprise(client(), own).issuer(&mock.origin)).await;
    let kind = provider.sent("/token", "subject_token_type");
    assert_eq!(kind, ["urn:ietf:params:oauth:token-type:refresh_token"]);
}

#[tokio::test]
async fn only_an_id_jag_from_the_named_provider_is_passed_on() {
    let (mock, other) = (Mock::start().await, Mock::start().await);
    let denial = json!({ "access_token": null, "error": "invalid_grant", "error_description": "Not hunter-1" });
    let elsewhere = format!("{}/token", other.origin);
    for (path, change, words) in [
        ("/token", denial, "invalid_grant: Not …"),
        ("/token", json!({ "issued_token_type": null }), "no ID-JAG"),
        (ISSUER_METADATA, json!({ "issuer": other.origin }), "is that of the issuer"),
        (ISSUER_METADATA, json!({ "token_endpoint": elsewhere }), "allow `Reach::Loopback`"),
    ] {
        let provider = start_provider().await;
        provider.change(path, change);
        let oauth = enterprise(&provider).issuer(&mock.origin).reach(Reach::Public);
        assert_has(mock.refusal(oauth).await, words);
    }
    assert_eq!((mock.seen.count("/token"), other.seen.all().len()), (0, 0));
}

#[tokio::test]
async fn an_assertion_goes_to_no_issuer_that_the_program_has_not_named() {
    let (mock, provider) = (Mock::start().await, start_provider().await);
    let public = IdentityProvider::new(&provider.origin, OAuthClient::new("sso"), counting());
    for oauth in [OAuth::workload(counting()), OAuth::enterprise(OAuthClient::new("app"), public)] {
        assert_has(mock.refusal(oauth.clone()).await, "with an assertion needs its `issuer`");
        let named = oauth.clone().issuer(&provider.origin);
        assert_has(mock.refusal(named).await, "this client belongs to");

        let own = json!({ "clientId": "theirs", "issuer": mock.origin });
        let file = json!({ "s": { "url": format!("{}/mcp", mock.origin), "oauth": own } });
        let servers = Servers::parse(&file.to_string()).unwrap().oauth(oauth);
        let outcome = soon(plain().connect(servers.into_iter().next().unwrap().1)).await;
        assert_has(outcome.unwrap_err(), "needs an `issuer` to serve a whole file");
    }
    assert_eq!((mock.seen.count("/token"), provider.seen.all().len()), (0, 0));
}
