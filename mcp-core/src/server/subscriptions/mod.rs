//! Change notices, from whatever has them to the clients that listen.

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

/// What has change notices: a server, or a proxy.
#[async_trait]
pub(crate) trait NotificationSource: Sync {
    fn hub(&self) -> &Arc<Hub>;

    /// Whether it has notices of this kind of topic.
    fn can_send(&self, topic: &Topic) -> bool;

    /// Whether the caller may not know of this address.
    fn is_hidden(&self, _uri: &str, _: &Context) -> bool {
        false
    }

    /// What the hub calls the task that the caller knows as `id`.
    fn task_topic(&self, id: &str, _: &Context) -> Topic {
        Topic::Task(id.to_owned())
    }

    /// The task, if it is this caller's.
    async fn task(&self, id: &str, cx: &Context) -> Result<Option<TaskInfo>, RpcError>;

    /// Has the hub hear of `topics`.
    async fn watch(&self, _topics: &[Topic], _: &Context) -> Result<UpstreamGuard, RpcError> {
        Ok(None)
    }
}
