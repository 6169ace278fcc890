//! Shares tasks, sessions and change notifications between the replicas of a server.
//!
//! A [`Store`] holds records and a [`Bus`] carries messages. Both see only bytes, and may fail at
//! any time. A [`Backend`] combines the two, and handles timeouts, retries and formats.
//!
//! `mcp_transport::redis` implements both for Redis and Valkey. If you implement them for another
//! database, such as Postgres, test them with [`contract`].

pub mod contract;
mod memory;
mod relay;
mod signal;

pub use self::memory::MemoryStore;
pub(crate) use self::signal::{
    Audience, Inbox, SessionEvent, SessionName, Settings, Signal, Topic,
};

use std::{
    io::{
        self,
        ErrorKind::{InvalidData, TimedOut},
    },
    ops::RangeInclusive,
    sync::Arc,
    time::Duration,
};

use async_trait::async_trait;
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use sha2::{Digest, Sha256};

use self::relay::Relay;
use crate::{
    protocol::RpcError,
    util::{BoxStream, RawJson, Runtime, Stopwatch, Watched, opaque_debug, unless},
};

/// How long a store or a bus has for one operation.
const TIMEOUT: Duration = Duration::from_secs(2);
/// How long a request waits for a record that it can do without, such as its session's.
const OPTIONAL_TIMEOUT: Duration = Duration::from_millis(500);
/// How long requests skip such records after the store has failed.
const READ_PAUSE: Duration = Duration::from_secs(1);
/// The most attempts at one write. The timeout cannot interrupt a store that never yields.
const MAX_ATTEMPTS: usize = 100;

/// A key-value store whose records expire, shared by all replicas of a server.
#[async_trait]
pub trait Store: Send + Sync + 'static {
    /// Returns the record at `key`, or `None` if it is missing or has expired.
    async fn get(&self, key: &str) -> io::Result<Option<Vec<u8>>>;

    /// Sets the record at `key` to `new`, to expire after `life`, if it equals `old`. Returns true
    /// if it did. This must be atomic: of two writes that expect the same record, one fails.
    async fn compare_and_set(
        &self,
        key: &str,
        old: Option<&[u8]>,
        new: &[u8],
        life: Duration,
    ) -> io::Result<bool>;

    /// Returns the number at `key`, or the start of `range` if it is missing or lower. If that lies
    /// in `range`, also stores it plus `step`, to expire after `life`. This must be atomic.
    ///
    /// A shared `RateLimit` uses it, with numbers below 2^53. The default writes decimal digits with
    /// `compare_and_set`. A store that can do it in one step serves busy callers better.
    async fn advance(
        &self,
        key: &str,
        range: RangeInclusive<u64>,
        step: u64,
        life: Duration,
    ) -> io::Result<u64> {
        for _ in 0..MAX_ATTEMPTS {
            let old = self.get(key).await?;
            let stored = old.as_deref().map(serde_json::from_slice).transpose()?;
            let number = stored.unwrap_or(0).max(*range.start());
            let new = number.saturating_add(step).to_string();
            if !range.contains(&number)
                || self.compare_and_set(key, old.as_deref(), new.as_bytes(), life).await?
            {
                return Ok(number);
            }
        }
        Err(too_contended())
    }
}

/// A publish-subscribe channel between all replicas of a server. It does not store messages.
#[async_trait]
pub trait Bus: Send + Sync + 'static {
    /// Sends `message` to every subscriber. One sender's messages must arrive in order.
    async fn publish(&self, message: &[u8]) -> io::Result<()>;

    /// Returns a stream of the messages that are published from then on. End the stream if one may
    /// have been missed: the backend then subscribes again, and tells listeners to refresh.
    async fn subscribe(&self) -> io::Result<BoxStream<'static, Vec<u8>>>;

    /// Sends `message` to the subscriber with this `address`, if there is one. The default sends it
    /// to all, which is also right, but costs more with each replica.
    async fn publish_to(&self, address: &str, message: &[u8]) -> io::Result<()> {
        let _all_get_it = address;
        self.publish(message).await
    }

    /// Like [`subscribe`](Self::subscribe), and the stream also has the messages for `address`.
    /// Implement it together with [`publish_to`](Self::publish_to).
    async fn subscribe_as(&self, address: &str) -> io::Result<BoxStream<'static, Vec<u8>>> {
        let _all_get_it = address;
        self.subscribe().await
    }
}

