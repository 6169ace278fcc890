//! Tokens that are bound to a key. The mock verifies each proof.

use futures_util::future::join_all;
use mcp_transport::connect::{FileStore, Http, OAuth, OAuthClient};
use serde_json::json;

use super::mock::*;

/// The different values of one parameter in the requests to `path`, in their order.
fn distinct(mock: &Mock, path: &str, name: &str) -> Vec<String> {
    assert_eq!(mock.script().proofs.faults, [""; 0]);
    let mut values = mock.sent(path, name);
    values.dedup();
    values
}

fn require_nonce(mock: &Mock, path: &'static str, nonce: &str) {
    mock.script().proofs.nonces.insert(path, nonce.to_owned());
}

#[tokio::test]
async fn a_login_keeps_its_key_through_a_refresh_and_a_restart() {
    let (mock, folder) = (Mock::start().await, tempfile::tempdir().unwrap());
    let stored = || user().store(FileStore::new(folder.path().join("tokens")));
    let client = mock.connect(stored().dpop()).await;
    skip(3600).await;
    assert_eq!(call(&client, "read").await, "done");
    client.close().await;

    let client = mock.connect(stored()).await;
    mock.script().access.clear();
    assert_eq!(join_all((0..4).map(|_| call(&client, "read"))).await, ["done"; 4]);
    assert_eq!(mock.grants(), ["authorization_code", "refresh_token", "refresh_token"]);
    let key = distinct(&mock, "/token", "key");
    assert_eq!((key.len(), key[0].len()), (1, 43));
    assert_eq!(distinct(&mock, "/mcp", "key"), ["-", &key[0]]);
    assert_eq!(mock.sent("/mcp", "authorization").last().unwrap(), "DPoP access-3");

    mock.server(stored()).log_out().await.unwrap();
    mock.connect(stored().dpop()).await;
    assert_eq!(distinct(&mock, "/token", "key").len(), 2);
}

