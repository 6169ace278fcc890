//! The stored form of a task. Times are in milliseconds since 1970.

use std::{
    collections::BTreeMap,
    time::{Duration, SystemTime},
};

use serde::{Deserialize, Serialize};

use crate::{
    backend::Audience,
    exchange::Caller,
    protocol::{
        RpcError,
        model::{InputRequest, TaskInfo, TaskStatus},
    },
    util::RawJson,
};

/// A task counts as lost if its process has not renewed the lease for this long.
pub(super) const LEASE: Duration = Duration::from_secs(30);
/// With this many listening replicas, a change goes to all.
const MAX_LISTENERS: usize = 16;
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
    /// The address of the replica that runs it. Release 0.1 has none, and drops this and `listeners`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub runner: Option<String>,
    /// The addresses of the replicas at which a client has listened for its changes.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub listeners: Vec<String>,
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

    /// Returns true if the replica at `address` would not have been told of changes before.
    pub fn add_listener(&mut self, address: &str) -> bool {
        let is_told = |to: &Audience| !matches!(to, Audience::One(other) if *other != address);
        let is_new = !self.audience().iter().any(is_told);
        self.listeners.extend(is_new.then(|| address.to_owned()));
        is_new
    }

    /// Returns the replicas that need to hear of a change.
    pub fn audience(&self) -> Vec<Audience<'_>> {
        if self.runner.is_none() || self.listeners.len() >= MAX_LISTENERS {
            return vec![Audience::All];
        }
        self.runner.iter().chain(&self.listeners).map(|address| Audience::One(address)).collect()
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