/// One process's connection to a [`Store`] and a [`Bus`]. Clones share it.
#[derive(Clone)]
pub struct Backend {
    runtime: Arc<dyn Runtime>,
    store: Arc<dyn Store>,
    relay: Option<Arc<Relay>>,
    /// The name of the server that uses this handle, to keep its data apart from other servers'.
    server: Option<Arc<str>>,
    clock: Arc<Stopwatch>,
    reads_paused_until: Arc<Watched<Duration>>,
}

/// A stored record or a bus message, with the version of its format.
#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    v: u32,
    data: T,
    /// The server whose replicas a bus message is for. Release 0.1 omits it, which means all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    server: Option<String>,
}

const VERSION: u32 = 1;

fn encode(data: &impl Serialize, server: Option<&str>) -> Vec<u8> {
    RawJson::of(&Versioned { v: VERSION, data, server: server.map(String::from) }).as_str().into()
}

fn decode<T: DeserializeOwned>(bytes: &[u8]) -> io::Result<Versioned<T>> {
    let Versioned { v, data, server } = serde_json::from_slice::<Versioned<RawJson>>(bytes)?;
    if v != VERSION {
        let cause = format!("format version {v} is newer than this server");
        return Err(io::Error::new(InvalidData, cause));
    }
    Ok(Versioned { v, data: data.parse()?, server })
}

/// Returns a key of fixed length for names that a caller may have chosen.
pub(crate) fn digest_key(kind: &str, names: &impl Serialize) -> String {
    let digest = Sha256::digest(RawJson::of(names).as_str());
    format!("{kind}:{}", BASE64_URL_SAFE_NO_PAD.encode(&digest[..18]))
}

async fn with_timeout<T>(
    runtime: &dyn Runtime,
    operation: impl Future<Output = io::Result<T>>,
) -> io::Result<T> {
    let timed_out = |()| io::Error::new(TimedOut, format!("no answer within {TIMEOUT:?}"));
    unless(operation, async { runtime.sleep(TIMEOUT).await }).await.map_err(timed_out)?
}

fn too_contended() -> io::Error {
    io::Error::other(format!("a record changed under {MAX_ATTEMPTS} writes in a row"))
}

fn unavailable(error: io::Error) -> RpcError {
    tracing::warn!(%error, "the shared store failed");
    RpcError::new(RpcError::BUSY, "The server's shared store is unavailable. Try again later.")
}

impl Backend {
    /// Subscribes to `bus`, and from then on keeps that subscription alive.
    ///
    /// # Errors
    ///
    /// If subscribing fails or times out, or `runtime` has no random bytes.
    pub async fn connect(
        runtime: impl Runtime,
        store: impl Store,
        bus: impl Bus,
    ) -> io::Result<Self> {
        let runtime: Arc<dyn Runtime> = Arc::new(runtime);
        let relay = Relay::connect(runtime.clone(), Arc::new(bus)).await?;
        Ok(Self::new(runtime, Arc::new(store), Some(relay)))
    }

    /// Like [`connect`](Self::connect), but subscribes in the background once `bus` is reachable.
    ///
    /// # Errors
    ///
    /// If `runtime` has no random bytes.
    pub fn connect_lazily(
        runtime: impl Runtime,
        store: impl Store,
        bus: impl Bus,
    ) -> io::Result<Self> {
        let runtime: Arc<dyn Runtime> = Arc::new(runtime);
        let relay = Relay::connect_lazily(runtime.clone(), Arc::new(bus))?;
        Ok(Self::new(runtime, Arc::new(store), Some(relay)))
    }

    fn new(runtime: Arc<dyn Runtime>, store: Arc<dyn Store>, relay: Option<Relay>) -> Self {
        let (relay, clock) = (relay.map(Arc::new), Arc::new(Stopwatch::start(runtime.clone())));
        Self { runtime, store, relay, server: None, clock, reads_paused_until: Arc::default() }
    }

    /// Returns this process's address on the bus, or `None` if it has no replicas.
    pub(crate) fn address(&self) -> Option<&str> {
        self.relay.as_deref().map(Relay::address)
    }

    /// Returns the store, for other records that replicas share. Its calls have no timeout.
    pub fn store(&self) -> Arc<dyn Store> {
        self.store.clone()
    }

    /// Returns a handle whose sessions and messages only the replicas of the server `name` share.
    pub(crate) fn for_server(&self, name: Option<&str>) -> Self {
        Self { server: name.map(Into::into), ..self.clone() }
    }

