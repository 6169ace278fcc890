//! Keeps a call that takes several requests on the server where it began.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use mcp_core::{
    Reply,
    jsonrpc::Request,
    model::{InputRequiredResult, TaskInfo},
};
use tokio::time::Instant;

use super::generation::Generation;

/// How long an old server waits for the next round of a call, or the next poll of a task.
const OPEN_TIME: Duration = Duration::from_secs(10 * 60);
/// How long it keeps a task's result that has been fetched.
const ENDED_TIME: Duration = Duration::from_secs(10);

/// The generation of each `requestState` and task id that a host may still send.
#[derive(Default)]
pub struct Pins(Mutex<HashMap<String, (Arc<Generation>, Instant)>>);

impl Pins {
    fn table(&self) -> MutexGuard<'_, HashMap<String, (Arc<Generation>, Instant)>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Returns the generation of the call that `request` continues.
    pub fn find(&self, request: &Request) -> Option<Arc<Generation>> {
        let text = |key| request.params.get::<String>(key).ok().flatten();
        match text("requestState") {
            Some(state) => Some(self.table().remove(&state)?.0),
            None => Some(self.table().get(&text("taskId")?)?.0.clone()),
        }
    }

    pub fn record(&self, reply: &Reply, generation: &Arc<Generation>) {
        let round = reply.get::<InputRequiredResult>();
        let round = round.and_then(|round| Some((round.request_state.clone()?, OPEN_TIME)));
        let task = reply.get::<TaskInfo>().map(|task| {
            (task.task_id.clone(), if task.status.is_final() { ENDED_TIME } else { OPEN_TIME })
        });
        if let Some((key, time)) = round.or(task) {
            self.table().insert(key, (generation.clone(), Instant::now() + time));
        }
    }

    /// Lets go of old servers that no host has come back to. It never returns.
    pub async fn expire(&self) {
        loop {
            tokio::time::sleep(ENDED_TIME).await;
            let now = Instant::now();
            self.table().retain(|_, (_, until)| *until > now);
        }
    }
}
