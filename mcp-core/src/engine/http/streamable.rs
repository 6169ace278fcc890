//! Streamable HTTP: stateless requests, and the sessions of handshake clients.

use std::{future::pending, sync::Arc};

use super::{
    HttpEngine, HttpRequest, ListeningStream, Refused, ResponseStream, ResumableStream, Resumption,
    calls::PostGuard,
};
use crate::{
    engine::{
        Incoming,
        sessions::{Key, Lease},
    },
    exchange::{
        Handshake, Session,
        session_id::{self, Random},
    },
    protocol::{
        Method, Revision,
        headers::{named_version, stateless_revision},
        revision::requested_revision,
    },
    util::unless,
};

/// A POST whose calls have started.
#[derive(Debug)]
pub struct Accepted {
    /// The messages of the calls. `None` if the POST had no request, and so gets no reply.
    pub messages: Option<ResponseStream>,
    /// True if the POST uses a stateless revision.
    pub is_stateless: bool,
    /// False if every request in the POST was refused before it reached the service.
    pub was_admitted: bool,
    /// The id to hand out, if this is an `initialize` and it succeeds.
    pub new_session_id: Option<String>,
    /// `None` if a stream of `messages` could not be resumed.
    pub resumption: Option<Resumption>,
}

/// What a GET in a session has opened.
#[derive(Debug)]
pub enum Opened {
    /// The session's stream for messages outside calls.
    Listening(ListeningStream),
    /// The rest of the stream that `Last-Event-ID` names.
    Resumed(ResumableStream),
    /// Nothing, because the stream ended with the event that `Last-Event-ID` names.
    Ended,
}

/// The kind of client that sent a POST.
enum Sender {
    Stateless(Option<Revision>),
    /// An `initialize`, with the id of its new session.
    Initializing(String),
    InSession(Lease),
    /// A handshake client without a session, such as `curl`.
    Sessionless(Revision),
}

impl HttpEngine {
    /// Starts the calls of a POST. If `takes_events` is false, the client gets only replies.
    ///
    /// # Errors
    ///
    /// If the headers disagree with the body, or the session cannot be used.
    pub async fn post(
        &self,
        request: HttpRequest,
        incoming: Incoming,
        takes_events: bool,
    ) -> Result<Accepted, Refused> {
        let sender = self.identify(&request, &incoming)?;
        if let (Sender::InSession(lease), Some(replicas)) = (&sender, &self.replicas) {
            // Boxed, so that this future stays small on a server without replicas.
            Box::pin(async {
                let _held = self.body_share(&request.caller).with(incoming.size)?;
                replicas.sync(lease).await?;
                replicas.forward(lease, &incoming.frame).await
            })
            .await?;
            lease.session.shared.get_or_init(|| replicas.shared(&lease.key).into());
        }
        let resumption = match &sender {
            Sender::InSession(lease) if !self.limits().replay_time.is_zero() => Some(Resumption {
                buffer: self.replay.clone(),
                session: lease.key.random,
                caller: request.caller.clone(),
                is_primed: lease.session.revision().is_some_and(Revision::has_priming_events),
                is_tool_call: incoming.request().is_some_and(|sent| sent.is(Method::CallTool)),
            }),
            _ => None,
        };
        let (mut stateless, mut new_session_id, mut _lease) = (None, None, None);
        let session = match sender {
            Sender::Stateless(revision) => {
                stateless = revision;
                Arc::default()
            }
            Sender::Initializing(id) => {
                new_session_id = Some(id.clone());
                Arc::new(Session::new(Some(id), None))
            }
            Sender::InSession(lease) => _lease.insert(lease).session.clone(),
            Sender::Sessionless(revision) => Arc::new(Session::one_shot(revision)),
        };
        let mirroring_head = stateless.map(|_| request.head.clone());
        let mut connection = self.connection(request, session);
        connection.revision = stateless;
        connection.route.mirroring_head = mirroring_head;
        connection.route.only_replies = !takes_events;

        let messages = ResponseStream::of(&connection.route);
        let guard = PostGuard { _lease, closes: Some(messages.outbox.clone()) };
        let was_admitted = self.runner.start(&connection, incoming, guard);
        let messages = (was_admitted || !messages.outbox.is_empty()).then_some(messages);
        Ok(Accepted {
            messages,
            is_stateless: stateless.is_some(),
            was_admitted,
            new_session_id,
            resumption,
        })
    }

