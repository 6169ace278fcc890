//! Routes each request to the part of the server that handles its method.

use std::sync::Arc;

use async_trait::async_trait;

use super::{
    completion, custom,
    description::Description,
    invoke::Invoker,
    lists::Paging,
    prompts,
    registry::Registry,
    resources,
    subscriptions::{Hub, NotificationSource, Notifier, listen},
    tasks::TaskManager,
    tools,
};
use crate::{
    backend::Topic,
    protocol::{
        Capability, List, Method, Notification, Reply, Request, RpcError,
        model::{EmptyResult, TaskInfo},
    },
    service::{Context, filter::ItemFilter, telemetry::Found},
    util::suggest,
};

/// The parts of a server. A request reaches them after it has passed all of the server's layers.
#[derive(Clone)]
pub(super) struct Dispatcher {
    pub description: Arc<Description>,
    pub registry: Arc<Registry>,
    pub paging: Paging,
    pub invoker: Arc<Invoker>,
    pub notifier: Arc<Notifier>,
    pub tasks: Arc<TaskManager>,
    pub filter: ItemFilter,
}

impl Dispatcher {
    pub async fn dispatch(&self, mut request: Request, cx: Context) -> Result<Reply, RpcError> {
        let Self { description, registry, paging, invoker, tasks, .. } = self;
        registry.warn_once();
        // `Listen` is served on every revision: the engine synthesizes one for a handshake client.
        let is_served = |method: &Method| {
            *method == Method::Listen || description.serves(*method, cx.revision())
        };
        let Some(method) = Method::of(&request).filter(is_served) else {
            return Box::pin(self.call_custom(request, cx)).await;
        };
        let params = &request.params;
        // The other futures are boxed, so that they do not enlarge the future of `tools/call`.
        match method {
            Method::CallTool => {
                let tool = tools::find(registry, invoker, params, &cx).await?;
                tools::call(invoker, tool, &mut request, &cx).await
            }
            Method::ListTools => {
                Box::pin(tools::list(registry, invoker, paging.page(params, &cx)?)).await
            }
            Method::ReadResource => Box::pin(resources::read(registry, invoker, request, cx)).await,
            Method::ListResources => {
                Box::pin(resources::list(registry, invoker, paging.page(params, &cx)?)).await
            }
            Method::ListResourceTemplates => {
                resources::list_templates(registry, &paging.page(params, &cx)?)
            }
            Method::Subscribe => Box::pin(cx.subscribe(params.require("uri")?, None)).await,
            Method::Unsubscribe => Box::pin(cx.unsubscribe(params.require("uri")?)).await,
            Method::GetPrompt => Box::pin(prompts::get(registry, invoker, request, cx)).await,
            Method::ListPrompts => prompts::list(registry, &paging.page(params, &cx)?),
            Method::Complete
                if !description.has(List::Prompts) && !description.has(List::Resources) =>
            {
                Err(RpcError::invalid_params("This server has no prompt or template to complete."))
            }
            Method::Complete => {
                Box::pin(completion::complete(registry, invoker, request, cx)).await
            }
            Method::GetTask => Box::pin(tasks.get(params, &cx)).await,
            Method::UpdateTask => Box::pin(tasks.update(params, &cx)).await,
            Method::CancelTask => Box::pin(tasks.cancel(params, &cx)).await,
            Method::Initialize => Ok(description.initialize(cx.revision()).into()),
            Method::Discover => Ok(description.discover(cx.revision()).into()),
            Method::Listen => Box::pin(listen(self, params, &cx)).await,
            Method::Ping => Ok(EmptyResult::new().into()),
            Method::SetLogLevel => Box::pin(cx.set_log_level(params.require("level")?)).await,
        }
    }

    pub async fn notify(&self, Notification { method, params }: Notification, cx: Context) {
        let entry = self.registry.entries().notifications.get(&method).cloned();
        let Some(entry) = entry.filter(|entry| entry.is_offered(&cx)) else { return };
        let request = Request::new(0, method, params);
        if let Err(error) = custom::call(&self.invoker, entry.clone(), request, cx).await {
            let method = &entry.name;
            tracing::warn!(method, error = error.message, "a notification's handler failed");
        }
    }

    async fn call_custom(&self, request: Request, cx: Context) -> Result<Reply, RpcError> {
        let method = &*request.method;
        let entry = self.registry.entries().methods.get(method).cloned();
        let entry = entry.filter(|entry| entry.is_offered(&cx));
        let entry = entry.ok_or_else(|| self.unknown_method(method, &cx))?;
        cx.found(Found::Method, method);
        custom::call(&self.invoker, entry, request, cx).await
    }

    fn unknown_method(&self, name: &str, cx: &Context) -> RpcError {
        let mut error = cx.revision().method_not_found(name);
        error.message += &match Method::parse(name).map(Method::capability) {
            Some(Capability::Items(list)) => format!(" This server has no {}.", list.capability()),
            // The method's name is spelled correctly, so a suggestion would not help.
            Some(_) => String::new(),
            // Scripts often send a tool's name as the method.
            None if self.registry.entries().tools.get_visible(name, cx).is_some() => {
                format!(" To use the tool `{name}`, send `tools/call` with it as `params.name`.")
            }
            None => {
                let served =
                    Method::ALL.iter().filter(|it| self.description.serves(**it, cx.revision()));
                let entries = self.registry.entries();
                let offered = entries.methods.iter().filter(|method| method.is_offered(cx));
                let custom = offered.map(|method| method.name.as_str());
                suggest(name, custom.chain(served.map(|method| method.name())))
            }
        };
        error
    }
}

#[async_trait]
impl NotificationSource for Dispatcher {
    fn hub(&self) -> &Arc<Hub> {
        self.notifier.hub()
    }

    fn can_send(&self, topic: &Topic) -> bool {
        match topic {
            Topic::Tools => self.registry.is_live(List::Tools),
            Topic::Prompts => self.registry.is_live(List::Prompts),
            Topic::Resources | Topic::Resource(_) => self.registry.is_live(List::Resources),
            Topic::Task(_) => self.description.has_tasks(),
        }
    }

    fn is_hidden(&self, uri: &str, cx: &Context) -> bool {
        resources::is_hidden(&self.registry, uri, cx)
    }

    async fn task(&self, id: &str, cx: &Context) -> Result<Option<TaskInfo>, RpcError> {
        self.tasks.follow(id, cx).await
    }
}
