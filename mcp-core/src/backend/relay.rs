//! Keeps a bus connected, and carries signals over it.

use std::{
    collections::VecDeque,
    io,
    sync::{Arc, Mutex, Weak},
    time::Duration,
};

use futures_util::StreamExt;

use super::{Audience, Bus, Inbox, Signal, Versioned, decode, encode, with_timeout};
use crate::util::{BoxStream, Runtime, Stopwatch, Watched, lock, unless};

/// The most signals that can wait for the bus. A full queue is replaced by one `Signal::Refresh`.
const MAX_QUEUED: usize = 10_000;
const RETRY_PAUSE: Duration = Duration::from_millis(250);

/// How long other replicas are given after an outage to write their records again.
const TIME_TO_RESTORE: Duration = Duration::from_secs(3);

#[derive(Clone, PartialEq)]
struct Outgoing {
    /// `None` for all replicas.
    address: Option<String>,
    message: Vec<u8>,
}

struct Recipient {
    inbox: Weak<dyn Inbox>,
    /// The name of the server that the inbox belongs to.
    server: Option<Arc<str>>,
}

/// Sends and receives signals in a background task, which stops when the relay is dropped.
pub(super) struct Relay(Arc<BusConnection>);

/// The state that a relay shares with its background task.
struct BusConnection {
    runtime: Arc<dyn Runtime>,
    clock: Stopwatch,
    bus: Arc<dyn Bus>,
    /// This process's random address. It also marks its own messages, which it does not handle twice.
    origin: String,
    queue: Watched<VecDeque<Outgoing>>,
    inboxes: Mutex<Vec<Recipient>>,
    /// The end of `TIME_TO_RESTORE` after the latest outage.
    recovering_until: Watched<Duration>,
    stopped: Watched<bool>,
}

impl Relay {
    pub async fn connect(runtime: Arc<dyn Runtime>, bus: Arc<dyn Bus>) -> io::Result<Self> {
        let origin = runtime.random_id()?;
        let messages = with_timeout(&*runtime, bus.subscribe_as(&origin)).await?;
        Ok(Self::start(runtime, bus, origin, Some(messages)))
    }

    pub fn connect_lazily(runtime: Arc<dyn Runtime>, bus: Arc<dyn Bus>) -> io::Result<Self> {
        Ok(Self::start(runtime.clone(), bus, runtime.random_id()?, None))
    }

    fn start(
        runtime: Arc<dyn Runtime>,
        bus: Arc<dyn Bus>,
        origin: String,
        messages: Option<BoxStream<'static, Vec<u8>>>,
    ) -> Self {
        let connection = Arc::new(BusConnection {
            origin,
            clock: Stopwatch::start(runtime.clone()),
            runtime,
            bus,
            queue: Watched::default(),
            inboxes: Mutex::default(),
            recovering_until: Watched::default(),
            stopped: Watched::default(),
        });
        let relay = Self(connection.clone());
        relay.0.runtime.spawn(Box::pin(async move {
            let both_directions = unless(connection.receive(messages), connection.publish_queued());
            let _stopped = unless(both_directions, connection.stopped.raised()).await;
        }));
        relay
    }

    pub fn address(&self) -> &str {
        &self.0.origin
    }

    pub fn listen(&self, inbox: Weak<dyn Inbox>, server: Option<Arc<str>>) {
        lock(&self.0.inboxes).push(Recipient { inbox, server });
    }

    pub fn queue(&self, to: Audience<'_>, signal: &Signal, server: Option<&str>) {
        if matches!(to, Audience::One(address) if address == self.address()) {
            return;
        }
        let message = self.0.encode(to, signal, server);
        self.0.queue.update(|queue| {
            if queue.len() >= MAX_QUEUED {
                *queue = [self.0.encode(Audience::All, &Signal::Refresh, None)].into();
            }
            queue.push_back(message);
        });
    }

    pub fn note_outage(&self) {
        let end = self.0.clock.after(TIME_TO_RESTORE);
        self.0.recovering_until.with(|until| *until = end.max(*until));
    }

    pub fn is_recovering(&self) -> bool {
        !self.0.clock.has_reached(self.0.recovering_until.with(|until| *until))
    }

    pub async fn flushed(&self) {
        self.0.queue.wait(|queue| queue.is_empty().then_some(())).await;
    }

    pub async fn send(
        &self,
        to: Audience<'_>,
        signal: &Signal,
        server: Option<&str>,
    ) -> io::Result<()> {
        self.0.publish(&self.0.encode(to, signal, server)).await
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.0.stopped.raise();
    }
}

impl BusConnection {
    fn encode(&self, to: Audience<'_>, signal: &Signal, server: Option<&str>) -> Outgoing {
        let address = if let Audience::One(address) = to { Some(address.to_owned()) } else { None };
        Outgoing { address, message: encode(&(&self.origin, signal), server) }
    }

    async fn publish(&self, Outgoing { address, message }: &Outgoing) -> io::Result<()> {
        let publishing = match address {
            Some(address) => self.bus.publish_to(address, message),
            None => self.bus.publish(message),
        };
        with_timeout(&*self.runtime, publishing).await
    }

    async fn publish_queued(&self) {
        loop {
            let message = self.queue.wait(|queue| queue.front().cloned()).await;
            match self.publish(&message).await {
                // A message stays queued until it is published, so that `flushed` waits for it. An
                // overflow of the queue may have removed it meanwhile.
                Ok(()) => {
                    drop(self.queue.update(|queue| queue.pop_front_if(|first| *first == message)))
                }
                Err(error) => {
                    tracing::debug!(%error, "cannot publish a change notification yet");
                    self.runtime.sleep(RETRY_PAUSE).await;
                }
            }
        }
    }

    async fn receive(&self, mut subscribed: Option<BoxStream<'static, Vec<u8>>>) {
        loop {
            let mut messages = match subscribed.take() {
                Some(messages) => messages,
                None => self.resubscribe().await,
            };
            while let Some(message) = messages.next().await {
                match decode::<(String, Signal)>(&message) {
                    Ok(Versioned { data: (origin, _), .. }) if origin == self.origin => {}
                    Ok(Versioned { data: (_, signal), server, .. }) => {
                        self.deliver(&signal, server.as_deref())
                    }
                    Err(error) => tracing::warn!(%error, "ignored a message on the bus"),
                }
            }
            tracing::warn!("lost the shared bus; reconnecting");
        }
    }

    async fn resubscribe(&self) -> BoxStream<'static, Vec<u8>> {
        self.recovering_until.with(|until| *until = Duration::MAX);
        loop {
            self.runtime.sleep(RETRY_PAUSE).await;
            match with_timeout(&*self.runtime, self.bus.subscribe_as(&self.origin)).await {
                Ok(messages) => {
                    tracing::info!("the shared bus is back");
                    self.recovering_until.with(|until| *until = self.clock.after(TIME_TO_RESTORE));
                    self.deliver(&Signal::Refresh, None);
                    return messages;
                }
                Err(error) => tracing::debug!(%error, "the shared bus is still away"),
            }
        }
    }

    /// Delivers `signal` to the inboxes of `server`, or to all inboxes if that is `None`.
    fn deliver(&self, signal: &Signal, server: Option<&str>) {
        let inboxes: Vec<_> = lock(&self.inboxes)
            .iter()
            .filter(|recipient| server.is_none() || recipient.server.as_deref() == server)
            .filter_map(|recipient| recipient.inbox.upgrade())
            .collect();
        inboxes.iter().for_each(|inbox| inbox.receive(signal));
    }
}
