//! What [`run`](crate::run()) logs, and how.

use std::{io::stderr, sync::Arc};

use mcp_core::{
    Service,
    middleware::PayloadLog,
    wire::{PAYLOADS, REQUESTS, layered},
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
        let most = requests.max(self.level);
        let is_wanted = move |event: &Metadata<'_>| {
            let level = match event.target() {
                REQUESTS => requests,
                // Only a `PayloadLog` writes to it, and whoever added one wants to read that.
                PAYLOADS => most,
                "mcp::client" => LevelFilter::OFF,
                _ => self.level,
            };
            level >= *event.level()
        };
        let targets = filter_fn(is_wanted).with_max_level_hint(most);
        let format = if self.is_json { Format::Json } else { Format::Text };
        let lines = fmt::layer()
            .with_writer(stderr)
            .log_internal_errors(false)
            .fmt_fields(format)
            .event_format(format);
        let subscriber = tracing_subscriber::registry().with(lines.and_then(targets));
        let _has_its_own = tracing::subscriber::set_global_default(subscriber);
    }

    /// `server` with the layer that the flags ask for.
    pub fn around(self, server: Arc<dyn Service>) -> Arc<dyn Service> {
        if self.requests == Requests::Full { layered(server, PayloadLog::new()) } else { server }
    }
}
