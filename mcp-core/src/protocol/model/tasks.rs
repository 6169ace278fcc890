//! The tasks extension, for work that outlasts a request.

use std::collections::BTreeMap;

use super::InputRequest;
use crate::{protocol::RpcError, util::RawJson};

/// Where both sides declare the tasks extension in their capabilities.
pub const TASKS_CAPABILITY: &[&str] = &["extensions", "io.modelcontextprotocol/tasks"];

messages! {
    /// A task, as `tools/call`, `tasks/get` and `notifications/tasks` report it.
    TaskInfo + meta {
        /// The name that requests use.
        task_id: String,
        /// How far it is.
        status: TaskStatus,
        /// When it began, in ISO 8601.
        created_at: String,
        /// When it last changed, in ISO 8601.
        last_updated_at: String,
        /// For how many milliseconds from its beginning it is kept. `None` means for ever.
        ttl_ms: Option<i64>,
    } {
        /// What it is doing, or why it failed.
        status_message / with_status_message: String,
        /// How many milliseconds a client should leave between two looks.
        poll_interval_ms / with_poll_interval_ms: i64,
        /// The questions that it waits on, by key.
        input_requests / with_input_requests: BTreeMap<String, InputRequest>,
        /// The result of the call, once it is completed.
        result / with_result: RawJson,
        /// The error of the call, once it has failed.
        error / with_error: RpcError,
    }

    /// The parameters of `tasks/get`, `tasks/update` and `tasks/cancel`.
    TaskParams + meta {
        /// Which task.
        task_id: String,
    } {
        /// For `tasks/update`: answers to its questions, by key.
        input_responses / with_input_responses: BTreeMap<String, RawJson>,
    }
}

choices! {
    /// How far a task is.
    TaskStatus {
        /// It is running.
        Working,
        /// It waits for answers.
        InputRequired,
        /// It has a result, which may be one with `isError`.
        Completed,
        /// It has a JSON-RPC error.
        Failed,
        /// It was cancelled.
        Cancelled,
    }
}

impl TaskStatus {
    /// Whether the task will not change again.
    pub fn is_final(self) -> bool {
        !matches!(self, Self::Working | Self::InputRequired)
    }
}
