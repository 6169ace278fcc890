//! Signing in when all goes well.

use axum::Router;
use mcp_core::client::Client;
use mcp_transport::connect::{Http, OAuth};
use tokio::net::TcpListener;

use super::*;

#[tokio::test]
async fn a_client_discovers_the_server_and_its_user_signs_in() {
    let mut scene = Scene::usual().await;
    // A proxy forwards the public name, which needs no `allowed_hosts`.
    let refusal = scene.site.post(&call("whoami", json!({}))).header("host", "mcp.example").await;
    let path = "/.well-known/oauth-protected-resource";
    assert!(refusal.header("www-authenticate").unwrap().contains(&format!("{PUBLIC}{path}/mcp")));
    for served in ["/mcp", "/sse"] {
        let resource =
            granted(json_of(scene.site.request("GET", &format!("{path}{served}"))).await);
        assert_eq!(resource["resource"], format!("{PUBLIC}{served}"));
        assert_eq!(resource["authorization_servers"], json!([PUBLIC]));
    }
    let metadata = scene.site.request("GET", "/.well-known/oauth-authorization-server");
    let metadata = granted(json_of(metadata).await);
    assert_eq!(metadata["issuer"], PUBLIC);
    assert_eq!(metadata["token_endpoint"], format!("{PUBLIC}/oauth/token"));
    assert_eq!(metadata["code_challenge_methods_supported"], json!(["S256"]));

    let response = scene.response(json!({ "resource": "HTTPS://MCP.example/mcp" })).await;
    assert_eq!((&*response["state"], &*response["iss"]), ("a b&c", PUBLIC));
    let asked = scene.provider.script().asked.clone();
    assert_eq!((&*asked["scope"], &*asked["prompt"]), ("openid email offline_access", "consent"));
    assert_eq!(asked["redirect_uri"], format!("{PUBLIC}/oauth/callback"));
    let tokens =
        granted(scene.redeem(&response["code"], json!({ "redirect_uri": REDIRECT })).await);
    assert_eq!((&tokens["token_type"], &tokens["expires_in"]), (&json!("Bearer"), &json!(HOUR)));
    assert_eq!(tokens.as_object().unwrap().len(), 5, "{tokens}");
    assert_eq!(scene.call(&tokens, "whoami").await, ADA);
    assert_eq!(scene.call(&tokens, "key").await, format!("200 {}#sub=ada", scene.provider.url));
    assert_eq!(scene.call(&tokens, "upstream").await, "200 upstream-1");
}

#[tokio::test]
async fn it_works_in_axum_under_a_prefix_with_our_own_client() {
    let provider = Provider::start().await;
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/tools/mcp", listener.local_addr().unwrap());
    let sign_in = provider.sign_in().allow_anyone().grant("admin").store(memory());
    let mcp = Endpoint::new(server(), Config::new().auth(sign_in.at(&url))).unwrap();
    let app = Router::new()
        .nest_service("/tools/mcp", mcp.clone())
        .nest_service("/tools/oauth", mcp.sign_in())
        .nest_service("/.well-known/oauth-authorization-server", mcp.sign_in_metadata())
        .nest_service("/.well-known/oauth-protected-resource", mcp.metadata());
    tokio::spawn(axum::serve(listener, app.clone()).into_future());

    let scene = Scene::at(Site::axum(app).await, &provider, "/tools").await;
    let login = OAuth::user("Editor").own_redirect(REDIRECT, move |url| {
        let mut scene = scene.clone();
        async move {
            let mut page = scene.open(&url).await;
            let cookie = page.header("set-cookie").unwrap();
            assert!(cookie.starts_with("mcp-") && !cookie.contains("Secure"), "{cookie}");
            let callback = scene.allow(&page.text().await).await;
            Ok(location(&scene.open(&callback).await))
        }
    });
    let client = Client::builder("editor", "1").connect(Http::new(url).oauth(login)).await.unwrap();
    assert_eq!(client.call_tool("upstream", json!({})).await.unwrap().text(), "upstream-1");
    assert_eq!(client.call_tool("erase", json!({})).await.unwrap().text(), "erased");
    assert_eq!(provider.script().issued, 2, "the scope took a second sign-in");
}

#[tokio::test]
async fn a_proxy_may_keep_or_remove_the_prefix() {
    let provider = Provider::start().await;
    let auth = provider.sign_in().allow_anyone().store(memory()).at(format!("{PUBLIC}/tools/"));
    let mut scene = Scene::serving(auth.clone(), &provider).await;
    let response = scene.response(json!({ "resource": format!("{PUBLIC}/tools/mcp") })).await;
    assert_eq!(response["iss"], format!("{PUBLIC}/tools"));
    let path = "/.well-known/oauth-authorization-server";
    assert_eq!(scene.site.request("GET", &format!("{path}/tools")).await.status, 200);
    assert_eq!(scene.site.request("GET", &format!("{path}/other")).await.status, 401);

    let config = Config::new().paths(["/tools/mcp"]).auth(auth);
    let mut kept = Scene { prefix: "/tools", ..scene.moved_to(config).await };
    let tokens = kept.sign_in_with(json!({ "resource": format!("{PUBLIC}/tools/mcp") })).await;
    assert_eq!(kept.call(&tokens, "whoami").await, ADA);
    for scene in [scene, kept] {
        let metadata = scene.site.request("GET", "/.well-known/oauth-protected-resource/tools/mcp");
        assert_eq!(granted(json_of(metadata).await)["resource"], format!("{PUBLIC}/tools/mcp"));
    }
}

