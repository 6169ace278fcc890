//! Which JWTs pass, and what a handler learns from one.

use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, ECDSA_P384_SHA384_FIXED_SIGNING};
use mcp_transport::http::Jwt;

use super::{issuer::*, *};

const ADA: &str = "200 https://login.example#sub=ada";

#[tokio::test]
async fn bad_credentials_are_refused_on_every_route() {
    let ecdsa = Key::ecdsa(&ECDSA_P256_SHA256_FIXED_SIGNING);
    let secret = Key::Secret(vec![7; 32]);
    let mut only_rs256 = RSA.jwk("rsa");
    only_rs256["alg"] = "RS256".into();
    let mut for_encryption = ecdsa.jwk("enc");
    for_encryption["use"] = "enc".into();
    let keys = jwt_with([only_rs256, for_encryption, secret.jwk("oct")]);
    let site = guarded(Auth::new().jwt(keys).scope("read"));

    let good = claims(json!({ "scope": "read" }));
    let with = |name: &str, value: Value| Some(token(json!({ "scope": "read", name: value })));
    let signed = |key: &Key, algorithm, id| Some(key.sign(header(algorithm, id), &good));
    let body = |token: Option<String>| token.unwrap().rsplit_once('.').unwrap().0.to_owned();
    let valid = signed(&RSA, "RS256", "rsa").unwrap();
    let (_, signature) = valid.rsplit_once('.').unwrap();
    let critical = json!({ "alg": "RS256", "kid": "rsa", "crit": ["x"], "x": 1 });
    // It is remembered from here on, which must help none of the others.
    assert_eq!(site.bearer(&valid).who().await, ADA);

    let (none, invalid, too_few) =
        ((401, None), (401, Some("invalid_token")), (403, Some("insufficient_scope")));
    #[rustfmt::skip]
    let table = [
        ("missing", None, none, "needs credentials"),
        ("empty", Some(String::new()), none, "needs credentials"),
        ("no JWT", Some("a.b.c".to_owned()), invalid, "is not a JWT"),
        ("expired", with("exp", time(-60).into()), invalid, "has expired"),
        ("no expiry", with("exp", Value::Null), invalid, "no time in `exp`"),
        ("an expiry out of range", with("exp", 1e300.into()), invalid, "no time in `exp`"),
        ("not yet valid", with("nbf", time(3600).into()), invalid, "not valid yet"),
        ("a start that is no time", with("nbf", "now".into()), invalid, "no time in `nbf`"),
        ("wrong audience", with("aud", "https://other.example/mcp".into()), invalid, "another audience"),
        ("a longer audience", with("aud", format!("{AUDIENCE}2").into()), invalid, "another audience"),
        ("no audience", with("aud", Value::Null), invalid, "another audience"),
        ("wrong issuer", with("iss", "https://other.example".into()), invalid, "another issuer"),
        ("nearly the issuer", with("iss", format!("{ISSUER}/").into()), invalid, "another issuer"),
        ("no issuer", with("iss", Value::Null), invalid, "another issuer"),
        ("no subject", with("sub", Value::Null), invalid, "names nobody"),
        ("bound to a key", with("cnf", json!({ "jkt": "x" })), invalid, "no bearer token"),
        ("an unknown extension", Some(RSA.sign(critical, &good)), invalid, "`crit`"),
        ("alg: none", Some(body(signed(&RSA, "none", "rsa")) + "."), invalid, "`alg`"),
        ("HS256 with the public key", signed(&Key::Secret(RSA.public().into()), "HS256", "rsa"), invalid, "`alg`"),
        ("HS256 with a published secret", signed(&secret, "HS256", "oct"), invalid, "`alg`"),
        ("ES256 for an RSA key", signed(&ecdsa, "ES256", "rsa"), invalid, "does not fit its key"),
        ("PS256 for an RS256 key", signed(&RSA, "PS256", "rsa"), invalid, "does not fit its key"),
        ("no signature", Some(body(Some(valid.clone())) + "."), invalid, "does not fit its key"),
        ("changed claims", Some(format!("{}.{signature}", body(with("sub", "bo".into())))), invalid, "does not fit its key"),
        ("an unknown key", signed(&RSA, "RS256", "other"), invalid, "no key of its issuer"),
        ("a key for encryption", signed(&ecdsa, "ES256", "enc"), invalid, "no key of its issuer"),
        ("too few scopes", Some(token(json!({ "scope": "reader write" }))), too_few, "the scopes `read`"),
    ];
    let (_stream, messages) = site.bearer(&valid).open_sse().await;
    for (case, token, (status, error), cause) in table {
        let site = token.map_or(site.clone(), |token| site.bearer(&token));
        let challenge = format!(
            "Bearer {}scope=\"read\", resource_metadata=\"https://mcp.example/.well-known/oauth-protected-resource/mcp\", realm=\"mcp\"",
            error.map(|error| format!("error=\"{error}\", ")).unwrap_or_default(),
        );
        for draft in [
            site.post(&hi()),
            site.post(&stateless(hi())),
            site.post(&hi()).path(&messages),
            site.request("GET", "/mcp"),
            site.request("DELETE", "/mcp"),
            site.request("GET", "/sse"),
        ] {
            let mut answer = draft.await;
            assert_eq!(
                (answer.status, answer.header(CHALLENGE)),
                (status, Some(&*challenge)),
                "{case}"
            );
            let told = answer.text().await;
            assert!(told.contains(cause), "{case}: {told}");
        }
    }
}

