//! Turns changes into notifications, for one listener of either era.

use std::{
    collections::{BTreeSet, HashMap},
    time::Duration,
};

use serde_json::json;

use super::{NotificationSource, Subscription};
use crate::{
    backend::Topic,
    protocol::{Params, Reply, RpcError, model::*},
    service::{Context, check_subscriptions},
    util::{RawJson, unless},
};

/// Changes within this time after a notice go out together.
const COALESCE: Duration = Duration::from_millis(50);
/// How often unfinished tasks are looked at, since one whose process dies says nothing.
const LOOK_AT_TASKS: Duration = Duration::from_secs(30);

struct Stream<'a> {
    source: &'a dyn NotificationSource,
    cx: &'a Context,
    /// The unfinished tasks, each with its id and as it was last sent.
    tasks: HashMap<Topic, (String, Option<TaskInfo>)>,
}

/// Serves `subscriptions/listen`.
pub(crate) async fn listen(
    source: &dyn NotificationSource,
    params: &Params,
    cx: &Context,
) -> Result<Reply, RpcError> {
    let mut stream = Stream { source, cx, tasks: HashMap::new() };
    if !cx.revision().is_stateless() {
        let mut lists = vec![Topic::Tools, Topic::Resources, Topic::Prompts];
        lists.retain(|list| source.can_send(list));
        if !lists.is_empty() || source.can_send(&Topic::Resource(String::new())) {
            let subscription = source.hub().subscribe(
                lists.clone(),
                cx.caller(),
                Some(cx.exchange.session.clone()),
            );
            let _watch = source.watch(&lists, cx).await?;
            stream.run(subscription).await;
        }
        return Ok(EmptyResult::new().into());
    }
    let mut filter = stream.honoured(asked_for(params, cx)?);
    let names = filter.resource_subscriptions.iter().chain(&filter.task_ids).flatten();
    let _kept = cx.keep_subscriptions(names)?;
    for id in filter.task_ids.iter().flatten() {
        if source.task(id, cx).await?.is_some() {
            stream.tasks.insert(source.task_topic(id, cx), (id.clone(), None));
        }
    }
    filter
        .task_ids
        .iter_mut()
        .for_each(|ids| ids.retain(|id| stream.tasks.contains_key(&source.task_topic(id, cx))));
    let topics: Vec<Topic> = topics(&filter).chain(stream.tasks.keys().cloned()).collect();
    let subscription = source.hub().subscribe(topics.clone(), cx.caller(), None);
    let _watch = source.watch(&topics, cx).await?;
    drop(topics);
    acknowledge(RawJson::of(&filter), stream.run(subscription), cx).await
}

pub(crate) fn asked_for(params: &Params, cx: &Context) -> Result<SubscriptionFilter, RpcError> {
    let asked: SubscriptionFilter = params.require("notifications")?;
    if asked.task_ids.as_ref().is_some_and(|ids| !ids.is_empty())
        && !cx.declared_capabilities().has_tasks()
    {
        return Err(RpcError::missing_capability(TASKS_CAPABILITY));
    }
    let names = asked.resource_subscriptions.iter().chain(&asked.task_ids).flatten();
    check_subscriptions(names, cx.limits())?;
    Ok(asked)
}

/// Tells a stateless client what it will get, and goes on `telling` until the stream has to end.
async fn acknowledge(
    filter: RawJson,
    telling: impl Future<Output = ()>,
    cx: &Context,
) -> Result<Reply, RpcError> {
    let mut params = Params::default();
    params.insert("notifications", filter);
    send("notifications/subscriptions/acknowledged", params, cx).await;
    let end = unless(cx.exchange.endpoint.closing.raised(), cx.caller().expired(&**cx.runtime()));
    let _ended = unless(telling, unless(end, cx.exchange.unheard())).await;
    Ok(EmptyResult::new().with_meta(keys::SUBSCRIPTION, json!(cx.request_id())).into())
}

async fn send(method: &str, mut params: Params, cx: &Context) {
    if cx.revision().is_stateless() {
        params.insert("_meta", RawJson::member(keys::SUBSCRIPTION, cx.request_id()));
    }
    cx.exchange.notify(method, params).await;
}

/// The lists and resources in `filter`.
fn topics(filter: &SubscriptionFilter) -> impl Iterator<Item = Topic> {
    let lists = [
        (filter.tools_list_changed, Topic::Tools),
        (filter.prompts_list_changed, Topic::Prompts),
        (filter.resources_list_changed, Topic::Resources),
    ];
    let resources = filter.resource_subscriptions.iter().flatten().cloned().map(Topic::Resource);
    lists.into_iter().filter_map(|(is_on, topic)| is_on.and(Some(topic))).chain(resources)
}

impl Stream<'_> {
    /// The part of what a client asked for that can be sent.
    fn honoured(&self, asked: SubscriptionFilter) -> SubscriptionFilter {
        let if_live = |list, is_asked: Option<bool>| {
            is_asked.filter(|is_asked| *is_asked && self.source.can_send(&list))
        };
        let can_send = |kind: fn(String) -> Topic| self.source.can_send(&kind(String::new()));
        SubscriptionFilter {
            tools_list_changed: if_live(Topic::Tools, asked.tools_list_changed),
            prompts_list_changed: if_live(Topic::Prompts, asked.prompts_list_changed),
            resources_list_changed: if_live(Topic::Resources, asked.resources_list_changed),
            resource_subscriptions: asked
                .resource_subscriptions
                .filter(|_| can_send(Topic::Resource)),
            task_ids: asked.task_ids.filter(|_| can_send(Topic::Task)),
            ..SubscriptionFilter::new()
        }
    }

    async fn run(&mut self, subscription: Subscription) {
        let runtime = self.cx.runtime();
        // A task may have ended before anybody listened.
        let unfinished = |stream: &Self| stream.tasks.keys().cloned().collect::<BTreeSet<_>>();
        let (mut changes, mut next_look) = (unfinished(self), runtime.sleep(LOOK_AT_TASKS));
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
                        next_look = runtime.sleep(LOOK_AT_TASKS);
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
            Topic::Resource(uri) if self.source.is_hidden(&uri, self.cx) || self.has_left(&uri) => {
                return;
            }
            Topic::Resource(uri) => {
                ("notifications/resources/updated", Params::of(&ResourceParams::new(uri)))
            }
            Topic::Task(_) => match self.task_news(topic).await {
                Some(task) => ("notifications/tasks", Params::of(&task)),
                None => return,
            },
        };
        send(method, params, self.cx).await;
    }

    /// Whether a handshake client has unsubscribed since the change.
    fn has_left(&self, uri: &str) -> bool {
        !self.cx.revision().is_stateless()
            && !self
                .cx
                .exchange
                .session
                .with_settings(|settings| settings.subscriptions.contains(uri))
    }

    async fn task_news(&mut self, topic: Topic) -> Option<TaskInfo> {
        let task = self.source.task(&self.tasks.get(&topic)?.0, self.cx).await.ok()?;
        let ((id, sent), task) = (self.tasks.remove(&topic)?, task?);
        if !task.status.is_final() {
            self.tasks.insert(topic, (id, Some(task.clone())));
        }
        (sent.as_ref() != Some(&task)).then_some(task)
    }
}
