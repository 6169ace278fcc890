//! What all calls of one connection, or of one HTTP server, share.

use std::{fmt, sync::Arc};

use super::{Quota, admission::Orphans};
use crate::{Context, Limits, Runtime, sync::Watched};

/// Limits, load and shutdown of one connection or HTTP server.
pub struct Endpoint {
    pub(crate) runtime: Arc<dyn Runtime>,
    /// The bounds.
    pub limits: Limits,
    /// Whether the peer is the process's own user, who may read any error.
    pub is_local: bool,
    /// The most calls at once, over all sessions.
    pub most_calls: usize,
    /// What several endpoints can share.
    pub budget: Arc<Budget>,
    /// Raised when no more input will be read.
    pub closing: Watched<bool>,
    /// Whether its end is the server's. Tasks outlive a mere connection.
    pub is_whole_server: bool,
    /// Whether answers can still come through other replicas once it is closing.
    pub has_replicas: bool,
    /// Reads a header of the HTTP request behind a context, if there is one.
    pub header: fn(&Context, &str) -> Option<String>,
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
    /// An endpoint for one connection to a local peer.
    pub fn new(runtime: Arc<dyn Runtime>, limits: Limits, budget: Arc<Budget>) -> Self {
        Self {
            runtime,
            limits,
            is_local: true,
            most_calls: limits.calls,
            budget,
            closing: Watched::default(),
            is_whole_server: false,
            has_replicas: false,
            header: |_, _| None,
            calls: Quota::new("calls", "calls at once"),
            orphans: Orphans::default(),
            load: Watched::default(),
        }
    }

    /// Waits until no call or task is running, not even one that was cancelled but runs to its end.
    pub async fn idle(&self) {
        self.load.wait(|load| (load.calls + load.tasks == 0).then_some(())).await;
    }

    /// Waits until no client's answer can arrive any more.
    pub(crate) async fn deaf(&self) {
        self.closing.wait(|is_closing| (*is_closing && !self.has_replicas).then_some(())).await;
    }

    /// Starts no call from now on, since it would be stopped halfway.
    pub fn refuse_calls(&self) {
        self.load.with(|load| load.refuses_calls = true);
    }

    /// Counts work that belongs to a call which has started.
    pub(super) fn enter(&self) {
        self.load.with(|load| load.calls += 1);
    }

    /// Counts a new call unless calls are refused, and says whether it did.
    pub(super) fn try_enter(&self) -> bool {
        self.load.with(|load| {
            load.calls += usize::from(!load.refuses_calls);
            !load.refuses_calls
        })
    }

    pub(super) fn leave(&self) {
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
    pub(super) requests: Arc<Quota>,
    pub(super) replies: Arc<Quota>,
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
