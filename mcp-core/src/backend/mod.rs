//! Where tasks and change notices live, when that is not one process's memory.
//!
//! A [`Store`] holds records and a [`Bus`] carries messages. Both see only bytes, and may fail at
//! any time: time-outs, retries and formats are dealt with here. A [`Backend`] joins the two.
//!
//! `mcp_transport::redis` has both for Redis and Valkey. To write them for another database, such as
//! Postgres, test them against the [`contract`].

pub mod contract;
mod memory;
mod relay;
mod signal;

pub use self::memory::MemoryStore;
pub(crate) use self::signal::{Inbox, SessionEvent, SessionName, Settings, Signal, Topic};

use std::{
    fmt,
    io::{self, ErrorKind::InvalidData},
    sync::Arc,
    time::Duration,
};

use async_trait::async_trait;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use self::relay::Relay;
use crate::{
    protocol::RpcError,
    util::{BoxStream, RawJson, Runtime, Stopwatch, Watched, unless},
};

/// How long a store or a bus has for one operation.
const PATIENCE: Duration = Duration::from_secs(2);
/// How long requests do without their session's record after the store has failed.
const READ_PAUSE: Duration = Duration::from_secs(1);
/// How often a write is tried. The time alone would not stop a store that never waits.
const MOST_ATTEMPTS: usize = 100;

/// Records that expire, shared by all processes of one server.
#[async_trait]
pub trait Store: Send + Sync + 'static {
    /// The record at `key`, unless there is none or it has expired.
    async fn get(&self, key: &str) -> io::Result<Option<Vec<u8>>>;

    /// Sets the record at `key` to `new` for `life`, if it is `old` now, and says whether it did.
    /// The test and the change are one step: of two that expect the same record, one fails.
    async fn compare_and_set(
        &self,
        key: &str,
        old: Option<&[u8]>,
        new: &[u8],
        life: Duration,
    ) -> io::Result<bool>;
}

/// Messages to all processes of one server. They are not kept.
#[async_trait]
pub trait Bus: Send + Sync + 'static {
    /// Sends `message` to every subscriber. Those of one sender arrive in order.
    async fn publish(&self, message: &[u8]) -> io::Result<()>;

    /// The messages that are published once this has returned. End the stream when one may have
    /// been missed: the backend subscribes again, and tells listeners to refresh.
    async fn subscribe(&self) -> io::Result<BoxStream<'static, Vec<u8>>>;
}

/// One process's connection to a [`Store`] and a [`Bus`]. Clones share it.
#[derive(Clone)]
pub struct Backend {
    runtime: Arc<dyn Runtime>,
    store: Arc<dyn Store>,
    relay: Option<Arc<Relay>>,
    /// The name of the server that uses this handle, which keeps it apart from other servers.
    server: Option<Arc<str>>,
    clock: Arc<Stopwatch>,
    reads_paused_until: Arc<Watched<Duration>>,
}

/// A record as it is stored, with the version of its format.
#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    v: u32,
    data: T,
    /// Whose replicas a message on the bus is for. Those of release 0.1 are for all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    server: Option<String>,
}

const VERSION: u32 = 1;

fn encode(data: &impl Serialize, server: Option<&str>) -> Vec<u8> {
    RawJson::of(&Versioned { v: VERSION, data, server: server.map(String::from) }).as_str().into()
}

fn decode<T: DeserializeOwned>(bytes: &[u8]) -> io::Result<T> {
    open(bytes).map(|opened| opened.data)
}

fn open<T: DeserializeOwned>(bytes: &[u8]) -> io::Result<Versioned<T>> {
    let Versioned { v, data, server } = serde_json::from_slice::<Versioned<RawJson>>(bytes)?;
    if v != VERSION {
        let cause = format!("format version {v} is newer than this server");
        return Err(io::Error::new(InvalidData, cause));
    }
    Ok(Versioned { v, data: data.parse()?, server })
}

