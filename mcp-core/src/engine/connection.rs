//! Turns a peer's messages into work, and each request into exactly one reply.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    task::{Poll, Waker},
};

use tracing::{Instrument, Span};

use super::{Incoming, batch::Batch};
use crate::{
    exchange::{
        Caller, Endpoint, Exchange, Handshake, Outbox, Outgoing, ReplyRoute, Role, Running, Session,
    },
    protocol::{
        Message, Method, Notification, Params, Reply, Request, RequestId, Response, Revision,
        RpcError,
        jsonrpc::{Malformed, parse::Frame, too_many_values},
        revision::{choose, error_response},
    },
    schema::quirks,
    service::{
        Context, Service,
        telemetry::{self, Observation, Outcome, clip},
    },
    util::{
        BoxFuture, Limits, Values, at_limit, catch_panic, json::has_more_values, opaque_debug,
        unless,
    },
};

/// The future that runs one call, and puts its reply into the outbox.
pub type Job = BoxFuture<'static, ()>;

/// The server's end of a duplex connection, or of one HTTP request.
pub struct Connection {
    pub(super) service: Arc<dyn Service>,
    pub(super) route: ReplyRoute,
    pub(super) caller: Caller,
    /// The values that handlers can read from their context.
    pub(super) values: Values,
    /// The revision of a stateless HTTP request, which its headers have already determined.
    pub(super) revision: Option<Revision>,
    /// Whether the outbox also carries a handshake client's change notifications.
    pub(super) is_duplex: bool,
    /// False for a Streamable HTTP request, whose credentials the transport has just checked.
    pub(super) checks_expiry: bool,
    pub(super) unparsable_in_a_row: AtomicUsize,
}

impl Connection {
    pub(super) fn new(
        service: Arc<dyn Service>,
        endpoint: Arc<Endpoint>,
        session: Arc<Session>,
        caller: Caller,
    ) -> Self {
        let outbox = Arc::new(Outbox::new(&endpoint, &caller));
        Self {
            service,
            route: ReplyRoute {
                endpoint,
                session,
                outbox,
                mirroring_head: None,
                only_replies: false,
            },
            caller,
            values: Values::default(),
            revision: None,
            is_duplex: false,
            checks_expiry: true,
            unparsable_in_a_row: AtomicUsize::new(0),
        }
    }

    /// Returns the connection's limits.
    pub fn limits(&self) -> &Limits {
        &self.route.endpoint.limits
    }

    /// Takes all messages that wait to be sent. `None` means that no more will come.
    pub fn poll_output(&self, waker: &Waker) -> Poll<Option<Vec<Outgoing>>> {
        self.route.outbox.poll_take(waker)
    }

    /// Parses one message or batch, and passes its jobs to `start`. Only the jobs run user code.
    pub fn receive(&self, bytes: &[u8], start: &mut dyn FnMut(Job)) {
        if bytes.len() > self.limits().message_bytes {
            at_limit("message_bytes");
        }
        match Incoming::parse(bytes, 0, self.limits()) {
            Ok(incoming) => {
                self.unparsable_in_a_row.store(0, Relaxed);
                self.dispatch(incoming, start);
            }
            // A peer that echoes or complains about our errors must not start an endless loop.
            Err(malformed)
                if malformed.id.is_none()
                    && self.unparsable_in_a_row.fetch_add(1, Relaxed)
                        >= self.limits().parse_errors =>
            {
                let code = malformed.error.code;
                tracing::debug!(code, "left an unparsable message unanswered");
            }
            Err(malformed) => self.accept(Err(malformed), 0, None, start),
        }
    }

