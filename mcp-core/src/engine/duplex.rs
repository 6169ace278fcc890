//! The methods with which a duplex transport, such as stdio, drives its connection.

use std::sync::Arc;

use super::{Connection, STOPPED};
use crate::{
    exchange::{Budget, Caller, Endpoint, EndpointKind},
    service::Service,
    util::{Limits, Runtime, unless},
};

impl Connection {
    /// Creates a connection to one client. `is_local` means that it is the process's own user.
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

    /// Returns true if the client is not reading fast enough, so that input should pause.
    pub fn is_output_full(&self) -> bool {
        self.route.outbox.is_full()
    }

    /// Marks the end of input, which ends subscriptions and input requests.
    pub fn end_input(&self) {
        self.route.endpoint.closing.raise();
    }

    /// Waits for [`end_input`](Self::end_input).
    pub async fn input_ended(&self) {
        self.route.endpoint.closing.raised().await;
    }

    /// Waits up to `grace` for running handlers, fails the remaining calls, and ends the output.
    pub async fn wind_down(&self) {
        let grace = self.route.endpoint.runtime.sleep(self.limits().grace);
        if unless(self.idle(), grace).await.is_err() {
            self.route.session.cancel_all(Some(STOPPED));
        }
        self.route.outbox.close();
    }

    /// Cancels all calls and drops the output, since the client is gone.
    pub fn abandon(&self) {
        self.route.session.cancel_all(None);
        // A handler that keeps running may be waiting for room in the outbox.
        self.route.outbox.discard();
    }

    /// Waits until no handler runs, not even one whose call was cancelled.
    pub async fn idle(&self) {
        self.route.endpoint.idle().await;
    }
}
