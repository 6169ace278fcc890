//! Finds the handler that a request names, checks its arguments, and runs it.

use std::{sync::Arc, time::Duration};

use serde_json::Value;

use super::{
    Inner,
    entry::{PromptEntry, ResourceEntry, SourceEntry, ToolEntry},
    shelf::{Shelf, Shelved},
};
use crate::{
    Arguments, BoxFuture, Context, Error, Reply, Result,
    handler::{Shared, TaskUse},
    jsonrpc::{Params, Request, RpcError},
    model::{CacheScope, ReadResourceResult},
    observe::Found,
    revision::wrap_output,
    sync::unless,
    text::{excerpt, suggest},
};

/// No real address is longer, and matching templates against megabytes would be slow.
const LONGEST_URI: usize = 64 << 10;

/// A handler that a request has named.
#[derive(Clone)]
pub(super) enum Target {
    Tool(Arc<ToolEntry>),
    Resource(Arc<ResourceEntry>, String),
    Prompt(Arc<PromptEntry>),
}

impl Target {
    pub fn shared(&self) -> &Shared {
        match self {
            Self::Tool(tool) => tool.shared(),
            Self::Resource(resource, _) => resource.shared(),
            Self::Prompt(prompt) => prompt.shared(),
        }
    }

    /// The request's method, and what it names.
    pub fn subject(&self) -> (&'static str, &str) {
        match self {
            Self::Tool(tool) => ("tools/call", tool.key()),
            Self::Resource(_, uri) => ("resources/read", uri),
            Self::Prompt(prompt) => ("prompts/get", prompt.key()),
        }
    }

    pub fn task_use(&self) -> TaskUse {
        if let Self::Tool(tool) = self { tool.spec.task } else { TaskUse::Never }
    }

    pub fn finishes_on_cancel(&self) -> bool {
        matches!(self, Self::Tool(tool) if tool.spec.finish_on_cancel)
    }

    /// Runs the author's code once.
    pub async fn invoke(&self, arguments: Arguments, cx: &Context) -> Result<Reply> {
        match self {
            Self::Tool(tool) => {
                let mut result = tool.handler.call(arguments, cx).await?;
                if let Some(schema) = &tool.spec.info.output_schema {
                    wrap_output(&mut result, schema, cx.revision());
                }
                Ok(result.into())
            }
            Self::Resource(resource, uri) => {
                let read = resource.handler.read(uri, arguments, cx).await?;
                let mut result = read.ok_or_else(|| RpcError::resource_not_found(uri))?;
                result.ttl_ms.get_or_insert(resource.spec.cache.ttl_ms);
                result.cache_scope.get_or_insert(resource.spec.cache.scope);
                Ok(fill_in(result, uri, resource.spec.info.mime_type.as_ref(), resource.shared()))
            }
            Self::Prompt(prompt) => {
                let mut result = prompt.handler.get(arguments, cx).await?;
                result.description =
                    result.description.or_else(|| prompt.spec.info.description.clone());
                Ok(result.into())
            }
        }
    }
}

fn fill_in(
    mut result: ReadResourceResult,
    uri: &str,
    mime_type: Option<&String>,
    shared: &Shared,
) -> Reply {
    for contents in result.contents.iter_mut().filter(|contents| contents.uri.is_empty()) {
        uri.clone_into(&mut contents.uri);
        contents.mime_type = mime_type.cloned().or(contents.mime_type.take());
    }
    if !shared.conditions.is_empty() || !shared.scopes.is_empty() {
        result.cache_scope = Some(CacheScope::Private);
    }
    result.into()
}

impl Inner {
    /// It borrows what it can, which keeps the future of the common call small.
    pub(super) async fn call_tool(
        self: &Arc<Self>,
        request: &mut Request,
        cx: &Context,
    ) -> Result<Reply, RpcError> {
        let name = request.params.text("name")?;
        let tool = find(&self.shelves().tools, "tool", &name, cx)?;
        cx.found(Found::Tool, &name);
        if tool.shared().scopes.is_empty() && tool.shared().layers.is_empty() {
            return self.run_tool(tool, &mut request.params, cx).await;
        }
        let run = |server: Arc<Self>, tool, mut request: Request, cx| async move {
            server.run_tool(tool, &mut request.params, &cx).await
        };
        let request = Request::new(
            request.id.clone(),
            request.method.clone(),
            std::mem::take(&mut request.params),
        );
        self.behind_layers(tool.clone().shared(), tool, run, request, cx.clone()).await
    }

