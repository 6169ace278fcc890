//! `Host`: several servers behind one catalog.

mod builder;
mod catalog;
mod member;
mod names;
mod route;
mod throttle;
mod views;

pub use self::builder::HostBuilder;
pub(super) use self::{
    member::{Lists, Member},
    route::Audience,
    views::merged_view_uri,
};

use std::{collections::HashSet, fmt, sync::Arc};

use serde::Serialize;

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
    protocol::{Method, Params, model::*},
    server::subscriptions::Hub,
    service::filter::add_tags,
    util::Watched,
};

/// One client for each of several servers, with one catalog and one gate. Clones share them.
///
/// Tools and prompts are named `server__name`. The APIs of models demand that a name match
/// `[a-zA-Z0-9_-]{1,64}`, so any other is shortened or rewritten to fit, and ends in a hash of the
/// two names. Resources keep their URIs; if two servers list the same URI, the first one has it.
/// Only a [view](crate::apps)'s URI gets its server's name: `ui://app` is `ui://NAME.server/app`.
///
/// The servers start concurrently, and one that fails is restarted with backoff. Lists and calls
/// wait up to 10 s for a server that is still starting. A list whose `ttlMs` has passed is fetched
/// again when it is next used, and the host waits up to 1 s for that.
#[derive(Clone)]
pub struct Host(pub(super) Arc<HostCore>);

pub(super) struct HostCore {
    pub info: Implementation,
    pub members: Vec<Arc<Member>>,
    pub hub: Arc<Hub>,
    pub is_gated: bool,
    closed: Arc<Watched<bool>>,
}

/// Whether each item of a merged list has its server's name as a tag, for a `Selection`.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum ServerTags {
    Added,
    Omitted,
}

impl ServerTags {
    pub fn apply<T: Listed>(self, mut item: T, member: &Member) -> T {
        if self == Self::Added {
            add_tags(item.meta_mut(), std::slice::from_ref(&member.name));
        }
        item
    }
}

impl Drop for HostCore {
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

    /// Returns each server's name and client, whose [`state`](Client::state) shows whether it is
    /// connected. Calls on these clients pass the gate too.
    pub fn servers(&self) -> impl Iterator<Item = (&str, &Client)> {
        self.0.members.iter().map(|member| (&*member.name, &member.client))
    }

    /// Lists the tools of all servers, for the model. Those that are only for views are left out,
    /// and [`call_tool`](Self::call_tool) refuses them.
    pub async fn tools(&self) -> Vec<ToolInfo> {
        let mut tools = self.named_items(ServerTags::Omitted).await;
        tools.retain(ToolInfo::is_for_model);
        tools
    }

    /// Lists the prompts of all servers.
    pub async fn prompts(&self) -> Vec<PromptInfo> {
        self.named_items(ServerTags::Omitted).await
    }

    /// Lists the resources of all servers.
    pub async fn resources(&self) -> Vec<ResourceInfo> {
        self.items_by_uri(|lists| &lists.resources, ServerTags::Omitted).await
    }

    /// Lists the resource templates of all servers.
    pub async fn resource_templates(&self) -> Vec<ResourceTemplateInfo> {
        self.items_by_uri(|lists| &lists.templates, ServerTags::Omitted).await
    }

    /// Fetches each server's copy of a list again if it is stale, all at the same time.
    async fn renew(&self, topic: &Topic) {
        let renewals: Vec<_> = self.0.members.iter().map(|member| member.renew(topic)).collect();
        for renewal in renewals {
            renewal.await;
        }
    }

    pub(super) async fn items_by_uri<T: Listed>(
        &self,
        list: fn(&Lists) -> &Vec<T>,
        tags: ServerTags,
    ) -> Vec<T> {
        self.renew(&Topic::Resources).await;
        let (mut items, mut taken) = (Vec::new(), HashSet::new());
        for member in &self.0.members {
            let own = member.started(|lists| list(lists).clone()).await;
            items.extend(
                own.into_iter()
                    .map(|item| tags.apply(views::with_merged_views(item, member), member)),
            );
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
        let subscription = self.0.hub.subscribe(topics.clone(), &Caller::anonymous(), None);
        let host = self.clone();
        let watches = self.watch(&topics).await;
        for watch in &watches {
            watch.ready().await?;
        }
        Ok(Changes::new(topics, subscription, watches, async move { host.0.closed.raised().await }))
    }

    /// Subscribes to each resource and task among `topics` at its server. Lists are always watched.
    pub(super) async fn watch(&self, topics: &[Topic]) -> Vec<Arc<Watch>> {
        let mut watches = Vec::new();
        for topic in topics {
            let owned = match topic {
                Topic::Resource(uri) if let Some((member, own)) = self.owner_of_view(uri) => {
                    Some((member, Topic::Resource(own)))
                }
                Topic::Resource(uri) => {
                    self.owner_of(uri).await.ok().map(|member| (member, topic.clone()))
                }
                Topic::Task(id) => self.0.members.iter().find_map(|member| {
                    Some((member, Topic::Task(id.strip_prefix(&member.naming.prefix)?.to_owned())))
                }),
                _ => None,
            };
            if let Some((member, topic)) = owned {
                watches.extend(Subscriber(member.client.core()).watch(&[topic]));
            }
        }
        watches
    }

    /// Closes all clients concurrently, and waits until their child processes have exited.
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
