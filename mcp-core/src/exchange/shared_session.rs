//! A handshake session that any replica may serve.
//!
//! Its settings are a record, which each request reads. Changes also go over the bus, since the
//! replica with the session's stream may get no request. So do answers and cancellations.

use std::time::Duration;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::Session;
use crate::{
    backend::{Backend, SessionEvent, SessionName, Settings, Signal},
    protocol::{RequestId, Response, RpcError},
    util::{RawJson, unless},
};

/// How long a request waits for its session's record. It then goes on without.
const READ_TIME: Duration = Duration::from_millis(500);
/// Every replica gets each answer, and Redis drops a subscriber that is 32 MiB behind.
const LARGEST_ANSWER: usize = 8 << 20;
/// An answer is sent this often, in case the replica that waits for it is reconnecting.
const ANSWER_ATTEMPTS: usize = 4;
const ANSWER_PAUSE: Duration = Duration::from_millis(500);

/// It leaves the settings as they are if it fails.
pub(crate) type SettingsChange<'a> = &'a (dyn Fn(&mut Settings) -> Result<(), RpcError> + Sync);

/// The way to one session's record, and to the other replicas that may have that session.
#[derive(Debug, Clone)]
pub(crate) struct SharedSession {
    /// Where it is kept.
    pub backend: Backend,
    /// Which one it is.
    pub name: SessionName,
    /// For how long it is kept without use.
    pub idle_time: Duration,
}

impl SharedSession {
    fn key(&self, session: &Session) -> String {
        let SessionName { caller, random } = &self.name;
        let key = caller
            .iter()
            .fold(format!("session:{random}"), |key, caller| format!("{key}:{caller}"));
        // Release 0.1 has stored the sessions of its ids without the server's name.
        let is_version_1 = session.id().is_some_and(super::session_id::is_version_1);
        match self.backend.server_name().filter(|_| !is_version_1) {
            Some(server) => {
                format!("server:{}:{key}", utf8_percent_encode(server, NON_ALPHANUMERIC))
            }
            None => key,
        }
    }

    /// How often a session that is in use has to be [synced](Self::sync).
    pub fn renewal_time(&self) -> Duration {
        self.idle_time / 4
    }

    /// Brings `session` and its record to the newer of the two, and keeps the record from expiring.
    /// A session works without it, so this only says whether it could.
    pub async fn sync(&self, session: &Session) -> bool {
        let (backend, key) = (&self.backend, self.key(session));
        if backend.are_reads_paused() {
            return false;
        }
        let mut has_lost_it = false;
        let merging = backend.update(&key, |record: &mut Option<Settings>| {
            has_lost_it = session.with_settings(|own| own.version)
                > record.as_ref().map_or(0, |record| record.version);
            if has_lost_it {
                *record = Some(session.with_settings(|own| own.clone()));
            }
            let (now, renewal) = (backend.runtime().millis(), self.renewal_time());
            let is_due = |record: &&mut Settings| {
                has_lost_it
                    || (!record.is_deleted
                        && Duration::from_millis(now.saturating_sub(record.renewed)) >= renewal)
            };
            Ok(record.as_mut().filter(is_due).map(|record| {
                record.renewed = now;
                self.life()
            }))
        });
        let merged = unless(merging, backend.runtime().sleep(READ_TIME)).await;
        let Ok(Ok(record)) = merged.inspect_err(|()| backend.pause_reads()) else { return false };
        let Some(record) = record else { return true };
        if has_lost_it {
            // The replica with the session's stream may have found no record just before.
            self.announce(SessionEvent::Changed(record.clone()));
        }
        session.adopt(record);
        true
    }

    /// Long enough for a use that came just before a renewal was due.
    fn life(&self) -> Duration {
        self.idle_time.saturating_add(self.renewal_time())
    }

