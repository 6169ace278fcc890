//! One server of a host, with copies of its lists that follow `list_changed` and `ttlMs`.

use std::{
    collections::{BTreeMap, BTreeSet},
    mem::take,
    sync::Arc,
    time::Duration,
};

use super::{catalog::Merged, names::Naming, throttle::FetchThrottle};
use crate::{
    backend::{Inbox, Signal, Topic},
    client::{
        Client, ClientError, ClientState, Result,
        connector::pause_for,
        listed::Listed,
        watch::{InHost, Subscriber},
    },
    exchange::Caller,
    protocol::model::*,
    server::subscriptions::Hub,
    util::{Watched, unless},
};

/// How long lists and calls wait for a server after it was started.
const TIME_TO_START: Duration = Duration::from_secs(10);
/// How long a reader waits for a stale list to be fetched again, before it uses the stale one.
const TIME_TO_RENEW: Duration = Duration::from_secs(1);
/// How often a list is fetched without a pause, while the token keeps changing.
const MOST_FETCHES: usize = 3;
const LISTS: [Topic; 3] = [Topic::Tools, Topic::Resources, Topic::Prompts];

/// Takes a tool's merged name and its full name, and returns true if the host keeps the tool.
pub(super) type Filter = Arc<dyn Fn(&str, &str) -> bool + Send + Sync>;

pub(in crate::client) struct Member {
    pub name: String,
    pub naming: Naming,
    pub client: Client,
    pub(super) has_closed: Watched<bool>,
    /// The host keeps copies, so that a server which hangs does not hold up the merged lists.
    lists: Watched<Lists>,
    filter: Filter,
    start_deadline: Duration,
}

#[derive(Default)]
pub(in crate::client) struct Lists {
    pub tools: Vec<Merged<ToolInfo>>,
    pub prompts: Vec<Merged<PromptInfo>>,
    pub resources: Vec<ResourceInfo>,
    pub templates: Vec<ResourceTemplateInfo>,
    /// What the server had declared when a list was last fetched.
    pub capabilities: ServerCapabilities,
    /// Whether the first attempt to fetch the lists has ended.
    has_started: bool,
    ages: BTreeMap<Topic, Age>,
    /// The lists that were found stale, and until when readers wait for the new ones.
    awaited: BTreeMap<Topic, Duration>,
    /// Lists that were fetched with another token. They are kept only to compare with the new ones.
    withheld: BTreeMap<Topic, Listing>,
}

/// The items of one topic.
#[derive(PartialEq)]
enum Listing {
    Tools(Vec<Merged<ToolInfo>>),
    Prompts(Vec<Merged<PromptInfo>>),
    Resources(Vec<ResourceInfo>, Vec<ResourceTemplateInfo>),
}

/// Until when, and for which token, a list is valid.
struct Age {
    expires: Duration,
    credentials: u64,
}

impl Lists {
    fn take(&mut self, topic: &Topic) -> Listing {
        match topic {
            Topic::Tools => Listing::Tools(take(&mut self.tools)),
            Topic::Prompts => Listing::Prompts(take(&mut self.prompts)),
            _ => Listing::Resources(take(&mut self.resources), take(&mut self.templates)),
        }
    }

    /// Stores a fetched list, and returns true if it differs from one that readers may have seen.
    fn store(&mut self, topic: &Topic, fetched: Listing, age: Age, now: Duration) -> bool {
        let is_late = self.awaited.remove(topic).is_some_and(|deadline| deadline <= now);
        let differs = self.take(topic) != fetched;
        let has_changed = match self.withheld.remove(topic) {
            // Only readers who gave up waiting have seen the empty list in its place.
            Some(withheld) => withheld != fetched || (is_late && differs),
            None => differs,
        };
        match fetched {
            Listing::Tools(tools) => self.tools = tools,
            Listing::Prompts(prompts) => self.prompts = prompts,
            Listing::Resources(resources, templates) => {
                (self.resources, self.templates) = (resources, templates)
            }
        }
        self.ages.insert(topic.clone(), age);
        has_changed
    }

    /// Ends the wait for a list whose fetch failed. Returns true if that loses withheld items.
    fn give_up(&mut self, topic: &Topic) -> bool {
        self.awaited.remove(topic);
        self.withheld.remove(topic).is_some_and(|withheld| withheld != self.take(topic))
    }
}

