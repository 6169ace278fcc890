//! Keeps subscriptions at the servers for as long as a caller has them at the proxy.

use std::sync::Arc;

use async_trait::async_trait;

use super::{ProxyCore, results::refusal};
use crate::{
    backend::Topic,
    client::{
        Result,
        call::{Callee, read_result},
        watch::{Subscriber, is_offered},
    },
    exchange::UpstreamGuard,
    protocol::{Method, Params, Reply, Request, RpcError, model::*},
    server::subscriptions::{Hub, NotificationSource},
    service::{Context, middleware::ResultChanges},
};

/// A proxy as a source of notifications, with the capabilities that it has declared.
pub(super) struct ProxySource<'a>(pub &'a ProxyCore, pub ServerCapabilities);

impl ProxySource<'_> {
    pub async fn subscribe(&self, params: &Params, cx: &Context) -> Result<Reply, RpcError> {
        let uri: String = params.require("uri")?;
        let topic = Topic::Resource(uri.clone());
        if !self.can_send(&topic) {
            return Err(RpcError::method_not_found(Method::Subscribe.name()));
        }
        cx.subscribe(uri, self.watch(&[topic], cx).await?).await
    }
}

#[async_trait]
impl NotificationSource for ProxySource<'_> {
    fn hub(&self) -> &Arc<Hub> {
        match &self.0.upstream {
            Callee::Client(client) => &client.core().watches.hub,
            Callee::Host(host) => &host.0.hub,
        }
    }

    fn can_send(&self, topic: &Topic) -> bool {
        is_offered(topic, &self.1)
    }

    fn task_topic(&self, id: &str, cx: &Context) -> Topic {
        let merged_id = self.0.unseal_task(id, cx).map(|(_, sealed)| sealed.prefix + &sealed.id);
        Topic::Task(merged_id.unwrap_or_default())
    }

    async fn task(&self, id: &str, cx: &Context) -> Result<Option<TaskInfo>, RpcError> {
        let request = Request::new(0, Method::GetTask, Params::of(&TaskParams::new(id)));
        let reply = self.0.send_for_task(request, cx).await;
        match reply.and_then(|(_, result)| read_result::<TaskInfo>(&result)) {
            Ok(task) => {
                let mut task = ResultChanges::apply_to_task(task, cx)?;
                task.extra.remove("resultType");
                Ok(Some(TaskInfo { task_id: id.to_owned(), meta: None, ..task }))
            }
            Err(error) if error.code() == Some(RpcError::INVALID_PARAMS) => Ok(None),
            Err(error) => Err(refusal(error, cx)),
        }
    }

    async fn watch(&self, topics: &[Topic], cx: &Context) -> Result<UpstreamGuard, RpcError> {
        let watches = match &self.0.upstream {
            Callee::Client(client) => Subscriber(client.core()).watch(topics),
            Callee::Host(host) => host.watch(topics).await,
        };
        for watch in &watches {
            // A transient failure is no refusal: the subscription is restored with the connection.
            match watch.ready().await {
                Err(error) if !error.is_transient() => return Err(refusal(error, cx)),
                _ => {}
            }
        }
        Ok(Some(Box::new(watches)))
    }
}
