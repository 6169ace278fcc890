//! What a handshake client has set for its session.

use serde::{Deserialize, Serialize};

use super::{Session, Share};
use crate::{
    BoxFuture, Context, Limits, Reply,
    jsonrpc::RpcError,
    live::Guard,
    model::{EmptyResult, LogLevel},
    observe::at_limit,
    uri::UriSet,
};

/// A session's settings, as replicas store and send them. Times are in milliseconds since 1970.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Settings {
    /// It rises with each change, and is 0 for those that no store has had.
    pub(crate) version: u64,
    pub(crate) renewed: u64,
    /// Whether the client has ended the session.
    pub is_deleted: bool,
    pub(crate) log_level: Option<LogLevel>,
    pub(crate) subscriptions: UriSet,
}

pub(crate) type Change<'a> = &'a (dyn Fn(&mut Settings) -> Result<(), RpcError> + Sync);

/// Keeps a session's settings for all replicas. A request's context has one if there are any.
pub(crate) trait SettingsStore: Send + Sync {
    /// Changes the settings for all replicas, or for none.
    fn change<'a>(
        &'a self,
        session: &'a Session,
        change: Change<'a>,
    ) -> BoxFuture<'a, Result<(), RpcError>>;
}

/// What an address or a task id counts for. Even a short one takes its place in tables.
fn size(name: &str) -> usize {
    name.len().max(64)
}

/// What a subscription counts for in `session_bytes`: several tables have it, in two spellings.
pub(super) fn kept_bytes(name: &str) -> usize {
    512 + 4 * name.len()
}

/// Refuses more addresses and task ids than one listener may subscribe to.
pub(crate) fn check_subscriptions<'a>(
    names: impl IntoIterator<Item = &'a String>,
    limits: &Limits,
) -> Result<(), RpcError> {
    let limit = limits.subscription_bytes;
    let refusal = || {
        at_limit("subscription_bytes");
        RpcError::invalid_params(format!(
            "The subscriptions are larger than the limit of {limit} bytes (`subscription_bytes`)."
        ))
    };
    fits_subscriptions(names, limits).then_some(()).ok_or_else(refusal)
}

pub(crate) fn fits_subscriptions<'a>(
    names: impl IntoIterator<Item = &'a String>,
    limits: &Limits,
) -> bool {
    names.into_iter().map(|name| size(name)).sum::<usize>() <= limits.subscription_bytes
}

impl Context {
    /// Counts subscriptions to `names` towards `session_bytes`.
    pub(crate) fn keep_subscriptions<'a>(
        &self,
        names: impl IntoIterator<Item = &'a String>,
    ) -> Result<Share, RpcError> {
        let bytes = names.into_iter().map(|name| kept_bytes(name)).sum();
        let mut kept = self.session_bytes();
        if bytes > 0 {
            kept.grow(bytes)?;
        }
        Ok(kept)
    }

    fn session_bytes(&self) -> Share {
        self.exchange.endpoint.budget.sessions.share(self.limits().session_bytes, self.caller())
    }

    pub(crate) async fn set_log_level(&self, level: LogLevel) -> Result<Reply, RpcError> {
        self.change_settings(&|settings| {
            settings.log_level = Some(level);
            Ok(())
        })
        .await
    }

    pub(crate) async fn subscribe(&self, uri: String, guard: Guard) -> Result<Reply, RpcError> {
        let reply = self
            .change_settings(&|Settings { subscriptions, .. }| {
                check_subscriptions(
                    subscriptions.iter().filter(|known| **known != uri).chain([&uri]),
                    self.limits(),
                )?;
                self.keep_subscriptions([&uri])?;
                subscriptions.insert(&uri);
                Ok(())
            })
            .await?;
        self.exchange.session.keep_guard(uri, guard);
        Ok(reply)
    }

    pub(crate) async fn unsubscribe(&self, uri: String) -> Result<Reply, RpcError> {
        let reply = self
            .change_settings(&|settings| {
                settings.subscriptions.remove(&uri);
                Ok(())
            })
            .await?;
        self.exchange.session.keep_guard(uri, None);
        Ok(reply)
    }

    /// `change` leaves them as they are when it fails.
    async fn change_settings(&self, change: Change<'_>) -> Result<Reply, RpcError> {
        match self.get::<Box<dyn SettingsStore>>() {
            Some(shared) => shared.change(&self.exchange.session, change).await?,
            None => self.exchange.session.with_settings(change)?,
        }
        self.exchange.session.count_subscriptions(self.session_bytes());
        Ok(EmptyResult::new().into())
    }
}
