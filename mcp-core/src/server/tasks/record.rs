//! The stored form of a task. Times are in milliseconds since 1970.

use std::{
    collections::BTreeMap,
    time::{Duration, SystemTime},
};

use serde::{Deserialize, Serialize};

use crate::{
    exchange::Caller,
    protocol::{
        RpcError,
        model::{InputRequest, TaskInfo, TaskStatus},
    },
    util::RawJson,
};

/// A task counts as lost if its process has not renewed the lease for this long.
pub(super) const LEASE: Duration = Duration::from_secs(30);
const POLL_INTERVAL_MS: i64 = 1000;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Record {
    pub owner: Option<String>,
    /// The name of the server that runs it. Release 0.1 wrote neither this nor `scopes`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub server: Option<String>,
    /// The scopes that the call has needed so far. Every request about the task needs them too.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub scopes: Vec<String>,
    pub created: u64,
    pub updated: u64,
    pub expires: u64,
    /// The time until which the process that runs the task is assumed to be alive.
    pub lease: u64,
    /// The final status, once the task has ended.
    pub ending: Option<TaskStatus>,
    pub message: Option<String>,
    pub questions: BTreeMap<String, InputRequest>,
    /// Answers that the running process has not taken yet.
    pub answers: BTreeMap<String, RawJson>,
    pub result: Option<RawJson>,
    pub error: Option<RpcError>,
}

impl Record {
    /// Returns the tombstone that replaces a deleted record until it expires. It matches no server.
    pub fn tombstone() -> Self {
        Self { server: Some(String::new()), ending: Some(TaskStatus::Cancelled), ..Self::default() }
    }

    pub fn belongs_to(&self, server: &str, caller: &Caller) -> bool {
        self.owner.as_deref() == caller.key()
            && self.server.as_ref().is_none_or(|own| own == server)
    }

    pub fn end(&mut self, status: TaskStatus, message: Option<String>) {
        self.ending = Some(status);
        self.message = message;
        self.questions.clear();
        self.answers.clear();
    }

    pub fn fail(&mut self, error: RpcError) {
        self.end(TaskStatus::Failed, Some(error.message.clone()));
        self.error = Some(error);
    }

    pub fn time_to_live(&self, now: u64) -> Duration {
        Duration::from_millis(self.expires.saturating_sub(now).max(1))
    }

    pub fn into_info(self, id: &str) -> TaskInfo {
        let is_asking = !self.questions.is_empty();
        let unfinished = if is_asking { TaskStatus::InputRequired } else { TaskStatus::Working };
        let status = self.ending.unwrap_or(unfinished);
        let time = |millis| {
            humantime::format_rfc3339_millis(SystemTime::UNIX_EPOCH + Duration::from_millis(millis))
                .to_string()
        };
        let ttl = i64::try_from(self.expires.saturating_sub(self.created)).ok();
        TaskInfo {
            status_message: self.message,
            poll_interval_ms: Some(POLL_INTERVAL_MS),
            input_requests: is_asking.then_some(self.questions),
            result: self.result,
            error: self.error,
            ..TaskInfo::new(id, status, time(self.created), time(self.updated), ttl)
        }
    }
}
