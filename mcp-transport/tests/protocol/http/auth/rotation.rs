//! Fetching an issuer's keys.

use std::sync::Arc;

use mcp_transport::http::Jwt;
use tokio::{task::JoinSet, time::Instant};

use super::{issuer::*, *};

const METADATA: &str = "/.well-known/oauth-authorization-server";

async fn start(key: &Key) -> (Arc<Issuer>, Site) {
    let issuer = Issuer::start(METADATA, vec![key.jwk("one")]).await;
    let site = guarded(Auth::new().jwt(Jwt::new(&issuer.origin, AUDIENCE)));
    (issuer, site)
}

async fn status(site: &Site, token: &str) -> u16 {
    site.bearer(token).post(&hi()).await.status
}

#[tokio::test]
async fn the_keys_are_found_through_each_kind_of_metadata() {
    let key = Key::ed25519();
    for (tenant, path) in [
        ("", METADATA),
        ("/", "/.well-known/openid-configuration"),
        ("/acme", "/.well-known/oauth-authorization-server/acme"),
        ("/acme", "/.well-known/openid-configuration/acme"),
        ("/acme", "/acme/.well-known/openid-configuration"),
    ] {
        let issuer = Issuer::start(path, vec![key.jwk("one")]).await;
        let name = format!("{}{tenant}", issuer.origin);
        issuer.metadata.lock().unwrap()["issuer"] = name.clone().into();
        let site = guarded(Auth::new().jwt(Jwt::new(name, AUDIENCE)));
        assert_eq!(status(&site, &issuer.token(&key, "one")).await, 200, "{path}");
    }
    let issuer = Issuer::start("/elsewhere", vec![key.jwk("one")]).await;
    let jwt = Jwt::new(&issuer.origin, AUDIENCE).keys_url(format!("{}/keys", issuer.origin));
    assert_eq!(status(&guarded(Auth::new().jwt(jwt)), &issuer.token(&key, "one")).await, 200);
}

#[tokio::test]
async fn metadata_that_names_another_issuer_is_not_followed() {
    let key = Key::ed25519();
    let (issuer, site) = start(&key).await;
    let token = issuer.token(&key, "one");
    issuer.metadata.lock().unwrap()["issuer"] = ISSUER.into();
    assert_eq!((status(&site, &token).await, issuer.fetches()), (503, 0));
}

#[tokio::test]
async fn requests_share_one_fetch_and_a_token_that_cannot_pass_causes_none() {
    let key = Key::ed25519();
    let (issuer, site) = start(&key).await;
    let expired =
        key.sign(header("EdDSA", "one"), &claims(json!({ "iss": issuer.origin, "exp": 1 })));
    assert_eq!((status(&site, &expired).await, issuer.fetches()), (401, 0));
    let calls = (0..20).map(|_| site.bearer(&issuer.token(&key, "one")).post(&hi()).summary());
    assert_eq!(JoinSet::from_iter(calls).join_all().await, ["200 hi"; 20]);
    assert_eq!((status(&site, &issuer.token(&key, "one")).await, issuer.fetches()), (200, 1));
}

#[tokio::test]
async fn a_new_key_passes_at_once_and_a_withdrawn_one_not_for_long() {
    let (old, new) = (Key::ed25519(), Key::ed25519());
    let (issuer, site) = start(&old).await;
    let tokens = [issuer.token(&old, "one"), issuer.token(&new, "two")];
    assert_eq!(status(&site, &tokens[0]).await, 200);
    issuer.publish(Some(vec![old.jwk("one"), new.jwk("two")]));
    assert_eq!([status(&site, &tokens[1]).await, status(&site, &tokens[0]).await], [200, 200]);
    issuer.publish(Some(vec![new.jwk("two")]));
    skip(301).await;
    assert_eq!([status(&site, &tokens[0]).await, status(&site, &tokens[1]).await], [401, 200]);
}

#[tokio::test]
async fn unknown_key_ids_cause_one_fetch_in_ten_seconds() {
    let (key, new) = (Key::ed25519(), Key::ed25519());
    let (issuer, site) = start(&key).await;
    assert_eq!(status(&site, &issuer.token(&key, "one")).await, 200);
    let started = Instant::now();
    for id in 0..100 {
        assert_eq!(status(&site, &issuer.token(&key, &id.to_string())).await, 401);
    }
    let most = 2 + started.elapsed().as_secs() as usize / 10;
    assert!((2..=most).contains(&issuer.fetches()), "{}", issuer.fetches());
    issuer.publish(Some(vec![new.jwk("two")]));
    skip(10).await;
    assert_eq!(status(&site, &issuer.token(&new, "two")).await, 200);
}

#[tokio::test]
async fn while_the_issuer_is_down_its_keys_last_an_hour() {
    let key = Key::ed25519();
    let (issuer, site) = start(&key).await;
    let token = issuer.token(&key, "one");
    assert_eq!(status(&site, &token).await, 200);
    issuer.publish(None);
    skip(1800).await;
    assert_eq!(status(&site, &token).await, 200);
    assert_eq!(status(&site, &issuer.token(&key, "unknown")).await, 503);

    skip(1800).await;
    let (started, before) = (Instant::now(), issuer.fetches());
    for _ in 0..100 {
        assert_eq!(status(&site, &token).await, 503);
    }
    assert!(issuer.fetches() - before <= 1 + started.elapsed().as_secs() as usize);
    issuer.publish(Some(vec![key.jwk("one")]));
    skip(1).await;
    assert_eq!(status(&site, &token).await, 200);
}
