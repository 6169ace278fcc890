//! The tasks extension: what a handler and a client can do with a task.

mod record;
mod runner;
mod table;

pub(super) use self::table::Tasks;

use std::collections::BTreeMap;

use self::record::Record;
use super::{Inner, ROUNDS};
use crate::{
    Ask, Context, FromContext, Needs, RawJson, Reply, Result,
    ask::{Phase, check_answer},
    backend::{Backend, Inbox, Signal, Topic},
    jsonrpc::{Params, RpcError},
    live::Notices,
    model::{EmptyResult, TASKS_CAPABILITY, TaskInfo, TaskStatus},
    revision::Abilities,
    text::excerpt,
};

/// Chooses the moment at which a call becomes a task.
///
/// A task goes on after its request has been answered, and the client polls for its result. So it
/// can outlast a host's time-out. `#[tool(task)]` makes a call one from its start. A tool that
/// takes a `&Task` becomes one at [`start`](Self::start):
///
/// ```
/// use mcp_core::prelude::*;
///
/// #[tool]
/// async fn rebuild(ask: &Ask, task: &Task, progress: &Progress) -> Result<&'static str> {
///     if !ask.confirm("This takes an hour. Go on?").await? {
///         return Ok("Left as it is.");
///     }
///     task.start().await;
///     progress.step("Reading"); // From here on this is the task's status message.
///     Ok("Rebuilt.")
/// }
/// ```
///
/// Questions before that are rounds, after which the handler runs again. Later ones really wait.
/// For a client without the extension the call stays an ordinary one, unless the tool has
/// `task(required)`. Only the caller who started a task can see it, and only with the scopes that
/// the call has needed.
#[derive(Debug, Clone, Default)]
pub struct Task(pub(crate) Option<Ask>);

impl Task {
    /// Answers the request with a task, if the client has the extension.
    ///
    /// If there is no room for one, or the call was cancelled, the handler is dropped here.
    pub async fn start(&self) {
        let Some(Ask(run)) = self.0.as_ref().filter(|ask| ask.0.client.has_tasks()) else { return };
        run.round.update(|round| {
            if round.phase == Phase::Call {
                round.phase = Phase::WantsTask;
            }
        });
        run.round.wait(|round| (round.phase != Phase::WantsTask).then_some(())).await;
    }
}

impl FromContext for Task {
    async fn from_context(cx: &Context) -> Result<Self> {
        let undeclared = || {
            RpcError::internal("A tool that starts a task needs `.needs::<Task>()` on its spec.")
        };
        Ok(cx.get().cloned().ok_or_else(undeclared)?)
    }

    fn needs(needs: &mut Needs) {
        (needs.starts_task, needs.rounds) = (true, Some(&ROUNDS));
    }
}

fn key(id: &str) -> String {
    format!("task:{id}")
}

impl Inner {
    fn backend(&self, cx: &Context) -> &Backend {
        self.backend.get_or_init(|| Backend::local(cx.runtime().clone()))
    }

    pub(super) async fn get_task(&self, params: &Params, cx: &Context) -> Result<Reply, RpcError> {
        let id = task_id(params, cx)?;
        let task = self.find_task(&id, cx).await?.ok_or_else(|| unknown(&id))?;
        if task.status.is_final() && !self.tasks.mark_fetched(&id) {
            self.backend(cx).announce(&Signal::Fetched(id));
        }
        Ok(task.into())
    }

    pub(super) async fn find_task(
        &self,
        id: &str,
        cx: &Context,
    ) -> Result<Option<TaskInfo>, RpcError> {
        Ok(self.change_task(id, cx, |_| Ok(false)).await?.map(|record| record.into_info(id)))
    }

    pub(super) async fn update_task(
        &self,
        params: &Params,
        cx: &Context,
    ) -> Result<Reply, RpcError> {
        let id = task_id(params, cx)?;
        let answers: BTreeMap<String, RawJson> = params.require("inputResponses")?;
        let answer = |record: &mut Record| {
            let open = record.questions.len();
            for (key, question) in
                record.questions.extract_if(.., |key, _| answers.contains_key(key))
            {
                check_answer(&question, &answers[&key])?;
                record.answers.insert(key.clone(), answers[&key].clone());
            }
            Ok(record.questions.len() < open)
        };
        self.change_task(&id, cx, answer).await?.ok_or_else(|| unknown(&id))?;
        Ok(EmptyResult::new().into())
    }

    pub(super) async fn cancel_task(
        &self,
        params: &Params,
        cx: &Context,
    ) -> Result<Reply, RpcError> {
        let id = task_id(params, cx)?;
        let cancel = |record: &mut Record| {
            record.end(TaskStatus::Cancelled, None);
            Ok(true)
        };
        self.change_task(&id, cx, cancel).await?.ok_or_else(|| unknown(&id))?;
        Ok(EmptyResult::new().into())
    }

    /// Gives this caller's task, after `change` has had it if it is unfinished. `change` says
    /// whether it changed something. A task whose process is gone fails here.
    async fn change_task(
        &self,
        id: &str,
        cx: &Context,
        change: impl Fn(&mut Record) -> Result<bool, RpcError>,
    ) -> Result<Option<Record>, RpcError> {
        if id.len() != 32 || !id.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return Ok(None);
        }
        let (key, mut has_changed, mut is_missing) = (key(id), false, false);
        let record = self.backend(cx).update(&key, |slot: &mut Option<Record>| {
            let now = cx.runtime().millis();
            is_missing = slot.is_none();
            slot.take_if(|record| !record.belongs_to(&self.settings.info.name, cx.caller()));
            slot.iter().try_for_each(|record| cx.require_scopes(&record.scopes))?;
            let Some(record) = slot.as_mut().filter(|record| record.ending.is_none()) else { return Ok(None) };
            if record.lease <= now && !self.tasks.is_running(id) {
                record.fail(RpcError::internal("The server process that ran this task has stopped. The task may have done a part of its work."));
            } else if !change(record)? {
                return Ok(None);
            }
            (has_changed, record.updated) = (true, now);
            Ok(Some(record.life(now)))
        });
        let record = record.await?;
        if is_missing && (self.tasks.is_running(id) || self.backend(cx).is_unsettled()) {
            // Its runner writes it again. A client that was told of no such task would give up.
            self.hub().receive(&Signal::Changed(Topic::Task(id.to_owned())));
            return Err(RpcError::new(RpcError::BUSY, "The task is being restored. Try again."));
        }
        if has_changed {
            self.announce(Signal::Changed(Topic::Task(id.to_owned())));
        }
        Ok(record)
    }
}

fn task_id(params: &Params, cx: &Context) -> Result<String, RpcError> {
    if !Abilities::of(cx).has_tasks() {
        return Err(RpcError::missing_capability(TASKS_CAPABILITY));
    }
    params.require("taskId")
}

fn unknown(id: &str) -> RpcError {
    RpcError::invalid_params(format!("There is no task `{}`. It may have expired.", excerpt(id)))
}
