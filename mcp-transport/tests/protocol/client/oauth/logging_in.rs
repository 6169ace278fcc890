//! A user logs in.

use std::future::{pending, ready};

use mcp_core::Error;
use mcp_transport::connect::{Http, OAuthClient, Servers};
use serde_json::{Value, json};
use tokio::{net::TcpStream, sync::mpsc};

use super::mock::*;

#[tokio::test]
async fn a_login_and_a_step_up_work_in_each_era() {
    for revision in [NEW, OLD] {
        let mock = Mock::start().await;
        let url = mock.guard().await + "/mcp";
        let client = plain().revision(revision).connect(Http::new(&url).oauth(user()));
        let client = soon(client).await.unwrap();
        assert_eq!(call(&client, "read").await, "done");
        let both = tokio::join!(call(&client, "write"), call(&client, "write"));
        assert_eq!(<[_; 2]>::from(both), ["done"; 2], "{revision}");
        assert_eq!(mock.sent("/authorize", "scope"), ["read", "read write"]);
        assert_eq!(mock.sent("/authorize", "resource"), [&*url; 2]);
        assert_eq!(mock.sent("/token", "resource"), [&*url; 2]);
        assert_eq!(mock.sent("/token", "redirect_uri"), mock.sent("/authorize", "redirect_uri"));
    }
}

#[tokio::test]
async fn a_slow_user_times_nothing_out() {
    for is_sse in [false, true] {
        let url = Mock::start().await.guard().await;
        let slow = user().on_login(|page| async {
            skip(200).await;
            browse(page).await
        });
        let server =
            if is_sse { Http::new(url + "/sse").sse_only() } else { Http::new(url + "/mcp") };
        plain().connect(server.oauth(slow)).await.unwrap();
    }
}

#[tokio::test]
async fn a_login_that_is_never_finished_ends() {
    let away = user().on_login(|_| async {
        skip(301).await;
        pending().await
    });
    let error = plain().connect(Mock::start().await.server(away)).await.unwrap_err();
    assert_has(error, "not finished within 300s");
}

#[tokio::test]
async fn the_listener_waits_for_its_own_answer_and_ends_with_the_client() {
    let (mock, (pages, mut shown)) = (Mock::start().await, mpsc::unbounded_channel());
    let oauth = user().on_login(move |page| ready(pages.send(page).map_err(Error::from)));
    let connecting = tokio::spawn(plain().connect(mock.server(oauth.clone())));
    let answer = answer_of(&soon(shown.recv()).await.unwrap()).await;
    let address = |answer: &str| answer.split('/').nth(2).unwrap().to_owned();
    let _unused = TcpStream::connect(address(&answer)).await.unwrap();
    for stray in [answer.replace("state=", "state=x"), answer.replace("callback", "favicon.ico")] {
        assert_eq!(get(&stray).await.status(), 404);
    }
    assert_eq!(get(&answer).await.status(), 200);
    soon(connecting).await.unwrap().unwrap();

    // The page holds the sender, so its end shows that the login has been dropped.
    let (pages, mut shown) = mpsc::unbounded_channel();
    let oauth = oauth.on_login(move |page| ready(pages.send(page).map_err(Error::from)));
    let connecting = tokio::spawn(plain().connect(mock.server(oauth)));
    soon(shown.recv()).await.unwrap();
    connecting.abort();
    assert_eq!(soon(shown.recv()).await, None);
}

