//! Serves `tasks/get`, `tasks/update` and `tasks/cancel`.

use std::{collections::BTreeMap, sync::Arc};

use super::{record::Record, table::TaskTable};
use crate::{
    backend::{Backend, Inbox, Signal, Topic},
    protocol::{
        Params, Reply, RpcError,
        model::{EmptyResult, TASKS_CAPABILITY, TaskInfo, TaskStatus},
    },
    server::{elicitation::check_answer, subscriptions::Notifier},
    service::Context,
    util::{RawJson, excerpt},
};

pub(super) fn key(id: &str) -> String {
    format!("task:{id}")
}

/// What a request has changed in a record.
enum Edit {
    Nothing,
    /// Only this, which no client sees.
    Listeners,
    Task,
}

/// Starts a server's tasks, and answers requests about them, whichever replica runs them.
pub(in crate::server) struct TaskManager {
    pub(super) server_name: String,
    pub(super) table: Arc<TaskTable>,
    pub(super) notifier: Arc<Notifier>,
}

impl TaskManager {
    pub fn new(server_name: String, notifier: Arc<Notifier>) -> Arc<Self> {
        Arc::new(Self { server_name, table: Arc::default(), notifier })
    }

    /// Subscribes to the signals by which other replicas report that a client has fetched a result.
    pub fn listen_on(&self, backend: &Backend) {
        backend.listen(Arc::<TaskTable>::downgrade(&self.table));
    }

    pub(super) fn backend(&self, cx: &Context) -> &Backend {
        self.notifier.backend(cx.runtime())
    }

    pub async fn get(&self, params: &Params, cx: &Context) -> Result<Reply, RpcError> {
        let id = task_id(params, cx)?;
        let record =
            self.change(&id, cx, |_| Ok(Edit::Nothing)).await?.ok_or_else(|| unknown(&id))?;
        if record.ending.is_some() && !self.table.mark_fetched(&id) {
            self.backend(cx)
                .announce(record.runner.as_deref().into(), &Signal::Fetched(id.clone()));
        }
        Ok(record.into_info(&id).into())
    }

    /// Returns the caller's task, and has this replica told of its changes from now on.
    pub async fn follow(&self, id: &str, cx: &Context) -> Result<Option<TaskInfo>, RpcError> {
        let listen = |record: &mut Record| {
            let is_new = self.backend(cx).address().is_some_and(|own| record.add_listener(own));
            Ok(if is_new { Edit::Listeners } else { Edit::Nothing })
        };
        Ok(self.change(id, cx, listen).await?.map(|record| record.into_info(id)))
    }

    pub async fn update(&self, params: &Params, cx: &Context) -> Result<Reply, RpcError> {
        let id = task_id(params, cx)?;
        let answers: BTreeMap<String, RawJson> = params.require("inputResponses")?;
        let answer = |record: &mut Record| {
            let open = record.questions.len();
            for (key, answer) in &answers {
                let Some(request) = record.questions.remove(key) else { continue };
                check_answer(&request, answer)?;
                record.answers.insert(key.clone(), answer.clone());
            }
            Ok(if record.questions.len() < open { Edit::Task } else { Edit::Nothing })
        };
        self.change(&id, cx, answer).await?.ok_or_else(|| unknown(&id))?;
        Ok(EmptyResult::new().into())
    }

    pub async fn cancel(&self, params: &Params, cx: &Context) -> Result<Reply, RpcError> {
        let id = task_id(params, cx)?;
        let cancel = |record: &mut Record| {
            record.end(TaskStatus::Cancelled, None);
            Ok(Edit::Task)
        };
        self.change(&id, cx, cancel).await?.ok_or_else(|| unknown(&id))?;
        Ok(EmptyResult::new().into())
    }

    /// Returns the caller's task, after applying `change` if the task is unfinished. If the task's
    /// process is gone, marks the task as failed.
    async fn change(
        &self,
        id: &str,
        cx: &Context,
        change: impl Fn(&mut Record) -> Result<Edit, RpcError>,
    ) -> Result<Option<Record>, RpcError> {
        if id.len() != 32 || !id.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return Ok(None);
        }
        let key = key(id);
        let (mut has_changed, mut is_missing) = (false, false);
        let record = self.backend(cx).update(&key, |slot: &mut Option<Record>| {
            let now = cx.runtime().millis();
            is_missing = slot.is_none();
            slot.take_if(|record| !record.belongs_to(&self.server_name, cx.caller()));
            let Some(record) = slot else { return Ok(None) };
            cx.require_scopes(&record.scopes)?;
            if record.ending.is_some() {
                return Ok(None);
            }
            let edit = if record.lease <= now && !self.table.is_running(id) {
                record.fail(RpcError::internal("The server process that ran this task has stopped. The task may have done a part of its work."));
                Edit::Task
            } else {
                change(record)?
            };
            match edit {
                Edit::Nothing => return Ok(None),
                Edit::Listeners => {}
                Edit::Task => (has_changed, record.updated) = (true, now),
            }
            Ok(Some(record.time_to_live(now)))
        });
        let record = record.await?;
        if is_missing && (self.table.is_running(id) || self.backend(cx).is_unsettled()) {
            // The store has lost the record, and this signal makes the runner write it again. A
            // client that was told that there is no such task would give up.
            self.notifier.hub().receive(&Signal::Changed(Topic::Task(id.to_owned())));
            return Err(RpcError::new(RpcError::BUSY, "The task is being restored. Try again."));
        }
        if let Some(record) = record.as_ref().filter(|_| has_changed) {
            self.notifier
                .announce_to(&record.audience(), Signal::Changed(Topic::Task(id.to_owned())));
        }
        Ok(record)
    }
}

fn task_id(params: &Params, cx: &Context) -> Result<String, RpcError> {
    if !cx.declared_capabilities().has_tasks() {
        return Err(RpcError::missing_capability(TASKS_CAPABILITY));
    }
    params.require("taskId")
}

fn unknown(id: &str) -> RpcError {
    RpcError::invalid_params(format!("There is no task `{}`. It may have expired.", excerpt(id)))
}
