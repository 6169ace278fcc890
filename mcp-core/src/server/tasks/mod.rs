//! The tasks extension: calls that continue in the background while the client polls for a result.

mod manager;
mod record;
mod runner;
mod table;

pub(super) use self::manager::TaskManager;

use super::{Ask, elicitation::Phase};
use crate::{
    protocol::Result,
    service::{Context, FromContext, Needs},
};

/// Chooses the moment at which a call becomes a task.
///
/// A task continues after its request has been answered, and the client polls for its result, so it
/// can outlast a host's time-out. With `#[tool(task)]` a call is a task from its start. A tool that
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
/// Before `start`, an input request ends the round, and the handler runs again with the answer.
/// After it, the handler waits in place. For a client without the extension the call stays an
/// ordinary one, unless the tool has `task(required)`. Only the caller who started a task can see
/// it, and only with the scopes that the call has needed.
#[derive(Debug, Clone, Default)]
pub struct Task(pub(crate) Option<Ask>);

impl Task {
    /// Answers the request with a task, if the client has the extension.
    ///
    /// The handler is dropped here if a limit on tasks is reached, or the call was cancelled.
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
        Ok(cx.get().cloned().unwrap_or_else(|| {
            tracing::warn!("the call stays an ordinary one: its spec lacks `.needs::<Task>()`");
            Self::default()
        }))
    }

    fn needs(needs: &mut Needs) {
        needs.starts_task = true;
    }
}
