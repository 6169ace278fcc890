//! Streamable HTTP: one address for stateless requests and for handshake sessions.

use std::{
    future::pending,
    sync::Arc,
    task::{Context, Waker},
};

use bytes::Bytes;
use http::{HeaderName, HeaderValue, Method, StatusCode, request::Parts};
use mcp_core::{
    Revision,
    jsonrpc::{Message, Request},
    wire::{Frame, Handshake, Role, Session, Values, requested_revision, unless},
};

use super::{
    Body, Response,
    auth::Challenger,
    calls::{self, Reader, Running},
    endpoint::{Shared, caller},
    inject::Head,
    negotiate::{Accepts, named_version, param_headers, stateless_revision, values_of},
    receive::{self, RequestBody},
    respond::{self, Refusal},
    session_id::{self, Random},
    sessions::{Key, Lease, not_found},
};

use crate::TokioRuntime;

const SESSION_ID: &str = "mcp-session-id";

/// Whom a POST comes from.
#[derive(Default)]
struct Client {
    session: Arc<Session>,
    lease: Option<Lease>,
    stateless: Option<Revision>,
    /// The id that `initialize` hands out.
    new_id: Option<HeaderValue>,
}

impl Shared {
    pub async fn get_or_delete(&self, head: Head) -> Result<Response, Refusal> {
        let named = named_version(&head.headers)?.map(requested_revision).transpose()?;
        let is_for_session = matches!(head.method, Method::GET | Method::DELETE)
            && !named.is_some_and(Revision::is_stateless);
        let lease = is_for_session.then(|| self.lease(&head)).transpose()?.flatten();
        if let (Some(lease), Some(replicas)) = (&lease, &self.config.replicas) {
            replicas.sync(lease).await?;
            if head.method == Method::DELETE {
                replicas.delete(lease).await?;
            }
        }
        match lease {
            Some(lease) if head.method == Method::GET => self.session_stream(head, lease),
            Some(lease) => {
                lease.delete();
                Ok(respond::empty(StatusCode::NO_CONTENT))
            }
            None => {
                let advice = "This is an MCP server. POST a JSON-RPC message here; GET and DELETE need an `Mcp-Session-Id`.";
                Ok(respond::wrong_method("POST", advice))
            }
        }
    }

    pub async fn post(
        self: &Arc<Self>,
        head: Head,
        body: impl RequestBody,
    ) -> Result<Response, Refusal> {
        let (frame, size) = receive::frame(&head, body, &self.endpoint).await?;
        let request = match &frame {
            Frame::One(Message::Request(request)) => Some(request),
            _ => None,
        };
        let admit = || {
            let accepts = Accepts::of(&head.headers)?;
            if request.is_some_and(|request| request.method == "subscriptions/listen") {
                accepts.require_events()?;
            }
            Ok((accepts, self.identify(&head, &frame, request)?))
        };
        let (accepts, mut client) = admit()
            .map_err(|refusal: Refusal| refusal.of_request(request.map(|request| &request.id)))?;

        let mut values = Values::default();
        if let (Some(lease), Some(replicas)) = (&client.lease, &self.config.replicas) {
            let catching_up = Box::pin(async {
                let _held = self.endpoint.request_bytes(&caller(&head)).with(size)?;
                replicas.sync(lease).await?;
                replicas.pass_on(lease, &frame).await
            });
            values = catching_up
                .await
                .map_err(|refusal| refusal.of_request(request.map(|request| &request.id)))?;
        }
        let (stateless, mut new_id) = (client.stateless, client.new_id.take());
        let challenger = Challenger::new(&self.config, &head);
        let (reader, was_admitted) = {
            let Client { session, lease, .. } = client;
            let param_headers = stateless.map(|_| param_headers(&head.headers));
            let mut connection = self.connection(head, session, values);
            (connection.revision, connection.param_headers) = (stateless, param_headers);
            connection.only_replies = !accepts.events;
            let reader =
                Reader { outbox: connection.outbox.clone(), session: connection.session.clone() };
            let running = Running { _lease: lease, closes: Some(connection.outbox.clone()) };
            (reader, self.start(&connection, frame, size, running))
        };
        if !was_admitted && reader.outbox.is_empty() {
            return Ok(respond::empty(StatusCode::ACCEPTED));
        }
        let status = |role| {
            // A refused `initialize` starts no session.
            new_id.take_if(|_| role != Role::Result);
            calls::status(role, stateless.is_some(), was_admitted)
        };
        let mut response = calls::answer(reader, accepts, challenger, status).await;
        if let Some(id) = new_id {
            respond::add(&mut response, const { HeaderName::from_static(SESSION_ID) }, id);
        }
        Ok(response)
    }

