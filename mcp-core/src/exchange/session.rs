//! What a server remembers about one client.

use std::{
    any::Any,
    sync::{Arc, Mutex},
};

use super::{Exchange, Handshake, Outbox, Role, Share};
use crate::{
    backend::Settings,
    protocol::{
        RequestId, Revision, RpcError,
        model::{ClientCapabilities, LogLevel},
        revision::error_response,
    },
    util::{RawJson, Watched, lock},
};

/// One connection's client, one HTTP session, or one HTTP request that has no session.
#[derive(Debug, Default)]
pub(crate) struct Session {
    id: Option<String>,
    is_passing: bool,
    state: Mutex<State>,
}

/// Keeps a proxy subscribed at its own server for as long as it lives.
pub(crate) type UpstreamGuard = Option<Box<dyn Any + Send + Sync>>;

/// What a subscription counts for in `session_bytes`: several tables have it, in two spellings.
pub(crate) fn kept_bytes(name: &str) -> usize {
    512 + 4 * name.len()
}

/// Where a client's response is put.
type Awaited = Arc<Watched<Option<Result<RawJson, RpcError>>>>;

#[derive(Debug, Default)]
struct State {
    handshake: Option<Arc<Handshake>>,
    settings: Settings,
    /// What these two count for in `session_bytes`.
    kept_for_handshake: Option<Share>,
    kept_for_settings: Option<Share>,
    /// A proxy's own subscriptions, by address.
    guards: Vec<(String, UpstreamGuard)>,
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
        let handshake = Handshake::new(revision, RawJson::of(&ClientCapabilities::default()), None);
        Self { is_passing: true, ..Self::new(None, Some(handshake)) }
    }

    /// The id that HTTP gave it.
    pub fn id(&self) -> Option<&str> {
        self.id.as_deref()
    }

    /// Whether it knows something that its id does not say.
    pub fn has_settings(&self) -> bool {
        self.with_settings(|settings| {
            settings.log_level.is_some() || !settings.subscriptions.is_empty()
        })
    }

    /// Cancels every running call. With a `reason`, each gets that as its reply.
    pub fn cancel_all(&self, reason: Option<&str>) {
        let calls = lock(&self.state).calls.clone();
        for call in calls {
            if let (Some(outbox), Some(reason)) = (call.abandon(), reason) {
                let mut error = RpcError::internal(reason);
                let response = error_response(Some(call.revision), Some(&call.id), &mut error);
                outbox.push(response, Role::of_error(&error));
            }
        }
    }

    /// Says that nobody reads `outbox` any more, which cancels the stateless calls that reply to
    /// it. The others go on, but are the first to give way at a limit.
    pub fn lose_reader(&self, outbox: &Arc<Outbox>) {
        let replies_there = |call: &&Arc<Exchange>| call.replies_to(outbox);
        let calls: Vec<_> = lock(&self.state).calls.iter().filter(replies_there).cloned().collect();
        for call in calls {
            if call.revision.is_stateless() {
                call.abandon();
            } else {
                call.endpoint.add_orphan(&call);
            }
        }
    }

    pub fn keep_for_handshake(&self, kept: Share) {
        lock(&self.state).kept_for_handshake = Some(kept);
    }

    /// Has `kept` count for its subscriptions as they are now.
    pub fn count_subscriptions(&self, mut kept: Share) {
        let state = &mut *lock(&self.state);
        kept.set(state.settings.subscriptions.iter().map(|uri| kept_bytes(uri)).sum());
        state.kept_for_settings = Some(kept);
    }

    pub(crate) fn handshake(&self) -> Option<Arc<Handshake>> {
        lock(&self.state).handshake.clone()
    }

    pub fn revision(&self) -> Option<Revision> {
        lock(&self.state).handshake.as_ref().map(|handshake| handshake.revision)
    }

    pub fn needs_structured_text(&self) -> bool {
        lock(&self.state).handshake.as_ref().is_some_and(|shaken| shaken.needs_structured_text)
    }

    /// Says whether this is its first handshake.
    pub fn shake_hands(&self, handshake: Handshake) -> bool {
        lock(&self.state).handshake.replace(Arc::new(handshake)).is_none()
    }

    /// The lowest level that the client gets. A script that has no session expects plain JSON.
    pub(crate) fn log_level(&self) -> Option<LogLevel> {
        self.with_settings(|settings| settings.log_level)
            .or((!self.is_passing).then_some(LogLevel::Info))
    }

    pub(crate) fn with_settings<R>(&self, use_them: impl FnOnce(&mut Settings) -> R) -> R {
        use_them(&mut lock(&self.state).settings)
    }

    /// Whether some replica has had it deleted.
    pub fn is_deleted(&self) -> bool {
        self.with_settings(|settings| settings.is_deleted)
    }

    /// Takes settings from a store or from another replica, unless it has newer ones.
    pub(crate) fn adopt(&self, newer: Settings) {
        self.with_settings(|settings| {
            if newer.version > settings.version {
                *settings = newer
            }
        });
    }

    /// Keeps `guard` in place of the one that `uri` had.
    pub fn keep_guard(&self, uri: String, guard: UpstreamGuard) {
        let guards = &mut lock(&self.state).guards;
        guards.retain(|(known, _)| *known != uri);
        guards.extend(guard.is_some().then_some((uri, guard)));
    }

    /// Waits for the client's response to `id` from now on, until the result is dropped.
    pub(crate) fn expect(&self, id: RequestId) -> Expected<'_> {
        let slot = Awaited::default();
        lock(&self.state).awaited.push((id, slot.clone()));
        Expected { session: self, slot }
    }

    pub(crate) fn is_asking(&self, id: &RequestId) -> bool {
        lock(&self.state).awaited.iter().any(|(known, _)| known == id)
    }

    pub(crate) fn is_running(&self, id: &RequestId) -> bool {
        lock(&self.state).calls.iter().any(|call| call.id == *id)
    }

    fn take_awaited(&self, id: &RequestId) -> Option<Awaited> {
        let awaited = &mut lock(&self.state).awaited;
        let index = awaited.iter().position(|(known, _)| known == id)?;
        Some(awaited.swap_remove(index).1)
    }

    /// Hands a client's response to the call that waits for it.
    pub(crate) fn answer(&self, id: Option<RequestId>, outcome: Result<RawJson, RpcError>) {
        match id.and_then(|id| self.take_awaited(&id)) {
            Some(slot) => slot.update(|slot| *slot = Some(outcome)),
            None => tracing::debug!("ignored a response to no request"),
        }
    }

    /// Lists a call, and gives the number that are listed.
    pub fn enter(&self, call: Arc<Exchange>) -> usize {
        let calls = &mut lock(&self.state).calls;
        calls.push(call);
        calls.len()
    }

    pub fn leave(&self, call: &Arc<Exchange>) {
        let calls = &mut lock(&self.state).calls;
        if let Some(index) = calls.iter().rposition(|listed| Arc::ptr_eq(listed, call)) {
            calls.swap_remove(index);
        }
    }

    pub(crate) fn cancel(&self, id: &RequestId) {
        let calls: Vec<_> =
            lock(&self.state).calls.iter().filter(|call| call.id == *id).cloned().collect();
        for call in calls {
            call.abandon();
        }
    }
}

/// A response that is being waited for.
pub(crate) struct Expected<'a> {
    session: &'a Session,
    slot: Awaited,
}

impl Expected<'_> {
    pub async fn response(&self) -> Result<RawJson, RpcError> {
        self.slot.wait(Option::take).await
    }
}

impl Drop for Expected<'_> {
    fn drop(&mut self) {
        lock(&self.session.state).awaited.retain(|(_, slot)| !Arc::ptr_eq(slot, &self.slot));
    }
}
