//! What a driver does with the connection of a duplex transport, such as stdio.

use std::{
    sync::Arc,
    task::{Poll, Waker},
};

use super::{Connection, STOPPED};
use crate::{
    exchange::{Budget, Caller, Endpoint, EndpointKind, Outgoing},
    service::Service,
    util::{Limits, Runtime, unless},
};

impl Connection {
    /// A connection to one client. `is_local` says that this is the process's own user.
    pub fn duplex(
        service: Arc<dyn Service>,
        runtime: impl Runtime,
        limits: Limits,
        budget: Arc<Budget>,
        caller: Caller,
        is_local: bool,
    ) -> Self {
        let kind =
            if is_local { EndpointKind::LocalConnection } else { EndpointKind::RemoteConnection };
        let endpoint = Arc::new(Endpoint::new(kind, Arc::new(runtime), limits, budget));
        Self { is_duplex: true, ..Self::new(service, endpoint, Arc::default(), caller) }
    }

    /// Its limits.
    pub fn limits(&self) -> &Limits {
        &self.origin.endpoint.limits
    }

    /// Takes all messages that wait to be sent. `None` means that no more will come.
    pub fn poll_output(&self, waker: &Waker) -> Poll<Option<Vec<Outgoing>>> {
        self.origin.outbox.poll_take(waker)
    }

    /// Whether the client is behind with reading, so that no more input should be read.
    pub fn is_output_full(&self) -> bool {
        self.origin.outbox.is_full()
    }

    /// Says that no more input will be read, which ends subscriptions and input requests.
    pub fn end_input(&self) {
        self.origin.endpoint.closing.raise();
    }

    /// Waits for [`end_input`](Self::end_input).
    pub async fn input_ended(&self) {
        self.origin.endpoint.closing.raised().await;
    }

    /// Waits for running handlers within the grace, fails the other calls, and ends the output.
    pub async fn wind_down(&self) {
        let grace = self.origin.endpoint.runtime.sleep(self.limits().grace);
        if unless(self.idle(), grace).await.is_err() {
            self.origin.session.cancel_all(Some(STOPPED));
        }
        self.origin.outbox.close();
    }

    /// Cancels all calls and drops the output, since the client is gone.
    pub fn abandon(&self) {
        self.origin.session.cancel_all(None);
        // A handler that goes on may be waiting for room in the outbox.
        self.origin.outbox.discard();
    }

    /// Waits until no handler runs, not even one whose call was cancelled.
    pub async fn idle(&self) {
        self.origin.endpoint.idle().await;
    }
}
