//! The handshake sessions that need memory: those that are in use, or hold a setting.

mod replicas;

pub(super) use self::replicas::Replicas;

use std::{
    collections::{HashMap, HashSet, VecDeque},
    hash::{Hash, Hasher},
    sync::{Arc, Mutex, OnceLock},
    time::Duration,
};

use http::{StatusCode, request::Parts};
use mcp_core::{
    Caller, Limits,
    backend::Inbox,
    wire::{ActiveSession, Outbox, Quota, Session, Share, Watched, lock},
};
use tokio::{runtime::Handle, task::AbortHandle, time::Instant};

use super::{respond::Refusal, session_id::Random};

/// Sessions that hold nothing, and stay until the next sweep in case their next call comes soon.
const MOST_RESTING: usize = 256;

/// A session belongs to its caller: another who knows the id has a session of its own.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct Key {
    caller: Caller,
    random: Random,
    /// Whether it belongs to the older HTTP+SSE transport.
    is_legacy: bool,
}

/// In as few writes as will do: each request of a session hashes its key twice.
impl Hash for Key {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write(&self.random.0);
        self.caller.key().inspect(|caller| caller.hash(state));
    }
}

impl Key {
    pub fn new(head: &Parts, random: Random, is_legacy: bool) -> Self {
        // Without its claims, which would stay in memory with the session.
        Self {
            caller: head
                .extensions
                .get()
                .and_then(Caller::key)
                .map(Caller::new)
                .unwrap_or_default(),
            random,
            is_legacy,
        }
    }
}

pub(super) struct Sessions {
    limit: usize,
    places: Arc<Quota>,
    idle_time: Duration,
    table: Mutex<Table>,
    /// Hears from the other replicas, for as long as the sessions live.
    inbox: OnceLock<Arc<dyn Inbox>>,
    /// Counts the times that news from other replicas may have been missed.
    gaps: Watched<u64>,
    /// The task that restores idle sessions after the latest gap.
    restoring: Mutex<Option<AbortHandle>>,
    runtime: Handle,
}

#[derive(Default)]
struct Table {
    entries: HashMap<Key, Entry>,
    /// The entries that count towards the limit. Those with only a call are bounded by the calls.
    lasting: usize,
    deleted: HashSet<Key>,
    deleted_in_order: VecDeque<Key>,
    swept: Option<Instant>,
}

struct Entry {
    session: Arc<Session>,
    stream: Option<Arc<Outbox>>,
    leases: usize,
    /// Whether it counts towards the limit.
    lasting: Option<(Share, ActiveSession)>,
    idle_since: Instant,
}

/// Keeps a session in the table.
pub(super) struct Lease {
    pub session: Arc<Session>,
    sessions: Arc<Sessions>,
    key: Key,
}

pub(super) fn not_found() -> Refusal {
    Refusal::new(
        StatusCode::NOT_FOUND,
        "There is no such session. Start a new one with `initialize`.",
    )
}

impl Sessions {
    pub fn new(limits: &Limits) -> Arc<Self> {
        Arc::new(Self {
            limit: limits.sessions,
            places: Quota::new("sessions", "sessions with a stream or a setting"),
            idle_time: limits.session_idle_time,
            table: Mutex::default(),
            inbox: OnceLock::new(),
            gaps: Watched::default(),
            restoring: Mutex::default(),
            runtime: Handle::current(),
        })
    }

    /// The session with this key. `adopt` makes it if it is not in memory, unless it was deleted.
    pub fn lease(
        self: &Arc<Self>,
        key: Key,
        adopt: &dyn Fn() -> Option<Session>,
    ) -> Result<Lease, Refusal> {
        let (table, now) = (&mut *lock(&self.table), Instant::now());
        table.sweep(now, self.idle_time);
        if table.deleted.contains(&key) {
            return Err(not_found());
        }
        let entry = match table.entries.entry(key.clone()) {
            std::collections::hash_map::Entry::Occupied(known) => known.into_mut(),
            std::collections::hash_map::Entry::Vacant(slot) => {
                let session = Arc::new(adopt().ok_or_else(not_found)?);
                slot.insert(Entry {
                    session,
                    stream: None,
                    leases: 0,
                    lasting: None,
                    idle_since: now,
                })
            }
        };
        entry.leases += 1;
        Ok(Lease { session: entry.session.clone(), sessions: self.clone(), key })
    }

    fn delete(&self, key: &Key) {
        let mut table = lock(&self.table);
        let entry = table.remove(key);
        if table.deleted.insert(key.clone()) {
            table.deleted_in_order.push_back(key.clone());
        }
        if table.deleted.len() > self.limit
            && let Some(oldest) = table.deleted_in_order.pop_front()
        {
            table.deleted.remove(&oldest);
        }
        drop(table);
        let Some(Entry { session, stream, .. }) = entry else { return };
        session.cancel_all(Some("The session was deleted before the call had ended."));
        stream.inspect(|stream| stream.close());
    }
}

impl Table {
    /// Drops the idle sessions. It walks the table once a second at most.
    fn sweep(&mut self, now: Instant, idle_time: Duration) {
        if self.swept.is_some_and(|swept| now - swept < Duration::from_secs(1)) {
            return;
        }
        self.swept = Some(now);
        let is_idle = |_: &Key, entry: &mut Entry| {
            entry.leases == 0 && (entry.lasting.is_none() || now - entry.idle_since >= idle_time)
        };
        self.lasting -=
            self.entries.extract_if(is_idle).filter(|(_, entry)| entry.lasting.is_some()).count();
    }

    fn remove(&mut self, key: &Key) -> Option<Entry> {
        self.entries
            .remove(key)
            .inspect(|entry| self.lasting -= usize::from(entry.lasting.is_some()))
    }
}

impl Lease {
    /// Makes room for a stream or a setting.
    pub fn make_lasting(&self) -> Result<(), Refusal> {
        let Sessions { table, places, limit, .. } = &*self.sessions;
        let table = &mut *lock(table);
        let entry = table.entries.get_mut(&self.key).ok_or_else(not_found)?;
        if entry.lasting.is_none() {
            let place = places.share(*limit, &self.key.caller).with(1)?;
            entry.lasting = Some((place, ActiveSession::begin()));
            table.lasting += 1;
        }
        Ok(())
    }

    /// Makes `stream` the session's own. An earlier one ends: its client has most likely lost it.
    pub fn attach(&self, stream: Arc<Outbox>) -> Result<(), Refusal> {
        self.make_lasting()?;
        let mut table = lock(&self.sessions.table);
        let entry = table.entries.get_mut(&self.key).ok_or_else(not_found)?;
        entry.stream.replace(stream).inspect(|earlier| earlier.close());
        Ok(())
    }

    pub fn stream(&self) -> Option<Arc<Outbox>> {
        lock(&self.sessions.table).entries.get(&self.key)?.stream.clone()
    }

    /// Ends the session, its stream and its calls.
    pub fn delete(self) {
        self.sessions.delete(&self.key);
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let mut table = lock(&self.sessions.table);
        let has_room = table.entries.len() - table.lasting <= MOST_RESTING;
        let entry = table.entries.get_mut(&self.key);
        let Some(entry) = entry.filter(|entry| Arc::ptr_eq(&entry.session, &self.session)) else {
            return;
        };
        entry.leases -= 1;
        if entry.leases > 0 || (has_room && entry.lasting.is_none() && !self.key.is_legacy) {
            return;
        }
        if entry.lasting.is_some() && !self.key.is_legacy && self.session.has_settings() {
            (entry.stream, entry.idle_since) = (None, Instant::now());
        } else {
            table.remove(&self.key);
        }
    }
}
