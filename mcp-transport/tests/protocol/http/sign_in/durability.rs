//! Restarts, replicas, and a store that fails.

use std::{io, sync::Mutex};

use mcp_core::{
    async_trait,
    backend::{Backend, Store},
};

use super::*;

/// A store that keeps what is written, and fails when it is told to.
#[derive(Clone)]
struct Watched(MemoryStore, Arc<Mutex<Plan>>);

#[derive(Default)]
struct Plan {
    written: Vec<u8>,
    writes: usize,
    is_down: bool,
    /// The number of the write that fails, and whether it takes effect all the same.
    failure: Option<(usize, bool)>,
}

#[async_trait]
impl Store for Watched {
    async fn get(&self, name: &str) -> io::Result<Option<Vec<u8>>> {
        if self.1.lock().unwrap().is_down {
            return Err(io::Error::other("down"));
        }
        self.0.get(name).await
    }

    async fn compare_and_set(
        &self,
        name: &str,
        old: Option<&[u8]>,
        new: &[u8],
        life: Duration,
    ) -> io::Result<bool> {
        let failure = {
            let mut plan = self.1.lock().unwrap();
            plan.writes += 1;
            plan.written.extend([name.as_bytes(), new].concat());
            plan.failure.filter(|(number, _)| *number == plan.writes)
        };
        let takes_effect = failure.is_none_or(|(_, takes_effect)| takes_effect);
        let is_written = takes_effect && self.0.compare_and_set(name, old, new, life).await?;
        failure.map_or(Ok(is_written), |_| Err(io::Error::other("the connection broke")))
    }
}

async fn watched() -> (Scene, Arc<Mutex<Plan>>) {
    let (provider, store) = (Provider::start().await, Watched(memory(), Arc::default()));
    let auth = provider.sign_in().allow_domain("example.com").store(store.clone()).at(PUBLIC);
    (Scene::serving(auth, &provider).await, store.1)
}

#[tokio::test]
async fn strangers_store_nothing_and_records_show_nothing() {
    let (mut scene, plan) = watched().await;
    let callback = scene.up_to_callback(json!({})).await;
    let mut stranger = scene.clone();
    scene.provider.script().user["email"] = "eve@evil.example".into();
    for _ in 0..30 {
        stranger = stranger.as_client(json!({})).await;
        stranger.cookies.clear();
        stranger.up_to_callback(json!({})).await;
        assert!(!stranger.is_let_in().await);
    }
    assert_eq!(plan.lock().unwrap().writes, 0);

    scene.provider.script().user["email"] = "ada@example.com".into();
    let code = query(&location(&scene.open(&callback).await)).remove("code").unwrap();
    let tokens = granted(scene.redeem(&code, json!({})).await);
    let written = String::from_utf8_lossy(&plan.lock().unwrap().written).into_owned();
    let own = ["access_token", "refresh_token"].map(|name| tokens[name].as_str().unwrap());
    assert!(written.contains("sign-in:"));
    for secret in ["upstream", "ada@", &code].into_iter().chain(own) {
        assert!(!written.contains(secret), "{secret}");
    }
}

#[tokio::test]
async fn a_failing_store_loses_no_sign_in() {
    let (mut scene, plan) = watched().await;
    let mut tokens = scene.sign_in().await;
    plan.lock().unwrap().is_down = true;
    assert_eq!((scene.status(&tokens).await, scene.refresh(&tokens).await.0), (503, 503));
    assert_eq!(scene.revoke(&tokens["refresh_token"]).await, 503);
    plan.lock().unwrap().is_down = false;

    // A refresh writes its lease, the provider's tokens and its own tokens.
    for (write, takes_effect, status) in [
        (1, false, 503),
        (1, true, 200),
        (2, false, 200),
        (2, true, 200),
        (3, false, 503),
        (3, true, 200),
    ] {
        let before = plan.lock().unwrap().writes;
        plan.lock().unwrap().failure = Some((before + write, takes_effect));
        let outcome = scene.refresh(&tokens).await;
        assert_eq!(outcome.0, status, "{write} {takes_effect}");
        tokens = granted(if status == 200 { outcome } else { scene.refresh(&tokens).await });
    }
    assert_eq!(scene.call(&tokens, "whoami").await, ADA);
}

