//! Turns changes into notifications, for one listener of either era.

use std::{
    collections::{BTreeSet, HashMap},
    time::Duration,
};

use serde_json::json;

use super::{Inner, List, hub::Subscription, shelf::Shelved, tasks::LEASE};
use crate::{
    Context, RawJson, Reply,
    backend::Topic,
    jsonrpc::{Params, RpcError},
    model::*,
    revision::Abilities,
    sync::unless,
    wire::{check_subscriptions, subscription_size},
};

/// Changes within this time after a notice go out together.
const COALESCE: Duration = Duration::from_millis(50);

struct Stream<'a> {
    server: &'a Inner,
    cx: &'a Context,
    /// The unfinished tasks, each as it was last sent.
    tasks: HashMap<String, Option<TaskInfo>>,
}

impl Inner {
    pub(super) async fn listen(&self, params: &Params, cx: &Context) -> Result<Reply, RpcError> {
        let mut stream = Stream { server: self, cx, tasks: HashMap::new() };
        if !cx.revision().is_stateless() {
            if !self.settings.live.is_empty() {
                let lists = self.settings.live.iter().map(|list| list.topic());
                stream
                    .run(self.hub.subscribe(lists, cx.caller(), Some(cx.exchange.session.clone())))
                    .await;
            }
            return Ok(EmptyResult::new().into());
        }

        let mut filter = self.honoured(params.require("notifications")?, cx)?;
        let subscription = self.hub.subscribe(topics(&filter), cx.caller(), None);
        for id in filter.task_ids.iter().flatten() {
            if self.find_task(id, cx).await?.is_some() {
                stream.tasks.insert(id.clone(), None);
            }
        }
        filter.task_ids.iter_mut().for_each(|ids| ids.retain(|id| stream.tasks.contains_key(id)));
        stream
            .send(
                "notifications/subscriptions/acknowledged",
                Params::of(&ListenParams::new(filter)),
            )
            .await;
        let _closing =
            unless(stream.run(subscription), cx.exchange.endpoint.closing.raised()).await;
        Ok(EmptyResult::new().meta(keys::SUBSCRIPTION, json!(cx.request_id())).into())
    }

    /// The part of what a client asked for that this server can send.
    fn honoured(
        &self,
        asked: SubscriptionFilter,
        cx: &Context,
    ) -> Result<SubscriptionFilter, RpcError> {
        if asked.task_ids.as_ref().is_some_and(|ids| !ids.is_empty())
            && !Abilities::of(cx).has_tasks()
        {
            return Err(RpcError::missing_capability(TASKS_CAPABILITY));
        }
        let names = asked.resource_subscriptions.iter().chain(&asked.task_ids).flatten();
        check_subscriptions(names.map(|name| subscription_size(name)).sum(), cx.limits())?;
        let if_live = |list, is_asked: Option<bool>| {
            is_asked.filter(|is_asked| *is_asked && self.is_live(list))
        };
        Ok(SubscriptionFilter {
            tools_list_changed: if_live(List::Tools, asked.tools_list_changed),
            prompts_list_changed: if_live(List::Prompts, asked.prompts_list_changed),
            resources_list_changed: if_live(List::Resources, asked.resources_list_changed),
            resource_subscriptions: asked
                .resource_subscriptions
                .filter(|_| self.is_live(List::Resources)),
            task_ids: asked.task_ids.filter(|_| self.offers.tasks),
            ..SubscriptionFilter::new()
        })
    }
}

fn topics(filter: &SubscriptionFilter) -> Vec<Topic> {
    let lists = [
        (filter.tools_list_changed, Topic::Tools),
        (filter.prompts_list_changed, Topic::Prompts),
        (filter.resources_list_changed, Topic::Resources),
    ];
    let resources = filter.resource_subscriptions.iter().flatten().cloned().map(Topic::Resource);
    let tasks = filter.task_ids.iter().flatten().cloned().map(Topic::Task);
    lists
        .into_iter()
        .filter_map(|(is_on, topic)| is_on.and(Some(topic)))
        .chain(resources)
        .chain(tasks)
        .collect()
}

impl Stream<'_> {
    async fn run(&mut self, subscription: Subscription) {
        let runtime = self.cx.runtime();
        // A task may have ended before anybody listened, and one whose process dies says nothing.
        let unfinished =
            |stream: &Self| stream.tasks.keys().cloned().map(Topic::Task).collect::<BTreeSet<_>>();
        let (mut changes, mut next_look) = (unfinished(self), runtime.sleep(LEASE));
        loop {
            let pause = !changes.is_empty();
            for topic in changes {
                self.tell(topic).await;
            }
            if pause {
                runtime.sleep(COALESCE).await;
            }
            changes = match self.tasks.is_empty() {
                true => subscription.changes().await,
                false => match unless(&mut next_look, subscription.changes()).await {
                    Ok(()) => {
                        next_look = runtime.sleep(LEASE);
                        unfinished(self)
                    }
                    Err(changes) => changes,
                },
            };
        }
    }

    async fn tell(&mut self, topic: Topic) {
        let (method, params) = match topic {
            Topic::Tools => ("notifications/tools/list_changed", Params::default()),
            Topic::Prompts => ("notifications/prompts/list_changed", Params::default()),
            Topic::Resources => ("notifications/resources/list_changed", Params::default()),
            Topic::Resource(uri) if self.is_hidden(&uri) || self.has_left(&uri) => return,
            Topic::Resource(uri) => {
                ("notifications/resources/updated", Params::of(&ResourceParams::new(uri)))
            }
            Topic::Task(id) => match self.task_news(id).await {
                Some(task) => ("notifications/tasks", Params::of(&task)),
                None => return,
            },
        };
        self.send(method, params).await;
    }

    /// Whether the address belongs only to resources, or else to sources, that this caller may not see.
    fn is_hidden(&self, uri: &str) -> bool {
        let shelves = self.server.shelves();
        let resources =
            shelves.matching(uri).map(|(resource, _)| resource.shared().is_visible(self.cx));
        let sources = shelves.sources.iter().map(|source| source.shared.is_visible(self.cx));
        resources.max().or_else(|| sources.max()) == Some(false)
    }

    /// Whether a handshake client has unsubscribed since the change.
    fn has_left(&self, uri: &str) -> bool {
        !self.cx.revision().is_stateless()
            && !self.cx.exchange.session.subscriptions(|uris| uris.contains(uri))
    }

    async fn task_news(&mut self, id: String) -> Option<TaskInfo> {
        self.tasks.get(&id)?;
        let task = self.server.find_task(&id, self.cx).await.ok()?;
        let sent = self.tasks.remove(&id).flatten();
        let task = task?;
        if !task.status.is_final() {
            self.tasks.insert(id, Some(task.clone()));
        }
        (sent.as_ref() != Some(&task)).then_some(task)
    }

    async fn send(&self, method: &str, mut params: Params) {
        if self.cx.revision().is_stateless() {
            params.insert(
                "_meta",
                RawJson::of(&HashMap::from([(keys::SUBSCRIPTION, self.cx.request_id())])),
            );
        }
        self.cx.exchange.notify(method, params).await;
    }
}
