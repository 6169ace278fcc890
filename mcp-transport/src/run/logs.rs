//! What [`run`](crate::run()) logs, and how.

use std::{io::stderr, sync::Arc};

use mcp_core::{
    Context, Reply, Service, async_trait,
    jsonrpc::{Request, RpcError},
    middleware::PayloadLog,
};
use tracing::{Metadata, level_filters::LevelFilter};
use tracing_subscriber::{Layer, filter::filter_fn, fmt, layer::SubscriberExt};

use super::log_format::Format;

#[derive(Clone, Copy)]
pub(super) struct Logs {
    pub level: LevelFilter,
    pub is_json: bool,
    pub requests: Requests,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Requests {
    Off,
    On,
    /// With arguments and results.
    Full,
}

impl Logs {
    /// Installs a subscriber, unless the program has its own.
    pub fn install(self) {
        let requests =
            if self.requests == Requests::Off { LevelFilter::OFF } else { LevelFilter::INFO };
        let max_level = requests.max(self.level);
        let is_wanted = move |event: &Metadata<'_>| {
            let level = match event.target() {
                "mcp::request" => requests,
                // Only a `PayloadLog` uses this target, and whoever added one wants its output.
                "mcp::payload" => max_level,
                "mcp::client" => LevelFilter::OFF,
                _ => self.level,
            };
            level >= *event.level()
        };
        let targets = filter_fn(is_wanted).with_max_level_hint(max_level);
        let format = if self.is_json { Format::Json } else { Format::Text };
        let lines = fmt::layer()
            .with_writer(stderr)
            .log_internal_errors(false)
            .fmt_fields(format)
            .event_format(format);
        let subscriber = tracing_subscriber::registry().with(lines.and_then(targets));
        let _has_its_own = tracing::subscriber::set_global_default(subscriber);
    }

    /// Wraps `server` in a [`PayloadLog`] for `--log-requests full`.
    pub fn wrap(self, server: Arc<dyn Service>) -> Arc<dyn Service> {
        if self.requests == Requests::Full {
            Arc::new(DynService(server).layer(PayloadLog::new()))
        } else {
            server
        }
    }
}

/// Lets a `dyn Service` be wrapped with `layer`, which needs a sized type.
struct DynService(Arc<dyn Service>);

#[async_trait]
impl Service for DynService {
    async fn call(&self, request: Request, cx: Context) -> Result<Reply, RpcError> {
        self.0.call(request, cx).await
    }

    fn inner(&self) -> Option<&dyn Service> {
        Some(&*self.0)
    }
}
