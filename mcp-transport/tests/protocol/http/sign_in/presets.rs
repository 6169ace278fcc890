//! The settings for Google, GitHub, Entra ID and explicit endpoints, all pointed at the mock.

use mcp_transport::http::Endpoints;

use super::*;

const OURS: &str = "11111111-1111-1111-1111-111111111111";
const THEIRS: &str = "22222222-2222-2222-2222-222222222222";

#[tokio::test]
async fn at_google_a_domain_needs_a_workspace_account() {
    let google = SignIn::google(ID, SECRET).allow_domain("example.com").provider_scope("drive");
    let mut scene = Scene::with(|provider| google.provider_url(&provider.url)).await;
    assert!(!scene.is_let_in().await, "a private account that has an address at the domain");
    let without_scheme = scene.provider.url.replace("http://", "");
    scene.provider.script().id_token = json!({ "hd": "example.com", "iss": without_scheme });
    let tokens = scene.sign_in().await;
    assert_eq!(scene.call(&tokens, "key").await, format!("200 {}#sub=ada", scene.provider.url));
    let asked = scene.provider.script().asked.clone();
    assert_eq!((&*asked["access_type"], &*asked["scope"]), ("offline", "openid email drive"));

    // Google sends its refresh token only once.
    scene.provider.script().answers.insert("token", (200, json!({ "access_token": "upstream-9" })));
    let tokens = granted(scene.refresh(&tokens).await);
    granted(scene.refresh(&tokens).await);
    assert_eq!(*scene.provider.refreshes.borrow(), 2);
}

#[tokio::test]
async fn at_entra_id_the_tenant_decides() {
    let one = SignIn::entra(OURS, ID, SECRET).allow_anyone();
    let many = SignIn::entra("organizations", ID, SECRET).allow_tenant(OURS);
    for entra in [one, many] {
        let mut scene = Scene::with(|provider| entra.provider_url(&provider.url)).await;
        let url = scene.provider.url.clone();
        for (tenant, issuer, enters) in [
            (THEIRS, THEIRS, false),
            (OURS, THEIRS, false),
            (THEIRS, OURS, false),
            (OURS, OURS, true),
        ] {
            scene.provider.script().id_token = json!({
                "iss": format!("{url}/{issuer}/v2.0"),
                "tid": tenant,
                "email": "boss@example.com",
                "email_verified": true,
            });
            assert_eq!(scene.is_let_in().await, enters, "{tenant} {issuer}");
        }
        let tokens = scene.sign_in().await;
        let tokens = granted(scene.refresh(&tokens).await);
        assert_eq!(scene.call(&tokens, "whoami").await, "200 sub=ada null");
        assert_eq!(scene.call(&tokens, "key").await, format!("200 {url}/{OURS}/v2.0#sub=ada"));
        assert!(!scene.provider.script().asked.contains_key("prompt"));
    }
}

#[tokio::test]
async fn at_github_verified_addresses_and_active_members_enter() {
    let github = SignIn::github(ID, SECRET).allow_domain("example.com").allow_organization("acme");
    let mut scene = Scene::with(|provider| github.provider_url(&provider.url)).await;
    let provider = scene.provider.clone();
    provider.script().user = json!({ "id": 7, "login": "ada", "email": "shown@example.com" });
    provider.script().tokens =
        json!({ "id_token": null, "refresh_token": null, "expires_in": null });
    let answer = |path, status, body| drop(provider.script().answers.insert(path, (status, body)));
    let (emails, membership) = ("/api/v3/user/emails", "/api/v3/user/memberships/orgs/acme");
    for (is_verified, status, state, enters) in [
        (false, 404, "", false),
        (false, 403, "", false),
        (false, 200, "pending", false),
        (true, 404, "", true),
        (false, 200, "active", true),
    ] {
        let home = json!({ "email": "ada@home.example", "verified": true, "primary": true });
        answer(emails, 200, json!([{ "email": "ada@example.com", "verified": is_verified }, home]));
        answer(membership, status, json!({ "state": state }));
        assert_eq!(scene.is_let_in().await, enters, "{is_verified} {status} {state}");
    }
    assert_eq!(provider.script().asked["scope"], "user:email read:org");
    let tokens = scene.sign_in().await;
    assert_eq!(scene.call(&tokens, "whoami").await, r#"200 sub=7 "ada@home.example""#);

    skip(48 * HOUR).await;
    let tokens = granted(scene.refresh(&tokens).await);
    answer(membership, 403, json!({ "message": "API rate limit exceeded" }));
    assert_eq!(error(scene.refresh(&tokens).await), "503 temporarily_unavailable");
    answer(membership, 404, json!({}));
    assert_eq!(error(scene.refresh(&tokens).await), "400 invalid_grant");

    answer(membership, 200, json!({ "state": "active" }));
    answer("/login/oauth/access_token", 200, json!({ "error": "bad_verification_code" }));
    assert!(!scene.is_let_in().await);
}

#[tokio::test]
async fn explicit_endpoints_need_no_discovery() {
    let mut scene = Scene::with(|Provider { url, .. }| {
        let endpoints = Endpoints::new(format!("{url}/authorize"), format!("{url}/token"));
        let endpoints = endpoints.user_info(format!("{url}/user")).subject_claim("id");
        SignIn::endpoints(endpoints, ID, SECRET)
            .allow_anyone()
            .provider_parameter("audience", "api")
    })
    .await;
    scene.provider.script().answers.insert("openid-configuration", (500, json!({})));
    assert!(!scene.is_let_in().await, "the user has no `id`");
    scene.provider.script().user["id"] = "a#b".into();
    let tokens = scene.sign_in().await;
    assert_eq!(scene.call(&tokens, "key").await, format!("200 {}#sub=a%23b", scene.provider.url));
    assert_eq!(scene.provider.script().asked["audience"], "api");
}

#[tokio::test]
async fn discovery_must_name_the_issuer_and_is_tried_again() {
    let mut scene = Scene::usual().await;
    scene.provider.script().metadata = json!({ "issuer": "https://other.example" });
    assert_eq!(scene.authorize(json!({})).await.status, 503);
    scene.provider.script().metadata =
        json!({ "authorization_response_iss_parameter_supported": true });
    skip(2).await;
    assert!(!scene.is_let_in().await, "the response lacks the `iss` that it promises");
    scene.provider.script().answers.insert("openid-configuration", (500, json!({})));
    skip(2 * HOUR).await;
    let callback = scene.up_to_callback(json!({})).await + "&iss=" + &scene.provider.url;
    assert!(query(&location(&scene.open(&callback).await)).contains_key("code"));
}
