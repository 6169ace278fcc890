//! Holds the calls that are pending, and returns each to the pump when it is woken.
//!
//! As a tokio task, a call would often finish on another thread than it started on. Moving its
//! memory and its reply between threads costs more than running a short handler.

use std::{
    collections::{HashMap, VecDeque},
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    task::{Poll, Wake, Waker},
};

use mcp_core::engine::Job;
use tokio::runtime::Handle;

use crate::util::lock;

/// Owns every call of one connection that has started and is not being polled.
///
/// A waker only moves a call between the queues, and never drops one, because it may be woken under
/// a lock that dropping the call would take.
pub(super) struct WaitingCalls {
    runtime: Handle,
    /// `None` once the pump has stopped.
    queues: Mutex<Option<Queues>>,
}

#[derive(Default)]
struct Queues {
    /// The calls that have not been woken, by the address of their waker.
    asleep: HashMap<usize, (Arc<CallWaker>, Job)>,
    woken: VecDeque<Job>,
    pump: Option<Waker>,
}

impl WaitingCalls {
    pub fn new(runtime: Handle) -> Arc<Self> {
        Arc::new(Self { runtime, queues: Mutex::new(Some(Queues::default())) })
    }

    /// Returns a waker for one poll of one call.
    pub fn waker(self: &Arc<Self>) -> Arc<CallWaker> {
        Arc::new(CallWaker { calls: self.clone(), is_woken: AtomicBool::new(false) })
    }

    /// Keeps a call that was polled with `waker`, and queues the call when `waker` is woken.
    pub fn keep(&self, job: Job, waker: Arc<CallWaker>) {
        let mut guard = lock(&self.queues);
        let Some(queues) = &mut *guard else {
            drop(guard);
            self.runtime.spawn(job);
            return;
        };
        if waker.is_woken.load(Relaxed) {
            queues.push_woken(job);
        } else {
            queues.asleep.insert(waker.key(), (waker, job));
        }
    }

    /// Returns the next woken call. If there is none, `pump` is woken when one comes.
    pub fn poll_woken(&self, pump: Option<&Waker>) -> Poll<Job> {
        let Some(queues) = &mut *lock(&self.queues) else { return Poll::Pending };
        let job = queues.woken.pop_front();
        queues.pump = pump.filter(|_| job.is_none()).cloned();
        job.map_or(Poll::Pending, Poll::Ready)
    }

    /// Treats every call as woken. When a call yields, tokio keeps its wake-up on the thread that
    /// polled it, and that thread may be blocked.
    pub fn wake_all(&self) {
        if let Some(Queues { asleep, woken, .. }) = &mut *lock(&self.queues) {
            woken.extend(asleep.drain().map(|(_, (_, job))| job));
        }
    }

    /// Spawns all current and later calls as tokio tasks, because the pump has stopped.
    pub fn close(&self) {
        let Some(Queues { asleep, woken, .. }) = lock(&self.queues).take() else { return };
        for job in woken.into_iter().chain(asleep.into_values().map(|(_, job)| job)) {
            self.runtime.spawn(job);
        }
    }
}

impl Queues {
    fn push_woken(&mut self, job: Job) {
        self.woken.push_back(job);
        if let Some(pump) = self.pump.take() {
            pump.wake();
        }
    }
}

pub(super) struct CallWaker {
    calls: Arc<WaitingCalls>,
    /// Records a wake-up during the poll. It is only accessed under the lock of the queues.
    is_woken: AtomicBool,
}

impl CallWaker {
    fn key(self: &Arc<Self>) -> usize {
        Arc::as_ptr(self).addr()
    }
}

impl Wake for CallWaker {
    fn wake(self: Arc<Self>) {
        let Some(queues) = &mut *lock(&self.calls.queues) else { return };
        self.is_woken.store(true, Relaxed);
        if let Some((_, job)) = queues.asleep.remove(&self.key()) {
            queues.push_woken(job);
        }
    }
}
