//! Subscriptions on every revision. They outlive a connection, and all listeners to a topic share
//! one.

use std::{
    collections::{BTreeMap, BTreeSet},
    pin::Pin,
    sync::{Arc, Mutex, OnceLock, Weak},
    task::{Context, Poll},
    time::Duration,
};

use futures_util::{StreamExt, stream::unfold};

use super::{
    Client, ClientCore, ClientError, Result, connector::pause_for, host::merged_view_uri,
    inbox::ConnectionState, negotiation::Session, shared_streams::StreamOpener,
};
use crate::{
    backend::{Inbox, Signal, Topic},
    exchange::Caller,
    protocol::{List, Method, Params, model::*},
    server::subscriptions::{Hub, Subscription},
    util::{BoxStream, RawJson, Watched, lock, opaque_debug, unless},
};

/// A subscription that has lasted this long resets the backoff for restoring it.
const STEADY: Duration = Duration::from_secs(10);

/// Something on a server that can change.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Change {
    /// One of its lists.
    List(List),
    /// The resource at this URI, or one below it.
    Resource(String),
    /// The task with this id.
    Task(String),
}

impl Change {
    pub(super) fn into_topic(self) -> Topic {
        match self {
            Self::List(List::Tools) => Topic::Tools,
            Self::List(List::Resources) => Topic::Resources,
            Self::List(List::Prompts) => Topic::Prompts,
            Self::Resource(uri) => Topic::Resource(uri),
            Self::Task(id) => Topic::Task(id),
        }
    }

    fn of(topic: Topic) -> Self {
        match topic {
            Topic::Tools => Self::List(List::Tools),
            Topic::Resources => Self::List(List::Resources),
            Topic::Prompts => Self::List(List::Prompts),
            Topic::Resource(uri) => Self::Resource(uri),
            Topic::Task(id) => Self::Task(id),
        }
    }
}

/// The changes that were asked for, as a `futures_core::Stream`. Dropping it unsubscribes.
///
/// Changes of one thing that come faster than they are read count as one. After a lost connection
/// the subscription is restored, and everything in it is reported as changed.
#[must_use = "dropping this unsubscribes"]
pub struct Changes {
    stream: BoxStream<'static, Change>,
    omitted: Vec<Change>,
}

impl Changes {
    /// The stream ends when `end` does, and keeps `watches` alive until then.
    pub(super) fn new(
        topics: Vec<Topic>,
        subscription: Subscription,
        watches: Vec<Arc<Watch>>,
        end: impl Future<Output = ()> + Send + 'static,
    ) -> Self {
        let omitted: BTreeSet<_> = watches
            .iter()
            .flat_map(|watch| watch.0.with(|status| status.omitted.clone()))
            .collect();
        let omitted =
            topics.into_iter().filter(|topic| omitted.contains(topic)).map(Change::of).collect();
        let state = (subscription, BTreeSet::new(), Box::pin(end), watches);
        let stream = unfold(state, |mut state| async {
            let (subscription, unread, end, _watches) = &mut state;
            if unread.is_empty() {
                *unread = unless(subscription.changes(), end).await.ok()?;
            }
            Some((Change::of(unread.pop_first()?), state))
        });
        Self { stream: Box::pin(stream.fuse()), omitted }
    }

    /// Returns the changes that were asked for but will not be reported, because the server lacks
    /// the capability or left them out of its acknowledgement.
    pub fn omitted(&self) -> &[Change] {
        &self.omitted
    }

    /// Waits for the next change. Returns `None` once the client is closed.
    pub async fn next(&mut self) -> Option<Change> {
        self.stream.next().await
    }
}

impl futures_core::Stream for Changes {
    type Item = Change;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Change>> {
        self.stream.as_mut().poll_next(cx)
    }
}

opaque_debug!(Changes);

#[derive(Default)]
pub(super) struct Watches {
    by_topic: Mutex<BTreeMap<Topic, Weak<Watch>>>,
    /// Hands each change to those who listen for it.
    pub hub: Arc<Hub>,
    pub host: OnceLock<InHost>,
}

/// Keeps the server subscribed to some topics until it is dropped.
pub(super) struct Watch(Arc<Watched<WatchStatus>>);

#[derive(Default)]
struct WatchStatus {
    latest: Option<Result<()>>,
    /// The topics for which the server sends no notifications.
    omitted: Vec<Topic>,
    is_dropped: bool,
}

impl Watch {
    /// Waits until the server has accepted the subscription, or the latest attempt has failed.
    pub async fn ready(&self) -> Result<()> {
        self.0.wait(|status| status.latest.clone()).await
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.0.update(|status| status.is_dropped = true);
    }
}

