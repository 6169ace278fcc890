//! Accepts connections, bounds their number and their patience, and winds them down.

use std::{
    convert::Infallible,
    future::poll_fn,
    mem,
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    task::Poll,
    time::Duration,
};

use http::{HeaderValue, header::CONNECTION};
use hyper::{server::conn::http1, service::service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use mcp_core::{
    Caller,
    engine::{Quota, at_limit},
};
use tokio::{
    sync::{Semaphore, SetOnce},
    task::JoinSet,
    time::timeout,
};
use tokio_io_timeout::TimeoutWriter;

use super::{
    Endpoint, Listener,
    access::Access,
    endpoint::Route,
    inject::Head,
    read_buffer::{HeadSize, LONGEST_HEAD, SmallReads, room_for_long_heads},
    receive::discard,
    respond::Refusal,
    socket::Accepted,
};
use crate::{ServeError, util::unless};

/// Stands in for longer times, which hyper and the write time-out cannot add to an `Instant`.
const FOR_EVER: Duration = Duration::from_secs(365 * 24 * 60 * 60);
/// In a shutdown, idle connections are closed once none has ended for this long. Until then a
/// load balancer may be about to use one, and it cannot repeat a POST that meets a closed one.
const LINGER: Duration = Duration::from_millis(250);
/// How long the last replies have to reach their clients, once all calls have ended.
const TIME_TO_FLUSH: Duration = Duration::from_secs(1);

impl Endpoint {
    /// Serves the paths of its [`Config`](super::Config) on `listener`, until `shutdown` ends.
    ///
    /// It then stops accepting, and winds down as [`shutdown`](Self::shutdown) does.
    ///
    /// # Errors
    ///
    /// Only at the start, if the listener's address cannot be read. A connection that fails is
    /// logged.
    pub async fn serve(
        self,
        listener: impl Into<Listener>,
        shutdown: impl Future<Output = ()>,
    ) -> Result<(), ServeError> {
        let (listener, mut shutdown) = (listener.into(), pin!(shutdown));
        let access =
            Access::new(&self.site.config, listener.bind()?).map_err(ServeError::config)?;
        let endpoint = Self { access: Arc::new(access), route: Route::ByPath, ..self };
        let _stops_calls = StopOnDrop(&endpoint);
        let mut connections = Connections::new(endpoint.clone());
        while let Err(accepted) = unless(&mut shutdown, listener.accept()).await {
            connections.serve(accepted);
        }
        listener.close(|accepted| connections.serve(accepted));
        connections.wind_down().await;
        Ok(())
    }
}

/// The connections of one listener.
struct Connections {
    endpoint: Endpoint,
    http: http1::Builder,
    places: Arc<Semaphore>,
    refusals: Arc<Semaphore>,
    long_heads: Arc<Quota>,
    shutdown: Arc<Shutdown>,
    tasks: JoinSet<()>,
}

#[derive(Default)]
struct Shutdown {
    /// Whether each response is its connection's last.
    is_draining: AtomicBool,
    /// Raised after that, when idle connections have to close.
    closing: SetOnce<()>,
}

impl Shutdown {
    /// Waits for `closing`. A connection polls this for each request, so it takes the lock that all
    /// of them share only to leave its task's waker, and then not until the drain.
    async fn closing(&self) {
        let (mut raised, mut has_left_waker) = (pin!(self.closing.wait()), false);
        poll_fn(|cx| {
            if mem::replace(&mut has_left_waker, true) && !self.is_draining.load(Relaxed) {
                return Poll::Pending;
            }
            raised.as_mut().poll(cx).map(drop)
        })
        .await;
    }
}

impl Connections {
    fn new(endpoint: Endpoint) -> Self {
        let limits = &endpoint.site.config.limits;
        let mut http = http1::Builder::new();
        http.timer(TokioTimer::new())
            .header_read_timeout(limits.header_time.min(FOR_EVER))
            .max_header_size(LONGEST_HEAD)
            .max_buf_size(LONGEST_HEAD)
            // Otherwise hyper copies replies into a buffer that stays at its largest size.
            .writev(true);
        let most = endpoint.site.connections;
        Self {
            http,
            places: Arc::new(Semaphore::new(most.served.min(Semaphore::MAX_PERMITS))),
            refusals: Arc::new(Semaphore::new(most.refused)),
            long_heads: Quota::new("connections", "bytes for long request heads"),
            shutdown: Arc::default(),
            tasks: JoinSet::new(),
            endpoint,
        }
    }

    fn serve(&mut self, (stream, peer): Accepted) {
        while self.tasks.try_join_next().is_some() {}
        let limits = &self.endpoint.site.config.limits;
        let (header_time, most) = (limits.header_time, self.endpoint.site.connections);
        let place =
            self.places.clone().try_acquire_owned().inspect_err(|_| at_limit("connections"));
        // One for each connection, so that threads do not contend for the counts in `Endpoint`.
        let admitted =
            place.is_ok().then(|| Arc::new((self.endpoint.clone(), self.shutdown.clone())));
        let Ok(place) = place.or_else(|_| self.refusals.clone().try_acquire_owned()) else {
            return;
        };
        let head_size = HeadSize::new();
        let buffer = self.long_heads.share(room_for_long_heads(most.served), &Caller::anonymous());
        let mut stream = TimeoutWriter::new(SmallReads::new(stream, head_size.clone(), buffer));
        stream.set_timeout(Some(limits.body_time.min(FOR_EVER)));
        self.http.keep_alive(admitted.is_some());
        let service = service_fn(move |request: http::Request<_>| {
            let (admitted, (parts, body)) = (admitted.clone(), request.into_parts());
            let head = Head::new(parts, peer);
            let head_size = head_size.clone();
            head_size.head_has_ended();
            async move {
                let Some((endpoint, shutdown)) = admitted.as_deref() else {
                    discard(&head.headers, body, header_time);
                    return Ok(Refusal::busy(most.refusal()).into_response());
                };
                let mut response = endpoint.handle(head, body).await;
                head_size.expect_next_head();
                give_way().await;
                if shutdown.is_draining.load(Relaxed) {
                    response.headers_mut().append(CONNECTION, HeaderValue::from_static("close"));
                }
                Ok::<_, Infallible>(response)
            }
        });
        let connection = self.http.serve_connection(TokioIo::new(Box::pin(stream)), service);
        let shutdown = self.shutdown.clone();
        self.tasks.spawn(async move {
            let mut connection = pin!(connection);
            let ended = match unless(connection.as_mut(), shutdown.closing()).await {
                Ok(ended) => ended,
                Err(()) => {
                    connection.as_mut().graceful_shutdown();
                    connection.await
                }
            };
            if let Err(error) = ended {
                tracing::debug!(%error, "a connection ended early");
            }
            drop(place);
        });
    }

    async fn wind_down(self) {
        let Self { endpoint, shutdown, mut tasks, .. } = self;
        shutdown.is_draining.store(true, Relaxed);
        // Connections first: a request that is still arriving is not a call yet.
        let drained = async {
            while let Ok(Some(_)) = timeout(LINGER, tasks.join_next()).await {}
            let _is_set_already = shutdown.closing.set(());
            while tasks.join_next().await.is_some() {}
        };
        endpoint.site.engine.wind_down(drained).await;
        let _is_set_already = shutdown.closing.set(());
        let closed = async { while tasks.join_next().await.is_some() {} };
        let _in_time = timeout(TIME_TO_FLUSH, closed).await;
    }
}

/// Goes to the back of the worker's queue. A busy worker then works out several responses in a row
/// and writes several in a row, which keeps the code for each in the processor's caches. hyper
/// wakes its task once for each request anyway. Tokio's `yield_now` would also poll for I/O.
async fn give_way() {
    let mut has_waited = false;
    poll_fn(|cx| {
        if mem::replace(&mut has_waited, true) {
            return Poll::Ready(());
        }
        cx.waker().wake_by_ref();
        Poll::Pending
    })
    .await;
}

/// Ends the calls that have outlived their connections, if serving is dropped halfway.
struct StopOnDrop<'a>(&'a Endpoint);

impl Drop for StopOnDrop<'_> {
    fn drop(&mut self) {
        self.0.site.engine.stop();
    }
}
