//! Passes a server's input requests, and the gate's confirmations, to the user's callbacks.

use std::{collections::BTreeMap, sync::Arc};

use super::{
    Action, ActionKind, ClientBuilder, ClientError, Origin, Result, Verdict, call::Options,
    relay::Relay,
};
use crate::{
    protocol::{RpcError, model::*},
    server::elicitation::confirmation,
    util::RawJson,
};

pub(super) struct Callbacks<'a>(pub &'a ClientBuilder);

impl Callbacks<'_> {
    /// Answers the input requests one after the other, since one user answers them all.
    pub async fn answer_all(
        &self,
        inputs: BTreeMap<String, InputRequest>,
        options: &Options,
    ) -> Result<BTreeMap<String, RawJson>> {
        let mut answers = BTreeMap::new();
        for (key, input) in inputs {
            let answer = self.answer(input, options.relay.as_ref()).await.map_err(|error| {
                let message =
                    format!("the server's input request got no answer: {}", error.message);
                ClientError::Denied { message }
            })?;
            answers.insert(key, answer);
        }
        Ok(answers)
    }

    pub async fn answer(
        &self,
        input: InputRequest,
        relay: Option<&Arc<Relay>>,
    ) -> Result<RawJson, RpcError> {
        if let InputRequest::Sample(params) = &input {
            let has_tools = params.tools.is_some() || params.tool_choice.is_some();
            let takes_tools = self.0.capabilities.has(&["sampling", "tools"]);
            if has_tools && !takes_tools && relay.is_none() {
                return Err(RpcError::invalid_params(
                    "The client has not declared `sampling.tools`.",
                ));
            }
            // -1 is the specification's code for a sampling request that the user rejects.
            self.pass_gate(ActionKind::Sample { params: params.clone() }, relay)
                .await
                .map_err(|error| RpcError::new(-1, error.to_string()))?;
        }
        self.ask(input, self.0.origin.clone(), relay).await
    }

    /// Passes an input request to the caller of a proxied call, or else to the callbacks.
    async fn ask(
        &self,
        input: InputRequest,
        origin: Origin,
        relay: Option<&Arc<Relay>>,
    ) -> Result<RawJson, RpcError> {
        if let Some(relay) = relay {
            return relay.ask(input).await;
        }
        let settings = self.0;
        let code = match input {
            InputRequest::Elicit(_) => RpcError::INVALID_PARAMS,
            _ => RpcError::METHOD_NOT_FOUND,
        };
        let (name, answering) = match input {
            InputRequest::Elicit(visit) if visit.mode == Some(ElicitMode::Url) => {
                ("on_url", settings.on_url.as_ref().map(|show| show(*visit, origin)))
            }
            InputRequest::Elicit(form) => {
                ("on_form", settings.on_form.as_ref().map(|show| show(*form, origin)))
            }
            InputRequest::Sample(params) => {
                ("on_sample", settings.on_sample.as_ref().map(|sample| sample(*params, origin)))
            }
            InputRequest::Roots(_) => {
                ("on_roots", settings.on_roots.as_ref().map(|list| list((), origin)))
            }
        };
        answering
            .ok_or_else(|| RpcError::new(code, format!("The client has no `{name}` callback.")))?
            .await
    }

    /// Fails if the host has a gate, and the gate or the user denies the action.
    pub async fn pass_gate(&self, kind: ActionKind, relay: Option<&Arc<Relay>>) -> Result<()> {
        let Some(decide) = &self.0.gate else { return Ok(()) };
        let origin = Origin { is_gate: true, ..self.0.origin.clone() };
        let action = Action {
            server: origin.server_name().unwrap_or_default().to_owned(),
            kind,
            caller: relay.map(|relay| relay.cx().caller().clone()),
        };
        let mut form = confirmation::form(action.confirmation_text());
        confirmation::add_box(&mut form);
        let message = match decide(action).await {
            Verdict::Allow => return Ok(()),
            Verdict::Deny(reason) => reason,
            Verdict::Ask => match self.ask(form, origin, relay).await {
                Ok(answer) => match confirmation::remove_box(answer).parse() {
                    Ok(ElicitResult { action: ElicitAction::Accept, .. }) => return Ok(()),
                    _ => "the user did not agree".to_owned(),
                },
                Err(error) => {
                    format!("the user has to agree, and cannot be asked: {}", error.message)
                }
            },
        };
        Err(ClientError::Denied { message })
    }
}
