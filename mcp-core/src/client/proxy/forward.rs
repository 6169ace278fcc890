//! Passes a request on, and its questions back.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{
    ProxyCore,
    lists::PageRequest,
    parked::Running,
    results::{internal, reply},
};
use crate::{
    client::{
        Client, RemoteTask, Result,
        call::{Callee, Options, read_result},
        relay::Relay,
        rounds::{is_tool_error, result_type},
    },
    protocol::{Method, Params, Reply, Request, RpcError, headers::mirrored_name, model::*},
    server::elicitation::{Binding, foreign_state},
    service::{Context, telemetry::Found},
    util::RawJson,
};

/// How many more copies of a request there are while its server has not read it.
const COPIES: usize = 2;

/// What the proxy seals into a `requestState`.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum State {
    /// The server's own, which does not know one of our callers from another.
    Upstream(String),
    /// The id of a call that waits in this process.
    Parked(String),
}

/// Takes out what describes the caller's own hop.
pub(super) fn strip_meta(params: &mut Params) {
    let Some(meta) = params.remove("_meta") else { return };
    let mut meta = Params::split(meta.as_str()).unwrap_or_default();
    let of_this_hop =
        ["progressToken", keys::VERSION, keys::CAPABILITIES, keys::CLIENT_INFO, keys::LOG_LEVEL];
    of_this_hop.iter().for_each(|key| drop(meta.remove(key)));
    if !meta.is_empty() {
        params.insert("_meta", RawJson::of(&meta));
    }
}

/// The options of a request whose result goes to the caller as it comes.
pub(super) fn passing_through(request: &Request, cx: &Context) -> Options {
    Options {
        relay: Some(Arc::new(Relay::new(&request.method, cx.clone()))),
        is_one_request: true,
        ..Options::default()
    }
}

impl ProxyCore {
    pub(super) async fn forward(&self, mut request: Request, cx: &Context) -> Result<Reply> {
        // A server that goes by the method alone would take it as a notice about another's call.
        if request.method.starts_with("notifications/") {
            return Err(RpcError::method_not_found(&request.method).into());
        }
        strip_meta(&mut request.params);
        // A request for an experimental task of 2025-11-25, which the proxy does not offer.
        if request.is(Method::CallTool) {
            request.params.remove("task");
        }
        let (method, subject) =
            (request.method.clone(), mirrored_name(&request).unwrap_or_default().into_owned());
        let arguments = request.params.raw("arguments").cloned();
        let binding = || {
            Binding::new(
                "proxy",
                &method,
                &subject,
                arguments.as_ref().map_or("{}", RawJson::as_str),
                cx,
            )
        };
        let _copies = cx.hold(COPIES * arguments.as_ref().map_or(0, |json| json.as_str().len()))?;
        let (client, prefix) = self.upstream.route(&mut request).await?;
        let _share =
            self.servers.admit(&self.upstream, client, (1 + COPIES) * cx.exchange.size, cx)?;
        let tool =
            mirrored_name(&request).filter(|_| method == Method::CallTool.name()).map(String::from);
        if let Some(tool) = &tool {
            check_headers(client, tool, arguments.as_ref(), cx).await?;
        }
        // A host routes only the names that its servers have listed.
        let is_routed = matches!(self.upstream, Callee::Host(_));
        match &tool {
            Some(tool) if is_routed || client.core().cache.known_tool(tool).is_some() => {
                cx.found(Found::Tool, &subject)
            }
            None if is_routed && method == Method::GetPrompt.name() => {
                cx.found(Found::Prompt, &subject)
            }
            _ => {}
        }

        let state = request
            .params
            .get::<String>("requestState")?
            .map(|state| self.keys.unseal(&state, &binding()).ok_or_else(foreign_state))
            .transpose()?;
        request.params.remove("requestState");
        let seal = |state: State| self.keys.seal(&state, &binding(), cx).map_err(internal);
        let passes_through = cx.revision().is_stateless()
            && client.core().settings.gate.is_none()
            && client.core().session().await?.server.revision.is_stateless();
        let page = PageRequest::of(&request, client);
        let running = match state {
            Some(State::Parked(id)) => self.parking.resume(
                &id,
                request.params.get("inputResponses")?.unwrap_or_default(),
                cx,
            )?,
            _ if passes_through => {
                if let Some(State::Upstream(state)) = state {
                    request.params.insert("requestState", RawJson::of(&state));
                }
                let result = client.core().send(&request, &passing_through(&request, cx)).await;
                return match result
                    .as_ref()
                    .ok()
                    .and_then(|result| Some((result_type(result)?, result)))
                {
                    Some((kind, result)) if kind == "task" => {
                        self.own_task(read_result(result)?, prefix, cx)
                    }
                    Some((kind, result)) if kind == "input_required" => {
                        let mut round: InputRequiredResult = read_result(result)?;
                        round.request_state = round
                            .request_state
                            .map(|state| seal(State::Upstream(state)))
                            .transpose()?;
                        Ok(super::results::unsigned(round))
                    }
                    _ => reply(&method, result, client, tool.as_deref(), page, cx).await,
                };
            }
            _ => start(client.clone(), request, cx),
        };
        match self.parking.run(running, cx).await? {
            Ok(result) => reply(&method, result, client, tool.as_deref(), page, cx).await,
            Err((id, questions)) => Ok(InputRequiredResult::new()
                .with_input_requests(questions)
                .with_request_state(seal(State::Parked(id))?)
                .into()),
        }
    }
}

/// The whole call, through its rounds and as a task, with its questions put to the caller.
fn start(client: Client, mut request: Request, cx: &Context) -> Running {
    // Answers that were never asked for must not pass a gate.
    request.params.remove("inputResponses");
    let relay = Arc::new(Relay::new(&request.method, cx.clone()));
    let options = Options { relay: Some(relay.clone()), ..Options::default() };
    let end = EndOnDrop(relay.clone());
    let asker = relay.clone();
    let call = Box::pin(async move {
        let _end = end;
        let outcome = async {
            let started = client.core().start(request, &options).await?;
            RemoteTask { client, started, options, read: |result| Ok(result.clone()) }
                .wait_or_cancel()
                .await
        }
        .await;
        // A handshake server is offered every question, so it cannot name what this caller lacks.
        match asker.missing.get() {
            Some(missing) if has_failed(&outcome) => Err(missing.clone().into()),
            _ => outcome,
        }
    });
    Running { relay, call, size: COPIES * cx.exchange.size, rounds: 0 }
}

struct EndOnDrop(Arc<Relay>);

impl Drop for EndOnDrop {
    fn drop(&mut self) {
        self.0.end();
    }
}

/// Whether the server itself says that the call has failed.
fn has_failed(outcome: &Result<RawJson>) -> bool {
    match outcome {
        Ok(result) => is_tool_error(result),
        Err(error) => error.code().is_some(),
    }
}

/// Holds the caller's `Mcp-Param-*` headers against its arguments. The server gets headers that
/// the proxy has made, so it cannot tell.
async fn check_headers(
    client: &Client,
    tool: &str,
    arguments: Option<&RawJson>,
    cx: &Context,
) -> Result<()> {
    let Some(head) = &cx.exchange.mirroring_head else { return Ok(()) };
    if client.core().cache.known_tool(tool).is_none() {
        client.core().learn_tools().await?;
    }
    for mirror in client.core().cache.known_tool(tool).iter().flat_map(|tool| &tool.mirrors) {
        mirror.check(&head.headers, arguments.map_or("{}", RawJson::as_str))?;
    }
    Ok(())
}
