//! Keeps a connection alive while an `async` handler blocks its thread.
//!
//! Such a handler can hold up the pump, or the one tokio worker that was waiting for I/O. A
//! thread looks every 10 ms while handlers run, and sleeps otherwise. Where a handler is running
//! and the pump has not moved, it spawns a new pump, which also wakes another worker.

use std::{
    sync::{
        Arc, Condvar, Mutex, Once, PoisonError, Weak,
        atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
    },
    thread,
    time::Duration,
};

use mcp_core::wire::lock;
use tokio::runtime::{Handle, RuntimeFlavor};

const TICK: Duration = Duration::from_millis(10);

pub(super) trait Revive: Send + Sync + 'static {
    fn pulse(&self) -> &Pulse;

    /// Replaces the pump.
    fn revive(self: Arc<Self>);
}

/// One connection's signs of life.
pub(super) struct Pulse {
    /// A runtime without worker threads has no other thread to go on with.
    has_workers: bool,
    moved: AtomicBool,
    handlers_running: AtomicUsize,
    listed: AtomicBool,
}

static PATIENTS: Mutex<Vec<Weak<dyn Revive>>> = Mutex::new(Vec::new());
static ADMITTED: Condvar = Condvar::new();

impl Pulse {
    pub fn new(runtime: &Handle) -> Self {
        Self {
            has_workers: runtime.runtime_flavor() != RuntimeFlavor::CurrentThread,
            moved: AtomicBool::new(false),
            handlers_running: AtomicUsize::new(0),
            listed: AtomicBool::new(false),
        }
    }

    pub fn beat(&self) {
        self.moved.store(true, std::sync::atomic::Ordering::Relaxed);
    }

    /// Says that a handler runs until the guard is dropped. `None` where nothing could be done.
    pub fn watch<P: Revive>(patient: &Arc<P>) -> Option<Running<'_>> {
        let pulse = Some(patient.pulse()).filter(|pulse| pulse.has_workers)?;
        pulse.handlers_running.fetch_add(1, SeqCst);
        if !pulse.listed.load(SeqCst) && !pulse.listed.swap(true, SeqCst) {
            admit(Arc::<P>::downgrade(patient));
        }
        Some(Running(pulse))
    }
}

pub(super) struct Running<'a>(&'a Pulse);

impl Drop for Running<'_> {
    fn drop(&mut self) {
        self.0.handlers_running.fetch_sub(1, SeqCst);
    }
}

/// Whether a handler is on a worker's thread right now.
pub(crate) fn is_handler_running() -> bool {
    lock(&PATIENTS)
        .iter()
        .filter_map(Weak::upgrade)
        .any(|patient| patient.pulse().handlers_running.load(SeqCst) > 0)
}

fn admit(patient: Weak<dyn Revive>) {
    static START: Once = Once::new();
    lock(&PATIENTS).push(patient);
    ADMITTED.notify_one();
    START.call_once(|| {
        if let Err(error) = thread::Builder::new().name("mcp-watchdog".to_owned()).spawn(keep_watch)
        {
            tracing::warn!(%error, "no watchdog: a handler that blocks will hold up other calls");
        }
    });
}

fn keep_watch() {
    loop {
        drop(
            ADMITTED
                .wait_while(lock(&PATIENTS), |patients| patients.is_empty())
                .unwrap_or_else(PoisonError::into_inner),
        );
        thread::sleep(TICK);
        lock(&PATIENTS).retain(|patient| patient.upgrade().is_some_and(examine));
    }
}

/// Whether the patient needs another look.
fn examine(patient: Arc<dyn Revive>) -> bool {
    let pulse = patient.pulse();
    if pulse.moved.swap(false, SeqCst) {
        return true;
    }
    if pulse.handlers_running.load(SeqCst) > 0 {
        patient.revive();
        return true;
    }
    pulse.listed.store(false, SeqCst);
    // A handler may have started just before that, and seen itself as listed.
    pulse.handlers_running.load(SeqCst) > 0 && !pulse.listed.swap(true, SeqCst)
}
