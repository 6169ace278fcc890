//! What a server remembers about one client.

use std::{
    any::Any,
    sync::{Arc, Mutex, OnceLock},
};

use super::{Exchange, Handshake, Open, Outbox, Share, SharedSession};
use crate::{
    backend::Settings,
    protocol::{
        RequestId, Revision, RpcError,
        model::{ClientCapabilities, LogLevel},
    },
    util::{RawJson, Watched, lock},
};

/// One connection's client, one HTTP session, or one HTTP request that has no session.
#[derive(Debug, Default)]
pub(crate) struct Session {
    id: Option<String>,
    is_one_shot: bool,
    /// Set if replicas share the session.
    pub shared: OnceLock<Box<SharedSession>>,
    state: Mutex<SessionState>,
}

/// Keeps a proxy subscribed at its upstream server until it is dropped.
pub(crate) type UpstreamGuard = Option<Box<dyn Any + Send + Sync>>;

/// Returns a subscription's cost in `session_bytes`. Several tables store it, in two spellings.
pub(crate) fn subscription_cost(name: &str) -> usize {
    512 + 4 * name.len()
}

type ResponseSlot = Arc<Watched<Option<Result<RawJson, RpcError>>>>;

#[derive(Debug, Default)]
struct SessionState {
    handshake: Option<Arc<Handshake>>,
    settings: Settings,
    /// The shares of `session_bytes` that `handshake` and `settings` take.
    handshake_share: Option<Share>,
    settings_share: Option<Share>,
    /// A proxy's upstream subscriptions, by URI.
    guards: Vec<(String, UpstreamGuard)>,
    awaited: Vec<(RequestId, ResponseSlot)>,
    /// The running calls. Not a map, because there are few, and careless clients reuse ids.
    calls: Vec<Arc<Exchange>>,
}

impl Session {
    pub fn new(id: Option<String>, handshake: Option<Handshake>) -> Self {
        let state = SessionState { handshake: handshake.map(Arc::new), ..SessionState::default() };
        Self { id, is_one_shot: false, shared: OnceLock::new(), state: Mutex::new(state) }
    }

    /// Creates a session for a single request that is neither stateless nor part of a session.
    pub fn one_shot(revision: Revision) -> Self {
        let handshake = Handshake::new(revision, RawJson::of(&ClientCapabilities::default()), None);
        Self { is_one_shot: true, ..Self::new(None, Some(handshake)) }
    }

    /// Returns the session's id, which only HTTP assigns.
    pub fn id(&self) -> Option<&str> {
        self.id.as_deref()
    }

    /// Returns true if the session has state that cannot be rebuilt from its id.
    pub fn has_settings(&self) -> bool {
        self.with_settings(|settings| {
            settings.log_level.is_some() || !settings.subscriptions.is_empty()
        })
    }

    /// Cancels every running call. With a `reason`, each gets an error with that text as its reply.
    pub fn cancel_all(&self, reason: Option<&str>) {
        for call in self.calls_where(|_| true) {
            match reason {
                Some(reason) => call.fail(reason),
                None => drop(call.abandon()),
            }
        }
    }

    /// Handles the loss of the reader of `outbox`. Stateless calls that reply there are cancelled.
    /// The others keep running as orphans, which are evicted at a limit.
    pub fn on_disconnect(&self, outbox: &Arc<Outbox>) {
        for call in self.calls_where(|call| call.replies_to(outbox)) {
            if call.revision.is_stateless() {
                call.abandon();
            } else {
                call.endpoint.add_orphan(&call);
            }
        }
    }

    /// Handles a new reader of `outbox`: the calls that reply there are no longer orphans.
    pub fn on_reconnect(&self, outbox: &Arc<Outbox>) {
        for call in self.calls_where(|call| call.replies_to(outbox)) {
            call.endpoint.remove_orphan(&call);
        }
    }

    pub fn set_handshake_share(&self, share: Share) {
        lock(&self.state).handshake_share = Some(share);
    }

    /// Sizes `share` for the session's current subscriptions, and keeps it.
    pub fn count_subscriptions(&self, mut share: Share) {
        let state = &mut *lock(&self.state);
        share.set(state.settings.subscriptions.iter().map(|uri| subscription_cost(uri)).sum());
        state.settings_share = Some(share);
    }

    pub(crate) fn handshake(&self) -> Option<Arc<Handshake>> {
        lock(&self.state).handshake.clone()
    }

    pub fn revision(&self) -> Option<Revision> {
        lock(&self.state).handshake.as_ref().map(|handshake| handshake.revision)
    }

