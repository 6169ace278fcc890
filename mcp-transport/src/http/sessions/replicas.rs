//! Keeps this replica's sessions in step with those of the others.

use std::{future::pending, time::Duration};

use mcp_core::{
    Caller,
    backend::{Inbox, SessionEvent, SessionName, SharedSession, Signal},
    jsonrpc::Message,
    wire::{Frame, lock, unless},
};

use super::{Key, Lease, Sessions, not_found};
use crate::http::{respond::Refusal, session_id};

const RETRY_PAUSE: Duration = Duration::from_secs(1);

impl Sessions {
    fn shared(&self, key: &Key) -> Option<SharedSession> {
        let backend = self.backend.clone().filter(|_| !key.is_legacy)?;
        let name = SessionName {
            caller: key.caller.key().map(String::from),
            random: format!("{:032x}", key.random),
        };
        Some(SharedSession { backend, name, idle_time: self.idle_time })
    }
}

impl Inbox for Sessions {
    fn receive(&self, signal: &Signal) {
        let (name, event) = match signal {
            Signal::Session(name, event) => (name, event),
            Signal::Refresh => return self.gaps.update(|gaps| *gaps += 1),
            _ => return,
        };
        let Some(random) = session_id::read_random(&name.random) else { return };
        let key = Key {
            caller: name.caller.as_ref().map(Caller::new).unwrap_or_default(),
            random,
            is_legacy: false,
        };
        let found = lock(&self.table)
            .entries
            .get(&key)
            .map(|entry| (entry.session.clone(), entry.stream.clone()));
        match (event, found, self.shared(&key)) {
            (SessionEvent::Changed(settings), ..) if settings.is_deleted => self.delete(&key),
            (SessionEvent::StreamOpened, Some((_, Some(stream))), _) => stream.close(),
            (_, Some((session, _)), Some(shared)) => shared.receive(&session, event),
            _ => {}
        }
    }
}

impl Lease {
    /// `None` in a process that is alone.
    pub fn shared(&self) -> Option<SharedSession> {
        self.sessions.shared(&self.key)
    }

    /// Learns what other replicas have done to the session, and says whether it could.
    pub async fn sync(&self, shared: &SharedSession) -> Result<bool, Refusal> {
        let is_synced = shared.sync(&self.session).await;
        if self.session.is_deleted() {
            self.sessions.delete(&self.key);
            return Err(not_found());
        }
        Ok(is_synced)
    }

    /// Passes on the answers and cancellations in `frame` that are for another replica's calls.
    pub async fn pass_on(&self, shared: &SharedSession, frame: &Frame) -> Result<(), Refusal> {
        for message in frame.messages() {
            match message {
                Message::Response(response) => shared.pass_answer(&self.session, response).await?,
                Message::Notification(notice) if notice.method == "notifications/cancelled" => {
                    if let Ok(Some(id)) = notice.params.get("requestId") {
                        shared.pass_cancellation(&self.session, id).await?;
                    }
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Keeps a session with a stream in step, though no request may come. It ends with the session.
    pub async fn stay_in_sync(&self) {
        let (Some(shared), gaps) = (self.shared(), &self.sessions.gaps) else {
            return pending().await;
        };
        shared.announce(SessionEvent::StreamOpened);
        let (mut seen, mut pause) = (gaps.with(|gaps| *gaps), shared.renewal_time());
        loop {
            let gap =
                gaps.wait(|gaps| (std::mem::replace(&mut seen, *gaps) != *gaps).then_some(()));
            let _either = unless(gap, tokio::time::sleep(pause)).await;
            let Ok(is_synced) = self.sync(&shared).await else { return };
            pause = if is_synced { shared.renewal_time() } else { RETRY_PAUSE };
        }
    }
}
