//! `Proxy`: serves a client or a host as a server.

mod description;
mod forward;
mod lists;
mod parked;
mod results;
mod shares;
mod skills;
mod subscriptions;
mod tasks;
mod text_result;
mod views;

use std::{fmt, sync::Arc};

use async_trait::async_trait;

use self::{
    description::{Description, Descriptions},
    parked::Parking,
    results::{failure, refusal},
    shares::ServerShares,
    subscriptions::ProxySource,
};
use super::{Client, Host, Result, call::Callee, host::ServerTags};
use crate::{
    backend::Backend,
    protocol::{Capability, Method, Notification, Reply, Request, Revision, RpcError, model::*},
    server::{elicitation::Keys, subscriptions::listen},
    service::{Context, IntoService, Service, is_from_wrapper, serve_wrapper},
    util::BuildError,
};

/// Serves what a [`Client`] or a [`Host`] reaches, on any transport and revision.
///
/// Input requests, progress, logs, cancellation, tasks, change notifications and unknown fields
/// pass through it. Build its clients with [`for_proxy`](super::ClientBuilder::for_proxy), or they
/// declare no capabilities for its callers' input requests to a handshake server.
///
/// The servers see one client, and nothing that identifies a caller. A caller's input requests,
/// request states and tasks are that caller's alone. A call that waits for a stateless caller's
/// answer stays in this process's memory, unless its server is stateless too and there is no gate.
#[derive(Clone)]
pub struct Proxy(Arc<ProxyCore>);

/// Sets up a [`Proxy`]. It can be served as it is, which builds it.
#[must_use]
pub struct ProxyBuilder {
    upstream: Callee,
    keys: Option<String>,
}

struct ProxyCore {
    upstream: Callee,
    keys: Keys,
    parking: Arc<Parking>,
    servers: ServerShares,
    descriptions: Descriptions,
}

impl Proxy {
    /// Serves the server of `client` under that server's own name.
    pub fn for_client(client: Client) -> ProxyBuilder {
        ProxyBuilder { upstream: Callee::Client(client), keys: None }
    }

    /// Serves the merged catalog of `host`.
    pub fn for_host(host: Host) -> ProxyBuilder {
        ProxyBuilder { upstream: Callee::Host(host), keys: None }
    }

    pub(crate) fn host(&self) -> Option<&Host> {
        if let Callee::Host(host) = &self.0.upstream { Some(host) } else { None }
    }
}

impl ProxyBuilder {
    /// Sets the keys that seal the proxy's `requestState`s and task ids, in the format of
    /// `MCP_STATE_KEY`. By default that variable is read.
    pub fn sealing_keys(self, keys: impl Into<String>) -> Self {
        Self { keys: Some(keys.into()), ..self }
    }

    /// Builds the proxy.
    ///
    /// # Errors
    ///
    /// If a sealing key, given here or in `MCP_STATE_KEY`, is not 64 hex digits.
    pub fn build(self) -> Result<Proxy, BuildError> {
        let (upstream, keys) = (self.upstream, Keys::new(self.keys)?);
        let (parking, servers, descriptions) = Default::default();
        Ok(Proxy(Arc::new(ProxyCore { upstream, keys, parking, servers, descriptions })))
    }
}

impl IntoService for ProxyBuilder {
    fn into_service(self) -> Result<Arc<dyn Service>, BuildError> {
        self.build()?.into_service()
    }
}

#[async_trait]
impl Service for Proxy {
    async fn call(&self, request: Request, cx: Context) -> Result<Reply, RpcError> {
        if is_from_wrapper(&request, &cx) {
            return serve_wrapper(self, request, cx).await;
        }
        let (proxy, params) = (&*self.0, &request.params);
        match Method::of(&request) {
            Some(Method::Ping) => return Ok(EmptyResult::new().into()),
            Some(Method::SetLogLevel) => return cx.set_log_level(params.require("level")?).await,
            Some(Method::Unsubscribe) => return cx.unsubscribe(params.require("uri")?).await,
            _ => {}
        }
        proxy.require_task_scopes(&request, &cx)?;
        let is_call = request.is(Method::CallTool);
        let served = async {
            let description = proxy.descriptions.get(&proxy.upstream, cx.revision()).await?;
            let reply = proxy.dispatch(request, &description, &cx).await?;
            Ok(reply.with_server_info(&description.identity_json))
        };
        served
            .await
            .or_else(|error| if is_call { failure(error, &cx) } else { Err(refusal(error, &cx)) })
    }

