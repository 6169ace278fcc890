//! The one task that reads, starts calls and writes.
//!
//! It polls the calls itself, so they cost no task and share a write. Only after a slow one are the
//! next polls left to other workers. If a call blocks the thread, the
//! [watchdog](super::watchdog) starts another pump, which takes over all state: none of it lives
//! in the task.

use std::{
    collections::VecDeque,
    future::poll_fn,
    io,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{
        Arc, Mutex, Weak,
        atomic::{AtomicU32, Ordering::Relaxed},
    },
    task::{Context, Poll, Waker, ready},
    time::{Duration, Instant},
};

use bytes::Bytes;
use mcp_core::{
    BoxFuture,
    wire::{Connection, Job, Watched, lock},
};
use tokio::{runtime::Handle, task::AbortHandle};

use super::{
    waiting::{Seat, Woken},
    watchdog::{Pulse, Revive},
};
use crate::{Transport, runtime::spawn, transport::bytes_of};

/// Replies are written after this many calls at the latest, so the peer works while we do.
const CALLS_PER_WRITE: usize = 32;
/// A handler that computes for longer than this should run beside the pump, not on it.
const SLOW_POLL: Duration = Duration::from_micros(250);
/// How many polls get a task of their own, after each slow one.
const SPAWNS_AFTER_SLOW_POLL: u32 = 16;

/// Stops the pump and cancels its calls when dropped.
pub(super) struct Pump<T: Transport>(Arc<Shared<T>>);

struct Shared<T> {
    transport: Arc<T>,
    connection: Connection,
    runtime: Handle,
    pulse: Arc<Pulse>,
    woken: Arc<Woken>,
    spawns_owed: AtomicU32,
    io: Mutex<Io>,
    outcome: Watched<Option<io::Result<()>>>,
}

#[derive(Default)]
struct Io {
    /// The task that may touch this state, and `None` once the pump has stopped.
    task: Option<AbortHandle>,
    generation: u64,
    /// `None` once the input has ended.
    receiving: Option<BoxFuture<'static, io::Result<Option<Bytes>>>>,
    read_error: Option<io::Error>,
    /// Never polled, so dropping them under the lock runs none of a handler's code.
    jobs: VecDeque<Job>,
    sending: Option<BoxFuture<'static, io::Result<()>>>,
    closing: bool,
}

impl<T: Transport> Pump<T> {
    pub fn start(connection: Connection, transport: T) -> Self {
        let runtime = Handle::current();
        let shared = Arc::new_cyclic(|shared: &Weak<Shared<T>>| Shared {
            transport: Arc::new(transport),
            connection,
            pulse: Pulse::new(shared.clone(), runtime.clone()),
            woken: Woken::new(runtime.clone()),
            runtime,
            spawns_owed: AtomicU32::new(0),
            io: Mutex::default(),
            outcome: Watched::default(),
        });
        let mut io = lock(&shared.io);
        io.receiving = Some(shared.receive());
        shared.spawn_pump(&mut io);
        drop(io);
        Self(shared)
    }

    pub fn connection(&self) -> &Connection {
        &self.0.connection
    }

    pub fn stop_reading(&self) {
        self.0.stop_reading(&mut lock(&self.0.io));
    }

    /// Ends when the closed outbox has been written, or writing has failed.
    pub async fn finished(&self) -> io::Result<()> {
        self.0.outcome.wait(Option::take).await
    }
}

impl<T: Transport> Drop for Pump<T> {
    fn drop(&mut self) {
        self.0.stop(&mut lock(&self.0.io));
        self.0.connection.session.cancel_all(None);
        // A handler that goes on may be waiting for room in it.
        self.0.connection.outbox.discard();
    }
}

impl<T: Transport> Revive for Shared<T> {
    fn revive(self: Arc<Self>) {
        let mut io = lock(&self.io);
        if let Some(stuck) = io.task.take() {
            stuck.abort();
            self.spawns_owed.store(SPAWNS_AFTER_SLOW_POLL, Relaxed);
            self.woken.wake_all();
            self.spawn_pump(&mut io);
        }
    }
}

impl<T: Transport> Shared<T> {
    fn spawn_pump(self: &Arc<Self>, io: &mut Io) {
        io.generation += 1;
        let (shared, generation) = (self.clone(), io.generation);
        let pump = poll_fn(move |cx| {
            // A pump that died in silence would leave the connection open and deaf for ever.
            catch_unwind(AssertUnwindSafe(|| shared.turn(generation, cx))).unwrap_or_else(|_| {
                let error = io::Error::other("a panic while reading or writing");
                shared.finish(&mut lock(&shared.io), Err(error));
                Poll::Ready(())
            })
        });
        io.task = Some(spawn(&self.runtime, pump).abort_handle());
    }

    fn stop_reading(&self, io: &mut Io) {
        io.receiving = None;
        self.connection.endpoint.closing.raise();
    }

    fn stop(&self, io: &mut Io) {
        self.stop_reading(io);
        io.task.take().inspect(AbortHandle::abort);
        self.woken.close();
        *io = Io { generation: io.generation + 1, ..Io::default() };
    }

    fn finish(&self, io: &mut Io, outcome: io::Result<()>) {
        self.stop(io);
        self.outcome.update(|slot| *slot = Some(outcome));
    }

