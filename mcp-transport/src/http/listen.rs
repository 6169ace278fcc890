//! Accepts connections, bounds their number and their patience, and winds them down.

use std::{convert::Infallible, io, pin::pin, sync::Arc, time::Duration};

use hyper::{server::conn::http1, service::service_fn};
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    server::graceful::GracefulShutdown,
};
use mcp_core::wire::unless;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::{TcpListener, TcpStream},
    sync::Semaphore,
    task::JoinSet,
};
use tokio_io_timeout::TimeoutWriter;

use super::{
    Endpoint, Peer,
    access::{Access, Bind},
    endpoint::Route,
    receive::discard,
    respond::Refusal,
};
use crate::ServeError;

/// Connections over the limit that are told so at one time. Any more are just closed.
const MOST_REFUSALS: usize = 256;
/// The pause after a failed `accept`, which mostly means that descriptors have run out.
const ACCEPT_PAUSE: Duration = Duration::from_millis(50);
/// The size of a request's line and headers, which no budget counts.
const MOST_HEAD_BYTES: usize = 64 << 10;
/// Stands in for longer times, which hyper and the write time-out cannot add to an `Instant`.
const FOR_EVER: Duration = Duration::from_secs(365 * 24 * 60 * 60);
/// How long the last replies have to reach their clients, once all calls have ended.
const TIME_TO_FLUSH: Duration = Duration::from_secs(1);

/// A tokio `TcpListener` or `UnixListener`, which convert into this.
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

trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<S: AsyncRead + AsyncWrite + Send + Unpin> Stream for S {}

impl Socket {
    fn bind(&self) -> io::Result<Bind> {
        match self {
            Self::Tcp(listener) => listener.local_addr().map(Bind::Tcp),
            #[cfg(unix)]
            Self::Unix(_) => Ok(Bind::Unix),
        }
    }

    async fn accept(&self) -> (Box<dyn Stream>, Option<Peer>) {
        loop {
            let accepted = match self {
                Self::Tcp(listener) => accept_tcp(listener)
                    .await
                    .map(|(stream, peer)| (Box::new(stream) as _, Some(peer))),
                #[cfg(unix)]
                Self::Unix(listener) => {
                    listener.accept().await.map(|(stream, _)| (Box::new(stream) as _, None))
                }
            };
            match accepted {
                Ok(accepted) => return accepted,
                Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {}
                Err(error) => {
                    tracing::error!(%error, "cannot accept a connection");
                    tokio::time::sleep(ACCEPT_PAUSE).await;
                }
            }
        }
    }
}

async fn accept_tcp(listener: &TcpListener) -> io::Result<(TcpStream, Peer)> {
    let (stream, address) = listener.accept().await?;
    let _peer_is_gone = stream.set_nodelay(true);
    Ok((stream, Peer(address)))
}

impl Endpoint {
    /// Serves the paths of its [`Config`](super::Config) on `listener`, until `shutdown` ends.
    ///
    /// It then stops accepting, and winds down as [`shutdown`](Self::shutdown) does.
    pub async fn serve(
        self,
        listener: impl Into<Listener>,
        shutdown: impl Future<Output = ()>,
    ) -> Result<(), ServeError> {
        let (Listener(socket), mut shutdown) = (listener.into(), pin!(shutdown));
        let access =
            Access::new(&self.shared.config, socket.bind()?).map_err(ServeError::Config)?;
        let endpoint = Self { access: Arc::new(access), route: Route::ByPath, ..self };
        let _stops_calls = StopOnDrop(&endpoint);
        let limits = endpoint.shared.endpoint.limits;
        let places = Arc::new(Semaphore::new(limits.connections.min(Semaphore::MAX_PERMITS)));
        let refusals = Arc::new(Semaphore::new(MOST_REFUSALS));
        let (graceful, mut connections) = (GracefulShutdown::new(), JoinSet::new());
        let mut http = http1::Builder::new();
        http.timer(TokioTimer::new())
            .header_read_timeout(limits.header_time.min(FOR_EVER))
            .max_header_size(MOST_HEAD_BYTES);

        while let Err((stream, peer)) = unless(&mut shutdown, socket.accept()).await {
            while connections.try_join_next().is_some() {}
            let place = places.clone().try_acquire_owned();
            let admitted = place.is_ok().then(|| endpoint.clone());
            let Ok(place) = place.or_else(|_| refusals.clone().try_acquire_owned()) else {
                continue;
            };
            let mut stream = TimeoutWriter::new(stream);
            stream.set_timeout(Some(limits.body_time.min(FOR_EVER)));
            http.keep_alive(admitted.is_some());
            let service = service_fn(move |mut request: http::Request<_>| {
                let endpoint = admitted.clone();
                peer.map(|peer| request.extensions_mut().insert(peer));
                async move {
                    Ok::<_, Infallible>(match endpoint {
                        Some(endpoint) => endpoint.handle(request).await,
                        None => {
                            let (head, body) = request.into_parts();
                            discard(&head.headers, body, limits.header_time);
                            too_many(limits.connections).into_response()
                        }
                    })
                }
            });
            let connection =
                graceful.watch(http.serve_connection(TokioIo::new(Box::pin(stream)), service));
            connections.spawn(async move {
                if let Err(error) = connection.await {
                    tracing::debug!(%error, "a connection ended early");
                }
                drop(place);
            });
        }

        drop(socket);
        // Connections first: a request that is still arriving is not a call yet.
        let drained = async {
            graceful.shutdown().await;
            endpoint.shared.endpoint.idle().await;
        };
        endpoint.shared.wind_down(drained).await;
        let closed = async { while connections.join_next().await.is_some() {} };
        let _in_time = tokio::time::timeout(TIME_TO_FLUSH, closed).await;
        Ok(())
    }
}

fn too_many(limit: usize) -> Refusal {
    Refusal::busy(format!(
        "The limit of {limit} connections is reached (`connections`). Try again later."
    ))
}

/// Ends the calls that have outlived their connections, if serving is dropped halfway.
struct StopOnDrop<'a>(&'a Endpoint);

impl Drop for StopOnDrop<'_> {
    fn drop(&mut self) {
        self.0.shared.endpoint.closing.raise();
        self.0.shared.stopped.raise();
    }
}

/// A client could see this only by timing.
#[cfg(test)]
#[tokio::test]
async fn small_writes_are_not_delayed() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let _client = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
    assert!(accept_tcp(&listener).await.unwrap().0.nodelay().unwrap());
}
