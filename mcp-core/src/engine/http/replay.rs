//! The replay buffer: the events that clients may ask for again, within `reply_bytes` and
//! `replay_time`.
//!
//! Any outbox may evict from it, under its own lock. So nothing here locks an outbox or a stream.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, VecDeque},
    sync::{Arc, Mutex},
    time::Duration,
};

use super::{
    event::Event,
    resume::{SharedStream, StreamId},
};
use crate::{
    engine::sessions::Key,
    exchange::{Caller, Endpoint, Evict, Outgoing, Quota, Role, Share, session_id::Random},
    util::{Stopwatch, Watched, lock, unless},
};

/// The memory of a stream beside its events and its caller.
const STREAM_BYTES: usize = 1536;
/// The buffer takes only this part of `reply_bytes`. An allocator may keep the memory of evicted
/// events, and yet not use it for the large replies that evicted them.
const REPLY_BYTES_DIVISOR: usize = 4;
/// How often the memory of expired streams is freed.
const SWEEP_INTERVAL: Duration = Duration::from_secs(10);

pub(super) struct ReplayBuffer {
    pub endpoint: Arc<Endpoint>,
    /// The usage of the buffer's own part of `reply_bytes`.
    part: Arc<Quota>,
    clock: Stopwatch,
    table: Mutex<LogTable>,
}

#[derive(Default)]
struct LogTable {
    logs: BTreeMap<StreamId, EventLog>,
    /// The logs that hold bytes, by rank: the one that has been unchanged for longest is first.
    by_rank: BTreeMap<u64, StreamId>,
    ranks_by_caller: HashMap<Caller, BTreeSet<u64>>,
    last_rank: u64,
    /// While a task frees the expired logs: the flag that stops it.
    sweeper: Option<Arc<Watched<bool>>>,
}

/// The latest events of one stream.
struct EventLog {
    stream: Arc<SharedStream>,
    events: VecDeque<Event>,
    bytes: usize,
    rank: Option<u64>,
    /// Once the calls have ended: when the log expires, and its own share of `reply_bytes`. Until
    /// then the limit on calls bounds the number of logs.
    end: Option<(Duration, [Share; 2])>,
}

impl ReplayBuffer {
    pub fn new(endpoint: Arc<Endpoint>) -> Arc<Self> {
        let clock = Stopwatch::start(endpoint.runtime.clone());
        let part = Quota::new("reply_bytes", "bytes of events for replay");
        let buffer = Arc::new(Self { endpoint, part, clock, table: Mutex::default() });
        for quota in [&buffer.part, &buffer.endpoint.budget.replies] {
            quota.evict_from(Arc::<Self>::downgrade(&buffer));
        }
        buffer
    }

    pub fn open(&self, stream: Arc<SharedStream>) {
        let log = EventLog { stream, events: VecDeque::new(), bytes: 0, rank: None, end: None };
        lock(&self.table).logs.insert(log.stream.id, log);
    }

    /// Keeps `message` as the event `number` of `stream`, unless it is too large, and returns it.
    pub fn append(&self, stream: &SharedStream, number: u64, message: Outgoing) -> Event {
        let is_reply = message.role != Role::Other;
        let event =
            Event::new(stream.event_id(Some(number)), message, |bytes| self.hold(stream, bytes));
        let table = &mut *lock(&self.table);
        let log = table.logs.get_mut(&stream.id).filter(|_| event.size() <= self.capacity());
        let Some(log) = log else { return event };
        log.bytes += event.size();
        log.events.push_back(event.clone());
        // A call that logs without end must not evict the results of the others.
        while !is_reply
            && let Some(oldest) = log.events.front().map(Event::size)
            && log.bytes - oldest > self.endpoint.limits.unread_bytes
        {
            log.drop_oldest();
        }
        table.rank_last(stream.id);
        event
    }

    /// Starts the `replay_time` of a stream whose calls have ended.
    pub fn end(self: &Arc<Self>, stream: &SharedStream) {
        let held = self.hold(stream, STREAM_BYTES + 2 * stream.caller.size());
        let expiry = self.clock.after(self.endpoint.limits.replay_time);
        let mut table = lock(&self.table);
        let Some(log) = table.logs.get_mut(&stream.id) else { return };
        log.end = Some((expiry, held));
        table.rank_last(stream.id);
        if table.sweeper.is_none() {
            let stop = table.sweeper.insert(Arc::default()).clone();
            drop(table);
            self.start_sweeping(stop);
        }
    }

    pub fn remove(&self, id: StreamId) {
        lock(&self.table).remove(id);
    }

    pub fn remove_session(&self, Key { caller, random, .. }: &Key) {
        let table = &mut *lock(&self.table);
        let logs = table.logs.range(StreamId { session: *random, random: Random::LOWEST }..);
        let logs = logs.take_while(|(id, _)| id.session == *random);
        let own = logs.filter(|(_, log)| log.stream.caller == *caller);
        for id in own.map(|(id, _)| *id).collect::<Vec<_>>() {
            table.remove(id);
        }
    }