#[tokio::test]
async fn the_page_is_not_shown_again_at_once_after_a_failure() {
    let mock = Mock::start().await;
    mock.change("/authorize", json!({ "error": "access_denied", "error_description": "No\u{1b}" }));
    let server = mock.server(user());
    assert_has(refusal(server.clone()).await, r#"refused: "access_denied: No\u{1b}""#);
    assert_has(refusal(server.clone()).await, "the next can begin in");
    skip(31).await;
    assert_has(refusal(server.clone()).await, "access_denied");
    skip(31).await;
    assert_has(refusal(server.clone()).await, "the next can begin in");
    assert_eq!(mock.seen.count("/authorize"), 2);
    skip(31).await;
    mock.change("/authorize", json!({}));
    soon(plain().connect(server)).await.unwrap();
}

#[tokio::test]
async fn a_token_or_a_scope_that_does_not_help_is_asked_for_once() {
    let mock = Mock::start().await;
    let client = plain().connect(Http::new(mock.guard().await + "/mcp").oauth(user()));
    let client = soon(client).await.unwrap();
    mock.change("/token", json!({ "access_token": "access-1" }));
    for _ in 0..2 {
        assert_has(call(&client, "write").await, "HTTP 403");
    }
    assert_eq!(call(&client, "read").await, "done");
    assert_eq!(mock.seen.count("/authorize"), 2);

    mock.change("/token", json!({ "access_token": "unknown", "refresh_token": null }));
    let server = mock.server(user());
    assert_has(refusal(server.clone()).await, "HTTP 401");
    assert_has(refusal(server).await, "the next can begin in");
    assert_eq!(mock.seen.count("/authorize"), 3);
}

#[tokio::test]
async fn a_refused_step_up_leaves_the_login_as_it_was() {
    let mock = Mock::start().await;
    let client = plain().connect(Http::new(mock.guard().await + "/mcp").oauth(user()));
    let client = soon(client).await.unwrap();
    mock.change("/authorize", json!({ "error": "access_denied" }));
    assert_has(call(&client, "write").await, "access_denied");
    mock.script().access.clear();
    assert_eq!(call(&client, "read").await, "done");
    assert_eq!(mock.grants(), ["authorization_code", "refresh_token"]);
}

#[tokio::test]
async fn scopes_come_from_the_challenge_the_settings_or_the_metadata() {
    let odd = r#"Basic realm="a, scope=\"x\"", bearer realm=b, SCOPE="c d""#;
    for (challenge, own, listed, offered, expected) in [
        ("Bearer", None, json!(null), json!(["offline_access"]), "-"),
        ("Bearer", None, json!(["a", "b"]), json!(null), "a b"),
        ("Bearer", Some("own"), json!(["a"]), json!(null), "own"),
        (odd, Some("own"), json!(["a"]), json!(null), "c d own"),
        ("Bearer scope=c", None, json!(["a"]), json!(["offline_access"]), "c offline_access"),
        ("\"", None, json!(["a"]), json!(null), "a"),
    ] {
        let mock = Mock::start().await;
        mock.script().challenge = challenge.to_owned();
        mock.script().resource["scopes_supported"] = listed;
        mock.script().issuer["scopes_supported"] = offered;
        mock.connect(user().scopes(own)).await;
        assert_eq!(mock.sent("/authorize", "scope"), [expected]);
        assert_eq!(mock.sent("/authorize", "prompt") == ["consent"], expected.contains("offline"));
    }
}

#[tokio::test]
async fn a_registered_client_comes_before_a_document_and_that_before_registering() {
    const DOCUMENT: &str = "https://127.0.0.1/client.json";
    let with_document = || user().metadata_document(DOCUMENT);
    for (oauth, takes_documents, id) in [
        (with_document().client(OAuthClient::new("known")), true, "known"),
        (with_document(), true, DOCUMENT),
        (with_document(), false, "client-1"),
    ] {
        let mock = Mock::start().await;
        mock.script().issuer["client_id_metadata_document_supported"] = takes_documents.into();
        let client = mock.connect(oauth).await;
        mock.script().access.clear();
        assert_eq!(call(&client, "read").await, "done");
        assert_eq!(mock.sent("/token", "client_id"), [id; 2]);
        assert_eq!(mock.seen.count("/register"), usize::from(id == "client-1"));
    }
}

#[tokio::test]
async fn an_application_can_take_the_redirect_itself() {
    const BACK: &str = "https://127.0.0.2/back";
    let mock = Mock::start().await;
    let own = |uri| user().own_redirect(uri, |page| async move { Ok(answer_of(&page).await) });
    mock.connect(own("http://localhost")).await;
    mock.connect(own(BACK)).await;
    assert_eq!(mock.sent("/token", "redirect_uri"), ["http://localhost", BACK]);
    let registered = &mock.seen.of("/register")[1];
    let wanted = json!({
        "client_name": "Tester", "redirect_uris": [BACK], "token_endpoint_auth_method": "none",
        "grant_types": ["authorization_code", "refresh_token"],
    });
    wanted.as_object().unwrap().iter().for_each(|(name, it)| assert_eq!(registered[name], *it));

    mock.change("/authorize", json!({ "state": "other" }));
    assert_has(mock.refusal(own(BACK)).await, "that of another login");
    assert_eq!(mock.seen.count("/token"), 2);
}

#[tokio::test]
async fn a_server_without_metadata_is_its_own_issuer() {
    let mock = Mock::start().await;
    mock.answer(RESOURCE_METADATA, 404, "");
    mock.connect(user()).await;
    assert_eq!(mock.sent("/token", "resource"), [format!("{}/mcp", mock.origin)]);
}

#[tokio::test]
async fn default_endpoints_are_only_for_a_server_without_any_metadata() {
    const NO_OAUTH: &str = "wants credentials, but offers no OAuth";
    let mock = Mock::start().await;
    mock.answer(ISSUER_METADATA, 404, "");
    assert_has(mock.refusal(user()).await, "has no metadata");
    mock.answer(RESOURCE_METADATA, 404, "");
    let known = || user().client(OAuthClient::new("known"));
    assert_has(mock.refusal(known()).await, NO_OAUTH);
    for status in [200, 401] {
        mock.answer(ISSUER_METADATA, status, r#"{"issuer":"https://127.0.0.1:1"}"#);
        assert_has(mock.refusal(user()).await, NO_OAUTH);
    }
    assert_eq!(mock.seen.count("/register"), 0);
    mock.answer(ISSUER_METADATA, 404, "");
    mock.answer("/register", 404, r#"{"error":"Not found"}"#);
    assert_has(mock.refusal(user()).await, NO_OAUTH);
    assert_eq!(mock.seen.count("/authorize"), 0);

    mock.script().answers.remove("/register");
    for oauth in [user(), known().issuer(&mock.origin)] {
        let client = mock.connect(oauth).await;
        mock.script().access.clear();
        assert_eq!(call(&client, "read").await, "done");
    }
    assert_eq!(mock.grants(), ["authorization_code", "refresh_token"].repeat(2));
    assert_eq!(mock.sent("/authorize", "code_challenge_method"), ["S256"; 2]);
}

#[tokio::test]
async fn each_failure_names_its_cause() {
    for (path, change, words) in [
        (RESOURCE_METADATA, json!({ "authorization_servers": [] }), "names no issuer"),
        (ISSUER_METADATA, json!({ "code_challenge_methods_supported": null }), "PKCE"),
        (ISSUER_METADATA, json!({ "code_challenge_methods_supported": ["plain"] }), "PKCE"),
        (ISSUER_METADATA, json!({ "authorization_endpoint": 1 }), "no `authorization_endpoint`"),
        (ISSUER_METADATA, json!({ "registration_endpoint": null }), "register one there"),
        ("/register", json!({ "client_id": null, "error": "closed" }), "\"closed\""),
        ("/authorize", json!({ "code": null }), "has no `code`"),
        ("/token", json!({ "access_token": null }), "not that of OAuth"),
        ("/token", json!({ "access_token": "a\nb" }), "sent as `Bearer`"),
        ("/token", json!({ "token_type": "DPoP" }), "sent as `Bearer`"),
        ("/token", json!({ "more": "x".repeat(300_000) }), "more than 262144 bytes"),
    ] {
        let mock = Mock::start().await;
        mock.change(path, change);
        assert_has(mock.refusal(user()).await, words);
    }
    let mock = Mock::start().await;
    for (oauth, words) in [
        (user().on_login(|_| async { Err(Error::new("no screen")) }), "no screen"),
        (user().on_login(|_| async { panic!("a slip") }), "a slip"),
        (user().redirect_uri(&mock.origin), "cannot listen at"),
        (user().redirect_uri("https://127.0.0.1/"), "the redirect URI is not one such as"),
        (user().metadata_document("https://127.0.0.1"), "with a path"),
        (user().scopes((0..257).map(|n| n.to_string())), "more than 256 scopes"),
    ] {
        assert_has(mock.refusal(oauth).await, words);
    }
}

#[tokio::test]
async fn a_file_logs_in_only_where_it_has_no_header() {
    let (mock, other) = (Mock::start().await, Mock::start().await);
    let file = json!({ "mcpServers": {
        "open": { "url": format!("{}/mcp", mock.origin) },
        "fixed": { "url": format!("{}/mcp", other.origin), "headers": { "authorization": "Bearer old" } },
    }});
    let outcomes = async |oauth| {
        let mut outcomes = Value::Null;
        for (name, entry) in Servers::parse(&file.to_string()).unwrap().oauth(oauth) {
            outcomes[name] =
                soon(plain().connect(entry)).await.err().map(|it| it.to_string()).into();
        }
        outcomes
    };
    let errors = outcomes(user()).await;
    assert_eq!(errors["open"], Value::Null);
    assert_has(&errors["fixed"], "HTTP 401");
    assert_eq!(other.seen.all().len(), other.seen.count("/mcp"));
    let errors = outcomes(user().client(OAuthClient::new("known").secret("s"))).await;
    assert_has(&errors["open"], "needs an `issuer`");
}
