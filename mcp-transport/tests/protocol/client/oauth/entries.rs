//! The `oauth` of an entry in an `mcpServers` file.

use mcp_core::client::{Client, ClientError};
use mcp_transport::connect::{OAuth, OAuthClient, Servers};
use serde_json::{Value, json};

use super::mock::*;

pub async fn connect(mock: &Mock, mut entry: Value, oauth: OAuth) -> Result<Client, ClientError> {
    entry["url"] = format!("{}/mcp", mock.origin).into();
    let servers = Servers::parse(&json!({ "s": entry }).to_string()).unwrap().oauth(oauth);
    soon(plain().connect(servers.into_iter().next().unwrap().1)).await
}

#[tokio::test]
async fn an_entry_names_its_own_client_and_scopes() {
    for entry in [
        json!({ "oauth": { "clientId": "mine", "scopes": "a b", "callbackPort": 0 } }),
        json!({ "oauth": { "enabled": true, "clientId": "mine", "scopes": ["a", "b"] } }),
        json!({ "auth": { "CLIENT_ID": "mine", "scopes": ["a", "b"] } }),
    ] {
        let mock = Mock::start().await;
        connect(&mock, entry, user().scopes(["c"])).await.unwrap();
        let sent = ["client_id", "scope"].map(|name| mock.sent("/authorize", name).concat());
        assert_eq!(sent, ["mine", "a b"]);
    }
}

#[tokio::test]
async fn an_entry_sends_no_secret_astray_and_can_turn_the_login_off() {
    let mock = Mock::start().await;
    let machine = OAuth::machine(OAuthClient::new("ours").secret("s"));
    let (theirs, secret) =
        (json!({ "issuer": mock.origin }), json!({ "clientId": "c", "clientSecret": "s" }));
    for (oauth, own, words) in [
        (user(), json!(false), "HTTP 401"),
        (user(), secret, "server `s`: `oauth` has a client's secret, so it needs an `issuer`"),
        (machine.clone(), theirs.clone(), "needs an `issuer` to serve a whole file"),
        (machine.issuer("https://127.0.0.1:1"), theirs, "`oauth` names another issuer"),
    ] {
        assert_has(connect(&mock, json!({ "oauth": own }), oauth).await.unwrap_err(), words);
    }
    assert!(mock.seen.all().iter().all(|request| request["method"] == "/mcp"));

    let own = json!({ "clientId": "c", "clientSecret": "s", "issuer": mock.origin });
    connect(&mock, json!({ "oauth": own }), user()).await.unwrap();
    assert_eq!(mock.sent("/token", "authorization"), ["Basic Yzpz"]);
}
