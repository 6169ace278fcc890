//! The trait that a backend implements.

use std::io;

use bytes::Bytes;

/// Moves whole messages to and from one peer. A [`Driver`](crate::Driver) does all the rest.
///
/// One `receive` and one `send` run side by side, and never two of either. Neither is dropped
/// halfway unless the connection is over.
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
    /// The next message, or `None` when the peer has no more.
    ///
    /// A message of more than `limit` bytes is refused, so it need not be held whole: the first
    /// `limit + 1` bytes will do. Skip the rest of it, since the next call asks for the next message.
    ///
    /// # Errors
    ///
    /// An error ends the input, as `None` does. [`Driver::serve`](crate::Driver::serve) returns it
    /// after the running calls, unless its kind says that the peer is gone, as `BrokenPipe` does.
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

    /// Whether the peer is the process's own user. Such a peer has **every scope**, unless
    /// [`Driver::caller`](crate::Driver::caller) names a caller with a key. By default only it
    /// reads the text of errors that came through `?`. Unless you implement it, it is `false`.
    fn is_local(&self) -> bool {
        false
    }
}

/// A message's bytes, which count towards `reply_bytes` until the last clone of them is dropped.
pub(crate) fn bytes_of(message: mcp_core::engine::Outgoing) -> Bytes {
    if message.held.is_some() { Bytes::from_owner(message) } else { message.bytes.into() }
}
