//! Takes a call through its rounds of questions.

use std::{sync::Arc, time::Duration};

use super::{
    ActionKind, ClientCore, ClientError, Result,
    call::{Options, read_result},
    callbacks::Callbacks,
    lenient,
    relay::Relay,
    restriction::restrict_call,
};
use crate::{
    protocol::{Method, Request, model::*},
    util::{
        RawJson,
        json::{Members, unquote},
    },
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

impl ClientCore {
    pub async fn start(
        self: &Arc<Self>,
        mut request: Request,
        options: &Options,
    ) -> Result<Started> {
        // Before the gate, so that nobody is asked about a call that cannot be made.
        restrict_call(self.target.tool_filter(), &mut request)?;
        self.pass_gate(&request, options.relay.as_ref()).await?;
        let mut place = match self.current_cache().recall(&request) {
            Ok(result) if options.relay.is_none() => return Ok(Started::Ended(result)),
            recalled => recalled.err().flatten(),
        };
        for _ in 0..MOST_ROUNDS {
            let result = self.send(&request, options).await.inspect_err(|_| {
                // The page before would go on naming this cursor.
                if let (Some(place), Some(_)) = (&place, request.params.raw("cursor")) {
                    self.cache.invalidate(&place.topic);
                }
            })?;
            match result_type(&result).as_deref() {
                None | Some("complete") => {
                    if let Some(place) = place.filter(|_| options.relay.is_none()) {
                        self.current_cache().keep(place, &result);
                    }
                    return Ok(Started::Ended(result));
                }
                Some("task") if request.is(Method::CallTool) => {
                    return Ok(Started::Task(read_result::<TaskInfo>(&result)?.task_id));
                }
                Some("input_required") => place = None,
                Some(other) => {
                    return Err(ClientError::invalid_response(format!(
                        "the server's result is of the unknown type `{}`",
                        crate::util::excerpt(other)
                    )));
                }
            }
            let round: InputRequiredResult =
                lenient::read(result.as_str(), "the server's question")?;
            let answers = Callbacks(&self.settings)
                .answer_all(round.input_requests.unwrap_or_default(), options)
                .await?;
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

    async fn pass_gate(
        self: &Arc<Self>,
        request: &Request,
        relay: Option<&Arc<Relay>>,
    ) -> Result<()> {
        if self.settings.gate.is_none() || !request.is(Method::CallTool) {
            return Ok(());
        }
        let call: CallToolParams = request.params.parse().map_err(ClientError::Protocol)?;
        let annotations = self.current_annotations(&call.name).await;
        Callbacks(&self.settings)
            .pass_gate(ActionKind::CallTool { params: call.into(), annotations }, relay)
            .await
    }

    /// What a trusted server says about a tool now. It is asked again if its list has ended.
    async fn current_annotations(self: &Arc<Self>, name: &str) -> Option<ToolAnnotations> {
        if !self.settings.is_trusted {
            return None;
        }
        self.session().await.ok()?;
        if self.current_cache().is_tool_stale(name) {
            return self.listed_annotations(name).await;
        }
        self.current_cache().annotations(name)
    }
}