    fn receive(&self) -> BoxFuture<'static, io::Result<Option<Bytes>>> {
        let (transport, limit) =
            (self.transport.clone(), self.connection.endpoint.limits.message_bytes);
        Box::pin(async move { transport.receive(limit).await })
    }

    fn turn(self: &Arc<Self>, generation: u64, cx: &mut Context<'_>) -> Poll<()> {
        let (mut steps, mut woke_a_task, mut free_seat) = (0, false, None);
        loop {
            let mut io = lock(&self.io);
            if io.generation != generation {
                return Poll::Ready(());
            }
            self.pulse.beat();
            if steps % CALLS_PER_WRITE == 0 || self.connection.outbox.is_full() {
                // No waker yet: our own replies need not wake us.
                self.write(&mut io, cx, Waker::noop());
            }
            steps += 1;
            let Poll::Ready(job) = self.next(&mut io, cx, steps % 2 == 0) else {
                let was_full = self.connection.outbox.is_full();
                self.write(&mut io, cx, &cx.waker().clone());
                if was_full && !self.connection.outbox.is_full() {
                    continue;
                }
                return Poll::Pending;
            };
            drop(io);
            let Some(job) = job else {
                // Such as the call that this frame cancelled.
                woke_a_task = true;
                continue;
            };
            if self.spawns_owed.fetch_update(Relaxed, Relaxed, |owed| owed.checked_sub(1)).is_ok() {
                self.spawn_job(job);
                // Lets that call start before more are read.
                cx.waker().wake_by_ref();
                return Poll::Pending;
            }
            if woke_a_task {
                // Or it would wait for as long as this call blocks.
                self.pulse.share_woken_task();
            }
            woke_a_task = self.advance(job, &mut free_seat);
        }
    }

    /// The next call to poll. New ones and woken ones take turns, so that neither starve.
    fn next(&self, io: &mut Io, cx: &mut Context<'_>, woken_first: bool) -> Poll<Option<Job>> {
        // Nor must a flood of either keep other tasks from this thread.
        let turn = ready!(tokio::task::coop::poll_proceed(cx));
        let mut next =
            if woken_first { self.woken.poll_take(None).map(Some) } else { Poll::Pending };
        if next.is_pending() {
            next = self.read(io, cx);
        }
        let job = ready!(if next.is_ready() {
            next
        } else {
            self.woken.poll_take(Some(cx.waker())).map(Some)
        });
        turn.made_progress();
        Poll::Ready(job)
    }

    /// Takes in one frame at most, and gives the next call to start, if there is one.
    fn read(&self, io: &mut Io, cx: &mut Context<'_>) -> Poll<Option<Job>> {
        if io.jobs.is_empty() {
            let Some(receiving) =
                io.receiving.as_mut().filter(|_| !self.connection.outbox.is_full())
            else {
                return Poll::Pending;
            };
            match ready!(receiving.as_mut().poll(cx)) {
                Ok(Some(frame)) => {
                    *receiving = self.receive();
                    self.connection.receive(&frame, &mut |job| io.jobs.push_back(job));
                }
                ended => {
                    io.read_error = ended.err();
                    self.stop_reading(io);
                }
            }
        }
        Poll::Ready(io.jobs.pop_front())
    }

    /// Writes until the outbox is empty or the peer is slow.
    fn write(&self, io: &mut Io, cx: &mut Context<'_>, on_more: &Waker) {
        while io.task.is_some() {
            if let Some(sending) = &mut io.sending {
                let Poll::Ready(sent) = sending.as_mut().poll(cx) else { return };
                io.sending = None;
                if sent.is_err() || io.closing {
                    let outcome = io.read_error.take().map_or(sent, Err);
                    return self.finish(io, outcome);
                }
            }
            let Poll::Ready(messages) = self.connection.outbox.poll_take(on_more) else { return };
            let transport = self.transport.clone();
            io.closing = messages.is_none();
            io.sending = Some(Box::pin(async move {
                match messages {
                    Some(messages) => {
                        transport.send(messages.into_iter().map(bytes_of).collect()).await
                    }
                    None => transport.close().await,
                }
            }));
        }
    }

    /// Polls `job` once, on any worker.
    fn spawn_job(self: &Arc<Self>, job: Job) {
        let shared = self.clone();
        spawn(&self.runtime, async move {
            shared.advance(job, &mut None);
        });
    }

    /// Polls `job`, and says whether it waits now. One that ends leaves its seat for the next.
    fn advance(&self, mut job: Job, free_seat: &mut Option<(Arc<Seat>, Waker)>) -> bool {
        let (_, waker) = free_seat.get_or_insert_with(|| Seat::new(&self.woken));
        let waits = self.poll_job(&mut job, &mut Context::from_waker(waker)).is_pending();
        free_seat.take_if(|_| waits).map(|(seat, _)| seat.keep(job)).is_some()
    }

    fn poll_job(&self, job: &mut Job, cx: &mut Context<'_>) -> Poll<()> {
        let Some(_watched) = self.pulse.watch() else { return job.as_mut().poll(cx) };
        let started = Instant::now();
        let poll = job.as_mut().poll(cx);
        if started.elapsed() > SLOW_POLL {
            self.spawns_owed.store(SPAWNS_AFTER_SLOW_POLL, Relaxed);
        }
        poll
    }
}
