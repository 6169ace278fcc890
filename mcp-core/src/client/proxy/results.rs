//! Converts a server's result, or the failure to get one, into the reply to the proxy's caller.

use std::fmt::Display;

use super::{lists::PageRequest, text_result::TextResult};
use crate::{
    client::{Client, ClientError, Result, call::read_result, lenient::Lenient},
    protocol::{Method, Reply, ResultMessage, RpcError, model::*, revision::wrap_output},
    service::Context,
    util::RawJson,
};

/// The error code for a required URL elicitation. Only 2025-11-25 has it; later revisions forbid
/// it.
const URL_ELICITATION_REQUIRED: i64 = -32042;

pub(super) fn internal(error: impl Display) -> ClientError {
    RpcError::internal(error.to_string()).into()
}

/// Removes the server's `serverInfo` from a result's `_meta`.
pub(super) fn anonymized(mut result: impl ResultMessage) -> Reply {
    result.parts().0.take_if(|meta| meta.remove(keys::SERVER_INFO).is_some() && meta.is_empty());
    result.into()
}

/// Decodes a result by its method, so that it can be fitted to the caller's revision.
pub(super) async fn reply(
    method: &str,
    outcome: Result<RawJson>,
    client: &Client,
    tool: Option<&str>,
    page: Option<PageRequest>,
    cx: &Context,
) -> Result<Reply> {
    fn typed<T: Lenient + ResultMessage>(result: &RawJson) -> Result<Reply> {
        read_result::<T>(result).map(anonymized)
    }
    let result = match outcome {
        Ok(result) => result,
        Err(ClientError::Protocol(error)) => return fit_error(method, error, cx),
        Err(error) => return Err(error),
    };
    if let Some(page) = page {
        return page.reply(method, &result, client, cx).await;
    }
    match Method::parse(method) {
        Some(Method::CallTool) => {
            let mut result = TextResult::read(&result).map_or_else(|| read_result(&result), Ok)?;
            let tool = tool.and_then(|tool| client.core().cache.known_tool(tool));
            if let Some(schema) = tool.as_ref().and_then(|tool| tool.output_schema.as_ref()) {
                wrap_output(&mut result, schema, cx.revision());
            }
            Ok(anonymized(result))
        }
        Some(Method::GetPrompt) => typed::<GetPromptResult>(&result),
        Some(Method::Complete) => typed::<CompleteResult>(&result),
        Some(Method::ReadResource) => typed::<ReadResourceResult>(&result),
        _ => typed::<EmptyResult>(&result),
    }
}

/// Translates a server's error into what a caller on its own revision expects.
fn fit_error(method: &str, error: RpcError, cx: &Context) -> Result<Reply> {
    let names_a_resource = error.data.as_ref().is_some_and(|data| data.get("uri").is_some());
    Ok(match (Method::parse(method), error.code) {
        (_, RpcError::HEADER_MISMATCH | RpcError::UNSUPPORTED_VERSION) => {
            return Err(internal(format_args!("The server behind this proxy refused it: {error}")));
        }
        (_, URL_ELICITATION_REQUIRED) if cx.revision().is_stateless() => {
            return Err(RpcError { code: RpcError::INTERNAL_ERROR, ..error }.into());
        }
        _ if cx.revision().is_stateless() => return Err(error.into()),
        (Some(Method::CallTool), RpcError::MISSING_CAPABILITY) => {
            CallToolResult::error(error.message).into()
        }
        (Some(Method::ListTools), RpcError::METHOD_NOT_FOUND) => ListToolsResult::new([]).into(),
        (Some(Method::ListPrompts), RpcError::METHOD_NOT_FOUND) => {
            ListPromptsResult::new([]).into()
        }
        (Some(Method::ListResources), RpcError::METHOD_NOT_FOUND) => {
            ListResourcesResult::new([]).into()
        }
        (Some(Method::ListResourceTemplates), RpcError::METHOD_NOT_FOUND) => {
            ListResourceTemplatesResult::new([]).into()
        }
        (Some(Method::ReadResource), RpcError::INVALID_PARAMS) if names_a_resource => {
            return Err(RpcError { code: RpcError::RESOURCE_NOT_FOUND, ..error }.into());
        }
        _ => return Err(error.into()),
    })
}

/// Turns a failed tool call into a tool error that the model reads, unless the server has sent a
/// JSON-RPC error itself.
pub(super) fn failure(error: ClientError, cx: &Context) -> Result<Reply, RpcError> {
    match error {
        ClientError::Protocol(error) if error.code != RpcError::INSUFFICIENT_SCOPE => Err(error),
        error => Ok(CallToolResult::error(refusal(error, cx).message).into()),
    }
}

/// Converts a client's error into the JSON-RPC error that the proxy's caller gets.
pub(super) fn refusal(error: ClientError, cx: &Context) -> RpcError {
    const REFUSED: &str = "The server behind this proxy refused the proxy's credentials.";
    let refused = |cause: &dyn Display| cx.disclose(format!("{REFUSED} {cause}"), None, REFUSED);
    let wait = error.retry_after();
    let outcome =
        if error.is_unsent() { "The call has not run." } else { "The call may have run." };
    let refusal = RpcError::internal(match error {
        // The scopes are missing from the proxy's credentials. Passed on as a challenge, this would
        // have the caller sign in again and again, for scopes that another server has chosen.
        ClientError::Protocol(error) if error.code == RpcError::INSUFFICIENT_SCOPE => {
            refused(&error.message)
        }
        ClientError::Unauthorized { .. } => refused(&error),
        ClientError::Protocol(error) => return error,
        ClientError::Timeout { after, .. } => {
            format!("The server behind this proxy did not answer within {after:?}. {outcome}")
        }
        ClientError::Denied { .. } | ClientError::Cancelled => error.to_string(),
        // These errors can hold URLs, socket addresses and the end of a child's stderr.
        _ => cx.disclose(error.to_string(), None, &format!("{} {outcome}", summary(&error))),
    });
    match wait {
        Some(wait) => RpcError { data: RpcError::rate_limited(wait).data, ..refusal },
        None => refusal,
    }
}

/// Describes a failure for a caller who may not see its details.
fn summary(error: &ClientError) -> String {
    match error {
        _ if let Some(wait) = error.retry_after() => format!(
            "The server behind this proxy asks for a pause of {} s.",
            wait.as_millis().div_ceil(1000)
        ),
        _ if let Some(status) = error.status() => {
            format!("The server behind this proxy answered HTTP {status}.")
        }
        ClientError::InvalidInput { .. } => "The proxy's settings for its server are wrong.".into(),
        ClientError::InvalidResponse { .. } => "The proxy cannot read its server's answer.".into(),
        _ if error.is_unsent() => "The proxy cannot start or reach its server.".into(),
        _ => "The proxy got no result from its server.".into(),
    }
}
