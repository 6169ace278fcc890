//! Small waiting primitives, since this crate has no async runtime.

use std::{
    any::Any,
    collections::VecDeque,
    future::poll_fn,
    panic::{AssertUnwindSafe, catch_unwind},
    pin::Pin,
    sync::{Mutex, MutexGuard, PoisonError},
    task::{Context, Poll, Waker, ready},
};

use pin_project_lite::pin_project;

use crate::BoxStream;

/// Locks `mutex`. A handler's panic never leaves our own data half changed, so poison is ignored.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A value whose changes can be awaited.
#[derive(Debug, Default)]
pub struct Watched<T>(Mutex<(T, Waiters)>);

#[derive(Debug, Default)]
struct Waiters {
    tickets: u64,
    /// By ticket, the lowest first. Most leave near one end, where that is cheap.
    wakers: VecDeque<(u64, Waker)>,
}

// Apart from `Watched<T>`, so that this is compiled once and not for each `T`.
impl Waiters {
    #[inline(never)]
    fn add(&mut self, ticket: &mut Option<u64>, waker: &Waker) {
        match ticket.and_then(|ticket| self.place(ticket)) {
            Some(place) => self.wakers[place].1.clone_from(waker),
            None => {
                self.tickets += 1;
                self.wakers.push_back((*ticket.insert(self.tickets), waker.clone()));
            }
        }
    }

    fn place(&self, ticket: u64) -> Option<usize> {
        self.wakers.binary_search_by_key(&ticket, |(ticket, _)| *ticket).ok()
    }

    #[inline(never)]
    fn remove(&mut self, ticket: u64) -> Option<Waker> {
        Some(self.wakers.remove(self.place(ticket)?)?.1)
    }
}

#[inline(never)]
fn wake(wakers: VecDeque<(u64, Waker)>) {
    wakers.into_iter().for_each(|(_, waker)| waker.wake());
}

impl<T> Watched<T> {
    /// Wraps `value`.
    pub fn new(value: T) -> Self {
        Self(Mutex::new((value, Waiters::default())))
    }

    /// Uses the value in a way that nobody waits for.
    pub fn with<R>(&self, use_value: impl FnOnce(&mut T) -> R) -> R {
        use_value(&mut lock(&self.0).0)
    }

    /// Changes the value, and wakes all who wait.
    pub fn update<R>(&self, change: impl FnOnce(&mut T) -> R) -> R {
        let mut guard = lock(&self.0);
        let result = change(&mut guard.0);
        if !guard.1.wakers.is_empty() {
            let wakers = std::mem::take(&mut guard.1.wakers);
            drop(guard);
            wake(wakers);
        }
        result
    }

    /// Waits until `ready` gives something.
    pub fn wait<R>(&self, mut ready: impl FnMut(&mut T) -> Option<R>) -> impl Future<Output = R> {
        let mut ticket = Ticket(self, None);
        poll_fn(move |cx| {
            let (value, waiters) = &mut *lock(&self.0);
            if let Some(result) = ready(value) {
                return Poll::Ready(result);
            }
            ticket.renew(waiters, cx.waker());
            Poll::Pending
        })
    }
}

impl Watched<bool> {
    /// Raises the flag.
    pub fn raise(&self) {
        self.update(|raised| *raised = true);
    }

    /// Waits until the flag is raised.
    pub fn raised(&self) -> impl Future<Output = ()> {
        self.wait(|raised| raised.then_some(()))
    }
}

/// Takes a waker out again when its wait is dropped, so that a quiet value collects none.
struct Ticket<'a, T>(&'a Watched<T>, Option<u64>);

impl<T> Ticket<'_, T> {
    fn renew(&mut self, waiters: &mut Waiters, waker: &Waker) {
        waiters.add(&mut self.1, waker);
    }
}

impl<T> Drop for Ticket<'_, T> {
    fn drop(&mut self) {
        if let Some(key) = self.1 {
            let _dropped_after_the_lock = lock(&self.0.0).1.remove(key);
        }
    }
}

/// Runs `work`, unless `stop` ends first.
pub fn unless<W: Future, S: Future>(
    work: W,
    stop: S,
) -> impl Future<Output = Result<W::Output, S::Output>> {
    Unless { work, stop }
}

// An `async fn` would hold each future twice, as its argument and pinned.
pin_project! {
    struct Unless<W, S> { #[pin] work: W, #[pin] stop: S }
}
pin_project! {
    struct Caught<W> { #[pin] work: W }
}

impl<W: Future, S: Future> Future for Unless<W, S> {
    type Output = Result<W::Output, S::Output>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let both = self.project();
        match both.work.poll(cx) {
            Poll::Ready(output) => Poll::Ready(Ok(output)),
            Poll::Pending => both.stop.poll(cx).map(Err),
        }
    }
}

/// A stream of what `next` gives, each time from the state that it gave before.
pub(crate) fn unfold<S, T, N, F>(state: S, next: N) -> BoxStream<'static, T>
where
    N: Fn(S) -> F + Send + Unpin + 'static,
    F: Future<Output = Option<(T, S)>> + Send + 'static,
{
    struct Unfold<N, F>(Option<Pin<Box<F>>>, N);

    impl<S, T, N: Fn(S) -> F + Unpin, F: Future<Output = Option<(T, S)>>> futures_core::Stream
        for Unfold<N, F>
    {
        type Item = T;

        fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<T>> {
            let Some(step) = &mut self.0 else { return Poll::Ready(None) };
            let (item, state) = ready!(step.as_mut().poll(cx)).unzip();
            self.0 = state.map(|state| Box::pin(self.1(state)));
            Poll::Ready(item)
        }
    }

    Box::pin(Unfold(Some(Box::pin(next(state))), next))
}

/// Runs `work`, and gives the message of its panic if it has one.
pub(crate) fn caught<W: Future>(work: W) -> impl Future<Output = Result<W::Output, String>> {
    Caught { work }
}

impl<W: Future> Future for Caught<W> {
    type Output = Result<W::Output, String>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        match catch_unwind(AssertUnwindSafe(|| self.project().work.poll(cx))) {
            Ok(poll) => poll.map(Ok),
            Err(panic) => Poll::Ready(Err(panic_message(&*panic))),
        }
    }
}

fn panic_message(panic: &(dyn Any + Send)) -> String {
    let literal = panic.downcast_ref::<&str>().copied();
    let formatted = panic.downcast_ref::<String>().map(String::as_str);
    literal.or(formatted).unwrap_or("no message").to_owned()
}
