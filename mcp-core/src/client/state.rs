//! What a client's clones share, and how it comes by a connection.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};

use super::{
    ClientBuilder, ClientError, Connect, Link, Result, cache::Cache, introduce::Session,
    watch::Watches,
};
use crate::{
    Runtime,
    live::Hub,
    runtime::Stopwatch,
    sync::{Watched, caught, unless},
};

/// How long closing waits for the cancellations of calls that were dropped just before.
const TIME_TO_CANCEL: Duration = Duration::from_secs(1);

/// More cancellations than this wait only for a server that has stopped reading.
const MOST_CANCELLATIONS: usize = 20_000;

/// A server that asks for a longer pause is tried again after this one, since it may have erred.
const LONGEST_PAUSE: Duration = Duration::from_secs(60 * 60);

/// The pause before another attempt: the client's `own`, or longer if the server has `asked`.
pub(super) fn pause_for(own: Option<Duration>, asked: Option<Duration>) -> Duration {
    own.max(asked).unwrap_or_default().min(LONGEST_PAUSE)
}

/// Whether a client has a connection.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum ClientState {
    /// It has not had one yet.
    Starting,
    /// It has one.
    Ready,
    /// It could not get one, or has lost it. It tries again when it is next used.
    Failed(ClientError),
    /// It was closed.
    Closed,
}

pub(super) struct Inner {
    pub settings: ClientBuilder,
    pub target: Box<dyn Connect>,
    pub runtime: Arc<dyn Runtime>,
    pub clock: Stopwatch,
    pub cache: Mutex<Cache>,
    pub hub: Arc<Hub>,
    pub watches: Watches,
    slot: Watched<Slot>,
    /// How many cancellations are on their way to the server.
    cancelling: Watched<usize>,
}

#[derive(Default)]
struct Slot {
    session: Option<Arc<Session>>,
    /// The latest link, also one on which no session came about.
    link: Option<Arc<dyn Link>>,
    failure: Option<ClientError>,
    is_connecting: bool,
    is_closed: bool,
    attempts: u64,
    /// Until then a call gets the last failure, so that a dead server is not tried by each.
    not_before: Duration,
    pauses: Option<ExponentialBackoff>,
}

impl Inner {
    pub fn new(settings: ClientBuilder, target: Box<dyn Connect>) -> Arc<Self> {
        let runtime = target.runtime();
        Arc::new(Self {
            settings,
            clock: Stopwatch::start(runtime.clone()),
            runtime,
            target,
            cache: Mutex::default(),
            hub: Arc::default(),
            watches: Watches::default(),
            slot: Watched::default(),
            cancelling: Watched::default(),
        })
    }

    /// Pauses that double from 0.1 s to 15 s, each with up to as much again by chance.
    pub fn backoff(&self) -> ExponentialBackoff {
        let mut seed = [0; 8];
        let _no_jitter = self.runtime.fill_random(&mut seed);
        let pauses = ExponentialBuilder::new()
            .with_min_delay(Duration::from_millis(100))
            .with_max_delay(Duration::from_secs(15));
        pauses.with_jitter().with_jitter_seed(u64::from_be_bytes(seed)).without_max_times().build()
    }

    pub fn state(&self) -> ClientState {
        self.slot.with(|slot| {
            match (
                slot.session.as_ref().map(|session| session.connection.loss()),
                slot.failure.clone(),
            ) {
                _ if slot.is_closed => ClientState::Closed,
                (Some(None), _) => ClientState::Ready,
                (_, Some(error)) | (Some(Some(error)), None) => ClientState::Failed(error),
                (None, None) => ClientState::Starting,
            }
        })
    }

