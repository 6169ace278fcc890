//! One request, from its admission to its only reply.

use std::{collections::BTreeSet, sync::Arc};

use http::request::Parts;

use super::{
    Caller, Endpoint, EndpointKind, Outbox, Role, Session, admission::Admission, throttle::Throttle,
};
use crate::{
    protocol::{Request, RequestId, Revision},
    util::{Cancellation, Limits, RawJson, Runtime, Watched},
};

/// Where a request comes from, and where its reply goes. All requests of a connection share this.
pub(crate) struct Origin {
    pub endpoint: Arc<Endpoint>,
    pub session: Arc<Session>,
    pub outbox: Arc<Outbox>,
    /// The head of a stateless HTTP request, whose headers have to repeat a tool's arguments.
    pub mirroring_head: Option<Arc<Parts>>,
    /// Whether the client takes nothing but replies.
    pub only_replies: bool,
}

pub(crate) struct Exchange {
    pub id: RequestId,
    pub revision: Revision,
    /// What its request counts for in `held_bytes`.
    pub size: usize,
    pub meta: Option<RawJson>,
    pub mirroring_head: Option<Arc<Parts>>,
    pub endpoint: Arc<Endpoint>,
    pub session: Arc<Session>,
    pub only_replies: bool,
    pub(super) state: Watched<State>,
}

#[derive(Debug, Default)]
pub(super) struct State {
    /// The response stream. The reply or a cancellation takes it, so nothing can follow either.
    pub outbox: Option<Arc<Outbox>>,
    pub progress: Option<Box<Throttle>>,
    abandoned: bool,
    /// Made when somebody asks, which most calls never do.
    cancellation: Option<Cancellation>,
    scopes_used: BTreeSet<String>,
    admission: Option<Admission>,
    /// How many [`Running`] there are. The admission ends with the last.
    runners: usize,
}

/// Work of one request, which counts towards the limits and which a shutdown waits for.
pub(crate) struct Running(pub Arc<Exchange>);

impl Running {
    /// For a request that the endpoint has let in.
    pub fn admitted(exchange: Arc<Exchange>, admission: Admission) -> Self {
        exchange.state.with(|state| (state.admission, state.runners) = (Some(admission), 1));
        Self(exchange)
    }

    /// For a handler that goes on after its request has ended.
    pub fn outlasting(exchange: &Arc<Exchange>, caller: &Caller) -> Self {
        let endpoint = &exchange.endpoint;
        endpoint.enter();
        let is_abandoned = exchange.state.with(|state| {
            state.runners += 1;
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
            state.runners -= 1;
            state.admission.take_if(|_| state.runners == 0);
        });
        self.0.endpoint.leave();
    }
}

impl Exchange {
    pub fn new(request: &Request, revision: Revision, size: usize, origin: &Origin) -> Self {
        Self {
            id: request.id.clone(),
            revision,
            size,
            meta: request.params.raw("_meta").cloned(),
            mirroring_head: origin.mirroring_head.clone(),
            endpoint: origin.endpoint.clone(),
            session: origin.session.clone(),
            only_replies: origin.only_replies,
            state: Watched::new(State { outbox: Some(origin.outbox.clone()), ..State::default() }),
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

    pub fn with_admission<R>(&self, use_it: impl FnOnce(&mut Option<Admission>) -> R) -> R {
        self.state.with(|state| use_it(&mut state.admission))
    }

    /// Notes that the caller was asked for `scope`, and had it.
    pub fn use_scope(&self, scope: &str) {
        self.state.with(|state| state.scopes_used.insert(scope.to_owned()));
    }

    /// The scopes that the result may depend on, which whoever reads it later must have too.
    pub fn scopes_used(&self) -> Vec<String> {
        self.state.with(|state| state.scopes_used.iter().cloned().collect())
    }

    /// Gives the next run of a handler a signal that nothing in the last run has raised.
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

    /// Ends the exchange without a reply. Gives the response stream, unless it had ended before.
    pub fn abandon(&self) -> Option<Arc<Outbox>> {
        let outbox = self.state.update(|state| {
            state.abandoned |= state.outbox.is_some();
            state.outbox.take()
        })?;
        self.cancellation();
        Some(outbox)
    }

    pub async fn abandoned(&self) {
        self.state.wait(|state| state.abandoned.then_some(())).await;
    }

    /// Takes the response stream for the reply, unless the exchange was abandoned.
    pub fn finish(&self) -> Option<Arc<Outbox>> {
        self.state.with(|state| {
            let outbox = state.outbox.take()?;
            let latest = state
                .progress
                .as_mut()
                .filter(|_| !self.only_replies)
                .and_then(|throttle| throttle.take());
            latest.map(|progress| outbox.push(progress, Role::Other));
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
