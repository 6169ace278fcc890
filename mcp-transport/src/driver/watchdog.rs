//! Keeps a connection alive while an `async` handler blocks its thread.
//!
//! Such a handler can block the pump, or the one tokio worker that was waiting for I/O. The
//! watchdog thread checks every 10 ms while handlers run, and sleeps otherwise. If a handler is
//! running and the pump has made no progress, it restarts the pump on another worker.
//!
//! One thread watches all connections, so it never takes a connection's lock or owns a connection.

use std::{
    sync::{
        Arc, Condvar, Mutex, Once, Weak,
        atomic::{
            AtomicBool, AtomicUsize,
            Ordering::{Relaxed, SeqCst},
        },
    },
    thread,
    time::Duration,
};

use tokio::runtime::{Handle, RuntimeFlavor};

use crate::util::lock;

const CHECK_INTERVAL: Duration = Duration::from_millis(10);

pub(crate) trait RestartPump: Send + Sync + 'static {
    /// Aborts the pump's task, and spawns a new one.
    fn restart(self: Arc<Self>);
}

/// What the watchdog knows about one connection or HTTP server.
pub(crate) struct Monitor {
    /// `None` for an HTTP server. There a restart only wakes a worker, which then waits for I/O.
    pump: Option<Weak<dyn RestartPump>>,
    runtime: Handle,
    /// False on a current-thread runtime, where no other thread could take over.
    has_workers: bool,
    has_progressed: AtomicBool,
    handlers_running: AtomicUsize,
    is_registered: AtomicBool,
    /// Only one restart is queued at a time, or they would pile up while every worker is blocked.
    is_restart_queued: AtomicBool,
}

static MONITORS: Mutex<Vec<Arc<Monitor>>> = Mutex::new(Vec::new());
static REGISTERED: Condvar = Condvar::new();

impl Monitor {
    pub fn new(pump: Option<Weak<dyn RestartPump>>, runtime: Handle) -> Arc<Self> {
        Arc::new(Self {
            pump,
            has_workers: runtime.runtime_flavor() != RuntimeFlavor::CurrentThread,
            runtime,
            has_progressed: AtomicBool::new(false),
            handlers_running: AtomicUsize::new(0),
            is_registered: AtomicBool::new(false),
            is_restart_queued: AtomicBool::new(false),
        })
    }

    pub fn record_progress(&self) {
        self.has_progressed.store(true, Relaxed);
    }

    /// Marks a handler as running until the guard is dropped. Returns `None` without workers.
    pub fn enter_handler(self: &Arc<Self>) -> Option<HandlerGuard<'_>> {
        if !self.has_workers {
            return None;
        }
        self.handlers_running.fetch_add(1, SeqCst);
        if !self.is_registered.load(SeqCst) && !self.is_registered.swap(true, SeqCst) {
            register(self.clone());
        }
        Some(HandlerGuard(self))
    }

    /// Lets other workers run the task that this thread woke last. Tokio reserves that task for
    /// this thread (in the LIFO slot) until another task replaces it.
    pub fn share_woken_task(&self) {
        if self.has_workers {
            self.runtime.spawn(async {});
        }
    }

    fn has_handler_running(&self) -> bool {
        self.handlers_running.load(SeqCst) > 0
    }

    /// Restarts the pump if it is stuck. Returns true if the monitor should stay registered.
    fn check(self: &Arc<Self>) -> bool {
        if self.has_progressed.swap(false, SeqCst) {
            return true;
        }
        if self.has_handler_running() {
            self.restart_pump();
            return true;
        }
        self.is_registered.store(false, SeqCst);
        // A handler may have started just before that store, and so skipped registering.
        self.has_handler_running() && !self.is_registered.swap(true, SeqCst)
    }

    fn restart_pump(self: &Arc<Self>) {
        if !self.is_restart_queued.swap(true, SeqCst) {
            let monitor = self.clone();
            self.runtime.spawn(async move {
                monitor.is_restart_queued.store(false, SeqCst);
                if let Some(pump) = monitor.pump.as_ref().and_then(Weak::upgrade) {
                    pump.restart();
                }
            });
        }
    }
}

pub(crate) struct HandlerGuard<'a>(&'a Monitor);

impl Drop for HandlerGuard<'_> {
    fn drop(&mut self) {
        self.0.handlers_running.fetch_sub(1, SeqCst);
    }
}

/// Returns true if any worker thread is polling a handler.
pub(crate) fn is_handler_running() -> bool {
    lock(&MONITORS).iter().any(|monitor| monitor.has_handler_running())
}

fn register(monitor: Arc<Monitor>) {
    static START: Once = Once::new();
    lock(&MONITORS).push(monitor);
    REGISTERED.notify_one();
    START.call_once(|| {
        let thread = thread::Builder::new().name("mcp-watchdog".to_owned());
        if let Err(error) = thread.spawn(run_watchdog) {
            tracing::warn!(%error, "no watchdog: a handler that blocks will hold up other calls");
        }
    });
}

fn run_watchdog() {
    loop {
        // Sleeps until a monitor registers, and releases the lock at once.
        drop(REGISTERED.wait_while(lock(&MONITORS), |monitors| monitors.is_empty()));
        thread::sleep(CHECK_INTERVAL);
        lock(&MONITORS).retain(Monitor::check);
    }
}