    /// Waits until every signal from [`announce`](Self::announce) has been published.
    pub(crate) async fn flushed(&self) {
        if let Some(relay) = &self.relay {
            relay.flushed().await;
        }
    }

    /// Returns true during and just after an outage, when a missing record may yet be restored.
    pub(crate) fn is_unsettled(&self) -> bool {
        self.relay.as_ref().is_some_and(|relay| relay.is_recovering())
    }

    /// Creates the backend of a server without replicas, with a store in memory and no bus.
    pub(crate) fn local(runtime: Arc<dyn Runtime>) -> Self {
        Self::new(runtime.clone(), Arc::new(MemoryStore::with_runtime(runtime)), None)
    }

    /// Applies `change` to the record at `key`, and retries if another writer interferes. `change`
    /// returns the new time to live, or `None` to write nothing. Returns the record as changed.
    pub(crate) async fn update<T: Serialize + DeserializeOwned>(
        &self,
        key: &str,
        mut change: impl FnMut(&mut Option<T>) -> Result<Option<Duration>, RpcError>,
    ) -> Result<Option<T>, RpcError> {
        // The outer error is the store's, and the inner one comes from `change`.
        let attempts = async {
            for _ in 0..MAX_ATTEMPTS {
                let old = self.store.get(key).await?;
                let mut record = old.as_deref().map(decode).transpose()?.map(|stored| stored.data);
                let (life, new) = match (change(&mut record), &record) {
                    (Ok(Some(life)), Some(new)) => (life, encode(new, None)),
                    (outcome, _) => return Ok(outcome.map(|_| record)),
                };
                if self.store.compare_and_set(key, old.as_deref(), &new, life).await? {
                    return Ok(Ok(record));
                }
            }
            Err(too_contended())
        };
        with_timeout(&*self.runtime, attempts).await.map_err(|error| {
            // One unreadable record does not mean that the store is failing.
            if error.kind() != InvalidData {
                self.pause_reads();
            }
            unavailable(error)
        })?
    }

    /// Runs an operation that a request can do without. Returns `None` if the store is failing or
    /// slow, and then skips it for a while.
    pub(crate) async fn if_available<T>(
        &self,
        operation: impl Future<Output = Result<T, RpcError>>,
    ) -> Option<T> {
        if self.are_reads_paused() {
            return None;
        }
        let outcome = unless(operation, self.runtime.sleep(OPTIONAL_TIMEOUT)).await;
        outcome.inspect_err(|()| self.pause_reads()).ok()?.ok()
    }

    /// Calls [`Store::advance`], without a timeout of its own.
    #[cfg(feature = "rate-limit")]
    pub(crate) async fn advance(
        &self,
        key: &str,
        range: RangeInclusive<u64>,
        step: u64,
        life: Duration,
    ) -> Result<u64, RpcError> {
        let number = self.store.advance(key, range, step, life).await;
        number.inspect_err(|_| self.pause_reads()).map_err(unavailable)
    }

    pub(crate) fn runtime(&self) -> &dyn Runtime {
        &*self.runtime
    }

    pub(crate) fn server_name(&self) -> Option<&str> {
        self.server.as_deref()
    }

    fn are_reads_paused(&self) -> bool {
        !self.clock.has_reached(self.reads_paused_until.with(|until| *until))
    }

    fn pause_reads(&self) {
        self.reads_paused_until.with(|until| *until = self.clock.after(READ_PAUSE));
        // One shard of a cluster can fail over, and lose its last writes, while the bus stays up.
        if let Some(relay) = &self.relay {
            relay.note_outage();
        }
    }

    /// Delivers the signals of other replicas to `inbox`, until it is dropped.
    pub(crate) fn listen(&self, inbox: std::sync::Weak<dyn Inbox>) {
        if let Some(relay) = &self.relay {
            relay.listen(inbox, self.server.clone());
        }
    }

    /// Queues `signal` for other replicas. It is sent in the background when the bus is up.
    pub(crate) fn announce(&self, to: Audience<'_>, signal: &Signal) {
        if let Some(relay) = &self.relay {
            relay.queue(to, signal, self.server.as_deref());
        }
    }

    /// Sends `signal` to other replicas immediately, without retrying.
    pub(crate) async fn send(&self, to: Audience<'_>, signal: &Signal) -> Result<(), RpcError> {
        let Some(relay) = &self.relay else { return Ok(()) };
        relay.send(to, signal, self.server.as_deref()).await.map_err(unavailable)
    }
}

opaque_debug!(Backend);
