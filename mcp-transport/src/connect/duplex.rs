//! Connects a client over any [`Transport`], through a bounded queue and a background task.

use std::{
    future::{pending, ready},
    io,
    sync::{Arc, Mutex},
    time::Duration,
};

use bytes::Bytes;
use futures_lite::FutureExt;
use mcp_core::{
    BoxFuture, Runtime, async_trait,
    client::{ClientError, Connect, Dial, Inbox, Link, Outgoing},
};
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore, SetOnce, mpsc},
    time::{sleep, timeout},
};

use crate::{
    TokioRuntime, Transport,
    util::{lock, unless},
};

/// `send` waits once this many messages, or `Limits::unread_bytes`, are queued for a slow server.
const MAX_QUEUED: usize = 256;
/// After a write has taken this long, the log says that the server does not read.
const SLOW_WRITE: Duration = Duration::from_secs(5);
/// How long queued messages, such as a cancellation, have to be written when the link closes.
const FLUSH_TIMEOUT: Duration = Duration::from_millis(500);

/// Connects over `transport`, which is already open. Once it is lost, the client's calls fail.
pub fn over<T: Transport>(transport: T) -> impl Connect {
    let once = Mutex::new(Some(transport));
    reconnecting(move || {
        let ended = "the transport has ended; `connect::reconnecting` can open another";
        ready(lock(&once).take().ok_or_else(|| io::Error::other(ended)))
    })
}

/// Connects over the transport that `open` returns, and calls `open` again when that is lost.
///
/// ```no_run
/// # async fn example() -> mcp_core::Result<()> {
/// use mcp_transport::{Lines, connect};
///
/// let server = connect::reconnecting(|| async {
///     let (reader, writer) = tokio::net::TcpStream::connect("127.0.0.1:9000").await?.into_split();
///     Ok(Lines::new(reader, writer))
/// });
/// let client = mcp_core::client::Client::builder("my-host", "1").connect(server).await?;
/// # Ok(()) }
/// ```
pub fn reconnecting<T, F>(open: impl Fn() -> F + Send + Sync + 'static) -> impl Connect
where
    T: Transport,
    F: Future<Output = io::Result<T>> + Send + 'static,
{
    Reconnecting(open)
}

struct Reconnecting<O>(O);

impl<O> Connect for Reconnecting<O> where Self: Dial {}

impl<O, F, T> Dial for Reconnecting<O>
where
    O: Fn() -> F + Send + Sync + 'static,
    F: Future<Output = io::Result<T>> + Send + 'static,
    T: Transport,
{
    fn runtime(&self) -> Arc<dyn Runtime> {
        Arc::new(TokioRuntime::current())
    }

    fn dial(&self, inbox: Inbox) -> BoxFuture<'_, Result<Arc<dyn Link>, ClientError>> {
        Box::pin(async move {
            let transport = self.0()
                .await
                .map_err(|error| ClientError::lost(format!("cannot connect: {error}")).unsent())?;
            Ok(Duplex::start(inbox, |mut worker| async move {
                let reason = worker.transfer(&transport).await;
                let reason = reason.unwrap_or_else(|| "the connection was closed".to_owned());
                worker.inbox.lose(ClientError::lost(reason));
                let _peer_is_gone = timeout(FLUSH_TIMEOUT, transport.close()).await;
            }))
        })
    }
}

/// A link whose transport lives in a task of its own.
pub(super) struct Duplex {
    queue: mpsc::Sender<Queued>,
    /// A permit for each byte that the queue can take.
    free_bytes: Arc<Semaphore>,
    inbox: Inbox,
    closing: Arc<SetOnce<()>>,
    closed: Arc<SetOnce<()>>,
}

/// A message with the permits for its bytes, which it keeps until it has been written.
type Queued = (Bytes, OwnedSemaphorePermit);

fn capacity(inbox: &Inbox) -> u32 {
    const MAX: u32 = 1 << 28;
    u32::try_from(inbox.limits().unread_bytes).map_or(MAX, |bytes| bytes.clamp(1, MAX))
}

