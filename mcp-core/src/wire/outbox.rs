//! Messages on their way to one peer.

use std::task::{Poll, Waker};

use crate::sync::Watched;

/// One encoded message.
#[derive(Debug)]
pub struct Outgoing {
    /// JSON without line breaks.
    pub bytes: Vec<u8>,
    /// What it is, which decides an HTTP status.
    pub role: Role,
}

/// What an outgoing message is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// A result, or the replies to a batch.
    Result,
    /// An error with this code.
    Error(i64),
    /// A notification or a request.
    Other,
}

/// A queue that handlers fill and one writer empties.
///
/// A push never waits. Those who push bound it: a reader stops reading while it is full, so only
/// the replies of admitted calls can follow.
#[derive(Debug)]
pub struct Outbox {
    capacity: usize,
    queue: Watched<Queue>,
}

#[derive(Debug, Default)]
struct Queue {
    messages: Vec<Outgoing>,
    bytes: usize,
    closed: bool,
    writer: Option<Waker>,
}

impl Outbox {
    /// An outbox that counts as full above `capacity` bytes.
    pub fn new(capacity: usize) -> Self {
        Self { capacity, queue: Watched::default() }
    }

    /// Adds a message, and says whether it did: a closed outbox takes none.
    pub fn push(&self, bytes: Vec<u8>, role: Role) -> bool {
        let (is_open, writer) = self.queue.with(|queue| {
            if !queue.closed {
                queue.bytes += bytes.len();
                queue.messages.push(Outgoing { bytes, role });
            }
            (!queue.closed, queue.writer.take())
        });
        writer.into_iter().for_each(Waker::wake);
        is_open
    }

    /// Refuses further messages. Those that are queued can still be taken.
    pub fn close(&self) {
        let writer = self.queue.update(|queue| {
            queue.closed = true;
            queue.writer.take()
        });
        writer.into_iter().for_each(Waker::wake);
    }

    /// Waits until it takes no more messages.
    pub(crate) async fn closed(&self) {
        self.queue.wait(|queue| queue.closed.then_some(())).await;
    }

    /// Waits until it is not full, or is closed.
    pub(crate) async fn room(&self) {
        self.queue.wait(|queue| (queue.closed || queue.bytes <= self.capacity).then_some(())).await;
    }

    /// Whether it takes no more messages.
    pub fn is_closed(&self) -> bool {
        self.queue.with(|queue| queue.closed)
    }

    /// Whether nothing is queued.
    pub fn is_empty(&self) -> bool {
        self.queue.with(|queue| queue.messages.is_empty())
    }

    /// Whether the peer is behind with reading.
    pub fn is_full(&self) -> bool {
        self.queue.with(|queue| queue.bytes > self.capacity)
    }

    /// Takes all that is queued; `None` once it is closed and empty.
    pub fn poll_take(&self, waker: &Waker) -> Poll<Option<Vec<Outgoing>>> {
        let mut was_full = false;
        let taken = self.queue.with(|queue| {
            was_full = std::mem::take(&mut queue.bytes) > self.capacity;
            if !queue.messages.is_empty() {
                Poll::Ready(Some(std::mem::take(&mut queue.messages)))
            } else if queue.closed {
                Poll::Ready(None)
            } else {
                queue.writer = Some(waker.clone());
                Poll::Pending
            }
        });
        // Only then: the writer's own task may be among those who wait, and would never rest.
        if was_full {
            self.queue.update(|_| ());
        }
        taken
    }
}
