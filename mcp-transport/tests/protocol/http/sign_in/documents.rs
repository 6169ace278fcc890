//! Clients whose id is the URL of their metadata document. The mock provider serves that too.

use mcp_transport::connect::Reach;
use tokio::net::TcpListener;

use super::*;

#[tokio::test]
async fn a_document_must_fit_its_url_and_is_cached() {
    let mut scene = Scene::with(|it| it.sign_in().allow_anyone().reach(Reach::Loopback)).await;
    let provider = scene.provider.clone();
    scene.client_id = format!("{}/client.json", provider.url);
    let document = json!({ "client_id": scene.client_id, "client_name": "Editor", "redirect_uris": [REDIRECT] });
    let publish = |status, changes| {
        provider
            .script()
            .answers
            .insert("client.json", (status, changed(document.clone(), &changes)));
    };
    for (status, changes) in [
        (404, json!({})),
        (302, json!({})),
        (200, json!({ "client_id": "https://other.example/client.json" })),
        (200, json!({ "client_name": null })),
        (200, json!({ "client_secret": "x" })),
        (200, json!({ "token_endpoint_auth_method": "private_key_jwt" })),
        (200, json!({ "padding": "x".repeat(20_000) })),
        (200, json!({ "redirect_uris": ["https://other.example/back"] })),
    ] {
        publish(status, changes.clone());
        assert_eq!(scene.authorize(json!({})).await.status, 400, "{changes}");
    }
    publish(200, json!({ "redirect_uris": [REDIRECT, "javascript://x"] }));
    skip(301).await;
    assert_eq!(scene.authorize(json!({ "redirect_uri": "javascript://x" })).await.status, 400);
    publish(404, json!({}));
    let page = scene.authorize(json!({})).await.text().await;
    assert!(page.contains("Its name comes from <b>127.0.0.1:"), "{page}");
    let tokens = scene.sign_in().await;
    assert_eq!(scene.call(&granted(scene.refresh(&tokens).await), "whoami").await, ADA);
}

#[tokio::test]
async fn a_public_server_fetches_no_document_from_its_own_machine() {
    let mut scene = Scene::usual().await;
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = listener.local_addr().unwrap().port();
    for start in ["https://127.0.0.1", "https://localhost", "https://0x7f.1", "http://127.0.0.1"] {
        let request = json!({ "client_id": format!("{start}:{port}/client.json") });
        assert_eq!(scene.authorize(request).await.status, 400, "{start}");
    }
    let connection = listener.into_std().unwrap().accept();
    assert_eq!(connection.unwrap_err().kind(), std::io::ErrorKind::WouldBlock);
}

#[tokio::test]
async fn slow_documents_of_strangers_do_not_hold_up_a_client_that_has_users() {
    let (provider, store) = (Provider::start().await, memory());
    let auth =
        || provider.sign_in().allow_anyone().reach(Reach::Loopback).store(store.clone()).at(PUBLIC);
    let mut scene = Scene::serving(auth(), &provider).await;
    scene.client_id = format!("{}/client.json", provider.url);
    let document = json!({ "client_id": scene.client_id, "client_name": "Editor", "redirect_uris": [REDIRECT] });
    provider.script().answers.insert("client.json", (200, document));
    scene.sign_in().await;

    let mut restarted = scene.moved_to(Config::new().auth(auth())).await;
    let silent = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (mut strangers, mut held) = (Vec::new(), Vec::new());
    for number in 0..16 {
        let mut stranger = restarted.clone();
        stranger.client_id = format!("http://{}/{number}", silent.local_addr().unwrap());
        strangers.push(tokio::spawn(async move { stranger.authorize(json!({})).await.status }));
        held.push(silent.accept().await.unwrap());
    }
    assert_eq!(restarted.authorize(json!({})).await.status, 200);
    assert!(strangers.iter().all(|stranger| !stranger.is_finished()));
}
