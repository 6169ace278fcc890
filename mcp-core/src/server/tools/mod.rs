//! Serves `tools/list` and `tools/call`.

mod checks;
mod sources;

pub(super) use self::sources::{Sources, ToolSourceEntry, foreseen};

use std::sync::{Arc, OnceLock};

use async_trait::async_trait;

use self::checks::Checks;
use super::{
    Tool, ToolSpec,
    handler::{CommonSpec, OnCancel, Outlasting, TaskUse},
    invoke::{Invocable, Invoker},
    lists::{Page, list_result},
    registry::{Registered, Registry},
};
use crate::{
    protocol::{
        Method, Params, Reply, Request, Result, Revision, RpcError, check_name,
        model::{CallToolResult, ListToolsResult, ToolInfo},
        revision::wrap_output,
    },
    schema::{Arguments, SchemaText, Warning, publish_input},
    service::{Context, filter::ToolKind, telemetry::Found},
    util::RawJson,
};

pub(super) struct ToolEntry {
    pub spec: ToolSpec,
    /// Compiled for the first call, since most tools of a large server are never called.
    checks: OnceLock<Checks>,
    handler: Box<dyn Tool>,
}

impl ToolEntry {
    pub fn new(mut spec: ToolSpec, handler: Box<dyn Tool>) -> Result<Self, String> {
        check_name(&spec.info.name)?;
        if let Some(exact) = &spec.common.derived {
            spec.input = SchemaText::of(&publish_input(&exact.tree())?);
        }
        // A faulty schema is found now, though its rules are not kept.
        Checks::new(&spec)?;
        spec.common.kind = ToolKind::of(&spec.info);
        if spec.common.needs.starts_task {
            spec.task = spec.task.max(TaskUse::IfSupported);
        }
        Ok(Self { spec, checks: OnceLock::new(), handler })
    }

    pub fn checks(&self) -> &Checks {
        self.checks.get_or_init(|| Checks::new(&self.spec).expect("it compiled at registration"))
    }

    fn info(&self) -> ToolInfo {
        self.spec.whole_info()
    }

    pub fn warnings(&self) -> Vec<Warning> {
        self.info().warnings(Revision::LATEST)
    }

    /// Checks the arguments, and compares them with the HTTP headers that mirror them. The outer
    /// error is for a header, and the inner one for invalid arguments.
    fn check(
        &self,
        given: Option<RawJson>,
        strict: bool,
        cx: &Context,
    ) -> Result<Result<Arguments>, RpcError> {
        let Checks { arguments: checker, mirrors, .. } = self.checks();
        let with_defaults = |arguments| checker.with_defaults(arguments, cx.limits());
        let Some(head) = cx.mirroring_head().filter(|_| !mirrors.is_empty()) else {
            return Ok(checker.check_call(given, strict, cx.limits()).map(with_defaults));
        };
        let arguments = checker.check_call(given.clone(), strict, cx.limits());
        let given = given.as_ref().map_or("{}", RawJson::as_str);
        for mirror in mirrors {
            match &arguments {
                Ok(arguments) => mirror.check(&head.headers, arguments.as_str())?,
                Err(_) => mirror.check_unconverted(&head.headers, given)?,
            }
        }
        Ok(arguments.map(with_defaults))
    }

    fn reply(&self, mut result: CallToolResult, cx: &Context) -> Reply {
        if let Some((schema, checker)) = &self.checks().output {
            if result.is_error != Some(true)
                && let Err(problems) = checker.check(result.structured_content.as_ref())
            {
                let tool = &self.spec.info.name;
                tracing::error!(tool, problems, "a result does not fit its `outputSchema`");
                let message = format!(
                    "The call has run, but its result does not fit the tool's `outputSchema`:{problems}"
                );
                return CallToolResult::error(message).into();
            }
            wrap_output(&mut result, schema, cx.revision());
        }
        result.into()
    }
}

#[async_trait]
impl Invocable for ToolEntry {
    fn method(&self) -> &str {
        Method::CallTool.name()
    }

    fn as_tool(&self) -> Option<&ToolSpec> {
        Some(&self.spec)
    }

