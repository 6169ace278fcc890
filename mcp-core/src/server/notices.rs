//! Which change notices a server has, and who may hear them.

use std::sync::Arc;

use async_trait::async_trait;

use super::{Inner, List, shelf::Shelved};
use crate::{
    Context,
    backend::Topic,
    jsonrpc::RpcError,
    live::{Hub, Notices},
    model::TaskInfo,
};

#[async_trait]
impl Notices for Inner {
    fn hub(&self) -> &Arc<Hub> {
        &self.hub
    }

    fn can_send(&self, topic: &Topic) -> bool {
        match topic {
            Topic::Tools => self.is_live(List::Tools),
            Topic::Prompts => self.is_live(List::Prompts),
            Topic::Resources | Topic::Resource(_) => self.is_live(List::Resources),
            Topic::Task(_) => self.offers.tasks,
        }
    }

    /// It is if this caller may not use the resource that a read would find. Without one, it is if
    /// it belongs only to resources, or else to sources, that this caller may not use.
    fn is_hidden(&self, uri: &str, cx: &Context) -> bool {
        if let Ok((resource, _)) = self.find_resource(uri, cx) {
            return !resource.shared().is_open(cx);
        }
        let shelves = self.shelves();
        let resources = shelves.matching(uri).map(|(resource, _)| resource.shared().is_open(cx));
        let sources = shelves.sources.iter().map(|source| source.shared.is_open(cx));
        resources.max().or_else(|| sources.max()) == Some(false)
    }

    async fn task(&self, id: &str, cx: &Context) -> Result<Option<TaskInfo>, RpcError> {
        self.find_task(id, cx).await
    }
}
