//! The HTTP+SSE transport of 2024-11-05, on which one stream carries all of a session's output.

use http::HeaderMap;

use super::{HttpEngine, HttpRequest, ListeningStream, Refused, ResponseStream, calls::PostGuard};
use crate::{
    engine::{Incoming, STOPPED, connection::stateless_batch, sessions::Key},
    exchange::{Session, session_id::Random},
    protocol::{
        RpcError,
        headers::{is_stateless, named_version, stateless_revision},
        jsonrpc::parse::Frame,
    },
    util::{at_limit, unless},
};

impl HttpEngine {
    /// Starts a session that lasts as long as its stream, and returns both its id and the stream.
    ///
    /// # Errors
    ///
    /// If the limit on sessions is reached.
    pub fn open_legacy_stream(
        &self,
        request: HttpRequest,
    ) -> Result<(String, ListeningStream), Refused> {
        let random = Random::new(&*self.endpoint.runtime)?;
        let key = Key::legacy(request.caller.key(), random);
        let lease =
            self.sessions.lease(key, || Some(Session::new(Some(random.to_string()), None)))?;
        let connection = self.connection(request, lease.session.clone());
        lease.attach(connection.route.outbox.clone())?;
        let messages = ResponseStream::of(&connection.route);
        let (endpoint, runner) = (self.endpoint.clone(), self.runner.clone());
        let caller = connection.caller;
        let work = async move {
            // The stream carries the replies, so at a shutdown it has to outlast the calls.
            let stopped = async {
                endpoint.closing.raised().await;
                let _either = unless(endpoint.idle(), runner.stopped.raised()).await;
            };
            let reason = match unless(stopped, caller.expired(&*endpoint.runtime)).await {
                Ok(()) => STOPPED,
                Err(()) => "The stream's credentials expired before the call had ended.",
            };
            lease.session.cancel_all(Some(reason));
            drop(lease);
        };
        Ok((random.to_string(), ListeningStream::new(messages, Box::pin(work))))
    }

    /// Starts the calls of a POST, whose replies go to the stream of the session `id`.
    ///
    /// # Errors
    ///
    /// If there is no such stream, it is not being read, or the headers disagree with the body.
    pub fn post_legacy(
        &self,
        id: &str,
        request: HttpRequest,
        incoming: Incoming,
    ) -> Result<(), Refused> {
        let key = Key::legacy(request.caller.key(), Random::read(id).ok_or(Refused::NoSession)?);
        let lease = self.sessions.lease(key, || None)?;
        let stream =
            lease.stream().filter(|stream| !stream.is_closed()).ok_or(Refused::NoSession)?;
        // Even a batch without a request gets replies, for its broken members.
        let gets_replies =
            incoming.request().is_some() || matches!(incoming.frame, Frame::Batch(_));
        if gets_replies && stream.is_full() {
            at_limit("unread_bytes");
            let limit = self.limits().unread_bytes;
            let message = format!(
                "More than {limit} bytes wait on this session's stream (`unread_bytes`). Read them first."
            );
            return Err(RpcError::new(RpcError::BUSY, message).into());
        }
        let is_mirroring = compare_headers(&request.head.headers, &incoming)?;
        let mirroring_head = is_mirroring.then(|| request.head.clone());
        let mut connection = self.connection(request, lease.session.clone());
        connection.route.outbox = stream;
        connection.route.mirroring_head = mirroring_head;
        connection.is_duplex = true;
        connection.checks_expiry = true;
        self.runner.start(&connection, incoming, PostGuard { _lease: Some(lease), closes: None });
        Ok(())
    }
}

/// Returns true if the request has the headers of a stateless revision, and fails if they disagree
/// with the body. This transport needs no headers, but a gateway trusts them on any path.
fn compare_headers(headers: &HeaderMap, incoming: &Incoming) -> Result<bool, RpcError> {
    let named = named_version(headers)?;
    match (incoming.request(), &incoming.frame) {
        _ if !is_stateless(named) => Ok(false),
        (Some(request), _) => stateless_revision(headers, named, request).map(|_| true),
        (None, Frame::Batch(_)) => Err(stateless_batch()),
        (None, Frame::One(_)) => Ok(false),
    }
}
