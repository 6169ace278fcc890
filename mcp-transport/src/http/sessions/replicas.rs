//! Keeps this replica's sessions in step with those of the others.

use std::{
    fmt::Debug,
    sync::{Arc, Weak},
    time::Duration,
};

use mcp_core::{
    BuildError, Caller, Service, async_trait,
    backend::{Backend, Inbox, SessionEvent, SessionName, SharedSession, Signal},
    jsonrpc::Message,
    wire::{Frame, Values, lock, unless},
};
use tokio::{task::AbortHandle, time::sleep};

use super::{Key, Lease, Sessions, not_found};
use crate::{
    http::{respond::Refusal, session_id::Random},
    runtime::spawn,
};

const RETRY_PAUSE: Duration = Duration::from_secs(1);

/// A [`Backend`] as a server holds it, so that a program which sets none is built without its code.
#[async_trait]
pub(in crate::http) trait Replicas: Debug + Send + Sync {
    /// Gives the handle through which this server's sessions are shared from now on.
    fn join(
        &self,
        service: &dyn Service,
        sessions: &Arc<Sessions>,
    ) -> Result<Arc<dyn Replicas>, BuildError>;

    /// Learns what other replicas have done to the session, and says whether it could.
    async fn sync(&self, lease: &Lease) -> Result<bool, Refusal>;

    /// Passes on the answers and cancellations in `frame` that are for another replica's calls.
    /// Gives what the frame's requests need to share their settings.
    async fn pass_on(&self, lease: &Lease, frame: &Frame) -> Result<Values, Refusal>;

    /// Keeps a session with a stream in step, though no request may come. It ends with the session.
    async fn stay_in_sync(&self, lease: &Lease);

    async fn delete(&self, lease: &Lease) -> Result<(), Refusal>;

    /// Waits until what was sent in the background has gone out.
    async fn flushed(&self);
}

impl Sessions {
    fn shared(&self, key: &Key, backend: &Backend) -> SharedSession {
        let name = SessionName {
            caller: key.caller.key().map(String::from),
            random: key.random.to_string(),
        };
        SharedSession { backend: backend.clone(), name, idle_time: self.idle_time }
    }

    /// Writes the settings of idle sessions again, if the store has lost them. No request would,
    /// and the next one may reach a replica that has never seen the session.
    fn restore_idle(&self, backend: &Backend) {
        let table = lock(&self.table);
        let idle = table.entries.iter().filter(|(key, entry)| {
            !key.is_legacy && entry.stream.is_none() && entry.session.has_settings()
        });
        let mut left: Vec<_> = idle
            .map(|(key, entry)| (self.shared(key, backend), Arc::downgrade(&entry.session)))
            .collect();
        let restoring = async move {
            while let Some((shared, session)) = left.last() {
                match session.upgrade() {
                    Some(session) if !shared.sync(&session).await => sleep(RETRY_PAUSE).await,
                    _ => drop(left.pop()),
                }
            }
        };
        let restoring = spawn(&self.runtime, restoring).abort_handle();
        lock(&self.restoring).replace(restoring).inspect(AbortHandle::abort);
    }
}

impl Lease {
    fn shared(&self, backend: &Backend) -> SharedSession {
        self.sessions.shared(&self.key, backend)
    }
}

#[async_trait]
impl Replicas for Backend {
    fn join(
        &self,
        service: &dyn Service,
        sessions: &Arc<Sessions>,
    ) -> Result<Arc<dyn Replicas>, BuildError> {
        service.attach(self)?;
        let own = self.for_server(service.server_name());
        let news = || Arc::new(News(Arc::downgrade(sessions), own.clone())) as _;
        own.listen(Arc::downgrade(sessions.inbox.get_or_init(news)));
        Ok(Arc::new(own))
    }

    async fn sync(&self, lease: &Lease) -> Result<bool, Refusal> {
        let is_synced = lease.shared(self).sync(&lease.session).await;
        if lease.session.is_deleted() {
            lease.sessions.delete(&lease.key);
            return Err(not_found());
        }
        Ok(is_synced)
    }

    async fn pass_on(&self, lease: &Lease, frame: &Frame) -> Result<Values, Refusal> {
        let shared = lease.shared(self);
        for message in frame.messages() {
            match message {
                Message::Response(response) => shared.pass_answer(&lease.session, response).await?,
                Message::Notification(notice) if notice.method == "notifications/cancelled" => {
                    if let Ok(Some(id)) = notice.params.get("requestId") {
                        shared.pass_cancellation(&lease.session, id).await?;
                    }
                }
                _ => {}
            }
        }
        Ok(shared.into_values())
    }

    async fn stay_in_sync(&self, lease: &Lease) {
        let (shared, gaps) = (lease.shared(self), &lease.sessions.gaps);
        shared.announce(SessionEvent::StreamOpened);
        let (mut seen, mut pause) = (gaps.with(|gaps| *gaps), shared.renewal_time());
        loop {
            let gap =
                gaps.wait(|gaps| (std::mem::replace(&mut seen, *gaps) != *gaps).then_some(()));
            let _either = unless(gap, sleep(pause)).await;
            let Ok(is_synced) = self.sync(lease).await else { return };
            pause = if is_synced { shared.renewal_time() } else { RETRY_PAUSE };
        }
    }

    async fn delete(&self, lease: &Lease) -> Result<(), Refusal> {
        Ok(lease.shared(self).delete(&lease.session).await?)
    }

    async fn flushed(&self) {
        Backend::flushed(self).await;
    }
}

/// Applies what other replicas say.
struct News(Weak<Sessions>, Backend);

impl Inbox for News {
    fn receive(&self, signal: &Signal) {
        let Some(sessions) = self.0.upgrade() else { return };
        let (name, event) = match signal {
            Signal::Session(name, event) => (name, event),
            Signal::Refresh => {
                sessions.gaps.update(|gaps| *gaps += 1);
                return sessions.restore_idle(&self.1);
            }
            _ => return,
        };
        let Some(random) = Random::read(&name.random) else { return };
        let caller = name.caller.as_ref().map(Caller::new).unwrap_or_default();
        let key = Key { caller, random, is_legacy: false };
        let found = lock(&sessions.table)
            .entries
            .get(&key)
            .map(|entry| (entry.session.clone(), entry.stream.clone()));
        match (event, found) {
            (SessionEvent::Changed(settings), _) if settings.is_deleted => sessions.delete(&key),
            (SessionEvent::StreamOpened, Some((_, Some(stream)))) => stream.close(),
            (_, Some((session, _))) => sessions.shared(&key, &self.1).receive(&session, event),
            (_, None) => {}
        }
    }
}
