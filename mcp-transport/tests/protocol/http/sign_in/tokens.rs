//! Codes, refreshes and revocation.

use mcp_transport::http::{Credentials, Rejection, Verifier};

use super::*;

const INVALID: &str = "400 invalid_grant";

#[tokio::test]
async fn a_code_needs_its_client_and_verifier_and_works_once() {
    let mut scene = Scene::usual().await;
    let other = scene.as_client(json!({})).await;
    let code = scene.code().await;
    for (changes, refusal) in [
        (json!({ "code_verifier": VERIFIER.to_uppercase() }), INVALID),
        (json!({ "code_verifier": challenge_of(VERIFIER) }), INVALID),
        (json!({ "code_verifier": null }), INVALID),
        (json!({ "code": "made-up" }), INVALID),
        (json!({ "redirect_uri": "https://client.example/other" }), INVALID),
        (json!({ "client_id": other.client_id }), INVALID),
        (json!({ "client_id": "made-up" }), "401 invalid_client"),
        (json!({ "client_id": null }), "401 invalid_client"),
        (json!({ "resource": "https://other.example/mcp" }), "400 invalid_target"),
        (json!({ "grant_type": "password" }), "400 unsupported_grant_type"),
        (json!({ "grant_type": "refresh_token", "refresh_token": code }), INVALID),
    ] {
        assert_eq!(error(scene.redeem(&code, changes.clone()).await), refusal, "{changes}");
    }
    let tokens = granted(scene.redeem(&code, json!({})).await);
    assert_eq!(error(scene.redeem(&code, json!({})).await), INVALID);
    assert_eq!(scene.status(&tokens).await, 401, "the second use ends what the first one got");

    let late = scene.code().await;
    skip(121).await;
    assert_eq!(error(scene.redeem(&late, json!({})).await), INVALID);
}

#[tokio::test]
async fn a_confidential_client_needs_its_secret() {
    let mut scene = Scene::usual().await;
    let (_, client) =
        scene.register(json!({ "token_endpoint_auth_method": "client_secret_post" })).await;
    scene.client_id = client["client_id"].as_str().unwrap().to_owned();
    let (code, secret) = (scene.code().await, client["client_secret"].as_str().unwrap());
    for wrong in [json!(null), json!("wrong")] {
        let outcome = scene.redeem(&code, json!({ "client_secret": wrong })).await;
        assert_eq!(error(outcome), "401 invalid_client");
    }
    let tokens = granted(scene.redeem(&code, json!({ "client_secret": secret })).await);
    let form = json!({ "grant_type": "refresh_token", "refresh_token": tokens["refresh_token"] });
    let basic = BASE64_STANDARD.encode(format!("{}:{secret}", scene.client_id));
    granted(
        json_of(scene.post("token", &form).header("authorization", format!("Basic {basic}"))).await,
    );
}

#[tokio::test]
async fn only_this_servers_live_access_tokens_pass() {
    let (provider, store) = (Provider::start().await, memory());
    let sign_in = provider.sign_in().allow_anyone().store(store);
    let mut scene = Scene::serving(sign_in.clone().at(PUBLIC), &provider).await;
    let (tokens, code) = (scene.sign_in().await, scene.code().await);
    for token in
        [&tokens["refresh_token"], &json!(code), &json!(scene.client_id), &json!("upstream-1")]
    {
        assert_eq!(scene.status(&json!({ "access_token": token })).await, 401, "{token}");
    }
    let neighbour = scene.moved_to(Config::new().auth(sign_in.at("https://other.example"))).await;
    assert_eq!(neighbour.status(&tokens).await, 401, "it has the same store and key");
    assert_eq!(scene.status(&tokens).await, 200);
    skip(HOUR).await;
    assert_eq!(scene.status(&tokens).await, 401);
    let tokens = granted(scene.refresh(&tokens).await);
    assert_eq!(scene.status(&tokens).await, 200);
    skip(30 * 24 * HOUR).await;
    assert_eq!(error(scene.refresh(&tokens).await), INVALID);
}

