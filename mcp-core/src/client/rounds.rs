//! Takes a call through its rounds of questions.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use super::{
    ClientError, Origin, Result,
    call::{Options, read_result},
    lenient,
    relay::Relay,
    state::Inner,
};
use crate::{
    RawJson,
    json::{Members, unquote},
    jsonrpc::{Request, RpcError},
    model::*,
};

/// Far more than any server asks for, so that only one that never stops is cut off.
const MOST_ROUNDS: usize = 100;
/// The pause before a round that the server began without a question.
const EMPTY_ROUND_PAUSE: Duration = Duration::from_millis(250);

/// What a call comes to once its questions are answered.
pub(super) enum Started {
    Ended(RawJson),
    Task(String),
}

/// The `resultType` of a result, which handshake revisions lack.
pub(super) fn result_type(result: &RawJson) -> Option<std::borrow::Cow<'_, str>> {
    unquote(Members::parse(result.as_str())?.get("resultType")?)
}

pub(crate) fn is_tool_error(result: &RawJson) -> bool {
    Members::parse(result.as_str()).is_some_and(|all| all.get("isError") == Some("true"))
}

impl Inner {
    pub async fn start(
        self: &Arc<Self>,
        mut request: Request,
        options: &Options,
    ) -> Result<Started> {
        // Before the gate, so that nobody is asked about a call that cannot be made.
        self.restrict_call(&mut request)?;
        self.pass_gate(&request, options.relay.as_ref()).await?;
        let mut place = match self.recall(&request) {
            Ok(result) if options.relay.is_none() => return Ok(Started::Ended(result)),
            recalled => recalled.err().flatten(),
        };
        for _ in 0..MOST_ROUNDS {
            let result = self.send(&request, options).await.inspect_err(|_| {
                // The page before would go on naming this cursor.
                if let (Some(place), Some(_)) = (&place, request.params.raw("cursor")) {
                    self.invalidate(&place.topic);
                }
            })?;
            match result_type(&result).as_deref() {
                None | Some("complete") => {
                    place
                        .filter(|_| options.relay.is_none())
                        .into_iter()
                        .for_each(|place| self.keep(place, &result));
                    return Ok(Started::Ended(result));
                }
                Some("task") if request.method == "tools/call" => {
                    return Ok(Started::Task(read_result::<TaskInfo>(&result)?.task_id));
                }
                Some("input_required") => place = None,
                Some(other) => {
                    return Err(ClientError::invalid_response(format!(
                        "the server's result is of the unknown type `{}`",
                        crate::text::excerpt(other)
                    )));
                }
            }
            let round: InputRequiredResult =
                lenient::read(result.as_str(), "the server's question")?;
            let answers =
                self.answer_all(round.input_requests.unwrap_or_default(), options).await?;
            let _answered =
                (request.params.remove("inputResponses"), request.params.remove("requestState"));
            round
                .request_state
                .inspect(|state| request.params.insert("requestState", RawJson::of(state)));
            if answers.is_empty() {
                self.runtime.sleep(EMPTY_ROUND_PAUSE).await;
            } else {
                request.params.insert("inputResponses", RawJson::of(&answers));
            }
        }
        Err(ClientError::invalid_response(format!(
            "the server still had questions after {MOST_ROUNDS} rounds"
        )))
    }

    /// One after the other, since one user answers them.
    pub async fn answer_all(
        &self,
        questions: BTreeMap<String, InputRequest>,
        options: &Options,
    ) -> Result<BTreeMap<String, RawJson>> {
        let mut answers = BTreeMap::new();
        for (key, question) in questions {
            let answer = self.answer(question, options.relay.as_ref()).await;
            answers.insert(
                key,
                answer.map_err(|error| ClientError::Denied {
                    message: format!("the server's question got no answer: {}", error.message),
                })?,
            );
        }
        Ok(answers)
    }

    pub async fn answer(
        &self,
        question: InputRequest,
        relay: Option<&Arc<Relay>>,
    ) -> Result<RawJson, RpcError> {
        if let InputRequest::Sample(params) = &question {
            let has_tools = params.tools.is_some() || params.tool_choice.is_some();
            let takes_tools = self.settings.capabilities.has(&["sampling", "tools"]);
            if has_tools && !takes_tools && relay.is_none() {
                return Err(RpcError::invalid_params(
                    "The client has not declared `sampling.tools`.",
                ));
            }
            // The specification's code for a user's no.
            self.pass_sampling(params, relay)
                .await
                .map_err(|error| RpcError::new(-1, error.to_string()))?;
        }
        self.ask(question, self.settings.origin.clone(), relay).await
    }

    /// Puts a question to the caller of a proxied call, or else to the callbacks.
    pub async fn ask(
        &self,
        question: InputRequest,
        origin: Origin,
        relay: Option<&Arc<Relay>>,
    ) -> Result<RawJson, RpcError> {
        if let Some(relay) = relay {
            return relay.ask(question).await;
        }
        let settings = &self.settings;
        let code = match question {
            InputRequest::Elicit(_) => RpcError::INVALID_PARAMS,
            _ => RpcError::METHOD_NOT_FOUND,
        };
        let (name, answering) = match question {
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
}
