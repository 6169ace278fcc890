//! Takes a call through the gate, the cache and its rounds of `input_required` results.

use std::{borrow::Cow, sync::Arc, time::Duration};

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
        RawJson, excerpt,
        json::{Members, unquote},
    },
};

/// The limit on rounds. It is so high that only a server which never stops reaches it.
const MOST_ROUNDS: usize = 100;
/// The pause after an `input_required` result that has no input requests.
const EMPTY_ROUND_PAUSE: Duration = Duration::from_millis(250);

/// The outcome of a call once its input requests are answered.
pub(super) enum Started {
    Ended(RawJson),
    Task(String),
}

/// Returns the `resultType` of a result. Handshake revisions have none.
pub(super) fn result_type(result: &RawJson) -> Option<Cow<'_, str>> {
    unquote(Members::parse(result.as_str())?.get("resultType")?)
}

pub(super) fn is_tool_error(result: &RawJson) -> bool {
    Members::parse(result.as_str()).is_some_and(|all| all.get("isError") == Some("true"))
}

impl ClientCore {
    pub async fn start(
        self: &Arc<Self>,
        mut request: Request,
        options: &Options,
    ) -> Result<Started> {
        // This comes before the gate, so that nobody is asked about a call that cannot be made.
        restrict_call(self.target.tool_filter(), &mut request)?;
        self.pass_gate(&request, options.relay.as_ref()).await?;
        let mut slot = match self.current_cache().recall(&request) {
            Ok(result) if options.relay.is_none() => return Ok(Started::Ended(result)),
            recalled => recalled.err().flatten(),
        };
        for _ in 0..MOST_ROUNDS {
            let result = self.send(&request, options).await.inspect_err(|_| {
                // The cached previous page would keep giving out the cursor that has just failed.
                if let (Some(slot), Some(_)) = (&slot, request.params.raw("cursor")) {
                    self.cache.invalidate(&slot.topic);
                }
            })?;
            match result_type(&result).as_deref() {
                None | Some("complete") => {
                    if let Some(slot) = slot.filter(|_| options.relay.is_none()) {
                        self.current_cache().keep(slot, &result);
                    }
                    return Ok(Started::Ended(result));
                }
                Some("task") if request.is(Method::CallTool) => {
                    return Ok(Started::Task(read_result::<TaskInfo>(&result)?.task_id));
                }
                Some("input_required") => slot = None,
                Some(other) => {
                    return Err(ClientError::invalid_response(format!(
                        "the server's result is of the unknown type `{}`",
                        excerpt(other)
                    )));
                }
            }
            let round: InputRequiredResult =
                lenient::read(result.as_str(), "the server's input request")?;
            let inputs = round.input_requests.unwrap_or_default();
            let answers = Callbacks(&self.settings).answer_all(inputs, options).await?;
            request.params.remove("inputResponses");
            request.params.remove("requestState");
            if let Some(state) = &round.request_state {
                request.params.insert("requestState", RawJson::of(state));
            }
            if answers.is_empty() {
                self.runtime.sleep(EMPTY_ROUND_PAUSE).await;
            } else {
                request.params.insert("inputResponses", RawJson::of(&answers));
            }
        }
        let message = format!("the server still had input requests after {MOST_ROUNDS} rounds");
        Err(ClientError::invalid_response(message))
    }

    async fn pass_gate(
        self: &Arc<Self>,
        request: &Request,
        relay: Option<&Arc<Relay>>,
    ) -> Result<()> {
        if self.settings.gate.is_none() || !request.is(Method::CallTool) {
            return Ok(());
        }
        let call: CallToolParams = request.params.parse()?;
        let annotations = self.current_annotations(&call.name).await;
        let action = ActionKind::CallTool { params: call.into(), annotations };
        Callbacks(&self.settings).pass_gate(action, relay).await
    }

    /// Returns a tool's annotations if the server is trusted. A stale list is fetched again first.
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
