//! The pump: the one task of a connection that reads messages, polls calls and writes replies.
//!
//! Calls that the pump polls itself need no task, and their replies share a write. After a slow
//! poll, the next few polls run on other workers. If a call blocks the thread, the
//! [watchdog](super::watchdog) starts another pump task, so no state may live in the task.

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
    watchdog::{Monitor, RestartPump},
};
use crate::{Transport, transport::bytes_of, util::lock};

/// The most calls between two writes, so that the peer can process replies in the meantime.
const CALLS_PER_WRITE: usize = 32;
/// A poll that takes longer than this should run on another worker, and not on the pump.
const SLOW_POLL: Duration = Duration::from_micros(250);
/// How many polls get a task of their own, after each slow one.
const SPAWNS_AFTER_SLOW_POLL: u32 = 16;

/// Stops the pump and cancels its calls when dropped.
pub(super) struct Pump<T: Transport>(Arc<PumpState<T>>);

struct PumpState<T> {
    transport: Arc<T>,
    connection: Arc<Connection>,
    runtime: Handle,
    monitor: Arc<Monitor>,
    waiting: Arc<WaitingCalls>,
    polls_to_spawn: AtomicU32,
    io: Mutex<PumpIo>,
    /// Receives the result when the pump ends.
    outcome: Mutex<Option<oneshot::Sender<io::Result<()>>>>,
}

#[derive(Default)]
struct PumpIo {
    /// The current pump task, or `None` once the pump has stopped.
    task: Option<AbortHandle>,
    /// Increases when the task is replaced or stopped, which tells the old task to return.
    generation: u64,
    /// `None` once the input has ended.
    receiving: Option<BoxFuture<'static, io::Result<Option<Bytes>>>>,
    read_error: Option<io::Error>,
    /// Calls that have not been polled yet, so dropping them under the lock runs no handler code.
    jobs: VecDeque<Job>,
    sending: Option<BoxFuture<'static, io::Result<()>>>,
    is_closing: bool,
}

