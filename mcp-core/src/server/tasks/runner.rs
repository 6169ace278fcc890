//! Runs a task in the background, and keeps its stored record up to date.

use std::{future::pending, sync::Arc, time::Duration};

use futures_lite::future::or;
use futures_util::FutureExt;
use tracing::Instrument;

use super::{
    TaskManager,
    manager::key,
    record::{LEASE, Record},
};
use crate::{
    backend::{Audience, Backend, Signal, Topic},
    protocol::{Reply, RpcError, model::TaskStatus},
    server::{Ask, elicitation::Phase, subscriptions::Subscription},
    service::{Context, middleware::ConcurrencyPermit},
    util::{BoxFuture, RawJson, catch_panic, unless},
};

/// How often a running task renews its lease.
const HEARTBEAT: Duration = Duration::from_secs(10);
/// The least time between two writes of one task, however often it reports progress.
const WRITE_PAUSE: Duration = Duration::from_millis(100);
const RETRY_PAUSE: Duration = Duration::from_secs(1);

struct Runner {
    manager: Arc<TaskManager>,
    id: String,
    ask: Ask,
    cx: Context,
    /// The record as last seen, which also restores it in a store that has lost it.
    record: Record,
}

/// The rest of a call that has become a task. It returns the result as JSON.
type TaskFuture = BoxFuture<'static, Result<RawJson, RpcError>>;

/// Why a task's handler is stopped.
enum StopReason {
    Shutdown,
    /// A client has cancelled the task, or another replica has failed it.
    EndedElsewhere,
    OutOfTime,
}

impl TaskManager {
    /// Stores a new task, and spawns `work` as that task.
    pub async fn start(
        self: &Arc<Self>,
        work: TaskFuture,
        ask: Ask,
        cx: &Context,
    ) -> Result<Reply, RpcError> {
        let runtime = cx.runtime().clone();
        let id = cx
            .runtime()
            .random_id()
            .map_err(|error| RpcError::internal(format!("No random numbers: {error}.")))?;
        let held = cx.hold(cx.exchange.size)?;
        let slot = self.table.admit(id.clone(), cx)?;
        let now = runtime.millis();
        let record = Record {
            owner: cx.caller().key().map(String::from),
            created: now,
            updated: now,
            expires: runtime.millis_in(cx.limits().task_time),
            ..Record::default()
        };
        let signals = self.notifier.hub().subscribe([Topic::Task(id.clone())], cx.caller(), None);
        let mut runner = Runner { manager: self.clone(), id, ask, cx: cx.clone(), record };
        runner.store(|_| {}).await?;
        runner.ask.0.round.update(|round| round.phase = Phase::Task);

        let mut info = runner.record.clone().into_info(&runner.id);
        info.extra.insert("resultType".to_owned(), "task".into());
        let backend = self.backend(cx).clone();
        // Boxed, so that its memory is freed when the task ends, long before the result expires.
        let running = Box::pin(runner.run(work, signals).instrument(tracing::Span::current()));
        let permit = ConcurrencyPermit::of(cx);
        cx.runtime().spawn(Box::pin(async move {
            let retention = running.await;
            drop((held, permit));
            slot.stop_running();
            let _either = unless(runtime.sleep(retention), slot.evicted.cancelled()).await;
            Box::pin(delete_record(&backend, &slot.id)).await;
        }));
        Ok(info.into())
    }
}

/// Deletes the record of a task that has ended. A `Store` cannot delete, so this makes it expire.
async fn delete_record(backend: &Backend, id: &str) {
    let expire = |slot: &mut Option<Record>| {
        *slot = slot.take().map(|_| Record::tombstone());
        Ok(Some(Duration::from_millis(1)))
    };
    let _it_expires_anyway = backend.update(&key(id), expire).await;
}

impl Runner {
    /// Runs the task to its end, and returns how long its record must be kept after that.
    fn run(mut self, work: TaskFuture, signals: Subscription) -> impl Future<Output = Duration> {
        let (ask, cx) = (self.ask.clone(), self.cx.clone());
        // The task is counted before its first poll, so that a shutdown cannot miss it.
        let mut background = Some(cx.exchange.endpoint.start_task());
        async move {
            let (runtime, endpoint) = (cx.runtime(), &cx.exchange.endpoint);
            let time = endpoint.limits.task_time;
            let shutdown = async {
                endpoint.closing.raised().await;
                let unanswerable = async {
                    endpoint.no_more_answers().await;
                    ask.0.round.wait(|round| (!round.open.is_empty()).then_some(())).await;
                };
                // Wait a little less than the grace period, to leave time to store the failure.
                let _either =
                    unless(runtime.sleep(endpoint.limits.grace / 10 * 9), unanswerable).await;
                // If only one connection is closing, and not the server, the task continues.
                if !endpoint.is_whole_server() {
                    background = None;
                    pending::<()>().await;
                }
                StopReason::Shutdown
            };
            let ended_elsewhere =
                self.sync_with_store(&signals).map(|()| StopReason::EndedElsewhere);
            let out_of_time = runtime.sleep(time).map(|()| StopReason::OutOfTime);
            let stop = or(shutdown, or(ended_elsewhere, out_of_time));
            let outcome = match unless(catch_panic(work), stop).await {
                Ok(Ok(outcome)) => Some(outcome),
                Ok(Err(panic)) => Some(Err(RpcError::from_panic(&panic))),
                Err(StopReason::Shutdown) => Some(Err(RpcError::internal(
                    "The server stopped before the task had ended. It may have done a part of its work.",
                ))),
                Err(StopReason::OutOfTime) => Some(Err(RpcError::internal(format!(
                    "The task took longer than the limit of {time:?} (`task_time`)."
                )))),
                Err(StopReason::EndedElsewhere) => None,
            };
            // A handler that runs to its end gets no more answers.
            ask.0.round.update(|round| round.phase = Phase::Over);
            if !matches!(outcome, Some(Ok(_))) {
                cx.exchange.cancellation().cancel();
            }
            if let Some(outcome) = outcome {
                self.finish(outcome).await;
            }
            drop(background);
            self.record.time_to_live(runtime.millis())
        }
    }

