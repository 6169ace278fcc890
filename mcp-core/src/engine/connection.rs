//! Turns a peer's messages into work, and each request into exactly one reply.

use std::{
    fmt,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use tracing::{Instrument, Span};

use super::{Incoming, batch::Batch};
use crate::{
    exchange::{Caller, Endpoint, Exchange, Handshake, Origin, Outbox, Role, Running, Session},
    protocol::{
        Message, Method, Notification, Params, Request, RequestId, Response, Revision, RpcError,
        jsonrpc::{Malformed, parse::Frame, too_many_values},
        revision::{choose, error_response},
    },
    schema::quirks,
    service::{
        Context, Service,
        telemetry::{self, Observation, Outcome, clip},
    },
    util::{BoxFuture, Values, at_limit, catch_panic, json::has_more_values, unless},
};

/// One call. It puts its own reply into the outbox.
pub type Job = BoxFuture<'static, ()>;

/// The server's end of a duplex connection, or of one HTTP request.
pub struct Connection {
    pub(super) service: Arc<dyn Service>,
    pub(super) origin: Origin,
    pub(super) caller: Caller,
    /// What handlers can read from their context.
    pub(super) values: Values,
    /// The revision of a stateless HTTP request, which its headers have already settled.
    pub(super) revision: Option<Revision>,
    /// Whether the outbox also carries a handshake client's change notifications.
    pub(super) is_duplex: bool,
    /// False for a POST, whose credentials HTTP has just checked.
    pub(super) checks_expiry: bool,
    pub(super) unparsable_in_a_row: AtomicUsize,
}

impl Connection {
    /// A connection that has received nothing yet.
    pub(super) fn new(
        service: Arc<dyn Service>,
        endpoint: Arc<Endpoint>,
        session: Arc<Session>,
        caller: Caller,
    ) -> Self {
        let outbox = Arc::new(Outbox::new(&endpoint, &caller));
        Self {
            service,
            origin: Origin { endpoint, session, outbox, mirroring_head: None, only_replies: false },
            caller,
            values: Values::default(),
            revision: None,
            is_duplex: false,
            checks_expiry: true,
            unparsable_in_a_row: AtomicUsize::new(0),
        }
    }

    /// Takes in one frame. It runs none of the author's code: that is what the jobs do, which `start` gets.
    pub fn receive(&self, bytes: &[u8], start: &mut dyn FnMut(Job)) {
        if bytes.len() > self.origin.endpoint.limits.message_bytes {
            at_limit("message_bytes");
        }
        match Incoming::parse(bytes, 0, &self.origin.endpoint.limits) {
            Ok(incoming) => {
                self.unparsable_in_a_row.store(0, Relaxed);
                self.dispatch(incoming, start);
            }
            // A peer that echoes or complains about our errors must not start an endless loop.
            Err(malformed)
                if malformed.id.is_none()
                    && self.unparsable_in_a_row.fetch_add(1, Relaxed)
                        >= self.origin.endpoint.limits.parse_errors =>
            {
                tracing::debug!(
                    code = malformed.error.code,
                    "left an unparsable message unanswered"
                );
            }
            Err(malformed) => self.accept(Err(malformed), 0, None, start),
        }
    }

    pub(super) fn dispatch(&self, Incoming { frame, size }: Incoming, start: &mut dyn FnMut(Job)) {
        match frame {
            Frame::One(message) => self.accept(Ok(message), size, None, start),
            Frame::Batch(messages)
                if self.origin.session.revision().is_some_and(Revision::has_batches) =>
            {
                let batch = Arc::new(Batch::new(self, messages.len(), size));
                let share = size / messages.len().max(1);
                for message in messages {
                    self.accept(message, share, Some(&batch), start);
                }
            }
            Frame::Batch(_) => {
                let error = RpcError::invalid_request(
                    "Batches are served only on revision 2025-03-26. Send one message at a time.",
                );
                self.accept(Err(error.into()), 0, None, start);
            }
        }
    }

    fn accept(
        &self,
        message: Result<Message, Malformed>,
        size: usize,
        batch: Option<&Arc<Batch>>,
        start: &mut dyn FnMut(Job),
    ) {
        let refuse = |revision, id: Option<&RequestId>, mut error: RpcError| {
            let response = error_response(revision, id, &mut error);
            send_refusal(&self.origin.outbox, batch.map(Arc::as_ref), response, error.code);
        };
        match message {
            Ok(Message::Request(request)) => match self.admit(&request, size, batch.is_some()) {
                Ok(call) => {
                    // Here, not in the job: the next request may already be waiting to be read.
                    let is_new = request.is(Method::Initialize)
                        && self.origin.session.shake_hands(Handshake::of(&request));
                    start(self.job(request, call, batch.cloned()));
                    if is_new && self.is_duplex {
                        start(self.listen());
                    }
                }
                Err(error) => {
                    if Observation::is_wanted() {
                        let revision = self.revision_of(&request).ok();
                        let exchange = Exchange::new(
                            &request,
                            revision.unwrap_or(Revision::LATEST),
                            size,
                            &self.origin,
                        );
                        let mut cx = self.context(Arc::new(exchange));
                        let mut observation = Observation::begin(&request, revision, &mut cx);
                        observation.outcome = Outcome::Error(error.code);
                    }
                    refuse(None, Some(&request.id), error);
                }
            },
            Ok(Message::Notification(notification)) => {
                self.notice(notification, size).into_iter().for_each(start)
            }
            Ok(Message::Response(response)) => self.take_answer(response),
            Err(Malformed { is_response: true, id, error }) => {
                tracing::warn!(error = clip(&error.message), "got a broken response");
                self.origin.session.answer(id, Err(error));
            }
            Err(Malformed { id, error, .. }) => {
                telemetry::malformed(&error);
                refuse(self.origin.session.revision(), id.as_ref(), error);
            }
        }
    }

    /// An answer is decoded whole, so all of its values count.
    fn take_answer(&self, Response { id, outcome }: Response) {
        let limits = &self.origin.endpoint.limits;
        let outcome = match outcome {
            Ok(answer) if has_more_values(answer.as_str(), limits.json_values) => {
                Err(too_many_values(limits))
            }
            outcome => outcome,
        };
        self.origin.session.answer(id, outcome);
    }

    /// A notification has no reply to carry a refusal, so one that is over a limit is dropped.
    fn notice(&self, Notification { method, params }: Notification, size: usize) -> Option<Job> {
        if method == "notifications/cancelled" {
            let id = RequestId::from_json(params.raw("requestId")?.as_str())?;
            if let Ok(reason) = params.text("reason") {
                tracing::debug!(reason = clip(&reason), "the client cancelled a request");
            }
            self.origin.session.cancel(&id);
            return None;
        }
        if self.has_expired() {
            return None;
        }
        let request = Request::new(0, method, params);
        let (service, cx) = (self.service.clone(), self.unlisted_context(&request, size));
        cx.exchange.finish();
        let Ok(running) = self.enter(cx.exchange.clone(), false) else {
            tracing::debug!("dropped a notification at a limit");
            return None;
        };
        Some(Box::pin(async move {
            let notification = Notification::new(request.method, request.params);
            let _logged = catch_panic(async { service.notify(notification, cx).await })
                .await
                .map_err(|panic| RpcError::from_panic(&panic));
            drop(running);
        }))
    }

    /// Sends a handshake client its change notices. The service sees that as the request with which
    /// a stateless client asks for them, and so do its wrappers.
    pub(super) fn listen(&self) -> Job {
        let request = Request::new(0, Method::Listen.name(), Params::default());
        let (service, outbox, cx) =
            (self.service.clone(), self.origin.outbox.clone(), self.unlisted_context(&request, 0));
        Box::pin(async move {
            let exchange = cx.exchange.clone();
            let over = unless(outbox.closed(), exchange.endpoint.closing.raised());
            let listening = catch_panic(async { unless(service.call(request, cx), over).await });
            let _logged = listening.await.map_err(|panic| RpcError::from_panic(&panic));
            exchange.finish();
        })
    }

    /// The context of work that no client waits for, and that none can cancel by an id.
    fn unlisted_context(&self, request: &Request, size: usize) -> Context {
        let revision = self.origin.session.revision().unwrap_or(Revision::LATEST);
        self.context(Arc::new(Exchange::new(request, revision, size, &self.origin)))
    }

    fn context(&self, exchange: Arc<Exchange>) -> Context {
        Context { exchange, caller: self.caller.clone(), values: self.values.clone(), server: None }
    }

    /// Whether the connection has outlived its credentials.
    fn has_expired(&self) -> bool {
        self.checks_expiry
            && self.caller.expiry().is_some_and(|time| time <= self.origin.endpoint.runtime.now())
    }

    fn revision_of(&self, request: &Request) -> Result<Revision, RpcError> {
        self.revision.map_or_else(|| choose(request, self.origin.session.revision()), Ok)
    }

    fn admit(&self, request: &Request, size: usize, is_in_batch: bool) -> Result<Call, RpcError> {
        let revision = self.revision_of(request)?;
        // No header could be held against it, so it would slip past a gateway that reads those.
        if is_in_batch && revision.is_stateless() {
            return Err(stateless_batch());
        }
        if revision.lacks(&request.method) {
            return Err(revision.method_not_found(&request.method));
        }
        if self.has_expired() {
            return Err(RpcError::invalid_request(
                "The caller's credentials have expired. Connect again with new ones.",
            ));
        }
        let (limits, is_ping) = (&self.origin.endpoint.limits, request.is(Method::Ping));
        let exchange = Arc::new(Exchange::new(request, revision, size, &self.origin));
        let call = Call { observation: None, running: self.enter(exchange.clone(), is_ping)? };
        if self.origin.session.enter(exchange) > limits.calls && !is_ping {
            at_limit("calls");
            return Err(RpcError::busy(limits.calls, "calls at once", "calls"));
        }
        // An HTTP session keeps only its id.
        if self.is_duplex && request.is(Method::Initialize) {
            let kept =
                self.origin.endpoint.budget.sessions.share(limits.session_bytes, &self.caller);
            self.origin.session.keep_for_handshake(kept.with(size)?);
        }
        Ok(call)
    }

    fn enter(&self, exchange: Arc<Exchange>, is_ping: bool) -> Result<Running, RpcError> {
        let admission = self.origin.endpoint.admit(&self.caller, exchange.size, is_ping)?;
        if !self.origin.endpoint.try_enter() {
            let message = "The server has shut down, so the call was not started.";
            return Err(RpcError::new(RpcError::BUSY, message));
        }
        Ok(Running::admitted(exchange, admission))
    }

    fn job(&self, request: Request, mut call: Call, batch: Option<Arc<Batch>>) -> Job {
        let service = self.service.clone();
        let mut cx = self.context(call.running.0.clone());
        call.observation = Observation::is_wanted()
            .then(|| Observation::begin(&request, Some(cx.revision()), &mut cx));
        let span = call.observation.as_ref().map(|observation| observation.span.clone());
        let job = Box::pin(async move {
            let exchange = &call.running.0;
            let served = catch_panic(async {
                match batch.as_deref().map_or(Ok(()), Batch::check_room) {
                    Ok(()) => unless(service.call(request, cx), exchange.abandoned()).await,
                    Err(refusal) => Ok(Err(refusal)),
                }
            });
            let served = served.await;
            if let Some(observation) = &mut call.observation {
                observation.outcome = match &served {
                    Ok(Ok(result)) => Outcome::of(result),
                    Ok(Err(())) => Outcome::Cancelled,
                    Err(_) => Outcome::Panic,
                };
            }
            let outcome = match served {
                Ok(Ok(outcome)) => outcome,
                Ok(Err(())) => return,
                Err(panic) => Err(RpcError::from_panic(&panic)),
            };
            let (response, role) = match outcome {
                Ok(mut reply) => {
                    if !exchange.revision.is_stateless()
                        && exchange.session.needs_structured_text()
                        && let Some(result) = reply.get_mut()
                    {
                        quirks::fit_result(result);
                    }
                    (reply.into_response(&exchange.id, exchange.revision), Role::Result)
                }
                Err(mut error) => {
                    let response =
                        error_response(Some(exchange.revision), Some(&exchange.id), &mut error);
                    (response, Role::of_error(&error))
                }
            };
            // Before the reply, so that whoever has that finds the call in logs and metrics.
            call.observation = None;
            if let Some(outbox) = exchange.finish() {
                send_reply(&outbox, batch.as_deref(), response, role, exchange);
            }
            // In this order: a shutdown that sees no call left closes the outbox.
            drop(batch);
            drop(call);
        });
        match span {
            Some(span) => in_span(job, span),
            None => job,
        }
    }
}

pub(super) fn stateless_batch() -> RpcError {
    RpcError::invalid_request("A stateless request cannot be in a batch. Send it on its own.")
}

/// Has `job` run inside `span`.
pub(super) fn in_span(job: Job, span: Span) -> Job {
    if span.is_disabled() { job } else { Box::pin(job.instrument(span)) }
}

impl fmt::Debug for Connection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Connection").finish_non_exhaustive()
    }
}

