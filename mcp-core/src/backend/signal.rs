//! What replicas send each other on the bus, and the record of a session. These are stored formats.

use serde::{Deserialize, Serialize};

use crate::{
    protocol::{List, RequestId, RpcError, model::LogLevel},
    util::{RawJson, uri::UriSet},
};

/// What can change.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Topic {
    /// The list of tools.
    Tools,
    /// The list of resources or of their templates.
    Resources,
    /// The list of prompts.
    Prompts,
    /// The resource at this address.
    Resource(String),
    /// The task with this id.
    Task(String),
}

impl From<List> for Topic {
    fn from(list: List) -> Self {
        match list {
            List::Tools => Self::Tools,
            List::Resources => Self::Resources,
            List::Prompts => Self::Prompts,
        }
    }
}

/// What one process tells the others.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Signal {
    /// Something changed for everybody.
    Changed(Topic),
    /// Something changed for the caller with this key.
    ChangedFor(Topic, Option<String>),
    /// Something happened to a handshake session.
    Session(SessionName, SessionEvent),
    /// A client has read how the task with this id ended, so its record can make room.
    Fetched(String),
    /// Signals may have been lost.
    Refresh,
}

/// Takes the signals of other processes.
pub(crate) trait Inbox: Send + Sync {
    /// Takes one, without waiting.
    fn receive(&self, signal: &Signal);
}

/// Names a session: its caller's key, and the random part of its id in hex.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct SessionName {
    /// `None` for the anonymous caller.
    pub caller: Option<String>,
    /// 32 digits.
    pub random: String,
}

/// What has happened to a session at another replica.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum SessionEvent {
    /// It has these settings now, which may say that it is deleted.
    Changed(Settings),
    /// The client has opened its stream there, so an earlier one ends.
    StreamOpened,
    /// The client has cancelled this request.
    Cancelled(RequestId),
    /// The client has answered this question.
    Answered(RequestId, Result<RawJson, RpcError>),
    /// The replica that asked this question has got the answer.
    Taken(RequestId),
}

/// A session's settings, as replicas store and send them. Times are in milliseconds since 1970.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Settings {
    /// It rises with each change, and is 0 for those that no store has had.
    pub version: u64,
    pub renewed: u64,
    /// Whether the client has ended the session.
    pub is_deleted: bool,
    pub log_level: Option<LogLevel>,
    pub subscriptions: UriSet,
}