    pub fn find(&self, id: StreamId) -> Option<Arc<SharedStream>> {
        let table = lock(&self.table);
        let log = table.logs.get(&id).filter(|log| !log.has_expired(self.clock.elapsed()))?;
        Some(log.stream.clone())
    }

    /// Returns the events after `number` that are still kept.
    pub fn events_after(&self, id: StreamId, number: u64) -> VecDeque<Event> {
        let table = lock(&self.table);
        let events = table.logs.get(&id).into_iter().flat_map(|log| &log.events);
        events.filter(|event| event.number > Some(number)).cloned().collect()
    }

    fn capacity(&self) -> usize {
        self.endpoint.limits.reply_bytes / REPLY_BYTES_DIVISOR
    }

    /// Counts bytes that exist already. If they exceed the limit, the next message evicts them.
    fn hold(&self, stream: &SharedStream, bytes: usize) -> [Share; 2] {
        let Endpoint { budget, limits, .. } = &*self.endpoint;
        let take = |quota: &Arc<Quota>, limit, bytes| {
            let mut held = quota.share(limit, &stream.caller);
            if bytes > 0 && held.grow_by_evicting(bytes).is_err() {
                held.set(bytes);
            }
            held
        };
        let kept = if bytes <= self.capacity() { bytes } else { 0 };
        [take(&self.part, self.capacity(), kept), take(&budget.replies, limits.reply_bytes, bytes)]
    }

    /// Frees expired logs in the background, until none is left.
    fn start_sweeping(self: &Arc<Self>, stop: Arc<Watched<bool>>) {
        let (buffer, runtime) = (Arc::downgrade(self), self.endpoint.runtime.clone());
        self.endpoint.runtime.spawn(Box::pin(async move {
            while unless(stop.raised(), runtime.sleep(SWEEP_INTERVAL)).await.is_err()
                && let Some(buffer) = buffer.upgrade()
            {
                buffer.sweep();
            }
        }));
    }

    fn sweep(&self) {
        let table = &mut *lock(&self.table);
        let now = self.clock.elapsed();
        let expired = table.logs.values().filter(|log| log.has_expired(now));
        for id in expired.map(|log| log.stream.id).collect::<Vec<_>>() {
            table.remove(id);
        }
    }
}

impl Evict for ReplayBuffer {
    fn evict(&self, first: Option<&Caller>) -> bool {
        let table = &mut *lock(&self.table);
        let own = first.and_then(|caller| table.ranks_by_caller.get(caller)).into_iter().flatten();
        let mut ids = own.filter_map(|rank| table.by_rank.get(rank)).chain(table.by_rank.values());
        let found = ids.find(|id| table.logs.get(id).is_some_and(EventLog::is_evictable)).copied();
        let Some(log) = found.and_then(|id| table.logs.get_mut(&id)) else { return false };
        let id = log.stream.id;
        if log.end.is_some() {
            table.remove(id);
            return true;
        }
        // The log of a running call stays, so that its result can still be fetched.
        while log.events.front().is_some_and(|event| !event.is_being_sent()) {
            log.drop_oldest();
        }
        log.events.shrink_to_fit();
        if log.events.is_empty() {
            table.unrank(id);
        }
        true
    }
}

impl EventLog {
    fn has_expired(&self, now: Duration) -> bool {
        self.end.as_ref().is_some_and(|(expiry, _)| *expiry <= now)
    }

    fn is_evictable(&self) -> bool {
        match self.end {
            Some(_) => !self.events.back().is_some_and(Event::is_being_sent),
            None => self.events.front().is_some_and(|event| !event.is_being_sent()),
        }
    }

    fn drop_oldest(&mut self) {
        self.bytes -= self.events.pop_front().as_ref().map_or(0, Event::size);
    }
}

impl LogTable {
    /// Makes a log the last to be evicted.
    fn rank_last(&mut self, id: StreamId) {
        self.unrank(id);
        let Some(log) = self.logs.get_mut(&id) else { return };
        self.last_rank += 1;
        log.rank = Some(self.last_rank);
        self.by_rank.insert(self.last_rank, id);
        self.ranks_by_caller.entry(log.stream.caller.clone()).or_default().insert(self.last_rank);
    }

    fn unrank(&mut self, id: StreamId) {
        let Some(log) = self.logs.get_mut(&id) else { return };
        let Some(rank) = log.rank.take() else { return };
        self.by_rank.remove(&rank);
        if let Some(ranks) = self.ranks_by_caller.get_mut(&log.stream.caller)
            && ranks.remove(&rank)
            && ranks.is_empty()
        {
            self.ranks_by_caller.remove(&log.stream.caller);
        }
    }

    fn remove(&mut self, id: StreamId) {
        self.unrank(id);
        self.logs.remove(&id);
        if let Some(stop) = self.sweeper.take_if(|_| self.logs.is_empty()) {
            stop.raise();
        }
    }
}
