//! A server or an issuer names what it should not. What it names is a second mock.

use mcp_transport::connect::{OAuth, OAuthClient, Reach};
use serde_json::{Value, json};

use super::mock::*;

const NOTHING: [Value; 0] = [];
const PLACES: [&str; 5] = [
    "resource_metadata",
    "authorization_servers",
    "registration_endpoint",
    "authorization_endpoint",
    "token_endpoint",
];

async fn naming(place: &str, url: &str) -> Mock {
    let mock = Mock::start().await;
    match place {
        "resource_metadata" => mock.script().challenge = format!("Bearer {place}=\"{url}\""),
        "authorization_servers" => mock.script().resource[place] = json!([url]),
        _ => mock.script().issuer[place] = url.into(),
    }
    mock
}

#[tokio::test]
async fn no_spelling_of_an_address_gets_beyond_the_reach() {
    let inner = Mock::start().await;
    for place in PLACES {
        for host in
            ["127.0.0.1", "localhost", "2130706433", "0x7f.1", "0177.0.0.1", "[::ffff:7f00:1]"]
        {
            let mock = naming(place, &inner.origin.replace("127.0.0.1", host)).await;
            let reach = if host == "localhost" { Reach::Private } else { Reach::Public };
            assert_has(mock.refusal(user().reach(reach)).await, "allow `Reach::Loopback`");
        }
    }
    assert_eq!(inner.seen.all(), NOTHING);

    let mock = naming("authorization_servers", &inner.origin).await;
    mock.script().access.insert("access-1".into(), String::new());
    mock.connect(user().reach(Reach::Public).issuer(&inner.origin)).await;
}

#[tokio::test]
async fn only_web_urls_without_a_password_are_used() {
    let inner = Mock::start().await;
    for place in PLACES {
        for (url, words) in [
            ("javascript:void(0)".to_owned(), "is not a URL such as"),
            (inner.origin.replace("http", "ftp"), "is not a URL such as"),
            ("/named".to_owned(), "is not a URL such as"),
            (inner.origin.replace("//", "//ada:pw@"), "has a user or a password"),
        ] {
            assert_has(naming(place, &url).await.refusal(user()).await, words);
        }
    }
    assert_eq!(inner.seen.all(), NOTHING);
}

#[tokio::test]
async fn no_redirect_leaves_its_origin() {
    let inner = Mock::start().await;
    for path in ["/named", ISSUER_METADATA, "/register", "/token"] {
        let mock = Mock::start().await;
        mock.script().challenge = format!("Bearer resource_metadata=\"{}/named\"", mock.origin);
        mock.answer(path, 307, format!("{}{path}", inner.origin));
        assert_has(mock.refusal(user()).await, "HTTP 307");
    }
    assert_eq!(inner.seen.all(), NOTHING);
}

#[tokio::test]
async fn the_servers_headers_do_not_reach_its_issuer() {
    let issuer = Mock::start().await;
    let mock = naming("authorization_servers", &issuer.origin).await;
    mock.script().access.insert("access-1".into(), String::new());
    soon(plain().connect(mock.server(user()).header("X-Key", "k"))).await.unwrap();
    assert!(mock.sent("/mcp", "x-key").iter().all(|key| key == "k"));
    assert!(issuer.seen.all().iter().all(|request| request["x-key"].is_null()));
}

#[tokio::test]
async fn metadata_must_be_that_of_the_server_and_of_the_issuer() {
    let (mock, other) = (Mock::start().await, Mock::start().await);
    let own = |path| format!("{}{path}", mock.origin);
    for resource in
        [format!("{}/mcp", other.origin), own("/m"), own("/mcp/x"), own("/mcp?a"), "".into()]
    {
        mock.change(RESOURCE_METADATA, json!({ "resource": resource }));
        assert_has(mock.refusal(user()).await, "which its URL is no part of");
    }
    let good = [own(""), own("/"), own("/mcp/")];
    for resource in &good {
        mock.change(RESOURCE_METADATA, json!({ "resource": resource }));
        mock.connect(user()).await;
    }
    mock.change(ISSUER_METADATA, json!({ "issuer": other.origin }));
    assert_has(mock.refusal(user()).await, "is that of the issuer");
    assert_eq!(mock.sent("/authorize", "resource"), good);
}

#[tokio::test]
async fn an_answer_from_another_issuer_is_neither_redeemed_nor_shown() {
    let mock = Mock::start().await;
    for (is_promised, iss, is_taken) in [
        (true, json!(null), false),
        (true, json!(format!("{}/", mock.origin)), false),
        (false, json!(mock.origin.to_uppercase()), false),
        (false, json!(null), true),
    ] {
        mock.script().issuer["authorization_response_iss_parameter_supported"] = is_promised.into();
        mock.change("/authorize", json!({ "iss": iss, "error": "lure" }));
        assert_eq!(mock.refusal(user()).await.contains("lure"), is_taken);
        mock.change("/authorize", json!({ "iss": iss }));
        assert_eq!(soon(plain().connect(mock.server(user()))).await.is_ok(), is_taken);
        assert_eq!(mock.seen.count("/token"), usize::from(is_taken));
    }
}

#[tokio::test]
async fn nothing_of_one_issuer_goes_to_the_next() {
    let known = || OAuthClient::new("known").secret("s");
    for (oauth, has_secret, moves) in [
        (user(), false, true),
        (user().client(OAuthClient::new("public")), false, false),
        (user().client(known()), true, false),
        (OAuth::machine(known()), true, false),
    ] {
        let (mock, next) = (Mock::start().await, Mock::start().await);
        let oauth = if has_secret { oauth.issuer(&mock.origin) } else { oauth };
        let client = mock.connect(oauth.clone()).await;
        mock.script().resource["authorization_servers"] = json!([next.origin]);
        mock.script().access = [("next".into(), String::new())].into();
        next.change("/token", json!({ "access_token": "next" }));
        next.change("/register", json!({ "client_id": "new" }));
        assert_has(mock.refusal(oauth.issuer(&mock.origin)).await, "this client belongs to");
        if moves {
            assert_eq!(call(&client, "read").await, "done");
            assert_eq!(next.sent("/token", "client_id"), ["new"]);
            assert_eq!(next.grants(), ["authorization_code"]);
        } else {
            assert_has(call(&client, "read").await, "this client belongs to");
            assert_eq!(next.seen.all(), NOTHING);
        }
    }
}
