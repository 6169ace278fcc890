//! A handshake session that any replica may serve.
//!
//! The session's settings are a record in the store, which each request reads. Changes also go over
//! the bus, since the replica with the session's stream may get no request. The client's responses
//! and cancellations go over the bus too, to the replica that `whereabouts` names.

use std::time::Duration;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::{Open, Session};
use crate::{
    backend::{Audience, Backend, SessionEvent, SessionName, Settings, Signal},
    protocol::{RequestId, Response, RpcError},
    util::{RawJson, unless},
};

/// Redis drops a subscriber that is 32 MiB behind.
const MAX_RESPONSE_BYTES: usize = 8 << 20;
/// A response is sent up to this many times, in case the replica that awaits it is reconnecting.
const FORWARD_ATTEMPTS: usize = 4;
const RECEIPT_TIMEOUT: Duration = Duration::from_millis(500);

/// An edit of a session's settings. If it fails, it must leave them unchanged.
pub(crate) type SettingsChange<'a> = &'a (dyn Fn(&mut Settings) -> Result<(), RpcError> + Sync);

/// A handle to one session's record, and to the other replicas that may have that session.
#[derive(Debug, Clone)]
pub(crate) struct SharedSession {
    pub backend: Backend,
    pub name: SessionName,
    /// How long the session is kept without use.
    pub idle_time: Duration,
}

impl SharedSession {
    fn key(&self, session: &Session) -> String {
        let SessionName { caller, random } = &self.name;
        let key = match caller {
            Some(caller) => format!("session:{random}:{caller}"),
            None => format!("session:{random}"),
        };
        // Release 0.1, whose ids have version 1, stored sessions without the server's name.
        let is_version_1 = session.id().is_some_and(super::session_id::is_version_1);
        match self.backend.server_name().filter(|_| !is_version_1) {
            Some(server) => {
                format!("server:{}:{key}", utf8_percent_encode(server, NON_ALPHANUMERIC))
            }
            None => key,
        }
    }

    /// Returns how often a session that is in use has to be [synced](Self::sync).
    pub fn renewal_time(&self) -> Duration {
        self.idle_time / 4
    }

    /// Updates the older of `session` and its record from the newer, and renews the record. Returns
    /// false if the store is unavailable, which is no error: a session works without it.
    pub async fn sync(&self, session: &Session) -> bool {
        let backend = &self.backend;
        let key = self.key(session);
        let mut is_store_behind = false;
        let merging = backend.update(&key, |record: &mut Option<Settings>| {
            let stored_version = record.as_ref().map_or(0, |record| record.version);
            is_store_behind = session.with_settings(|own| own.version) > stored_version;
            if is_store_behind {
                *record = Some(session.with_settings(|own| own.clone()));
            }
            let now = backend.runtime().millis();
            let Some(record) = record else { return Ok(None) };
            let age = Duration::from_millis(now.saturating_sub(record.renewed));
            let is_due = is_store_behind || (!record.is_deleted && age >= self.renewal_time());
            if is_due {
                record.renewed = now;
            }
            Ok(is_due.then(|| self.time_to_live()))
        });
        let Some(record) = backend.if_available(merging).await else { return false };
        let Some(record) = record else { return true };
        if is_store_behind {
            // The replica with the session's stream may have found no record just before.
            self.announce(SessionEvent::Changed(record.clone()));
        }
        session.adopt_settings(record);
        true
    }

