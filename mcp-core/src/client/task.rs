//! Polls and cancels a call that the server runs as a task.

use std::{collections::HashSet, fmt, time::Duration};

use super::{
    Client, ClientError, Result,
    call::{Options, in_time, read_result},
    callbacks::Callbacks,
    connector::pause_for,
    rounds::Started,
    watch::Subscriber,
};
use crate::{
    backend::Topic,
    exchange::Caller,
    protocol::{
        Method, Params, Request, RpcError,
        model::{ProgressParams, TaskInfo, TaskParams, TaskStatus},
    },
    util::{RawJson, unless},
};

/// The shortest time between two polls, whatever the server asks for or sends.
const LEAST_PAUSE: Duration = Duration::from_millis(50);
/// Without a `pollIntervalMs`, the pauses between polls double up to this.
const DEFAULT_PAUSE: Duration = Duration::from_secs(1);

/// A call that has been [started](super::Call::start). Dropping this leaves it running.
#[must_use = "without this or its id, the task's result is lost"]
pub struct RemoteTask<T> {
    pub(super) client: Client,
    pub(super) started: Started,
    pub(super) options: Options,
    pub(super) read: fn(&RawJson) -> Result<T>,
}

impl<T> RemoteTask<T> {
    /// Returns the id to pass to [`Client::task`], or `None` if the call never was a task.
    pub fn id(&self) -> Option<&str> {
        if let Started::Task(id) = &self.started { Some(id) } else { None }
    }

    /// Fetches the task's current status. Returns `None` if the call never was a task.
    ///
    /// # Errors
    ///
    /// If the request fails, as when the server no longer has the task. A task that has failed is
    /// no error here.
    pub async fn status(&self) -> Result<Option<TaskInfo>> {
        let Some(id) = self.id() else { return Ok(None) };
        read_result(&self.send(Method::GetTask, TaskParams::new(id)).await?).map(Some)
    }

    /// Asks the server to cancel the task.
    ///
    /// # Errors
    ///
    /// If the request fails, as when the server no longer has the task.
    pub async fn cancel(&self) -> Result<()> {
        let Some(id) = self.id() else { return Ok(()) };
        self.send(Method::CancelTask, TaskParams::new(id)).await.map(drop)
    }

    /// Polls the task until it ends, and has the client's callbacks answer its input requests. It
    /// follows the server's `pollIntervalMs`, and polls sooner only after a notification about the
    /// task.
    ///
    /// # Errors
    ///
    /// [`ClientError::Tool`] if the tool fails, [`ClientError::Protocol`] if the task does, and
    /// [`ClientError::Cancelled`] if it is cancelled. Also if polling it, or answering its input
    /// requests, fails after any retries.
    pub async fn wait(&self) -> Result<T> {
        let id = match &self.started {
            Started::Ended(result) => return (self.read)(result),
            Started::Task(id) => id,
        };
        let client = self.client.core();
        let topics = [Topic::Task(id.clone())];
        let updates = client.watches.hub.subscribe(topics.clone(), &Caller::anonymous(), None);
        let mut watch = None;
        let mut pause = Duration::ZERO;
        let mut answered = HashSet::new();
        let (mut last_message, mut steps) = (None, 0.0);
        loop {
            let result = self.send_or_wait(Method::GetTask, TaskParams::new(id), pause).await?;
            let task: TaskInfo = read_result(&result)?;
            drop(result);
            match (task.status, task.result, task.error) {
                (TaskStatus::Completed, Some(result), _) => return (self.read)(&result),
                (TaskStatus::Cancelled, ..) => return Err(ClientError::Cancelled),
                (status, _, error) if status.is_final() => {
                    let message = task.status_message.as_deref();
                    let message = message.unwrap_or("The task ended without a result.");
                    return Err(error.unwrap_or_else(|| RpcError::internal(message)).into());
                }
                _ => {}
            }
            if task.status_message.is_some() && task.status_message != last_message {
                (steps, last_message) = (steps + 1.0, task.status_message);
                self.options.report(&ProgressParams {
                    message: last_message.clone(),
                    ..ProgressParams::new(id.as_str(), steps)
                });
            }
            let mut inputs = task.input_requests.unwrap_or_default();
            inputs.retain(|key, _| answered.insert(key.clone()));
            if !inputs.is_empty() {
                let answers = Callbacks(&client.settings).answer_all(inputs, &self.options).await?;
                let params = TaskParams::new(id).with_input_responses(answers);
                self.send_or_wait(Method::UpdateTask, params, pause).await?;
                pause = Duration::ZERO;
            }
            pause = match task.poll_interval_ms {
                Some(millis) => Duration::from_millis(millis.max(0).unsigned_abs()),
                None => pause.saturating_mul(2).min(DEFAULT_PAUSE),
            }
            .max(LEAST_PAUSE);
            watch.get_or_insert_with(|| Subscriber(client).watch(&topics));
            client.runtime.sleep(LEAST_PAUSE).await;
            let woken = unless(updates.changes(), client.connector.closed());
            let _either = unless(woken, client.runtime.sleep(pause - LEAST_PAUSE)).await;
        }
    }

    /// Sends a request, and retries it while it is rate limited: that is no reason to lose the
    /// task.
    async fn send_or_wait(
        &self,
        method: Method,
        params: TaskParams,
        interval: Duration,
    ) -> Result<RawJson> {
        let (client, mut pauses) = (self.client.core(), None);
        loop {
            match self.send(method, params.clone()).await {
                Err(error) if error.is_rate_limit() => {
                    let pause = pauses.get_or_insert_with(|| client.backoff()).next();
                    let pause = pause_for(pause.max(Some(interval)), error.retry_after());
                    let pause = client.runtime.sleep(pause);
                    let _either = unless(pause, client.connector.closed()).await;
                }
                outcome => return outcome,
            }
        }
    }

    async fn send(&self, method: Method, params: TaskParams) -> Result<RawJson> {
        let request = Request::new(0, method, Params::of(&params));
        self.client.core().send(&request, &Options::default()).await
    }

    /// Waits for the rest of the call's time. Cancels the task if the wait ends before it does.
    pub(super) async fn wait_or_cancel(self) -> Result<T> {
        let id = match &self.started {
            Started::Ended(result) => return (self.read)(result),
            Started::Task(id) => id,
        };
        let left = self.options.deadline.map(|deadline| self.client.core().clock.until(deadline));
        let mut guard = CancelOnDrop(Some((self.client.clone(), id.clone())));
        // Boxed, so that the usual call does not carry the state of polling.
        let outcome = Box::pin(in_time(&self.client, left, self.wait())).await;
        match (&outcome, self.options.timeout) {
            (Err(ClientError::Timeout { .. }), Some(time)) => {
                return Err(ClientError::timeout(time));
            }
            (Ok(_) | Err(ClientError::Tool(_) | ClientError::Cancelled), _) => guard.0 = None,
            _ => {}
        }
        outcome
    }
}

struct CancelOnDrop(Option<(Client, String)>);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        let Some((client, id)) = self.0.take() else { return };
        client.core().clone().cancellations.spawn(async move {
            if let Err(error) = client.task(id).cancel().await {
                tracing::debug!(%error, "cannot cancel a task");
            }
        });
    }
}

impl<T> fmt::Debug for RemoteTask<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RemoteTask").finish_non_exhaustive()
    }
}
