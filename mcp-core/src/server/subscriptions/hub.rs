//! Who listens for which changes. It only marks them, so a slow listener holds up nobody.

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
    /// The resources that a handshake session has subscribed to, which change as it goes on.
    Subscribed,
}

struct Listener {
    caller: Caller,
    session: Option<Arc<Session>>,
    /// The resources among its topics. It hears of each in its own spelling.
    resources: UriSet,
    /// A set, so that a burst is one notice, and its size is that of the subscriptions at most.
    changed: Watched<BTreeSet<Topic>>,
}

/// Listens until it is dropped.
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
        let (mut interests, mut resources) = (Vec::new(), UriSet::default());
        for mut topic in topics {
            if let Topic::Resource(uri) = &mut topic {
                resources.insert(uri);
                *uri = normalize(uri);
            }
            interests.push(Interest::Topic(topic));
        }
        interests.extend(session.as_ref().map(|_| Interest::Subscribed));
        let (caller, changed) = (caller.clone(), Watched::default());
        let listener = Arc::new(Listener { caller, session, resources, changed });
        let mut table = lock(&self.0);
        for interest in &interests {
            table
                .entry(interest.clone())
                .or_default()
                .insert(Arc::as_ptr(&listener).addr(), listener.clone());
        }
        Subscription { hub: self.clone(), listener, interests }
    }

    fn mark(&self, topic: &Topic, is_for: impl Fn(&Caller) -> bool) {
        let table = lock(&self.0);
        let listeners = |interest| {
            table
                .get(&interest)
                .into_iter()
                .flat_map(HashMap::values)
                .filter(|listener| is_for(&listener.caller))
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

    /// Marks the resources that `choose` picks from its own, and from those of its session.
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
    /// Waits for a change, and takes all that have come.
    pub async fn changes(&self) -> BTreeSet<Topic> {
        self.listener
            .changed
            .wait(|changed| (!changed.is_empty()).then(|| std::mem::take(changed)))
            .await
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