#[tokio::test]
async fn a_refresh_token_that_is_used_again_ends_its_family() {
    let mut scene = Scene::usual().await;
    let (first, unrelated) = (scene.sign_in().await, scene.sign_in().await);
    let other = scene.as_client(json!({})).await;
    assert_eq!(error(other.refresh(&first).await), INVALID);
    let second = granted(scene.refresh(&first).await);
    let third = granted(scene.refresh(&second).await);
    assert_eq!((scene.status(&second).await, scene.status(&third).await), (200, 200));

    assert_eq!(error(scene.refresh(&first).await), INVALID);
    assert_eq!(scene.status(&third).await, 401);
    assert_eq!(error(scene.refresh(&third).await), INVALID);
    assert_eq!(scene.status(&unrelated).await, 200);
}

#[tokio::test]
async fn of_two_refreshes_that_overlap_one_succeeds_and_the_sign_in_goes_on() {
    let mut scene = Scene::usual().await;
    let tokens = scene.sign_in().await;
    scene.provider.is_stalled.send_replace(true);
    let release = async {
        scene.provider.refreshes.subscribe().wait_for(|count| *count > 0).await.unwrap();
        for _ in 0..10 {
            assert_eq!(scene.status(&tokens).await, 200);
        }
        scene.provider.is_stalled.send_replace(false);
    };
    let (one, two, ()) = tokio::join!(scene.refresh(&tokens), scene.refresh(&tokens), release);
    let (first, second) = if one.0 == 200 { (one, two) } else { (two, one) };
    assert_eq!(error(second), "503 temporarily_unavailable");
    granted(scene.refresh(&granted(first)).await);
}

#[tokio::test]
async fn a_provider_that_denies_the_servers_secret_signs_nobody_out() {
    let mut scene = Scene::usual().await;
    let tokens = scene.sign_in().await;
    scene.provider.script().answers.insert("token", (401, json!({ "error": "access_denied" })));
    assert_eq!(error(scene.refresh(&tokens).await), "503 temporarily_unavailable");
    scene.provider.script().answers.clear();
    granted(scene.refresh(&tokens).await);
}

#[tokio::test]
async fn no_other_verifier_sees_the_servers_own_token() {
    struct Anybody;
    #[mcp_core::async_trait]
    impl Verifier for Anybody {
        async fn verify(&self, _: &Credentials) -> Result<Caller, Rejection> {
            Ok(Caller::new("anybody"))
        }
    }
    let provider = Provider::start().await;
    let auth = provider.sign_in().allow_anyone().store(memory()).at(PUBLIC).verifier(Anybody);
    let mut scene = Scene::serving(auth, &provider).await;
    let tokens = scene.sign_in().await;
    scene.revoke(&tokens["refresh_token"]).await;
    assert_eq!(scene.status(&tokens).await, 401);
    assert_eq!(scene.call(&json!({ "access_token": "foreign" }), "key").await, "200 anybody");
}

#[tokio::test]
async fn a_revocation_holds_from_the_next_request() {
    let mut scene = Scene::usual().await;
    let tokens = scene.sign_in().await;
    assert_eq!(scene.as_client(json!({})).await.revoke(&tokens["refresh_token"]).await, 400);
    assert_eq!(scene.revoke(&json!("made-up")).await, 200);
    assert_eq!(scene.status(&tokens).await, 200);

    assert_eq!(scene.revoke(&tokens["access_token"]).await, 200);
    assert_eq!(scene.status(&tokens).await, 401);
    let tokens = granted(scene.refresh(&tokens).await);
    for _ in 0..2 {
        assert_eq!(scene.revoke(&tokens["refresh_token"]).await, 200);
    }
    assert_eq!(scene.status(&tokens).await, 401);
    assert_eq!(error(scene.refresh(&tokens).await), INVALID);
}

#[tokio::test]
async fn a_removed_user_goes_at_the_next_refresh() {
    let removals: [fn(&Provider); 4] = [
        |it| it.script().user["email"] = "ada@elsewhere.example".into(),
        |it| it.script().user["email_verified"] = false.into(),
        |it| it.script().user["sub"] = "eve".into(),
        |it| drop(it.script().answers.insert("token", (400, json!({ "error": "invalid_grant" })))),
    ];
    for remove in removals {
        let mut scene = Scene::usual().await;
        let tokens = scene.sign_in().await;
        remove(&scene.provider);
        assert_eq!(error(scene.refresh(&tokens).await), INVALID);
        assert_eq!(scene.status(&tokens).await, 401);
    }
}

