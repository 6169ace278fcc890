//! What a handshake client has set for its session.

use super::Context;
use crate::{
    backend::Settings,
    exchange::{SettingsChange, Share, SharedSession, UpstreamGuard, kept_bytes},
    protocol::{
        Reply, RpcError,
        model::{EmptyResult, LogLevel},
    },
    util::{Limits, at_limit},
};

/// What an address or a task id counts for. Even a short one takes its place in tables.
fn size(name: &str) -> usize {
    name.len().max(64)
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

    pub(crate) async fn subscribe(
        &self,
        uri: String,
        guard: UpstreamGuard,
    ) -> Result<Reply, RpcError> {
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

    async fn change_settings(&self, change: SettingsChange<'_>) -> Result<Reply, RpcError> {
        match self.get::<SharedSession>() {
            Some(shared) => shared.change(&self.exchange.session, change).await?,
            None => self.exchange.session.with_settings(change)?,
        }
        self.exchange.session.count_subscriptions(self.session_bytes());
        Ok(EmptyResult::new().into())
    }
}