    async fn run_tool(
        self: &Arc<Self>,
        tool: Arc<ToolEntry>,
        params: &mut Params,
        cx: &Context,
    ) -> Result<Reply, RpcError> {
        let strict = tool.spec.strict || self.settings.strict;
        let arguments = tool.checker.check(params.remove("arguments"), strict, cx.limits().nesting);
        if let (Ok(arguments), Some(headers)) = (&arguments, &cx.exchange.param_headers) {
            tool.mirrors.iter().try_for_each(|mirror| mirror.check(headers, arguments.as_str()))?;
        }
        self.run(Target::Tool(tool), arguments, params, cx).await
    }

    pub(super) async fn get_prompt(
        self: &Arc<Self>,
        request: Request,
        cx: Context,
    ) -> Result<Reply, RpcError> {
        let name = request.params.text("name")?;
        let prompt = find(&self.shelves().prompts, "prompt", &name, &cx)?;
        cx.found(Found::Prompt, &name);
        self.behind_layers(prompt.clone().shared(), prompt, Self::run_prompt, request, cx).await
    }

    async fn run_prompt(
        self: Arc<Self>,
        prompt: Arc<PromptEntry>,
        Request { mut params, .. }: Request,
        cx: Context,
    ) -> Result<Reply, RpcError> {
        let arguments =
            prompt.checker.check(params.remove("arguments"), false, cx.limits().nesting);
        self.run(Target::Prompt(prompt), arguments, &params, &cx).await
    }

    pub(super) async fn read_resource(
        self: &Arc<Self>,
        request: Request,
        cx: Context,
    ) -> Result<Reply, RpcError> {
        let uri: String = request.params.require("uri")?;
        if uri.len() > LONGEST_URI {
            return Err(RpcError::invalid_params(format!(
                "`params.uri` is longer than {LONGEST_URI} bytes."
            )));
        }
        let mut refusal = match self.find_resource(&uri, &cx) {
            Ok((resource, variables)) => {
                let found = (Target::Resource(resource.clone(), uri), variables);
                return self
                    .behind_layers(resource.shared(), found, Self::run_resource, request, cx)
                    .await;
            }
            Err(error) => error,
        };
        let sources = self.shelves().sources.clone();
        for entry in sources.iter().filter(|entry| entry.shared.is_visible(&cx)) {
            match self
                .behind_layers(
                    &entry.shared,
                    (entry.clone(), uri.clone()),
                    Self::run_source,
                    request.clone(),
                    cx.clone(),
                )
                .await
            {
                Err(error) if error.code == RpcError::RESOURCE_NOT_FOUND => {}
                // The address may be a later source's.
                Err(error) if !entry.shared.is_open(&cx) => refusal = error,
                outcome => return outcome,
            }
        }
        Err(refusal)
    }

    async fn run_resource(
        self: Arc<Self>,
        (target, variables): (Target, Arguments),
        request: Request,
        cx: Context,
    ) -> Result<Reply, RpcError> {
        self.run(target, Ok(variables), &request.params, &cx).await
    }

    async fn run_source(
        self: Arc<Self>,
        (entry, uri): (Arc<SourceEntry>, String),
        _: Request,
        cx: Context,
    ) -> Result<Reply, RpcError> {
        let result = self.run_other(entry.source.read(&uri, &cx), &cx).await?;
        Ok(fill_in(
            result.ok_or_else(|| RpcError::resource_not_found(&uri))?,
            &uri,
            None,
            &entry.shared,
        ))
    }