/// The background task's half of a [`Duplex`].
pub(super) struct Worker {
    queued: mpsc::Receiver<Queued>,
    pub inbox: Inbox,
    closing: Arc<SetOnce<()>>,
}

impl Duplex {
    /// Spawns `serve` as the background task. The link counts as closed when that task has ended.
    pub fn start<F: Future<Output = ()> + Send + 'static>(
        inbox: Inbox,
        serve: impl FnOnce(Worker) -> F,
    ) -> Arc<dyn Link> {
        let (queue, queued) = mpsc::channel(MAX_QUEUED);
        let free_bytes = Arc::new(Semaphore::new(capacity(&inbox) as usize));
        let closing = Arc::new(SetOnce::new());
        let worker = Worker { queued, inbox: inbox.clone(), closing: closing.clone() };
        let serving = tokio::spawn(serve(worker));
        let link =
            Self { queue, free_bytes, inbox: inbox.clone(), closing, closed: Arc::default() };
        let closed = link.closed.clone();
        tokio::spawn(async move {
            if serving.await.is_err() {
                inbox.lose(ClientError::lost("a panic in the transport or in a callback"));
            }
            let _is_set_already = closed.set(());
        });
        Arc::new(link)
    }
}

impl Worker {
    /// Moves messages both ways. Returns why that stopped, or `None` if the client closed the link.
    pub async fn transfer(&mut self, transport: &impl Transport) -> Option<String> {
        let Self { queued, inbox, closing } = self;
        let reading = async {
            let limit = inbox.limits().message_bytes;
            while let Some(frame) = transport.receive(limit).await? {
                inbox.receive(&frame, None);
                tokio::task::coop::consume_budget().await;
            }
            Err(io::Error::from(io::ErrorKind::UnexpectedEof))
        };
        let writing = async {
            loop {
                let mut messages = Vec::new();
                let _either =
                    unless(queued.recv_many(&mut messages, MAX_QUEUED), closing.wait()).await;
                if messages.is_empty() {
                    return Ok(());
                }
                let (messages, _permits): (Vec<_>, Vec<_>) = messages.into_iter().unzip();
                let warning = async {
                    sleep(SLOW_WRITE).await;
                    tracing::warn!(server = inbox.server_name(), "a server has stopped reading");
                    pending().await
                };
                if let Err(error) = transport.send(messages).or(warning).await {
                    // Keep reading the replies that the server sent before it went away.
                    sleep(FLUSH_TIMEOUT).await;
                    return Err(error);
                }
            }
        };
        let flush_timeout = async {
            closing.wait().await;
            sleep(FLUSH_TIMEOUT).await;
            Ok(())
        };
        let error = writing.or(reading).or(flush_timeout).await.err()?;
        Some(match error.kind() {
            io::ErrorKind::UnexpectedEof | io::ErrorKind::BrokenPipe => {
                "the server closed the connection".to_owned()
            }
            _ => format!("the connection failed: {error}"),
        })
    }
}

#[async_trait]
impl Link for Duplex {
    async fn send(&self, message: Outgoing) -> Result<(), ClientError> {
        // If the call is cancelled before its message is queued, the message is never sent.
        let queueing = async {
            let bytes = u32::try_from(message.bytes.len()).unwrap_or(u32::MAX);
            let free_bytes =
                self.free_bytes.clone().acquire_many_owned(bytes.min(capacity(&self.inbox)));
            self.queue.send((message.bytes.into(), free_bytes.await.ok()?)).await.ok()
        };
        match unless(queueing, self.inbox.lost()).await {
            Ok(Some(())) => Ok(()),
            _ => Err(self.inbox.lost().await.unsent()),
        }
    }

    async fn close(&self) {
        let _is_set_already = self.closing.set(());
        self.closed.wait().await;
    }
}

impl Drop for Duplex {
    fn drop(&mut self) {
        let _is_set_already = self.closing.set(());
    }
}
