//! Keeps an issuer's keys up to date, with few requests.

use std::{sync::Arc, time::Duration};

use reqwest::Url;
use tokio::{sync::watch, time::Instant};

use super::keys::KeySet;
use crate::{
    issuer::{client, discover, document, secure_url},
    outbound::is_loopback,
};

/// How long a key that the issuer has withdrawn may still pass.
const FRESH: Duration = Duration::from_secs(5 * 60);
/// The same while the issuer is down.
const USABLE: Duration = Duration::from_secs(60 * 60);
/// Anybody can make up a key id, so these cause only one fetch in this time.
const PAUSE_AFTER_UNKNOWN_KEY: Duration = Duration::from_secs(10);
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(1);

pub(super) enum Location {
    /// The issuer, whose metadata says where its keys are.
    Issuer(String),
    Keys(Url),
}

pub(super) struct Rotation {
    location: Location,
    state: watch::Sender<State>,
}

#[derive(Default)]
struct State {
    keys: Option<(Arc<KeySet>, Instant)>,
    is_fetching: bool,
    /// Why the last fetch failed, if it did.
    failure: Option<String>,
    paused_until: Option<Instant>,
}

impl State {
    fn younger_than(&self, age: Duration) -> Option<Arc<KeySet>> {
        self.keys
            .as_ref()
            .filter(|(_, fetched)| fetched.elapsed() < age)
            .map(|(keys, _)| keys.clone())
    }
}

impl Rotation {
    pub fn new(location: Location) -> Arc<Self> {
        Arc::new(Self { location, state: watch::Sender::default() })
    }

    pub fn fresh(&self) -> Option<Arc<KeySet>> {
        self.state.borrow().younger_than(FRESH)
    }

    /// What to use when no keys are [`fresh`](Self::fresh).
    pub async fn renewed(self: &Arc<Self>) -> Result<Arc<KeySet>, String> {
        self.start(|state| state.younger_than(FRESH).is_none(), Duration::ZERO);
        // Once the issuer is known to be down, nobody who has keys waits for another try.
        let usable = |state: &State| state.younger_than(USABLE);
        let is_ready = |state: &State| {
            !state.is_fetching || (state.failure.is_some() && usable(state).is_some())
        };
        self.when(is_ready, |state| {
            usable(state).ok_or_else(|| state.failure.clone().unwrap_or_default())
        })
        .await
    }

    /// The newest keys, for a token whose key is not among those `tried`.
    pub async fn after(self: &Arc<Self>, tried: &Arc<KeySet>) -> Result<Arc<KeySet>, String> {
        let is_newest =
            |state: &State| state.keys.as_ref().is_some_and(|(keys, _)| Arc::ptr_eq(keys, tried));
        self.start(is_newest, PAUSE_AFTER_UNKNOWN_KEY);
        let newest = |state: &State| match (&state.failure, &state.keys) {
            (None, Some((keys, _))) => Ok(keys.clone()),
            (failure, _) => Err(failure.clone().unwrap_or_default()),
        };
        self.when(|state| !state.is_fetching, newest).await
    }

    async fn when<T>(&self, is_ready: impl Fn(&State) -> bool, read: impl Fn(&State) -> T) -> T {
        let _has_a_sender = self.state.subscribe().wait_for(is_ready).await.is_ok();
        read(&self.state.borrow())
    }

    /// Starts a fetch if it is needed, unless one runs or the pause after the last one lasts.
    fn start(self: &Arc<Self>, is_needed: impl Fn(&State) -> bool, pause: Duration) {
        let starts = self.state.send_if_modified(|state| {
            let is_paused = state.paused_until.is_some_and(|end| Instant::now() < end);
            let starts = !state.is_fetching && !is_paused && is_needed(state);
            state.is_fetching |= starts;
            starts
        });
        if !starts {
            return;
        }
        // A task of its own, so that a client cannot abort it by leaving.
        let mut fetch = Fetch { rotation: self.clone(), pause, outcome: None };
        tokio::spawn(async move { fetch.run().await });
    }
}

/// It stores its outcome when it is dropped, so nobody waits for one whose runtime has gone.
struct Fetch {
    rotation: Arc<Rotation>,
    pause: Duration,
    outcome: Option<Result<KeySet, String>>,
}

impl Fetch {
    async fn run(&mut self) {
        let outcome = self.rotation.location.fetch().await;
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
        self.rotation.state.send_modify(|state| {
            let now = Instant::now();
            (state.is_fetching, state.paused_until) = (false, Some(now + pause));
            state.failure = outcome.map(|keys| state.keys = Some((Arc::new(keys), now))).err();
        });
    }
}

impl Location {
    async fn fetch(&self) -> Result<KeySet, String> {
        let url = match self {
            Self::Keys(url) => url.clone(),
            Self::Issuer(issuer) => {
                let home = secure_url(issuer)?;
                let metadata = discover(&client(&home)?, issuer, "jwks_uri").await;
                let metadata = metadata.map_err(|miss| miss.to_string())?;
                let url = secure_url(metadata["jwks_uri"].as_str().unwrap_or_default())?;
                if is_loopback(&url) && !is_loopback(&home) {
                    return Err(format!("the issuer {issuer:?} has its `jwks_uri` on loopback"));
                }
                url
            }
        };
        KeySet::read(&document(&client(&url)?, &url).await.map_err(|miss| miss.to_string())?)
    }
}
