//! A store and a bus within one process.

use std::{
    collections::{BTreeSet, HashMap, VecDeque},
    io,
    sync::{Arc, Mutex, MutexGuard, Weak},
    time::Duration,
};

use async_trait::async_trait;

use super::{Bus, Store};
use crate::util::{BoxStream, Runtime, Stopwatch, Watched, lock, opaque_debug};

/// How many messages a subscriber can fall behind before its stream ends.
const MAX_UNREAD: usize = 10_000;

/// A [`Store`] and a [`Bus`] in memory. Clones share both, so a test can run several replicas.
#[derive(Clone)]
pub struct MemoryStore {
    clock: Arc<Stopwatch>,
    records: Arc<Mutex<Records>>,
    subscribers: Arc<Mutex<Vec<Subscriber>>>,
}

#[derive(Default)]
struct Records {
    by_key: HashMap<String, (Duration, Vec<u8>)>,
    by_expiry: BTreeSet<(Duration, String)>,
}

struct Subscriber {
    address: String,
    unread: Weak<SubscriberQueue>,
}

type SubscriberQueue = Watched<VecDeque<Vec<u8>>>;

impl MemoryStore {
    /// Creates an empty store, whose records expire by the clock of `runtime`.
    pub fn new(runtime: impl Runtime) -> Self {
        Self::with_runtime(Arc::new(runtime))
    }

    pub(super) fn with_runtime(runtime: Arc<dyn Runtime>) -> Self {
        let clock = Arc::new(Stopwatch::start(runtime));
        Self { clock, records: Arc::default(), subscribers: Arc::default() }
    }

    fn deliver(&self, message: &[u8], is_for: impl Fn(&str) -> bool) {
        let add = |unread: &mut VecDeque<_>| {
            unread.push_back(message.to_vec());
            unread.len() <= MAX_UNREAD
        };
        lock(&self.subscribers).retain(|Subscriber { address, unread }| {
            unread.upgrade().is_some_and(|unread| !is_for(address) || unread.update(add))
        });
    }

    /// Locks the records, and removes those that have expired.
    fn unexpired(&self) -> MutexGuard<'_, Records> {
        let now = self.clock.elapsed();
        let mut records = lock(&self.records);
        while records.by_expiry.first().is_some_and(|(expiry, _)| *expiry <= now)
            && let Some((_, key)) = records.by_expiry.pop_first()
        {
            records.by_key.remove(&key);
        }
        records
    }
}

#[async_trait]
impl Store for MemoryStore {
    async fn get(&self, key: &str) -> io::Result<Option<Vec<u8>>> {
        Ok(self.unexpired().by_key.get(key).map(|(_, record)| record.clone()))
    }

    async fn compare_and_set(
        &self,
        key: &str,
        old: Option<&[u8]>,
        new: &[u8],
        life: Duration,
    ) -> io::Result<bool> {
        let expiry = self.clock.after(life);
        let mut records = self.unexpired();
        if records.by_key.get(key).map(|(_, record)| &record[..]) != old {
            return Ok(false);
        }
        if let Some((earlier, _)) = records.by_key.insert(key.to_owned(), (expiry, new.to_vec())) {
            records.by_expiry.remove(&(earlier, key.to_owned()));
        }
        records.by_expiry.insert((expiry, key.to_owned()));
        Ok(true)
    }
}

#[async_trait]
impl Bus for MemoryStore {
    async fn publish(&self, message: &[u8]) -> io::Result<()> {
        self.deliver(message, |_| true);
        Ok(())
    }

    async fn publish_to(&self, address: &str, message: &[u8]) -> io::Result<()> {
        self.deliver(message, |own| own == address);
        Ok(())
    }

    async fn subscribe(&self) -> io::Result<BoxStream<'static, Vec<u8>>> {
        self.subscribe_as("").await
    }

    async fn subscribe_as(&self, address: &str) -> io::Result<BoxStream<'static, Vec<u8>>> {
        let unread = Arc::new(SubscriberQueue::default());
        let subscriber =
            Subscriber { address: address.to_owned(), unread: Arc::downgrade(&unread) };
        lock(&self.subscribers).push(subscriber);
        let messages = futures_util::stream::unfold(unread, |unread| async {
            // `Some(None)` ends the stream, and `None` keeps waiting.
            let next = |unread: &mut VecDeque<_>| {
                if unread.len() > MAX_UNREAD { Some(None) } else { unread.pop_front().map(Some) }
            };
            Some((unread.wait(next).await?, unread))
        });
        Ok(Box::pin(futures_util::StreamExt::fuse(messages)))
    }
}

opaque_debug!(MemoryStore);
