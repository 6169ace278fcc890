//! What a server remembers about one client.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
};

use super::{Exchange, Role};
use crate::{
    Limits, RawJson, Revision,
    jsonrpc::{Request, RequestId, RpcError},
    live::Guard,
    model::{ClientCapabilities, Implementation, LogLevel},
    revision::{error_response, negotiate},
    sync::{Watched, lock},
};

/// What `initialize` settled.
#[derive(Debug, Clone)]
pub struct Handshake {
    /// The revision that both sides speak.
    pub revision: Revision,
    /// What the client can do: an object, as text, which keeps an idle session small.
    pub capabilities: RawJson,
    /// Who it says that it is.
    pub client: Option<Implementation>,
}

impl Handshake {
    /// Reads an `initialize` request. What is missing or odd counts as not said.
    pub fn of(initialize: &Request) -> Self {
        let capabilities: ClientCapabilities =
            initialize.params.get("capabilities").ok().flatten().unwrap_or_default();
        Self {
            revision: negotiate(initialize),
            capabilities: RawJson::of(&capabilities),
            client: initialize.params.get("clientInfo").ok().flatten(),
        }
    }
}

/// One connection's client, one HTTP session, or one HTTP request that has no session.
#[derive(Debug, Default)]
pub struct Session {
    id: Option<String>,
    is_passing: bool,
    state: Mutex<State>,
}

/// Where a client's response is put.
pub(super) type Awaited = Arc<Watched<Option<Result<RawJson, RpcError>>>>;

#[derive(Debug, Default)]
struct State {
    handshake: Option<Arc<Handshake>>,
    log_level: Option<LogLevel>,
    subscriptions: BTreeMap<String, Guard>,
    subscription_bytes: usize,
    awaited: Vec<(RequestId, Awaited)>,
    /// Not a map: it is short, and careless clients reuse ids.
    calls: Vec<Arc<Exchange>>,
}

impl Session {
    /// A session that may have an id, and may have had its handshake elsewhere.
    pub fn new(id: Option<String>, handshake: Option<Handshake>) -> Self {
        Self {
            id,
            is_passing: false,
            state: Mutex::new(State { handshake: handshake.map(Arc::new), ..State::default() }),
        }
    }

    /// The session of one handshake request that names none, which is served on its own.
    pub fn passing(revision: Revision) -> Self {
        let handshake = Handshake {
            revision,
            capabilities: RawJson::of(&ClientCapabilities::default()),
            client: None,
        };
        Self { is_passing: true, ..Self::new(None, Some(handshake)) }
    }

    /// Whether a request for `method` leaves a setting behind.
    pub fn is_changed_by(method: &str) -> bool {
        matches!(method, "logging/setLevel" | "resources/subscribe")
    }

    /// The id that HTTP gave it.
    pub fn id(&self) -> Option<&str> {
        self.id.as_deref()
    }

    /// Whether it knows something that its id does not say.
    pub fn has_settings(&self) -> bool {
        let state = lock(&self.state);
        state.log_level.is_some() || !state.subscriptions.is_empty()
    }

    /// Cancels every running call. With a `reason`, each gets that as its reply.
    pub fn cancel_all(&self, reason: Option<&str>) {
        let calls = lock(&self.state).calls.clone();
        for call in calls {
            if let (Some(outbox), Some(reason)) = (call.abandon(), reason) {
                let mut error = RpcError::internal(reason);
                let response = error_response(Some(call.revision), Some(&call.id), &mut error);
                outbox.push(response, Role::Error(error.code));
            }
        }
    }

    pub(crate) fn handshake(&self) -> Option<Arc<Handshake>> {
        lock(&self.state).handshake.clone()
    }

    pub(super) fn revision(&self) -> Option<Revision> {
        lock(&self.state).handshake.as_ref().map(|handshake| handshake.revision)
    }

    /// Says whether this is its first handshake.
    pub(super) fn shake_hands(&self, handshake: Handshake) -> bool {
        lock(&self.state).handshake.replace(Arc::new(handshake)).is_none()
    }

    /// The lowest level that the client gets. A script that has no session expects plain JSON.
    pub(crate) fn log_level(&self) -> Option<LogLevel> {
        lock(&self.state).log_level.or((!self.is_passing).then_some(LogLevel::Info))
    }

    pub(crate) fn subscribe(
        &self,
        uri: String,
        guard: Guard,
        limits: &Limits,
    ) -> Result<(), RpcError> {
        let state = &mut *lock(&self.state);
        if !state.subscriptions.contains_key(&uri) {
            state.subscription_bytes =
                check_subscriptions(state.subscription_bytes + subscription_size(&uri), limits)?;
            state.subscriptions.insert(uri, guard);
        }
        Ok(())
    }

    pub(crate) fn unsubscribe(&self, uri: &str) {
        let state = &mut *lock(&self.state);
        state.subscription_bytes -=
            state.subscriptions.remove(uri).map_or(0, |_| subscription_size(uri));
    }

    pub(crate) fn subscriptions<R>(&self, read: impl FnOnce(&BTreeMap<String, Guard>) -> R) -> R {
        read(&lock(&self.state).subscriptions)
    }

    pub(super) fn expect(&self, id: RequestId) -> Awaited {
        let slot = Awaited::default();
        lock(&self.state).awaited.push((id, slot.clone()));
        slot
    }

    pub(super) fn take_awaited(&self, id: &RequestId) -> Option<Awaited> {
        let awaited = &mut lock(&self.state).awaited;
        let index = awaited.iter().position(|(known, _)| known == id)?;
        Some(awaited.swap_remove(index).1)
    }

    /// Hands a client's response to the call that waits for it.
    pub(super) fn answer(&self, id: Option<RequestId>, outcome: Result<RawJson, RpcError>) {
        match id.and_then(|id| self.take_awaited(&id)) {
            Some(slot) => slot.update(|slot| *slot = Some(outcome)),
            None => tracing::debug!("ignored a response to no request"),
        }
    }

    pub(crate) fn set_log_level(&self, level: LogLevel) {
        lock(&self.state).log_level = Some(level);
    }

    /// Lists a call, and gives the number that are listed.
    pub(super) fn enter(&self, call: Arc<Exchange>) -> usize {
        let calls = &mut lock(&self.state).calls;
        calls.push(call);
        calls.len()
    }

    pub(super) fn leave(&self, call: &Arc<Exchange>) {
        let calls = &mut lock(&self.state).calls;
        if let Some(index) = calls.iter().rposition(|listed| Arc::ptr_eq(listed, call)) {
            calls.swap_remove(index);
        }
    }

    pub(super) fn cancel(&self, id: &RequestId) {
        let calls: Vec<_> =
            lock(&self.state).calls.iter().filter(|call| call.id == *id).cloned().collect();
        for call in calls {
            call.abandon();
        }
    }
}

/// What an address or a task id counts for. Even a short one takes its place in tables.
pub(crate) fn subscription_size(name: &str) -> usize {
    name.len().max(64)
}

/// Passes `bytes` on, if one listener may subscribe to that much.
pub(crate) fn check_subscriptions(bytes: usize, limits: &Limits) -> Result<usize, RpcError> {
    let limit = limits.subscription_bytes;
    let refusal = || {
        RpcError::invalid_params(format!(
            "The subscriptions are larger than the limit of {limit} bytes (`subscription_bytes`)."
        ))
    };
    (bytes <= limit).then_some(bytes).ok_or_else(refusal)
}
