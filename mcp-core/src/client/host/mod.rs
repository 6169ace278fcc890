//! Several servers as one catalog.

mod builder;
mod catalog;
mod member;
mod names;
mod pace;
mod route;

pub use self::builder::HostBuilder;
pub(super) use self::member::Member;

use std::{collections::HashSet, fmt, sync::Arc};

use serde::Serialize;

use self::member::Lists;
use super::{
    Call, Change, Changes, Client, ClientBuilder, Result,
    call::{Callee, read_result, read_tool_result},
    calls,
    listed::Listed,
    named,
    watch::{Subscriber, Watch},
};
use crate::{
    backend::Topic,
    exchange::Caller,
    protocol::{Method, model::*},
    server::subscriptions::Hub,
    util::Watched,
};

/// One client for each of several servers, with one catalog and one gate. Clones share them.
///
/// Tools and prompts are named `server__name`. A name that would not match `[a-zA-Z0-9_-]{1,64}`,
/// as the APIs of models demand, is fitted to that and ends in a hash of the two names.
/// Resources keep their addresses; of two servers with the same one, the first has it.
///
/// The servers start side by side, and one that fails is started
/// again with growing pauses. Lists and calls wait up to 10 s for a server that is still starting.
/// A list whose `ttlMs` is over is fetched again when it is next used, and waited for up to 1 s.
#[derive(Clone)]
pub struct Host(pub(super) Arc<Members>);

pub(super) struct Members {
    pub info: Implementation,
    pub members: Vec<Arc<Member>>,
    pub hub: Arc<Hub>,
    pub is_gated: bool,
    closed: Arc<Watched<bool>>,
}

impl Drop for Members {
    fn drop(&mut self) {
        self.closed.raise();
    }
}

impl Host {
    /// Starts to set up a host, whose clients all get the callbacks and settings of `client`.
    pub fn builder(client: ClientBuilder) -> HostBuilder {
        HostBuilder::new(client)
    }

    fn callee(&self) -> Callee {
        Callee::Host(self.clone())
    }

    /// Each server's name and client, whose [`state`](Client::state) says how it is doing. The gate
    /// sees calls on these clients too.
    pub fn servers(&self) -> impl Iterator<Item = (&str, &Client)> {
        self.0.members.iter().map(|member| (&*member.name, &member.client))
    }

    /// The tools of all servers.
    pub async fn tools(&self) -> Vec<ToolInfo> {
        self.named_items().await
    }

    /// The prompts of all servers.
    pub async fn prompts(&self) -> Vec<PromptInfo> {
        self.named_items().await
    }

    /// The resources of all servers.
    pub async fn resources(&self) -> Vec<ResourceInfo> {
        self.items_by_uri(|lists| &lists.resources).await
    }

    /// The resource templates of all servers.
    pub async fn resource_templates(&self) -> Vec<ResourceTemplateInfo> {
        self.items_by_uri(|lists| &lists.templates).await
    }

    /// Fetches those copies of a list again that are stale, side by side.
    async fn renew(&self, topic: &Topic) {
        let renewals: Vec<_> = self.0.members.iter().map(|member| member.renew(topic)).collect();
        for renewal in renewals {
            renewal.await;
        }
    }

    async fn items_by_uri<T: Listed>(&self, list: fn(&Lists) -> &Vec<T>) -> Vec<T> {
        self.renew(&Topic::Resources).await;
        let (mut items, mut taken) = (Vec::new(), HashSet::new());
        for member in &self.0.members {
            items.extend(member.started(|lists| list(lists).clone()).await);
        }
        items.retain(|item| taken.insert(item.key().to_owned()));
        items
    }

    calls!();

    /// Listens for changes to the merged lists and to resources.
    ///
    /// # Errors
    ///
    /// If a server cannot be listened to; see [`Client::listen`].
    pub async fn listen(&self, changes: impl IntoIterator<Item = Change>) -> Result<Changes> {
        let topics: Vec<Topic> = changes.into_iter().map(Change::into_topic).collect();
        let (subscription, host) =
            (self.0.hub.subscribe(topics.clone(), &Caller::anonymous(), None), self.clone());
        let watches = self.watch(&topics).await;
        for watch in &watches {
            watch.ready().await?;
        }
        Ok(Changes::new(topics, subscription, watches, async move { host.0.closed.raised().await }))
    }

    /// Subscribes to the resources and tasks among `topics`, each at its server. The lists always are.
    pub(super) async fn watch(&self, topics: &[Topic]) -> Vec<Arc<Watch>> {
        let mut watches = Vec::new();
        for topic in topics {
            let owned = match topic {
                Topic::Resource(uri) => {
                    self.owner_of(uri).await.ok().map(|member| (member, topic.clone()))
                }
                Topic::Task(id) => self.0.members.iter().find_map(|member| {
                    Some((member, Topic::Task(id.strip_prefix(&member.naming.prefix)?.to_owned())))
                }),
                _ => None,
            };
            watches.extend(
                owned
                    .into_iter()
                    .flat_map(|(member, topic)| Subscriber(member.client.core()).watch(&[topic])),
            );
        }
        watches
    }

    /// Closes all clients side by side, and waits until their child processes have ended.
    pub async fn close(&self) {
        self.0.closed.raise();
        for member in &self.0.members {
            member.has_closed.raised().await;
        }
    }
}

impl fmt::Debug for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.servers()).finish()
    }
}
