//! A call that goes on in the server.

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

/// No look follows another sooner, whatever the server says or sends.
const LEAST_PAUSE: Duration = Duration::from_millis(50);
/// Where the server names no interval, the pauses double up to this.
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
    /// The id with which [`Client::task`] finds it again. `None` if the call never was a task.
    pub fn id(&self) -> Option<&str> {
        if let Started::Task(id) = &self.started { Some(id) } else { None }
    }

    /// How it stands now. `None` if the call never was a task.
    ///
    /// # Errors
    ///
    /// If the request fails, as when the server no longer has the task. A task that has failed is
    /// no error here.
    pub async fn status(&self) -> Result<Option<TaskInfo>> {
        let Some(id) = self.id() else { return Ok(None) };
        read_result(&self.send(Method::GetTask, TaskParams::new(id)).await?).map(Some)
    }

    /// Asks the server to stop it.
    ///
    /// # Errors
    ///
    /// If the request fails, as when the server no longer has the task.
    pub async fn cancel(&self) -> Result<()> {
        let Some(id) = self.id() else { return Ok(()) };
        self.send(Method::CancelTask, TaskParams::new(id)).await.map(drop)
    }

    /// Polls it until it ends, and has the client's callbacks answer its questions. It keeps to the
    /// server's `pollIntervalMs`, and looks sooner only when the server sends a notice of the task.
    ///
    /// # Errors
    ///
    /// [`ClientError::Tool`] if the tool fails, [`ClientError::Protocol`] if the task does, and
    /// [`ClientError::Cancelled`] if it is cancelled. Also if polling it, or answering its
    /// questions, fails for good.
    pub async fn wait(&self) -> Result<T> {
        let id = match &self.started {
            Started::Ended(result) => return (self.read)(result),
            Started::Task(id) => id,
        };
        let (client, mut pause) = (self.client.core(), Duration::ZERO);
        let (topics, mut watch) = ([Topic::Task(id.clone())], None);
        let notices = client.watches.hub.subscribe(topics.clone(), &Caller::anonymous(), None);
        let (mut answered, mut last_message, mut steps) = (HashSet::new(), None, 0.0);
        loop {
            let task: TaskInfo =
                read_result(&self.insist(Method::GetTask, TaskParams::new(id), pause).await?)?;
            match (task.status, task.result, task.error) {
                (TaskStatus::Completed, Some(result), _) => return (self.read)(&result),
                (TaskStatus::Cancelled, ..) => return Err(ClientError::Cancelled),
                (status, _, error) if status.is_final() => {
                    let unexplained = || {
                        RpcError::internal(
                            task.status_message
                                .unwrap_or_else(|| "The task ended without a result.".to_owned()),
                        )
                    };
                    return Err(ClientError::Protocol(error.unwrap_or_else(unexplained)));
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
            let mut questions = task.input_requests.unwrap_or_default();
            questions.retain(|key, _| answered.insert(key.clone()));
            if !questions.is_empty() {
                let answers =
                    Callbacks(&client.settings).answer_all(questions, &self.options).await?;
                self.insist(
                    Method::UpdateTask,
                    TaskParams::new(id).with_input_responses(answers),
                    pause,
                )
                .await?;
                pause = Duration::ZERO;
            }
            pause = match task.poll_interval_ms {
                Some(millis) => Duration::from_millis(millis.max(0).unsigned_abs()),
                None => pause.saturating_mul(2).min(DEFAULT_PAUSE),
            }
            .max(LEAST_PAUSE);
            watch.get_or_insert_with(|| Subscriber(client).watch(&topics));
            client.runtime.sleep(LEAST_PAUSE).await;
            let news = unless(notices.changes(), client.connector.closed());
            let _either = unless(news, client.runtime.sleep(pause - LEAST_PAUSE)).await;
        }
    }

    /// Waits out a rate limit, which is no reason to give the task up.
    async fn insist(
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
        self.client
            .core()
            .send(&Request::new(0, method, Params::of(&params)), &Options::default())
            .await
    }

    /// Waits for what is left of the call's time. If the wait ends before the task, so does that.
    pub(super) async fn wait_or_cancel(self) -> Result<T> {
        let left = self.options.deadline.map(|deadline| self.client.core().clock.until(deadline));
        let mut guard = CancelOnDrop(self.id().map(|id| (self.client.clone(), id.to_owned())));
        let outcome = in_time(&self.client, left, self.wait()).await;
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
