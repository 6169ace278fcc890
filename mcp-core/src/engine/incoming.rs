//! A parsed message or batch, before it is admitted.

use crate::{
    protocol::{
        Message, Method, Request, RequestId,
        jsonrpc::{Malformed, parse::Frame, parse_frame},
    },
    util::{Limits, json::held_bytes},
};

/// One message or one batch from a client.
#[derive(Debug)]
pub struct Incoming {
    pub(super) frame: Frame,
    /// The bytes that the frame counts towards `held_bytes`.
    pub(super) size: usize,
}

impl Incoming {
    /// Parses `bytes`. `overhead` is how many more bytes the transport holds for this message.
    ///
    /// # Errors
    ///
    /// As [`Message::parse`], except for a batch, whose messages fail one by one.
    pub fn parse(bytes: &[u8], overhead: usize, limits: &Limits) -> Result<Self, Malformed> {
        Ok(Self { frame: parse_frame(bytes, limits)?, size: held_bytes(bytes, limits) + overhead })
    }

    /// Returns the request, or `None` for a batch or another kind of message.
    pub fn request(&self) -> Option<&Request> {
        match &self.frame {
            Frame::One(Message::Request(request)) => Some(request),
            _ => None,
        }
    }

    /// Returns true for `subscriptions/listen`, whose response can only be a stream.
    pub fn opens_stream(&self) -> bool {
        self.request().is_some_and(|request| request.is(Method::Listen))
    }

    /// Returns the id of the [`request`](Self::request).
    pub fn id(&self) -> Option<&RequestId> {
        self.request().map(|request| &request.id)
    }
}
