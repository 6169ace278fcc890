//! The stored formats of the signals that replicas exchange, and of a session's record.

use serde::{Deserialize, Serialize};

use crate::{
    protocol::{List, RequestId, RpcError, model::LogLevel},
    util::{RawJson, uri::UriSet},
};

/// The subject of a change notification.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Topic {
    /// The list of tools.
    Tools,
    /// The list of resources or of their templates.
    Resources,
    /// The list of prompts.
    Prompts,
    /// The resource with this URI.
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

/// A message from one replica to the others.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Signal {
    /// The topic changed for every caller.
    Changed(Topic),
    /// The topic changed only for the caller with this key.
    ChangedFor(Topic, Option<String>),
    /// Something happened to a handshake session.
    Session(SessionName, SessionEvent),
    /// A client has fetched the outcome of the task with this id, so its record may be dropped.
    Fetched(String),
    /// Signals may have been lost, so anything may have changed.
    Refresh,
}

/// The replicas that a signal is for.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Audience<'a> {
    All,
    /// The replica with this address.
    One(&'a str),
}

/// Release 0.1 has no addresses, so a replica whose address is not known is reached through all.
impl<'a> From<Option<&'a str>> for Audience<'a> {
    fn from(address: Option<&'a str>) -> Self {
        address.map_or(Self::All, Self::One)
    }
}

/// Receives the signals of other replicas.
pub(crate) trait Inbox: Send + Sync {
    /// Handles one signal. It must not block.
    fn receive(&self, signal: &Signal);
}

/// Identifies a session by its caller's key and the random part of its id.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct SessionName {
    /// `None` for the anonymous caller.
    pub caller: Option<String>,
    /// The random part, as 32 hex digits.
    pub random: String,
}

/// What has happened to a session at another replica.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum SessionEvent {
    /// The session's settings have changed to these, which may mark it as deleted.
    Changed(Settings),
    /// The client has opened its stream at that replica, so any earlier stream must end.
    StreamOpened,
    /// The client has cancelled this request.
    Cancelled(RequestId),
    /// The client has responded to the input request with this id.
    Answered(RequestId, Result<RawJson, RpcError>),
    /// Like `Answered`, from the replica with this address, which alone needs the receipt.
    AnsweredAt(String, RequestId, Result<RawJson, RpcError>),
    /// The replica that sent this input request has received the response.
    Taken(RequestId),
}

/// A session's settings, as replicas store and send them. Times are in milliseconds since 1970.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Settings {
    /// Increases with each change. It is 0 for settings that have never been stored.
    pub version: u64,
    /// When the record was last written.
    pub renewed: u64,
    /// Whether the client has ended the session.
    pub is_deleted: bool,
    pub log_level: Option<LogLevel>,
    pub subscriptions: UriSet,
}
