//! The parts that a client's clones and its background work share.

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};

use super::{
    ClientBuilder, Connect, Result, cache::Cache, cancellations::Cancellations,
    connector::Connector, negotiation::Session, watch::Watches,
};
use crate::{
    backend::Topic,
    util::{RawJson, Runtime, Stopwatch},
};

/// The parts of a client, each with its own state. `rounds.rs` drives a call through them, and
/// `retries.rs` each request of a call.
pub(super) struct ClientCore {
    pub settings: ClientBuilder,
    /// The client's name and capabilities as JSON, which each stateless request repeats.
    pub own_info: RawJson,
    pub own_capabilities: OnceLock<RawJson>,
    pub target: Box<dyn Connect>,
    pub runtime: Arc<dyn Runtime>,
    pub clock: Stopwatch,
    pub connector: Connector,
    pub cache: Cache,
    pub watches: Watches,
    pub cancellations: Cancellations,
}

impl ClientCore {
    pub fn new(settings: ClientBuilder, target: Box<dyn Connect>) -> Arc<Self> {
        let runtime = target.runtime();
        let clock = Stopwatch::start(runtime.clone());
        Arc::new(Self {
            connector: Connector::default(),
            cache: Cache::new(Stopwatch::start(runtime.clone()), settings.limits.list_bytes),
            watches: Watches::default(),
            cancellations: Cancellations::new(runtime.clone()),
            own_info: RawJson::of(&settings.info),
            own_capabilities: OnceLock::new(),
            settings,
            target,
            runtime,
            clock,
        })
    }

    /// Returns pauses that double from 0.1 s to 15 s, each with jitter of up to as much again.
    pub fn backoff(&self) -> ExponentialBackoff {
        let mut seed = [0; 8];
        let _no_jitter = self.runtime.fill_random(&mut seed);
        let pauses = ExponentialBuilder::new()
            .with_min_delay(Duration::from_millis(100))
            .with_max_delay(Duration::from_secs(15));
        pauses.with_jitter().with_jitter_seed(u64::from_be_bytes(seed)).without_max_times().build()
    }

    /// Returns the open connection, and opens one if there is none.
    pub async fn session(self: &Arc<Self>) -> Result<Arc<Session>> {
        self.connector.session(self).await
    }

    /// Returns the cache, without what another token has fetched.
    pub fn current_cache(&self) -> &Cache {
        self.cache.use_credentials(self.connector.credentials());
        &self.cache
    }

    /// Handles the server's notification that `topic` has changed.
    pub fn changed(&self, topic: Topic) {
        self.cache.invalidate(&topic);
        if topic == Topic::Tools {
            self.cache.expire_annotations();
        }
        for watched in self.watches.affected_by(topic) {
            self.cache.invalidate(&watched);
            self.watches.announce(watched);
        }
    }

    /// Fails all calls, and refuses new ones.
    pub fn shut(&self) {
        self.connector.shut();
        self.cache.clear();
    }
}
