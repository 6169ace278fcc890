//! The HTTP+SSE transport of 2024-11-05: a GET opens the stream that carries all output, and
//! names the address that takes the client's messages.

use std::sync::Arc;

use http::{HeaderMap, Method, StatusCode, request::Parts};
use mcp_core::{
    jsonrpc::{Message, RpcError},
    wire::{Frame, Outbox, ParamHeaders, STOPPED, Session, Values, at_limit, unless},
};

use super::{
    Body, Response,
    calls::{Reader, Running},
    endpoint::{Shared, caller},
    inject::Head,
    negotiate::{Accepts, is_stateless, named_version, param_headers, stateless_revision},
    receive::{self, RequestBody},
    respond::{self, Refusal},
    session_id::Random,
    sessions::{Key, not_found},
};

use crate::TokioRuntime;

const PARAMETER: &str = "sessionId=";

impl Shared {
    /// `path` is where clients find this address, or empty if only the application knows that.
    pub async fn sse(
        self: &Arc<Self>,
        path: &str,
        head: Head,
        body: impl RequestBody,
    ) -> Result<Response, Refusal> {
        let mut pairs = head.uri.query().unwrap_or_default().split('&');
        match (&head.method, pairs.find_map(|pair| pair.strip_prefix(PARAMETER))) {
            (&Method::GET, _) => self.open(path, &head),
            (&Method::POST, Some(id)) => {
                let random = Random::read(id).ok_or_else(not_found)?;
                self.deliver(random, head, body).await
            }
            _ => {
                receive::discard(&head.headers, body, self.endpoint.limits.header_time);
                let advice = "This is the older HTTP+SSE transport of MCP. It starts with a GET.";
                Ok(respond::wrong_method("GET", advice))
            }
        }
    }

    fn open(self: &Arc<Self>, path: &str, head: &Parts) -> Result<Response, Refusal> {
        Accepts::of(&head.headers)?.require_events()?;
        let random = Random::new()?;
        let (id, key) = (random.to_string(), Key::new(head, random, true));
        let first = format!("event: endpoint\ndata: {path}?{PARAMETER}{id}\n\n");
        let lease = self.sessions.lease(key, &|| Some(Session::new(Some(id.clone()), None)))?;
        let outbox = Arc::new(Outbox::new(&self.endpoint, &caller(head)));
        lease.attach(outbox.clone())?;
        let reader = Reader { outbox, session: lease.session.clone() };
        // The stream carries the replies, so at a shutdown it has to outlast the calls.
        let (shared, caller) = (self.clone(), caller(head));
        let attendant = Box::pin(async move {
            let stopped = async {
                shared.endpoint.closing.raised().await;
                let _either = unless(shared.endpoint.idle(), shared.stopped.raised()).await;
            };
            let ended = unless(stopped, caller.expired(&TokioRuntime::current())).await;
            lease.session.cancel_all(Some(
                ended.map_or("The stream's credentials expired before the call had ended.", |()| {
                    STOPPED
                }),
            ));
            drop(lease);
        });
        Ok(respond::events(Body::events(first.into(), reader, Some(attendant))))
    }

    async fn deliver(
        self: &Arc<Self>,
        random: Random,
        head: Head,
        body: impl RequestBody,
    ) -> Result<Response, Refusal> {
        let (frame, size) = receive::frame(&head, body, &self.endpoint).await?;
        let lease = self.sessions.lease(Key::new(&head, random, true), &|| None)?;
        let stream = lease.stream().filter(|stream| !stream.is_closed()).ok_or_else(not_found)?;
        let request = frame.requests().next();
        // Even a batch without a request gets replies, for its broken members.
        if (request.is_some() || matches!(frame, Frame::Batch(_))) && stream.is_full() {
            at_limit("unread_bytes");
            let limit = self.endpoint.limits.unread_bytes;
            let message = format!(
                "More than {limit} bytes wait on this session's stream (`unread_bytes`). Read them first."
            );
            return Err(Refusal::busy(message).of_request(request.map(|request| &request.id)));
        }
        let param_headers = compare_headers(&head.headers, &frame)
            .map_err(|error| Refusal::from(error).of_request(request.map(|request| &request.id)))?;
        let mut connection = self.connection(head, lease.session.clone(), Values::default());
        connection.param_headers = param_headers;
        (connection.outbox, connection.is_duplex) = (stream, true);
        self.start(&connection, frame, size, Running { _lease: Some(lease), closes: None });
        Ok(respond::empty(StatusCode::ACCEPTED))
    }
}

/// This transport needs no headers. But a gateway trusts those of a stateless revision on any path,
/// so they have to agree with the body. Gives the ones that are left to compare with the arguments.
fn compare_headers(headers: &HeaderMap, frame: &Frame) -> Result<Option<ParamHeaders>, RpcError> {
    let named = named_version(headers)?;
    match frame {
        Frame::One(Message::Request(request)) if is_stateless(named) => {
            stateless_revision(headers, named, request)?;
            Ok(Some(param_headers(headers)))
        }
        Frame::Batch(_) if is_stateless(named) => Err(RpcError::invalid_request(
            "A stateless request cannot be in a batch. Send it on its own.",
        )),
        _ => Ok(None),
    }
}
