//! Opens a client's connection, and opens it again after a loss.

use std::{sync::Arc, time::Duration};

use backon::ExponentialBackoff;

use super::{
    ClientCore, ClientError, Link, Result,
    negotiation::{Negotiation, Session},
};
use crate::util::{Watched, catch_panic, unless};

/// The cap on a pause that a server asks for, since a longer one may be a mistake.
const LONGEST_PAUSE: Duration = Duration::from_secs(60 * 60);

/// Returns the pause before a retry: the client's `own`, or longer if the server has `asked`.
pub(super) fn pause_for(own: Option<Duration>, asked: Option<Duration>) -> Duration {
    own.max(asked).unwrap_or_default().min(LONGEST_PAUSE)
}

/// Whether a client has a connection.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum ClientState {
    /// The client has not connected yet.
    Starting,
    /// The client is connected.
    Ready,
    /// The client could not connect, or has lost its connection. It tries again when next used.
    Failed(ClientError),
    /// The client has been closed.
    Closed,
}

/// Holds the current connection. All calls share one attempt to open the next.
#[derive(Default)]
pub(super) struct Connector {
    slot: Watched<ConnectorState>,
}

#[derive(Default)]
struct ConnectorState {
    session: Option<Arc<Session>>,
    /// The latest link, even if negotiation on it has failed.
    link: Option<Arc<dyn Link>>,
    failure: Option<ClientError>,
    is_connecting: bool,
    is_closed: bool,
    attempts: u64,
    /// Until this time calls get the last failure, so that not every call tries a dead server.
    not_before: Duration,
    pauses: Option<ExponentialBackoff>,
}

impl Connector {
    pub fn state(&self) -> ClientState {
        self.slot.with(|slot| {
            let loss = slot.session.as_ref().map(|session| session.connection.loss());
            match (loss, slot.failure.clone()) {
                _ if slot.is_closed => ClientState::Closed,
                (Some(None), _) => ClientState::Ready,
                (_, Some(error)) | (Some(Some(error)), None) => ClientState::Failed(error),
                (None, None) => ClientState::Starting,
            }
        })
    }

    /// Returns the open session, or else the outcome of the one attempt that all callers share.
    pub async fn session(&self, client: &Arc<ClientCore>) -> Result<Arc<Session>> {
        let mut awaited = None;
        let outcome = |slot: &mut ConnectorState| {
            let has_ended = awaited.is_some_and(|attempt| slot.attempts > attempt);
            match (&slot.session, &slot.failure) {
                _ if slot.is_closed => return Some(Err(ClientError::Closed)),
                (Some(session), None) if has_ended || session.connection.loss().is_none() => {
                    return Some(Ok(session.clone()));
                }
                (_, Some(error)) if has_ended || !client.clock.has_reached(slot.not_before) => {
                    let wait = error.retry_after().filter(|_| !has_ended);
                    let left = wait.map(|_| client.clock.until(slot.not_before));
                    return Some(Err(error.clone().unsent().with_retry_after(left)));
                }
                _ => awaited = Some(slot.attempts),
            }
            // The attempt is spawned, so that it outlives the call that happened to start it.
            if !std::mem::replace(&mut slot.is_connecting, true) {
                let owned = client.clone();
                let attempt = async move { owned.connector.reconnect(&owned).await };
                client.runtime.spawn(Box::pin(attempt));
            }
            None
        };
        self.slot.wait(outcome).await
    }

    async fn reconnect(&self, client: &Arc<ClientCore>) {
        let known = self.slot.with(|slot| Some(slot.session.as_ref()?.server.revision));
        let attempt = async {
            // The previous child process may hold a lock or a port that the next one needs.
            self.close_link().await;
            let panicked =
                |panic| ClientError::invalid_input(format!("a panic in connecting: {panic}"));
            catch_panic(Negotiation(client).open(known)).await.map_err(panicked)?
        };
        let outcome = unless(attempt, self.closed()).await.unwrap_or(Err(ClientError::Closed));
        client.cache.clear();
        let unused = self.slot.update(|slot| {
            slot.is_connecting = false;
            slot.attempts += 1;
            match outcome {
                Ok(_) if slot.is_closed => {}
                Ok(session) => {
                    slot.session = Some(Arc::new(session));
                    (slot.failure, slot.pauses) = (None, None);
                    return None;
                }
                Err(error) => {
                    let pause = slot.pauses.get_or_insert_with(|| client.backoff()).next();
                    slot.not_before = client.clock.after(pause_for(pause, error.retry_after()));
                    slot.session = None;
                    slot.failure = Some(error);
                }
            }
            slot.link.clone()
        });
        if let Some(link) = unused {
            link.close().await;
        }
    }

    /// See [`Link::credentials`].
    pub fn credentials(&self) -> u64 {
        self.slot.with(|slot| slot.link.clone()).map_or(0, |link| link.credentials())
    }

    /// Returns true if the latest connection mirrors parts of a request in HTTP headers.
    pub fn sends_headers(&self) -> bool {
        self.slot.with(|slot| slot.session.clone()).is_some_and(|session| session.sends_headers())
    }

    pub fn hold_link(&self, link: Arc<dyn Link>) {
        self.slot.with(|slot| slot.link = Some(link));
    }

    /// Drops the connector's link, which closes once pending cancellations have been sent.
    pub fn release_link(&self) {
        let _dropped_after_the_lock = self.slot.with(|slot| slot.link.take());
    }

    async fn close_link(&self) {
        if let Some(link) = self.slot.with(|slot| slot.link.clone()) {
            link.close().await;
        }
    }

    pub async fn closed(&self) {
        self.slot.wait(|slot| slot.is_closed.then_some(())).await;
    }

    /// Fails all calls, and refuses new ones.
    pub fn shut(&self) {
        let session = self.slot.update(|slot| {
            slot.is_closed = true;
            slot.session.take()
        });
        if let Some(session) = session {
            session.connection.inbox.lose(ClientError::Closed);
        }
    }

    /// After [`shut`](Self::shut), waits until the link has closed, even one that was still opening.
    pub async fn finish_closing(&self) {
        self.slot.wait(|slot| (!slot.is_connecting).then_some(())).await;
        self.close_link().await;
    }
}
