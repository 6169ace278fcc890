//! The queue of messages that wait to be written to one peer.

use std::{
    task::{Poll, Waker},
    time::Duration,
};

use super::{Endpoint, Share};
use crate::{
    exchange::Caller,
    protocol::RpcError,
    util::{Watched, at_limit},
};

/// This many bytes of each outbox are exempt from `reply_bytes`, and a message up to this size is
/// never refused. So a client that leaves large replies unread cannot block others' short ones.
pub(crate) const UNCOUNTED_BYTES: usize = 4 << 10;

/// One encoded message.
#[derive(Debug)]
pub struct Outgoing {
    /// JSON without line breaks.
    pub bytes: Vec<u8>,
    /// The kind of message, which decides the HTTP status.
    pub role: Role,
    /// The message's share of `reply_bytes`. Keep it until the message is written.
    pub held: Option<Box<Share>>,
}

impl AsRef<[u8]> for Outgoing {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

/// The kind of an outgoing message.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Role {
    /// A result, or the replies to a batch.
    Result,
    /// A rate limit error, with the time to wait if the error names one.
    RateLimited(Option<Duration>),
    /// An insufficient scope error, with the scopes that the error names.
    InsufficientScope(Option<Box<[String]>>),
    /// Any other error, with its code.
    Error(i64),
    /// A notification or a request.
    Other,
}

impl Role {
    pub(crate) fn of_error(error: &RpcError) -> Self {
        match error.code {
            RpcError::RATE_LIMITED => Self::RateLimited(error.retry_after()),
            RpcError::INSUFFICIENT_SCOPE => Self::InsufficientScope(error.scopes().map(Into::into)),
            code => Self::Error(code),
        }
    }
}

/// A queue that handlers fill and one writer empties.
///
/// A push never waits. The queue is still bounded: the transport stops reading input while it is
/// full, so only the replies of calls that were already admitted can follow.
#[derive(Debug)]
pub(crate) struct Outbox {
    capacity: usize,
    /// An empty share of `reply_bytes`, the template for the shares of messages.
    share: Share,
    queue: Watched<Queue>,
}

#[derive(Debug, Default)]
struct Queue {
    messages: Vec<Outgoing>,
    bytes: usize,
    /// True if the queue is over capacity, or has a message for which `reply_bytes` had no room.
    is_full: bool,
    /// One share of `reply_bytes` for all messages that have none of their own.
    short_messages: Option<Box<Share>>,
    closed: bool,
    writer: Option<Waker>,
}

impl Outbox {
    pub fn new(endpoint: &Endpoint, caller: &Caller) -> Self {
        let Endpoint { limits, budget, .. } = endpoint;
        let share = budget.replies.share(limits.reply_bytes, caller);
        Self { capacity: limits.unread_bytes, share, queue: Watched::default() }
    }

    /// Queues a message. Returns false if the outbox is closed, or if the message is large and
    /// `reply_bytes` has no room for it.
    pub fn push(&self, bytes: Vec<u8>, role: Role) -> bool {
        if bytes.len() <= UNCOUNTED_BYTES {
            return self.enqueue(Outgoing { bytes, role, held: None });
        }
        let mut held = self.share();
        // A reply may exceed `reply_bytes` if nothing else counts towards that limit.
        if held.grow_by_evicting(bytes.len()).is_err() && !held.is_quota_unused() {
            at_limit("reply_bytes");
            return false;
        }
        held.set(bytes.len());
        self.enqueue(Outgoing { bytes, role, held: Some(Box::new(held)) })
    }

    pub fn enqueue(&self, message: Outgoing) -> bool {
        let (is_open, writer) = self.queue.with(|queue| {
            if !queue.closed {
                let size = message.bytes.len();
                queue.bytes += size;
                queue.is_full |= queue.bytes > self.capacity;
                if message.held.is_none() && queue.bytes > UNCOUNTED_BYTES {
                    let held = queue.short_messages.get_or_insert_with(|| Box::new(self.share()));
                    queue.is_full |= !held.grow_anyway(size);
                }
                queue.messages.push(message);
            }
            (!queue.closed, queue.writer.take())
        });
        if let Some(writer) = writer {
            writer.wake();
        }
        is_open
    }

    pub fn share(&self) -> Share {
        self.share.another()
    }

    /// Refuses further messages. Those that are queued can still be taken.
    pub fn close(&self) {
        let writer = self.queue.update(|queue| {
            queue.closed = true;
            queue.writer.take()
        });
        if let Some(writer) = writer {
            writer.wake();
        }
    }

    /// Closes the outbox and drops its messages, as the peer is gone. Returns true if it was open.
    pub fn discard(&self) -> bool {
        let (was_closed, _dropped_after_the_lock) = self.queue.update(|queue| {
            queue.short_messages = None;
            (std::mem::replace(&mut queue.closed, true), std::mem::take(&mut queue.messages))
        });
        !was_closed
    }

    pub(crate) async fn closed(&self) {
        self.queue.wait(|queue| queue.closed.then_some(())).await;
    }

    /// Waits until the outbox has room, or is closed.
    pub(crate) async fn room(&self) {
        self.queue.wait(|queue| (queue.closed || !queue.is_full).then_some(())).await;
    }

    pub fn is_closed(&self) -> bool {
        self.queue.with(|queue| queue.closed)
    }

    pub fn is_empty(&self) -> bool {
        self.queue.with(|queue| queue.messages.is_empty())
    }

    /// Returns true if the peer is not reading fast enough.
    pub fn is_full(&self) -> bool {
        self.queue.with(|queue| queue.is_full)
    }

    /// Takes all queued messages. Returns `None` once the outbox is closed and empty.
    pub fn poll_take(&self, waker: &Waker) -> Poll<Option<Vec<Outgoing>>> {
        let mut was_full = false;
        let taken = self.queue.with(|queue| {
            queue.bytes = 0;
            was_full = std::mem::take(&mut queue.is_full);
            if let Some(last) = queue.messages.iter_mut().rfind(|message| message.held.is_none()) {
                last.held = queue.short_messages.take();
            }
            if !queue.messages.is_empty() {
                Poll::Ready(Some(std::mem::take(&mut queue.messages)))
            } else if queue.closed {
                Poll::Ready(None)
            } else {
                queue.writer = Some(waker.clone());
                Poll::Pending
            }
        });
        // Wake waiters only if room was made: the writer's own task may be one, and would spin.
        if was_full {
            self.queue.update(|_| ());
        }
        taken
    }
}
