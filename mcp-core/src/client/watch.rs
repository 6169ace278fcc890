//! Subscriptions in both eras. They outlive a connection, and all who want a topic share one.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    future::poll_fn,
    ops::Bound,
    pin::Pin,
    sync::{Arc, Mutex, OnceLock, Weak},
    task::{Context, Poll},
    time::Duration,
};

use super::{
    Client, ClientError, Result,
    inbox::State,
    introduce::Session,
    state::{Inner, pause_for},
};
use crate::{
    BoxStream, Caller, List,
    backend::{Inbox, Signal, Topic},
    jsonrpc::Params,
    live::{Hub, Subscription},
    model::*,
    sync::{Watched, lock, unfold, unless},
};

/// A subscription that has lasted this long is restored without the pauses of earlier failures.
const STEADY: Duration = Duration::from_secs(10);

/// Something on a server that can change.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Change {
    /// One of its lists.
    List(List),
    /// The resource at this address, or one below it.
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
    /// It ends with `end`, and keeps `watches` until then.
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
            if state.1.is_empty() {
                state.1 = unless(state.0.changes(), &mut state.2).await.ok()?;
            }
            Some((Change::of(state.1.pop_first()?), state))
        });
        Self { stream, omitted }
    }

    /// What was asked for and will not come, because the server does not offer it or left it out
    /// when it took the subscription.
    pub fn omitted(&self) -> &[Change] {
        &self.omitted
    }

    /// The next change, or `None` once the client is closed.
    pub async fn next(&mut self) -> Option<Change> {
        poll_fn(|cx| self.stream.as_mut().poll_next(cx)).await
    }
}

impl futures_core::Stream for Changes {
    type Item = Change;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Change>> {
        self.stream.as_mut().poll_next(cx)
    }
}

impl fmt::Debug for Changes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Changes").finish_non_exhaustive()
    }
}

#[derive(Default)]
pub(super) struct Watches {
    by_topic: Mutex<BTreeMap<Topic, Weak<Watch>>>,
    /// A host's hub, which hears of resources and tasks too, and what it puts before a task's id.
    pub host: OnceLock<(Arc<Hub>, String)>,
}

/// Keeps the server subscribed to some topics until it is dropped.
pub(super) struct Watch(Arc<Watched<Status>>);

#[derive(Default)]
struct Status {
    latest: Option<Result<()>>,
    /// The topics of which the server sends no notices.
    omitted: Vec<Topic>,
    is_dropped: bool,
}

impl Watch {
    /// Waits until the server has taken the subscription, or the last try has failed.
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
    /// Listens for `changes`. Those of which the server sends no notices are [`Changes::omitted`].
    ///
    /// # Errors
    ///
    /// If the server cannot be reached, or refuses the subscription.
    pub async fn listen(&self, changes: impl IntoIterator<Item = Change>) -> Result<Changes> {
        let topics: Vec<Topic> = changes.into_iter().map(Change::into_topic).collect();
        let subscription = self.inner().hub.subscribe(topics.clone(), &Caller::anonymous(), None);
        let (watches, client) = (self.inner().watch(&topics), self.clone());
        for watch in &watches {
            watch.ready().await?;
        }
        Ok(Changes::new(
            topics,
            subscription,
            watches,
            async move { client.inner().closed().await },
        ))
    }
}

impl Inner {
    pub fn watch(self: &Arc<Self>, topics: &[Topic]) -> Vec<Arc<Watch>> {
        let mut table = lock(&self.watches.by_topic);
        let (fresh, mut new_topics, mut watches) =
            (Arc::new(Watch(Arc::default())), Vec::new(), Vec::new());
        for topic in topics {
            let slot = table.entry(topic.clone()).or_default();
            watches.push(slot.upgrade().unwrap_or_else(|| {
                *slot = Arc::downgrade(&fresh);
                new_topics.push(topic.clone());
                fresh.clone()
            }));
        }
        if !new_topics.is_empty() {
            let (client, status) = (self.clone(), fresh.0.clone());
            self.runtime.spawn(Box::pin(async move {
                let mut session = Weak::new();
                let end =
                    unless(status.wait(|status| status.is_dropped.then_some(())), client.closed());
                let _ended =
                    unless(end, client.keep_watch(&new_topics, &status, &mut session)).await;
                status.update(|status| status.latest = Some(Err(ClientError::Closed)));
                client.end_watch(new_topics, session).await;
            }));
        }
        watches
    }

    async fn keep_watch(
        self: &Arc<Self>,
        topics: &[Topic],
        status: &Watched<Status>,
        latest: &mut Weak<Session>,
    ) {
        let (mut pauses, mut has_gap) = (self.backoff(), false);
        loop {
            let steady_from = self.clock.after(STEADY);
            let subscribed = |taken: &SubscriptionFilter| {
                let omitted =
                    topics.iter().filter(|topic| !has_topic(taken, topic)).cloned().collect();
                status.update(|status| (status.latest, status.omitted) = (Some(Ok(())), omitted));
                topics.iter().filter(|_| has_gap).for_each(|topic| self.changed(topic.clone()));
            };
            let attempt = async {
                let session = self.session().await?;
                *latest = Arc::downgrade(&session);
                unless(
                    self.subscribe(&session, topics, subscribed),
                    session.connection.inbox.lost(),
                )
                .await?
                .inspect_err(|error| _ = self.retire_if_outdated(&session, error))
            };
            let mut asked = None;
            if let Err(error) = attempt.await {
                asked = error.retry_after();
                status.update(|status| status.latest = Some(Err(error)));
            }
            if self.clock.has_reached(steady_from) {
                pauses = self.backoff();
            }
            has_gap = true;
            self.runtime.sleep(pause_for(pauses.next(), asked)).await;
        }
    }

