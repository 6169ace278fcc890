//! `log_out`, and the revocation of tokens (RFC 7009).

use std::fs;

use mcp_transport::connect::{FileStore, OAuth, OAuthClient, Revocation};
use serde_json::json;
use tempfile::TempDir;

use super::mock::*;

async fn start() -> (Mock, TempDir) {
    let mock = Mock::start().await;
    mock.script().issuer["revocation_endpoint"] = format!("{}/revoke", mock.origin).into();
    (mock, tempfile::tempdir().unwrap())
}

fn stored(folder: &TempDir) -> OAuth {
    user().store(FileStore::new(folder.path().join("tokens")))
}

fn records(folder: &TempDir) -> Vec<std::path::PathBuf> {
    let files = fs::read_dir(folder.path().join("tokens")).unwrap().map(|it| it.unwrap().path());
    files.filter(|file| file.extension().is_some_and(|it| it == "json")).collect()
}

async fn log_out(mock: &Mock, oauth: OAuth) -> Revocation {
    soon(mock.server(oauth).log_out_with_report()).await.unwrap()
}

#[tokio::test]
async fn another_run_revokes_both_tokens_as_the_client_that_got_them() {
    let (mock, folder) = start().await;
    mock.connect(stored(&folder)).await;
    // These settings could not use the stored tokens, which must be revoked all the same.
    let other = || stored(&folder).scopes(["more"]).dpop();
    assert_eq!(log_out(&mock, other()).await, Revocation::Revoked);
    assert_eq!(log_out(&mock, other()).await, Revocation::NoTokens);
    assert_eq!(mock.sent("/revoke", "token"), ["refresh-1", "access-1"]);
    assert_eq!(mock.sent("/revoke", "token_type_hint"), ["refresh_token", "access_token"]);
    assert_eq!(mock.sent("/revoke", "client_id"), ["client-1"; 2]);
}

#[tokio::test]
async fn a_login_in_memory_is_revoked_with_the_clients_secret() {
    let (mock, _) = start().await;
    mock.change("/token", json!({ "refresh_token": null }));
    let http = mock.server(OAuth::machine(OAuthClient::new("c").secret("s")).issuer(&mock.origin));
    soon(plain().connect(http.clone())).await.unwrap();
    http.log_out().await.unwrap();
    assert_eq!(mock.sent("/revoke", "token"), ["access-1"]);
    assert_eq!(mock.sent("/revoke", "authorization"), ["Basic Yzpz"]);
}

#[tokio::test]
async fn the_login_is_forgotten_whatever_the_issuer_says() {
    let (mock, folder) = start().await;
    for (path, status, body, words) in [
        ("/revoke", 503, "", "HTTP 503"),
        ("/revoke", 401, r#"{"error":"invalid_client"}"#, "`refresh_token`: invalid_client"),
        ("/revoke", 200, r#"{"error":"refresh-3 is bad"}"#, "did not revoke"),
        ("/revoke", 400, r#"{"error":"unsupported_token_type"}"#, "Unsupported"),
        ("/revoke", 307, "http://127.0.0.1:1/", "only within the origin"),
        (ISSUER_METADATA, 502, "", "HTTP 502"),
    ] {
        mock.connect(stored(&folder)).await;
        assert_eq!(records(&folder).len(), 1);
        mock.answer(path, status, body);
        let report = format!("{:?}", log_out(&mock, stored(&folder)).await);
        assert!(report.contains(words) && !report.contains("refresh-"), "{report}");
        assert!(records(&folder).is_empty());
        mock.script().answers.clear();
    }
    mock.connect(stored(&folder)).await;
    mock.answer("/revoke", 500, "");
    mock.server(stored(&folder)).log_out().await.unwrap();

    mock.connect(stored(&folder)).await;
    mock.change(ISSUER_METADATA, json!({ "revocation_endpoint": null }));
    assert_eq!(log_out(&mock, stored(&folder)).await, Revocation::Unsupported);

    mock.connect(stored(&folder)).await;
    fs::write(&records(&folder)[0], "{").unwrap();
    assert_has(format!("{:?}", log_out(&mock, stored(&folder)).await), "could not be read");
    assert!(records(&folder).is_empty());
}

#[tokio::test]
async fn an_issuer_that_hangs_is_given_ten_seconds_after_the_login_is_gone() {
    let (mock, folder) = start().await;
    let (silent, origin) = listener().await;
    mock.script().issuer["revocation_endpoint"] = origin.into();
    mock.connect(stored(&folder)).await;
    let wait = async {
        let connection = silent.accept().await.unwrap();
        assert!(records(&folder).is_empty());
        skip(10).await;
        connection
    };
    let (report, _connection) = tokio::join!(log_out(&mock, stored(&folder)), wait);
    assert_eq!(report, Revocation::Failed("the issuer took over 10s".to_owned()));
}

#[tokio::test]
async fn a_secret_goes_to_no_issuer_but_the_named_one() {
    let (mock, folder) = start().await;
    let client = || OAuthClient::new("c");
    let with_secret = || stored(&folder).client(client().secret("s"));
    for oauth in [with_secret(), with_secret().issuer("http://127.0.0.1:1")] {
        mock.connect(stored(&folder).client(client())).await;
        assert_has(format!("{:?}", log_out(&mock, oauth).await), "not the named `issuer`");
        assert!(records(&folder).is_empty());
    }
    assert_eq!(mock.seen.count("/revoke"), 0);
}
