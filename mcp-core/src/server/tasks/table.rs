//! The tasks that this process keeps, within their limits.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, Mutex},
};

use crate::{
    backend::{Inbox, Signal},
    exchange::{Full, Quota, Share},
    protocol::RpcError,
    service::Context,
    util::{Cancellation, lock},
};

/// A result of this size is always kept, since it may be all that tells of a write.
const SHORT_RESULT_BYTES: usize = 4 << 10;

pub(super) struct TaskTable {
    table: Mutex<Table>,
    places: Arc<Quota>,
    result_bytes: Arc<Quota>,
}

#[derive(Default)]
struct Table {
    by_id: HashMap<String, Entry>,
    /// The ids of the tasks that can make room, by the order in which they began.
    fetched: BTreeMap<u64, String>,
    begun: u64,
}

struct Entry {
    order: u64,
    is_running: bool,
    place: Share,
    _result: Option<Share>,
    evicted: Cancellation,
}

/// A task's place in the table, which it leaves on drop.
pub(super) struct TaskSlot {
    tasks: Arc<TaskTable>,
    pub id: String,
    /// Raised when its record has to go, since another task has taken its place.
    pub evicted: Cancellation,
}

impl Default for TaskTable {
    fn default() -> Self {
        Self {
            table: Mutex::default(),
            places: Quota::new("tasks", "unexpired tasks"),
            result_bytes: Quota::new("task_bytes", "bytes of results that nobody has fetched"),
        }
    }
}

impl TaskTable {
    pub(super) fn is_running(&self, id: &str) -> bool {
        lock(&self.table).by_id.get(id).is_some_and(|entry| entry.is_running)
    }

    pub(super) fn admit(self: &Arc<Self>, id: String, cx: &Context) -> Result<TaskSlot, RpcError> {
        let (limits, table) = (cx.limits(), &mut *lock(&self.table));
        // A task whose result has no chance should not run.
        let mut trial = self.result_bytes.share(limits.task_bytes, cx.caller());
        table.make_room(&mut trial, 1)?;
        let mut place = self.places.share(limits.tasks, cx.caller());
        table.make_room(&mut place, 1)?;
        table.begun += 1;
        let (order, evicted) = (table.begun, Cancellation::default());
        let entry =
            Entry { order, is_running: true, place, _result: None, evicted: evicted.clone() };
        table.by_id.insert(id.clone(), entry);
        Ok(TaskSlot { tasks: self.clone(), id, evicted })
    }

    /// Counts the result of a task, or names the limit. One result may pass the limit, so that
    /// only tasks which run side by side can lose theirs: later ones are not started.
    pub(super) fn keep_result(&self, id: &str, bytes: usize, cx: &Context) -> Result<(), RpcError> {
        let table = &mut *lock(&self.table);
        let mut result = self.result_bytes.share(cx.limits().task_bytes, cx.caller());
        if bytes > SHORT_RESULT_BYTES && table.make_room(&mut result, bytes).is_err() {
            result.grow(1).map_err(|_| {
                RpcError::internal(format!(
                    "The task has run, but there is no room for its result of {bytes} bytes beside those that nobody has fetched (`task_bytes`)."
                ))
            })?;
        }
        result.set(bytes);
        if let Some(entry) = table.by_id.get_mut(id) {
            entry._result = Some(result);
        }
        Ok(())
    }

    /// Notes that the client has read how a task ended. Says whether the task is this process's.
    pub(super) fn mark_fetched(&self, id: &str) -> bool {
        let Table { by_id, fetched, .. } = &mut *lock(&self.table);
        by_id.get(id).map(|entry| fetched.insert(entry.order, id.to_owned())).is_some()
    }
}

impl Table {
    /// Grows `share`, for which the tasks that were fetched give way.
    fn make_room(&mut self, share: &mut Share, amount: usize) -> Result<(), RpcError> {
        while let Err(full) = share.try_grow(amount) {
            let oldest = self.oldest_fetched(share, full).ok_or_else(|| share.refusal(full))?;
            self.remove(&oldest).inspect(|entry| entry.evicted.cancel());
        }
        Ok(())
    }

    fn oldest_fetched(&self, share: &Share, full: Full) -> Option<String> {
        let is_in_the_way = |id: &&String| share.competes_with(&self.by_id[*id].place, full);
        self.fetched.values().find(is_in_the_way).cloned()
    }

    fn remove(&mut self, id: &str) -> Option<Entry> {
        self.by_id.remove(id).inspect(|entry| drop(self.fetched.remove(&entry.order)))
    }
}

/// Hears of the results that clients have fetched from other replicas.
impl Inbox for TaskTable {
    fn receive(&self, signal: &Signal) {
        if let Signal::Fetched(id) = signal {
            self.mark_fetched(id);
        }
    }
}

impl TaskSlot {
    pub fn stop_running(&self) {
        if let Some(entry) = lock(&self.tasks.table).by_id.get_mut(&self.id) {
            entry.is_running = false;
        }
    }
}

impl Drop for TaskSlot {
    fn drop(&mut self) {
        lock(&self.tasks.table).remove(&self.id);
    }
}