impl Member {
    pub(super) fn start(
        name: String,
        naming: Naming,
        client: Client,
        filter: Filter,
        hub: Arc<Hub>,
        closed: Arc<Watched<bool>>,
    ) -> Arc<Self> {
        let runtime = client.core().runtime.clone();
        client.core().watches.host.get_or_init(|| InHost {
            hub: hub.clone(),
            server: name.clone(),
            prefix: naming.prefix.clone(),
        });
        let start_deadline = client.core().clock.after(TIME_TO_START);
        let member = Arc::new(Self {
            name,
            naming,
            client,
            has_closed: Watched::default(),
            lists: Watched::default(),
            filter,
            start_deadline,
        });
        let kept = member.clone();
        runtime.spawn(Box::pin(async move {
            let _closed = unless(closed.raised(), kept.follow(&hub)).await;
            kept.client.close().await;
            kept.has_closed.raise();
        }));
        member
    }

    /// Reads the lists, once the server has started or its time to start has passed.
    pub async fn started<R>(&self, read: impl FnOnce(&Lists) -> R) -> R {
        self.wait_until(self.start_deadline, |lists| lists.has_started).await;
        self.with_lists(read)
    }

    pub(super) fn with_lists<R>(&self, read: impl FnOnce(&Lists) -> R) -> R {
        self.lists.with(|lists| read(lists))
    }

    pub(super) fn keeps_tool(&self, merged_name: &str, own_name: &str) -> bool {
        (self.filter)(merged_name, &self.naming.full(own_name))
    }

    /// Starts to fetch a list again if it is stale, whether or not the future is awaited. The
    /// future ends with the fetch, or after a short time.
    pub(super) fn renew<'a>(&'a self, topic: &'a Topic) -> impl Future<Output = ()> + 'a {
        let client = self.client.core();
        let (now, credentials) = (client.clock.elapsed(), client.connector.credentials());
        let deadline = self.lists.update(|lists| {
            let age = lists.ages.get(topic)?;
            let time = if age.credentials != credentials {
                // The list may be another user's, so nobody may read it.
                let listing = lists.take(topic);
                lists.withheld.entry(topic.clone()).or_insert(listing);
                TIME_TO_START
            } else if age.expires <= now {
                TIME_TO_RENEW
            } else {
                return lists.awaited.get(topic).copied();
            };
            lists.ages.insert(topic.clone(), Age { expires: Duration::MAX, credentials });
            Some(*lists.awaited.entry(topic.clone()).or_insert(client.clock.after(time)))
        });
        let is_renewed = move |lists: &Lists| !lists.awaited.contains_key(topic);
        self.wait_until(deadline.unwrap_or_default(), is_renewed)
    }

    async fn wait_until(&self, deadline: Duration, is_ready: impl Fn(&Lists) -> bool) {
        let runtime = &self.client.core().runtime;
        let left = self.client.core().clock.until(deadline);
        if !left.is_zero() {
            let ready = self.lists.wait(|lists| is_ready(lists).then_some(()));
            let _in_time = unless(ready, runtime.sleep(left)).await;
        }
    }

    /// Keeps the lists up to date, and tells `hub` when one changes. It never returns.
    async fn follow(&self, hub: &Hub) {
        let client = self.client.core();
        let subscription = client.watches.hub.subscribe(LISTS, &Caller::anonymous(), None);
        // This also starts the server, and starts it again whenever it ends.
        let watches = Subscriber(client).watch(&LISTS);
        for watch in &watches {
            let _the_lists_will_tell = watch.ready().await;
        }
        let (mut stale, mut pauses) = (BTreeSet::from(LISTS), client.backoff());
        let (mut throttle, mut was_announced) = (FetchThrottle::default(), false);
        let mut failing = BTreeSet::new();
        loop {
            let (mut asked, mut has_changes) = (None, false);
            for topic in stale.clone() {
                let has_changed = match self.refresh(&topic).await {
                    Ok(has_changed) => {
                        stale.remove(&topic);
                        failing.remove(&topic);
                        has_changed
                    }
                    Err(error) => {
                        asked = asked.max(error.retry_after());
                        self.log_failure(&topic, &error, failing.insert(topic.clone()));
                        self.lists.update(|lists| lists.give_up(&topic))
                    }
                };
                if has_changed {
                    has_changes = true;
                    hub.receive(&Signal::Changed(topic));
                }
            }
            if !self.lists.update(|lists| std::mem::replace(&mut lists.has_started, true))
                && let ClientState::Failed(error) = self.client.state()
            {
                let error = error.to_string();
                tracing::warn!(server = self.name, error, "a server did not start");
            }
            let awaited = self.lists.wait(|lists| {
                (!lists.awaited.is_empty()).then(|| lists.awaited.keys().cloned().collect())
            });
            if was_announced {
                throttle.note_fetch(has_changes, &client.clock, &self.name);
            }
            was_announced = false;
            let announced = async {
                if let Some(pause) = throttle.pause_left(&client.clock) {
                    client.runtime.sleep(pause).await;
                }
                let topics = subscription.changes().await;
                was_announced = true;
                topics
            };
            let wanted = async { unless(announced, awaited).await.unwrap_or_else(|topics| topics) };
            if stale.is_empty() {
                (stale, pauses) = (wanted.await, client.backoff());
            } else {
                let pause = client.runtime.sleep(pause_for(pauses.next(), asked));
                stale.extend(unless(wanted, pause).await.unwrap_or_default());
            }
        }
    }

