//! Runs a task in the background, and keeps its record in step with it.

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
    backend::{Backend, Signal, Topic},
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

/// The rest of a call, up to its result as JSON.
type Work = BoxFuture<'static, Result<RawJson, RpcError>>;

/// Why a task's handler is stopped.
enum Interruption {
    Shutdown,
    /// A client has cancelled the task, or another replica has failed it.
    EndedElsewhere,
    OutOfTime,
}

impl TaskManager {
    /// Stores a task for `work`, and sets it going.
    pub async fn start(
        self: &Arc<Self>,
        work: Work,
        ask: Ask,
        cx: &Context,
    ) -> Result<Reply, RpcError> {
        let runtime = cx.runtime().clone();
        let id = cx
            .random_id()
            .map_err(|error| RpcError::internal(format!("No random numbers: {error}.")))?;
        let (held, place) = (cx.hold(cx.exchange.size)?, self.table.admit(id.clone(), cx)?);
        let (now, owner) = (runtime.millis(), cx.caller().key().map(String::from));
        let record = Record {
            owner,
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
        // Boxed, so that its room is given back long before the result expires.
        let running = Box::pin(runner.run(work, signals).instrument(tracing::Span::current()));
        let permit = ConcurrencyPermit::of(cx);
        cx.runtime().spawn(Box::pin(async move {
            let life = running.await;
            drop((held, permit));
            place.stop_running();
            let _either = unless(runtime.sleep(life), place.evicted.cancelled()).await;
            Box::pin(forget(&backend, &place.id)).await;
        }));
        Ok(info.into())
    }
}

/// Drops the record of a task that has ended. A store has no other way than to let it expire.
async fn forget(backend: &Backend, id: &str) {
    let expire = |slot: &mut Option<Record>| {
        *slot = slot.take().map(|_| Record::dropped());
        Ok(Some(Duration::from_millis(1)))
    };
    let _it_expires_anyway = backend.update(&key(id), expire).await;
}

impl Runner {
    /// Returns the time for which the record is kept after the task has ended.
    fn run(mut self, work: Work, signals: Subscription) -> impl Future<Output = Duration> {
        let (ask, cx) = (self.ask.clone(), self.cx.clone());
        // Counted before the first poll, so that a shutdown cannot miss it.
        let mut background = Some(cx.exchange.endpoint.background());
        async move {
            let (runtime, endpoint) = (cx.runtime(), &cx.exchange.endpoint);
            let time = endpoint.limits.task_time;
            let shutdown = async {
                endpoint.closing.raised().await;
                let asking_in_vain = async {
                    endpoint.no_more_answers().await;
                    ask.0.round.wait(|round| (!round.open.is_empty()).then_some(())).await;
                };
                // A little less than the grace, to leave time for storing the failure.
                let _either =
                    unless(runtime.sleep(endpoint.limits.grace / 10 * 9), asking_in_vain).await;
                // A task outlives a mere connection.
                if !endpoint.is_whole_server() {
                    background = None;
                    pending::<()>().await;
                }
                Interruption::Shutdown
            };
            let ended_elsewhere = self.follow(&signals).map(|()| Interruption::EndedElsewhere);
            let out_of_time = runtime.sleep(time).map(|()| Interruption::OutOfTime);
            let interruption = or(shutdown, or(ended_elsewhere, out_of_time));
            let outcome = match unless(catch_panic(work), interruption).await {
                Ok(Ok(outcome)) => Some(outcome),
                Ok(Err(panic)) => Some(Err(RpcError::from_panic(&panic))),
                Err(Interruption::Shutdown) => Some(Err(RpcError::internal(
                    "The server stopped before the task had ended. It may have done a part of its work.",
                ))),
                Err(Interruption::OutOfTime) => Some(Err(RpcError::internal(format!(
                    "The task took longer than the limit of {time:?} (`task_time`)."
                )))),
                Err(Interruption::EndedElsewhere) => None,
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
            self.record.life(runtime.millis())
        }
    }

    /// Stores the handler's news and hands it its answers, until somebody else ends the task.
    async fn follow(&mut self, signals: &Subscription) {
        let (Ask(run), runtime) = (self.ask.clone(), self.cx.runtime().clone());
        let mut pause = HEARTBEAT;
        while self.record.ending.is_none() {
            let news = run.round.wait(|round| std::mem::take(&mut round.has_news).then_some(()));
            let _any = unless(news, unless(signals.changes(), runtime.sleep(pause))).await;
            let stored = self.store(|record| {
                run.round.update(|round| {
                    round.deliver(&std::mem::take(&mut record.answers));
                    record.questions = round
                        .open
                        .values()
                        .map(|open| (open.key.clone(), open.request.clone()))
                        .collect();
                    record.message.clone_from(&round.status);
                })
            });
            pause = if stored.await.is_ok() { HEARTBEAT } else { RETRY_PAUSE };
            if self.record.ending.is_none() {
                runtime.sleep(WRITE_PAUSE).await;
            }
        }
    }

    /// Stores the outcome, and keeps trying for as long as it would be kept.
    async fn finish(&mut self, outcome: Result<RawJson, RpcError>) {
        let runtime = self.cx.runtime().clone();
        let expires = runtime.millis_in(self.cx.limits().task_time);
        // serde_json writes a key that it keeps for itself, and then does not read it.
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
        let (runtime, key, mut has_changed) = (self.cx.runtime(), key(&self.id), false);
        let stored = self.manager.backend(&self.cx).update(&key, |slot: &mut Option<Record>| {
            let (now, is_missing) = (runtime.millis(), slot.is_none());
            let record = slot.get_or_insert_with(|| self.record.clone());
            let before = record.clone();
            if record.ending.is_none() {
                record.server = Some(self.manager.server_name.clone());
                record.scopes = self.cx.exchange.scopes_used();
                change(record);
            }
            // An earlier attempt may have been written, though the store did not say so.
            has_changed |= *record != before;
            let is_due =
                record.ending.is_none() && record.lease < runtime.millis_in(LEASE - HEARTBEAT / 2);
            record.updated = if has_changed { now } else { record.updated };
            record.lease = runtime.millis_in(LEASE);
            Ok((has_changed || is_due || is_missing).then(|| record.life(now)))
        });
        if let Some(record) = stored.await? {
            self.record = record;
        }
        if has_changed {
            self.manager.notifier.announce(Signal::Changed(Topic::Task(self.id.clone())));
        }
        Ok(())
    }
}
