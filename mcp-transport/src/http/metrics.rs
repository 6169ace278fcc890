//! The page that Prometheus reads.

use std::{
    fmt,
    sync::{Arc, OnceLock},
    thread,
    time::Duration,
};

use http::{HeaderValue, Method, StatusCode, header::CONTENT_TYPE};
use metrics_exporter_prometheus::{PrometheusBuilder, PrometheusHandle};

use super::{Body, Response, respond};

/// Samples pile up until they are sorted into their buckets, whether or not anybody reads the page.
const UPKEEP: Duration = Duration::from_secs(2);

/// Prometheus metrics at `/metrics`. With an [`Auth`](super::Auth), a reader needs the scope
/// `metrics`.
///
/// ```no_run
/// # async fn example(server: mcp_core::Server) -> mcp_core::Result<()> {
/// use mcp_transport::http::{Config, Metrics};
///
/// mcp_transport::run(server).http(Config::new().metrics(Metrics::new())).await?;
/// # Ok(()) }
/// ```
///
/// The figures are those of the whole process. On stdio nothing is recorded.
#[derive(Clone)]
#[must_use]
pub struct Metrics {
    pub(super) path: String,
    render: Result<Arc<dyn Fn() -> String + Send + Sync>, String>,
}

impl Metrics {
    pub(super) const SCOPE: &str = "metrics";

    /// The bounds of the buckets in seconds: those that OpenTelemetry advises, and four for faster calls.
    pub const BUCKETS: &[f64] = &[
        0.0005, 0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1.0, 2.0, 5.0, 10.0, 30.0,
        60.0, 120.0, 300.0,
    ];

    /// Installs the process's recorder for the [`metrics`] crate, once. What your own code records
    /// with that crate from now on is on the page too.
    ///
    /// If another recorder is installed, serving fails: use [`rendered_by`](Self::rendered_by).
    pub fn new() -> Self {
        static INSTALLED: OnceLock<Result<PrometheusHandle, String>> = OnceLock::new();
        match INSTALLED.get_or_init(install) {
            Ok(handle) => Self::rendered_by(|| handle.render()),
            Err(fault) => Self { render: Err(fault.clone()), ..Self::rendered_by(String::new) },
        }
    }

    /// Records to the recorder that you have installed, and serves the text that `render` gives.
    /// Its buckets and its upkeep are yours to set.
    pub fn rendered_by(render: impl Fn() -> String + Send + Sync + 'static) -> Self {
        Self { path: "/metrics".to_owned(), render: Ok(Arc::new(render)) }
    }

    /// Where the page is served. Default: `/metrics`.
    pub fn path(self, path: impl Into<String>) -> Self {
        Self { path: path.into(), ..self }
    }

    pub(super) fn start(&self) -> Result<(), String> {
        self.render.clone().map(|_| mcp_core::record_metrics())
    }

    pub(super) fn page(metrics: Option<&Self>, method: &Method) -> Response {
        let Some(Self { render: Ok(render), .. }) = metrics else {
            return respond::text(
                StatusCode::NOT_FOUND,
                "This server's `Config` has no `metrics`.",
            );
        };
        if !matches!(*method, Method::GET | Method::HEAD) {
            return respond::wrong_method("GET", "These are metrics. GET them.");
        }
        let mut response = Response::new(Body::bytes(render()));
        let media_type = HeaderValue::from_static("text/plain; version=0.0.4; charset=utf-8");
        response.headers_mut().append(CONTENT_TYPE, media_type);
        response
    }
}

fn install() -> Result<PrometheusHandle, String> {
    let builder = PrometheusBuilder::new().set_buckets(Metrics::BUCKETS);
    let recorder = builder.map_err(|error| error.to_string())?.build_recorder();
    let (handle, kept) = (recorder.handle(), recorder.handle());
    metrics::set_global_recorder(recorder).map_err(|_| {
        "this process already has a recorder for metrics: serve its page with `Metrics::rendered_by`"
    })?;
    let upkeep = move || {
        loop {
            thread::sleep(UPKEEP);
            kept.run_upkeep();
        }
    };
    let started = std::thread::Builder::new().name("mcp-metrics".to_owned()).spawn(upkeep);
    started.map(|_| handle).map_err(|error| format!("cannot start the thread for metrics: {error}"))
}

impl Default for Metrics {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Metrics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Metrics").field("path", &self.path).finish_non_exhaustive()
    }
}