    /// Stores the handler's status and input requests, and delivers the answers to it. Returns when
    /// a client or another replica has ended the task.
    async fn sync_with_store(&mut self, signals: &Subscription) {
        let (Ask(run), runtime) = (self.ask.clone(), self.cx.runtime().clone());
        let mut pause = HEARTBEAT;
        while self.record.ending.is_none() {
            let changed =
                run.round.wait(|round| std::mem::take(&mut round.needs_storing).then_some(()));
            let _any = unless(changed, unless(signals.changes(), runtime.sleep(pause))).await;
            let stored = self.store(|record| {
                run.round.update(|round| {
                    round.deliver(&std::mem::take(&mut record.answers));
                    let open = round.open.values();
                    record.questions =
                        open.map(|it| (it.key.clone(), it.request.clone())).collect();
                    record.message.clone_from(&round.status);
                })
            });
            pause = if stored.await.is_ok() { HEARTBEAT } else { RETRY_PAUSE };
            if self.record.ending.is_none() {
                runtime.sleep(WRITE_PAUSE).await;
            }
        }
    }

    /// Stores the outcome. If the store fails, retries until the record would have expired.
    async fn finish(&mut self, outcome: Result<RawJson, RpcError>) {
        let runtime = self.cx.runtime().clone();
        let expires = runtime.millis_in(self.cx.limits().task_time);
        // serde_json writes an object with a key that it reserves, but then cannot read it back.
        let unreadable =
            |error| RpcError::internal(format!("The task's result cannot be stored: {error}."));
        let mut outcome = outcome.and_then(|result| result.parse::<RawJson>().map_err(unreadable));
        let bytes = match &outcome {
            Ok(result) => result.as_str().len(),
            Err(error) => RawJson::of(error).as_str().len(),
        };
        outcome = self.manager.table.keep_result(&self.id, bytes, &self.cx).and(outcome);
        if let Err(error) = &mut outcome {
            self.cx.revision().fit_error(error);
        }
        let end = |record: &mut Record| {
            record.expires = expires;
            match outcome.clone() {
                Ok(result) => {
                    record.end(TaskStatus::Completed, None);
                    record.result = Some(result);
                }
                Err(error) => record.fail(error),
            }
        };
        while self.store(end).await.is_err() && runtime.millis() < expires {
            runtime.sleep(RETRY_PAUSE).await;
        }
    }

    /// Applies `change` to the record unless it has ended, and renews the lease when that is due.
    async fn store(&mut self, change: impl Fn(&mut Record)) -> Result<(), RpcError> {
        let runtime = self.cx.runtime();
        let key = key(&self.id);
        let (mut has_changed, mut had_addresses) = (false, true);
        let stored = self.manager.backend(&self.cx).update(&key, |slot: &mut Option<Record>| {
            let now = runtime.millis();
            let is_missing = slot.is_none();
            had_addresses &= slot.as_ref().is_none_or(|record| record.runner.is_some());
            let record = slot.get_or_insert_with(|| self.record.clone());
            let before = record.clone();
            if record.ending.is_none() {
                record.server = Some(self.manager.server_name.clone());
                record.runner = self.manager.backend(&self.cx).address().map(String::from);
                record.scopes = self.cx.exchange.scopes_used();
                change(record);
            }
            // An earlier attempt may have been written, though the store did not say so.
            has_changed |= *record != before;
            let is_due =
                record.ending.is_none() && record.lease < runtime.millis_in(LEASE - HEARTBEAT / 2);
            record.updated = if has_changed { now } else { record.updated };
            record.lease = runtime.millis_in(LEASE);
            Ok((has_changed || is_due || is_missing).then(|| record.time_to_live(now)))
        });
        if let Some(record) = stored.await? {
            self.record = record;
        }
        if has_changed {
            // A record that was written without addresses has lost those of its listeners.
            let audience = if had_addresses { self.record.audience() } else { vec![Audience::All] };
            self.manager
                .notifier
                .announce_to(&audience, Signal::Changed(Topic::Task(self.id.clone())));
        }
        Ok(())
    }
}