#[tokio::test]
async fn by_default_only_a_server_that_requires_it_gets_dpop() {
    for (challenge, is_required, scheme, scope) in [
        (r#"Bearer scope="a""#, false, "Bearer", "a"),
        (r#"Bearer, DPoP algs="ES256", scope="b""#, false, "Bearer", "-"),
        (r#"DPoP scope="b", Bearer scope="a""#, false, "Bearer", "a"),
        ("error_description=No DPoP here", false, "Bearer", "-"),
        (r#"dpop algs="ES256", scope="b""#, false, "DPoP", "b"),
        (r#"Basic realm="x", DPoP"#, false, "DPoP", "-"),
        (r#"Bearer scope="a""#, true, "DPoP", "a"),
    ] {
        let mock = Mock::start().await;
        mock.script().challenge = challenge.to_owned();
        mock.script().issuer["dpop_signing_alg_values_supported"] = json!(["ES256"]);
        mock.script().resource["dpop_bound_access_tokens_required"] = is_required.into();
        mock.connect(user()).await;
        let sent = distinct(&mock, "/mcp", "authorization");
        assert_eq!(sent, ["-".to_owned(), format!("{scheme} access-1")], "{challenge}");
        assert_eq!(mock.sent("/authorize", "scope"), [scope], "{challenge}");
    }
}

#[tokio::test]
async fn a_bearer_login_is_replaced_once_dpop_is_required() {
    let (mock, folder) = (Mock::start().await, tempfile::tempdir().unwrap());
    let stored = || user().store(FileStore::new(folder.path().join("tokens")));
    let by_server = mock.connect(user()).await;
    mock.connect(stored()).await;
    mock.connect(stored().dpop()).await;
    mock.script().challenge = "DPoP".to_owned();
    mock.script().access.clear();
    assert_eq!(call(&by_server, "read").await, "done");
    assert_eq!(mock.grants()[2..], ["authorization_code", "refresh_token"]);
    for token in ["DPoP access-3", "DPoP access-4"] {
        assert!(distinct(&mock, "/mcp", "authorization").contains(&token.to_owned()));
    }
}

#[tokio::test]
async fn the_issuer_and_the_server_each_get_their_own_nonce() {
    let mock = Mock::start().await;
    require_nonce(&mock, "/token", "i1");
    require_nonce(&mock, "/mcp", "s1");
    let client = mock.connect(user().dpop()).await;
    // A successful response announces the next nonce.
    mock.script().proofs.offers.insert("/mcp", "s2".to_owned());
    assert_eq!(call(&client, "read").await, "done");
    require_nonce(&mock, "/mcp", "s2");
    let before = mock.seen.count("/mcp");
    assert_eq!(call(&client, "read").await, "done");
    assert_eq!(mock.sent("/mcp", "nonce")[before..], ["s2"]);

    mock.script().proofs.offers.clear();
    require_nonce(&mock, "/token", "i2");
    require_nonce(&mock, "/mcp", "s3");
    mock.script().access.clear();
    assert_eq!(join_all((0..4).map(|_| call(&client, "read"))).await, ["done"; 4]);
    assert_eq!(mock.sent("/token", "nonce"), ["-", "i1", "i1", "i2"]);
    assert_eq!(distinct(&mock, "/authorize", "state").len(), 1);
}

#[tokio::test]
async fn a_refused_proof_ends_the_call_but_not_the_login() {
    for (path, offer, attempts) in
        [("/mcp", "wrong", 3), ("/token", "wrong", 3), ("/mcp", "", 1), ("/token", "", 1)]
    {
        let mock = Mock::start().await;
        let client = mock.connect(user().dpop()).await;
        require_nonce(&mock, path, "right");
        mock.script().proofs.offers.insert(path, offer.to_owned());
        mock.script().access.clear();
        let before = mock.seen.count(path);
        assert_has(call(&client, "read").await, "use_dpop_nonce");
        assert_eq!(mock.seen.count(path) - before, attempts, "{path}");
        mock.script().proofs.offers.clear();
        assert_eq!(call(&client, "read").await, "done");
        assert_eq!(mock.seen.count("/authorize"), 1);
    }

    let mock = Mock::start().await;
    let client = mock.connect(user().dpop()).await;
    mock.script().access.clear();
    mock.script().challenge =
        r#"DPoP error="invalid_dpop_proof", error_description="Too old for access-1""#.to_owned();
    assert_has(call(&client, "read").await, r#"proof: "invalid_dpop_proof: Too old for …""#);
    assert_eq!(mock.grants().len(), 1);
}

#[tokio::test]
async fn a_machine_steps_up_by_a_dpop_challenge() {
    let mock = Mock::start().await;
    let machine = OAuth::machine(OAuthClient::new("job").secret("s")).issuer(&mock.origin);
    let client = mock.connect(machine.dpop()).await;
    mock.script().access.clear();
    mock.script().challenge = r#"Bearer, DPoP error="insufficient_scope", scope="write""#.into();
    assert_eq!(call(&client, "write").await, "done");
    skip(3600).await;
    assert_eq!(call(&client, "write").await, "done");
    assert_eq!(mock.sent("/token", "scope"), ["-", "write", "write"]);
    assert_eq!(distinct(&mock, "/mcp", "authorization").last().unwrap(), "DPoP access-3");
}

#[tokio::test]
async fn each_url_of_a_redirect_gets_a_proof_of_its_own() {
    let (mock, other) = (Mock::start().await, Mock::start().await);
    mock.answer("/mcp", 307, "/mcp/?tenant=a");
    mock.answer("/token", 308, "/token/");
    let server = Http::new(format!("{}/mcp?x=1", mock.origin)).oauth(user().dpop());
    let client = soon(plain().revision(OLD).retries(0).connect(server)).await.unwrap();
    assert_eq!(call(&client, "read").await, "done");
    let key = distinct(&mock, "/token/", "key");
    assert_eq!(distinct(&mock, "/mcp/", "key"), ["-", &key[0]]);

    for path in ["/token/", "/mcp/"] {
        mock.script().access.clear();
        mock.answer(path, 307, format!("{}{path}", other.origin));
        assert_has(call(&client, "read").await, "HTTP 307");
    }
    assert_eq!(other.seen.all().len(), 0);

    mock.answer("/mcp/", 307, "/mcp/");
    assert_has(call(&client, "write").await, "HTTP 307");
    let hops = mock.seen.of("/mcp/");
    assert_eq!(hops.iter().filter(|hop| hop["params"]["name"] == "write").count(), 10);
    assert_eq!(mock.script().proofs.faults, [""; 0]);
}

#[tokio::test]
async fn an_issuer_that_does_not_bind_fails_only_a_client_that_insists() {
    let mock = Mock::start().await;
    mock.script().issuer["dpop_signing_alg_values_supported"] = json!(["PS256"]);
    assert_has(mock.refusal(user().dpop()).await, "does not offer DPoP with ES256");
    assert_eq!(mock.seen.count("/authorize"), 0);

    let mock = Mock::start().await;
    mock.change("/token", json!({ "token_type": "Bearer", "access_token": "plain" }));
    mock.script().access.insert("plain".into(), String::new());
    assert_has(mock.refusal(user().dpop()).await, "did not bind its token with DPoP");
    assert_eq!(distinct(&mock, "/mcp", "authorization"), ["-"]);

    // The refresh token is bound all the same.
    mock.script().challenge = "DPoP".to_owned();
    let client = mock.connect(user()).await;
    skip(3600).await;
    assert_eq!(call(&client, "read").await, "done");
    assert_eq!(mock.grants()[1..], ["authorization_code", "refresh_token"]);
    assert_eq!(distinct(&mock, "/mcp", "authorization"), ["-", "Bearer plain"]);
    assert_eq!(distinct(&mock, "/mcp", "key"), ["-"]);
}