#[tokio::test]
async fn each_kind_of_key_signs_with_or_without_an_id() {
    let p256 = Key::ecdsa(&ECDSA_P256_SHA256_FIXED_SIGNING);
    let (p384, ed25519) = (Key::ecdsa(&ECDSA_P384_SHA384_FIXED_SIGNING), Key::ed25519());
    let keys = [
        ("RS256", &*RSA),
        ("PS256", &RSA),
        ("ES256", &p256),
        ("ES384", &p384),
        ("EdDSA", &ed25519),
        ("Ed25519", &ed25519),
    ];
    let published = keys.iter().map(|(name, key)| key.jwk(name));
    let site = guarded(Auth::new().jwt(jwt_with(published.chain([json!({ "kty": "new" })]))));
    for (name, key) in keys {
        for header in [header(name, name), json!({ "alg": name })] {
            assert_eq!(
                site.bearer(&key.sign(header, &claims(json!({})))).who().await,
                ADA,
                "{name}"
            );
        }
    }
}

#[tokio::test]
async fn issuers_have_their_ways_to_write_audiences_scopes_and_times() {
    let site =
        guarded(Auth::new().jwt(jwt().leeway(std::time::Duration::from_secs(600))).scope("read"));
    for changes in [
        json!({ "scope": "write read", "aud": ["other", AUDIENCE] }),
        json!({ "scp": ["write", "read"], "aud": "HTTPS://MCP.example:443/mcp" }),
        json!({ "scp": "read", "exp": time(-60) as f64 + 0.5, "nbf": time(60) }),
        json!({ "scp": "write  read" }),
    ] {
        assert_eq!(site.bearer(&token(changes)).who().await, ADA);
    }
    let refused = site.bearer(&token(json!({ "scope": ["never read"] }))).who().await;
    assert!(refused.starts_with("403"), "{refused}");
}

/// Authors store data under these keys.
#[tokio::test]
async fn a_callers_key_has_the_issuer_the_tenant_and_the_subject() {
    let other = Jwt::new("other", AUDIENCE).keys(json!({ "keys": [RSA.jwk("rsa")] }).to_string());
    let site = guarded(Auth::new().jwt(jwt()).jwt(other.identity_claims(["team", "email"])));
    for (changes, expected) in [
        (json!({ "client_id": "app" }), ADA),
        (json!({ "tid": "acme" }), "200 https://login.example#tid=acme&sub=ada"),
        (
            json!({ "org_id": 7, "tenant": "a" }),
            "200 https://login.example#tenant=a&org_id=7&sub=ada",
        ),
        (json!({ "sub": null, "client_id": "ada" }), "200 https://login.example#client_id=ada"),
        (json!({ "sub": "a&tid=%#" }), "200 https://login.example#sub=a%26tid%3D%25%23"),
        (json!({ "tid": ["a"] }), "401 -32600: The token names nobody in `tid`."),
        (json!({ "iss": "other", "team": "a", "email": "b" }), "200 other#team=a&email=b"),
        (json!({ "iss": "other", "team": "a" }), "401 -32600: The token names nobody in `email`."),
    ] {
        assert_eq!(site.bearer(&token(changes)).who().await, expected);
    }
}

