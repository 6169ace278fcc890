//! Keeps an issuer's keys up to date, with few requests.

use std::{sync::Arc, time::Duration};

use reqwest::Url;
use tokio::{sync::watch, time::Instant};

use super::keys::KeySet;
use crate::{
    issuer::{client, discover, document, secure_url},
    outbound::is_loopback,
};

/// How long fetched keys are used, and so how long a withdrawn key may still be accepted.
const MAX_AGE: Duration = Duration::from_secs(5 * 60);
/// How long fetched keys are used while the issuer is down.
const MAX_STALE_AGE: Duration = Duration::from_secs(60 * 60);
/// Anybody can make up a key id, so unknown ids cause only one fetch in this time.
const PAUSE_AFTER_UNKNOWN_KEY: Duration = Duration::from_secs(10);
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(1);

pub(super) enum Location {
    /// The issuer, whose metadata says where its keys are.
    Issuer(String),
    Keys(Url),
}

pub(super) struct KeyFetcher {
    location: Location,
    cache: watch::Sender<KeyCache>,
}

#[derive(Default)]
struct KeyCache {
    keys: Option<(Arc<KeySet>, Instant)>,
    is_fetching: bool,
    /// Why the last fetch failed, if it did.
    failure: Option<String>,
    paused_until: Option<Instant>,
}

impl KeyCache {
    fn younger_than(&self, age: Duration) -> Option<Arc<KeySet>> {
        let (keys, fetched) = self.keys.as_ref()?;
        (fetched.elapsed() < age).then(|| keys.clone())
    }
}

impl KeyFetcher {
    pub fn new(location: Location) -> Arc<Self> {
        Arc::new(Self { location, cache: watch::Sender::default() })
    }

    pub fn fresh(&self) -> Option<Arc<KeySet>> {
        self.cache.borrow().younger_than(MAX_AGE)
    }

    /// Fetches the keys when none are [`fresh`](Self::fresh). Falls back to stale ones on failure.
    pub async fn refresh(self: &Arc<Self>) -> Result<Arc<KeySet>, String> {
        self.start_fetch(|cache| cache.younger_than(MAX_AGE).is_none(), Duration::ZERO);
        // Once a fetch has failed, requests use the stale keys and do not wait for the next one.
        let is_ready = |cache: &KeyCache| {
            !cache.is_fetching
                || (cache.failure.is_some() && cache.younger_than(MAX_STALE_AGE).is_some())
        };
        let cache = self.wait_until(is_ready).await;
        cache.younger_than(MAX_STALE_AGE).ok_or_else(|| cache.failure.clone().unwrap_or_default())
    }

    /// Returns the newest keys, for a token whose key is not in `tried`. Fetches them if allowed.
    pub async fn newer_than(self: &Arc<Self>, tried: &Arc<KeySet>) -> Result<Arc<KeySet>, String> {
        let is_newest = |cache: &KeyCache| {
            cache.keys.as_ref().is_some_and(|(keys, _)| Arc::ptr_eq(keys, tried))
        };
        self.start_fetch(is_newest, PAUSE_AFTER_UNKNOWN_KEY);
        let cache = self.wait_until(|cache| !cache.is_fetching).await;
        match (&cache.failure, &cache.keys) {
            (None, Some((keys, _))) => Ok(keys.clone()),
            (failure, _) => Err(failure.clone().unwrap_or_default()),
        }
    }

    async fn wait_until(&self, is_ready: impl Fn(&KeyCache) -> bool) -> watch::Ref<'_, KeyCache> {
        let _has_a_sender = self.cache.subscribe().wait_for(is_ready).await.is_ok();
        self.cache.borrow()
    }

    /// Starts a fetch if one is needed, unless one is running or fetching is paused.
    fn start_fetch(self: &Arc<Self>, is_needed: impl Fn(&KeyCache) -> bool, pause: Duration) {
        let starts = self.cache.send_if_modified(|cache| {
            let is_paused = cache.paused_until.is_some_and(|end| Instant::now() < end);
            let starts = !cache.is_fetching && !is_paused && is_needed(cache);
            cache.is_fetching |= starts;
            starts
        });
        if !starts {
            return;
        }
        // The fetch is a separate task, so that a client cannot abort it by disconnecting.
        let mut fetch = Fetch { fetcher: self.clone(), pause, outcome: None };
        tokio::spawn(async move { fetch.run().await });
    }
}

/// A running fetch. It publishes its outcome on drop, so waiters wake even if its runtime stops.
struct Fetch {
    fetcher: Arc<KeyFetcher>,
    pause: Duration,
    outcome: Option<Result<KeySet, String>>,
}

impl Fetch {
    async fn run(&mut self) {
        let outcome = self.fetcher.location.fetch().await;
        if let Err(error) = &outcome {
            tracing::warn!(error, "cannot fetch the keys for JWTs");
        }
        self.outcome = Some(outcome);
    }
}

impl Drop for Fetch {
    fn drop(&mut self) {
        let outcome =
            self.outcome.take().unwrap_or_else(|| Err("the fetch was cut off".to_owned()));
        let pause = if outcome.is_ok() { self.pause } else { self.pause.max(PAUSE_AFTER_FAILURE) };
        self.fetcher.cache.send_modify(|cache| {
            let now = Instant::now();
            cache.is_fetching = false;
            cache.paused_until = Some(now + pause);
            cache.failure = outcome.map(|keys| cache.keys = Some((Arc::new(keys), now))).err();
        });
    }
}

impl Location {
    async fn fetch(&self) -> Result<KeySet, String> {
        let url = match self {
            Self::Keys(url) => url.clone(),
            Self::Issuer(issuer) => {
                let issuer_url = secure_url(issuer)?;
                let metadata = discover(&client(&issuer_url)?, issuer, "jwks_uri").await;
                let metadata = metadata.map_err(|miss| miss.to_string())?;
                let url = secure_url(metadata["jwks_uri"].as_str().unwrap_or_default())?;
                if is_loopback(&url) && !is_loopback(&issuer_url) {
                    return Err(format!("the issuer {issuer:?} has its `jwks_uri` on loopback"));
                }
                url
            }
        };
        KeySet::read(&document(&client(&url)?, &url).await.map_err(|miss| miss.to_string())?)
    }
}