impl Client {
    /// Listens for `changes`. Those that the server will not report are in [`Changes::omitted`].
    ///
    /// # Errors
    ///
    /// If the server cannot be reached, or refuses the subscription.
    pub async fn listen(&self, changes: impl IntoIterator<Item = Change>) -> Result<Changes> {
        let topics: Vec<Topic> = changes.into_iter().map(Change::into_topic).collect();
        let subscription =
            self.core().watches.hub.subscribe(topics.clone(), &Caller::anonymous(), None);
        let watches = Subscriber(self.core()).watch(&topics);
        for watch in &watches {
            watch.ready().await?;
        }
        let client = self.clone();
        let closed = async move { client.core().connector.closed().await };
        Ok(Changes::new(topics, subscription, watches, closed))
    }
}

impl Watches {
    /// Returns the watched topics that a change to `topic` concerns. A server may name a
    /// sub-resource of the URI that was subscribed to.
    pub fn affected_by(&self, topic: Topic) -> Vec<Topic> {
        let table = lock(&self.by_topic);
        let uri = match &topic {
            Topic::Resource(uri) if !table.contains_key(&topic) => uri,
            _ => return vec![topic],
        };
        let before = table.range(Topic::Resource(String::new())..=topic.clone());
        let is_whole = |it: &&Topic| matches!(it, Topic::Resource(whole) if uri.starts_with(whole));
        before.map(|(topic, _)| topic).filter(is_whole).cloned().collect()
    }

    pub fn announce(&self, topic: Topic) {
        match (self.host.get(), &topic) {
            (Some(InHost { hub, server, .. }), Topic::Resource(uri)) => {
                for uri in std::iter::once(uri.clone()).chain(merged_view_uri(server, uri)) {
                    hub.receive(&Signal::Changed(Topic::Resource(uri)));
                }
            }
            (Some(InHost { hub, prefix, .. }), Topic::Task(id)) => {
                hub.receive(&Signal::Changed(Topic::Task(format!("{prefix}{id}"))))
            }
            _ => {}
        }
        self.hub.receive(&Signal::Changed(topic));
    }
}

/// A client's place in a host.
pub(super) struct InHost {
    /// The host's hub, which also gets changes to resources and tasks.
    pub hub: Arc<Hub>,
    pub server: String,
    /// What the host puts before the server's task ids.
    pub prefix: String,
}

/// Keeps a client's server subscribed, across connections.
pub(super) struct Subscriber<'a>(pub &'a Arc<ClientCore>);

