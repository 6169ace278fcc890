//! Which change notices a server has, and who may hear them.

use std::sync::Arc;

use async_trait::async_trait;

use super::{Inner, List, dispatch::Methods, shelf::Shelved};
use crate::{
    Context,
    backend::Topic,
    jsonrpc::RpcError,
    live::{Hub, Notices, listen},
    model::TaskInfo,
};

/// Those of a server whose lists can change, or that has tasks. Either may bring the other.
pub(super) const METHODS: Methods = &[
    ("subscriptions/listen", |server, request, cx| {
        Box::pin(async move { listen(&*server, &request.params, &cx).await })
    }),
    ("resources/subscribe", |_, request, cx| {
        Box::pin(async move { cx.subscribe(request.params.require("uri")?, None).await })
    }),
    ("resources/unsubscribe", |_, request, cx| {
        Box::pin(async move { cx.unsubscribe(request.params.require("uri")?).await })
    }),
    ("tasks/get", |server, request, cx| {
        Box::pin(async move { server.get_task(&request.params, &cx).await })
    }),
    ("tasks/update", |server, request, cx| {
        Box::pin(async move { server.update_task(&request.params, &cx).await })
    }),
    ("tasks/cancel", |server, request, cx| {
        Box::pin(async move { server.cancel_task(&request.params, &cx).await })
    }),
];

#[async_trait]
impl Notices for Inner {
    fn hub(&self) -> &Arc<Hub> {
        self.hub.get_or_init(|| {
            let hub = Arc::default();
            self.backend.get().inspect(|backend| backend.listen(Arc::<Hub>::downgrade(&hub) as _));
            hub
        })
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
        let uri = &self.own_spelling(uri);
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
