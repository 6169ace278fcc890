//! The body of a response: some bytes, or a stream of events.

use std::{
    convert::Infallible,
    fmt,
    pin::Pin,
    task::{Context, Poll, ready},
    time::Duration,
};

use bytes::Bytes;
use hyper::body::{Frame, SizeHint};
use mcp_core::engine::{ListeningStream, Outgoing, ResumableStream, Role, Share};
use tokio::time::{Instant, Sleep, sleep};

use crate::transport::bytes_of;

/// How often an idle stream gets a comment. Proxies and clients give up after a minute or less.
const HEARTBEAT: Duration = Duration::from_secs(15);

/// The body of an [`Endpoint`](super::Endpoint)'s response. It implements `http_body::Body`.
#[derive(Default)]
pub struct Body {
    ready: Option<Bytes>,
    events: Option<Box<Events>>,
    /// Counts the connection for an authenticated caller until the response has been sent.
    pub(super) connection_share: Option<Share>,
}

struct Events {
    source: EventSource,
    heartbeat: Pin<Box<Sleep>>,
}

enum EventSource {
    WithoutIds(ListeningStream),
    Resumable { stream: ResumableStream, closing_time: Option<Pin<Box<Sleep>>> },
}

impl Body {
    pub(super) fn bytes(bytes: impl Into<Bytes>) -> Self {
        Self { ready: Some(bytes.into()), ..Self::default() }
    }

    /// Returns a stream of `first`, followed by an event for each of `messages`.
    pub(super) fn events(first: Bytes, messages: ListeningStream) -> Self {
        let first = if first.is_empty() { Bytes::from_static(COMMENT) } else { first };
        Self::stream(Some(first), EventSource::WithoutIds(messages))
    }

    /// Returns the events of `stream`, until it ends or the time `close_after` has passed.
    pub(super) fn resumable(stream: ResumableStream, close_after: Option<Duration>) -> Self {
        let first = (!stream.is_primed()).then_some(Bytes::from_static(COMMENT));
        let closing_time = close_after.map(|time| Box::pin(sleep(time)));
        Self::stream(first, EventSource::Resumable { stream, closing_time })
    }

    fn stream(first: Option<Bytes>, source: EventSource) -> Self {
        let events = Events { source, heartbeat: Box::pin(sleep(HEARTBEAT)) };
        Self { ready: first, events: Some(Box::new(events)), connection_share: None }
    }
}

/// Also starts a stream that has no event yet, since some proxies hold back the headers until a
/// part of the body has come.
const COMMENT: &[u8] = b":\n\n";

/// Encodes messages as SSE events. Messages have no line breaks, so none can end its event early.
pub(super) fn encode_events(messages: Vec<Outgoing>) -> Bytes {
    let mut events =
        Vec::with_capacity(messages.iter().map(|message| message.bytes.len() + 32).sum());
    let mut held = None;
    for message in messages {
        events.extend_from_slice(b"event: message\ndata: ");
        events.extend_from_slice(&message.bytes);
        events.extend_from_slice(b"\n\n");
        held = message.held.or(held);
    }
    // The last message's share of `reply_bytes` takes over the size of all the events.
    if let Some(held) = &mut held {
        held.set(events.len());
    }
    bytes_of(Outgoing { bytes: events, role: Role::Other, held })
}

impl EventSource {
    fn poll_next(&mut self, cx: &mut Context<'_>) -> Poll<Option<Bytes>> {
        match self {
            Self::WithoutIds(stream) => stream.poll_take(cx).map(|taken| taken.map(encode_events)),
            Self::Resumable { stream, closing_time } => {
                if let Poll::Ready(event) = stream.poll_next(cx.waker()) {
                    return Poll::Ready(event.map(Bytes::from_owner));
                }
                let is_due =
                    closing_time.as_mut().is_some_and(|time| time.as_mut().poll(cx).is_ready());
                if is_due && stream.may_disconnect() { Poll::Ready(None) } else { Poll::Pending }
            }
        }
    }
}

impl Events {
    fn poll_next(&mut self, cx: &mut Context<'_>) -> Poll<Option<Bytes>> {
        let chunk = match self.source.poll_next(cx) {
            Poll::Ready(chunk) => chunk,
            Poll::Pending => {
                ready!(self.heartbeat.as_mut().poll(cx));
                Some(Bytes::from_static(COMMENT))
            }
        };
        self.heartbeat.as_mut().reset(Instant::now() + HEARTBEAT);
        Poll::Ready(chunk)
    }
}

impl hyper::body::Body for Body {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        let chunk = match (self.ready.take(), &mut self.events) {
            (None, Some(events)) => ready!(events.poll_next(cx)),
            (chunk, _) => chunk,
        };
        Poll::Ready(chunk.map(|chunk| Ok(Frame::data(chunk))))
    }

    fn is_end_stream(&self) -> bool {
        self.ready.is_none() && self.events.is_none()
    }

    fn size_hint(&self) -> SizeHint {
        match self.events {
            Some(_) => SizeHint::new(),
            None => SizeHint::with_exact(self.ready.as_ref().map_or(0, Bytes::len) as u64),
        }
    }
}

impl fmt::Debug for Body {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Body").finish_non_exhaustive()
    }
}
