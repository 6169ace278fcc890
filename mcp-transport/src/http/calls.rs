//! Runs the calls of one POST, and turns what they send into its response.

use std::{
    future::poll_fn,
    sync::Arc,
    task::{Context, Poll, Waker},
    time::Duration,
};

use http::{
    HeaderName, HeaderValue, StatusCode,
    header::{RETRY_AFTER, WWW_AUTHENTICATE},
};
use mcp_core::{
    Limits,
    jsonrpc::{Message, RpcError},
    serde_json::Value,
    wire::{Connection, Frame, Job, Outbox, Role, STOPPED, Session, in_span, unless},
};
use tokio::runtime::Handle;
use tracing::Span;

use super::{
    Body, Response, auth::Challenger, body::encode_events, endpoint::Shared, negotiate::Accepts,
    respond, sessions::Lease,
};
use crate::{runtime::spawn_boxed, transport::bytes_of};

/// After this long a call's response becomes a stream, whose comments keep the connection open.
/// Until then an error can still have its HTTP status.
const LONG_CALL: Duration = Duration::from_secs(5);

/// The response's end of an outbox. It is dropped when the client has it all, or is gone.
pub(super) struct Reader {
    pub outbox: Arc<Outbox>,
    /// Whose calls reply to it.
    pub session: Arc<Session>,
}

impl Drop for Reader {
    fn drop(&mut self) {
        // It has been closed if its calls have ended.
        if self.outbox.discard() {
            self.session.lose_reader(&self.outbox);
        }
    }
}

/// What the calls of one POST hold until the last has ended.
pub(super) struct Running {
    pub _lease: Option<Lease>,
    /// The outbox that has nothing more to carry then.
    pub closes: Option<Arc<Outbox>>,
}

impl Drop for Running {
    fn drop(&mut self) {
        if let Some(outbox) = &self.closes {
            outbox.close();
        }
    }
}

impl Shared {
    /// Starts the calls in `frame`, and says whether there were any.
    pub fn start(
        self: &Arc<Self>,
        connection: &Connection,
        frame: Frame,
        size: usize,
        running: Running,
    ) -> bool {
        let (has_requests, mut has_jobs, mut waiting) =
            (frame.requests().next().is_some(), false, Vec::new());
        connection.dispatch(frame, size, &mut |mut job| {
            has_jobs = true;
            // Most calls end here, and cost no task.
            if self.poll_job(&mut job, &mut Context::from_waker(Waker::noop())).is_pending() {
                waiting.push(job);
            }
        });
        if !waiting.is_empty() {
            let running = Arc::new(running);
            for job in waiting {
                self.spawn(job, connection.session.clone(), running.clone());
            }
        }
        has_requests && has_jobs
    }

    fn spawn(self: &Arc<Self>, mut job: Job, session: Arc<Session>, running: Arc<Running>) {
        let shared = self.clone();
        let finish = async move {
            let watched = poll_fn(|cx| shared.poll_job(&mut job, cx));
            if unless(watched, shared.stopped.raised()).await.is_err() {
                session.cancel_all(Some(STOPPED));
            }
            drop((job, running));
        };
        spawn_boxed(&Handle::current(), in_span(Box::pin(finish), Span::current()));
    }

    /// Under the watchdog's eye: a handler that blocks may hold the one worker that waits for I/O.
    fn poll_job(&self, job: &mut Job, cx: &mut Context<'_>) -> Poll<()> {
        let _running = self.pulse.watch();
        job.as_mut().poll(cx)
    }
}

/// Plain JSON if the reply comes first and soon, and otherwise a stream.
pub(super) async fn answer(
    reader: Reader,
    accepts: Accepts,
    challenger: Challenger<'_>,
    status: impl FnOnce(Role) -> StatusCode,
) -> Response {
    let first = poll_fn(|cx| reader.outbox.poll_take(cx.waker()));
    let long = async {
        let time = if accepts.expects_events { LONG_CALL } else { Duration::MAX };
        Box::pin(tokio::time::sleep(time)).await;
    };
    let mut messages = match unless(first, long).await {
        Ok(Some(messages)) => messages,
        Ok(None) if !accepts.expects_events => return respond::empty(StatusCode::NO_CONTENT),
        // Cancelled, or still running.
        Ok(None) | Err(()) => Vec::new(),
    };
    if let [reply] = &messages[..]
        && reply.role != Role::Other
    {
        let status = status(reply.role);
        if accepts.json || status != StatusCode::OK {
            let advice = advice(status, &reply.bytes, &challenger);
            let mut response = respond::json(status, bytes_of(messages.swap_remove(0)));
            if let Some((name, value)) = advice {
                respond::add(&mut response, name, value);
            }
            return response;
        }
    }
    respond::events(Body::events(encode_events(messages), reader, None))
}

/// The header that repeats what a refusal's `data` tells the client to do.
fn advice(
    status: StatusCode,
    reply: &[u8],
    challenger: &Challenger<'_>,
) -> Option<(HeaderName, HeaderValue)> {
    let data = || match Message::parse(reply, &Limits::default()) {
        Ok(Message::Response(response)) => response.outcome.err()?.data,
        _ => None,
    };
    match status {
        StatusCode::TOO_MANY_REQUESTS => {
            Some((RETRY_AFTER, data()?["retryAfterMs"].as_u64()?.div_ceil(1000).max(1).into()))
        }
        StatusCode::FORBIDDEN => {
            let data = data()?;
            let scopes: Vec<_> =
                data["scopes"].as_array()?.iter().filter_map(Value::as_str).collect();
            Some((WWW_AUTHENTICATE, challenger.challenge(Some("insufficient_scope"), &scopes)))
        }
        _ => None,
    }
}

/// The HTTP status of a reply. To a handshake client 404 would mean that its session is gone.
pub(super) fn status(role: Role, is_stateless: bool, was_admitted: bool) -> StatusCode {
    match role {
        Role::Error(RpcError::BUSY) => StatusCode::SERVICE_UNAVAILABLE,
        Role::Error(RpcError::RATE_LIMITED) => StatusCode::TOO_MANY_REQUESTS,
        Role::Error(RpcError::INSUFFICIENT_SCOPE) => StatusCode::FORBIDDEN,
        Role::Error(RpcError::METHOD_NOT_FOUND) if is_stateless => StatusCode::NOT_FOUND,
        Role::Error(
            RpcError::HEADER_MISMATCH
            | RpcError::MISSING_CAPABILITY
            | RpcError::UNSUPPORTED_VERSION,
        ) if is_stateless => StatusCode::BAD_REQUEST,
        Role::Error(RpcError::INVALID_REQUEST) if !was_admitted => StatusCode::BAD_REQUEST,
        _ => StatusCode::OK,
    }
}
