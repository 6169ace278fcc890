//! The replies to a batch, which go out as one array.

use std::sync::{Arc, Mutex};

use super::Connection;
use crate::{
    exchange::{Outbox, Outgoing, ReplyRoute, Role, Share, UNCOUNTED_BYTES},
    protocol::RpcError,
    util::{at_limit, lock},
};

/// A reply up to this size is never refused, so that errors and acknowledgements always fit.
const SHORT_REPLY_BYTES: usize = 512;

/// Collects the replies. Each call holds a reference, and dropping the last one sends the array.
pub(super) struct Batch {
    outbox: Arc<Outbox>,
    /// `message_bytes`, since a client would refuse a larger message.
    limit: usize,
    replies: Mutex<Replies>,
    /// Reserves `held_bytes` for short replies, which outlive their calls and are never refused.
    _held: Share,
}

struct Replies {
    array: Vec<u8>,
    held: Share,
    has_overflowed: bool,
}

impl Batch {
    /// Creates a batch for `count` messages that have `size` bytes in total.
    pub fn new(connection: &Connection, count: usize, size: usize) -> Self {
        let Connection { route: ReplyRoute { outbox, endpoint, .. }, caller, .. } = connection;
        let mut _held = endpoint.request_bytes(caller);
        _held.set(size + count * SHORT_REPLY_BYTES);
        let replies = Replies { array: Vec::new(), held: outbox.share(), has_overflowed: false };
        let limit = endpoint.limits.message_bytes;
        Self { outbox: outbox.clone(), limit, replies: Mutex::new(replies), _held }
    }

    /// Adds the reply to a call, or returns the name of the limit that it exceeds.
    pub fn add_result(&self, reply: &[u8]) -> Result<(), &'static str> {
        let Replies { array, held, has_overflowed } = &mut *lock(&self.replies);
        let is_large = reply.len() > UNCOUNTED_BYTES;
        let limit = if is_large && !array.is_empty() && array.len() + reply.len() > self.limit {
            at_limit("message_bytes");
            "message_bytes"
        } else if reply.len() > SHORT_REPLY_BYTES && held.grow(reply.len()).is_err() {
            "reply_bytes"
        } else {
            append(array, reply);
            return Ok(());
        };
        *has_overflowed = true;
        Err(limit)
    }

    /// Adds an error that Tenon generated. It is short, so no limit is checked.
    pub fn add_refusal(&self, reply: &[u8]) {
        append(&mut lock(&self.replies).array, reply);
    }

    /// Fails once a reply has not fitted, since the reply of a further call might be lost too.
    pub fn check_room(&self) -> Result<(), RpcError> {
        let message = "The replies to this batch are too large (`message_bytes`), so the call was not started. Send it on its own.";
        let is_full = lock(&self.replies).has_overflowed;
        if is_full { Err(RpcError::new(RpcError::BUSY, message)) } else { Ok(()) }
    }
}

fn append(array: &mut Vec<u8>, reply: &[u8]) {
    array.push(if array.is_empty() { b'[' } else { b',' });
    array.extend_from_slice(reply);
}

impl Drop for Batch {
    fn drop(&mut self) {
        let Replies { array, held, .. } = &mut *lock(&self.replies);
        if !array.is_empty() {
            array.push(b']');
            held.set(array.len());
            let held = Some(Box::new(std::mem::replace(held, self.outbox.share())));
            let bytes = std::mem::take(array);
            self.outbox.enqueue(Outgoing { bytes, role: Role::Result, held });
        }
    }
}
