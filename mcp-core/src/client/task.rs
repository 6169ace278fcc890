//! A call that goes on in the server.

use std::{collections::HashSet, fmt, time::Duration};

use super::{
    Client, ClientError, Result,
    call::{Options, in_time, read_result},
    rounds::Started,
};
use crate::{
    RawJson,
    jsonrpc::{Params, Request, RpcError},
    model::{ProgressParams, TaskInfo, TaskParams, TaskStatus},
};

/// The first look comes soon, and the pauses then double up to what the server asks for.
const FIRST_PAUSE: Duration = Duration::from_millis(50);
const DEFAULT_PAUSE: Duration = Duration::from_secs(1);

/// A call that has been [started](super::Call::start). Dropping this leaves it running.
pub struct RemoteTask<T> {
    pub(super) client: Client,
    pub(super) started: Started,
    pub(super) began: u64,
    pub(super) options: Options,
    pub(super) read: fn(&RawJson) -> Result<T>,
}

impl<T> RemoteTask<T> {
    /// The id with which [`Client::task`] finds it again. `None` if the call never was a task.
    pub fn id(&self) -> Option<&str> {
        if let Started::Task(id) = &self.started { Some(id) } else { None }
    }

    /// How it stands now. `None` if the call never was a task.
    pub async fn status(&self) -> Result<Option<TaskInfo>> {
        let Some(id) = self.id() else { return Ok(None) };
        read_result(&self.send("tasks/get", TaskParams::new(id)).await?).map(Some)
    }

    /// Asks the server to stop it.
    pub async fn cancel(&self) -> Result<()> {
        let Some(id) = self.id() else { return Ok(()) };
        self.send("tasks/cancel", TaskParams::new(id)).await.map(drop)
    }

    /// Polls it until it ends, and has the client's callbacks answer its questions.
    pub async fn wait(&self) -> Result<T> {
        let id = match &self.started {
            Started::Ended(result) => return (self.read)(result),
            Started::Task(id) => id,
        };
        let (client, mut pause) = (self.client.inner(), FIRST_PAUSE);
        let (mut answered, mut last_message, mut steps) = (HashSet::new(), None, 0.0);
        loop {
            let task: TaskInfo = read_result(&self.send("tasks/get", TaskParams::new(id)).await?)?;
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
                let answers = client.answer_all(questions, &self.options).await?;
                self.send("tasks/update", TaskParams::new(id).input_responses(answers)).await?;
                pause = FIRST_PAUSE;
            }
            client.runtime.sleep(pause).await;
            let asked_for = task.poll_interval_ms.map_or(DEFAULT_PAUSE, |millis| {
                Duration::from_millis(millis.max(0).unsigned_abs())
            });
            pause = pause.saturating_mul(2).min(asked_for).max(FIRST_PAUSE);
        }
    }

    async fn send(&self, method: &'static str, params: TaskParams) -> Result<RawJson> {
        self.client
            .inner()
            .send(&Request::new(0, method, Params::of(&params)), &Options::default())
            .await
    }

    /// Waits for what is left of the call's time. If the wait ends before the task, so does that.
    pub(super) async fn wait_or_cancel(self) -> Result<T> {
        let spent =
            Duration::from_millis(self.client.inner().runtime.millis().saturating_sub(self.began));
        let mut guard = CancelOnDrop(self.id().map(|id| (self.client.clone(), id.to_owned())));
        let outcome = in_time(
            &self.client,
            self.options.timeout.map(|time| time.saturating_sub(spent)),
            self.wait(),
        )
        .await;
        match (&outcome, self.options.timeout) {
            (Err(ClientError::Timeout(_)), Some(time)) => return Err(ClientError::Timeout(time)),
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
        client.inner().clone().spawn_cancellation(async move {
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
