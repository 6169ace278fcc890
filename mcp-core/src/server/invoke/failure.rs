//! What a caller gets to read of a handler's error.

use super::Policy;
use crate::{
    protocol::{
        Error, RpcError,
        handler_error::{Kind, with_causes},
        model::CallToolResult,
    },
    service::Context,
};

/// An error, once it is known what the caller may read of it.
pub(super) enum Failure {
    Message(String),
    Arguments(String),
    Rpc(RpcError),
}

impl Failure {
    /// As anything but a tool reports it. A `From` would show in the compiler's advice to authors.
    pub fn into_rpc(self) -> RpcError {
        match self {
            Self::Message(message) => RpcError::internal(message),
            Self::Arguments(message) => RpcError::invalid_params(message),
            Self::Rpc(error) => error,
        }
    }

    /// As a tool reports it: to the model, where it can.
    pub fn for_tool(self, cx: &Context) -> Result<CallToolResult, RpcError> {
        match self {
            Self::Message(message) => Ok(CallToolResult::error(message)),
            Self::Arguments(message) => cx.revision().refuse_arguments(message),
            Self::Rpc(error) => Err(error),
        }
    }
}

impl Policy {
    pub(super) fn failure(&self, error: Error, cx: &Context) -> Failure {
        let error = match error.0 {
            Kind::Foreign(_) => self.on_error.iter().fold(error, |error, hook| hook(error, cx)),
            _ => error,
        };
        match error.0 {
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
