//! What a client knows of its login at one server, in memory and in the store.

use std::{sync::Mutex, time::Duration};

use mcp_core::{client::ClientError, serde_json::json};
use reqwest::Url;
use sha2::{Digest, Sha256};
use tokio::{
    sync::{SetOnce, watch},
    time::{Instant, timeout},
};

use super::{
    OAuth, Result,
    consent::TIME_TO_LOG_IN,
    failed,
    reach::Guard,
    record::{Record, Scopes},
};
use crate::{
    issuer::is_same_issuer,
    util::{lock, unless},
};

/// Whoever has the lock may be waiting for the user.
const TIME_TO_LOCK: Duration = TIME_TO_LOG_IN.saturating_add(Duration::from_secs(60));

/// One client at one server.
pub(super) struct Account {
    pub settings: OAuth,
    pub server: Url,
    key: String,
    pub guard: Guard,
    state: Mutex<State>,
    /// Raised once no client is left that could use a login.
    pub abandoned: SetOnce<()>,
    pub awaits_user: watch::Sender<bool>,
}

#[derive(Default)]
pub(super) struct State {
    /// There is none until the store has been read.
    pub record: Option<Record>,
    is_newer_than_store: bool,
    /// The scopes of this process's last grant. Asking for the same again would gain nothing.
    pub asked: Option<Scopes>,
    /// When the login page was last shown, and for how long it is not shown again.
    pub pause: Option<(Instant, Duration)>,
    /// The token from that login, which ends the pause if the server takes it.
    pub untried: Option<String>,
}

impl Account {
    pub fn new(settings: OAuth, mut server: Url) -> Self {
        server.set_fragment(None);
        let grant = if settings.name.is_some() { "user" } else { "machine" };
        let client = settings.client.as_ref().map(|client| &client.id);
        let digest = Sha256::digest(json!([server.as_str(), grant, client]).to_string());
        Self {
            key: digest.iter().map(|byte| format!("{byte:02x}")).collect(),
            guard: Guard::new(&settings, &server),
            settings,
            server,
            state: Mutex::default(),
            abandoned: SetOnce::default(),
            awaits_user: watch::Sender::default(),
        }
    }

    pub fn with_state<R>(&self, use_state: impl FnOnce(&mut State) -> R) -> R {
        use_state(&mut lock(&self.state))
    }

    pub fn token(&self) -> Option<String> {
        self.with_state(|state| state.record.as_ref()?.access_token().cloned())
    }

    /// Whether something can be done for a token before the server has to refuse one.
    pub fn is_due(&self) -> bool {
        self.with_state(|state| {
            state.record.as_ref().is_none_or(|record| {
                record.tokens.as_ref().is_some_and(|tokens| tokens.is_due())
                    && self.can_renew_alone(record)
            })
        })
    }

    pub fn accepted(&self, token: Option<&String>) {
        self.with_state(|state| {
            if state.untried.take_if(|untried| Some(&*untried) == token).is_some() {
                state.pause = None;
            }
        });
    }

    pub async fn forget(&self) -> Result<()> {
        let _lock = self.lock().await?;
        if let Some(store) = &self.settings.store {
            store.remove(&self.key).await.map_err(store_failed)?;
        }
        self.with_state(|state| *state = State::default());
        Ok(())
    }

    pub fn is_machine(&self) -> bool {
        self.settings.name.is_none()
    }

    pub fn can_renew_alone(&self, record: &Record) -> bool {
        record.tokens.as_ref().is_some_and(|tokens| tokens.refresh.is_some() || self.is_machine())
    }

    pub async fn unless_abandoned<T>(&self, wait: impl Future<Output = T>) -> Result<T> {
        unless(wait, self.abandoned.wait()).await.map_err(|_| failed("the client is gone"))
    }

    pub async fn lock(&self) -> Result<Box<dyn Send>> {
        let Some(store) = &self.settings.store else { return Ok(Box::new(())) };
        let locked = self.unless_abandoned(timeout(TIME_TO_LOCK, store.lock(&self.key))).await?;
        locked.map_err(|_| store_failed("another process keeps it locked"))?.map_err(store_failed)
    }

    pub async fn load(&self) -> Result<Record> {
        let (known, is_newer) =
            self.with_state(|state| (state.record.clone(), state.is_newer_than_store));
        let Some(store) = self.settings.store.as_ref().filter(|_| !is_newer) else {
            return Ok(known.unwrap_or_default());
        };
        let text = store.load(&self.key).await.map_err(store_failed)?;
        let record = text.as_deref().map(Record::decode).transpose().map_err(|fault| {
            store_failed(format!("the record {} {fault}; log out to discard it", self.key))
        })?;
        // It may be from a run with other settings.
        let is_of_issuer = |record: &Record| {
            self.settings.issuer.as_ref().is_none_or(|it| is_same_issuer(it, &record.issuer))
        };
        let mut record = record.filter(is_of_issuer).unwrap_or_default();
        record
            .tokens
            .take_if(|_| self.settings.scopes.iter().any(|it| !record.scopes.contains(it)));
        Ok(record)
    }

    /// Calls see the record only once it is stored. If that fails, it lives on in memory.
    pub async fn save(&self, record: Record) -> Result<()> {
        let saved = match &self.settings.store {
            Some(store) => store.save(&self.key, &record.encode()).await,
            None => Ok(()),
        };
        self.with_state(|state| {
            (state.record, state.is_newer_than_store) = (Some(record), saved.is_err())
        });
        saved.map_err(store_failed)
    }
}

fn store_failed(cause: impl std::fmt::Display) -> ClientError {
    failed(format!("the token store cannot be used: {cause}"))
}
