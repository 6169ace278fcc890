//! A task as it is stored. Times are in milliseconds since 1970.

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

/// How long after its last sign of life a task counts as lost.
pub(super) const LEASE: Duration = Duration::from_secs(30);
const POLL_INTERVAL_MS: i64 = 1000;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Record {
    pub owner: Option<String>,
    /// The name of the server that runs it. Release 0.1 wrote neither this nor `scopes`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub server: Option<String>,
    /// What its call has needed so far, and so does every request about it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub scopes: Vec<String>,
    pub created: u64,
    pub updated: u64,
    pub expires: u64,
    /// Until when the process that runs it is taken to be alive.
    pub lease: u64,
    /// How it ended, if it has.
    pub ending: Option<TaskStatus>,
    pub message: Option<String>,
    pub questions: BTreeMap<String, InputRequest>,
    /// Answers that the running process has not taken yet.
    pub answers: BTreeMap<String, RawJson>,
    pub result: Option<RawJson>,
    pub error: Option<RpcError>,
}

impl Record {
    /// What takes the place of a record for the moment until it expires. It is no server's.
    pub fn dropped() -> Self {
        Self { server: Some(String::new()), ending: Some(TaskStatus::Cancelled), ..Self::default() }
    }

    pub fn belongs_to(&self, server: &str, caller: &Caller) -> bool {
        self.owner.as_deref() == caller.key()
            && self.server.as_ref().is_none_or(|own| own == server)
    }

    pub fn end(&mut self, status: TaskStatus, message: Option<String>) {
        (self.ending, self.message) = (Some(status), message);
        self.questions.clear();
        self.answers.clear();
    }

    pub fn fail(&mut self, error: RpcError) {
        self.end(TaskStatus::Failed, Some(error.message.clone()));
        self.error = Some(error);
    }

    pub fn life(&self, now: u64) -> Duration {
        Duration::from_millis(self.expires.saturating_sub(now).max(1))
    }

    pub fn into_info(self, id: &str) -> TaskInfo {
        let is_asking = !self.questions.is_empty();
        let status = self.ending.unwrap_or(if is_asking {
            TaskStatus::InputRequired
        } else {
            TaskStatus::Working
        });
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
