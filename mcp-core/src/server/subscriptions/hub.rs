//! Tracks who listens for which changes. A change is only marked as pending for each listener, so a
//! slow listener delays nobody.

use std::{
    collections::{BTreeSet, HashMap},
    sync::{Arc, Mutex},
};

use crate::{
    backend::{Inbox, Signal, Topic},
    exchange::{Caller, Session},
    util::{
        Watched, lock,
        uri::{UriSet, normalize},
    },
};

#[derive(Default)]
pub(crate) struct Hub(Mutex<HashMap<Interest, HashMap<usize, Arc<Listener>>>>);

#[derive(Clone, PartialEq, Eq, Hash)]
enum Interest {
    /// A resource's URI is normalized here.
    Topic(Topic),
    /// The resources that a handshake session has subscribed to. That set changes during the
    /// session.
    Subscribed,
}

struct Listener {
    caller: Caller,
    session: Option<Arc<Session>>,
    /// The URIs among the listener's topics. Notifications use the listener's spelling of each.
    resources: UriSet,
    /// The pending changes. A set merges a burst into one, and cannot outgrow the subscriptions.
    changed: Watched<BTreeSet<Topic>>,
}

/// A listener's registration with the hub, which ends when this is dropped.
pub(crate) struct Subscription {
    hub: Arc<Hub>,
    listener: Arc<Listener>,
    interests: Vec<Interest>,
}

impl Hub {
    pub fn subscribe(
        self: &Arc<Self>,
        topics: impl IntoIterator<Item = Topic>,
        caller: &Caller,
        session: Option<Arc<Session>>,
    ) -> Subscription {
        let mut interests = Vec::new();
        let mut resources = UriSet::default();
        for mut topic in topics {
            if let Topic::Resource(uri) = &mut topic {
                resources.insert(uri);
                *uri = normalize(uri);
            }
            interests.push(Interest::Topic(topic));
        }
        interests.extend(session.as_ref().map(|_| Interest::Subscribed));
        let changed = Watched::default();
        let listener = Arc::new(Listener { caller: caller.clone(), session, resources, changed });
        let mut table = lock(&self.0);
        for interest in &interests {
            let listeners = table.entry(interest.clone()).or_default();
            listeners.insert(Arc::as_ptr(&listener).addr(), listener.clone());
        }
        Subscription { hub: self.clone(), listener, interests }
    }

    fn mark(&self, topic: &Topic, is_for: impl Fn(&Caller) -> bool) {
        let table = lock(&self.0);
        let listeners = |interest| {
            let all = table.get(&interest).into_iter().flat_map(HashMap::values);
            all.filter(|listener| is_for(&listener.caller))
        };
        let Topic::Resource(uri) = topic else {
            return listeners(Interest::Topic(topic.clone()))
                .for_each(|listener| listener.mark(topic.clone()));
        };
        let normal = normalize(uri);
        let by_topic = listeners(Interest::Topic(Topic::Resource(normal.clone())));
        for listener in by_topic.chain(listeners(Interest::Subscribed)) {
            listener.mark_resources(|uris| uris.spellings(&normal).cloned().collect());
        }
    }

    fn mark_all(&self) {
        for (interest, listeners) in &*lock(&self.0) {
            for listener in listeners.values() {
                match interest {
                    Interest::Topic(Topic::Resource(normal)) => {
                        listener.mark_resources(|uris| uris.spellings(normal).cloned().collect())
                    }
                    Interest::Topic(topic) => listener.mark(topic.clone()),
                    Interest::Subscribed => {
                        listener.mark_resources(|uris| uris.iter().cloned().collect())
                    }
                }
            }
        }
    }
}

impl Inbox for Hub {
    fn receive(&self, signal: &Signal) {
        match signal {
            Signal::Changed(topic) => self.mark(topic, |_| true),
            Signal::ChangedFor(topic, key) => {
                self.mark(topic, |caller| caller.key() == key.as_deref())
            }
            Signal::Refresh => self.mark_all(),
            Signal::Session(..) | Signal::Fetched(_) => {}
        }
    }
}

impl Listener {
    fn mark(&self, topic: Topic) {
        self.changed.update(|changed| changed.insert(topic));
    }

    /// Marks the resources that `choose` picks from the listener's URIs and from its session's.
    fn mark_resources(&self, choose: impl Fn(&UriSet) -> Vec<String>) {
        let mut chosen = choose(&self.resources);
        if let Some(session) = &self.session {
            chosen.extend(session.with_settings(|settings| choose(&settings.subscriptions)));
        }
        for uri in chosen {
            self.mark(Topic::Resource(uri));
        }
    }
}

impl Subscription {
    /// Waits for a change, and takes all pending changes.
    pub async fn changes(&self) -> BTreeSet<Topic> {
        let changed = &self.listener.changed;
        changed.wait(|topics| (!topics.is_empty()).then(|| std::mem::take(topics))).await
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        let mut table = lock(&self.hub.0);
        for interest in &self.interests {
            let Some(listeners) = table.get_mut(interest) else { continue };
            listeners.remove(&Arc::as_ptr(&self.listener).addr());
            if listeners.is_empty() {
                table.remove(interest);
            }
        }
    }
}
