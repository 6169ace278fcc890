//! What a server remembers about one client.

use std::sync::{Arc, Mutex};

use super::{Exchange, Role};
use crate::{
    RawJson, Revision,
    jsonrpc::{Request, RequestId, RpcError},
    model::{ClientCapabilities, Implementation, LogLevel},
    revision::{error_response, negotiate},
    sync::lock,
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
    state: Mutex<State>,
}

#[derive(Debug, Default)]
struct State {
    handshake: Option<Arc<Handshake>>,
    log_level: Option<LogLevel>,
    /// Not a map: it is short, and careless clients reuse ids.
    calls: Vec<Arc<Exchange>>,
}

impl Session {
    /// A session that may have an id, and may have had its handshake elsewhere.
    pub fn new(id: Option<String>, handshake: Option<Handshake>) -> Self {
        Self {
            id,
            state: Mutex::new(State { handshake: handshake.map(Arc::new), ..State::default() }),
        }
    }

    /// The session of one handshake request that names none, which is served on its own.
    pub fn passing(revision: Revision) -> Self {
        Self::new(
            None,
            Some(Handshake {
                revision,
                capabilities: RawJson::of(&ClientCapabilities::default()),
                client: None,
            }),
        )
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
        lock(&self.state).log_level.is_some()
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

    pub(super) fn shake_hands(&self, handshake: Handshake) {
        lock(&self.state).handshake = Some(Arc::new(handshake));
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
