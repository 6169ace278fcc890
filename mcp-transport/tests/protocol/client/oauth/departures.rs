//! `assume_pkce` and `omit_resource`, and what they do not allow.

use mcp_transport::connect::{OAuth, OAuthClient};
use serde_json::json;

use super::{entries::connect, mock::*};

const PKCE: &str = "code_challenge_methods_supported";

#[tokio::test]
async fn pkce_is_assumed_only_on_request_of_a_named_issuer_that_is_silent() {
    let mock = Mock::start().await;
    let named = || user().issuer(&mock.origin);
    for (methods, oauth, words) in [
        (json!(null), named(), "set `assume_pkce`"),
        (json!(null), user().assume_pkce(), "assuming PKCE needs an `issuer`"),
        (json!(["plain"]), named().assume_pkce(), "does not offer PKCE"),
        (json!("plain"), named().assume_pkce(), "does not offer PKCE"),
        (json!([]), named().assume_pkce(), "does not offer PKCE"),
    ] {
        mock.change(ISSUER_METADATA, json!({ PKCE: methods }));
        assert_has(mock.refusal(oauth).await, words);
    }
    assert_eq!(mock.seen.count("/authorize"), 0);
    mock.change(ISSUER_METADATA, json!({ PKCE: null }));
    mock.connect(named().assume_pkce()).await;
    assert_eq!(mock.sent("/authorize", "code_challenge_method"), ["S256"]);
}

#[tokio::test]
async fn without_resource_a_server_cannot_choose_another_api() {
    let mock = Mock::start().await;
    let named = || user().issuer(&mock.origin).omit_resource();
    for oauth in [named(), user().omit_resource().scopes(["api://x/read"])] {
        assert_has(mock.refusal(oauth).await, "needs an `issuer` and `scopes`");
    }
    for scope in ["api://other/read", "api://x/y/read", "api://xy/read", "Mail.Read"] {
        mock.script().challenge = format!("Bearer scope=\"{scope}\"");
        let oauth = named().scopes(["api://x/read", "User.Read"]);
        assert_has(mock.refusal(oauth).await, "may be another API's");
    }
    assert_eq!(mock.seen.count("/authorize"), 0);

    mock.script().challenge = r#"Bearer scope="api://x/write openid""#.to_owned();
    mock.script().resource["scopes_supported"] = json!(["api://other/read"]);
    let client = mock.connect(named().scopes(["api://x/read"])).await;
    mock.script().access.clear();
    assert_eq!(call(&client, "read").await, "done");
    assert_eq!(mock.sent("/authorize", "scope"), ["api://x/read api://x/write openid"]);
    assert_eq!(mock.sent("/authorize", "resource"), ["-"]);
    assert_eq!(mock.sent("/token", "resource"), ["-", "-"]);
}

#[tokio::test]
async fn a_default_scope_stands_alone_and_has_no_step_up() {
    let mock = Mock::start().await;
    mock.script().challenge = r#"Bearer scope="api://x/read""#.to_owned();
    let machine = OAuth::machine(OAuthClient::new("job").secret("s")).issuer(&mock.origin);
    let client = mock.connect(machine.scopes(["api://x/.default"])).await;
    mock.script().access.clear();
    mock.script().challenge = r#"Bearer error="insufficient_scope", scope="api://x/more""#.into();
    assert_has(call(&client, "read").await, "not authorized");
    assert_eq!(mock.sent("/token", "scope"), ["api://x/.default"]);
}

#[tokio::test]
async fn an_entry_has_both_settings() {
    let mock = Mock::start().await;
    mock.change(ISSUER_METADATA, json!({ PKCE: null }));
    for (own, words) in [
        (json!({ "assumePkce": true }), "server `s`: assuming PKCE needs an `issuer`"),
        (json!({ "omitResource": true, "issuer": mock.origin }), "and `scopes`"),
        (json!({ "assumePkce": "perhaps" }), "must be true or false"),
    ] {
        assert_has(connect(&mock, json!({ "oauth": own }), user()).await.unwrap_err(), words);
    }
    let own =
        json!({ "issuer": mock.origin, "scopes": "a", "assumePkce": true, "omitResource": true });
    connect(&mock, json!({ "oauth": own }), user()).await.unwrap();
    assert_eq!(mock.sent("/authorize", "resource"), ["-"]);
}
