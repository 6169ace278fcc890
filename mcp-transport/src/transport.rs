//! The trait that a transport with a connection implements.

use std::io;

use bytes::Bytes;

/// Moves whole messages to and from one peer. A [`Driver`](crate::Driver) does all the rest.
///
/// One `receive` and one `send` can run concurrently, but never two of the same. Neither future is
/// dropped before it completes, unless the connection has ended.
///
/// ```
/// use std::io;
///
/// use mcp_transport::{Bytes, Transport};
/// use tokio::sync::{Mutex, mpsc};
///
/// struct Channels {
///     incoming: Mutex<mpsc::Receiver<Bytes>>,
///     outgoing: mpsc::Sender<Bytes>,
/// }
///
/// impl Transport for Channels {
///     async fn receive(&self, _limit: usize) -> io::Result<Option<Bytes>> {
///         Ok(self.incoming.lock().await.recv().await)
///     }
///
///     async fn send(&self, messages: Vec<Bytes>) -> io::Result<()> {
///         for message in messages {
///             self.outgoing.send(message).await.map_err(|_| io::ErrorKind::BrokenPipe)?;
///         }
///         Ok(())
///     }
/// }
/// ```
pub trait Transport: Send + Sync + 'static {
    /// Returns the next message, or `None` at the end of the input.
    ///
    /// The driver refuses a message of more than `limit` bytes, so its first `limit + 1` bytes are
    /// enough. Skip the rest of it, because the next call must return the next message.
    ///
    /// # Errors
    ///
    /// An error ends the input, as `None` does. [`Driver::serve`](crate::Driver::serve) returns it
    /// once the running calls have ended, unless its kind means a disconnect, like `BrokenPipe`.
    fn receive(&self, limit: usize) -> impl Future<Output = io::Result<Option<Bytes>>> + Send;

    /// Sends `messages` in order, and flushes them. Each is UTF-8 JSON without line breaks.
    ///
    /// Wait here while the peer is slow: that is what makes the driver stop reading.
    ///
    /// # Errors
    ///
    /// An error ends the connection, and cancels the running calls.
    fn send(&self, messages: Vec<Bytes>) -> impl Future<Output = io::Result<()>> + Send;

    /// Tells the peer that nothing more will be sent.
    fn close(&self) -> impl Future<Output = io::Result<()>> + Send {
        async { Ok(()) }
    }

    /// Returns true if the peer is the user who runs this process. Default: `false`.
    ///
    /// A local peer has **every scope**, unless [`Driver::caller`](crate::Driver::caller) sets a
    /// caller with a key. By default, only a local peer sees the text of errors returned with `?`.
    fn is_local(&self) -> bool {
        false
    }
}

/// Returns the bytes of `message`. They count towards `reply_bytes` until every clone is dropped.
pub(crate) fn bytes_of(message: mcp_core::engine::Outgoing) -> Bytes {
    if message.held.is_some() { Bytes::from_owner(message) } else { message.bytes.into() }
}
