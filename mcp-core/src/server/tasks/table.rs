//! Tracks the tasks of this process, and enforces the limits `tasks` and `task_bytes`.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, Mutex},
};

use crate::{
    backend::{Inbox, Signal},
    exchange::{Quota, Share},
    protocol::RpcError,
    service::Context,
    util::{Cancellation, lock},
};

/// A result up to this size is always kept, since it may be the only evidence of a write.
const SHORT_RESULT_BYTES: usize = 4 << 10;

pub(super) struct TaskTable {
    table: Mutex<TaskIndex>,
    slots: Arc<Quota>,
    result_bytes: Arc<Quota>,
}

#[derive(Default)]
struct TaskIndex {
    by_id: HashMap<String, TaskEntry>,
    /// The ids of the tasks whose results were fetched, in order of start. These can be evicted.
    fetched: BTreeMap<u64, String>,
    started: u64,
}

struct TaskEntry {
    order: u64,
    is_running: bool,
    slot: Share,
    _result: Option<Share>,
    evicted: Cancellation,
}

/// A task's slot in the table. Dropping it removes the task.
pub(super) struct TaskSlot {
    tasks: Arc<TaskTable>,
    pub id: String,
    /// Cancelled when the task is evicted to make room for another. Its record must then be
    /// deleted.
    pub evicted: Cancellation,
}

impl Default for TaskTable {
    fn default() -> Self {
        Self {
            table: Mutex::default(),
            slots: Quota::new("tasks", "unexpired tasks"),
            result_bytes: Quota::new("task_bytes", "bytes of results that nobody has fetched"),
        }
    }
}

impl TaskTable {
    pub(super) fn is_running(&self, id: &str) -> bool {
        lock(&self.table).by_id.get(id).is_some_and(|entry| entry.is_running)
    }

    pub(super) fn admit(self: &Arc<Self>, id: String, cx: &Context) -> Result<TaskSlot, RpcError> {
        let limits = cx.limits();
        let table = &mut *lock(&self.table);
        // Refuse the task at once if there would be no room for its result.
        let mut trial = self.result_bytes.share(limits.task_bytes, cx.caller());
        table.make_room(&mut trial, 1)?;
        let mut slot = self.slots.share(limits.tasks, cx.caller());
        table.make_room(&mut slot, 1)?;
        table.started += 1;
        let order = table.started;
        let evicted = Cancellation::default();
        let entry =
            TaskEntry { order, is_running: true, slot, _result: None, evicted: evicted.clone() };
        table.by_id.insert(id.clone(), entry);
        Ok(TaskSlot { tasks: self.clone(), id, evicted })
    }

    /// Counts a task's result against `task_bytes`, or fails if that limit is already reached. One
    /// result may exceed the limit. No task starts after that, so only a task that was running at
    /// the same time can lose its result.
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

    /// Records that the client has fetched a task's outcome. Returns true if this process has it.
    pub(super) fn mark_fetched(&self, id: &str) -> bool {
        let TaskIndex { by_id, fetched, .. } = &mut *lock(&self.table);
        by_id.get(id).map(|entry| fetched.insert(entry.order, id.to_owned())).is_some()
    }
}

impl TaskIndex {
    /// Grows `share` by `amount`, and evicts fetched tasks, oldest first, until there is room.
    fn make_room(&mut self, share: &mut Share, amount: usize) -> Result<(), RpcError> {
        while let Err(full) = share.try_grow(amount) {
            let is_in_the_way = |id: &&String| share.competes_with(&self.by_id[*id].slot, full);
            let oldest = self.fetched.values().find(is_in_the_way).cloned();
            if let Some(entry) = self.remove(&oldest.ok_or_else(|| share.refusal(full))?) {
                entry.evicted.cancel();
            }
        }
        Ok(())
    }

    fn remove(&mut self, id: &str) -> Option<TaskEntry> {
        let entry = self.by_id.remove(id)?;
        self.fetched.remove(&entry.order);
        Some(entry)
    }
}

/// Learns which results clients have fetched from other replicas.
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
