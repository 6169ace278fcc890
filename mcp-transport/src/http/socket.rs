//! A TCP or Unix listener, and the connections that come from it.

use std::{io, iter, net::SocketAddr, time::Duration};

use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::{TcpListener, TcpStream},
};

use super::{Peer, access::BindAddress};

/// The pause after a failed `accept`, which usually means that file descriptors have run out.
const ACCEPT_PAUSE: Duration = Duration::from_millis(50);
/// The most connections accepted while closing, so that a flood cannot keep a listener open. No
/// system has a longer backlog by default.
const MAX_BACKLOG: usize = 4096;

/// A socket to serve HTTP on. A tokio `TcpListener` or `UnixListener` converts into it.
#[derive(Debug)]
pub struct Listener(Socket);

#[derive(Debug)]
enum Socket {
    Tcp(TcpListener),
    #[cfg(unix)]
    Unix(tokio::net::UnixListener),
}

impl From<TcpListener> for Listener {
    fn from(listener: TcpListener) -> Self {
        Self(Socket::Tcp(listener))
    }
}

#[cfg(unix)]
impl From<tokio::net::UnixListener> for Listener {
    fn from(listener: tokio::net::UnixListener) -> Self {
        Self(Socket::Unix(listener))
    }
}

pub(super) trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<S: AsyncRead + AsyncWrite + Send + Unpin> Stream for S {}

pub(super) type AcceptedStream = (Box<dyn Stream>, Option<Peer>);

impl Listener {
    pub(super) fn address(&self) -> io::Result<BindAddress> {
        match &self.0 {
            Socket::Tcp(listener) => listener.local_addr().map(BindAddress::Tcp),
            #[cfg(unix)]
            Socket::Unix(_) => Ok(BindAddress::Unix),
        }
    }

    pub(super) async fn accept(&self) -> AcceptedStream {
        let mut has_failed = false;
        loop {
            match self.0.accept().await {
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

    /// Stops listening, and passes the connections in the backlog to `serve`. Their clients may
    /// have sent a request already, and could not tell from a reset whether it ran.
    pub(super) fn close(self, serve: impl FnMut(AcceptedStream)) {
        let _nothing_more_to_do = self.0.drain(serve);
    }
}

impl Socket {
    async fn accept(&self) -> io::Result<AcceptedStream> {
        match self {
            Self::Tcp(listener) => {
                listener.accept().await.map(|(stream, address)| accepted(stream, address))
            }
            #[cfg(unix)]
            Self::Unix(listener) => Ok((Box::new(listener.accept().await?.0), None)),
        }
    }

    /// Accepts the backlog without tokio, which sees a connection only when it next polls for I/O.
    fn drain(self, mut serve: impl FnMut(AcceptedStream)) -> io::Result<()> {
        match self {
            Self::Tcp(listener) => {
                let listener = listener.into_std()?;
                let backlog = iter::from_fn(|| listener.accept().ok());
                for (stream, address) in backlog.take(MAX_BACKLOG) {
                    stream.set_nonblocking(true)?;
                    serve(accepted(TcpStream::from_std(stream)?, address));
                }
            }
            #[cfg(unix)]
            Self::Unix(listener) => {
                let listener = listener.into_std()?;
                for stream in listener.incoming().map_while(Result::ok).take(MAX_BACKLOG) {
                    stream.set_nonblocking(true)?;
                    serve((Box::new(tokio::net::UnixStream::from_std(stream)?), None));
                }
            }
        }
        Ok(())
    }
}

fn accepted(stream: TcpStream, address: SocketAddr) -> AcceptedStream {
    (Box::new(without_delay(stream)), Some(Peer::new(address)))
}

fn without_delay(stream: TcpStream) -> TcpStream {
    let _peer_is_gone = stream.set_nodelay(true);
    stream
}

/// This is a unit test, because a client could observe `TCP_NODELAY` only by timing.
#[cfg(test)]
#[tokio::test]
async fn small_writes_are_not_delayed() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let stream = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
    assert!(without_delay(stream).nodelay().unwrap());
}
