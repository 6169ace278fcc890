//! What all calls of one connection, or of one HTTP server, share.

use std::{fmt, sync::Arc};

use super::{Quota, admission::Orphans};
use crate::util::{Limits, Runtime, Watched};

/// What an [`Endpoint`] stands for.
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

/// Limits, load and shutdown of one connection or one whole server.
pub(crate) struct Endpoint {
    pub runtime: Arc<dyn Runtime>,
    pub limits: Limits,
    kind: EndpointKind,
    /// What several endpoints can share.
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
pub(crate) struct Background(Arc<Endpoint>);

impl Drop for Background {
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

    /// The most calls at once, over all sessions.
    pub fn most_calls(&self) -> usize {
        let Limits { calls, connections, .. } = self.limits;
        // A handshake call outlives its connection, so the connections alone do not bound them.
        if self.is_whole_server() { connections.max(calls) } else { calls }
    }

    /// Waits until no call or task is running, not even one that was cancelled but runs to its end.
    pub async fn idle(&self) {
        self.load.wait(|load| (load.calls + load.tasks == 0).then_some(())).await;
    }

    /// Waits until no client's answer can arrive any more.
    pub async fn no_more_answers(&self) {
        // Other replicas can still pass answers on.
        if self.kind == EndpointKind::Replica {
            return std::future::pending().await;
        }
        self.closing.raised().await;
    }

    /// Starts no call from now on, since it would be stopped halfway.
    pub fn refuse_calls(&self) {
        self.load.with(|load| load.refuses_calls = true);
    }

    /// Counts work that belongs to a call which has started.
    pub fn enter(&self) {
        self.load.with(|load| load.calls += 1);
    }

    /// Counts a new call unless calls are refused, and says whether it did.
    pub fn try_enter(&self) -> bool {
        self.load.with(|load| {
            load.calls += usize::from(!load.refuses_calls);
            !load.refuses_calls
        })
    }

    pub fn leave(&self) {
        self.load.update(|load| load.calls -= 1);
    }

    pub(crate) fn background(self: &Arc<Self>) -> Background {
        self.load.with(|load| load.tasks += 1);
        Background(self.clone())
    }
}

impl fmt::Debug for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Endpoint").field("limits", &self.limits).finish_non_exhaustive()
    }
}

/// How much is in use of the limits that hold over all connections.
#[derive(Debug)]
pub struct Budget {
    pub(crate) requests: Arc<Quota>,
    pub(crate) replies: Arc<Quota>,
    pub(crate) sessions: Arc<Quota>,
    /// The plain `fn` calls of known callers.
    pub(crate) threads: Arc<Quota>,
    /// The plain `fn` calls that were cancelled, and have not returned.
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