    /// Changes the settings for all replicas, or for none.
    pub async fn change(
        &self,
        session: &Session,
        change: SettingsChange<'_>,
    ) -> Result<(), RpcError> {
        let key = self.key(session);
        let changed = self.backend.update(&key, |slot: &mut Option<Settings>| {
            let own = session.with_settings(|own| own.clone());
            let record = slot
                .insert(slot.clone().filter(|stored| stored.version >= own.version).unwrap_or(own));
            change(record)?;
            // From the clock, so that it also rises after the store has lost its records.
            record.renewed = self.backend.runtime().millis();
            record.version = record.renewed.max(record.version + 1);
            Ok(Some(self.life()))
        });
        let settings = changed.await?.unwrap_or_default();
        session.adopt(settings.clone());
        // Before the reply, so that a change which the client then makes finds the subscription.
        let signal = self.signal(SessionEvent::Changed(settings));
        if self.backend.send(&signal).await.is_err() {
            self.backend.announce(&signal);
        }
        Ok(())
    }

    /// Deletes it for all replicas.
    pub async fn delete(&self, session: &Session) -> Result<(), RpcError> {
        self.change(session, &|settings| {
            *settings =
                Settings { is_deleted: true, version: settings.version, ..Settings::default() };
            Ok(())
        })
        .await
    }

    fn signal(&self, event: SessionEvent) -> Signal {
        Signal::Session(self.name.clone(), event)
    }

    /// Tells the other replicas in the background.
    pub fn announce(&self, event: SessionEvent) {
        self.backend.announce(&self.signal(event));
    }

    /// Passes a cancellation on, unless the request runs here.
    pub async fn pass_cancellation(
        &self,
        session: &Session,
        id: RequestId,
    ) -> Result<(), RpcError> {
        if session.is_running(&id) {
            Ok(())
        } else {
            self.backend.send(&self.signal(SessionEvent::Cancelled(id))).await
        }
    }

    /// Gets an answer to the replica that has asked, unless that is this one.
    /// Fails if the backend is away, the answer is too large, or no replica takes it.
    pub async fn pass_answer(
        &self,
        session: &Session,
        response: &Response,
    ) -> Result<(), RpcError> {
        let Some(id) = response.id.clone().filter(|id| !session.is_asking(id)) else {
            return Ok(());
        };
        let bytes = response
            .outcome
            .as_ref()
            .map_or_else(|error| RawJson::of(error).as_str().len(), |result| result.as_str().len());
        if bytes > LARGEST_ANSWER {
            return Err(RpcError::invalid_request(format!(
                "An answer for another replica may have at most {LARGEST_ANSWER} bytes."
            )));
        }
        let (receipt, signal) = (
            session.expect(receipt_of(&id)),
            self.signal(SessionEvent::Answered(id, response.outcome.clone())),
        );
        for _ in 0..ANSWER_ATTEMPTS {
            self.backend.send(&signal).await?;
            if unless(receipt.response(), self.backend.runtime().sleep(ANSWER_PAUSE)).await.is_ok()
            {
                return Ok(());
            }
        }
        Err(RpcError::new(
            RpcError::BUSY,
            "No replica has taken this answer. Its question may have been withdrawn, or its replica may have stopped.",
        ))
    }

    /// Applies another replica's news to this one's copy of the session.
    pub fn receive(&self, session: &Session, event: &SessionEvent) {
        match event {
            SessionEvent::Changed(settings) => session.adopt(settings.clone()),
            SessionEvent::Cancelled(id) => session.cancel(id),
            SessionEvent::Answered(id, outcome) if session.is_asking(id) => {
                session.answer(Some(id.clone()), outcome.clone());
                self.announce(SessionEvent::Taken(id.clone()));
            }
            SessionEvent::Taken(id) => session.answer(Some(receipt_of(id)), Ok(RawJson::of(&()))),
            SessionEvent::Answered(..) | SessionEvent::StreamOpened => {}
        }
    }
}

/// Questions have numbers as their ids, so this is none of them.
fn receipt_of(id: &RequestId) -> RequestId {
    format!("taken {id}").into()
}