async fn in_time<T>(
    runtime: &dyn Runtime,
    operation: impl Future<Output = io::Result<T>>,
) -> io::Result<T> {
    let late =
        |()| Err(io::Error::new(io::ErrorKind::TimedOut, format!("no answer within {PATIENCE:?}")));
    unless(operation, async { runtime.sleep(PATIENCE).await }).await.unwrap_or_else(late)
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
        let messages = in_time(&runtime, bus.subscribe()).await?;
        Self::start(Arc::new(runtime), Arc::new(store), Arc::new(bus), Some(messages))
    }

    /// As [`connect`](Self::connect), for a backend that is away: it subscribes once it can.
    ///
    /// # Errors
    ///
    /// If `runtime` has no random bytes.
    pub fn connect_lazily(
        runtime: impl Runtime,
        store: impl Store,
        bus: impl Bus,
    ) -> io::Result<Self> {
        Self::start(Arc::new(runtime), Arc::new(store), Arc::new(bus), None)
    }

    fn start(
        runtime: Arc<dyn Runtime>,
        store: Arc<dyn Store>,
        bus: Arc<dyn Bus>,
        messages: Option<BoxStream<'static, Vec<u8>>>,
    ) -> io::Result<Self> {
        let relay = Some(Arc::new(Relay::start(runtime.clone(), bus, messages)?));
        let clock = Arc::new(Stopwatch::start(runtime.clone()));
        Ok(Self { runtime, store, relay, server: None, clock, reads_paused_until: Arc::default() })
    }

    /// A handle whose sessions and messages are only for the replicas of the server `name`.
    pub(crate) fn for_server(&self, name: Option<&str>) -> Self {
        Self { server: name.map(Into::into), ..self.clone() }
    }

    /// Waits until what was sent in the background has gone out.
    pub(crate) async fn flushed(&self) {
        if let Some(relay) = &self.relay {
            relay.flushed().await;
        }
    }

    /// Whether it was away just now, so that a missing record may yet be written again.
    pub(crate) fn is_unsettled(&self) -> bool {
        self.relay.as_ref().is_some_and(|relay| relay.is_unsettled())
    }

    /// The backend of a process that is alone.
    pub(crate) fn local(runtime: Arc<dyn Runtime>) -> Self {
        Self {
            store: Arc::new(MemoryStore::on(runtime.clone())),
            clock: Arc::new(Stopwatch::start(runtime.clone())),
            runtime,
            relay: None,
            server: None,
            reads_paused_until: Arc::default(),
        }
    }

    /// Has `change` work on the record at `key` until no other writer comes in between. It gives
    /// the new record's life, or `None` to write nothing. Returns the record as `change` left it.
    pub(crate) async fn update<T: Serialize + DeserializeOwned>(
        &self,
        key: &str,
        mut change: impl FnMut(&mut Option<T>) -> Result<Option<Duration>, RpcError>,
    ) -> Result<Option<T>, RpcError> {
        let attempts = async {
            for _ in 0..MOST_ATTEMPTS {
                let old = self.store.get(key).await?;
                let mut record = old.as_deref().map(decode).transpose()?;
                let (life, new) = match (change(&mut record), &record) {
                    (Ok(Some(life)), Some(new)) => (life, encode(new, None)),
                    (outcome, _) => return Ok(outcome.map(|_| record)),
                };
                if self.store.compare_and_set(key, old.as_deref(), &new, life).await? {
                    return Ok(Ok(record));
                }
            }
            Err(io::Error::other(format!("a record changed under {MOST_ATTEMPTS} writes in a row")))
        };
        in_time(&*self.runtime, attempts).await.map_err(|error| {
            // One record that cannot be read says nothing of the others.
            if error.kind() != InvalidData {
                self.pause_reads();
            }
            unavailable(error)
        })?
    }

    pub(crate) fn runtime(&self) -> &dyn Runtime {
        &*self.runtime
    }

    pub(crate) fn server_name(&self) -> Option<&str> {
        self.server.as_deref()
    }

    pub(crate) fn are_reads_paused(&self) -> bool {
        !self.clock.has_reached(self.reads_paused_until.with(|until| *until))
    }

    pub(crate) fn pause_reads(&self) {
        self.reads_paused_until.with(|until| *until = self.clock.after(READ_PAUSE));
    }

    /// Has `inbox` hear what other processes send, for as long as it lives.
    pub(crate) fn listen(&self, inbox: std::sync::Weak<dyn Inbox>) {
        self.relay.as_ref().inspect(|relay| relay.listen(inbox, self.server.clone()));
    }

    /// Sends `signal` to the other processes in the background, now or when the bus is back.
    pub(crate) fn announce(&self, signal: &Signal) {
        self.relay.as_ref().inspect(|relay| relay.queue(signal, self.server.as_deref()));
    }

    /// Sends `signal` to the other processes now.
    pub(crate) async fn send(&self, signal: &Signal) -> Result<(), RpcError> {
        let Some(relay) = &self.relay else { return Ok(()) };
        relay.send(signal, self.server.as_deref()).await.map_err(unavailable)
    }
}

impl fmt::Debug for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Backend").finish_non_exhaustive()
    }
}