/// An admitted request.
struct Call {
    /// It is dropped first, since a shutdown waits for no more than `running`.
    observation: Option<Box<Observation>>,
    running: Running,
}

impl Drop for Call {
    fn drop(&mut self) {
        self.running.0.session.leave(&self.running.0);
    }
}

/// Sends what a service has answered, or an error in its place if there is no room for it.
fn send_reply(outbox: &Outbox, batch: Option<&Batch>, reply: Vec<u8>, role: Role, to: &Exchange) {
    let size = reply.len();
    let sent = match batch {
        Some(batch) => batch.add_result(&reply),
        None if outbox.push(reply, role) => Ok(()),
        None => Err("reply_bytes"),
    };
    if let Err(limit) = sent {
        let mut error = RpcError::internal(format!(
            "The call has run, but there is no room for its reply of {size} bytes beside those that wait to be read (`{limit}`)."
        ));
        let response = error_response(Some(to.revision), Some(&to.id), &mut error);
        send_refusal(outbox, batch, response, error.code);
    }
}

fn send_refusal(outbox: &Outbox, batch: Option<&Batch>, response: Vec<u8>, code: i64) {
    match batch {
        Some(batch) => batch.add_refusal(&response),
        None => drop(outbox.push(response, Role::Error(code))),
    }
}
