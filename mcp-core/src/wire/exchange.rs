//! One request, from its admission to its only reply.

use std::{collections::BTreeSet, sync::Arc};

use super::{
    Budget, Connection, Endpoint, Outbox, ParamHeaders, Role, Session, throttle::Throttle,
};
use crate::{
    Cancellation, Limits, RawJson, Revision, Runtime,
    jsonrpc::{Request, RequestId},
    sync::Watched,
};

pub(crate) struct Exchange {
    pub id: RequestId,
    pub revision: Revision,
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
}

impl Exchange {
    pub(super) fn new(request: &Request, revision: Revision, connection: &Connection) -> Self {
        Self {
            id: request.id.clone(),
            revision,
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
        let limits = Limits::default();
        let mut endpoint = Endpoint::new(runtime, limits, Budget::new(&limits));
        endpoint.is_local = is_local;
        Self {
            id: 0.into(),
            revision,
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
