//! Servers and issuers that do not keep to the letter of the RFCs.

use serde_json::json;

use super::mock::*;

#[tokio::test]
async fn a_challenge_is_followed_however_it_was_put_together() {
    for challenge in [
        r#"Bearer realm="Café", error_description="Ungültig", resource_metadata="URL", scope="a b""#,
        r#"Bearer scope="a b", resource_metadata=URL"#,
        r#"Bearer error="invalid_token" resource_metadata="URL" scope="a b""#,
        "bearer error_description=The token is over, resource_metadata=URL, scope=a b",
        r#"Bearer realm="resource_metadata=\"x\", y"; resource_metadata = 'URL'; scope="a b""#,
        r#"Basic realm="x", scope="no", Bearer resource_metadata="URL", scope="a b", DPoP scope="no""#,
    ] {
        let mock = Mock::start().await;
        mock.script().challenge = challenge.replace("URL", &format!("{}/named", mock.origin));
        mock.connect(user()).await;
        assert_eq!(mock.seen.count("/named"), 1, "{challenge}");
        assert_eq!(mock.sent("/authorize", "scope"), ["a b"], "{challenge}");
    }
}

#[tokio::test]
async fn a_token_is_taken_whatever_the_types_of_its_other_members() {
    for (members, is_renewed) in [
        (json!({ "expires_in": "3599" }), true),
        (json!({ "expires_in": 3599.0 }), true),
        (json!({ "scope": ["a"], "token_type": null }), true),
        (json!({ "expires_in": -1, "scope": 1 }), false),
        (json!({ "expires_in": "never", "refresh_token": false }), false),
    ] {
        let mock = Mock::start().await;
        mock.change("/token", members);
        let client = mock.connect(user()).await;
        skip(3590).await;
        assert_eq!(call(&client, "read").await, "done");
        assert_eq!(mock.grants().len(), 1 + usize::from(is_renewed));
    }
}

#[tokio::test]
async fn an_issuers_empty_path_equals_a_slash() {
    for (named, own, chosen) in
        [("/", "", None), ("", "/", None), ("/", "", Some("")), ("", "", Some("/"))]
    {
        let mock = Mock::start().await;
        let at = |path| format!("{}{path}", mock.origin);
        mock.script().resource["authorization_servers"] = json!([at(named)]);
        mock.script().issuer["issuer"] = at(own).into();
        mock.change("/authorize", json!({ "iss": at(own) }));
        let client =
            mock.connect(chosen.into_iter().fold(user(), |it, path| it.issuer(at(path)))).await;
        mock.script().access.clear();
        assert_eq!(call(&client, "read").await, "done");
        assert_eq!(mock.grants(), ["authorization_code", "refresh_token"]);
    }
}

#[tokio::test]
async fn only_a_refusal_of_the_grant_or_the_client_drops_a_login() {
    let mock = Mock::start().await;
    let client = plain().retries(0).connect(mock.server(user())).await.unwrap();
    for (status, body, words) in [
        (403, "<h1>Blocked", "HTTP 403 Forbidden"),
        (200, "<h1>Sign in to the network", "HTTP 200 OK"),
        (404, "", "HTTP 404 Not Found"),
        (401, r#"{"message":"No."}"#, "HTTP 401 Unauthorized"),
        (400, r#"{"error":"temporarily_unavailable"}"#, "temporarily_unavailable"),
        (400, r#"{"error":"invalid_request"}"#, "the login is kept"),
    ] {
        mock.script().access.clear();
        mock.answer("/token", status, body);
        assert_has(call(&client, "read").await, words);
        mock.script().answers.clear();
        assert_eq!(call(&client, "read").await, "done");
    }
    assert_eq!(mock.seen.count("/authorize"), 1);
}
