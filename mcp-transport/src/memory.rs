//! Two transports joined in memory, for tests and for a server in the same process as its host.

use std::{io, sync::Mutex};

use bytes::Bytes;
use tokio::sync::mpsc;

use crate::{Transport, util::lock};

/// How many messages each direction buffers before `send` waits.
const CAPACITY: usize = 64;

/// One end of a [`pair`].
#[derive(Debug)]
pub struct MemoryTransport {
    incoming: tokio::sync::Mutex<mpsc::Receiver<Bytes>>,
    outgoing: Mutex<Option<mpsc::Sender<Bytes>>>,
    pub(crate) is_local: bool,
}

/// Returns two connected transports. Each receives what the other sends.
///
/// ```
/// use mcp_core::Server;
/// use mcp_transport::{Driver, Transport, memory};
///
/// # #[tokio::main] async fn main() -> mcp_core::Result<()> {
/// let (ours, theirs) = memory::pair();
/// tokio::spawn(Driver::new(Server::builder("empty", "1"))?.serve(theirs, std::future::pending()));
///
/// ours.send(vec![r#"{"jsonrpc":"2.0","id":1,"method":"ping"}"#.into()]).await?;
/// assert_eq!(ours.receive(usize::MAX).await?.unwrap(), r#"{"jsonrpc":"2.0","id":1,"result":{}}"#);
/// # Ok(()) }
/// ```
pub fn pair() -> (MemoryTransport, MemoryTransport) {
    let (to_second, from_first) = mpsc::channel(CAPACITY);
    let (to_first, from_second) = mpsc::channel(CAPACITY);
    let end = |incoming, outgoing| MemoryTransport {
        incoming: tokio::sync::Mutex::new(incoming),
        outgoing: Mutex::new(Some(outgoing)),
        is_local: true,
    };
    (end(from_second, to_second), end(from_first, to_first))
}

impl Transport for MemoryTransport {
    async fn receive(&self, _limit: usize) -> io::Result<Option<Bytes>> {
        Ok(self.incoming.lock().await.recv().await)
    }

    async fn send(&self, messages: Vec<Bytes>) -> io::Result<()> {
        let outgoing = lock(&self.outgoing).clone().ok_or(io::ErrorKind::BrokenPipe)?;
        for message in messages {
            outgoing.send(message).await.map_err(|_| io::ErrorKind::BrokenPipe)?;
        }
        Ok(())
    }

    async fn close(&self) -> io::Result<()> {
        lock(&self.outgoing).take();
        Ok(())
    }

    fn is_local(&self) -> bool {
        self.is_local
    }
}
