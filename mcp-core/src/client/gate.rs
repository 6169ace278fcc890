//! The gate, with which a host allows or denies each tool call and each sampling request.

use std::{fmt, sync::Arc};

use crate::{
    exchange::Caller,
    protocol::model::*,
    util::{BoxFuture, RawJson, excerpt, shorten},
};

/// What a gate decides.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Verdict {
    /// The action goes ahead.
    Allow,
    /// The action is refused, for this reason.
    Deny(String),
    /// The user must confirm, through `on_form` or a proxy's caller. With neither, it is denied.
    Ask,
}

/// A tool call or a sampling request that waits for the gate's [`Verdict`].
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Action {
    /// The server's name in the host.
    pub server: String,
    /// What would happen.
    pub kind: ActionKind,
    /// The proxy's caller, if the action comes through a proxy.
    pub caller: Option<Caller>,
}

/// What an [`Action`] would do.
#[derive(Clone)]
#[non_exhaustive]
pub enum ActionKind {
    /// Call one of the server's tools.
    #[non_exhaustive]
    CallTool {
        /// The tool's own name, and the arguments.
        params: Box<CallToolParams>,
        /// The tool's annotations, if the host trusts this server.
        annotations: Option<ToolAnnotations>,
    },
    /// Run the model for the server.
    #[non_exhaustive]
    Sample {
        /// What the server wants the model to read.
        params: Box<CreateMessageParams>,
    },
}

impl Action {
    /// Returns true if the action calls a tool that a trusted server has annotated as read-only.
    pub fn is_read_only(&self) -> bool {
        matches!(
            &self.kind,
            ActionKind::CallTool { annotations: Some(known), .. } if known.read_only_hint == Some(true)
        )
    }

    pub(super) fn confirmation_text(&self) -> String {
        let what = match &self.kind {
            ActionKind::CallTool { params: call, .. } => format!(
                "run `{}` with {}",
                excerpt(&call.name),
                shorten(call.arguments.as_ref().map_or("{}", RawJson::as_str), 2000)
            ),
            ActionKind::Sample { params } => {
                format!("have the model answer {}", shorten(RawJson::of(params).as_str(), 2000))
            }
        };
        format!("May the server `{}` {what}?", self.server)
    }
}

/// Shows neither arguments nor messages, which may hold secrets.
impl fmt::Debug for ActionKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::CallTool { params, .. } => {
                f.debug_struct("CallTool").field("name", &params.name).finish_non_exhaustive()
            }
            Self::Sample { .. } => f.debug_struct("Sample").finish_non_exhaustive(),
        }
    }
}

pub(super) type Decide = Arc<dyn Fn(Action) -> BoxFuture<'static, Verdict> + Send + Sync>;
