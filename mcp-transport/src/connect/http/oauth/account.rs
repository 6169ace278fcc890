//! Holds a client's login at one server, in memory and in the token store.

use std::{
    sync::{Mutex, MutexGuard},
    time::Duration,
};

use mcp_core::{client::ClientError, serde_json::json};
use reqwest::Url;
use sha2::{Digest, Sha256};
use tokio::{
    sync::{SetOnce, watch},
    time::{Instant, timeout},
};

use super::{
    Flow, OAuth, Result, Revocation,
    code_flow::LOGIN_TIMEOUT,
    dpop::DpopKey,
    failed,
    reach::UrlGuard,
    record::{Record, Scopes, Tokens},
};
use crate::{
    issuer::is_same_issuer,
    util::{lock, unless},
};

/// Longer than a login, since the holder of the store's lock may be waiting for its user.
const LOCK_TIMEOUT: Duration = LOGIN_TIMEOUT.saturating_add(Duration::from_secs(60));

/// The login of one client at one server.
pub(super) struct Account {
    pub settings: OAuth,
    pub server: Url,
    key: String,
    pub guard: UrlGuard,
    state: Mutex<AccountState>,
    /// Set once no client is left that could use a login.
    pub abandoned: SetOnce<()>,
    pub awaits_user: watch::Sender<bool>,
}

#[derive(Default)]
pub(super) struct AccountState {
    /// `None` until the store has been read.
    pub record: Option<Record>,
    is_newer_than_store: bool,
    /// The scopes of this process's last grant. Asking for the same again would gain nothing.
    pub asked_scopes: Option<Scopes>,
    /// When the last login ended, and how long the login page is not shown again.
    pub pause: Option<(Instant, Duration)>,
    /// The token from that login, which ends the pause if the server accepts it.
    pub untried_token: Option<String>,
    /// The server's latest DPoP nonce. It is apart from the issuer's, even at one origin.
    pub server_nonce: Option<String>,
    /// The name of an issuer, and its latest DPoP nonce.
    pub issuer_nonce: Option<(String, String)>,
}

impl Account {
    pub fn new(settings: OAuth, mut server: Url) -> Self {
        server.set_fragment(None);
        let grant = match settings.flow {
            Flow::User(_) => "user",
            Flow::Machine => "machine",
            Flow::Workload(_) => "workload",
            Flow::Enterprise(_) => "enterprise",
        };
        let client = settings.client.as_ref().map(|client| &client.id);
        let digest = Sha256::digest(json!([server.as_str(), grant, client]).to_string());
        Self {
            key: digest.iter().map(|byte| format!("{byte:02x}")).collect(),
            guard: UrlGuard::new(&settings, &server),
            settings,
            server,
            state: Mutex::default(),
            abandoned: SetOnce::default(),
            awaits_user: watch::Sender::default(),
        }
    }

    pub fn state(&self) -> MutexGuard<'_, AccountState> {
        lock(&self.state)
    }

    pub fn token(&self) -> Option<String> {
        self.state().record.as_ref()?.access_token().cloned()
    }

    /// Returns the access token, with the key for its proofs if it is bound to one.
    pub fn token_and_key(&self) -> Option<(String, Option<DpopKey>)> {
        let state = self.state();
        let tokens = state.record.as_ref()?.tokens.as_ref()?;
        Some((tokens.access.clone(), tokens.proof_key().cloned()))
    }

    /// Returns true if the store is unread, or the token is expiring and needs no user to renew.
    pub fn is_due(&self) -> bool {
        self.state().record.as_ref().is_none_or(|record| {
            record.tokens.as_ref().is_some_and(Tokens::is_due) && self.can_renew_silently(record)
        })
    }

    pub fn mark_accepted(&self, token: Option<&String>) {
        let mut state = self.state();
        if state.untried_token.take_if(|untried_token| Some(&*untried_token) == token).is_some() {
            state.pause = None;
        }
    }

    /// Forgets the login, and then revokes it. So it is gone even if the issuer hangs.
    pub async fn log_out(&self) -> Result<Revocation> {
        let _lock = self.lock().await?;
        let record = self.read().await.or_else(|error| self.state().record.clone().ok_or(error));
        let removed = match &self.settings.store {
            Some(store) => store.remove(&self.key).await.map_err(store_failed),
            None => Ok(()),
        };
        *self.state() = AccountState::default();
        let revocation = match record {
            Ok(record) => self.revoke(&record).await,
            Err(_) => Revocation::Failed("the stored login could not be read".to_owned()),
        };
        removed.map(|()| revocation)
    }

    /// Returns true if a new grant needs no login page.
    pub fn has_silent_grant(&self) -> bool {
        self.settings.name().is_none()
    }

    pub fn can_renew_silently(&self, record: &Record) -> bool {
        record
            .tokens
            .as_ref()
            .is_some_and(|tokens| tokens.refresh.is_some() || self.has_silent_grant())
    }

    pub async fn unless_abandoned<T>(&self, wait: impl Future<Output = T>) -> Result<T> {
        unless(wait, self.abandoned.wait()).await.map_err(|_| failed("the client is gone"))
    }

    pub async fn lock(&self) -> Result<Box<dyn Send>> {
        let Some(store) = &self.settings.store else { return Ok(Box::new(())) };
        let locked = self.unless_abandoned(timeout(LOCK_TIMEOUT, store.lock(&self.key))).await?;
        locked.map_err(|_| store_failed("another process keeps it locked"))?.map_err(store_failed)
    }

    /// Returns the newest record, whatever settings it was made with.
    async fn read(&self) -> Result<Record> {
        let store = match (&self.settings.store, &*self.state()) {
            (Some(store), state) if !state.is_newer_than_store => store,
            (_, state) => return Ok(state.record.clone().unwrap_or_default()),
        };
        let text = store.load(&self.key).await.map_err(store_failed)?;
        let record = text.as_deref().map(Record::decode).transpose().map_err(|fault| {
            store_failed(format!("the record {} {fault}; log out to discard it", self.key))
        })?;
        Ok(record.unwrap_or_default())
    }

    /// Returns what this client can use of the newest record.
    pub async fn load(&self) -> Result<Record> {
        let record = self.read().await?;
        // The record may be from a run with another issuer, with other scopes, or without DPoP.
        let has_our_issuer = |record: &Record| {
            self.settings.issuer.as_ref().is_none_or(|it| is_same_issuer(it, &record.issuer))
        };
        let mut record = Some(record).filter(has_our_issuer).unwrap_or_default();
        if self.settings.scopes.iter().any(|scope| !record.scopes.contains(scope)) {
            record.tokens = None;
        }
        record.tokens.take_if(|tokens| self.settings.requires_dpop && tokens.proof_key().is_none());
        Ok(record)
    }

    /// Stores `record`, and only then shows it to calls. If storing fails, it is kept in memory.
    pub async fn save(&self, record: Record) -> Result<()> {
        let saved = match &self.settings.store {
            Some(store) => store.save(&self.key, &record.encode()).await,
            None => Ok(()),
        };
        let mut state = self.state();
        state.record = Some(record);
        state.is_newer_than_store = saved.is_err();
        saved.map_err(store_failed)
    }
}

fn store_failed(cause: impl std::fmt::Display) -> ClientError {
    failed(format!("the token store cannot be used: {cause}"))
}
