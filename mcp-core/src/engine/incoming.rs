//! A parsed message or batch, before it is admitted.

use crate::{
    protocol::{
        Message, Request, RequestId,
        jsonrpc::{Malformed, parse::Frame, parse_frame},
    },
    util::{Limits, json::held_bytes},
};

/// One message or one batch from a client.
#[derive(Debug)]
pub struct Incoming {
    pub(super) frame: Frame,
    /// What it counts for in `held_bytes`.
    pub(super) size: usize,
}

impl Incoming {
    /// Parses `bytes`. `overhead` is what the transport holds for it beside those.
    ///
    /// # Errors
    ///
    /// As [`Message::parse`], except for a batch, whose messages fail one by one.
    pub fn parse(bytes: &[u8], overhead: usize, limits: &Limits) -> Result<Self, Malformed> {
        Ok(Self { frame: parse_frame(bytes, limits)?, size: held_bytes(bytes, limits) + overhead })
    }

    /// The request, unless this is a batch or another kind of message.
    pub fn request(&self) -> Option<&Request> {
        match &self.frame {
            Frame::One(Message::Request(request)) => Some(request),
            _ => None,
        }
    }

    /// The id of that request.
    pub fn id(&self) -> Option<&RequestId> {
        self.request().map(|request| &request.id)
    }
}
