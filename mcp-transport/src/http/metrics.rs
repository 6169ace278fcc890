//! Serves metrics in the text format of Prometheus.

use std::{
    fmt,
    sync::{Arc, OnceLock},
    thread,
    time::Duration,
};

use http::{Method, StatusCode};
use metrics_exporter_prometheus::{PrometheusBuilder, PrometheusHandle};

use super::{Body, Response, respond};

/// How often samples are sorted into their buckets. They would pile up if nobody read the page.
const UPKEEP_INTERVAL: Duration = Duration::from_secs(2);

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
/// The metrics cover the whole process. On stdio nothing is recorded.
#[derive(Clone)]
#[must_use]
pub struct Metrics {
    pub(super) path: String,
    render: Result<Arc<dyn Fn() -> String + Send + Sync>, String>,
}

impl Metrics {
    pub(super) const SCOPE: &str = "metrics";

    /// The histogram buckets in seconds: those that OpenTelemetry advises, and four for fast calls.
    pub const BUCKETS: &[f64] = &[
        0.0005, 0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1.0, 2.0, 5.0, 10.0, 30.0,
        60.0, 120.0, 300.0,
    ];

    /// Installs the global recorder of the [`metrics`] crate, on the first call. Whatever your own
    /// code then records with that crate is on the page too.
    ///
    /// If another recorder is installed, serving fails: use [`rendered_by`](Self::rendered_by).
    pub fn new() -> Self {
        static INSTALLED: OnceLock<Result<PrometheusHandle, String>> = OnceLock::new();
        match INSTALLED.get_or_init(install) {
            Ok(handle) => Self::rendered_by(|| handle.render()),
            Err(error) => Self { render: Err(error.clone()), ..Self::rendered_by(String::new) },
        }
    }

    /// Records to the recorder that you have installed, and serves the text that `render` returns.
    /// You set that recorder's buckets, and run its upkeep.
    pub fn rendered_by(render: impl Fn() -> String + Send + Sync + 'static) -> Self {
        Self { path: "/metrics".to_owned(), render: Ok(Arc::new(render)) }
    }

    /// Sets the path of the page. Default: `/metrics`.
    pub fn path(self, path: impl Into<String>) -> Self {
        Self { path: path.into(), ..self }
    }

    pub(super) fn start(&self) -> Result<(), String> {
        self.render.clone().map(|_| mcp_core::record_metrics())
    }

    pub(super) fn page(metrics: Option<&Self>, method: &Method) -> Response {
        let Some(Self { render: Ok(render), .. }) = metrics else {
            let message = "This server's `Config` has no `metrics`.";
            return respond::text(StatusCode::NOT_FOUND, message);
        };
        if !matches!(*method, Method::GET | Method::HEAD) {
            return respond::wrong_method("GET", "These are metrics. GET them.");
        }
        let media_type = "text/plain; version=0.0.4; charset=utf-8";
        respond::with_body(StatusCode::OK, media_type, Body::bytes(render()))
    }
}

fn install() -> Result<PrometheusHandle, String> {
    let builder = PrometheusBuilder::new().set_buckets(Metrics::BUCKETS);
    let recorder = builder.map_err(|error| error.to_string())?.build_recorder();
    let (handle, upkeep_handle) = (recorder.handle(), recorder.handle());
    metrics::set_global_recorder(recorder).map_err(|_| {
        "this process already has a recorder for metrics: serve its page with `Metrics::rendered_by`"
    })?;
    let upkeep = move || {
        loop {
            thread::sleep(UPKEEP_INTERVAL);
            upkeep_handle.run_upkeep();
        }
    };
    let started = thread::Builder::new().name("mcp-metrics".to_owned()).spawn(upkeep);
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
