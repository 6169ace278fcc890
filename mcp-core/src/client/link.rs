//! The traits through which a transport connects the client to a server.

use std::sync::Arc;

use async_trait::async_trait;

use super::{Inbox, Result};
use crate::{
    protocol::Revision,
    util::{BoxFuture, Runtime},
};

/// A way to connect to a server, and to reconnect after a lost connection.
///
/// `mcp_transport::connect` implements it for a child process, for a URL and for any `Transport`.
/// The trait is sealed: to connect in another way, implement `Transport`.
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

    /// Opens a connection that delivers everything it receives to `inbox`.
    fn dial(&self, inbox: Inbox) -> BoxFuture<'_, Result<Arc<dyn Link>>>;

    /// Returns the filter on which tools the client may list and call. By default there is none.
    fn tool_filter(&self) -> Option<&dyn ToolFilter> {
        None
    }
}

/// Decides which of a server's tools the client may use.
pub trait ToolFilter: Send + Sync {
    /// Returns true if the tool of this name may be listed and called.
    fn allows(&self, tool: &str) -> bool;
}

/// One connection. Dropping it closes it in the background.
#[async_trait]
pub trait Link: Send + Sync + 'static {
    /// Sends one message. If a request has its own response stream, reads that to its end.
    async fn send(&self, message: Outgoing) -> Result<()>;

    /// Returns true if all messages share one stream, which does not show the call of a message.
    fn is_duplex(&self) -> bool {
        true
    }

    /// Returns false if this transport cannot carry the stateless revision.
    fn may_be_stateless(&self) -> bool {
        true
    }

    /// Returns a number that changes whenever the access token does.
    fn credentials(&self) -> u64 {
        0
    }

    /// Switches to an older transport after a refused `initialize`, and returns true if it did.
    async fn fall_back(&self) -> bool {
        false
    }

    /// Opens the stream for messages that belong to no call, after a handshake.
    async fn open_stream(&self) {}

    /// Closes the connection, and waits until that is done.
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
    /// The HTTP headers that mirror parts of a stateless request.
    pub headers: Vec<(String, String)>,
}
