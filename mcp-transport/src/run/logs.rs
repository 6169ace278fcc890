//! What [`run`](crate::run()) logs, and how.

use std::{io::stderr, sync::Arc};

use mcp_core::{
    BuildError, IntoService, Service,
    middleware::PayloadLog,
    wire::{PAYLOADS, REQUESTS, layered},
};
use tracing::level_filters::LevelFilter;
use tracing_subscriber::{Layer, filter::Targets, fmt, layer::SubscriberExt};

use super::json_lines::JsonLines;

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
        // Only a `PayloadLog` writes to its target, and whoever added one wants to read it.
        let targets = Targets::new()
            .with_default(self.level)
            .with_target(REQUESTS, requests)
            .with_target(PAYLOADS, requests.max(self.level))
            .with_target("mcp::client", LevelFilter::OFF);
        let text = fmt::layer().with_writer(stderr).log_internal_errors(false);
        let lines = match self.is_json {
            true => text.fmt_fields(JsonLines).event_format(JsonLines).boxed(),
            false => text.boxed(),
        };
        let subscriber = tracing_subscriber::registry().with(lines).with(targets);
        let _has_its_own = tracing::subscriber::set_global_default(subscriber);
    }
}

/// A server with the layer that its flags ask for.
pub(super) struct Logged<S>(pub S, pub Requests);

impl<S: IntoService> IntoService for Logged<S> {
    fn into_service(self) -> Result<Arc<dyn Service>, BuildError> {
        let service = self.0.into_service()?;
        Ok(if self.1 == Requests::Full { layered(service, PayloadLog::new()) } else { service })
    }
}