#[tokio::test]
async fn several_sign_ins_are_open_in_one_browser() {
    let mut scene = Scene::usual().await;
    // Both tabs load before either has set a cookie.
    let mut twin = scene.clone();
    let first = scene.authorize(json!({ "state": "1" })).await.text().await;
    let second = twin.authorize(json!({ "state": "2" })).await.text().await;
    scene.cookies.extend(twin.cookies);
    let callbacks = [("2", scene.allow(&second).await), ("1", scene.allow(&first).await)];
    for (state, callback) in callbacks {
        let response = query(&location(&scene.open(&callback).await));
        assert_eq!(response["state"], state);
        granted(scene.redeem(&response["code"], json!({})).await);
    }
    for _ in 0..20 {
        scene.up_to_callback(json!({ "state": "x".repeat(2000) })).await;
    }
    assert!(scene.cookies.values().all(|cookie| cookie.len() < 4000));
    assert!(scene.cookies.values().map(String::len).sum::<usize>() < 7000);
    assert!(scene.is_let_in().await);
}

#[tokio::test]
async fn pages_of_any_origin_call_the_endpoints_but_do_not_read_the_pages() {
    let mut scene = Scene::usual().await;
    scene.site = scene.site.with("origin", "https://inspector.example");
    for path in ["register", "token", "revoke"].map(|name| format!("/oauth/{name}")) {
        let preflight = scene.site.request("OPTIONS", &path);
        let preflight = preflight.header("access-control-request-headers", "authorization").await;
        assert_eq!(preflight.header("access-control-allow-headers"), Some("authorization"));
        for answer in [preflight, scene.site.request("POST", &path).await] {
            assert_eq!(answer.header("access-control-allow-origin"), Some("*"), "{path}");
            assert_eq!(answer.header("cache-control"), Some("no-store"));
        }
        assert_eq!(scene.site.request("GET", &path).await.status, 405);
    }
    assert_eq!(scene.authorize(json!({})).await.header("access-control-allow-origin"), None);
}

#[tokio::test]
async fn a_client_gets_only_the_scopes_that_it_asks_for_and_its_user_may_have() {
    let provider = Provider::start().await;
    let sign_in = provider.sign_in().allow_anyone().store(memory()).grant("write");
    let sign_in = sign_in.grant_if("admin", |user| user.claims()["role"] == "boss");
    let mut scene = Scene::serving(sign_in.clone().at(PUBLIC).scope("mcp"), &provider).await;
    let all = json!({ "scope": "openid admin metrics write" });
    assert_eq!(scene.sign_in().await["scope"], "mcp");
    let tokens = scene.sign_in_with(all.clone()).await;
    assert_eq!(tokens["scope"], "mcp write");
    let refusal = scene.request_for(&tokens, "erase").await;
    assert!(refusal.header("www-authenticate").unwrap().contains(r#"scope="mcp admin""#));

    provider.script().user["role"] = "boss".into();
    let narrow = scene.sign_in().await;
    assert_eq!(error(scene.refresh_with(&narrow, all.clone()).await), "400 invalid_scope");
    let tokens = scene.sign_in_with(all).await;
    assert_eq!(scene.call(&tokens, "erase").await, "200 erased");
    let tokens = granted(scene.refresh_with(&tokens, json!({ "scope": "admin" })).await);
    assert_eq!(tokens["scope"], "admin mcp");
    let mut eager = Scene::serving(sign_in.grant_at_once().at(PUBLIC), &provider).await;
    assert_eq!(eager.sign_in().await["scope"], "admin write");

    provider.script().user["role"] = "guest".into();
    assert_eq!(granted(scene.refresh(&tokens).await)["scope"], "mcp write");
}

#[tokio::test]
async fn a_caller_with_an_api_key_gets_nobodys_provider_token() {
    let provider = Provider::start().await;
    let auth = provider.sign_in().allow_anyone().store(memory()).at(PUBLIC);
    let mut scene = Scene::serving(auth.api_key("k").api_key_header("x-key"), &provider).await;
    let tokens = scene.sign_in().await;
    let answer = scene.request_for(&tokens, "upstream").header("x-key", "k").summary().await;
    assert!(answer.contains("needs a caller who has signed in"), "{answer}");
}
