//! Spares the scheduler the wake-up that hyper gives its own task for each request with a body.
//!
//! Tokio takes that for a yield, and rouses another worker to take the connection over.

use std::{
    future::poll_fn,
    mem,
    pin::pin,
    sync::{Arc, Mutex},
    task::{Context, Poll, Wake, Waker},
};

use mcp_core::wire::lock;

/// Runs `work`. If that is woken during a poll, it gets a second one at once.
pub(super) async fn absorb<T>(work: impl Future<Output = T>) -> T {
    let relay = Arc::new(Relay(Mutex::new(State::Polling)));
    let (mut work, waker) = (pin!(work), Waker::from(relay.clone()));
    poll_fn(|cx| {
        for _ in 0..2 {
            *lock(&relay.0) = State::Polling;
            if let Poll::Ready(output) = work.as_mut().poll(&mut Context::from_waker(&waker)) {
                return Poll::Ready(output);
            }
            if let state @ State::Polling = &mut *lock(&relay.0) {
                *state = State::Waiting(cx.waker().clone());
                return Poll::Pending;
            }
        }
        cx.waker().wake_by_ref();
        Poll::Pending
    })
    .await
}

struct Relay(Mutex<State>);

enum State {
    Polling,
    Waiting(Waker),
    Woken,
}

impl Wake for Relay {
    fn wake(self: Arc<Self>) {
        let before = mem::replace(&mut *lock(&self.0), State::Woken);
        if let State::Waiting(task) = before {
            task.wake();
        }
    }
}
