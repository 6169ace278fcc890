//! What a server says without being asked: progress, log messages and change notices.

use std::time::{Duration, SystemTime};

use mcp_core::prelude::*;
use tokio::time::sleep;

use crate::Everything;

const PAUSE: Duration = Duration::from_millis(50);

#[server(part = live)]
impl Everything {
    /// Reports its progress three times.
    #[tool]
    async fn test_tool_with_progress(&self, progress: &Progress) -> &'static str {
        progress.report(0, 100);
        for done in [50, 100] {
            sleep(PAUSE).await;
            progress.report(done, 100);
        }
        "Done."
    }

    /// Is silent for four seconds, in which a client can lose its connection and resume the stream.
    #[tool]
    async fn test_reconnection(&self) -> &'static str {
        sleep(Duration::from_secs(4)).await;
        "Done."
    }

    /// Sends three log messages.
    #[tool]
    async fn test_tool_with_logging(&self, log: &Log) -> &'static str {
        log.info("Tool execution started");
        for message in ["Tool processing data", "Tool execution completed"] {
            sleep(PAUSE).await;
            log.info(message);
        }
        "Done."
    }

    /// Sends one log message, if the client wants any.
    #[tool]
    async fn test_logging_tool(&self, log: &Log) -> &'static str {
        log.warning("This is only a test.");
        "Done."
    }

    /// Tells listeners to fetch the tools again.
    #[tool]
    async fn test_trigger_tool_change(&self, catalog: &Catalog) {
        catalog.list_changed(List::Tools);
    }

    /// Tells listeners to fetch the prompts again.
    #[tool]
    async fn test_trigger_prompt_change(&self, catalog: &Catalog) {
        catalog.list_changed(List::Prompts);
    }

    /// Tells the subscribers of `test://watched-resource` to read it again.
    #[tool]
    async fn test_trigger_resource_update(&self, catalog: &Catalog) {
        catalog.resource_updated("test://watched-resource");
    }

    /// The time of reading.
    #[resource("test://watched-resource", mime_type = "text/plain")]
    async fn watched_resource(&self) -> String {
        humantime::format_rfc3339_millis(SystemTime::now()).to_string()
    }
}
