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
    engine::{Connection, Job},
};
use tokio::{runtime::Handle, sync::oneshot, task::AbortHandle};

use super::{
    waiting::WaitingCalls,
    watchdog::{Pulse, Revive},
};
use crate::{Transport, transport::bytes_of, util::lock};

/// Replies are written after this many calls at the latest, so the peer works while we do.
const CALLS_PER_WRITE: usize = 32;
/// A handler that computes for longer than this should run beside the pump, not on it.
const SLOW_POLL: Duration = Duration::from_micros(250);
/// How many polls get a task of their own, after each slow one.
const SPAWNS_AFTER_SLOW_POLL: u32 = 16;

/// Stops the pump and cancels its calls when dropped.
pub(super) struct Pump<T: Transport>(Arc<PumpState<T>>);

struct PumpState<T> {
    transport: Arc<T>,
    connection: Arc<Connection>,
    runtime: Handle,
    pulse: Arc<Pulse>,
    waiting: Arc<WaitingCalls>,
    spawns_owed: AtomicU32,
    io: Mutex<Io>,
    /// Told how the pump has ended.
    outcome: Mutex<Option<oneshot::Sender<io::Result<()>>>>,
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
    /// The future ends when all output has been written, or writing has failed.
    pub fn start(
        connection: Arc<Connection>,
        transport: T,
    ) -> (Self, impl Future<Output = io::Result<()>>) {
        let (sender, outcome) = oneshot::channel();
        let runtime = Handle::current();
        let shared = Arc::new_cyclic(|shared: &Weak<PumpState<T>>| PumpState {
            transport: Arc::new(transport),
            connection,
            pulse: Pulse::new(shared.clone(), runtime.clone()),
            waiting: WaitingCalls::new(runtime.clone()),
            runtime,
            spawns_owed: AtomicU32::new(0),
            io: Mutex::default(),
            outcome: Mutex::new(Some(sender)),
        });
        let mut io = lock(&shared.io);
        io.receiving = Some(shared.receive());
        shared.spawn_pump(&mut io);
        drop(io);
        (Self(shared), async { outcome.await.unwrap_or(Ok(())) })
    }

    pub fn stop_reading(&self) {
        self.0.stop_reading(&mut lock(&self.0.io));
    }
}

impl<T: Transport> Drop for Pump<T> {
    fn drop(&mut self) {
        self.0.stop(&mut lock(&self.0.io));
        self.0.connection.abandon();
    }
}

impl<T: Transport> Revive for PumpState<T> {
    fn revive(self: Arc<Self>) {
        let mut io = lock(&self.io);
        if let Some(stuck) = io.task.take() {
            stuck.abort();
            self.spawns_owed.store(SPAWNS_AFTER_SLOW_POLL, Relaxed);
            self.waiting.wake_all();
            self.spawn_pump(&mut io);
        }
    }
}

impl<T: Transport> PumpState<T> {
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
        io.task = Some(self.runtime.spawn(pump).abort_handle());
    }

    fn stop_reading(&self, io: &mut Io) {
        io.receiving = None;
        self.connection.end_input();
    }

    fn stop(&self, io: &mut Io) {
        self.stop_reading(io);
        io.task.take().inspect(AbortHandle::abort);
        self.waiting.close();
        *io = Io { generation: io.generation + 1, ..Io::default() };
    }

    fn finish(&self, io: &mut Io, outcome: io::Result<()>) {
        self.stop(io);
        if let Some(sender) = lock(&self.outcome).take() {
            let _nobody_waits = sender.send(outcome);
        }
    }

    fn receive(&self) -> BoxFuture<'static, io::Result<Option<Bytes>>> {
        let (transport, limit) = (self.transport.clone(), self.connection.limits().message_bytes);
        Box::pin(async move { transport.receive(limit).await })
    }

    fn turn(self: &Arc<Self>, generation: u64, cx: &mut Context<'_>) -> Poll<()> {
        let mut steps = 0;
        let mut woke_a_task = false;
        loop {
            let mut io = lock(&self.io);
            if io.generation != generation {
                return Poll::Ready(());
            }
            self.pulse.beat();
            if steps % CALLS_PER_WRITE == 0 || self.connection.is_output_full() {
                // No waker yet: our own replies need not wake us.
                self.write(&mut io, cx, Waker::noop());
            }
            steps += 1;
            let Poll::Ready(job) = self.next(&mut io, cx, steps % 2 == 0) else {
                let was_full = self.connection.is_output_full();
                self.write(&mut io, cx, &cx.waker().clone());
                if was_full && !self.connection.is_output_full() {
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
            woke_a_task = self.advance(job);
        }
    }

    /// The next call to poll. New ones and woken ones take turns, so that neither starve.
    fn next(&self, io: &mut Io, cx: &mut Context<'_>, woken_first: bool) -> Poll<Option<Job>> {
        // Nor must a flood of either keep other tasks from this thread.
        let turn = ready!(tokio::task::coop::poll_proceed(cx));
        let mut next =
            if woken_first { self.waiting.poll_woken(None).map(Some) } else { Poll::Pending };
        if next.is_pending() {
            next = self.read(io, cx);
        }
        let job = ready!(if next.is_ready() {
            next
        } else {
            self.waiting.poll_woken(Some(cx.waker())).map(Some)
        });
        turn.made_progress();
        Poll::Ready(job)
    }

    /// Takes in one frame at most, and gives the next call to start, if there is one.
    fn read(&self, io: &mut Io, cx: &mut Context<'_>) -> Poll<Option<Job>> {
        if io.jobs.is_empty() {
            let Some(receiving) =
                io.receiving.as_mut().filter(|_| !self.connection.is_output_full())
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
            let Poll::Ready(messages) = self.connection.poll_output(on_more) else { return };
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
        self.runtime.spawn(async move {
            shared.advance(job);
        });
    }

    /// Polls `job` once, and returns true if it waits now.
    fn advance(&self, mut job: Job) -> bool {
        let waker = self.waiting.waker();
        let poll = self.poll_job(&mut job, &mut Context::from_waker(&waker.clone().into()));
        if poll.is_pending() {
            self.waiting.keep(job, waker);
        }
        poll.is_pending()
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
