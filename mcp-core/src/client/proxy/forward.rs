//! Forwards a caller's request to its server, and the server's input requests to the caller.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{
    ProxyCore,
    lists::PageRequest,
    parked::{RunOutcome, Running},
    results::{anonymized, internal, reply},
    skills::Destination,
};
use crate::{
    client::{
        Client, RemoteTask, Result,
        call::{Callee, Options, read_result},
        host::Audience,
        relay::Relay,
        rounds::{is_tool_error, result_type},
    },
    protocol::{Method, Params, Reply, Request, RpcError, headers::mirrored_name, model::*},
    server::elicitation::{Binding, foreign_state},
    service::{Context, telemetry::Found},
    util::RawJson,
};

/// How many extra copies of a request the proxy holds until the server has read it.
const COPIES: usize = 2;

/// What the proxy seals into a `requestState`.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum SealedState {
    /// The server's own `requestState`. The server cannot tell the proxy's callers apart.
    Upstream(String),
    /// The id of a call that waits in this process.
    Parked(String),
}

/// Removes the keys of `_meta` that concern only the hop between the caller and the proxy.
pub(super) fn strip_meta(params: &mut Params) {
    let Some(meta) = params.remove("_meta") else { return };
    let mut meta = Params::split(meta.as_str()).unwrap_or_default();
    let of_this_hop =
        ["progressToken", keys::VERSION, keys::CAPABILITIES, keys::CLIENT_INFO, keys::LOG_LEVEL];
    of_this_hop.iter().for_each(|key| drop(meta.remove(key)));
    if !meta.is_empty() {
        params.insert("_meta", meta.to_json());
    }
}

/// Returns the options for a request whose input requests or task go to the caller unresolved.
pub(super) fn passing_through(request: &Request, cx: &Context) -> Options {
    Options {
        relay: Some(Arc::new(Relay::new(&request.method, cx.clone()))),
        passes_through: true,
        ..Options::default()
    }
}

impl ProxyCore {
    pub(super) async fn forward(&self, request: Request, cx: &Context) -> Result<Reply> {
        self.forward_to(None, request, cx).await
    }