    /// Subscribes on one connection, says what the server took, and goes on until the server ends that.
    async fn subscribe(
        &self,
        session: &Session,
        topics: &[Topic],
        subscribed: impl FnOnce(&SubscriptionFilter),
    ) -> Result<()> {
        let (revision, mut filter) = (session.server.revision, SubscriptionFilter::new());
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
        if !revision.is_stateless() || filter == SubscriptionFilter::new() {
            let gaps = session.connection.inbox.0.state.with(|state| state.gaps);
            for uri in filter.resource_subscriptions.iter().flatten() {
                session
                    .connection
                    .request(revision, "resources/subscribe", Params::of(&ResourceParams::new(uri)))
                    .await?;
            }
            subscribed(&filter);
            let has_gap = |state: &mut State| (state.gaps > gaps).then_some(());
            session.connection.inbox.0.state.wait(has_gap).await;
            return Ok(());
        }
        // Boxed, since a proxy has one of these futures for each resource, and most only wait.
        let mut listening = Box::pin(self.open_listening(session, &filter)).await?;
        let taken = std::mem::take(&mut listening.taken);
        // A task is polled anyway.
        let is_missed = |topic: &&Topic| {
            !matches!(topic, Topic::Task(_))
                && has_topic(&filter, topic)
                && !has_topic(&taken, topic)
        };
        if let omitted @ 1.. = topics.iter().filter(is_missed).count() {
            let server = self.settings.origin.server_name();
            tracing::warn!(server, omitted, "the server took only a part of a subscription");
        }
        subscribed(&taken);
        drop(taken);
        listening.ended().await
    }

    async fn end_watch(&self, topics: Vec<Topic>, session: Weak<Session>) {
        let is_wanted = |topic: &Topic| {
            lock(&self.watches.by_topic).get(topic).is_some_and(|watch| watch.strong_count() > 0)
        };
        for topic in topics {
            lock(&self.watches.by_topic)
                .extract_if(topic.clone()..=topic.clone(), |_, watch| watch.strong_count() == 0)
                .for_each(drop);
            let (Topic::Resource(uri), Some(session)) = (&topic, session.upgrade()) else {
                continue;
            };
            let send = |method| {
                session.connection.request(
                    session.server.revision,
                    method,
                    Params::of(&ResourceParams::new(uri)),
                )
            };
            if !session.server.revision.is_stateless()
                && is_offered(&topic, &session.server.capabilities)
                && !is_wanted(&topic)
            {
                let _gone_anyway = send("resources/unsubscribe").await;
                // A new subscriber's request may have overtaken that.
                if is_wanted(&topic) {
                    let _its_own_watch_reports = send("resources/subscribe").await;
                }
            }
        }
    }

    /// Takes a change notice.
    pub fn changed(&self, topic: Topic) {
        self.invalidate(&topic);
        if topic == Topic::Tools {
            self.end_annotations();
        }
        let mut topics = vec![topic];
        if let [Topic::Resource(uri)] = &topics[..]
            && let table = lock(&self.watches.by_topic)
            && !table.contains_key(&topics[0])
        {
            // A server may name a part of what was subscribed to.
            let before = table.range((
                Bound::Included(Topic::Resource(String::new())),
                Bound::Included(topics[0].clone()),
            ));
            topics = before
                .map(|(topic, _)| topic)
                .filter(|topic| matches!(topic, Topic::Resource(whole) if uri.starts_with(whole)))
                .cloned()
                .collect();
        }
        for topic in topics {
            self.invalidate(&topic);
            match (self.watches.host.get(), &topic) {
                (Some((hub, _)), Topic::Resource(_)) => {
                    hub.receive(&Signal::Changed(topic.clone()))
                }
                (Some((hub, prefix)), Topic::Task(id)) => {
                    hub.receive(&Signal::Changed(Topic::Task(format!("{prefix}{id}"))))
                }
                _ => {}
            }
            self.hub.receive(&Signal::Changed(topic));
        }
    }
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

/// Whether a server with these capabilities sends notices of `topic`.
pub(super) fn is_offered(topic: &Topic, capabilities: &ServerCapabilities) -> bool {
    capabilities.has(match topic {
        Topic::Tools => &["tools", "listChanged"],
        Topic::Resources => &["resources", "listChanged"],
        Topic::Prompts => &["prompts", "listChanged"],
        Topic::Resource(_) => &["resources", "subscribe"],
        Topic::Task(_) => TASKS_CAPABILITY,
    })
}