    /// The open connection, or else the outcome of the one attempt that all callers share.
    pub async fn session(self: &Arc<Self>) -> Result<Arc<Session>> {
        let mut awaited = None;
        self.slot
            .wait(|slot| {
                let has_ended = awaited.is_some_and(|attempt| slot.attempts > attempt);
                match (&slot.session, &slot.failure) {
                    _ if slot.is_closed => return Some(Err(ClientError::Closed)),
                    (Some(session), None) if has_ended || session.connection.loss().is_none() => {
                        return Some(Ok(session.clone()));
                    }
                    (_, Some(error)) if has_ended || !self.clock.has_reached(slot.not_before) => {
                        let wait = error.retry_after().filter(|_| !has_ended);
                        let left = wait.map(|_| self.clock.until(slot.not_before));
                        return Some(Err(error.clone().unsent().with_retry_after(left)));
                    }
                    _ => awaited = Some(slot.attempts),
                }
                // In the background, so that it does not end with the call that happened to start it.
                if !std::mem::replace(&mut slot.is_connecting, true) {
                    self.runtime.spawn(Box::pin(self.clone().reconnect()));
                }
                None
            })
            .await
    }

    async fn reconnect(self: Arc<Self>) {
        let known = self.slot.with(|slot| Some(slot.session.as_ref()?.server.revision));
        let attempt = async {
            // A child may hold a lock or a port that the next one needs.
            self.close_link().await;
            let panicked =
                |panic| ClientError::invalid_input(format!("a panic in connecting: {panic}"));
            caught(self.introduce(known)).await.map_err(panicked)?
        };
        let outcome = unless(attempt, self.closed()).await.unwrap_or(Err(ClientError::Closed));
        self.forget();
        let unused = self.slot.update(|slot| {
            (slot.is_connecting, slot.attempts) = (false, slot.attempts + 1);
            match outcome {
                Ok(_) if slot.is_closed => {}
                Ok(session) => {
                    (slot.session, slot.failure, slot.pauses) =
                        (Some(Arc::new(session)), None, None);
                    return None;
                }
                Err(error) => {
                    let pause = slot.pauses.get_or_insert_with(|| self.backoff()).next();
                    let pause = pause_for(pause, error.retry_after());
                    (slot.session, slot.failure, slot.not_before) =
                        (None, Some(error), self.clock.after(pause));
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

    /// Whether the latest connection repeats parts of a request in HTTP headers.
    pub fn sends_headers(&self) -> bool {
        let session = self.slot.with(|slot| slot.session.clone());
        session.is_some_and(|session| session.connection.sends_headers(session.server.revision))
    }

    pub fn hold_link(&self, link: Arc<dyn Link>) {
        self.slot.with(|slot| slot.link = Some(link));
    }

    /// The link closes once cancellations that are on their way have gone out.
    pub fn release_link(&self) {
        let _dropped_after_the_lock = self.slot.with(|slot| slot.link.take());
    }

    async fn close_link(&self) {
        if let Some(link) = self.slot.with(|slot| slot.link.clone()) {
            link.close().await;
        }
    }

    /// Sends a cancellation in the background, even if its call was all that held the client.
    pub fn spawn_cancellation(self: &Arc<Self>, send: impl Future<Output = ()> + Send + 'static) {
        if self
            .cancelling
            .with(|count| (*count < MOST_CANCELLATIONS).then(|| *count += 1))
            .is_none()
        {
            return tracing::debug!("dropped a cancellation for a server that does not read");
        }
        let client = self.clone();
        self.runtime.spawn(Box::pin(async move {
            send.await;
            client.cancelling.update(|count| *count -= 1);
        }));
    }

    /// A task, or a handshake call over HTTP, would outlive the connection without these.
    pub async fn finish_cancellations(&self) {
        let sent = self.cancelling.wait(|count| (*count == 0).then_some(()));
        let _in_time = unless(sent, self.runtime.sleep(TIME_TO_CANCEL)).await;
    }

    pub async fn closed(&self) {
        self.slot.wait(|slot| slot.is_closed.then_some(())).await;
    }

    /// Fails all calls and takes no more.
    pub fn shut(&self) {
        let session = self.slot.update(|slot| {
            slot.is_closed = true;
            slot.session.take()
        });
        session.inspect(|session| session.connection.inbox.lose(ClientError::Closed));
        self.forget();
    }

    /// As [`shut`](Self::shut), and waits until the link has closed, even one that was still opening.
    pub async fn close(&self) {
        self.shut();
        self.slot.wait(|slot| (!slot.is_connecting).then_some(())).await;
        self.close_link().await;
    }
}