    /// Checks an item's scopes, and has `run` serve what was `found` inside that item's layers.
    pub(super) fn behind_layers<T, F>(
        self: &Arc<Self>,
        item: &Shared,
        found: T,
        run: fn(Arc<Self>, T, Request, Context) -> F,
        request: Request,
        cx: Context,
    ) -> BoxFuture<'static, Result<Reply, RpcError>>
    where
        T: Clone + Send + Sync + 'static,
        F: Future<Output = Result<Reply, RpcError>> + Send + 'static,
    {
        let (allowed, server) = (cx.require_scopes(&item.scopes), self.clone());
        let next =
            item.layers.around(move |request, cx| run(server.clone(), found.clone(), request, cx));
        Box::pin(async move {
            allowed?;
            next.run(request, cx).await
        })
    }

    /// A fixed address wins; then the first template that fits, with variables of the right types.
    pub(super) fn find_resource(
        &self,
        uri: &str,
        cx: &Context,
    ) -> Result<(Arc<ResourceEntry>, Arguments), RpcError> {
        let mut refusal = None;
        for (resource, variables) in
            self.shelves().matching(uri).filter(|(resource, _)| resource.shared().is_visible(cx))
        {
            match resource.checker.check(
                Some(Value::from(variables).into()),
                false,
                cx.limits().nesting,
            ) {
                Ok(variables) => return Ok((resource.clone(), variables)),
                Err(error) => refusal = refusal.or(Some(error)),
            }
        }
        let mut error = RpcError::resource_not_found(uri);
        error.message.extend(refusal.map(|refusal| format!(" {refusal}")));
        Err(error)
    }

    async fn run(
        self: &Arc<Self>,
        target: Target,
        arguments: Result<Arguments>,
        params: &Params,
        cx: &Context,
    ) -> Result<Reply, RpcError> {
        let is_plain = !target.shared().needs.asks
            && target.task_use() == TaskUse::Never
            && !target.finishes_on_cancel()
            && self.timeout(&target).is_none();
        let outcome = match arguments {
            Ok(arguments) if is_plain => target.invoke(arguments, cx).await,
            // Boxed, so that the common call does not carry room for it.
            Ok(arguments) => Box::pin(self.run_in_rounds(&target, arguments, params, cx)).await,
            Err(error) => Err(error),
        };
        self.report(&target, outcome, cx)
    }

    pub(super) fn timeout(&self, target: &Target) -> Option<Duration> {
        target.shared().timeout.or(self.settings.timeout)
    }

    pub(super) fn report(
        &self,
        target: &Target,
        outcome: Result<Reply>,
        cx: &Context,
    ) -> Result<Reply, RpcError> {
        outcome.or_else(|error| match (target, self.failure(error, cx)) {
            (Target::Tool(_), failure) => failure.for_tool(cx).map(Reply::from),
            (_, failure) => Err(failure.into()),
        })
    }

    /// Runs code of the author's that is no tool, resource or prompt.
    pub(super) async fn run_other<T>(
        &self,
        work: impl Future<Output = Result<T>>,
        cx: &Context,
    ) -> Result<T, RpcError> {
        let outcome = within(self.settings.timeout, work, cx).await;
        outcome.flatten().map_err(|error| self.failure(error, cx).into())
    }
}

/// Drops `work` if it takes longer than `time`.
pub(super) async fn within<T>(
    time: Option<Duration>,
    work: impl Future<Output = T>,
    cx: &Context,
) -> Result<T> {
    let Some(time) = time else { return Ok(work.await) };
    unless(work, cx.runtime().sleep(time)).await.map_err(|()| {
        cx.exchange.cancellation().cancel();
        Error::new(format!("The call took longer than its time-out of {time:?}. It may have done a part of its work."))
    })
}

pub(super) fn find<E: Shelved>(
    shelf: &Shelf<E>,
    kind: &str,
    key: &str,
    cx: &Context,
) -> Result<Arc<E>, RpcError> {
    shelf.get(key, cx).cloned().ok_or_else(|| {
        let nearest = suggest(key, shelf.visible(0, cx).map(|(_, entry)| entry.key()));
        RpcError::invalid_params(format!("Unknown {kind} `{}`.{nearest}", excerpt(key)))
    })
}