    pub fn needs_structured_text(&self) -> bool {
        lock(&self.state).handshake.as_ref().is_some_and(|it| it.needs_structured_text)
    }

    /// Stores `handshake`. Returns true if it is the session's first.
    pub fn set_handshake(&self, handshake: Handshake) -> bool {
        lock(&self.state).handshake.replace(Arc::new(handshake)).is_none()
    }

    /// Returns the lowest log level that the client gets. The default is `info`, but a one-shot
    /// session gets no logs, because a script expects plain JSON and no event stream.
    pub(crate) fn log_level(&self) -> Option<LogLevel> {
        self.with_settings(|settings| settings.log_level)
            .or((!self.is_one_shot).then_some(LogLevel::Info))
    }

    pub(crate) fn with_settings<R>(&self, access: impl FnOnce(&mut Settings) -> R) -> R {
        access(&mut lock(&self.state).settings)
    }

    /// Returns true if the client has deleted the session, at any replica.
    pub fn is_deleted(&self) -> bool {
        self.with_settings(|settings| settings.is_deleted)
    }

    /// Adopts settings from the store or from another replica, if they are newer.
    pub(crate) fn adopt_settings(&self, newer: Settings) {
        self.with_settings(|settings| {
            if newer.version > settings.version {
                *settings = newer
            }
        });
    }

    /// Replaces the guard of the upstream subscription to `uri`.
    pub fn keep_guard(&self, uri: String, guard: UpstreamGuard) {
        let guards = &mut lock(&self.state).guards;
        guards.retain(|(known, _)| *known != uri);
        guards.extend(guard.is_some().then_some((uri, guard)));
    }

    /// Registers interest in the client's response to `id`, until the result is dropped.
    pub(crate) fn expect_response(&self, id: RequestId) -> AwaitedResponse<'_> {
        let slot = ResponseSlot::default();
        lock(&self.state).awaited.push((id, slot.clone()));
        AwaitedResponse { session: self, slot }
    }

    /// Tells other replicas, if there are any, that this one has the request. It never ends.
    pub async fn claim<T>(&self, kind: Open, id: &RequestId) -> T {
        match self.shared.get() {
            Some(shared) => Box::pin(shared.claim(kind, id)).await,
            None => std::future::pending().await,
        }
    }

    pub(crate) fn awaits_response(&self, id: &RequestId) -> bool {
        lock(&self.state).awaited.iter().any(|(known, _)| known == id)
    }

    pub(crate) fn is_running(&self, id: &RequestId) -> bool {
        lock(&self.state).calls.iter().any(|call| call.id == *id)
    }

    fn take_awaited(&self, id: &RequestId) -> Option<ResponseSlot> {
        let awaited = &mut lock(&self.state).awaited;
        let index = awaited.iter().position(|(known, _)| known == id)?;
        Some(awaited.swap_remove(index).1)
    }

    /// Hands a client's response to the call that waits for it.
    pub(crate) fn deliver_response(
        &self,
        id: Option<RequestId>,
        outcome: Result<RawJson, RpcError>,
    ) {
        match id.and_then(|id| self.take_awaited(&id)) {
            Some(slot) => slot.update(|slot| *slot = Some(outcome)),
            None => tracing::debug!("ignored a response to no request"),
        }
    }

    /// Registers a running call, and returns how many the session has.
    pub fn add_call(&self, call: Arc<Exchange>) -> usize {
        let calls = &mut lock(&self.state).calls;
        calls.push(call);
        calls.len()
    }

    pub fn remove_call(&self, call: &Arc<Exchange>) {
        let calls = &mut lock(&self.state).calls;
        if let Some(index) = calls.iter().rposition(|listed| Arc::ptr_eq(listed, call)) {
            calls.swap_remove(index);
        }
    }

    pub(crate) fn cancel(&self, id: &RequestId) {
        for call in self.calls_where(|call| call.id == *id) {
            call.abandon();
        }
    }

    /// Returns a copy of the matching calls, so that they can be used without the lock.
    fn calls_where(&self, matches: impl Fn(&Exchange) -> bool) -> Vec<Arc<Exchange>> {
        lock(&self.state).calls.iter().filter(|call| matches(call)).cloned().collect()
    }
}

pub(crate) struct AwaitedResponse<'a> {
    session: &'a Session,
    slot: ResponseSlot,
}

impl AwaitedResponse<'_> {
    pub async fn response(&self) -> Result<RawJson, RpcError> {
        self.slot.wait(Option::take).await
    }
}

impl Drop for AwaitedResponse<'_> {
    fn drop(&mut self) {
        lock(&self.session.state).awaited.retain(|(_, slot)| !Arc::ptr_eq(slot, &self.slot));
    }
}
