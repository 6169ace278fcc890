//! A server's tools.

use std::sync::{Arc, OnceLock};

use async_trait::async_trait;
use serde_json::Value;

use super::{
    Inner, List,
    calls::{Callee, Target, find},
    dispatch::Methods,
    entry::{Entry, Item, from_spec},
    shelf::Shelved,
};
use crate::{
    Arguments, Context, RawJson, Reply, Result, Revision, Tool, ToolSpec, Warning,
    arguments::{Checker, OutputChecker},
    handler::{Lasting, OnCancel, Shared, TaskUse, check_name},
    jsonrpc::{Params, Request, RpcError},
    model::{CallToolResult, ToolInfo},
    observe::Found,
    revision::wrap_output,
    wire::HeaderCheck,
};

/// A tool as its author registered it.
pub(super) struct ToolItem(pub ToolSpec, pub Box<dyn Tool>);

impl Item for ToolItem {
    from_spec!(Tools, "tool", name);

    fn methods(&self) -> &'static [Methods] {
        &[]
    }

    fn prepare(self: Box<Self>) -> Result<Entry, String> {
        let Self(mut spec, handler) = *self;
        check_name(&spec.info.name)?;
        let (exact, support) = (spec.shared.derived.take(), spec.shared.support);
        let checker = match &exact {
            Some(exact) => {
                spec.info.input_schema = (support.publish)(exact)?;
                Checker::derived(exact, support)?.refusing_ignored(spec.is_destructive())
            }
            None if spec.info.input_schema["type"] == "object" => {
                Checker::supplied(&spec.info.input_schema, support)?
            }
            None => return Err("its `inputSchema` needs `\"type\": \"object\"`".to_owned()),
        };
        let headers = (support.headers)(&spec.info.input_schema)?;
        if spec.info.output_schema.as_ref().is_some_and(|schema| !schema.is_object()) {
            return Err("its `outputSchema` must be a JSON object".to_owned());
        }
        if spec.shared.needs.starts_task {
            spec.task = spec.task.max(TaskUse::IfSupported);
        }
        let output = OnceLock::new();
        Ok(Entry::Tool(Arc::new(ToolEntry { spec, checker, output, headers, handler })))
    }
}

pub(super) struct ToolEntry {
    pub spec: ToolSpec,
    pub checker: Checker,
    /// Made for the first result, since most tools of a large server never have one.
    output: OnceLock<OutputChecker>,
    headers: Option<HeaderCheck>,
    handler: Box<dyn Tool>,
}

impl ToolEntry {
    pub fn warnings(&self) -> Vec<Warning> {
        self.spec.info.warnings(Revision::LATEST)
    }

    fn reply(&self, mut result: CallToolResult, cx: &Context) -> Reply {
        if let Some(schema) = &self.spec.info.output_schema {
            if result.is_error != Some(true)
                && let Err(problems) = self.check_output(&result, schema)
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

    fn check_output(&self, result: &CallToolResult, schema: &Value) -> Result<(), String> {
        let checker = self.output.get_or_init(|| OutputChecker::new(schema));
        checker.check(result.structured_content.as_ref())
    }
}

#[async_trait]
impl Callee for ToolEntry {
    fn method(&self) -> &'static str {
        "tools/call"
    }

    fn as_tool(&self) -> Option<&ToolSpec> {
        Some(&self.spec)
    }

    async fn invoke(&self, arguments: Arguments, cx: &Context) -> Result<Reply> {
        Ok(self.reply((*self.handler).call(arguments, cx).await?, cx))
    }
}

impl Context {
    /// The server's tool of this name, if this caller can see it. A [middleware](crate::middleware)
    /// reads its annotations here.
    ///
    /// There is none in a layer around another kind of service, such as a proxy.
    pub fn tool_info(&self, name: &str) -> Option<ToolInfo> {
        Some(self.server.as_ref()?.0.shelves().tools.get(name, self)?.spec.info.clone())
    }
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

    pub(super) fn is_strict(&self, tool: &ToolEntry) -> bool {
        tool.shared().strict || self.settings.strict
    }

    async fn run_tool(
        self: &Arc<Self>,
        tool: Arc<ToolEntry>,
        params: &mut Params,
        cx: &Context,
    ) -> Result<Reply, RpcError> {
        let strict = self.is_strict(&tool);
        let given = params.remove("arguments");
        let headers = tool.headers.as_ref().zip(cx.exchange.param_headers.as_ref());
        let mirrored = headers.map(|headers| (headers, given.clone()));
        let arguments = tool.checker.check_call(given, strict, cx.limits());
        if let Some(((check, headers), given)) = mirrored {
            check(headers, given.as_ref().map_or("{}", RawJson::as_str), arguments.as_ref().ok())?;
        }
        let is_plain = tool.shared().needs.rounds.is_none() && self.timeout(&*tool).is_none();
        let report = |result: Result<_>| {
            self.report(&*tool, result.map(|result| tool.reply(result, cx)), cx)
        };
        match (arguments, tool.spec.on_cancel()) {
            // These two do without the boxes that `run` takes.
            (Ok(arguments), OnCancel::Drop) if is_plain => {
                report((*tool.handler).call(arguments, cx).await)
            }
            (Ok(arguments), OnCancel::WindDown) if is_plain => {
                let (callee, own) = (tool.clone(), cx.clone());
                let work = Box::pin(async move { (*callee.handler).call(arguments, &own).await });
                report(Lasting::for_the_grace(work, tool.key(), cx).await)
            }
            (arguments, _) => {
                self.clone()
                    .run(tool as Target, arguments, std::mem::take(params), cx.clone())
                    .await
            }
        }
    }
}
