//! The state that all calls of one connection, or of one HTTP server, share.

use std::sync::Arc;

use super::{Quota, admission::Orphans};
use crate::util::{Limits, Runtime, Watched};

/// Whether an [`Endpoint`] is one connection or a whole server.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum EndpointKind {
    /// One connection to the process's own user, who has every scope and may read any error.
    LocalConnection,
    RemoteConnection,
    /// A whole server with any number of clients. Its tasks end with it.
    Server,
    /// A whole server that shares a backend with others.
    Replica,
}

/// Limits, load and shutdown of one connection or one whole server. `mcp_transport`'s HTTP
/// `Endpoint` has one of these, inside its engine.
pub(crate) struct Endpoint {
    pub runtime: Arc<dyn Runtime>,
    pub limits: Limits,
    kind: EndpointKind,
    /// The usage of the limits that several endpoints can share.
    pub budget: Arc<Budget>,
    /// Raised when no more input will be read.
    pub closing: Watched<bool>,
    pub(super) calls: Arc<Quota>,
    pub(super) orphans: Orphans,
    load: Watched<Load>,
}

#[derive(Debug, Default)]
struct Load {
    calls: usize,
    tasks: usize,
    refuses_calls: bool,
}

/// A running task, which a shutdown waits for and the limit on calls does not count.
pub(crate) struct RunningTask(Arc<Endpoint>);

impl Drop for RunningTask {
    fn drop(&mut self) {
        self.0.load.update(|load| load.tasks -= 1);
    }
}

impl Endpoint {
    pub fn new(
        kind: EndpointKind,
        runtime: Arc<dyn Runtime>,
        limits: Limits,
        budget: Arc<Budget>,
    ) -> Self {
        Self {
            runtime,
            limits,
            kind,
            budget,
            closing: Watched::default(),
            calls: Quota::new("calls", "calls at once"),
            orphans: Orphans::default(),
            load: Watched::default(),
        }
    }

    pub fn is_local(&self) -> bool {
        self.kind == EndpointKind::LocalConnection
    }

    pub fn is_whole_server(&self) -> bool {
        matches!(self.kind, EndpointKind::Server | EndpointKind::Replica)
    }

    /// Returns the limit on concurrent calls, over all sessions.
    pub fn max_calls(&self) -> usize {
        let Limits { calls, connections, .. } = self.limits;
        // A handshake client's call outlives its connection, so connections do not bound calls.
        if self.is_whole_server() { connections.max(calls) } else { calls }
    }

    /// Waits until no call or task is running, including cancelled ones that run to their end.
    pub async fn idle(&self) {
        self.load.wait(|load| (load.calls + load.tasks == 0).then_some(())).await;
    }

    /// Waits until no response to an input request can arrive any more.
    pub async fn no_more_answers(&self) {
        // Other replicas can still forward responses while this one shuts down.
        if self.kind == EndpointKind::Replica {
            return std::future::pending().await;
        }
        self.closing.raised().await;
    }

    /// Refuses all further calls, which the shutdown would interrupt.
    pub fn refuse_calls(&self) {
        self.load.with(|load| load.refuses_calls = true);
    }

    /// Counts more work for a call that has already started, even if new calls are refused.
    pub fn start_work(&self) {
        self.load.with(|load| load.calls += 1);
    }

    /// Counts a new call and returns true, unless new calls are refused.
    pub fn try_start_work(&self) -> bool {
        self.load.with(|load| {
            load.calls += usize::from(!load.refuses_calls);
            !load.refuses_calls
        })
    }

    pub fn end_work(&self) {
        self.load.update(|load| load.calls -= 1);
    }

    pub(crate) fn start_task(self: &Arc<Self>) -> RunningTask {
        self.load.with(|load| load.tasks += 1);
        RunningTask(self.clone())
    }
}

/// The usage of the limits that apply across all connections.
#[derive(Debug)]
pub struct Budget {
    pub(crate) requests: Arc<Quota>,
    pub(crate) replies: Arc<Quota>,
    pub(crate) sessions: Arc<Quota>,
    /// The calls of plain `fn` handlers by callers that have a key.
    pub(crate) threads: Arc<Quota>,
    /// The calls of plain `fn` handlers that were cancelled, but have not returned.
    pub(crate) blocked_threads: Watched<usize>,
}

impl Default for Budget {
    fn default() -> Self {
        Self {
            requests: Quota::new("held_bytes", "request bytes at once"),
            replies: Quota::new("reply_bytes", "bytes of unread replies"),
            sessions: Quota::new("session_bytes", "bytes for subscriptions and handshakes"),
            threads: Quota::new("blocked_threads", "calls on threads of their own"),
            blocked_threads: Watched::default(),
        }
    }
}