    fn attach(&self, _: &Backend) -> Result<(), BuildError> {
        Err(BuildError::new(
            "a proxy",
            "it keeps its calls and subscriptions in one process, so it cannot share a backend; route each caller to one replica",
        ))
    }

    fn scopes(&self) -> Vec<String> {
        Vec::new()
    }

    async fn notify(&self, mut notification: Notification, _: Context) {
        let is_about_this_hop =
            matches!(&*notification.method, "notifications/initialized" | "notifications/progress");
        if !is_about_this_hop && let Callee::Client(client) = &self.0.upstream {
            forward::strip_meta(&mut notification.params);
            if let Err(error) = client.notify(notification).await {
                tracing::debug!(%error, "cannot pass a notification on");
            }
        }
    }
}

impl ProxyCore {
    async fn dispatch(
        &self,
        request: Request,
        description: &Description,
        cx: &Context,
    ) -> Result<Reply> {
        let Description { identity, capabilities, instructions, .. } = description;
        // `tasks/list` and `tasks/result` exist only for the experimental tasks of 2025-11-25.
        let is_about_tasks = matches!(&*request.method, "tasks/list" | "tasks/result")
            || Method::of(&request).is_some_and(|method| method.capability() == Capability::Tasks);
        let tags = if cx.needs_whole_items() { ServerTags::Added } else { ServerTags::Omitted };
        Ok(match (Method::of(&request), &self.upstream) {
            (Some(Method::Initialize), _) => InitializeResult {
                instructions: instructions.clone(),
                ..InitializeResult::new(
                    cx.revision().as_str(),
                    capabilities.clone(),
                    identity.clone(),
                )
            }
            .into(),
            (Some(Method::Discover), _) => DiscoverResult {
                instructions: instructions.clone(),
                ..DiscoverResult::new(Revision::names(), capabilities.clone())
            }
            .into(),
            (Some(Method::Listen), _) => {
                listen(&ProxySource(self, capabilities.clone()), &request.params, cx).await?
            }
            (Some(Method::Subscribe), _) => {
                ProxySource(self, capabilities.clone()).subscribe(&request.params, cx).await?
            }
            (Some(Method::GetTask | Method::UpdateTask | Method::CancelTask), _)
                if capabilities.has(TASKS_CAPABILITY) =>
            {
                self.forward_task(request, cx).await?
            }
            (_, Callee::Host(host)) if let Some(uri) = views::read_by(&request, host) => {
                self.read_view(host, &uri, request, cx).await?
            }
            _ if is_about_tasks => Err(RpcError::method_not_found(&request.method))?,
            (Some(Method::ListTools), Callee::Host(host)) => {
                let mut tools = host.named_items(tags).await;
                tools.iter_mut().for_each(lists::complete_schema);
                ListToolsResult::new(tools).into()
            }
            (Some(Method::ListPrompts), Callee::Host(host)) => {
                ListPromptsResult::new(host.named_items::<PromptInfo>(tags).await).into()
            }
            (Some(Method::ListResources), Callee::Host(host)) => ListResourcesResult::new(
                skills::items_by_uri(host, |lists| &lists.resources, tags).await,
            )
            .into(),
            (Some(Method::ListResourceTemplates), Callee::Host(host)) => {
                ListResourceTemplatesResult::new(
                    skills::items_by_uri(host, |lists| &lists.templates, tags).await,
                )
                .into()
            }
            _ if skills::concerns(&request) => self.forward_skills(request, cx).await?,
            _ => self.forward(request, cx).await?,
        })
    }
}

impl fmt::Debug for Proxy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Proxy").field(&self.0.upstream).finish()
    }
}

impl fmt::Debug for ProxyBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ProxyBuilder").field(&self.upstream).finish_non_exhaustive()
    }
}