    /// Warns only of the first failure in a row. A server that never started has its own warning.
    fn log_failure(&self, topic: &Topic, error: &ClientError, is_first: bool) {
        let (server, list) = (&self.name, format!("{topic:?}").to_lowercase());
        if is_first && !error.is_unsent() {
            tracing::warn!(server, list, error = error.to_string(), "cannot fetch a list");
        } else {
            tracing::debug!(server, list, error = error.to_string(), "cannot fetch a list");
        }
    }

    /// Fetches one list again, and returns true if it has changed.
    async fn refresh(&self, topic: &Topic) -> Result<bool> {
        let client = self.client.core();
        for _ in 0..MOST_FETCHES {
            let offers = client.session().await?.server.capabilities.clone();
            self.lists.update(|lists| lists.capabilities = offers.clone());
            let mut age =
                Age { expires: Duration::MAX, credentials: client.connector.credentials() };
            let fetched = self.fetch(topic, &offers, &mut age).await;
            // One lock covers the check of the token and the store, so no `renew` comes between.
            let outcome = self.lists.update(|lists| {
                (client.connector.credentials() == age.credentials)
                    .then(|| Ok(lists.store(topic, fetched?, age, client.clock.elapsed())))
            });
            if let Some(outcome) = outcome {
                return outcome;
            }
        }
        Err(ClientError::unauthorized("the token changed during each fetch"))
    }

    async fn fetch(
        &self,
        topic: &Topic,
        offers: &ServerCapabilities,
        age: &mut Age,
    ) -> Result<Listing> {
        // A page from the cache would not say how much of its time is left.
        self.client.core().cache.invalidate(topic);
        Ok(match topic {
            Topic::Tools => {
                let mut tools =
                    self.merge(self.list::<ToolInfo>(offers.has(&["tools"]), age).await?);
                tools.retain(|tool| self.keeps_tool(&tool.item.name, &tool.own_name));
                Listing::Tools(tools)
            }
            Topic::Prompts => {
                Listing::Prompts(self.merge(self.list(offers.has(&["prompts"]), age).await?))
            }
            _ => {
                let is_offered = offers.has(&["resources"]);
                let resources = self.list(is_offered, age).await;
                match (resources, self.list(is_offered, age).await) {
                    (Err(error), Err(_)) => return Err(error),
                    (resources, templates) => {
                        Listing::Resources(self.or_empty(resources)?, self.or_empty(templates)?)
                    }
                }
            }
        })
    }

    /// Resources and templates share a topic, but a list that is broken must not cost the other.
    fn or_empty<T: Listed>(&self, list: Result<Vec<T>>) -> Result<Vec<T>> {
        match list {
            Err(error @ (ClientError::Protocol(_) | ClientError::InvalidResponse { .. }))
                if !error.is_rate_limit() =>
            {
                let (server, error) = (&self.name, error.to_string());
                tracing::warn!(server, method = T::METHOD.name(), error, "left out a list");
                Ok(Vec::new())
            }
            list => list,
        }
    }

    fn merge<T: Listed>(&self, items: Vec<T>) -> Vec<Merged<T>> {
        let rename = |mut item: T| {
            let name = self.naming.merged(item.key());
            Merged { own_name: std::mem::replace(item.key_mut(), name), item }
        };
        items.into_iter().map(rename).collect()
    }

    async fn list<T: Listed>(&self, is_offered: bool, age: &mut Age) -> Result<Vec<T>> {
        if !is_offered {
            return Ok(Vec::new());
        }
        let (items, expires) = self.client.core().whole_list().await?;
        age.expires = age.expires.min(expires);
        Ok(items)
    }
}
