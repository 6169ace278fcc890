//! Which tokens of Entra ID and Cognito pass, and keys that are written in odd ways.

use std::{io, sync::Arc};

use base64::{Engine, prelude::*};
use mcp_transport::http::Jwt;

use super::{issuer::*, *};

pub const TENANT: &str = "aaaabbbb-0000-cccc-1111-dddd2222eeee";
pub const APP: &str = "00001111-aaaa-2222-bbbb-3333cccc4444";

fn with_keys(jwt: Jwt) -> Jwt {
    jwt.keys(json!({ "keys": [RSA.jwk("rsa")] }).to_string())
}

async fn assert_told(site: &Site, usual: &Value, changes: Value, expected: &str) {
    let token = RSA.sign(header("RS256", "rsa"), &changed(usual.clone(), changes.clone()));
    let told = site.bearer(&token).who().await;
    assert!(told.contains(expected), "{changes}: {told}");
}

#[tokio::test]
async fn entra_id_has_two_versions_and_roles_for_applications() {
    let issuer = format!("{ISSUER}/{TENANT}/v2.0");
    let entra = || with_keys(Jwt::entra_id(&issuer, APP.to_uppercase()));
    let site = guarded(Auth::new().jwt(entra()).scope("read"));
    let user = claims(json!({
        "iss": issuer, "aud": APP, "tid": TENANT, "oid": "object", "azp": "host", "scp": "write read",
    }));
    let (v1, ada) = (
        format!("https://sts.windows.net/{TENANT}/"),
        format!("200 {issuer}#tid={TENANT}&sub=ada"),
    );
    let neither = "401 -32600: The token has neither";
    #[rustfmt::skip]
    let table = [
        (json!({}), &*ada),
        (json!({ "iss": v1, "aud": format!("api://{APP}"), "azp": null, "appid": "host" }), &ada),
        (json!({ "iss": v1 }), &ada),
        (json!({ "scp": null, "roles": ["read"], "oid": "ada" }), &ada),
        (json!({ "scp": null, "roles": ["read"], "idtyp": "app" }), &ada),
        (json!({ "scp": null, "roles": ["write"], "oid": "ada" }), "403"),
        (json!({ "scp": "write", "roles": ["read"] }), "403"),
        // An application without roles, and ID tokens.
        (json!({ "scp": null, "oid": "ada" }), neither),
        (json!({ "scp": null, "azp": null, "roles": ["read"] }), neither),
        (json!({ "scp": null, "roles": ["read"] }), neither),
        (json!({ "iss": format!("https://sts.windows.net/{APP}/") }), "another issuer"),
        (json!({ "iss": format!("{ISSUER}/{APP}/v2.0") }), "another issuer"),
        (json!({ "aud": "https://graph.microsoft.com" }), "another audience"),
        (json!({ "aud": null }), "another audience"),
    ];
    for (changes, expected) in table {
        assert_told(&site, &user, changes, expected).await;
    }

    // A scope that the author has written in full is advertised as it is, and granted.
    let site = guarded(
        Auth::new().jwt(entra().api_identifier("api://x")).scope("api://x/read").scope("write"),
    );
    assert_told(&site, &user, json!({ "iss": v1, "aud": "api://x" }), &ada).await;
    let challenge = site.post(&hi()).await.header(CHALLENGE).unwrap().to_owned();
    assert_starts(challenge, r#"Bearer scope="api://x/read api://x/write""#);

    let plain = guarded(Auth::new().jwt(with_keys(Jwt::new(&issuer, APP))).scope("read"));
    assert_told(&plain, &user, json!({ "iss": v1 }), "another issuer").await;
    assert_told(&plain, &user, json!({ "scp": null, "roles": ["read"], "oid": "ada" }), "403")
        .await;
}

#[tokio::test]
async fn cognito_names_a_client_in_place_of_an_audience() {
    let cognito = with_keys(Jwt::cognito(ISSUER, AUDIENCE, ["web", "cli"])).api_identifier("notes");
    let site = guarded(Auth::new().jwt(cognito).scope("email"));
    let user = claims(
        json!({ "aud": null, "client_id": "cli", "token_use": "access", "scope": "notes/email" }),
    );
    for (changes, expected) in [
        (json!({}), "200 https://login.example#sub=ada"),
        (json!({ "aud": AUDIENCE }), "200 https://login.example#sub=ada"),
        (json!({ "aud": "https://other.example/mcp" }), "another audience"),
        (json!({ "client_id": "other", "aud": AUDIENCE }), "another client"),
        (json!({ "client_id": null }), "another client"),
        (json!({ "token_use": "id", "aud": "cli" }), "not an access token"),
        (json!({ "token_use": null }), "not an access token"),
        (json!({ "scope": "email other/email" }), "403"),
    ] {
        assert_told(&site, &user, changes, expected).await;
    }
    assert_told(&guarded(Auth::new().jwt(jwt())), &user, json!({}), "another audience").await;
}

#[tokio::test]
async fn a_setting_that_would_let_strangers_in_is_refused_at_start_up() {
    for (jwt, cause) in [
        (Jwt::entra_id(format!("{ISSUER}/common/v2.0"), APP), "the GUID of one tenant"),
        (Jwt::entra_id(TENANT, APP), "the GUID of one tenant"),
        (Jwt::entra_id(format!("{ISSUER}/{TENANT}/v2.0"), "api://x"), "which is a GUID"),
        (Jwt::cognito(ISSUER, AUDIENCE, [""; 0]), "the id of each app client"),
        (Jwt::cognito(ISSUER, AUDIENCE, [""]), "the id of each app client"),
        (jwt().api_identifier("a\"b"), "is not an API's identifier"),
        (
            jwt_with([json!({ "kid": "k", "kty": "RSA", "n": "AQAB", "e": "AQAB" })]),
            "\"k\" is skipped",
        ),
    ] {
        let error = start_up_error(server(), Config::new().auth(Auth::new().jwt(jwt)));
        assert!(error.contains(cause), "{error}");
    }
}

#[tokio::test]
async fn an_rsa_key_may_have_leading_zeros_and_padding() {
    let modulus = BASE64_URL_SAFE_NO_PAD.decode(RSA.jwk("rsa")["n"].as_str().unwrap()).unwrap();
    let signed = [&[0][..], &modulus].concat();
    for changes in [
        json!({ "n": BASE64_URL_SAFE_NO_PAD.encode(&signed) }),
        json!({ "n": BASE64_URL_SAFE.encode(&modulus) }),
        json!({ "n": BASE64_STANDARD.encode(&signed), "e": "AAEAAQ==" }),
    ] {
        let site = guarded(Auth::new().jwt(jwt_with([changed(RSA.jwk("rsa"), changes)])));
        assert_starts(site.bearer(&token(json!({}))).who().await, "200");
    }
}

#[tokio::test]
async fn a_skipped_key_is_logged_once_with_its_cause() {
    let key = |id, changes| changed(RSA.jwk(id), changes);
    let keys = [
        RSA.jwk("rsa"),
        key("short", json!({ "n": BASE64_URL_SAFE_NO_PAD.encode([255; 128]) })),
        key("garbled", json!({ "n": "?" })),
        key("for-encryption", json!({ "use": "enc", "alg": "RSA-OAEP" })),
        Key::Secret(vec![7; 32]).jwk("shared"),
        json!(7),
    ];
    // The set is read before there is a subscriber, as under `run`.
    let site = guarded(Auth::new().jwt(jwt_with(keys)));
    let (reader, writer) = io::pipe().unwrap();
    // While there is only one, other threads can switch a message off for this one.
    let _second = tracing::Dispatch::new(tracing_subscriber::fmt().finish());
    let writer = Arc::new(writer);
    let log = tracing_subscriber::fmt().with_writer(writer.clone()).finish();
    let logging = tracing::subscriber::set_default(log);
    for subject in ["ada", "bo"] {
        assert_starts(site.bearer(&token(json!({ "sub": subject }))).who().await, "200");
    }
    drop(logging);
    // The server's tasks may keep the subscriber, and with it the pipe, open.
    io::Write::write_all(&mut &*writer, b"end\n").unwrap();
    let lines = io::BufRead::lines(io::BufReader::new(reader)).map(Result::unwrap);
    let lines =
        lines.take_while(|line| line != "end").filter(|line| line.contains("skipped a key"));
    let lines: Vec<_> = lines.collect();
    let expected =
        [("short", "2,048"), ("garbled", "not base64"), ("shared", "no RSA"), ("", "malformed")];
    assert_eq!(lines.len(), expected.len(), "{lines:?}");
    for (line, (id, cause)) in lines.iter().zip(expected) {
        assert!(line.contains("WARN") && line.contains(id) && line.contains(cause), "{line}");
    }
}