impl Subscriber<'_> {
    /// Returns a watch for each topic. Topics that nobody watches yet share one new subscription.
    pub fn watch(&self, topics: &[Topic]) -> Vec<Arc<Watch>> {
        let mut table = lock(&self.0.watches.by_topic);
        let fresh = Arc::new(Watch(Arc::default()));
        let (mut new_topics, mut watches) = (Vec::new(), Vec::new());
        for topic in topics {
            let slot = table.entry(topic.clone()).or_default();
            watches.push(slot.upgrade().unwrap_or_else(|| {
                *slot = Arc::downgrade(&fresh);
                new_topics.push(topic.clone());
                fresh.clone()
            }));
        }
        if !new_topics.is_empty() {
            let (client, status) = (self.0.clone(), fresh.0.clone());
            self.0.runtime.spawn(Box::pin(async move {
                let mut session = Weak::new();
                let subscriber = Subscriber(&client);
                let dropped = status.wait(|status| status.is_dropped.then_some(()));
                let end = unless(dropped, client.connector.closed());
                let _ended =
                    unless(end, subscriber.keep_watch(&new_topics, &status, &mut session)).await;
                status.update(|status| status.latest = Some(Err(ClientError::Closed)));
                subscriber.end_watch(new_topics, session).await;
            }));
        }
        watches
    }

    /// Subscribes, and does so again whenever the subscription ends. It never returns.
    async fn keep_watch(
        &self,
        topics: &[Topic],
        status: &Watched<WatchStatus>,
        latest: &mut Weak<Session>,
    ) {
        let (mut pauses, mut has_gap) = (self.0.backoff(), false);
        loop {
            let steady_from = self.0.clock.after(STEADY);
            let subscribed = |accepted: &SubscriptionFilter| {
                let omitted =
                    topics.iter().filter(|topic| !has_topic(accepted, topic)).cloned().collect();
                status.update(|status| (status.latest, status.omitted) = (Some(Ok(())), omitted));
                if has_gap {
                    topics.iter().for_each(|topic| self.0.changed(topic.clone()));
                }
            };
            let attempt = async {
                let session = self.0.session().await?;
                *latest = Arc::downgrade(&session);
                let subscribing = self.subscribe(&session, topics, subscribed);
                let outcome = unless(subscribing, session.connection.inbox.lost()).await?;
                outcome.inspect_err(|error| _ = session.retire_if_outdated(&self.0.settings, error))
            };
            let mut asked = None;
            if let Err(error) = attempt.await {
                asked = error.retry_after();
                status.update(|status| status.latest = Some(Err(error)));
            }
            if self.0.clock.has_reached(steady_from) {
                pauses = self.0.backoff();
            }
            has_gap = true;
            self.0.runtime.sleep(pause_for(pauses.next(), asked)).await;
        }
    }

    /// Subscribes on one connection, calls `subscribed` with what the server has accepted, and
    /// waits until the subscription ends.
    async fn subscribe(
        &self,
        session: &Session,
        topics: &[Topic],
        subscribed: impl FnOnce(&SubscriptionFilter),
    ) -> Result<()> {
        let mut filter = SubscriptionFilter::new();
        for topic in topics.iter().filter(|topic| is_offered(topic, &session.server.capabilities)) {
            match topic.clone() {
                Topic::Tools => filter.tools_list_changed = Some(true),
                Topic::Resources => filter.resources_list_changed = Some(true),
                Topic::Prompts => filter.prompts_list_changed = Some(true),
                Topic::Resource(uri) => {
                    filter.resource_subscriptions.get_or_insert_default().push(uri)
                }
                Topic::Task(id) => filter.task_ids.get_or_insert_default().push(id),
            }
        }
        if !session.server.revision.is_stateless() || filter == SubscriptionFilter::new() {
            let reopenings = session.connection.inbox.0.state.with(|state| state.reopenings);
            for uri in filter.resource_subscriptions.iter().flatten() {
                send_for_uri(session, Method::Subscribe, uri).await?;
            }
            subscribed(&filter);
            let has_gap =
                |state: &mut ConnectionState| (state.reopenings > reopenings).then_some(());
            session.connection.inbox.0.state.wait(has_gap).await;
            return Ok(());
        }
        let opener = StreamOpener { client: self.0, session };
        // Boxed, since a proxy has one of these futures for each resource, and most only wait.
        let mut listening = Box::pin(opener.listen(&filter)).await?;
        let accepted = std::mem::take(&mut listening.accepted);
        // An omitted task needs no warning, because it is polled anyway.
        let is_missed = |topic: &&Topic| {
            !matches!(topic, Topic::Task(_))
                && has_topic(&filter, topic)
                && !has_topic(&accepted, topic)
        };
        if let omitted @ 1.. = topics.iter().filter(is_missed).count() {
            let server = self.0.settings.origin.server_name();
            tracing::warn!(server, omitted, "the server took only a part of a subscription");
        }
        subscribed(&accepted);
        drop(accepted);
        listening.ended().await
    }

    async fn end_watch(&self, topics: Vec<Topic>, session: Weak<Session>) {
        let is_wanted = |topic: &Topic| {
            lock(&self.0.watches.by_topic).get(topic).is_some_and(|watch| watch.strong_count() > 0)
        };
        for topic in topics {
            lock(&self.0.watches.by_topic)
                .extract_if(topic.clone()..=topic.clone(), |_, watch| watch.strong_count() == 0)
                .for_each(drop);
            let (Topic::Resource(uri), Some(session)) = (&topic, session.upgrade()) else {
                continue;
            };
            if !session.server.revision.is_stateless()
                && is_offered(&topic, &session.server.capabilities)
                && !is_wanted(&topic)
            {
                let _gone_anyway = send_for_uri(&session, Method::Unsubscribe, uri).await;
                // A new watch's `resources/subscribe` may have overtaken that request.
                if is_wanted(&topic) {
                    let _its_watch_reports = send_for_uri(&session, Method::Subscribe, uri).await;
                }
            }
        }
    }
}

async fn send_for_uri(session: &Session, method: Method, uri: &str) -> Result<RawJson> {
    let params = Params::of(&ResourceParams::new(uri));
    session.connection.request(session.server.revision, method, params).await
}

fn has_topic(filter: &SubscriptionFilter, topic: &Topic) -> bool {
    let names = |all: &Option<Vec<String>>, one| all.as_ref().is_some_and(|all| all.contains(one));
    match topic {
        Topic::Tools => filter.tools_list_changed == Some(true),
        Topic::Resources => filter.resources_list_changed == Some(true),
        Topic::Prompts => filter.prompts_list_changed == Some(true),
        Topic::Resource(uri) => names(&filter.resource_subscriptions, uri),
        Topic::Task(id) => names(&filter.task_ids, id),
    }
}

/// Returns true if a server with these capabilities sends notifications about `topic`.
pub(super) fn is_offered(topic: &Topic, capabilities: &ServerCapabilities) -> bool {
    capabilities.has(match topic {
        Topic::Tools => &["tools", "listChanged"],
        Topic::Resources => &["resources", "listChanged"],
        Topic::Prompts => &["prompts", "listChanged"],
        Topic::Resource(_) => &["resources", "subscribe"],
        Topic::Task(_) => TASKS_CAPABILITY,
    })
}
