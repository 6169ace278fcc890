//! Who listens for which changes. It only marks them, so a slow listener holds up nobody.

use std::{
    collections::{BTreeSet, HashMap},
    sync::{Arc, Mutex},
};

use crate::{
    Caller,
    backend::{Inbox, Signal, Topic},
    sync::{Watched, lock},
    wire::Session,
};

#[derive(Default)]
pub(crate) struct Hub(Mutex<HashMap<Interest, HashMap<usize, Arc<Listener>>>>);

#[derive(Clone, PartialEq, Eq, Hash)]
enum Interest {
    Topic(Topic),
    /// The resources that a handshake session has subscribed to, which change as it goes on.
    Subscribed,
}

struct Listener {
    caller: Caller,
    session: Option<Arc<Session>>,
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
        let interests: Vec<_> = topics
            .into_iter()
            .map(Interest::Topic)
            .chain(session.as_ref().map(|_| Interest::Subscribed))
            .collect();
        let listener =
            Arc::new(Listener { caller: caller.clone(), session, changed: Watched::default() });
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
        listeners(Interest::Topic(topic.clone())).for_each(|listener| listener.mark(topic.clone()));
        if let Topic::Resource(uri) = topic {
            let has_subscribed = |listener: &&Arc<Listener>| {
                listener.session.as_ref().is_some_and(|session| {
                    session.with_settings(|settings| settings.subscriptions.contains(uri))
                })
            };
            listeners(Interest::Subscribed)
                .filter(has_subscribed)
                .for_each(|listener| listener.mark(topic.clone()));
        }
    }

    fn mark_all(&self) {
        for (interest, listeners) in &*lock(&self.0) {
            for listener in listeners.values() {
                match (interest, &listener.session) {
                    (Interest::Topic(topic), _) => listener.mark(topic.clone()),
                    (_, Some(session)) => session
                        .with_settings(|settings| settings.subscriptions.clone())
                        .into_iter()
                        .for_each(|uri| listener.mark(Topic::Resource(uri))),
                    (_, None) => {}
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
            Signal::Session(..) => {}
        }
    }
}

impl Listener {
    fn mark(&self, topic: Topic) {
        self.changed.update(|changed| changed.insert(topic));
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
