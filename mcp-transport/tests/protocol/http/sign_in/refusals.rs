//! What the server refuses, from its start to the callback.

use super::*;

#[tokio::test]
async fn wrong_settings_stop_the_start() {
    const TENANT: &str = "11111111-1111-1111-1111-111111111111";
    let nobody = || SignIn::openid("http://127.0.0.1:1", ID, SECRET);
    let anyone = || nobody().allow_anyone();
    let entra = |tenant| SignIn::entra(tenant, ID, SECRET).provider_url("http://127.0.0.1:1");
    for (sign_in, url, cause) in [
        (nobody(), PUBLIC, "does not say who may enter"),
        (nobody().allow_address("example.com"), PUBLIC, "is not an address"),
        (nobody().allow_address("*@example.com"), PUBLIC, "is not an address"),
        (nobody().allow_domain(""), PUBLIC, "is not a domain"),
        (nobody().allow_tenant(TENANT), PUBLIC, "needs Entra ID"),
        (nobody().allow_organization("acme"), PUBLIC, "needs GitHub"),
        (entra(TENANT).allow_domain("example.com"), PUBLIC, "does not verify addresses"),
        (entra("example.com").allow_anyone(), PUBLIC, "is a GUID"),
        (anyone(), "http://mcp.example", "needs https"),
        (anyone(), "mcp.example", "is not a URL"),
        (anyone().grant("a b"), PUBLIC, "not one word"),
        (anyone().provider_parameter("state", "x"), PUBLIC, "cannot set `state`"),
        (anyone().token_time(Duration::ZERO), PUBLIC, "from 1 s"),
        (anyone().sealing_keys("short"), PUBLIC, "not 64 hex digits"),
        (anyone(), PUBLIC, "needs the same MCP_STATE_KEY"),
        (SignIn::openid("http://127.0.0.1:1", ID, " ").allow_anyone(), PUBLIC, "is empty"),
    ] {
        assert!(!format!("{sign_in:?}").contains(SECRET));
        let config = Config::new().auth(sign_in.store(memory()).at(url));
        let error = Endpoint::new(server(), config).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[tokio::test]
async fn only_a_verified_address_that_is_named_enters() {
    let mut scene = Scene::with(|it| {
        it.sign_in().allow_domain("work.example").allow_address("bob@home.example")
    })
    .await;
    for (email, verified, enters) in [
        ("ada@work.example", json!(true), true),
        ("Ada@WORK.example", json!("true"), true),
        ("BOB@home.example", json!(true), true),
        ("ada@work.example", json!(false), false),
        ("ada@work.example", json!("false"), false),
        ("ada@work.example", json!(null), false),
        ("eve@home.example", json!(true), false),
        ("eve@homework.example", json!(true), false),
        ("eve@sub.work.example", json!(true), false),
        ("eve@work.example.org", json!(true), false),
        ("eve@work.example@evil.example", json!(true), false),
        ("eve@wor\u{212a}.example", json!(true), false),
    ] {
        scene.provider.script().user =
            json!({ "sub": "x", "email": email, "email_verified": verified });
        assert_eq!(scene.is_let_in().await, enters, "{email} {verified}");
    }
    let mut open = Scene::with(|provider| provider.sign_in().allow_anyone()).await;
    open.provider.script().user["email_verified"] = false.into();
    let tokens = open.sign_in().await;
    assert_eq!(open.call(&tokens, "whoami").await, "200 sub=ada null", "handlers do not see it");
}

#[tokio::test]
async fn an_id_token_is_verified_in_full() {
    let mut scene = Scene::usual().await;
    for (changes, enters) in [
        (json!({ "aud": [ID, "other"], "azp": ID }), true),
        (json!({ "aud": [ID, "other"] }), false),
        (json!({ "aud": "other" }), false),
        (json!({ "azp": "other" }), false),
        (json!({ "iss": "https://other.example" }), false),
        (json!({ "nonce": "other" }), false),
        (json!({ "nonce": null }), false),
        (json!({ "exp": 1 }), false),
        (json!({ "exp": null }), false),
        (json!({ "sub": null }), false),
        (json!({ "sub": "not the one of UserInfo" }), false),
    ] {
        scene.provider.script().id_token = changes.clone();
        assert_eq!(scene.is_let_in().await, enters, "{changes}");
    }
    scene.provider.script().id_token = json!({});
    for token in [json!(null), json!("eyJhbGciOiJub25lIn0.e30.")] {
        scene.provider.script().tokens = json!({ "id_token": token });
        assert!(!scene.is_let_in().await, "{token}");
    }
    scene.provider.script().tokens = json!({});
    scene.provider.script().forges_signature = true;
    assert!(!scene.is_let_in().await);
}

#[tokio::test]
async fn a_registration_needs_safe_redirect_uris() {
    let scene = Scene::usual().await;
    let long = format!("https://client.example/{}", "x".repeat(600));
    let good = "http://127.0.0.1/cb http://localhost:1/cb http://[::1]:1 cursor://app/cb vscode://a.b/cb com.example.app:/cb";
    let bad = "javascript:alert(1) JavaScript://x/%0Aalert(1) data:text/html,x file:///etc/x blob:https://a.example/1 \
               http://client.example/cb http://localhost.evil.example/cb https://a.example/#x https://a.example@b.example/ \
               x-safari-https://a.example/ googlechromes://a.example/ \
               https:a.example /relative https://a.example\\@b.example java\tscript://x";
    for uri in good.split(' ') {
        assert_eq!(scene.register(json!({ "redirect_uris": [uri] })).await.0, 201, "{uri}");
    }
    let lists = bad.split(' ').chain([&*long]).map(|uri| json!([REDIRECT, uri]));
    for uris in lists.chain([json!([]), json!(null), json!([1]), json!(vec![REDIRECT; 21])]) {
        let outcome = scene.register(json!({ "redirect_uris": uris })).await;
        assert_eq!(error(outcome), "400 invalid_redirect_uri", "{uris}");
    }
    for (changes, refusal) in [
        (json!({ "grant_types": ["client_credentials"] }), "400 invalid_client_metadata"),
        (json!({ "token_endpoint_auth_method": "private_key_jwt" }), "400 invalid_client_metadata"),
        (json!({ "client_name": "x".repeat(40_000) }), "400 invalid_request"),
    ] {
        assert_eq!(error(scene.register(changes).await), refusal);
    }
}

#[tokio::test]
async fn a_redirect_uri_matches_exactly_but_for_a_loopback_port() {
    let uris = json!([REDIRECT, "http://127.0.0.1:1/cb", "http://[::1]/cb?a=1", "cursor://app/cb"]);
    let mut scene = Scene::usual().await.as_client(json!({ "redirect_uris": uris })).await;
    for uri in
        ["http://127.0.0.1:2/cb", "http://127.0.0.1/cb", "http://[::1]:2/cb?a=1", "cursor://app/cb"]
    {
        let callback = scene.up_to_callback(json!({ "redirect_uri": uri })).await;
        let back = location(&scene.open(&callback).await);
        assert!(back.starts_with(uri) && query(&back).contains_key("code"), "{back}");
    }
    let others = "https://client.example/back/ https://client.example/back?x https://client.example:444/back \
                  https://CLIENT.example/back https://client.example/x/../back http://localhost:1/cb \
                  http://127.0.0.1:2/other http://127.0.0.1:1@evil.example/cb http://127.0.0.11/cb cursor://app:1/cb";
    let uris = others.split(' ').map(|uri| json!({ "redirect_uri": uri }));
    let rest = [
        json!({ "redirect_uri": null }),
        json!({ "client_id": "made-up" }),
        json!({ "client_id": null }),
    ];
    for changes in uris.chain(rest) {
        let mut answer = scene.authorize(changes.clone()).await;
        assert_eq!((answer.status, answer.header("location")), (400, None), "{changes}");
        assert!(!answer.text().await.contains("href"));
    }
    let twice = scene.authorize_url(json!({})) + "&redirect_uri=https://evil.example";
    assert_eq!(scene.open(&twice).await.status, 400);
}

#[tokio::test]
async fn a_bad_request_goes_back_unasked_only_to_loopback() {
    let local = json!({ "redirect_uri": "http://127.0.0.1:1/cb" });
    let uris = json!({ "redirect_uris": [REDIRECT, local["redirect_uri"]] });
    let mut scene = Scene::usual().await.as_client(uris).await;
    for (changes, code) in [
        (json!({ "code_challenge": null }), "invalid_request"),
        (json!({ "code_challenge": "short" }), "invalid_request"),
        (json!({ "code_challenge_method": "plain" }), "invalid_request"),
        (json!({ "code_challenge_method": null }), "invalid_request"),
        (json!({ "response_type": "token" }), "unsupported_response_type"),
        (json!({ "resource": "https://other.example/mcp" }), "invalid_target"),
        (json!({ "resource": format!("{PUBLIC}/other") }), "invalid_target"),
        (json!({ "state": "x".repeat(3000) }), "invalid_request"),
    ] {
        let mut page = scene.authorize(changes.clone()).await;
        assert_eq!((page.status, page.header("location")), (400, None));
        assert!(page.text().await.contains(&format!(r#"href="{REDIRECT}?error={code}&amp;"#)));
        let mut changes = changes;
        changes["redirect_uri"] = local["redirect_uri"].clone();
        let response = query(&location(&scene.authorize(changes).await));
        assert_eq!((&*response["error"], &*response["iss"]), (code, PUBLIC));
    }
}

#[tokio::test]
async fn the_consent_page_shows_text_and_cannot_be_framed() {
    let uri = "https://client.example/\"><b>";
    let client = json!({ "client_name": "<script>\"\u{202e}&\n", "redirect_uris": [uri] });
    let mut scene = Scene::usual().await.as_client(client).await;
    let mut answer = scene.authorize(json!({ "redirect_uri": uri })).await;
    let page = answer.text().await;
    for text in [
        "<bdi>&lt;script&gt;&quot;&amp;</bdi>",
        "<b>client.example</b>",
        "/&quot;&gt;&lt;b&gt;",
        ">Allow<",
        ">Deny<",
        "<li>email</li>",
    ] {
        assert!(page.contains(text), "{text} in {page}");
    }
    assert_eq!(answer.header("x-frame-options"), Some("DENY"));
    assert!(answer.header("content-security-policy").unwrap().contains("frame-ancestors 'none'"));
    let cookie = answer.header("set-cookie").unwrap();
    assert!(
        cookie.starts_with("__Host-") && cookie.ends_with("Path=/; HttpOnly; SameSite=Lax; Secure")
    );

    let denied = query(&location(&scene.browse(scene.button(&page, "deny")).await));
    assert_eq!(
        (&*denied["error"], &*denied["state"], &*denied["iss"]),
        ("access_denied", "a b&c", PUBLIC)
    );
    assert_eq!(scene.cookies.len(), 1, "only consent sets the callback's cookie");
}

#[tokio::test]
async fn consent_cannot_be_forged() {
    let mut scene = Scene::usual().await;
    let (mut stranger, mut victim) = (scene.clone(), scene.clone());
    victim.sign_in().await;
    let page = scene.authorize(json!({})).await.text().await;
    let allow = || victim.button(&page, "allow");
    assert_eq!(stranger.browse(allow()).await.status, 400);
    assert_eq!(victim.clone().browse(allow()).await.status, 400);
    for (name, value) in [("origin", "https://evil.mcp.example"), ("sec-fetch-site", "same-site")] {
        assert_eq!(scene.browse(allow().header(name, value)).await.status, 400, "{name}");
    }
    assert_eq!(scene.browse(allow().header("origin", PUBLIC)).await.status, 303);
    skip(601).await;
    assert_eq!(scene.browse(allow()).await.status, 400);
}

#[tokio::test]
async fn the_callback_needs_the_browser_that_consented_and_works_once() {
    let mut scene = Scene::usual().await;
    let mut victim = scene.clone();
    victim.up_to_callback(json!({})).await;
    let callback = scene.up_to_callback(json!({})).await;
    let answer = victim.open(&callback).await;
    assert_eq!((answer.status, answer.header("location")), (400, None));
    assert_eq!(scene.provider.script().issued, 0);

    let mut replay = scene.clone();
    let code = query(&location(&scene.open(&callback).await)).remove("code").unwrap();
    assert_eq!(replay.open(&callback).await.status, 400);
    let tokens = granted(scene.redeem(&code, json!({})).await);
    scene.revoke(&tokens["refresh_token"]).await;
    assert_eq!(replay.open(&callback).await.status, 400, "an ended grant does not come back");

    for suffix in ["&iss=https://other.example", "&error=access_denied"] {
        let callback = scene.up_to_callback(json!({})).await + suffix;
        assert_eq!(query(&location(&scene.open(&callback).await))["error"], "access_denied");
    }
    let late = scene.up_to_callback(json!({})).await;
    skip(601).await;
    assert_eq!(scene.open(&late).await.status, 400);
}
