//! The table of handshake sessions that need memory, because they are in use or have a setting.

use std::{
    collections::{HashMap, HashSet, VecDeque, hash_map},
    sync::{Arc, Mutex},
    time::Duration,
};

use super::Refused;
use crate::{
    exchange::{Caller, Endpoint, Outbox, Quota, Session, Share, session_id::Random},
    service::telemetry::ActiveSession,
    util::{Stopwatch, lock},
};

/// This many sessions without state may stay until the next sweep, in case of another call.
const MAX_CACHED: usize = 256;

/// Identifies a session. Another caller who presents the same id gets a separate session.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Key {
    pub caller: Caller,
    pub random: Random,
    /// True for a session of the older HTTP+SSE transport.
    is_legacy: bool,
}

impl Key {
    pub fn new(caller_key: Option<&str>, random: Random) -> Self {
        // A new `Caller` leaves out the claims, which would stay in memory with the session.
        Self { caller: caller_key.map(Caller::new).unwrap_or_default(), random, is_legacy: false }
    }

    pub fn legacy(caller_key: Option<&str>, random: Random) -> Self {
        Self { is_legacy: true, ..Self::new(caller_key, random) }
    }
}

pub(super) struct Sessions {
    limit: usize,
    slots: Arc<Quota>,
    idle_time: Duration,
    clock: Stopwatch,
    table: Mutex<SessionTable>,
}

#[derive(Default)]
struct SessionTable {
    entries: HashMap<Key, Entry>,
    /// The number of entries with a slot. The others are bounded by the limit on calls.
    slots_used: usize,
    deleted: HashSet<Key>,
    deleted_in_order: VecDeque<Key>,
    last_sweep: Option<Duration>,
}

struct Entry {
    session: Arc<Session>,
    stream: Option<Arc<Outbox>>,
    leases: usize,
    /// The session's share of the limit on sessions, which a stream or a setting needs.
    slot: Option<(Share, ActiveSession)>,
    idle_since: Duration,
}

/// Keeps a session in the table.
pub(super) struct Lease {
    pub session: Arc<Session>,
    sessions: Arc<Sessions>,
    pub key: Key,
}

impl Sessions {
    pub fn new(Endpoint { limits, runtime, .. }: &Endpoint) -> Arc<Self> {
        Arc::new(Self {
            limit: limits.sessions,
            slots: Quota::new("sessions", "sessions with a stream or a setting"),
            idle_time: limits.session_idle_time,
            clock: Stopwatch::start(runtime.clone()),
            table: Mutex::default(),
        })
    }

    /// Leases a session. `restore` creates it if it is neither in memory nor known as deleted.
    pub fn lease(
        self: &Arc<Self>,
        key: Key,
        restore: impl FnOnce() -> Option<Session>,
    ) -> Result<Lease, Refused> {
        let table = &mut *lock(&self.table);
        let now = self.clock.elapsed();
        table.sweep(now, self.idle_time);
        if table.deleted.contains(&key) {
            return Err(Refused::NoSession);
        }
        let entry = match table.entries.entry(key.clone()) {
            hash_map::Entry::Occupied(known) => known.into_mut(),
            hash_map::Entry::Vacant(vacant) => {
                let session = Arc::new(restore().ok_or(Refused::NoSession)?);
                let entry = Entry { session, stream: None, leases: 0, slot: None, idle_since: now };
                vacant.insert(entry)
            }
        };
        entry.leases += 1;
        Ok(Lease { session: entry.session.clone(), sessions: self.clone(), key })
    }

    /// Returns the session with this key and its stream, if the session is in memory.
    pub fn find(&self, key: &Key) -> Option<(Arc<Session>, Option<Arc<Outbox>>)> {
        let table = lock(&self.table);
        table.entries.get(key).map(|entry| (entry.session.clone(), entry.stream.clone()))
    }

    /// Returns the sessions that have settings but no stream.
    pub fn idle(&self) -> Vec<(Key, Arc<Session>)> {
        let table = lock(&self.table);
        let idle = table.entries.iter().filter(|(key, entry)| {
            !key.is_legacy && entry.stream.is_none() && entry.session.has_settings()
        });
        idle.map(|(key, entry)| (key.clone(), entry.session.clone())).collect()
    }

    pub fn delete(&self, key: &Key) {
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
        if let Some(stream) = stream {
            stream.close();
        }
    }
}

impl SessionTable {
    /// Drops the idle sessions. It walks the table once a second at most.
    fn sweep(&mut self, now: Duration, idle_time: Duration) {
        if self.last_sweep.is_some_and(|swept| now - swept < Duration::from_secs(1)) {
            return;
        }
        self.last_sweep = Some(now);
        let is_idle = |_: &Key, entry: &mut Entry| {
            entry.leases == 0 && (entry.slot.is_none() || now - entry.idle_since >= idle_time)
        };
        self.slots_used -=
            self.entries.extract_if(is_idle).filter(|(_, entry)| entry.slot.is_some()).count();
    }

    fn remove(&mut self, key: &Key) -> Option<Entry> {
        let entry = self.entries.remove(key)?;
        self.slots_used -= usize::from(entry.slot.is_some());
        Some(entry)
    }
}

impl Lease {
    /// Counts the session towards the limit on sessions, before it gets a stream or a setting.
    pub fn reserve_slot(&self) -> Result<(), Refused> {
        let Sessions { table, slots, limit, .. } = &*self.sessions;
        let table = &mut *lock(table);
        let entry = table.entries.get_mut(&self.key).ok_or(Refused::NoSession)?;
        if entry.slot.is_none() {
            let slot = slots.share(*limit, &self.key.caller).with(1)?;
            entry.slot = Some((slot, ActiveSession::begin()));
            table.slots_used += 1;
        }
        Ok(())
    }

    /// Sets the session's stream, and closes an earlier one, which the client has most likely lost.
    pub fn attach(&self, stream: Arc<Outbox>) -> Result<(), Refused> {
        self.reserve_slot()?;
        let mut table = lock(&self.sessions.table);
        let entry = table.entries.get_mut(&self.key).ok_or(Refused::NoSession)?;
        if let Some(earlier) = entry.stream.replace(stream) {
            earlier.close();
        }
        Ok(())
    }

    pub fn stream(&self) -> Option<Arc<Outbox>> {
        lock(&self.sessions.table).entries.get(&self.key)?.stream.clone()
    }

    /// Ends the session, its stream and its calls.
    pub fn delete(&self) {
        self.sessions.delete(&self.key);
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let mut table = lock(&self.sessions.table);
        let has_room = table.entries.len() - table.slots_used <= MAX_CACHED;
        let entry = table.entries.get_mut(&self.key);
        let Some(entry) = entry.filter(|entry| Arc::ptr_eq(&entry.session, &self.session)) else {
            return;
        };
        entry.leases -= 1;
        if entry.leases > 0 || (has_room && entry.slot.is_none() && !self.key.is_legacy) {
            return;
        }
        if entry.slot.is_some() && !self.key.is_legacy && self.session.has_settings() {
            entry.stream = None;
            entry.idle_since = self.sessions.clock.elapsed();
        } else {
            table.remove(&self.key);
        }
    }
}