#[tokio::test]
async fn a_function_decides_at_each_refresh_and_its_failure_is_an_outage() {
    let mut scene = Scene::with(|provider| {
        provider.sign_in().allow_if(async |user| Ok(user.claims()["ok"].as_bool().ok_or("down")?))
    })
    .await;
    scene.provider.script().user["ok"] = true.into();
    let tokens = scene.sign_in().await;
    for (ok, outcome) in [(json!(null), "503 temporarily_unavailable"), (json!(false), INVALID)] {
        assert_eq!(scene.status(&tokens).await, 200);
        scene.provider.script().user["ok"] = ok;
        assert_eq!(error(scene.refresh(&tokens).await), outcome);
    }
    assert!(!scene.is_let_in().await);
}

#[tokio::test]
async fn an_outage_of_the_provider_signs_nobody_out() {
    let mut scene = Scene::usual().await;
    let mut tokens = scene.sign_in().await;
    for (path, answer) in [
        ("token", (502, json!({}))),
        ("token", (429, json!({ "error": "invalid_grant" }))),
        ("token", (403, json!("a firewall's page"))),
        ("token", (401, json!({ "error": "invalid_client" }))),
        // The provider has already rotated its refresh token by then.
        ("user", (500, json!({}))),
    ] {
        scene.provider.script().answers.insert(path, answer);
        assert_eq!(error(scene.refresh(&tokens).await), "503 temporarily_unavailable");
        assert_eq!(scene.status(&tokens).await, 200);
        scene.provider.script().answers.clear();
        tokens = granted(scene.refresh(&tokens).await);
    }
    let callback = scene.up_to_callback(json!({})).await;
    scene.provider.script().answers.insert("token", (503, json!({})));
    assert_eq!(scene.open(&callback).await.status, 503);
    scene.provider.script().answers.clear();
    assert!(query(&location(&scene.open(&callback).await)).contains_key("code"));
}

#[tokio::test]
async fn a_handler_gets_a_fresh_provider_token_or_the_sign_in_ends() {
    let mut scene = Scene::usual().await;
    let tokens = scene.sign_in().await;
    skip(590).await;
    scene.provider.script().answers.insert("token", (503, json!({})));
    assert!(scene.call(&tokens, "upstream").await.contains("Try again later"));
    scene.provider.script().answers.clear();
    for _ in 0..2 {
        assert_eq!(scene.call(&tokens, "upstream").await, "200 upstream-2");
    }
    skip(590).await;
    scene.provider.script().answers.insert("token", (400, json!({ "error": "invalid_grant" })));
    assert!(scene.call(&tokens, "upstream").await.contains("Sign in again"));
    assert_eq!(scene.status(&tokens).await, 401);
}

#[tokio::test]
async fn a_sign_in_that_the_provider_cannot_confirm_lasts_a_day() {
    let mut scene = Scene::usual().await;
    scene.provider.script().tokens = json!({ "refresh_token": null });
    let tokens = scene.sign_in().await;
    skip(23 * HOUR).await;
    let tokens = granted(scene.refresh(&tokens).await);
    skip(HOUR).await;
    assert_eq!(error(scene.refresh(&tokens).await), INVALID);
}

#[tokio::test]
async fn a_user_with_too_many_sign_ins_loses_only_their_own_oldest() {
    let mut scene = Scene::usual().await;
    let adas = scene.sign_in().await;
    scene.provider.script().user["sub"] = "eve".into();
    let (oldest, next) = (scene.sign_in().await, scene.sign_in().await);
    for _ in 0..99 {
        scene.code().await;
    }
    let statuses =
        [scene.status(&adas).await, scene.status(&oldest).await, scene.status(&next).await];
    assert_eq!(statuses, [200, 401, 200]);
}
