//! Keeps a connection alive while an `async` handler blocks its thread.
//!
//! Such a handler can hold up the pump, or the one tokio worker that was waiting for I/O. A
//! thread looks every 10 ms while handlers run, and sleeps otherwise. Where a handler is running
//! and the pump has not moved, it has another worker replace the pump.
//!
//! That thread serves every connection, so it takes no connection's lock and never owns one.

use std::{
    future::poll_fn,
    sync::{
        Arc, Condvar, Mutex, Once, PoisonError, Weak,
        atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
    },
    task::Poll,
    thread,
    time::Duration,
};

use tokio::runtime::{Handle, RuntimeFlavor};

use crate::util::lock;

const TICK: Duration = Duration::from_millis(10);

pub(super) trait Revive: Send + Sync + 'static {
    /// Replaces the pump.
    fn revive(self: Arc<Self>);
}

/// One connection's signs of life.
pub(crate) struct Pulse {
    patient: Weak<dyn Revive>,
    runtime: Handle,
    /// A runtime without worker threads has no other thread to go on with.
    has_workers: bool,
    moved: AtomicBool,
    handlers_running: AtomicUsize,
    listed: AtomicBool,
    /// One revival waits at a time, or they would pile up while every worker is blocked.
    reviving: AtomicBool,
}

static WATCHED: Mutex<Vec<Arc<Pulse>>> = Mutex::new(Vec::new());
static ADMITTED: Condvar = Condvar::new();

impl Pulse {
    pub(super) fn new(patient: Weak<impl Revive>, runtime: Handle) -> Arc<Self> {
        Arc::new(Self {
            patient,
            has_workers: runtime.runtime_flavor() != RuntimeFlavor::CurrentThread,
            runtime,
            moved: AtomicBool::new(false),
            handlers_running: AtomicUsize::new(0),
            listed: AtomicBool::new(false),
            reviving: AtomicBool::new(false),
        })
    }

    pub fn beat(&self) {
        self.moved.store(true, std::sync::atomic::Ordering::Relaxed);
    }

    /// Says that a handler runs until the guard is dropped. `None` where nothing could be done.
    pub fn watch(self: &Arc<Self>) -> Option<Running<'_>> {
        if !self.has_workers {
            return None;
        }
        self.handlers_running.fetch_add(1, SeqCst);
        if !self.listed.load(SeqCst) && !self.listed.swap(true, SeqCst) {
            admit(self.clone());
        }
        Some(Running(self))
    }

    /// Lets other workers run the task that this thread woke last. Tokio keeps that one for this
    /// thread alone, until another takes its place.
    pub fn share_woken_task(&self) {
        if self.has_workers {
            self.runtime.spawn(poll_fn(|_| Poll::Ready(())));
        }
    }

    fn has_handler_running(&self) -> bool {
        self.handlers_running.load(SeqCst) > 0
    }

    /// Whether it needs another look.
    fn examine(self: &Arc<Self>) -> bool {
        if self.moved.swap(false, SeqCst) {
            return true;
        }
        if self.has_handler_running() {
            self.revive_patient();
            return true;
        }
        self.listed.store(false, SeqCst);
        // A handler may have started just before that, and seen itself as listed.
        self.has_handler_running() && !self.listed.swap(true, SeqCst)
    }

    fn revive_patient(self: &Arc<Self>) {
        if !self.reviving.swap(true, SeqCst) {
            let pulse = self.clone();
            self.runtime.spawn(async move {
                pulse.reviving.store(false, SeqCst);
                if let Some(patient) = pulse.patient.upgrade() {
                    patient.revive();
                }
            });
        }
    }
}

/// An HTTP server has no pump. The worker that wakes to revive it goes on to wait for I/O, which
/// is all that it needs.
#[cfg(feature = "http")]
impl Pulse {
    pub fn without_pump() -> Arc<Self> {
        struct NoPump;

        impl Revive for NoPump {
            fn revive(self: Arc<Self>) {}
        }

        Self::new(Weak::<NoPump>::new(), Handle::current())
    }
}

pub(crate) struct Running<'a>(&'a Pulse);

impl Drop for Running<'_> {
    fn drop(&mut self) {
        self.0.handlers_running.fetch_sub(1, SeqCst);
    }
}

/// Whether a handler is on a worker's thread right now.
pub(crate) fn is_handler_running() -> bool {
    lock(&WATCHED).iter().any(|pulse| pulse.has_handler_running())
}

fn admit(pulse: Arc<Pulse>) {
    static START: Once = Once::new();
    lock(&WATCHED).push(pulse);
    ADMITTED.notify_one();
    START.call_once(|| {
        if let Err(error) =
            std::thread::Builder::new().name("mcp-watchdog".to_owned()).spawn(keep_watch)
        {
            tracing::warn!(%error, "no watchdog: a handler that blocks will hold up other calls");
        }
    });
}

fn keep_watch() {
    loop {
        drop(
            ADMITTED
                .wait_while(lock(&WATCHED), |watched| watched.is_empty())
                .unwrap_or_else(PoisonError::into_inner),
        );
        thread::sleep(TICK);
        lock(&WATCHED).retain(Pulse::examine);
    }
}
