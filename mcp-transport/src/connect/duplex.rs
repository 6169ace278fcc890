//! A client's link over a [`Transport`].

use std::{
    convert::Infallible,
    future::pending,
    io,
    sync::{Arc, Mutex},
    time::Duration,
};

use bytes::Bytes;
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

/// Messages that wait for a slow server before `send` does. So do `Limits::unread_bytes`.
const MOST_QUEUED: usize = 256;
/// After a write has taken this long, the log says that the server does not read.
const SLOW_WRITE: Duration = Duration::from_secs(5);
/// How long what is queued, such as a cancellation, has to go out when the link closes.
const TIME_TO_FLUSH: Duration = Duration::from_millis(500);

/// The server at the other end of `transport`. Once that is lost, the client's calls fail.
pub fn over<T: Transport>(transport: T) -> impl Connect {
    let once = Mutex::new(Some(transport));
    reconnecting(move || {
        std::future::ready(lock(&once).take().ok_or_else(|| {
            io::Error::other("the transport has ended; `connect::reconnecting` can open another")
        }))
    })
}

/// The server at the other end of what `open` gives. It is called again after a loss.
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
    Opener(open)
}

struct Opener<O>(O);

impl<O> Connect for Opener<O> where Self: Dial {}

impl<O, F, T> Dial for Opener<O>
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
            Ok(Duplex::start(inbox, |mut ends| async move {
                let reason = ends.carry(&transport).await;
                ends.inbox.lose(ClientError::lost(
                    reason.unwrap_or_else(|| "the connection was closed".to_owned()),
                ));
                let _peer_is_gone = timeout(TIME_TO_FLUSH, transport.close()).await;
            }))
        })
    }
}

/// A link whose transport lives in a task of its own.
pub(super) struct Duplex {
    queue: mpsc::Sender<Queued>,
    /// A permit for each byte that the queue can take.
    room: Arc<Semaphore>,
    inbox: Inbox,
    closing: Arc<SetOnce<()>>,
    closed: Arc<SetOnce<()>>,
}

/// A message with its room in the queue, which it keeps until it has been written.
type Queued = (Bytes, OwnedSemaphorePermit);

fn capacity(inbox: &Inbox) -> u32 {
    const MOST: u32 = 1 << 28;
    u32::try_from(inbox.limits().unread_bytes).map_or(MOST, |bytes| bytes.clamp(1, MOST))
}

/// What that task has of the link.
pub(super) struct Ends {
    queued: mpsc::Receiver<Queued>,
    pub inbox: Inbox,
    closing: Arc<SetOnce<()>>,
}

impl Duplex {
    /// The link counts as closed when `serve` has ended.
    pub fn start<F: Future<Output = ()> + Send + 'static>(
        inbox: Inbox,
        serve: impl FnOnce(Ends) -> F,
    ) -> Arc<dyn Link> {
        let (queue, queued) = mpsc::channel(MOST_QUEUED);
        let room = Arc::new(Semaphore::new(capacity(&inbox) as usize));
        let link = Self {
            queue,
            room,
            inbox: inbox.clone(),
            closing: Arc::default(),
            closed: Arc::default(),
        };
        let serving = tokio::spawn(serve(Ends {
            queued,
            inbox: inbox.clone(),
            closing: link.closing.clone(),
        }));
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

impl Ends {
    /// Moves messages both ways. Gives the reason for which that ended, unless the link was closed.
    pub async fn carry(&mut self, transport: &impl Transport) -> Option<String> {
        let Self { queued, inbox, closing } = self;
        let reading = async {
            let limit = inbox.limits().message_bytes;
            while let Some(frame) = transport.receive(limit).await? {
                inbox.receive(&frame, None);
                tokio::task::coop::consume_budget().await;
            }
            Err::<Infallible, _>(io::ErrorKind::UnexpectedEof.into())
        };
        let writing = async {
            loop {
                let mut messages = Vec::new();
                let _either =
                    unless(queued.recv_many(&mut messages, MOST_QUEUED), closing.wait()).await;
                if messages.is_empty() {
                    return Ok(());
                }
                let (messages, _room): (Vec<_>, Vec<_>) = messages.into_iter().unzip();
                let warning = async {
                    sleep(SLOW_WRITE).await;
                    tracing::warn!(server = inbox.server_name(), "a server has stopped reading");
                    pending::<Infallible>().await
                };
                let Ok(sent) = unless(transport.send(messages), warning).await;
                if let Err(error) = sent {
                    // Replies that were sent before the server went are still read.
                    sleep(TIME_TO_FLUSH).await;
                    return Err(error);
                }
            }
        };
        let overdue = async {
            closing.wait().await;
            sleep(TIME_TO_FLUSH).await
        };
        let error: io::Error = match unless(unless(writing, reading), overdue).await {
            Ok(Ok(Ok(()))) | Err(()) => return None,
            Ok(Ok(Err(error)) | Err(Err(error))) => error,
        };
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
        // Until it is queued, the message goes with its call if that is cancelled.
        let queueing = async {
            let bytes = u32::try_from(message.bytes.len()).unwrap_or(u32::MAX);
            let room = self.room.clone().acquire_many_owned(bytes.min(capacity(&self.inbox)));
            self.queue.send((message.bytes.into(), room.await.ok()?)).await.ok()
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