    /// Exceeds `idle_time`, since the last use may have come just before a renewal was due.
    fn time_to_live(&self) -> Duration {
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
            let stored = slot.take().filter(|stored| stored.version >= own.version);
            let record = slot.insert(stored.unwrap_or(own));
            change(record)?;
            // The version follows the clock, so it still rises if the store loses its records.
            record.renewed = self.backend.runtime().millis();
            record.version = record.renewed.max(record.version + 1);
            Ok(Some(self.time_to_live()))
        });
        let settings = changed.await?.unwrap_or_default();
        session.adopt_settings(settings.clone());
        // Sent before the reply, so that a new subscription covers the client's next change.
        let signal = self.signal(SessionEvent::Changed(settings));
        if self.backend.send(Audience::All, &signal).await.is_err() {
            self.backend.announce(Audience::All, &signal);
        }
        Ok(())
    }

    /// Deletes the session for all replicas.
    pub async fn delete(&self, session: &Session) -> Result<(), RpcError> {
        let delete = |settings: &mut Settings| {
            let version = settings.version;
            *settings = Settings { is_deleted: true, version, ..Settings::default() };
            Ok(())
        };
        self.change(session, &delete).await
    }

    fn signal(&self, event: SessionEvent) -> Signal {
        Signal::Session(self.name.clone(), event)
    }

    /// Sends `event` to the other replicas in the background.
    pub fn announce(&self, event: SessionEvent) {
        self.backend.announce(Audience::All, &self.signal(event));
    }

    /// Forwards a cancellation to the replica that runs the call, unless that is this one.
    pub async fn forward_cancellation(
        &self,
        session: &Session,
        id: RequestId,
    ) -> Result<(), RpcError> {
        if session.is_running(&id) {
            return Ok(());
        }
        let address = self.locate(Open::Call, &id).await;
        self.backend
            .send(address.as_deref().into(), &self.signal(SessionEvent::Cancelled(id)))
            .await
    }

    /// Forwards a client's response to the replica that awaits it, unless that is this one. Fails
    /// if the backend is unavailable, the response is too large, or no replica takes it.
    pub async fn forward_response(
        &self,
        session: &Session,
        response: &Response,
    ) -> Result<(), RpcError> {
        let Some(id) = response.id.clone().filter(|id| !session.awaits_response(id)) else {
            return Ok(());
        };
        let bytes = match &response.outcome {
            Ok(result) => result.as_str().len(),
            Err(error) => RawJson::of(error).as_str().len(),
        };
        if bytes > MAX_RESPONSE_BYTES {
            return Err(RpcError::invalid_request(format!(
                "An answer for another replica may have at most {MAX_RESPONSE_BYTES} bytes."
            )));
        }
        let receipt = session.expect_response(receipt_of(&id));
        let (address, outcome) =
            (self.locate(Open::InputRequest, &id).await, response.outcome.clone());
        let signal = self.signal(match (&address, self.backend.address()) {
            (Some(_), Some(own)) => SessionEvent::AnsweredAt(own.to_owned(), id, outcome),
            _ => SessionEvent::Answered(id, outcome),
        });
        for _ in 0..FORWARD_ATTEMPTS {
            self.backend.send(address.as_deref().into(), &signal).await?;
            let timeout = self.backend.runtime().sleep(RECEIPT_TIMEOUT);
            if unless(receipt.response(), timeout).await.is_ok() {
                return Ok(());
            }
        }
        Err(RpcError::new(
            RpcError::BUSY,
            "No replica has taken this answer. Its input request may have been withdrawn, or its replica may have stopped.",
        ))
    }

    /// Applies an event from another replica to this replica's copy of the session.
    pub fn receive(&self, session: &Session, event: &SessionEvent) {
        let take = |id: &RequestId, outcome: &Result<_, _>, sender| {
            if session.awaits_response(id) {
                session.deliver_response(Some(id.clone()), outcome.clone());
                self.backend.announce(sender, &self.signal(SessionEvent::Taken(id.clone())));
            }
        };
        match event {
            SessionEvent::Changed(settings) => session.adopt_settings(settings.clone()),
            SessionEvent::Cancelled(id) => session.cancel(id),
            SessionEvent::Answered(id, outcome) => take(id, outcome, Audience::All),
            SessionEvent::AnsweredAt(address, id, outcome) => {
                take(id, outcome, Audience::One(address))
            }
            SessionEvent::Taken(id) => {
                session.deliver_response(Some(receipt_of(id)), Ok(RawJson::of(&())))
            }
            SessionEvent::StreamOpened => {}
        }
    }
}

/// Returns the id under which a receipt is awaited. It cannot clash with an input request's number.
fn receipt_of(id: &RequestId) -> RequestId {
    format!("taken {id}").into()
}
