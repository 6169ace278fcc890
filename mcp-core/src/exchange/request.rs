//! One request, from its admission to its only reply.

use std::{collections::BTreeSet, sync::Arc};

use http::request::Parts;

use super::{
    Caller, Endpoint, EndpointKind, Outbox, Role, Session, admission::Admission, throttle::Throttle,
};
use crate::{
    protocol::{Request, RequestId, Revision, RpcError, revision::error_response},
    util::{Cancellation, Limits, RawJson, Runtime, Watched},
};

/// Where a request comes from, and where its reply goes. All requests of a connection share this.
pub(crate) struct ReplyRoute {
    pub endpoint: Arc<Endpoint>,
    pub session: Arc<Session>,
    pub outbox: Arc<Outbox>,
    /// The head of a stateless HTTP request, whose headers must mirror a tool's arguments.
    pub mirroring_head: Option<Arc<Parts>>,
    /// True if the client accepts only replies, and no notifications or requests before them.
    pub only_replies: bool,
}

/// One request in flight: its id, its revision, its share of the limits and its response stream.
pub(crate) struct Exchange {
    pub id: RequestId,
    pub revision: Revision,
    /// The bytes that the request counts towards `held_bytes`.
    pub size: usize,
    pub meta: Option<RawJson>,
    pub mirroring_head: Option<Arc<Parts>>,
    pub endpoint: Arc<Endpoint>,
    pub session: Arc<Session>,
    pub only_replies: bool,
    pub(super) state: Watched<ExchangeState>,
}

#[derive(Debug, Default)]
pub(super) struct ExchangeState {
    /// The response stream. Replying or cancelling takes it, so no message can follow either.
    pub outbox: Option<Arc<Outbox>>,
    pub progress: Option<Box<Throttle>>,
    abandoned: bool,
    /// Created on first use, since most calls never need it.
    cancellation: Option<Cancellation>,
    scopes_used: BTreeSet<String>,
    pub admission: Option<Admission>,
    /// The number of live [`Running`] guards. The last one releases `admission`.
    running_guards: usize,
}

/// A guard for a request's work, which counts towards the limits and which a shutdown waits for.
pub(crate) struct Running(pub Arc<Exchange>);

impl Running {
    /// Returns the first guard of a request that the endpoint has admitted.
    pub fn admitted(exchange: Arc<Exchange>, admission: Admission) -> Self {
        exchange.state.with(|state| {
            state.admission = Some(admission);
            state.running_guards = 1;
        });
        Self(exchange)
    }

    /// Returns a guard for a handler that keeps running after its request has ended.
    pub fn outlasting(exchange: &Arc<Exchange>, caller: &Caller) -> Self {
        let endpoint = &exchange.endpoint;
        endpoint.start_work();
        let is_abandoned = exchange.state.with(|state| {
            state.running_guards += 1;
            state.admission.get_or_insert_with(|| endpoint.admit_anyway(caller, exchange.size));
            state.abandoned
        });
        if is_abandoned {
            endpoint.add_orphan(exchange);
        }
        Self(exchange.clone())
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.0.state.with(|state| {
            state.running_guards -= 1;
            state.admission.take_if(|_| state.running_guards == 0);
        });
        self.0.endpoint.end_work();
    }
}

impl Exchange {
    pub fn new(request: &Request, revision: Revision, size: usize, route: &ReplyRoute) -> Self {
        let state = ExchangeState { outbox: Some(route.outbox.clone()), ..Default::default() };
        Self {
            id: request.id.clone(),
            revision,
            size,
            meta: request.params.raw("_meta").cloned(),
            mirroring_head: route.mirroring_head.clone(),
            endpoint: route.endpoint.clone(),
            session: route.session.clone(),
            only_replies: route.only_replies,
            state: Watched::new(state),
        }
    }

    pub fn detached(revision: Revision, runtime: Arc<dyn Runtime>, kind: EndpointKind) -> Self {
        let endpoint = Endpoint::new(kind, runtime, Limits::default(), Arc::default());
        Self {
            id: 0.into(),
            revision,
            size: 0,
            meta: None,
            mirroring_head: None,
            endpoint: Arc::new(endpoint),
            session: Arc::default(),
            only_replies: true,
            state: Watched::default(),
        }
    }

    pub fn outbox(&self) -> Option<Arc<Outbox>> {
        self.state.with(|state| state.outbox.clone())
    }

    pub fn replies_to(&self, outbox: &Arc<Outbox>) -> bool {
        self.state.with(|state| state.outbox.as_ref().is_some_and(|own| Arc::ptr_eq(own, outbox)))
    }

    /// Encodes `error` as the reply to this request.
    pub fn error_reply(&self, mut error: RpcError) -> (Vec<u8>, Role) {
        let response = error_response(Some(self.revision), Some(&self.id), &mut error);
        (response, Role::of_error(&error))
    }

    /// Records that a check for `scope` has succeeded.
    pub fn use_scope(&self, scope: &str) {
        self.state.with(|state| state.scopes_used.insert(scope.to_owned()));
    }

    /// Returns the scopes that the result may depend on. A later reader must have them too.
    pub fn scopes_used(&self) -> Vec<String> {
        self.state.with(|state| state.scopes_used.iter().cloned().collect())
    }

    /// Resets the cancellation signal, so that a handler's next run does not inherit the last's.
    pub fn renew_cancellation(&self) {
        self.state.with(|state| state.cancellation = None);
    }

    pub fn cancellation(&self) -> Cancellation {
        self.state.with(|state| {
            let cancellation = state.cancellation.get_or_insert_default().clone();
            if state.abandoned {
                cancellation.cancel();
            }
            cancellation
        })
    }

    /// Ends the exchange without a reply. Returns the response stream, unless already ended.
    pub fn abandon(&self) -> Option<Arc<Outbox>> {
        let outbox = self.state.update(|state| {
            state.abandoned |= state.outbox.is_some();
            state.outbox.take()
        })?;
        self.cancellation();
        Some(outbox)
    }

    /// Ends the exchange with an error that has the text `reason`, unless it has already ended.
    pub fn fail(&self, reason: &str) {
        if let Some(outbox) = self.abandon() {
            let (response, role) = self.error_reply(RpcError::internal(reason));
            outbox.push(response, role);
        }
    }

    pub async fn abandoned(&self) {
        self.state.wait(|state| state.abandoned.then_some(())).await;
    }

    /// Takes the response stream for the reply, unless the exchange was abandoned.
    pub fn finish(&self) -> Option<Arc<Outbox>> {
        self.state.with(|state| {
            let outbox = state.outbox.take()?;
            if !self.only_replies
                && let Some(latest) = state.progress.as_deref_mut().and_then(Throttle::take)
            {
                outbox.push(latest, Role::Other);
            }
            Some(outbox)
        })
    }
}

/// Shows neither `_meta` nor what waits to be sent, which may hold secrets.
impl std::fmt::Debug for Exchange {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Exchange").field("id", &self.id).finish_non_exhaustive()
    }
}
