//! The three methods that run an author's code, and how its errors are reported.

use std::sync::Arc;

use serde_json::Value;

use super::{
    Inner,
    entry::{ResourceEntry, ToolEntry},
};
use crate::{
    Arguments, Context, Error, Object, Reply,
    error::{Kind, with_causes},
    json::Text,
    jsonrpc::{Params, RpcError},
    model::CallToolResult,
    revision::wrap_output,
    text::{excerpt, suggest},
};

/// No real address is longer, and matching templates against megabytes would be slow.
const LONGEST_URI: usize = 64 << 10;

/// An error, once it is known what the caller may read of it.
enum Failure {
    Message(String),
    Arguments(String),
    Rpc(RpcError),
}

impl From<Failure> for RpcError {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Message(message) => Self::internal(message),
            Failure::Arguments(message) => Self::invalid_params(message),
            Failure::Rpc(error) => error,
        }
    }
}

impl Inner {
    pub(super) async fn call_tool(
        self: &Arc<Self>,
        mut params: Params,
        cx: Context,
    ) -> Result<Reply, RpcError> {
        let Text(name) = params.require("name")?;
        let tools = &self.shelves.tools;
        let tool = tools.get(&name).ok_or_else(|| {
            unknown("tool", &name, tools.iter().map(|tool| &*tool.spec.info.name))
        })?;
        let strict = tool.spec.strict || self.settings.strict;
        let arguments = match tool.rules.check(
            params.remove("arguments"),
            strict,
            cx.exchange.endpoint.limits.nesting,
        ) {
            Ok(arguments) => arguments,
            Err(error) => return self.tool_failure(error, &cx).map(Reply::from),
        };
        if let Some(headers) = &cx.exchange.param_headers {
            tool.mirrors.iter().try_for_each(|mirror| mirror.check(headers, &arguments))?;
        }
        if !tool.spec.finish_on_cancel {
            return self.run_tool(tool, arguments, &cx).await;
        }
        let (server, tool, exchange) = (self.clone(), tool.clone(), cx.exchange.clone());
        exchange.run_to_end(async move { server.run_tool(&tool, arguments, &cx).await }).await
    }

    async fn run_tool(
        &self,
        tool: &ToolEntry,
        arguments: Arguments,
        cx: &Context,
    ) -> Result<Reply, RpcError> {
        let mut result =
            tool.handler.call(arguments, cx).await.or_else(|error| self.tool_failure(error, cx))?;
        if let Some(schema) = &tool.spec.info.output_schema {
            wrap_output(&mut result, schema, cx.revision());
        }
        Ok(result.into())
    }

    fn tool_failure(&self, error: Error, cx: &Context) -> Result<CallToolResult, RpcError> {
        match self.failure(error, cx) {
            Failure::Message(message) => Ok(CallToolResult::error(message)),
            Failure::Arguments(message) => cx.revision().refuse_arguments(message),
            Failure::Rpc(error) => Err(error),
        }
    }

    pub(super) async fn read_resource(
        &self,
        params: Params,
        cx: Context,
    ) -> Result<Reply, RpcError> {
        let Text(uri) = params.require("uri")?;
        if uri.len() > LONGEST_URI {
            return Err(RpcError::invalid_params(format!(
                "`params.uri` is longer than {LONGEST_URI} bytes."
            )));
        }
        let (resource, variables) = self.find_resource(&uri, &cx)?;
        let read = resource
            .handler
            .read(&uri, variables, &cx)
            .await
            .map_err(|error| self.failure(error, &cx))?;
        let mut result = read.ok_or_else(|| RpcError::resource_not_found(&uri))?;
        for contents in result.contents.iter_mut().filter(|contents| contents.uri.is_empty()) {
            contents.uri = uri.to_string();
            contents.mime_type = resource.spec.info.mime_type.clone().or(contents.mime_type.take());
        }
        result.ttl_ms.get_or_insert(resource.spec.cache.ttl_ms);
        result.cache_scope.get_or_insert(resource.spec.cache.scope);
        Ok(result.into())
    }

    /// A fixed address wins; then the first template that fits, with variables of the right types.
    fn find_resource(
        &self,
        uri: &str,
        cx: &Context,
    ) -> Result<(Arc<ResourceEntry>, Arguments), RpcError> {
        let fixed = self.shelves.resources.get(uri).map(|resource| (resource, Object::new()));
        let templated =
            self.shelves.templates.iter().filter_map(|resource| {
                Some((resource, resource.template.as_ref()?.variables(uri)?))
            });
        let mut refusal = None;
        for (resource, variables) in fixed.into_iter().chain(templated) {
            match resource.rules.check(
                Some(Value::from(variables).into()),
                false,
                cx.exchange.endpoint.limits.nesting,
            ) {
                Ok(variables) => return Ok((resource.clone(), variables)),
                Err(error) => refusal = refusal.or(Some(error)),
            }
        }
        let mut error = RpcError::resource_not_found(uri);
        error.message.extend(refusal.map(|refusal| format!(" {refusal}")));
        Err(error)
    }

    pub(super) async fn get_prompt(
        &self,
        mut params: Params,
        cx: Context,
    ) -> Result<Reply, RpcError> {
        let Text(name) = params.require("name")?;
        let prompts = &self.shelves.prompts;
        let prompt = prompts.get(&name).ok_or_else(|| {
            unknown("prompt", &name, prompts.iter().map(|prompt| &*prompt.spec.info.name))
        })?;
        let arguments = prompt.rules.check(
            params.remove("arguments"),
            false,
            cx.exchange.endpoint.limits.nesting,
        );
        let got = async { prompt.handler.get(arguments?, &cx).await };
        let mut result = got.await.map_err(|error| self.failure(error, &cx))?;
        result.description = result.description.or_else(|| prompt.spec.info.description.clone());
        Ok(result.into())
    }

    fn failure(&self, error: Error, cx: &Context) -> Failure {
        let error = match (&error.0, &self.settings.on_error) {
            (Kind::Foreign(_), Some(hook)) => hook(error),
            _ => error,
        };
        match error.0 {
            Kind::Message(message) => Failure::Message(message),
            Kind::Arguments(message) => Failure::Arguments(message),
            Kind::Rpc(error) => Failure::Rpc(error),
            Kind::Foreign(error) => {
                let error = with_causes(error);
                if self.settings.show_errors.unwrap_or(cx.exchange.endpoint.is_local) {
                    tracing::warn!(error, "a handler failed");
                    return Failure::Message(error);
                }
                let reference = cx.random_id().unwrap_or_default();
                tracing::error!(error, reference, "a handler failed");
                Failure::Message(format!(
                    "The server met an internal error. Its log has the details under the reference {reference}."
                ))
            }
        }
    }
}

fn unknown<'a>(kind: &str, asked: &str, known: impl Iterator<Item = &'a str>) -> RpcError {
    RpcError::invalid_params(format!(
        "Unknown {kind} `{}`.{}",
        excerpt(asked),
        suggest(asked, known)
    ))
}
