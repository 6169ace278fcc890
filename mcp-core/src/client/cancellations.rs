//! Sends cancellations in the background, and lets `Client::close` wait for them.

use std::{sync::Arc, time::Duration};

use crate::util::{Runtime, Watched, unless};

/// How long closing waits for the cancellations of calls that were dropped just before.
const TIME_TO_CANCEL: Duration = Duration::from_secs(1);

/// The limit on unsent cancellations. Only a server that has stopped reading reaches it.
const MOST_CANCELLATIONS: usize = 20_000;

pub(super) struct Cancellations {
    runtime: Arc<dyn Runtime>,
    unsent: Arc<Watched<usize>>,
}

impl Cancellations {
    pub fn new(runtime: Arc<dyn Runtime>) -> Self {
        Self { runtime, unsent: Arc::default() }
    }

    /// Sends a cancellation in the background.
    pub fn spawn(&self, send: impl Future<Output = ()> + Send + 'static) {
        let unsent = self.unsent.clone();
        if unsent.with(|count| (*count < MOST_CANCELLATIONS).then(|| *count += 1)).is_none() {
            return tracing::debug!("dropped a cancellation for a server that does not read");
        }
        self.runtime.spawn(Box::pin(async move {
            send.await;
            unsent.update(|count| *count -= 1);
        }));
    }

    /// Waits briefly until all cancellations are sent. Without its cancellation, a task or a call
    /// to a handshake server over HTTP would outlive the connection.
    pub async fn finish(&self) {
        let sent = self.unsent.wait(|count| (*count == 0).then_some(()));
        let _in_time = unless(sent, self.runtime.sleep(TIME_TO_CANCEL)).await;
    }
}