    pub(super) fn dispatch(&self, Incoming { frame, size }: Incoming, start: &mut dyn FnMut(Job)) {
        match frame {
            Frame::One(message) => self.accept(Ok(message), size, None, start),
            Frame::Batch(messages)
                if self.route.session.revision().is_some_and(Revision::has_batches) =>
            {
                let batch = Arc::new(Batch::new(self, messages.len(), size));
                let size_each = size / messages.len().max(1);
                for message in messages {
                    self.accept(message, size_each, Some(&batch), start);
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
            send_refusal(&self.route.outbox, batch.map(Arc::as_ref), response, error.code);
        };
        match message {
            Ok(Message::Request(request)) => match self.admit(&request, size, batch.is_some()) {
                Ok(call) => {
                    // Not left to the job, since the next request may be read before that runs.
                    let is_new = request.is(Method::Initialize)
                        && self.route.session.set_handshake(Handshake::of(&request));
                    start(self.job(request, call, batch.cloned()));
                    if is_new && self.is_duplex {
                        start(self.listen());
                    }
                }
                Err(error) => {
                    self.observe_refusal(&request, size, error.code);
                    refuse(None, Some(&request.id), error);
                }
            },
            Ok(Message::Notification(notification)) => {
                if let Some(job) = self.accept_notification(notification, size) {
                    start(job);
                }
            }
            Ok(Message::Response(response)) => self.accept_response(response),
            Err(Malformed { is_response: true, id, error }) => {
                tracing::warn!(error = clip(&error.message), "got a broken response");
                self.route.session.deliver_response(id, Err(error));
            }
            Err(Malformed { id, error, .. }) => {
                telemetry::report_malformed(&error);
                refuse(self.route.session.revision(), id.as_ref(), error);
            }
        }
    }

    /// Records a request that was not admitted in logs, metrics and traces.
    fn observe_refusal(&self, request: &Request, size: usize, code: i64) {
        if Observation::is_wanted() {
            let revision = self.revision_of(request).ok();
            let assumed = revision.unwrap_or(Revision::LATEST);
            let exchange = Exchange::new(request, assumed, size, &self.route);
            let mut cx = self.context(Arc::new(exchange));
            Observation::begin(request, revision, &mut cx).outcome = Outcome::Error(code);
        }
    }

    /// A client's result is decoded in full, so all of its values count towards `json_values`.
    fn accept_response(&self, Response { id, mut outcome }: Response) {
        let limits = self.limits();
        if outcome.as_ref().is_ok_and(|json| has_more_values(json.as_str(), limits.json_values)) {
            outcome = Err(too_many_values(limits));
        }
        self.route.session.deliver_response(id, outcome);
    }

    /// A notification has no reply to carry a refusal, so one that is over a limit is dropped.
    fn accept_notification(&self, notification: Notification, size: usize) -> Option<Job> {
        let Notification { method, params } = notification;
        if method == "notifications/cancelled" {
            let id = RequestId::from_json(params.raw("requestId")?.as_str())?;
            if let Ok(reason) = params.text("reason") {
                tracing::debug!(reason = clip(&reason), "the client cancelled a request");
            }
            self.route.session.cancel(&id);
            return None;
        }
        if self.has_expired() {
            return None;
        }
        let request = Request::new(0, method, params);
        let service = self.service.clone();
        let cx = self.background_context(&request, size);
        cx.exchange.finish();
        let Ok(running) = self.start_work(cx.exchange.clone(), false) else {
            tracing::debug!("dropped a notification at a limit");
            return None;
        };
        Some(Box::pin(async move {
            let notification = Notification::new(request.method, request.params);
            log_panic(async { service.notify(notification, cx).await }).await;
            drop(running);
        }))
    }

    /// Returns the job that sends a handshake client its change notifications. The service and its
    /// wrappers see a `subscriptions/listen` request, as they would from a stateless client.
    pub(super) fn listen(&self) -> Job {
        let request = Request::new(0, Method::Listen.name(), Params::default());
        let (service, outbox) = (self.service.clone(), self.route.outbox.clone());
        let cx = self.background_context(&request, 0);
        Box::pin(async move {
            let exchange = cx.exchange.clone();
            let closed = unless(outbox.closed(), exchange.endpoint.closing.raised());
            log_panic(async { unless(service.call(request, cx), closed).await }).await;
            exchange.finish();
        })
    }

    /// Returns a context for work that no client waits for or can cancel by id.
    fn background_context(&self, request: &Request, size: usize) -> Context {
        let revision = self.route.session.revision().unwrap_or(Revision::LATEST);
        self.context(Arc::new(Exchange::new(request, revision, size, &self.route)))
    }

    fn context(&self, exchange: Arc<Exchange>) -> Context {
        Context { exchange, caller: self.caller.clone(), values: self.values.clone(), server: None }
    }

    /// Returns true if the caller's credentials have expired.
    fn has_expired(&self) -> bool {
        self.checks_expiry
            && self.caller.expiry().is_some_and(|time| time <= self.route.endpoint.runtime.now())
    }

    fn revision_of(&self, request: &Request) -> Result<Revision, RpcError> {
        self.revision.map_or_else(|| choose(request, self.route.session.revision()), Ok)
    }

    fn admit(&self, request: &Request, size: usize, is_in_batch: bool) -> Result<Call, RpcError> {
        let revision = self.revision_of(request)?;
        // Headers cannot mirror a batch, so the request would bypass a gateway that reads them.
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
        let limits = self.limits();
        let is_ping = request.is(Method::Ping);
        let exchange = Arc::new(Exchange::new(request, revision, size, &self.route));
        let call = Call { observation: None, running: self.start_work(exchange.clone(), is_ping)? };
        if self.route.session.add_call(exchange) > limits.calls && !is_ping {
            at_limit("calls");
            return Err(RpcError::busy(limits.calls, "calls at once", "calls"));
        }
        // A Streamable HTTP session keeps only its id, so its handshake takes no `session_bytes`.
        if self.is_duplex && request.is(Method::Initialize) {
            let quota = &self.route.endpoint.budget.sessions;
            let share = quota.share(limits.session_bytes, &self.caller).with(size)?;
            self.route.session.set_handshake_share(share);
        }
        Ok(call)
    }

    fn start_work(&self, exchange: Arc<Exchange>, is_ping: bool) -> Result<Running, RpcError> {
        let admission = self.route.endpoint.admit(&self.caller, exchange.size, is_ping)?;
        if !self.route.endpoint.try_start_work() {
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
            // The inner result is `None` if the call was cancelled.
            let serving = catch_panic(async {
                match batch.as_deref().map_or(Ok(()), Batch::check_room) {
                    Ok(()) => unless(service.call(request, cx), exchange.abandoned()).await.ok(),
                    Err(refusal) => Some(Err(refusal)),
                }
            });
            let served = serving.await;
            if let Some(observation) = &mut call.observation {
                observation.outcome = match &served {
                    Ok(Some(result)) => Outcome::of(result),
                    Ok(None) => Outcome::Cancelled,
                    Err(_) => Outcome::Panic,
                };
            }
            let (response, role) = match served {
                Ok(Some(Ok(reply))) => (encode_result(reply, exchange), Role::Result),
                Ok(Some(Err(error))) => exchange.error_reply(error),
                Ok(None) => return,
                Err(panic) => exchange.error_reply(RpcError::from_panic(&panic)),
            };
            // Record the call first, so that it is in logs and metrics once the client has a reply.
            call.observation = None;
            if let Some(outbox) = exchange.finish() {
                send_reply(&outbox, batch.as_deref(), response, role, exchange);
            }
            // The batch has to be sent first: a shutdown closes the outbox once no call is left.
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

pub(super) fn in_span(job: Job, span: Span) -> Job {
    if span.is_disabled() { job } else { Box::pin(job.instrument(span)) }
}

opaque_debug!(Connection);

/// An admitted request.
struct Call {
    /// Declared first so that it is dropped first: a shutdown waits only for `running`.
    observation: Option<Box<Observation>>,
    running: Running,
}

impl Drop for Call {
    fn drop(&mut self) {
        self.running.0.session.remove_call(&self.running.0);
    }
}

/// Runs `work`, which has no reply, so a panic is only logged.
async fn log_panic(work: impl Future) {
    if let Err(panic) = catch_panic(work).await {
        // Creating the error logs the panic.
        RpcError::from_panic(&panic);
    }
}

/// Encodes a result, with the workaround for hosts that parse its text as `structuredContent`.
fn encode_result(mut reply: Reply, exchange: &Exchange) -> Vec<u8> {
    if !exchange.revision.is_stateless()
        && exchange.session.needs_structured_text()
        && let Some(result) = reply.get_mut()
    {
        quirks::fit_result(result);
    }
    reply.into_response(&exchange.id, exchange.revision)
}

/// Sends a service's reply, or an error in its place if there is no room for it.
fn send_reply(outbox: &Outbox, batch: Option<&Batch>, reply: Vec<u8>, role: Role, to: &Exchange) {
    let size = reply.len();
    let sent = match batch {
        Some(batch) => batch.add_result(&reply),
        None if outbox.push(reply, role) => Ok(()),
        None => Err("reply_bytes"),
    };
    if let Err(limit) = sent {
        let error = RpcError::internal(format!(
            "The call has run, but there is no room for its reply of {size} bytes beside those that wait to be read (`{limit}`)."
        ));
        let (response, _) = to.error_reply(error);
        send_refusal(outbox, batch, response, RpcError::INTERNAL_ERROR);
    }
}

fn send_refusal(outbox: &Outbox, batch: Option<&Batch>, response: Vec<u8>, code: i64) {
    match batch {
        Some(batch) => batch.add_refusal(&response),
        None => drop(outbox.push(response, Role::Error(code))),
    }
}
