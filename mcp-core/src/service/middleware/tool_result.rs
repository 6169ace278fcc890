//! Changes to a tool's result, whether it comes back through the layers or ends a task.

use std::sync::Arc;

use super::{Layers, Next};
use crate::{
    protocol::{
        Method, Reply, RpcError,
        model::{CallToolResult, EmptyResult},
    },
    util::RawJson,
};

impl Next {
    /// Applies `change` to a tool's result, even if the call becomes a task.
    ///
    /// A task's result does not come back through the layers, so [`Reply::get_mut`] misses it.
    ///
    /// ```
    /// use mcp_core::{Reply, jsonrpc::{Request, RpcError}, middleware::Next, model::CallToolResult, prelude::*};
    ///
    /// async fn redact(request: Request, cx: Context, next: Next) -> Result<Reply, RpcError> {
    ///     let withhold = |result: &mut CallToolResult| {
    ///         let structured = result.structured_content.as_ref().map_or("", |json| json.as_str());
    ///         if result.text().contains("sk-") || structured.contains("sk-") {
    ///             *result = CallToolResult::error("The result held a key, so it was withheld.");
    ///         }
    ///     };
    ///     next.map_tool_result(withhold).run(request, cx).await
    /// }
    /// ```
    ///
    /// `change` sees results with `isError`, but no JSON-RPC error. A server runs it once, before
    /// it stores a task's result. A proxy stores none, and runs it on what `tasks/get` and
    /// `subscriptions/listen` pass on: so call this for every request, whatever its method.
    #[must_use]
    pub fn map_tool_result(
        self,
        change: impl Fn(&mut CallToolResult) + Send + Sync + 'static,
    ) -> Self {
        let change = ResultChanges(Arc::new(change));
        Layers::default().around(move |request, mut cx| {
            let (next, change) = (self.clone(), change.clone());
            cx.insert(change.clone().then(cx.get().cloned()));
            async move {
                let is_call = request.is(Method::CallTool);
                let mut reply = next.run(request, cx).await?;
                if is_call {
                    reply = typed_result(reply)?;
                    change.apply(&mut reply);
                }
                Ok(reply)
            }
        })
    }
}

/// The layers' changes to a tool's result, innermost first. A task reads them from its context.
#[derive(Clone)]
pub(crate) struct ResultChanges(Arc<dyn Fn(&mut CallToolResult) + Send + Sync>);

impl ResultChanges {
    fn then(self, outer: Option<Self>) -> Self {
        let Some(outer) = outer else { return self };
        Self(Arc::new(move |result| {
            (self.0)(result);
            (outer.0)(result);
        }))
    }

    pub fn apply(&self, reply: &mut Reply) {
        if let Some(result) = reply.get_mut() {
            (self.0)(result);
        }
    }

    /// Changes the result of a task that has run behind a proxy.
    #[cfg(feature = "client")]
    pub fn apply_to_task(
        mut task: crate::protocol::model::TaskInfo,
        cx: &crate::service::Context,
    ) -> Result<crate::protocol::model::TaskInfo, RpcError> {
        if let (Some(changes), Some(json)) = (cx.get::<Self>(), &mut task.result) {
            let mut result = parse(json)?;
            (changes.0)(&mut result);
            *json = RawJson::of(&result);
        }
        Ok(task)
    }
}

/// Converts a complete reply that [`Reply::json`] created into a typed `CallToolResult`.
fn typed_result(reply: Reply) -> Result<Reply, RpcError> {
    let is_complete = |untyped: &EmptyResult| {
        untyped.extra.get("resultType").is_none_or(|kind| kind == "complete")
    };
    if reply.as_typed().is_some_and(is_complete) {
        return Ok(parse(&reply.unshaped())?.into());
    }
    Ok(reply)
}

/// A result that cannot be changed must not pass. The error omits serde's text, which may quote it.
fn parse(json: &RawJson) -> Result<CallToolResult, RpcError> {
    json.parse().map_err(|_| RpcError::internal("The tool's result is malformed."))
}
