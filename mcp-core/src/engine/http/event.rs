//! The events of a stream that can be resumed, and their ids.

use std::{fmt, sync::Arc, time::Duration};

use crate::{
    exchange::{Outgoing, Share, session_id::Random},
    util::opaque_debug,
};

/// The `retry` field: how long a client waits before it resumes a stream.
const RETRY: Duration = Duration::from_secs(1);
/// The memory of a kept event beside its bytes.
const OVERHEAD_BYTES: usize = 256;

/// A position in one stream, written `STREAM.NUMBER` or `STREAM.end`. `STREAM` is random, so ids
/// are unique within a session even if several processes serve it.
#[derive(Clone, Copy)]
pub(super) struct EventId {
    pub stream: Random,
    /// How many messages the stream has had up to here. `None` is the end of the stream.
    pub number: Option<u64>,
}

impl EventId {
    pub fn read(id: &[u8]) -> Option<Self> {
        let (stream, number) = str::from_utf8(id).ok()?.split_once('.')?;
        let number = if number == "end" { None } else { Some(number.parse().ok()?) };
        Some(Self { stream: Random::read(stream)?, number })
    }
}

impl fmt::Display for EventId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.number {
            Some(number) => write!(f, "{}.{number}", self.stream),
            None => write!(f, "{}.end", self.stream),
        }
    }
}

/// An encoded SSE event with an id, which the replay buffer and the connections share. Keep it
/// until its bytes are written, since it holds their share of `reply_bytes`.
#[derive(Clone)]
pub struct Event {
    pub(super) number: Option<u64>,
    encoded: Arc<Encoded>,
}

struct Encoded {
    bytes: Box<[u8]>,
    _held: Option<[Share; 2]>,
}

impl Event {
    /// Returns an event without data, which only tells the client where and when to resume.
    pub(super) fn empty(id: EventId) -> Self {
        let text = format!("id: {id}\nretry: {}\ndata:\n\n", RETRY.as_millis());
        Self {
            number: id.number,
            encoded: Arc::new(Encoded { bytes: text.into_bytes().into(), _held: None }),
        }
    }

    /// Encodes `message` in place. It has no line breaks, so it cannot end the event early. `hold`
    /// returns the shares for that many bytes of memory.
    pub(super) fn new(
        id: EventId,
        message: Outgoing,
        hold: impl FnOnce(usize) -> [Share; 2],
    ) -> Self {
        let Outgoing { mut bytes, held, .. } = message;
        let fields = format!("id: {id}\nevent: message\ndata: ");
        bytes.reserve_exact(fields.len() + 2);
        bytes.splice(..0, fields.bytes());
        bytes.extend_from_slice(b"\n\n");
        // Given back first, or the message would count twice and evict more than it needs.
        drop(held);
        let held = hold(OVERHEAD_BYTES + bytes.len());
        Self {
            number: id.number,
            encoded: Arc::new(Encoded { bytes: bytes.into(), _held: Some(held) }),
        }
    }

    pub(super) fn size(&self) -> usize {
        OVERHEAD_BYTES + self.as_ref().len()
    }

    /// Returns true if a connection has the event too, so that dropping this copy frees nothing.
    pub(super) fn is_being_sent(&self) -> bool {
        Arc::strong_count(&self.encoded) > 1
    }
}

impl AsRef<[u8]> for Event {
    fn as_ref(&self) -> &[u8] {
        &self.encoded.bytes
    }
}

opaque_debug!(Event);
