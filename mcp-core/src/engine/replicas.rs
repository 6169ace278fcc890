//! Keeps this replica's sessions in sync with those of the others.

use std::{sync::Arc, time::Duration};

use super::{
    Refused,
    sessions::{Key, Lease, Sessions},
};
use crate::{
    backend::{Backend, Inbox, SessionEvent, SessionName, Signal},
    exchange::{SharedSession, session_id::Random},
    protocol::{Message, jsonrpc::parse::Frame},
    util::{Watched, unless},
};

const RETRY_PAUSE: Duration = Duration::from_secs(1);

pub(super) struct Replicas {
    pub backend: Backend,
    sessions: Arc<Sessions>,
    idle_time: Duration,
    /// Counts the outages of the bus, during which signals may have been missed.
    outages: Arc<Watched<u64>>,
}

impl Replicas {
    /// Shares `sessions` through `backend` for as long as the result lives.
    pub fn join(backend: Backend, sessions: Arc<Sessions>, idle_time: Duration) -> Arc<Self> {
        let replicas = Arc::new(Self { backend, sessions, idle_time, outages: Arc::default() });
        replicas.backend.listen(Arc::<Self>::downgrade(&replicas));
        replicas
    }

    pub fn shared(&self, key: &Key) -> SharedSession {
        let name = SessionName {
            caller: key.caller.key().map(String::from),
            random: key.random.to_string(),
        };
        SharedSession { backend: self.backend.clone(), name, idle_time: self.idle_time }
    }

    /// Applies other replicas' changes to the session. Returns false if the store is unavailable.
    pub async fn sync(&self, lease: &Lease) -> Result<bool, Refused> {
        let is_synced = self.shared(&lease.key).sync(&lease.session).await;
        if lease.session.is_deleted() {
            lease.delete();
            return Err(Refused::NoSession);
        }
        Ok(is_synced)
    }

    /// Forwards the responses and cancellations in `frame` that are for another replica's calls.
    pub async fn forward(&self, lease: &Lease, frame: &Frame) -> Result<(), Refused> {
        let shared = self.shared(&lease.key);
        for message in frame.messages() {
            match message {
                Message::Response(response) => {
                    shared.forward_response(&lease.session, response).await?
                }
                Message::Notification(sent) if sent.method == "notifications/cancelled" => {
                    if let Ok(Some(id)) = sent.params.get("requestId") {
                        shared.forward_cancellation(&lease.session, id).await?;
                    }
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Syncs a session that has a stream, even if no request comes, until the session is deleted.
    pub async fn stay_in_sync(&self, lease: &Lease) {
        let shared = self.shared(&lease.key);
        shared.announce(SessionEvent::StreamOpened);
        let mut pause = shared.renewal_time();
        let mut seen = self.outages.with(|outages| *outages);
        loop {
            let outage = next_outage(&self.outages, seen);
            seen = unless(outage, self.backend.runtime().sleep(pause)).await.unwrap_or(seen);
            let Ok(is_synced) = self.sync(lease).await else { return };
            pause = if is_synced { shared.renewal_time() } else { RETRY_PAUSE };
        }
    }

    /// Writes the settings of idle sessions again, if the store has lost them. No request does that
    /// for an idle session, and its next one may reach a replica that has never seen it.
    fn restore_idle(&self) {
        let outages = self.outages.clone();
        let seen = outages.with(|outages| *outages);
        let idle: Vec<_> = (self.sessions.idle().iter())
            .map(|(key, session)| (self.shared(key), Arc::downgrade(session)))
            .collect();
        let restoring = async move {
            for (shared, session) in idle {
                while let Some(session) = session.upgrade()
                    && !shared.sync(&session).await
                {
                    drop(session);
                    shared.backend.runtime().sleep(RETRY_PAUSE).await;
                }
            }
        };
        self.backend.runtime().spawn(Box::pin(async move {
            // Another outage starts a new restore, which replaces this one.
            let _either = unless(restoring, next_outage(&outages, seen)).await;
        }));
    }

    fn apply(&self, name: &SessionName, event: &SessionEvent) {
        let Some(random) = Random::read(&name.random) else { return };
        let key = Key::new(name.caller.as_deref(), random);
        match (event, self.sessions.find(&key)) {
            (SessionEvent::Changed(settings), _) if settings.is_deleted => {
                self.sessions.delete(&key)
            }
            (SessionEvent::StreamOpened, Some((_, Some(stream)))) => stream.close(),
            (_, Some((session, _))) => self.shared(&key).receive(&session, event),
            (_, None) => {}
        }
    }
}

/// Waits until there have been more outages than `seen`, and returns their number.
async fn next_outage(outages: &Watched<u64>, seen: u64) -> u64 {
    outages.wait(|outages| (*outages != seen).then_some(*outages)).await
}

impl Inbox for Replicas {
    fn receive(&self, signal: &Signal) {
        match signal {
            Signal::Session(name, event) => self.apply(name, event),
            Signal::Refresh => {
                self.outages.update(|outages| *outages += 1);
                self.restore_idle();
            }
            _ => {}
        }
    }
}