    fn identify(
        &self,
        head: &Parts,
        frame: &Frame,
        request: Option<&Request>,
    ) -> Result<Client, Refusal> {
        let named = named_version(&head.headers)?;
        if let Some(request) = request
            && let Some(revision) = stateless_revision(&head.headers, named, request)?
        {
            return Ok(Client { stateless: Some(revision), ..Client::default() });
        }
        let named = named.map(requested_revision).transpose()?;
        if named.is_some_and(Revision::is_stateless) {
            return Ok(Client::default());
        }
        if let Some(initialize) = request.filter(|request| request.method == "initialize") {
            let id = session_id::write(Random::new()?, &Handshake::of(initialize));
            let new_id = id.parse().ok();
            return Ok(Client {
                session: Arc::new(Session::new(Some(id), None)),
                new_id,
                ..Client::default()
            });
        }
        let Some(lease) = self.lease(head)? else {
            let session = Session::passing(named.unwrap_or(Revision::ASSUMED_OVER_HTTP));
            return Ok(Client { session: Arc::new(session), ..Client::default() });
        };
        if frame.requests().any(|request| Session::is_changed_by(&request.method)) {
            lease.make_lasting()?;
        }
        Ok(Client {
            session: lease.session.clone(),
            lease: Some(lease),
            stateless: None,
            new_id: None,
        })
    }

    /// The session that a request names, if it names one.
    fn lease(&self, head: &Parts) -> Result<Option<Lease>, Refusal> {
        // Scripts that got no id send an empty one.
        let Some(id) = values_of(&head.headers, SESSION_ID).next().filter(|id| !id.is_empty())
        else {
            return Ok(None);
        };
        let id = id.to_str().map_err(|_| not_found())?;
        let key = Key::new(head, session_id::random_of(id).ok_or_else(not_found)?, false);
        let adopt = || Some(Session::new(Some(id.to_owned()), Some(session_id::handshake_of(id)?)));
        let lease = self.sessions.lease(key, &adopt)?;
        // Only the random part has found it.
        (lease.session.id() == Some(id)).then_some(Some(lease)).ok_or_else(not_found)
    }

    /// The stream for what belongs to no call.
    fn session_stream(&self, head: Head, lease: Lease) -> Result<Response, Refusal> {
        Accepts::of(&head.headers)?.require_events()?;
        let connection = self.connection(head, lease.session.clone(), Values::default());
        lease.attach(connection.outbox.clone())?;
        let reader = Reader { outbox: connection.outbox.clone(), session: lease.session.clone() };
        let replicas = self.config.replicas.clone();
        let mut attendant = Box::pin(async move {
            let listening = async {
                connection.listen().await;
                // A server that has no notices still keeps the stream open, or the client would come again.
                connection.endpoint.closing.raised().await;
            };
            let syncing = async {
                let Some(replicas) = &replicas else { return pending().await };
                replicas.stay_in_sync(&lease).await;
            };
            let _either = unless(
                listening,
                unless(syncing, connection.caller.expired(&TokioRuntime::current())),
            )
            .await;
            drop(lease);
        });
        // It listens from here on, so nothing is missed that changes once the client has the response.
        let is_listening =
            attendant.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending();
        if !is_listening {
            reader.outbox.close();
        }
        Ok(respond::events(Body::events(Bytes::new(), reader, is_listening.then_some(attendant))))
    }
}