#[tokio::test]
async fn a_handler_gets_the_claims_as_its_own_type() {
    #[data]
    struct User {
        email: String,
    }
    #[tool]
    async fn email(user: &Claims<User>) -> String {
        user.email.clone()
    }
    #[tool]
    async fn maybe(user: Option<&Claims<User>>) -> bool {
        user.is_some()
    }
    let config = Config::new().auth(Auth::new().api_key("s3cret").jwt(jwt()));
    let site = Site::mounted(server().tool::<email>().tool::<maybe>(), config);
    let ada = token(json!({ "email": "ada@example.com" }));
    for (token, tool, expected) in [
        (&*ada, "email", "200 ada@example.com"),
        (&ada, "maybe", "200 true"),
        (
            &token(json!({})),
            "email",
            "200 isError: The caller's claims do not fit: missing field `email`.",
        ),
        ("s3cret", "email", "200 isError: This needs a caller who has signed in."),
        ("s3cret", "maybe", "200 false"),
        (
            &token(json!({})),
            "maybe",
            "200 isError: The caller's claims do not fit: missing field `email`.",
        ),
    ] {
        assert_eq!(site.bearer(token).post(&call(tool, json!({}))).summary().await, expected);
    }
}

#[tokio::test]
async fn a_wrong_setting_is_refused_at_start_up() {
    for (jwt, cause) in [
        (Jwt::new(ISSUER, " "), "needs an issuer and an audience"),
        (Jwt::new("login.example", AUDIENCE), "is not a URL"),
        (Jwt::new("http://login.example", AUDIENCE), "needs https"),
        (jwt().keys_url("http://login.example/keys"), "needs https"),
        (jwt().keys_url("https://ada:s3cret@login.example/keys"), "has a user or a password"),
        (jwt().keys("s3cret"), "is not a JSON object"),
        (jwt_with([Key::Secret(vec![7; 32]).jwk("oct")]), "has no RSA, ECDSA or Ed25519 key"),
        (jwt().identity_claims([""; 0]), "all callers would be one"),
    ] {
        let error = start_up_error(server(), Config::new().auth(Auth::new().jwt(jwt)));
        assert!(error.contains(cause) && !error.contains("s3cret"), "{error}");
    }
}

#[tokio::test]
async fn only_an_access_token_passes() {
    let site = guarded(Auth::new().jwt(jwt()));
    let logout = json!({ "http://schemas.openid.net/event/backchannel-logout": {} });
    for (typ, changes, sign) in [
        ("JWT", json!({}), None),
        ("at+jwt", json!({ "nonce": "n" }), None),
        ("application/AT+JWT", json!({}), None),
        ("Bearer", json!({}), None),
        ("JWT", json!({ "typ": "Bearer", "nonce": "n" }), None),
        ("JWT", json!({ "token_use": "access", "type": "employee" }), None),
        ("JWT", json!({ "scp": "read", "nonce": "n" }), None),
        ("logout+jwt", json!({}), Some("typ")),
        ("secevent+jwt", json!({ "token_use": "access" }), Some("typ")),
        ("ID", json!({}), Some("typ")),
        ("JWT", json!({ "typ": "ID" }), Some("typ")),
        ("JWT", json!({ "typ": "Refresh", "scope": "read" }), Some("typ")),
        ("JWT", json!({ "typ": "Offline" }), Some("typ")),
        ("JWT", json!({ "token_use": "id" }), Some("token_use")),
        ("JWT", json!({ "token_type": "refresh" }), Some("token_type")),
        ("at+jwt", json!({ "at_hash": "h" }), Some("at_hash")),
        ("JWT", json!({ "c_hash": "h" }), Some("c_hash")),
        ("JWT", json!({ "events": logout }), Some("events")),
        ("JWT", json!({ "nonce": "n" }), Some("nonce")),
    ] {
        let token = RSA.sign(json!({ "alg": "RS256", "typ": typ }), &claims(changes.clone()));
        let refusal = |sign| format!("401 -32600: The token is not an access token (`{sign}`).");
        let expected = sign.map_or(ADA.to_owned(), refusal);
        assert_eq!(site.bearer(&token).who().await, expected, "{typ} {changes}");
    }
}