    /// Forwards `request` to `destination`, or else to the server that its names are routed to.
    pub(super) async fn forward_to(
        &self,
        destination: Option<&Destination<'_>>,
        mut request: Request,
        cx: &Context,
    ) -> Result<Reply> {
        // A server that looks only at the method would take this for a notification about another
        // caller's call.
        if request.method.starts_with("notifications/") {
            return Err(RpcError::method_not_found(&request.method).into());
        }
        strip_meta(&mut request.params);
        // `task` asks for an experimental task of 2025-11-25, which the proxy does not offer.
        if request.is(Method::CallTool) {
            request.params.remove("task");
        }
        let method = request.method.clone();
        let subject = mirrored_name(&request).unwrap_or_default().into_owned();
        let arguments = request.params.raw("arguments").cloned();
        let arguments_json = arguments.as_ref().map_or("{}", RawJson::as_str);
        let binding = || Binding::new("proxy", &method, &subject, arguments_json, cx);
        let _copies = cx.hold(COPIES * arguments.as_ref().map_or(0, |json| json.as_str().len()))?;
        let (client, prefix) = match destination {
            Some(Destination { member, uri, .. }) => {
                request.params.insert("uri", RawJson::of(uri));
                (&member.client, &*member.naming.prefix)
            }
            None => self.upstream.route(&mut request, Audience::Anyone).await?,
        };
        let _share =
            self.servers.admit(&self.upstream, client, (1 + COPIES) * cx.exchange.size, cx)?;
        let tool = mirrored_name(&request).filter(|_| request.is(Method::CallTool));
        let tool = tool.map(String::from);
        if let Some(tool) = &tool {
            check_headers(client, tool, arguments_json, cx).await?;
        }
        // A host routes only the names that its servers have listed.
        let is_routed = matches!(self.upstream, Callee::Host(_));
        match &tool {
            Some(tool) if is_routed || client.core().cache.known_tool(tool).is_some() => {
                cx.found(Found::Tool, &subject)
            }
            None if is_routed && request.is(Method::GetPrompt) => cx.found(Found::Prompt, &subject),
            _ => {}
        }

        let unseal = |state: String| self.keys.unseal(&state, &binding()).ok_or_else(foreign_state);
        let state = request.params.get("requestState")?.map(unseal).transpose()?;
        request.params.remove("requestState");
        let seal = |state: SealedState| self.keys.seal(&state, &binding(), cx).map_err(internal);
        let passes_through = cx.revision().is_stateless()
            && client.core().settings.gate.is_none()
            && client.core().session().await?.server.revision.is_stateless();
        let page = PageRequest::of(&request, client);
        let running = match state {
            Some(SealedState::Parked(id)) => {
                let answers = request.params.get("inputResponses")?.unwrap_or_default();
                self.parking.resume(&id, answers, cx)?
            }
            _ if passes_through => {
                if let Some(SealedState::Upstream(state)) = state {
                    request.params.insert("requestState", RawJson::of(&state));
                }
                let outcome = client.core().send(&request, &passing_through(&request, cx)).await;
                if let Ok(result) = &outcome {
                    match result_type(result).as_deref() {
                        Some("task") => return self.seal_task(read_result(result)?, prefix, cx),
                        Some("input_required") => {
                            let mut round: InputRequiredResult = read_result(result)?;
                            let state = round.request_state.map(SealedState::Upstream);
                            round.request_state = state.map(seal).transpose()?;
                            return Ok(anonymized(round));
                        }
                        _ => {}
                    }
                }
                return reply(&method, outcome, client, tool.as_deref(), page, cx).await;
            }
            _ => start(client.clone(), request, cx),
        };
        match self.parking.run(running, cx).await? {
            RunOutcome::Ended(result) => {
                reply(&method, result, client, tool.as_deref(), page, cx).await
            }
            RunOutcome::Parked { id, inputs } => Ok(InputRequiredResult::new()
                .with_input_requests(inputs)
                .with_request_state(seal(SealedState::Parked(id))?)
                .into()),
        }
    }
}

/// Starts a call that runs through its rounds and its task, and relays its input requests.
fn start(client: Client, mut request: Request, cx: &Context) -> Running {
    // The caller must not pass the gate with answers that were never asked for.
    request.params.remove("inputResponses");
    let relay = Arc::new(Relay::new(&request.method, cx.clone()));
    let options = Options { relay: Some(relay.clone()), ..Options::default() };
    let end = EndOnDrop(relay.clone());
    let call = Box::pin(async move {
        let outcome = async {
            let started = client.core().start(request, &options).await?;
            let task = RemoteTask { client, started, options, read: |result| Ok(result.clone()) };
            task.wait_or_cancel().await
        };
        let outcome = outcome.await;
        // A handshake server is told of every capability, so it cannot name what this caller lacks.
        match end.0.missing.get() {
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

/// Returns true if the server itself says that the call has failed.
fn has_failed(outcome: &Result<RawJson>) -> bool {
    match outcome {
        Ok(result) => is_tool_error(result),
        Err(error) => error.code().is_some(),
    }
}

/// Compares the caller's `Mcp-Param-*` headers with its arguments. The server cannot, because it
/// gets headers that the proxy has made.
async fn check_headers(client: &Client, tool: &str, arguments: &str, cx: &Context) -> Result<()> {
    let Some(head) = cx.mirroring_head() else { return Ok(()) };
    if client.core().cache.known_tool(tool).is_none() {
        client.core().learn_tools().await?;
    }
    for mirror in client.core().cache.known_tool(tool).iter().flat_map(|tool| &tool.mirrors) {
        mirror.check(&head.headers, arguments)?;
    }
    Ok(())
}