#[tokio::test]
async fn a_restart_keeps_users_and_revives_nothing() {
    let (provider, folder) = (Provider::start().await, tempfile::tempdir().unwrap());
    let sign_in = SignIn::openid(&provider.url, ID, SECRET).folder(folder.path().join("new"));
    let auth = |domain| sign_in.clone().allow_domain(domain).at(PUBLIC);
    let mut scene = Scene::serving(auth("example.com"), &provider).await;
    let (kept, revoked, spent) =
        (scene.sign_in().await, scene.sign_in().await, scene.sign_in().await);
    scene.revoke(&revoked["refresh_token"]).await;
    granted(scene.refresh(&spent).await);
    let code = scene.code().await;
    granted(scene.redeem(&code, json!({})).await);
    let unfinished = scene.up_to_callback(json!({})).await;
    scene.site.stop().await;

    let mut scene = scene.moved_to(Config::new().auth(auth("example.com"))).await;
    assert_eq!(scene.call(&kept, "upstream").await, "200 upstream-1");
    let kept = granted(scene.refresh(&kept).await);
    assert!(query(&location(&scene.open(&unfinished).await)).contains_key("code"));
    assert_eq!(scene.status(&revoked).await, 401);
    for outcome in [
        scene.refresh(&revoked).await,
        scene.refresh(&spent).await,
        scene.redeem(&code, json!({})).await,
    ] {
        assert_eq!(error(outcome), "400 invalid_grant");
    }
    let stricter = scene.moved_to(Config::new().auth(auth("other.example"))).await;
    assert_eq!(stricter.status(&kept).await, 401);

    #[cfg(unix)]
    {
        use std::{fs, os::unix::fs::PermissionsExt};
        for entry in fs::read_dir(folder.path().join("new")).unwrap().map(Result::unwrap) {
            assert_eq!(entry.metadata().unwrap().permissions().mode() & 0o077, 0, "{entry:?}");
        }
        fs::set_permissions(
            folder.path().join("new/sign-in.key"),
            PermissionsExt::from_mode(0o644),
        )
        .unwrap();
        let error = Endpoint::new(server(), Config::new().auth(auth("example.com"))).unwrap_err();
        assert!(error.to_string().contains("chmod 600"), "{error}");
    }
}

#[tokio::test]
async fn a_new_key_keeps_users_and_a_new_provider_does_not() {
    let (provider, store) = (Provider::start().await, memory());
    let config = |provider: &Provider, keys: &str| {
        provider.sign_in().allow_anyone().store(store.clone()).sealing_keys(keys).at(PUBLIC)
    };
    let mut scene = Scene::serving(config(&provider, KEY), &provider).await;
    let tokens = scene.sign_in().await;
    let other = Provider::start().await;
    let moved = scene.moved_to(Config::new().auth(config(&other, KEY))).await;
    assert_eq!(error(moved.refresh(&tokens).await), "400 invalid_grant");
    assert_eq!(*other.refreshes.borrow(), 0);

    let both = format!("{},{KEY}", "f".repeat(64));
    let rotated = scene.moved_to(Config::new().auth(config(&provider, &both))).await;
    assert_eq!(rotated.status(&granted(rotated.refresh(&tokens).await)).await, 200);

    // Without the old key the user is signed out, and can sign in again.
    let replaced = scene.moved_to(Config::new().auth(config(&provider, &"e".repeat(64)))).await;
    assert_eq!(replaced.status(&tokens).await, 401);
    assert!(replaced.as_client(json!({})).await.is_let_in().await);
}

/// Each step goes to the other replica than the one before it.
async fn any_replica_takes_any_step(configure: impl AsyncFn(SignIn) -> Config) {
    let provider = Provider::start().await;
    let config = async || configure(provider.sign_in().allow_anyone()).await;
    let mut one = Scene::at(Site::start(server(), config().await).await, &provider, "").await;
    let mut two = one.moved_to(config().await).await;
    let page = two.authorize(json!({})).await.text().await;
    one.cookies = two.cookies.clone();
    let callback = one.allow(&page).await;
    two.cookies = one.cookies.clone();
    let code = query(&location(&two.open(&callback).await)).remove("code").unwrap();
    let first = granted(one.redeem(&code, json!({})).await);
    assert_eq!(two.call(&first, "whoami").await, ADA);

    // Both need the provider's token, while the provider takes its time over the first refresh.
    skip(590).await;
    provider.is_stalled.send_replace(true);
    let release = async {
        provider.refreshes.subscribe().wait_for(|count| *count > 0).await.unwrap();
        for _ in 0..10 {
            assert_eq!((one.status(&first).await, two.status(&first).await), (200, 200));
        }
        provider.is_stalled.send_replace(false);
    };
    let (here, there, ()) =
        tokio::join!(one.call(&first, "upstream"), two.call(&first, "upstream"), release);
    assert_eq!([here, there], ["200 upstream-2"; 2]);
    assert_eq!(*provider.refreshes.borrow(), 1);

    let second = granted(one.refresh(&first).await);
    assert_eq!(error(two.refresh(&first).await), "400 invalid_grant");
    assert_eq!(one.status(&second).await, 401);

    let tokens = one.sign_in().await;
    assert_eq!(one.status(&tokens).await, 200);
    two.revoke(&tokens["refresh_token"]).await;
    assert_eq!(one.status(&tokens).await, 401);
}

#[tokio::test]
async fn two_replicas_share_a_backend() {
    let shared = memory();
    any_replica_takes_any_step(async |sign_in: SignIn| {
        let backend = Backend::connect(TokioRuntime::current(), shared.clone(), shared.clone());
        Config::new().auth(sign_in.at(PUBLIC)).backend(backend.await.unwrap())
    })
    .await;
}

#[tokio::test]
async fn two_replicas_share_a_folder() {
    let folder = tempfile::tempdir().unwrap();
    any_replica_takes_any_step(async |it: SignIn| {
        Config::new().auth(it.folder(folder.path()).at(PUBLIC))
    })
    .await;
}

#[cfg(all(unix, feature = "redis"))]
#[tokio::test]
#[ignore = "needs `valkey-server` on PATH"]
async fn two_replicas_share_valkey() {
    let valkey = crate::live::backends::Valkey::start().await;
    any_replica_takes_any_step(async |sign_in: SignIn| {
        Config::new().auth(sign_in.at(PUBLIC)).backend(valkey.handle().connect().await.unwrap())
    })
    .await;
}
