//! Streamable HTTP: one path for stateless requests and for handshake sessions.

use std::{future::poll_fn, time::Duration};

use bytes::Bytes;
use http::{
    HeaderName, HeaderValue, Method, StatusCode,
    header::{RETRY_AFTER, WWW_AUTHENTICATE},
};
use mcp_core::{
    engine::{Accepted, Opened, Role},
    jsonrpc::RpcError,
};

use super::{
    Body, Config, Response,
    accept::Accepts,
    auth::Challenger,
    body::encode_events,
    endpoint::EndpointState,
    head::Head,
    receive::{self, RequestBody},
    respond::{self, Refusal},
};
use crate::{transport::bytes_of, util::unless};

/// After this long, a call's response becomes an event stream, whose SSE comments keep the
/// connection open. Until then an error can still set the HTTP status.
const LONG_CALL: Duration = Duration::from_secs(5);
/// The same for a tool call whose stream starts with a priming event. It is shorter, because a
/// client can resume the call only once it has that event.
const LONG_PRIMED_CALL: Duration = Duration::from_secs(1);

impl EndpointState {
    pub async fn get_or_delete(&self, head: Head) -> Result<Response, Refusal> {
        let request = head.for_engine();
        if head.method == Method::GET {
            let accept = || Accepts::of(&head.headers)?.require_events();
            if let Some(opened) = self.engine.open_stream(request, accept).await? {
                return Ok(match opened {
                    Opened::Listening(stream) => {
                        respond::events(Body::events(Bytes::new(), stream))
                    }
                    Opened::Resumed(stream) => {
                        respond::events(Body::resumable(stream, self.config.close_streams_after))
                    }
                    // The SSE standard's way to tell a client to stop reconnecting.
                    Opened::Ended => respond::empty(StatusCode::NO_CONTENT),
                });
            }
        } else if head.method == Method::DELETE && self.engine.delete_session(request).await? {
            return Ok(respond::empty(StatusCode::NO_CONTENT));
        }
        let advice = "This is an MCP server. POST a JSON-RPC message here; GET and DELETE need an `Mcp-Session-Id`.";
        Ok(respond::wrong_method("POST", advice))
    }

    pub async fn post(&self, head: Head, body: impl RequestBody) -> Result<Response, Refusal> {
        let incoming = receive::incoming(&head, body, &self.engine).await?;
        let id = incoming.id().cloned();
        let with_id = |refusal: Refusal| refusal.with_id(id.as_ref());
        let accepts = Accepts::of(&head.headers).map_err(with_id)?;
        if incoming.opens_stream() {
            accepts.require_events().map_err(with_id)?;
        }
        let challenger = Challenger::new(&self.config, &head);
        let request = head.for_engine();
        drop(head);
        let accepted = self.engine.post(request, incoming, accepts.events).await;
        let accepted = accepted.map_err(|refused| with_id(refused.into()))?;
        Ok(respond_to(accepted, accepts, challenger, &self.config).await)
    }
}

/// Responds with JSON if the reply is the first message and comes soon, and otherwise with a
/// stream.
async fn respond_to(
    mut post: Accepted,
    accepts: Accepts,
    challenger: Challenger<'_>,
    config: &Config,
) -> Response {
    let Some(stream) = post.messages.take() else { return respond::empty(StatusCode::ACCEPTED) };
    let long_call = async {
        let time = match &post.resumption {
            _ if !accepts.expects_events => Duration::MAX,
            Some(resumption) if resumption.is_urgent() => LONG_PRIMED_CALL,
            _ => LONG_CALL,
        };
        Box::pin(tokio::time::sleep(time)).await;
    };
    let mut messages = match unless(poll_fn(|cx| stream.poll_take(cx.waker())), long_call).await {
        Ok(Some(messages)) => messages,
        Ok(None) if !accepts.expects_events => return respond::empty(StatusCode::NO_CONTENT),
        // The call was cancelled, or is still running.
        Ok(None) | Err(()) => Vec::new(),
    };
    let reply = match &messages[..] {
        [only] if only.role != Role::Other => Some(&only.role),
        _ => None,
    };
    // A refused `initialize` starts no session.
    post.new_session_id.take_if(|_| reply.is_some_and(|role| *role != Role::Result));
    let mut response = match reply.map(|role| (role, status(role, &post))) {
        Some((role, status)) if accepts.json || status != StatusCode::OK => {
            let header = retry_header(role, &challenger);
            let mut response = respond::json(status, bytes_of(messages.swap_remove(0)));
            response.headers_mut().extend(header);
            response
        }
        _ => match post.resumption {
            None => respond::events(Body::events(encode_events(messages), stream.into())),
            Some(resumption) => match resumption.start(messages, stream) {
                Ok(stream) => respond::events(Body::resumable(stream, config.close_streams_after)),
                Err(error) => Refusal::from(error).into_response(),
            },
        },
    };
    if let Some(id) = post.new_session_id.and_then(|id| id.parse().ok()) {
        response.headers_mut().append("mcp-session-id", id);
    }
    response
}

/// Returns the header that tells a refused client when to retry, or which scopes to request.
fn retry_header(role: &Role, challenger: &Challenger<'_>) -> Option<(HeaderName, HeaderValue)> {
    match role {
        Role::RateLimited(Some(wait)) => {
            Some((RETRY_AFTER, (wait.as_secs_f64().ceil() as u64).max(1).into()))
        }
        Role::InsufficientScope(Some(scopes)) => {
            let scopes: Vec<_> = scopes.iter().map(String::as_str).collect();
            Some((WWW_AUTHENTICATE, challenger.challenge(Some("insufficient_scope"), &scopes)))
        }
        _ => None,
    }
}

/// Returns the HTTP status of a reply. The 2026-07-28 schema requires 400 for
/// `HeaderMismatchError`, `MissingRequiredClientCapabilityError` and
/// `UnsupportedProtocolVersionError`. Only a stateless client gets 404, which a handshake client
/// would take to mean that its session is gone.
fn status(role: &Role, post: &Accepted) -> StatusCode {
    match role {
        Role::RateLimited(_) => StatusCode::TOO_MANY_REQUESTS,
        Role::InsufficientScope(_) => StatusCode::FORBIDDEN,
        Role::Error(RpcError::BUSY) => StatusCode::SERVICE_UNAVAILABLE,
        Role::Error(RpcError::METHOD_NOT_FOUND) if post.is_stateless => StatusCode::NOT_FOUND,
        Role::Error(
            RpcError::HEADER_MISMATCH
            | RpcError::MISSING_CAPABILITY
            | RpcError::UNSUPPORTED_VERSION,
        ) if post.is_stateless => StatusCode::BAD_REQUEST,
        Role::Error(RpcError::INVALID_REQUEST) if !post.was_admitted => StatusCode::BAD_REQUEST,
        _ => StatusCode::OK,
    }
}
