//! One request, from its admission to its only reply.

use std::{collections::BTreeSet, sync::Arc};

use super::{
    Connection, Endpoint, Outbox, ParamHeaders, Role, Session, admission::Admission,
    throttle::Throttle,
};
use crate::{
    Caller, Cancellation, Limits, RawJson, Revision, Runtime,
    jsonrpc::{Request, RequestId},
    sync::Watched,
};

pub(crate) struct Exchange {
    pub id: RequestId,
    pub revision: Revision,
    /// What its request counts for in `held_bytes`.
    pub size: usize,
    pub meta: Option<RawJson>,
    pub param_headers: Option<ParamHeaders>,
    pub endpoint: Arc<Endpoint>,
    pub session: Arc<Session>,
    pub only_replies: bool,
    pub(super) state: Watched<State>,
}

#[derive(Debug, Default)]
pub(super) struct State {
    /// The way back. The reply or a cancellation takes it, so nothing can follow either.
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
pub(crate) struct Running(pub(super) Arc<Exchange>);

impl Running {
    /// For a request that the endpoint has let in.
    pub(super) fn admitted(exchange: Arc<Exchange>, admission: Admission) -> Self {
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
    pub(super) fn new(
        request: &Request,
        revision: Revision,
        size: usize,
        connection: &Connection,
    ) -> Self {
        Self {
            id: request.id.clone(),
            revision,
            size,
            meta: request.params.raw("_meta").cloned(),
            param_headers: connection.param_headers.clone(),
            endpoint: connection.endpoint.clone(),
            session: connection.session.clone(),
            only_replies: connection.only_replies,
            state: Watched::new(State {
                outbox: Some(connection.outbox.clone()),
                ..State::default()
            }),
        }
    }

    pub fn detached(revision: Revision, runtime: Arc<dyn Runtime>, is_local: bool) -> Self {
        let mut endpoint = Endpoint::new(runtime, Limits::default(), Arc::default());
        endpoint.is_local = is_local;
        Self {
            id: 0.into(),
            revision,
            size: 0,
            meta: None,
            param_headers: None,
            endpoint: Arc::new(endpoint),
            session: Arc::default(),
            only_replies: true,
            state: Watched::default(),
        }
    }

    pub(super) fn outbox(&self) -> Option<Arc<Outbox>> {
        self.state.with(|state| state.outbox.clone())
    }

    pub(super) fn replies_to(&self, outbox: &Arc<Outbox>) -> bool {
        self.state.with(|state| state.outbox.as_ref().is_some_and(|own| Arc::ptr_eq(own, outbox)))
    }

    pub(super) fn with_admission<R>(&self, use_it: impl FnOnce(&mut Option<Admission>) -> R) -> R {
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

    /// Ends the exchange without a reply. Gives the way back, unless it had ended before.
    pub(super) fn abandon(&self) -> Option<Arc<Outbox>> {
        let outbox = self.state.update(|state| {
            state.abandoned |= state.outbox.is_some();
            state.outbox.take()
        })?;
        self.cancellation();
        Some(outbox)
    }

    pub(super) async fn abandoned(&self) {
        self.state.wait(|state| state.abandoned.then_some(())).await;
    }

    /// Takes the way back for the reply, unless the exchange was abandoned.
    pub(super) fn finish(&self) -> Option<Arc<Outbox>> {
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