    /// Opens the stream that a GET asks for. Returns `None` if the GET names no session.
    ///
    /// # Errors
    ///
    /// If the session cannot be used, `accept` refuses once it has been found, or the stream of a
    /// `Last-Event-ID` cannot be resumed.
    pub async fn open_stream<E: From<Refused>>(
        &self,
        request: HttpRequest,
        accept: impl FnOnce() -> Result<(), E>,
    ) -> Result<Option<Opened>, E> {
        let Some(lease) = self.synced_lease(&request).await? else { return Ok(None) };
        accept()?;
        let HttpRequest { head, caller, .. } = &request;
        let Some(last_id) = head.headers.get("last-event-id").filter(|id| !id.is_empty()) else {
            return Ok(Some(Opened::Listening(self.listen(request, lease)?)));
        };
        let resumed =
            ResumableStream::resume(&self.replay, lease.key.random, caller, last_id.as_bytes());
        Ok(Some(resumed.map_err(Refused::from)?.map_or(Opened::Ended, Opened::Resumed)))
    }

    /// Opens a session's stream for messages outside calls. Its events have no ids.
    fn listen(&self, request: HttpRequest, lease: Lease) -> Result<ListeningStream, Refused> {
        let connection = self.connection(request, lease.session.clone());
        lease.attach(connection.route.outbox.clone())?;
        let messages = ResponseStream::of(&connection.route);
        let replicas = self.replicas.clone();
        let work = async move {
            let endpoint = &connection.route.endpoint;
            let listening = async {
                connection.listen().await;
                // Stay open even if there are no notifications, or the client would reconnect.
                endpoint.closing.raised().await;
            };
            let syncing = async {
                let Some(replicas) = &replicas else { return pending().await };
                replicas.stay_in_sync(&lease).await;
            };
            let expired = connection.caller.expired(&*endpoint.runtime);
            let _any = unless(listening, unless(syncing, expired)).await;
        };
        Ok(ListeningStream::new(messages, Box::pin(work)))
    }

    /// Ends a session with its stream and its calls. Returns false if a DELETE names none.
    ///
    /// # Errors
    ///
    /// If there is no such session, or the other replicas cannot be told.
    pub async fn delete_session(&self, request: HttpRequest) -> Result<bool, Refused> {
        let Some(lease) = self.synced_lease(&request).await? else { return Ok(false) };
        if let Some(replicas) = &self.replicas {
            replicas.shared(&lease.key).delete(&lease.session).await?;
        }
        lease.delete();
        self.replay.remove_session(&lease.key);
        Ok(true)
    }

    fn identify(&self, request: &HttpRequest, incoming: &Incoming) -> Result<Sender, Refused> {
        let named = named_version(&request.head.headers)?;
        if let Some(sent) = incoming.request()
            && let revision @ Some(_) = stateless_revision(&request.head.headers, named, sent)?
        {
            return Ok(Sender::Stateless(revision));
        }
        let named = named.map(requested_revision).transpose()?;
        if named.is_some_and(Revision::is_stateless) {
            return Ok(Sender::Stateless(None));
        }
        if let Some(initialize) = incoming.request().filter(|sent| sent.is(Method::Initialize)) {
            let random = Random::new(&*self.endpoint.runtime)?;
            return Ok(Sender::Initializing(session_id::write(random, &Handshake::of(initialize))));
        }
        let Some(lease) = self.lease(request)? else {
            return Ok(Sender::Sessionless(named.unwrap_or(Revision::ASSUMED_OVER_HTTP)));
        };
        if incoming.frame.requests().filter_map(Method::of).any(Method::adds_session_setting) {
            lease.reserve_slot()?;
        }
        Ok(Sender::InSession(lease))
    }

    /// Leases the session that a GET or a DELETE names, and syncs it with the other replicas.
    async fn synced_lease(&self, request: &HttpRequest) -> Result<Option<Lease>, Refused> {
        let named = named_version(&request.head.headers)?.map(requested_revision).transpose()?;
        if named.is_some_and(Revision::is_stateless) {
            return Ok(None);
        }
        let lease = self.lease(request)?;
        if let (Some(lease), Some(replicas)) = (&lease, &self.replicas) {
            replicas.sync(lease).await?;
        }
        Ok(lease)
    }

    /// Leases the session that `Mcp-Session-Id` names, if the request has that header.
    fn lease(&self, request: &HttpRequest) -> Result<Option<Lease>, Refused> {
        let HttpRequest { head, caller, .. } = request;
        // Scripts that got no id send an empty one.
        let Some(id) = head.headers.get("mcp-session-id").filter(|id| !id.is_empty()) else {
            return Ok(None);
        };
        let id = id.to_str().map_err(|_| Refused::NoSession)?;
        let key = Key::new(caller.key(), session_id::random_of(id).ok_or(Refused::NoSession)?);
        let restore =
            || Some(Session::new(Some(id.to_owned()), Some(session_id::handshake_of(id)?)));
        let lease = self.sessions.lease(key, restore)?;
        // The key has only the random part of the id.
        if lease.session.id() == Some(id) { Ok(Some(lease)) } else { Err(Refused::NoSession) }
    }
}
