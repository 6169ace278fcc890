//! A TCP or Unix listener, and the connections that come from it.

use std::{
    fmt::Debug,
    future::poll_fn,
    io, iter,
    net::SocketAddr,
    panic::{RefUnwindSafe, UnwindSafe},
    task::{Context, Poll},
    time::Duration,
};

use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::{TcpListener, TcpStream},
};

use super::{Peer, access::Bind};

/// The pause after a failed `accept`, which mostly means that descriptors have run out.
const ACCEPT_PAUSE: Duration = Duration::from_millis(50);
/// No system queues more by default, so a flood cannot keep a listener from closing.
const LONGEST_BACKLOG: usize = 4096;

/// A tokio `TcpListener` or `UnixListener`, which convert into this.
#[derive(Debug)]
pub struct Listener(Box<dyn Socket>);

impl From<TcpListener> for Listener {
    fn from(listener: TcpListener) -> Self {
        Self(Box::new(listener))
    }
}

#[cfg(unix)]
impl From<tokio::net::UnixListener> for Listener {
    fn from(listener: tokio::net::UnixListener) -> Self {
        Self(Box::new(listener))
    }
}

pub(super) trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<S: AsyncRead + AsyncWrite + Send + Unpin> Stream for S {}

pub(super) type Accepted = (Box<dyn Stream>, Option<Peer>);

/// Gives the next connection that the system holds, without waiting.
type Backlog = Box<dyn Fn() -> io::Result<Accepted>>;

/// A kind of listener. A program has the code of only the kind that it uses.
trait Socket: Debug + Send + Sync + UnwindSafe + RefUnwindSafe {
    fn bind(&self) -> io::Result<Bind>;
    fn poll_next(&self, cx: &mut Context<'_>) -> Poll<io::Result<Accepted>>;
    /// Without tokio, which learns of a connection only when a worker next looks.
    fn into_backlog(self: Box<Self>) -> io::Result<Backlog>;
}

impl Listener {
    pub(super) fn bind(&self) -> io::Result<Bind> {
        self.0.bind()
    }

    pub(super) async fn accept(&self) -> Accepted {
        let mut has_failed = false;
        loop {
            match poll_fn(|cx| self.0.poll_next(cx)).await {
                Ok(accepted) => return accepted,
                Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {}
                Err(error) => {
                    if !std::mem::replace(&mut has_failed, true) {
                        tracing::error!(%error, "cannot accept a connection");
                    }
                    tokio::time::sleep(ACCEPT_PAUSE).await;
                }
            }
        }
    }

    /// Stops listening, and has `serve` take the connections that the system has taken for us.
    /// Their clients may have sent a request, and could not tell from a reset that it never ran.
    pub(super) fn close(self, serve: impl FnMut(Accepted)) {
        let Ok(backlog) = self.0.into_backlog() else { return };
        iter::from_fn(|| backlog().ok()).take(LONGEST_BACKLOG).for_each(serve);
    }
}

impl Socket for TcpListener {
    fn bind(&self) -> io::Result<Bind> {
        self.local_addr().map(Bind::Tcp)
    }

    fn poll_next(&self, cx: &mut Context<'_>) -> Poll<io::Result<Accepted>> {
        self.poll_accept(cx).map_ok(|(stream, address)| accepted(stream, address))
    }

    fn into_backlog(self: Box<Self>) -> io::Result<Backlog> {
        let listener = self.into_std()?;
        Ok(Box::new(move || {
            let (stream, address) = listener.accept()?;
            stream.set_nonblocking(true)?;
            Ok(accepted(TcpStream::from_std(stream)?, address))
        }))
    }
}

#[cfg(unix)]
impl Socket for tokio::net::UnixListener {
    fn bind(&self) -> io::Result<Bind> {
        Ok(Bind::Unix)
    }

    fn poll_next(&self, cx: &mut Context<'_>) -> Poll<io::Result<Accepted>> {
        self.poll_accept(cx).map_ok(|(stream, _)| (Box::new(stream) as _, None))
    }

    fn into_backlog(self: Box<Self>) -> io::Result<Backlog> {
        let listener = self.into_std()?;
        Ok(Box::new(move || {
            let (stream, _) = listener.accept()?;
            stream.set_nonblocking(true)?;
            Ok((Box::new(tokio::net::UnixStream::from_std(stream)?), None))
        }))
    }
}

fn accepted(stream: TcpStream, address: SocketAddr) -> Accepted {
    (Box::new(without_delay(stream)), Some(Peer::new(address)))
}

fn without_delay(stream: TcpStream) -> TcpStream {
    let _peer_is_gone = stream.set_nodelay(true);
    stream
}

/// A client could see this only by timing.
#[cfg(test)]
#[tokio::test]
async fn small_writes_are_not_delayed() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let stream = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
    assert!(without_delay(stream).nodelay().unwrap());
}
