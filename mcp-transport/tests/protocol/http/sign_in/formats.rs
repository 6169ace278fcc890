//! What version 1 has stored and handed out still works. The samples expire in about 2096.

use mcp_transport::{http::Endpoints, sqlite::Sqlite};

use super::*;

const ISSUER: &str = "https://login.example";

async fn scene_on(database: &std::path::Path) -> Scene {
    let provider = Provider::start().await;
    provider.script().id_token = json!({ "iss": ISSUER });
    let url = |path| format!("{}/{path}", provider.url);
    let endpoints = Endpoints::new(url("authorize"), url("token")).user_info(url("user"));
    let sign_in = SignIn::endpoints(endpoints.id_tokens(ISSUER, url("keys")), ID, SECRET);
    let sign_in = sign_in.allow_domain("example.com").grant("admin").sealing_keys(KEY);
    Scene::serving(sign_in.store(Sqlite::open(database).unwrap()).at(PUBLIC), &provider).await
}

#[tokio::test]
async fn version_1_opens() {
    let sample: Value = serde_json::from_str(include_str!("sign-in-v1.json")).unwrap();
    let text = |name: &str| sample[name].as_str().unwrap();
    let folder = tempfile::tempdir().unwrap();
    let database = folder.path().join("sign-in.sqlite");
    std::fs::write(&database, include_bytes!("sign-in-v1.sqlite")).unwrap();
    let mut scene = scene_on(&database).await;
    scene.client_id = text("client_id").to_owned();
    scene.cookies = serde_json::from_value(sample["cookies"].clone()).unwrap();

    let tokens = &sample["tokens"];
    assert_eq!(scene.call(tokens, "key").await, format!("200 {ISSUER}#sub=ada"));
    assert_eq!(scene.call(tokens, "erase").await, "200 erased");
    assert_eq!(scene.call(tokens, "upstream").await, "200 upstream-1");
    scene.provider.script().answers.insert("token", (200, json!({ "access_token": "upstream-9" })));
    assert_eq!(scene.call(&granted(scene.refresh(tokens).await), "whoami").await, ADA);
    scene.provider.script().answers.clear();
    assert_eq!(error(scene.refresh(&sample["revoked"]).await), "400 invalid_grant");
    granted(scene.redeem(text("code"), json!({})).await);

    let unfinished =
        scene.provider.approve(&format!("{}?{}", scene.provider.url, text("to_provider")));
    assert!(query(&location(&scene.open(&unfinished).await)).contains_key("code"));
    let form = json!({ "request": text("consent_form"), "answer": "deny" });
    assert!(location(&scene.browse(scene.post("consent", &form)).await).starts_with(REDIRECT));
}
