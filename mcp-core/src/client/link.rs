//! What the client needs from a way to a server.

use std::sync::Arc;

use async_trait::async_trait;

use super::{Inbox, Result};
use crate::{
    protocol::Revision,
    util::{BoxFuture, Runtime},
};

/// A way to reach a server, again after a loss if need be.
///
/// `mcp_transport::connect` has one for a child process, for a URL, and for any `Transport`.
/// It is sealed: for a way of your own, implement `Transport`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a way to reach a server",
    note = "for a `Transport`, pass `mcp_transport::connect::over(transport)`",
    note = "for a URL or a program, pass `connect::Http::new(url)` or `connect::Process::new(program)`"
)]
pub trait Connect: Dial {}

/// Seals [`Connect`]. Only `mcp-transport` implements it.
pub trait Dial: Send + Sync + 'static {
    /// The runtime that the client runs on.
    fn runtime(&self) -> Arc<dyn Runtime>;

    /// Opens a connection that gives `inbox` all that arrives.
    fn dial(&self, inbox: Inbox) -> BoxFuture<'_, Result<Arc<dyn Link>>>;

    /// Which of the server's tools the client may list and call, if not all.
    fn tool_filter(&self) -> Option<&dyn ToolFilter> {
        None
    }
}

/// A choice among a server's tools.
pub trait ToolFilter: Send + Sync {
    /// Whether the tool of this name may be listed and called.
    fn allows(&self, tool: &str) -> bool;
}

/// One connection. Dropping it closes it in the background.
#[async_trait]
pub trait Link: Send + Sync + 'static {
    /// Sends one message. Where a request has a stream of its own, this reads it to its end.
    async fn send(&self, message: Outgoing) -> Result<()>;

    /// Whether all messages share one stream, which does not say what call they belong to.
    fn is_duplex(&self) -> bool {
        true
    }

    /// Whether there is any point in trying the stateless revision.
    fn may_be_stateless(&self) -> bool {
        true
    }

    /// A number that changes with the token that requests carry.
    fn credentials(&self) -> u64 {
        0
    }

    /// Changes to an older transport after a refused `initialize`, and says whether it did.
    async fn fall_back(&self) -> bool {
        false
    }

    /// Opens the stream for what belongs to no call, after a handshake.
    async fn open_stream(&self) {}

    /// Closes it, and waits until that is done.
    async fn close(&self);
}

/// A message on its way to the server.
#[derive(Debug)]
pub struct Outgoing {
    /// JSON without line breaks.
    pub bytes: Vec<u8>,
    /// Its id, if it is a request.
    pub id: Option<i64>,
    /// The revision, unless this is the `initialize` that settles it.
    pub revision: Option<Revision>,
    /// What a stateless request repeats in HTTP headers.
    pub headers: Vec<(String, String)>,
}