impl<T: Transport> Pump<T> {
    /// Starts a pump. The future completes when all output has been written, or writing fails.
    pub fn start(
        connection: Arc<Connection>,
        transport: T,
    ) -> (Self, impl Future<Output = io::Result<()>>) {
        let (sender, outcome) = oneshot::channel();
        let runtime = Handle::current();
        let state = Arc::new_cyclic(|state: &Weak<PumpState<T>>| PumpState {
            transport: Arc::new(transport),
            connection,
            monitor: Monitor::new(Some(state.clone()), runtime.clone()),
            waiting: WaitingCalls::new(runtime.clone()),
            runtime,
            polls_to_spawn: AtomicU32::new(0),
            io: Mutex::default(),
            outcome: Mutex::new(Some(sender)),
        });
        let mut io = lock(&state.io);
        io.receiving = Some(state.receive());
        state.spawn_pump(&mut io);
        drop(io);
        (Self(state), async { outcome.await.unwrap_or(Ok(())) })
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

impl<T: Transport> RestartPump for PumpState<T> {
    fn restart(self: Arc<Self>) {
        let mut io = lock(&self.io);
        if let Some(stuck) = io.task.take() {
            stuck.abort();
            self.polls_to_spawn.store(SPAWNS_AFTER_SLOW_POLL, Relaxed);
            self.waiting.wake_all();
            self.spawn_pump(&mut io);
        }
    }
}

impl<T: Transport> PumpState<T> {
    fn spawn_pump(self: &Arc<Self>, io: &mut PumpIo) {
        io.generation += 1;
        let (state, generation) = (self.clone(), io.generation);
        let pump = poll_fn(move |cx| {
            // An uncaught panic would leave the connection open, with nothing reading it.
            catch_unwind(AssertUnwindSafe(|| state.poll_pump(generation, cx))).unwrap_or_else(
                |_| {
                    let error = io::Error::other("a panic while reading or writing");
                    state.finish(&mut lock(&state.io), Err(error));
                    Poll::Ready(())
                },
            )
        });
        io.task = Some(self.runtime.spawn(pump).abort_handle());
    }

    fn stop_reading(&self, io: &mut PumpIo) {
        io.receiving = None;
        self.connection.end_input();
    }

    fn stop(&self, io: &mut PumpIo) {
        self.stop_reading(io);
        if let Some(task) = io.task.take() {
            task.abort();
        }
        self.waiting.close();
        *io = PumpIo { generation: io.generation + 1, ..PumpIo::default() };
    }

    fn finish(&self, io: &mut PumpIo, outcome: io::Result<()>) {
        self.stop(io);
        if let Some(sender) = lock(&self.outcome).take() {
            let _nobody_waits = sender.send(outcome);
        }
    }

    fn receive(&self) -> BoxFuture<'static, io::Result<Option<Bytes>>> {
        let (transport, limit) = (self.transport.clone(), self.connection.limits().message_bytes);
        Box::pin(async move { transport.receive(limit).await })
    }

    fn poll_pump(self: &Arc<Self>, generation: u64, cx: &mut Context<'_>) -> Poll<()> {
        let mut steps = 0;
        let mut woke_a_task = false;
        loop {
            let mut io = lock(&self.io);
            if io.generation != generation {
                return Poll::Ready(());
            }
            self.monitor.record_progress();
            if steps % CALLS_PER_WRITE == 0 || self.connection.is_output_full() {
                // This task is running, so new replies need not wake it.
                self.write(&mut io, cx, Waker::noop());
            }
            steps += 1;
            let Poll::Ready(job) = self.poll_next_job(&mut io, cx, steps % 2 == 0) else {
                let was_full = self.connection.is_output_full();
                self.write(&mut io, cx, &cx.waker().clone());
                if was_full && !self.connection.is_output_full() {
                    continue;
                }
                return Poll::Pending;
            };
            drop(io);
            let Some(job) = job else {
                // The message started no call, but may have woken one, as a cancellation does.
                woke_a_task = true;
                continue;
            };
            if self
                .polls_to_spawn
                .fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1))
                .is_ok()
            {
                self.spawn_job(job);
                // Lets that call start before more are read.
                cx.waker().wake_by_ref();
                return Poll::Pending;
            }
            if woke_a_task {
                // Otherwise the woken task would wait for as long as this call blocks.
                self.monitor.share_woken_task();
            }
            woke_a_task = self.advance(job);
        }
    }

    /// Returns the next call to poll. New and woken calls take turns, so that neither kind starves.
    fn poll_next_job(
        &self,
        io: &mut PumpIo,
        cx: &mut Context<'_>,
        woken_first: bool,
    ) -> Poll<Option<Job>> {
        // Yields to tokio regularly, so that a flood of calls cannot starve other tasks.
        let budget = ready!(tokio::task::coop::poll_proceed(cx));
        let mut next =
            if woken_first { self.waiting.poll_woken(None).map(Some) } else { Poll::Pending };
        if next.is_pending() {
            next = self.read(io, cx);
        }
        if next.is_pending() {
            next = self.waiting.poll_woken(Some(cx.waker())).map(Some);
        }
        let job = ready!(next);
        budget.made_progress();
        Poll::Ready(job)
    }

    /// Reads at most one message, and returns the next call to start, if there is one.
    fn read(&self, io: &mut PumpIo, cx: &mut Context<'_>) -> Poll<Option<Job>> {
        if io.jobs.is_empty() {
            let Some(receiving) = &mut io.receiving else { return Poll::Pending };
            if self.connection.is_output_full() {
                return Poll::Pending;
            }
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
    fn write(&self, io: &mut PumpIo, cx: &mut Context<'_>, output_waker: &Waker) {
        while io.task.is_some() {
            if let Some(sending) = &mut io.sending {
                let Poll::Ready(sent) = sending.as_mut().poll(cx) else { return };
                io.sending = None;
                if sent.is_err() || io.is_closing {
                    let outcome = io.read_error.take().map_or(sent, Err);
                    return self.finish(io, outcome);
                }
            }
            let Poll::Ready(messages) = self.connection.poll_output(output_waker) else { return };
            let transport = self.transport.clone();
            io.is_closing = messages.is_none();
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
        let state = self.clone();
        self.runtime.spawn(async move { state.advance(job) });
    }

    /// Polls `job` once, and returns true if it is still pending.
    fn advance(&self, mut job: Job) -> bool {
        let waker = self.waiting.waker();
        let poll = self.poll_job(&mut job, &mut Context::from_waker(&waker.clone().into()));
        if poll.is_pending() {
            self.waiting.keep(job, waker);
        }
        poll.is_pending()
    }

    fn poll_job(&self, job: &mut Job, cx: &mut Context<'_>) -> Poll<()> {
        let Some(_running) = self.monitor.enter_handler() else { return job.as_mut().poll(cx) };
        let started = Instant::now();
        let poll = job.as_mut().poll(cx);
        if started.elapsed() > SLOW_POLL {
            self.polls_to_spawn.store(SPAWNS_AFTER_SLOW_POLL, Relaxed);
        }
        poll
    }
}
