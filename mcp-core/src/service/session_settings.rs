//! Changes a handshake session's log level and subscriptions, within the limits.

use super::Context;
use crate::{
    backend::Settings,
    exchange::{SettingsChange, Share, UpstreamGuard, subscription_cost},
    protocol::{
        Reply, RpcError,
        model::{EmptyResult, LogLevel},
    },
    util::{Limits, at_limit},
};

/// A URI or a task id counts as at least this many bytes, since even a short one takes table space.
const MIN_NAME_BYTES: usize = 64;

/// Fails if these URIs and task ids exceed what one listener may subscribe to.
pub(crate) fn check_subscriptions<'a>(
    names: impl IntoIterator<Item = &'a String>,
    limits: &Limits,
) -> Result<(), RpcError> {
    if fits_subscriptions(names, limits) {
        return Ok(());
    }
    at_limit("subscription_bytes");
    let limit = limits.subscription_bytes;
    Err(RpcError::invalid_params(format!(
        "The subscriptions are larger than the limit of {limit} bytes (`subscription_bytes`)."
    )))
}

pub(crate) fn fits_subscriptions<'a>(
    names: impl IntoIterator<Item = &'a String>,
    limits: &Limits,
) -> bool {
    let bytes: usize = names.into_iter().map(|name| name.len().max(MIN_NAME_BYTES)).sum();
    bytes <= limits.subscription_bytes
}

impl Context {
    /// Counts subscriptions to `names` towards `session_bytes`.
    pub(crate) fn keep_subscriptions<'a>(
        &self,
        names: impl IntoIterator<Item = &'a String>,
    ) -> Result<Share, RpcError> {
        let bytes = names.into_iter().map(|name| subscription_cost(name)).sum();
        let share = self.session_bytes();
        if bytes > 0 { share.with(bytes) } else { Ok(share) }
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
        let add = |Settings { subscriptions, .. }: &mut Settings| {
            let others = subscriptions.iter().filter(|known| **known != uri);
            check_subscriptions(others.chain([&uri]), self.limits())?;
            self.keep_subscriptions([&uri])?;
            subscriptions.insert(&uri);
            Ok(())
        };
        let reply = self.change_settings(&add).await?;
        self.exchange.session.keep_guard(uri, guard);
        Ok(reply)
    }

    pub(crate) async fn unsubscribe(&self, uri: String) -> Result<Reply, RpcError> {
        let remove = |settings: &mut Settings| {
            settings.subscriptions.remove(&uri);
            Ok(())
        };
        let reply = self.change_settings(&remove).await?;
        self.exchange.session.keep_guard(uri, None);
        Ok(reply)
    }

    async fn change_settings(&self, change: SettingsChange<'_>) -> Result<Reply, RpcError> {
        match self.exchange.session.shared.get() {
            Some(shared) => shared.change(&self.exchange.session, change).await?,
            None => self.exchange.session.with_settings(change)?,
        }
        self.exchange.session.count_subscriptions(self.session_bytes());
        Ok(EmptyResult::new().into())
    }
}
