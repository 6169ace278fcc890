//! Calls that go on after their request has been answered.

use std::time::Duration;

use mcp_core::prelude::*;
use tokio::{time::sleep, try_join};

use crate::{Everything, questions::greet_user};

#[server(part = tasks)]
impl Everything {
    /// Takes its time.
    #[tool(task)]
    async fn slow_compute(
        &self,
        progress: &Progress,
        #[arg(max = 600)] seconds: u16,
        #[arg(default = "the job")] label: String,
    ) -> String {
        for second in 0..seconds {
            progress.report(second, seconds);
            sleep(Duration::from_secs(1)).await;
        }
        format!("Finished {label} after {seconds} s.")
    }

    /// Fails after a second. The task completes, with an error for the model as its result.
    #[tool(task(required))]
    async fn failing_job(&self) -> Result<()> {
        sleep(Duration::from_secs(1)).await;
        Err(Error::new("The job has failed, as it always does."))
    }

    /// Panics. The task fails, and the server goes on.
    #[tool(task)]
    async fn protocol_error_job(&self) {
        panic!("this job always panics");
    }

    /// Waits for a confirmation, and then only pretends to delete a file.
    #[tool(task)]
    async fn confirm_delete(&self, ask: &Ask, filename: String) -> Result<String> {
        let is_confirmed = ask.confirm(format!("Delete {filename}?")).await?;
        Ok(format!("{filename} would be {}.", if is_confirmed { "deleted" } else { "kept" }))
    }

    /// Waits for two answers at once.
    #[tool(task)]
    async fn multi_input(&self, ask: &Ask) -> Result<String> {
        let (greeting, is_loud) = try_join!(greet_user(ask), ask.confirm("Say it loudly?"))?;
        Ok(if is_loud { greeting.to_uppercase() } else { greeting })
    }

    /// Asks for a name first, and only then becomes a task.
    #[tool(task(required))]
    async fn test_tool_with_task(&self, ask: &Ask, task: &Task) -> Result<String> {
        let greeting = greet_user(ask).await?;
        task.start().await;
        Ok(greeting)
    }
}
