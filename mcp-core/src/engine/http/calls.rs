//! Runs the calls of one POST, and hands their messages to the transport.

use std::{
    future::poll_fn,
    sync::Arc,
    task::{Context, Poll, Waker},
};

use futures_lite::future::or;
use tracing::Span;

use crate::{
    engine::{Connection, Incoming, Job, STOPPED, connection::in_span, sessions::Lease},
    exchange::{Open, Outbox, Outgoing, ReplyRoute, Session},
    protocol::RequestId,
    util::{BoxFuture, Cancellation, Watched, opaque_debug, unless},
};

/// The messages for one HTTP response. Dropping it early means that the client has disconnected.
#[derive(Debug)]
pub struct ResponseStream {
    pub(super) outbox: Arc<Outbox>,
    session: Arc<Session>,
}

impl ResponseStream {
    pub(super) fn of(ReplyRoute { outbox, session, .. }: &ReplyRoute) -> Self {
        Self { outbox: outbox.clone(), session: session.clone() }
    }

    /// Takes all queued messages. `None` means that no more will come.
    pub fn poll_take(&self, waker: &Waker) -> Poll<Option<Vec<Outgoing>>> {
        self.outbox.poll_take(waker)
    }

    pub(super) fn on_disconnect(&self) {
        self.session.on_disconnect(&self.outbox);
    }

    pub(super) fn on_reconnect(&self) {
        self.session.on_reconnect(&self.outbox);
    }
}

impl Drop for ResponseStream {
    fn drop(&mut self) {
        // If the outbox was still open, its calls have not ended.
        if self.outbox.discard() {
            self.on_disconnect();
        }
    }
}

/// A response stream, optionally with a future that feeds it and is polled only by its reader.
pub struct ListeningStream {
    messages: ResponseStream,
    work: Option<BoxFuture<'static, ()>>,
}

impl ListeningStream {
    /// Polls `work` at once, so that it is subscribed before the client gets the response.
    pub(super) fn new(messages: ResponseStream, work: BoxFuture<'static, ()>) -> Self {
        let mut stream = Self { messages, work: Some(work) };
        stream.poll_work(&mut Context::from_waker(Waker::noop()));
        stream
    }

    /// Takes all queued messages. `None` means that no more will come.
    pub fn poll_take(&mut self, cx: &mut Context<'_>) -> Poll<Option<Vec<Outgoing>>> {
        self.poll_work(cx);
        self.messages.poll_take(cx.waker())
    }

    fn poll_work(&mut self, cx: &mut Context<'_>) {
        if self.work.take_if(|work| work.as_mut().poll(cx).is_ready()).is_some() {
            self.messages.outbox.close();
        }
    }
}

impl From<ResponseStream> for ListeningStream {
    fn from(messages: ResponseStream) -> Self {
        Self { messages, work: None }
    }
}

opaque_debug!(ListeningStream);

/// A guard that the calls of one POST share, and that is dropped when the last has ended.
pub(super) struct PostGuard {
    pub _lease: Option<Lease>,
    /// The outbox to close at that point.
    pub closes: Option<Arc<Outbox>>,
}

impl Drop for PostGuard {
    fn drop(&mut self) {
        if let Some(outbox) = &self.closes {
            outbox.close();
        }
    }
}

/// Tells other replicas that some calls run on this one, until it is dropped.
struct Claims(Cancellation);

impl Claims {
    fn start(ids: Vec<RequestId>, route: &ReplyRoute) -> Option<Self> {
        let ended = (!ids.is_empty()).then(Cancellation::default)?;
        for id in ids {
            let (session, ended) = (route.session.clone(), ended.clone());
            let claim = async move { or(ended.cancelled(), session.claim(Open::Call, &id)).await };
            route.endpoint.runtime.spawn(Box::pin(claim));
        }
        Some(Self(ended))
    }
}

impl Drop for Claims {
    fn drop(&mut self) {
        self.0.cancel();
    }
}

type PollJob = Box<dyn Fn(&mut Job, &mut Context<'_>) -> Poll<()> + Send + Sync>;

pub(super) struct JobRunner {
    poll_job: PollJob,
    /// Raised when a shutdown stops waiting for the running calls.
    pub stopped: Watched<bool>,
}

impl JobRunner {
    pub fn new(poll_job: PollJob) -> Arc<Self> {
        Arc::new(Self { poll_job, stopped: Watched::default() })
    }

    /// Starts the calls in `incoming`. Returns true if any request was admitted.
    pub fn start(
        self: &Arc<Self>,
        connection: &Connection,
        incoming: Incoming,
        guard: PostGuard,
    ) -> bool {
        let has_requests = incoming.frame.requests().next().is_some();
        let session = &connection.route.session;
        let requests = session.shared.get().into_iter().flat_map(|_| incoming.frame.requests());
        let mut to_claim: Vec<_> = requests.map(|request| request.id.clone()).collect();
        let (mut has_jobs, mut waiting) = (false, Vec::new());
        connection.dispatch(incoming, &mut |mut job| {
            has_jobs = true;
            // Most calls finish in this first poll, and so need no spawned task.
            if (self.poll_job)(&mut job, &mut Context::from_waker(Waker::noop())).is_pending() {
                waiting.push(job);
            }
        });
        if !waiting.is_empty() {
            to_claim.retain(|id| session.is_running(id));
            let guard = Arc::new((guard, Claims::start(to_claim, &connection.route)));
            for job in waiting {
                self.spawn(job, &connection.route, guard.clone());
            }
        }
        has_requests && has_jobs
    }

    fn spawn(
        self: &Arc<Self>,
        mut job: Job,
        route: &ReplyRoute,
        guard: Arc<(PostGuard, Option<Claims>)>,
    ) {
        let (runner, session) = (self.clone(), route.session.clone());
        let finish = async move {
            let running = poll_fn(|cx| (runner.poll_job)(&mut job, cx));
            if unless(running, runner.stopped.raised()).await.is_err() {
                session.cancel_all(Some(STOPPED));
            }
            drop((job, guard));
        };
        route.endpoint.runtime.spawn(in_span(Box::pin(finish), Span::current()));
    }
}
