//! Change notices, from whatever has them to the clients that listen.

mod hub;
mod listen;

#[cfg(feature = "client")]
pub(crate) use self::listen::asked_for;
pub(crate) use self::{
    hub::{Hub, Subscription},
    listen::{listen, listen_in_vain},
};

use std::{any::Any, sync::Arc};

use async_trait::async_trait;

use crate::{Context, backend::Topic, jsonrpc::RpcError, model::TaskInfo};

/// Keeps notices coming from further away, for as long as it lives.
pub(crate) type Guard = Option<Box<dyn Any + Send + Sync>>;

/// What has change notices: a server, or a proxy.
#[async_trait]
pub(crate) trait Notices: Sync {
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
    async fn watch(&self, _topics: &[Topic], _: &Context) -> Result<Guard, RpcError> {
        Ok(None)
    }
}
