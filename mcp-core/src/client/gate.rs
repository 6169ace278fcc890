//! A host's say on each call and each sampling request.

use std::{fmt, sync::Arc};

use serde_json::json;

use super::{ClientError, Result, relay::Relay, state::Inner};
use crate::{
    BoxFuture, Caller, RawJson,
    jsonrpc::Request,
    model::*,
    text::{excerpt, shorten},
};

/// What a gate decides.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Verdict {
    /// It goes ahead.
    Allow,
    /// It does not, for this reason.
    Deny(String),
    /// The user confirms it, through `on_form` or a proxy's caller. With neither it is denied.
    Ask,
}

/// A tool's call, or a server's request to run the model, before it goes ahead.
#[derive(Clone)]
#[non_exhaustive]
pub struct Action {
    /// The server's name in the host.
    pub server: String,
    /// For a call: the tool's own name, and the arguments.
    pub call: Option<CallToolParams>,
    /// For a call: the tool's annotations, if the host trusts this server. Otherwise `None`.
    pub hints: Option<ToolAnnotations>,
    /// For sampling: what the server wants the model to read.
    pub sampling: Option<CreateMessageParams>,
    /// Who has called the proxy, if it comes through one.
    pub caller: Option<Caller>,
}

impl Action {
    /// Whether it calls a tool that a trusted server has marked as read-only.
    pub fn is_read_only(&self) -> bool {
        self.hints.as_ref().is_some_and(|hints| hints.read_only_hint == Some(true))
    }

    fn question(&self) -> String {
        let what = match &self.call {
            Some(call) => format!(
                "run `{}` with {}",
                excerpt(&call.name),
                shorten(call.arguments.as_ref().map_or("{}", RawJson::as_str), 2000)
            ),
            None => format!(
                "have the model answer {}",
                shorten(RawJson::of(&self.sampling).as_str(), 2000)
            ),
        };
        format!("May the server `{}` {what}?", self.server)
    }
}

/// Shows neither arguments nor messages, which may hold secrets.
impl fmt::Debug for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Action")
            .field("server", &self.server)
            .field("tool", &self.call.as_ref().map(|call| &call.name))
            .finish_non_exhaustive()
    }
}

pub(super) type Decide = Arc<dyn Fn(Action) -> BoxFuture<'static, Verdict> + Send + Sync>;

#[derive(Clone)]
pub(super) struct Gate {
    pub server: String,
    pub decide: Decide,
}

impl Inner {
    pub async fn pass_gate(&self, request: &Request, relay: Option<&Arc<Relay>>) -> Result<()> {
        if self.settings.gate.is_none() || request.method != "tools/call" {
            return Ok(());
        }
        let call: CallToolParams = request.params.parse().map_err(ClientError::Protocol)?;
        let hints = self
            .known_tool(&call.name)
            .filter(|_| self.settings.is_trusted)
            .and_then(|tool| tool.info.annotations.clone());
        self.pass(|action| Action { call: Some(call), hints, ..action }, relay).await
    }

    pub async fn pass_sampling(
        &self,
        params: &CreateMessageParams,
        relay: Option<&Arc<Relay>>,
    ) -> Result<()> {
        self.pass(|action| Action { sampling: Some(params.clone()), ..action }, relay).await
    }

    async fn pass(
        &self,
        describe: impl FnOnce(Action) -> Action,
        relay: Option<&Arc<Relay>>,
    ) -> Result<()> {
        let Some(Gate { server, decide }) = &self.settings.gate else { return Ok(()) };
        let action = describe(Action {
            server: server.clone(),
            call: None,
            hints: None,
            sampling: None,
            caller: relay.map(|relay| relay.cx().caller().clone()),
        });
        let form = ElicitParams::new(action.question())
            .requested_schema(json!({ "type": "object", "properties": {} }));
        Err(ClientError::Denied(match decide(action).await {
            Verdict::Allow => return Ok(()),
            Verdict::Deny(reason) => reason,
            Verdict::Ask => match self
                .ask(InputRequest::Elicit(form.into()), relay)
                .await
                .map(|answer| answer.parse::<ElicitResult>())
            {
                Ok(Ok(answer)) if answer.action == ElicitAction::Accept => return Ok(()),
                Ok(_) => "the user did not agree".to_owned(),
                Err(error) => {
                    format!("the user has to agree, and cannot be asked: {}", error.message)
                }
            },
        }))
    }
}
