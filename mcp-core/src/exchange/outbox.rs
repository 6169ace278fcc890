//! Messages on their way to one peer.

use std::{
    task::{Poll, Waker},
    time::Duration,
};

use super::{Endpoint, Share};
use crate::{exchange::Caller, protocol::RpcError, util::Watched};

/// So much of an outbox does not count towards `reply_bytes`, and a message of this size is never
/// refused. A client that leaves large replies unread then costs the others no short ones.
pub(crate) const UNCOUNTED_BYTES: usize = 4 << 10;

/// One encoded message.
#[derive(Debug)]
pub struct Outgoing {
    /// JSON without line breaks.
    pub bytes: Vec<u8>,
    /// What it is, which decides an HTTP status.
    pub role: Role,
    /// Its part of `reply_bytes`, to be kept until it is written.
    pub held: Option<Box<Share>>,
}

impl AsRef<[u8]> for Outgoing {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

/// What an outgoing message is.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Role {
    /// A result, or the replies to a batch.
    Result,
    /// A refusal at a rate limit, with the time to wait if it names one.
    RateLimited(Option<Duration>),
    /// A refusal for lack of scopes, with those that it names.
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
/// A push never waits. Those who push bound it: a reader stops reading while it is full, so only
/// the replies of admitted calls can follow.
#[derive(Debug)]
pub(crate) struct Outbox {
    capacity: usize,
    /// It stays empty. Each message that counts gets one like it.
    share: Share,
    queue: Watched<Queue>,
}

#[derive(Debug, Default)]
struct Queue {
    messages: Vec<Outgoing>,
    bytes: usize,
    /// Whether it has more than its capacity, or a message for which `reply_bytes` had no room.
    is_full: bool,
    /// What the messages without a share of their own count for, together.
    short_messages: Option<Box<Share>>,
    closed: bool,
    writer: Option<Waker>,
}

impl Outbox {
    /// An outbox for one of the peers of `endpoint`.
    pub fn new(endpoint: &Endpoint, caller: &Caller) -> Self {
        let Endpoint { limits, budget, .. } = endpoint;
        let share = budget.replies.share(limits.reply_bytes, caller);
        Self { capacity: limits.unread_bytes, share, queue: Watched::default() }
    }

    /// Adds a message, and says whether it did. It does not once it is closed, or if the message
    /// is large and `reply_bytes` has no room for it.
    pub fn push(&self, bytes: Vec<u8>, role: Role) -> bool {
        if bytes.len() <= UNCOUNTED_BYTES {
            return self.enqueue(Outgoing { bytes, role, held: None });
        }
        let mut held = self.share();
        // Alone, a reply may be as large as its handler has made it.
        if !held.is_quota_unused() && held.grow(bytes.len()).is_err() {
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
        writer.into_iter().for_each(Waker::wake);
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
        writer.into_iter().for_each(Waker::wake);
    }

    /// Closes it and drops what is queued, since its peer is gone. Says whether it was open.
    pub fn discard(&self) -> bool {
        let (was_closed, _dropped_after_the_lock) = self.queue.update(|queue| {
            queue.short_messages = None;
            (std::mem::replace(&mut queue.closed, true), std::mem::take(&mut queue.messages))
        });
        !was_closed
    }

    /// Waits until it takes no more messages.
    pub(crate) async fn closed(&self) {
        self.queue.wait(|queue| queue.closed.then_some(())).await;
    }

    /// Waits until it is not full, or is closed.
    pub(crate) async fn room(&self) {
        self.queue.wait(|queue| (queue.closed || !queue.is_full).then_some(())).await;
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
        self.queue.with(|queue| queue.is_full)
    }

    /// Takes all that is queued; `None` once it is closed and empty.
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
        // Only then: the writer's own task may be among those who wait, and would never rest.
        if was_full {
            self.queue.update(|_| ());
        }
        taken
    }
}
