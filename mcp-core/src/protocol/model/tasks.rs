//! The tasks extension, for work that outlasts a request.

use std::collections::BTreeMap;

use super::InputRequest;
use crate::{protocol::RpcError, util::RawJson};

/// The path of the capability with which a client or server declares the tasks extension.
pub const TASKS_CAPABILITY: &[&str] = &["extensions", "io.modelcontextprotocol/tasks"];

messages! {
    /// A task, as `tools/call`, `tasks/get` and `notifications/tasks` report it.
    TaskInfo + meta {
        /// The id that requests use.
        task_id: String,
        /// The task's status.
        status: TaskStatus,
        /// When the task was created, in ISO 8601.
        created_at: String,
        /// When the task last changed, in ISO 8601.
        last_updated_at: String,
        /// How long the task is kept after its creation, in milliseconds. `None` means forever.
        ttl_ms: Option<i64>,
    } {
        /// What the task is doing, or why it failed.
        status_message / with_status_message: String,
        /// How long a client should wait between polls, in milliseconds.
        poll_interval_ms / with_poll_interval_ms: i64,
        /// The input requests that the task is waiting on, by key.
        input_requests / with_input_requests: BTreeMap<String, InputRequest>,
        /// The result of the call, once it is completed.
        result / with_result: RawJson,
        /// The error of the call, once it has failed.
        error / with_error: RpcError,
    }

    /// The parameters of `tasks/get`, `tasks/update` and `tasks/cancel`.
    TaskParams + meta {
        /// The task's id.
        task_id: String,
    } {
        /// For `tasks/update`, the responses to the task's input requests, by key.
        input_responses / with_input_responses: BTreeMap<String, RawJson>,
    }
}

string_enums! {
    /// The status of a task.
    TaskStatus {
        /// The task is running.
        Working,
        /// The task is waiting for responses to its input requests.
        InputRequired,
        /// The task has a result, which may be one with `isError`.
        Completed,
        /// The task ended with a JSON-RPC error.
        Failed,
        /// The task was cancelled.
        Cancelled,
    }
}

impl TaskStatus {
    /// Returns true if the task will not change again.
    pub fn is_final(self) -> bool {
        !matches!(self, Self::Working | Self::InputRequired)
    }
}
