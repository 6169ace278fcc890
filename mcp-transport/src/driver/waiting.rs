//! Calls that wait. One that is woken goes back to the pump.
//!
//! As a task of its own it would mostly end on another thread than it began on, and handing its
//! memory and its reply across costs more than a short handler does.

use std::{
    collections::VecDeque,
    mem,
    sync::{Arc, Mutex, Weak},
    task::{Poll, Wake, Waker},
};

use mcp_core::wire::{Job, lock};
use tokio::runtime::Handle;

use crate::runtime::spawn_boxed;

/// The calls that can go on.
pub(super) struct Woken {
    runtime: Handle,
    /// `None` once the pump has stopped.
    queue: Mutex<Option<Queue>>,
}

#[derive(Default)]
struct Queue {
    jobs: VecDeque<Job>,
    pump: Option<Waker>,
    /// Those that are in use, among others.
    seats: Vec<Weak<Seat>>,
}

impl Woken {
    pub fn new(runtime: Handle) -> Arc<Self> {
        Arc::new(Self { runtime, queue: Mutex::new(Some(Queue::default())) })
    }

    /// The next call. If there is none, `pump` is woken when one comes.
    pub fn poll_take(&self, pump: Option<&Waker>) -> Poll<Job> {
        let Some(queue) = &mut *lock(&self.queue) else { return Poll::Pending };
        let job = queue.jobs.pop_front();
        queue.pump = pump.filter(|_| job.is_none()).cloned();
        job.map_or(Poll::Pending, Poll::Ready)
    }

    /// Has every waiting call polled again. Tokio keeps the wake-up of one that has yielded on the
    /// thread that polled it, which may be blocked.
    pub fn wake_all(&self) {
        let seats = lock(&self.queue).as_mut().map(|queue| mem::take(&mut queue.seats));
        seats.iter().flatten().filter_map(Weak::upgrade).for_each(Wake::wake);
    }

    fn list(&self, seat: &Arc<Seat>) {
        let Some(Queue { seats, .. }) = &mut *lock(&self.queue) else { return };
        if seats.len() == seats.capacity() {
            seats.retain(|seat| seat.strong_count() > 0);
            seats.reserve(seats.len());
        }
        seats.push(Arc::downgrade(seat));
    }

    /// From now on calls end as tasks.
    pub fn close(&self) {
        let queue = lock(&self.queue).take();
        queue.into_iter().flat_map(|queue| queue.jobs).for_each(|job| self.push(job));
    }

    fn push(&self, job: Job) {
        let mut guard = lock(&self.queue);
        let Some(queue) = &mut *guard else {
            drop(guard);
            return drop(spawn_boxed(&self.runtime, job));
        };
        queue.jobs.push_back(job);
        let pump = queue.pump.take();
        drop(guard);
        pump.into_iter().for_each(Waker::wake);
    }
}

/// The place where one call waits once. Its wakers keep it alive.
pub(super) struct Seat {
    woken: Arc<Woken>,
    state: Mutex<State>,
}

enum State {
    Empty,
    Taken(Job),
    Woken,
}

impl Seat {
    pub fn new(woken: &Arc<Woken>) -> (Arc<Self>, Waker) {
        let seat = Arc::new(Self { woken: woken.clone(), state: Mutex::new(State::Empty) });
        (seat.clone(), seat.into())
    }

    /// Keeps a call that was polled with this seat's waker, until that is woken.
    pub fn keep(self: &Arc<Self>, job: Job) {
        self.woken.list(self);
        let mut state = lock(&self.state);
        if matches!(*state, State::Woken) {
            drop(state);
            self.woken.push(job);
        } else {
            *state = State::Taken(job);
        }
    }
}

impl Wake for Seat {
    fn wake(self: Arc<Self>) {
        let before = mem::replace(&mut *lock(&self.state), State::Woken);
        if let State::Taken(job) = before {
            self.woken.push(job);
        }
    }
}
