//! Decides how much of a handler's error the caller sees, and in which form.

use super::Policy;
use crate::{
    protocol::{
        Error, RpcError,
        handler_error::{Kind, with_causes},
        model::CallToolResult,
    },
    server::handler::CommonSpec,
    service::Context,
};

/// A handler's error, reduced to what the caller may see.
pub(super) enum Failure {
    Message(String),
    Arguments(String),
    Rpc(RpcError),
}

impl Failure {
    /// Returns the JSON-RPC error that any handler but a tool fails with. This is not a `From`
    /// impl, because the compiler would list that in its messages to authors.
    pub fn into_rpc(self) -> RpcError {
        match self {
            Self::Message(message) => RpcError::internal(message),
            Self::Arguments(message) => RpcError::invalid_params(message),
            Self::Rpc(error) => error,
        }
    }

    /// Returns a tool result with `isError`, which the model reads, or else a JSON-RPC error.
    pub fn for_tool(self, cx: &Context) -> Result<CallToolResult, RpcError> {
        match self {
            Self::Message(message) => Ok(CallToolResult::error(message)),
            Self::Arguments(message) => cx.revision().refuse_arguments(message),
            Self::Rpc(error) => Err(error),
        }
    }
}

impl Policy {
    /// Runs the `on_error` hooks on an error that came through `?`, those of the item's routers
    /// first, and hides its text if need be.
    pub(super) fn failure(&self, mut error: Error, item: &CommonSpec, cx: &Context) -> Failure {
        if error.is_foreign() {
            let hooks = item.on_error.iter().chain(&self.on_error);
            error = hooks.fold(error, |error, hook| hook(error, cx));
        }
        match error.into_kind() {
            Kind::Message(message) => Failure::Message(message),
            Kind::Arguments(message) => Failure::Arguments(message),
            Kind::Rpc(error) => Failure::Rpc(error),
            Kind::Foreign(error) => Failure::Message(cx.disclose(
                with_causes(&*error),
                self.show_errors,
                "The server met an internal error.",
            )),
        }
    }
}
