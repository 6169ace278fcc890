//! Calls that wait for something. A call that is woken goes back to the pump.
//!
//! As a tokio task it would often end on another thread than it began on, and handing its memory
//! and its reply to that thread costs more than a short handler does.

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
/// A waker only moves a call between the queues, and never drops one. It may be woken under a lock
/// that the call takes when it is dropped.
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

    /// Keeps a call that was polled with `waker`, and queues it once that is woken.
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

    /// Queues every call. Tokio keeps the wake-up of a call that has yielded on the thread that
    /// polled it, and that thread may be blocked.
    pub fn wake_all(&self) {
        if let Some(Queues { asleep, woken, .. }) = &mut *lock(&self.queues) {
            woken.extend(asleep.drain().map(|(_, (_, job))| job));
        }
    }

    /// Hands every call to tokio, now and from now on, since no pump polls them any more.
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
    /// Tells of a wake-up that came during the poll. The lock of the queues guards it.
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
