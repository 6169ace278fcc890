//! Delivers change notifications from a server or a proxy to the clients that listen.

mod hub;
mod listen;
mod notifier;

#[cfg(feature = "client")]
pub(crate) use self::listen::asked_for;
pub(super) use self::notifier::Notifier;
pub(crate) use self::{
    hub::{Hub, Subscription},
    listen::listen,
};

use std::sync::Arc;

use async_trait::async_trait;

use crate::{
    backend::Topic,
    exchange::UpstreamGuard,
    protocol::{RpcError, model::TaskInfo},
    service::Context,
};

/// A source of change notifications: a server, or a proxy.
#[async_trait]
pub(crate) trait NotificationSource: Sync {
    fn hub(&self) -> &Arc<Hub>;

    /// Returns true if the source sends notifications for this kind of topic.
    fn can_send(&self, topic: &Topic) -> bool;

    /// Returns true if the caller must not learn of changes to this URI.
    fn is_hidden(&self, _uri: &str, _: &Context) -> bool {
        false
    }

    /// Returns the hub's topic for the task that the caller knows as `id`.
    fn task_topic(&self, id: &str, _: &Context) -> Topic {
        Topic::Task(id.to_owned())
    }

    /// Returns the task, if it belongs to this caller.
    async fn task(&self, id: &str, cx: &Context) -> Result<Option<TaskInfo>, RpcError>;

    /// Makes changes to `topics` reach the hub, until the guard is dropped.
    async fn watch(&self, _topics: &[Topic], _: &Context) -> Result<UpstreamGuard, RpcError> {
        Ok(None)
    }
}