    async fn invoke(&self, arguments: Arguments, cx: &Context) -> Result<Reply> {
        Ok(self.reply((*self.handler).call(arguments, cx).await?, cx))
    }
}

pub(super) async fn list(
    registry: &Registry,
    invoker: &Invoker,
    page: Page<'_>,
) -> Result<Reply, RpcError> {
    let entries = registry.entries();
    if entries.tool_sources.is_empty() {
        return page.reply(&entries.tools, ToolEntry::info, list_result!(ListToolsResult));
    }
    Sources { registry, invoker }.list(page).await
}

/// Finds the tool that a call names, among the registered ones or else in a source.
pub(super) async fn find(
    registry: &Registry,
    invoker: &Invoker,
    params: &Params,
    cx: &Context,
) -> Result<Arc<ToolEntry>, RpcError> {
    let name = params.text("name")?;
    let mut tool = registry.entries().tools.get_visible(&name, cx).cloned();
    if tool.is_none() {
        tool = Box::pin(Sources { registry, invoker }.find(&name, cx)).await?;
    }
    let tool = tool.map_or_else(|| refuse(registry, &name, cx), Ok)?;
    cx.found(Found::Tool, &name);
    Ok(tool)
}

/// Says why there is no tool `name`. For one that the filter has removed, the nearest name would be
/// that of a tool which does something else.
fn refuse(registry: &Registry, name: &str, cx: &Context) -> Result<Arc<ToolEntry>, RpcError> {
    let tools = &registry.entries().tools;
    let removed = tools.get(name).filter(|tool| tool.common().meets_conditions(cx));
    let Some(tool) = removed.filter(|tool| !tool.common().is_visible(cx)) else {
        return tools.find("tool", name, cx);
    };
    let only_reads = cx.server.as_ref().is_some_and(|server| server.filter().only_reading);
    let cause = if only_reads && tool.common().kind.may_write {
        "This server runs read-only."
    } else {
        "This server runs with other tags."
    };
    Err(RpcError::invalid_params(format!("Unknown tool `{name}`. {cause}")))
}

/// Calls `tool`. Borrowing the other parameters keeps the future of this most common request small.
pub(super) async fn call(
    invoker: &Arc<Invoker>,
    tool: Arc<ToolEntry>,
    request: &mut Request,
    cx: &Context,
) -> Result<Reply, RpcError> {
    let CommonSpec { scopes, layers, state, .. } = tool.common();
    if scopes.is_empty() && layers.is_empty() && state.is_empty() {
        return run(invoker, tool, &mut request.params, cx).await;
    }
    let run = |invoker, tool, mut request: Request, cx| async move {
        run(&invoker, tool, &mut request.params, &cx).await
    };
    let params = std::mem::take(&mut request.params);
    let request = Request::new(request.id.clone(), request.method.clone(), params);
    invoker.inside_layers(tool.clone().common(), tool, run, request, cx.clone()).await
}

async fn run(
    invoker: &Arc<Invoker>,
    tool: Arc<ToolEntry>,
    params: &mut Params,
    cx: &Context,
) -> Result<Reply, RpcError> {
    let arguments = tool.check(params.remove("arguments"), invoker.is_strict(tool.common()), cx)?;
    let is_plain = !tool.runs_in_rounds() && invoker.timeout(tool.common()).is_none();
    let to_reply = |result: Result<_>| {
        invoker.to_reply(&*tool, result.map(|result| tool.reply(result, cx)), cx)
    };
    match (arguments, tool.spec.on_cancel()) {
        // These two arms are fast paths, which avoid the allocations of `Invoker::run`.
        (Ok(arguments), OnCancel::Drop) if is_plain => {
            to_reply((*tool.handler).call(arguments, cx).await)
        }
        (Ok(arguments), OnCancel::WindDown) if is_plain => {
            let (called, call_cx) = (tool.clone(), cx.clone());
            let work = Box::pin(async move { (*called.handler).call(arguments, &call_cx).await });
            to_reply(Outlasting::with_grace(work, tool.key(), cx).await)
        }
        (arguments, _) => {
            invoker.clone().run(tool, arguments, std::mem::take(params), cx.clone()).await
        }
    }
}
