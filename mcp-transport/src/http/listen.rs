//! Accepts connections, limits their number, times them out, and closes them at shutdown.

use std::{
    convert::Infallible,
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use http::header::CONNECTION;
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
    head::Head,
    read_buffer::{HeadSize, MAX_HEAD_BYTES, SmallReads, long_head_budget},
    receive::discard,
    respond::{Refusal, add_header},
    socket::AcceptedStream,
};
use crate::{ServeError, util::unless};

/// Caps the timeouts, because hyper and `TimeoutWriter` overflow an `Instant` with very long ones.
const MAX_TIMEOUT: Duration = Duration::from_secs(365 * 24 * 60 * 60);
/// In a shutdown, idle connections are closed once no connection has ended for this long. Until
/// then a load balancer may be about to reuse one, and it cannot retry a POST that fails there.
const LINGER: Duration = Duration::from_millis(250);
/// How long the last replies have to reach their clients, once all calls have ended.
const TIME_TO_FLUSH: Duration = Duration::from_secs(1);

impl Endpoint {
    /// Serves the paths of its [`Config`](super::Config) on `listener`, until `shutdown` completes.
    ///
    /// It then stops accepting connections, and ends calls as [`shutdown`](Self::shutdown) does.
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
        let listener = listener.into();
        let mut shutdown = pin!(shutdown);
        let access =
            Access::new(&self.state.config, listener.address()?).map_err(ServeError::config)?;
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
    serving_permits: Arc<Semaphore>,
    refusing_permits: Arc<Semaphore>,
    long_heads: Arc<Quota>,
    shutdown: Arc<Shutdown>,
    tasks: JoinSet<()>,
}

#[derive(Default)]
struct Shutdown {
    /// Once true, each response closes its connection.
    is_draining: AtomicBool,
    /// Set after `is_draining`, when idle connections have to close.
    closing: SetOnce<()>,
}

impl Connections {
    fn new(endpoint: Endpoint) -> Self {
        let limits = &endpoint.state.config.limits;
        let mut http = http1::Builder::new();
        http.timer(TokioTimer::new())
            .header_read_timeout(limits.header_time.min(MAX_TIMEOUT))
            .max_header_size(MAX_HEAD_BYTES)
            .max_buf_size(MAX_HEAD_BYTES)
            // Otherwise hyper copies replies into a buffer that stays at its largest size.
            .writev(true);
        let limit = endpoint.state.connections;
        Self {
            http,
            serving_permits: Arc::new(Semaphore::new(limit.served.min(Semaphore::MAX_PERMITS))),
            refusing_permits: Arc::new(Semaphore::new(limit.refused)),
            long_heads: Quota::new("connections", "bytes for long request heads"),
            shutdown: Arc::default(),
            tasks: JoinSet::new(),
            endpoint,
        }
    }

    fn serve(&mut self, (stream, peer): AcceptedStream) {
        while self.tasks.try_join_next().is_some() {}
        let limits = &self.endpoint.state.config.limits;
        let header_time = limits.header_time;
        let limit = self.endpoint.state.connections;
        let permit = self
            .serving_permits
            .clone()
            .try_acquire_owned()
            .inspect_err(|_| at_limit("connections"));
        // Each connection has its own `Arc`, so threads do not contend for reference counts.
        let admitted =
            permit.is_ok().then(|| Arc::new((self.endpoint.clone(), self.shutdown.clone())));
        let Ok(permit) = permit.or_else(|_| self.refusing_permits.clone().try_acquire_owned())
        else {
            return;
        };
        let head_size = HeadSize::new();
        let buffer = self.long_heads.share(long_head_budget(limit.served), &Caller::anonymous());
        let mut stream = TimeoutWriter::new(SmallReads::new(stream, head_size.clone(), buffer));
        stream.set_timeout(Some(limits.body_time.min(MAX_TIMEOUT)));
        self.http.keep_alive(admitted.is_some());
        let service = service_fn(move |request: http::Request<_>| {
            let admitted = admitted.clone();
            let (parts, body) = request.into_parts();
            let head = Head::new(parts, peer);
            let head_size = head_size.clone();
            head_size.head_has_ended();
            async move {
                let Some((endpoint, shutdown)) = admitted.as_deref() else {
                    discard(&head.headers, body, header_time);
                    return Ok(Refusal::busy(limit.message()).into_response());
                };
                let mut response = endpoint.handle(head, body).await;
                head_size.expect_next_head();
                // Yielding lets a busy worker compute several responses and then write several,
                // which keeps the code for each in the CPU's caches. hyper wakes its task once for
                // each request anyway. Tokio's `yield_now` would also poll for I/O.
                futures_lite::future::yield_now().await;
                if shutdown.is_draining.load(Relaxed) {
                    add_header(&mut response, CONNECTION, "close");
                }
                Ok::<_, Infallible>(response)
            }
        });
        let connection = self.http.serve_connection(TokioIo::new(Box::pin(stream)), service);
        let shutdown = self.shutdown.clone();
        self.tasks.spawn(async move {
            let mut connection = pin!(connection);
            let ended = match unless(connection.as_mut(), shutdown.closing.wait()).await {
                Ok(ended) => ended,
                Err(_) => {
                    connection.as_mut().graceful_shutdown();
                    connection.await
                }
            };
            if let Err(error) = ended {
                tracing::debug!(%error, "a connection ended early");
            }
            drop(permit);
        });
    }

    async fn wind_down(self) {
        let Self { endpoint, shutdown, mut tasks, .. } = self;
        shutdown.is_draining.store(true, Relaxed);
        // Connections end before calls, because a request that is still arriving is not a call yet.
        let drained = async {
            while let Ok(Some(_)) = timeout(LINGER, tasks.join_next()).await {}
            let _is_set_already = shutdown.closing.set(());
            while tasks.join_next().await.is_some() {}
        };
        endpoint.state.engine.wind_down(drained).await;
        let _is_set_already = shutdown.closing.set(());
        let closed = async { while tasks.join_next().await.is_some() {} };
        let _in_time = timeout(TIME_TO_FLUSH, closed).await;
    }
}

/// Stops the calls that have outlived their connections, if the future of `serve` is dropped.
struct StopOnDrop<'a>(&'a Endpoint);

impl Drop for StopOnDrop<'_> {
    fn drop(&mut self) {
        self.0.state.engine.stop();
    }
}
