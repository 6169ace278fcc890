//! What all calls of one connection, or of one HTTP server, share.

use std::{
    fmt,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use crate::{Context, Limits, Runtime, jsonrpc::RpcError, observe::at_limit, sync::Watched};

/// Limits, load and shutdown of one connection or HTTP server.
pub struct Endpoint {
    pub(crate) runtime: Arc<dyn Runtime>,
    /// The bounds.
    pub limits: Limits,
    /// Whether the peer is the process's own user, who may read any error.
    pub is_local: bool,
    /// The most calls at once, over all sessions.
    pub most_calls: usize,
    /// Request bytes, which several endpoints can share.
    pub budget: Arc<Budget>,
    /// Raised when no more input will be read.
    pub closing: Watched<bool>,
    /// Whether its end is the server's. Tasks outlive a mere connection.
    pub is_whole_server: bool,
    /// Whether answers can still come through other replicas once it is closing.
    pub has_replicas: bool,
    /// Reads a header of the HTTP request behind a context, if there is one.
    pub header: fn(&Context, &str) -> Option<String>,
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
    pub(crate) fn enter(&self) {
        self.load.with(|load| load.calls += 1);
    }

    /// Counts a new call, and gives the count, unless calls are refused.
    pub(crate) fn try_enter(&self) -> Option<usize> {
        self.load.with(|load| {
            (!load.refuses_calls).then(|| {
                load.calls += 1;
                load.calls
            })
        })
    }

    pub(crate) fn leave(&self) {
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

/// The request bytes that are held at once.
#[derive(Debug)]
pub struct Budget {
    limit: usize,
    used: AtomicUsize,
}

impl Budget {
    /// A budget of which nothing is used.
    pub fn new(limits: &Limits) -> Arc<Self> {
        Arc::new(Self { limit: limits.held_bytes, used: AtomicUsize::new(0) })
    }

    /// Starts to hold bytes, with none so far.
    pub fn hold(self: &Arc<Self>) -> Held {
        Held { budget: self.clone(), bytes: 0 }
    }
}

/// A part of a [`Budget`], given back on drop.
#[derive(Debug)]
pub struct Held {
    budget: Arc<Budget>,
    bytes: usize,
}

impl Held {
    /// Holds `bytes` more, or names the limit.
    pub fn grow(&mut self, bytes: usize) -> Result<(), RpcError> {
        let Budget { limit, used } = &*self.budget;
        let fits = |used: usize| used.checked_add(bytes).filter(|sum| sum <= limit);
        used.fetch_update(Relaxed, Relaxed, fits).map_err(|_| {
            at_limit("held_bytes");
            let message = format!("The server is at its limit of {limit} request bytes at once (`held_bytes`). Try again.");
            RpcError::new(RpcError::BUSY, message)
        })?;
        self.bytes += bytes;
        Ok(())
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        self.budget.used.fetch_sub(self.bytes, Relaxed);
    }
}
