//! The handshake sessions that need memory: those that are in use, or hold a setting.

use std::{
    collections::{HashMap, HashSet, VecDeque},
    sync::{Arc, Mutex},
    time::Duration,
};

use super::Refused;
use crate::{
    exchange::{Caller, Endpoint, Outbox, Quota, Session, Share, session_id::Random},
    service::telemetry::ActiveSession,
    util::{Stopwatch, lock},
};

/// Sessions that hold nothing, and stay until the next sweep in case their next call comes soon.
const MOST_RESTING: usize = 256;

/// A session belongs to its caller: another who knows the id has a session of its own.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Key {
    pub caller: Caller,
    pub random: Random,
    /// Whether it belongs to the older HTTP+SSE transport.
    is_legacy: bool,
}

impl Key {
    pub fn new(caller_key: Option<&str>, random: Random) -> Self {
        // Without the caller's claims, which would stay in memory with the session.
        Self { caller: caller_key.map(Caller::new).unwrap_or_default(), random, is_legacy: false }
    }

    pub fn legacy(caller_key: Option<&str>, random: Random) -> Self {
        Self { is_legacy: true, ..Self::new(caller_key, random) }
    }
}

pub(super) struct Sessions {
    limit: usize,
    places: Arc<Quota>,
    idle_time: Duration,
    clock: Stopwatch,
    table: Mutex<Table>,
}

#[derive(Default)]
struct Table {
    entries: HashMap<Key, Entry>,
    /// The entries that count towards the limit. Those with only a call are bounded by the calls.
    lasting: usize,
    deleted: HashSet<Key>,
    deleted_in_order: VecDeque<Key>,
    swept: Option<Duration>,
}

struct Entry {
    session: Arc<Session>,
    stream: Option<Arc<Outbox>>,
    leases: usize,
    /// Whether it counts towards the limit.
    lasting: Option<(Share, ActiveSession)>,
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
            places: Quota::new("sessions", "sessions with a stream or a setting"),
            idle_time: limits.session_idle_time,
            clock: Stopwatch::start(runtime.clone()),
            table: Mutex::default(),
        })
    }

    /// The session with this key. `adopt` makes it if it is not in memory, unless it was deleted.
    pub fn lease(
        self: &Arc<Self>,
        key: Key,
        adopt: impl FnOnce() -> Option<Session>,
    ) -> Result<Lease, Refused> {
        let (table, now) = (&mut *lock(&self.table), self.clock.elapsed());
        table.sweep(now, self.idle_time);
        if table.deleted.contains(&key) {
            return Err(Refused::NoSession);
        }
        let entry = match table.entries.entry(key.clone()) {
            std::collections::hash_map::Entry::Occupied(known) => known.into_mut(),
            std::collections::hash_map::Entry::Vacant(slot) => {
                let session = Arc::new(adopt().ok_or(Refused::NoSession)?);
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

    /// The session with this key and its stream, if it is in memory.
    pub fn find(&self, key: &Key) -> Option<(Arc<Session>, Option<Arc<Outbox>>)> {
        lock(&self.table)
            .entries
            .get(key)
            .map(|entry| (entry.session.clone(), entry.stream.clone()))
    }

    /// The sessions that have settings but no stream.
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
        stream.inspect(|stream| stream.close());
    }
}

impl Table {
    /// Drops the idle sessions. It walks the table once a second at most.
    fn sweep(&mut self, now: Duration, idle_time: Duration) {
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
    pub fn make_lasting(&self) -> Result<(), Refused> {
        let Sessions { table, places, limit, .. } = &*self.sessions;
        let table = &mut *lock(table);
        let entry = table.entries.get_mut(&self.key).ok_or(Refused::NoSession)?;
        if entry.lasting.is_none() {
            let place = places.share(*limit, &self.key.caller).with(1)?;
            entry.lasting = Some((place, ActiveSession::begin()));
            table.lasting += 1;
        }
        Ok(())
    }

    /// Makes `stream` the session's own. An earlier one ends: its client has most likely lost it.
    pub fn attach(&self, stream: Arc<Outbox>) -> Result<(), Refused> {
        self.make_lasting()?;
        let mut table = lock(&self.sessions.table);
        let entry = table.entries.get_mut(&self.key).ok_or(Refused::NoSession)?;
        entry.stream.replace(stream).inspect(|earlier| earlier.close());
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
            (entry.stream, entry.idle_since) = (None, self.sessions.clock.elapsed());
        } else {
            table.remove(&self.key);
        }
    }
}
