//! Turns changes into notifications, for one stateless or handshake client.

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

/// Changes within this time after a notification go out together.
const COALESCE_TIME: Duration = Duration::from_millis(50);
/// How often unfinished tasks are polled, since a task whose process dies sends no signal.
const TASK_POLL_INTERVAL: Duration = Duration::from_secs(30);

struct NotificationStream<'a> {
    source: &'a dyn NotificationSource,
    cx: &'a Context,
    /// The unfinished tasks, each with its id and the state that was last sent.
    tasks: HashMap<Topic, (String, Option<TaskInfo>)>,
}

/// Serves `subscriptions/listen`.
pub(crate) async fn listen(
    source: &dyn NotificationSource,
    params: &Params,
    cx: &Context,
) -> Result<Reply, RpcError> {
    let mut stream = NotificationStream { source, cx, tasks: HashMap::new() };
    if !cx.revision().is_stateless() {
        let mut lists = vec![Topic::Tools, Topic::Resources, Topic::Prompts];
        lists.retain(|list| source.can_send(list));
        if !lists.is_empty() || source.can_send(&Topic::Resource(String::new())) {
            let session = Some(cx.exchange.session.clone());
            let subscription = source.hub().subscribe(lists.clone(), cx.caller(), session);
            let _watch = source.watch(&lists, cx).await?;
            stream.run(subscription).await;
        }
        return Ok(EmptyResult::new().into());
    }
    let mut filter = stream.supported_filter(asked_for(params, cx)?);
    let names = filter.resource_subscriptions.iter().chain(&filter.task_ids).flatten();
    let _kept = cx.keep_subscriptions(names)?;
    for id in filter.task_ids.iter().flatten() {
        if source.task(id, cx).await?.is_some() {
            stream.tasks.insert(source.task_topic(id, cx), (id.clone(), None));
        }
    }
    if let Some(ids) = &mut filter.task_ids {
        ids.retain(|id| stream.tasks.contains_key(&source.task_topic(id, cx)));
    }
    let topics: Vec<Topic> = topics(&filter).chain(stream.tasks.keys().cloned()).collect();
    let subscription = source.hub().subscribe(topics.clone(), cx.caller(), None);
    let _watch = source.watch(&topics, cx).await?;
    drop(topics);
    acknowledge(RawJson::of(&filter), stream.run(subscription), cx).await
}

/// Returns the request's filter, after checking it against the client's capabilities and the
/// limits.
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

/// Acknowledges `filter` to a stateless client, and then runs `notifying` until the endpoint
/// closes, the caller's credentials expire, or nobody reads the response stream.
async fn acknowledge(
    filter: RawJson,
    notifying: impl Future<Output = ()>,
    cx: &Context,
) -> Result<Reply, RpcError> {
    let mut params = Params::default();
    params.insert("notifications", filter);
    send("notifications/subscriptions/acknowledged", params, cx).await;
    let end = unless(cx.exchange.endpoint.closing.raised(), cx.caller().expired(&**cx.runtime()));
    let _ended = unless(notifying, unless(end, cx.exchange.stream_closed())).await;
    Ok(EmptyResult::new().with_meta(keys::SUBSCRIPTION, json!(cx.request_id())).into())
}

async fn send(method: &str, mut params: Params, cx: &Context) {
    if cx.revision().is_stateless() {
        params.insert("_meta", RawJson::member(keys::SUBSCRIPTION, cx.request_id()));
    }
    cx.exchange.notify(method, params).await;
}

/// Returns the topics of the lists and resources in `filter`.
fn topics(filter: &SubscriptionFilter) -> impl Iterator<Item = Topic> {
    let lists = [
        (filter.tools_list_changed, Topic::Tools),
        (filter.prompts_list_changed, Topic::Prompts),
        (filter.resources_list_changed, Topic::Resources),
    ];
    let resources = filter.resource_subscriptions.iter().flatten().cloned().map(Topic::Resource);
    lists.into_iter().filter_map(|(is_on, topic)| is_on.and(Some(topic))).chain(resources)
}

impl NotificationStream<'_> {
    /// Returns the part of the requested filter that the source can send.
    fn supported_filter(&self, asked: SubscriptionFilter) -> SubscriptionFilter {
        let if_live = |list, is_asked: Option<bool>| {
            is_asked.filter(|is_asked| *is_asked && self.source.can_send(&list))
        };
        let can_send = |kind: fn(String) -> Topic| self.source.can_send(&kind(String::new()));
        let uris = asked.resource_subscriptions.filter(|_| can_send(Topic::Resource));
        SubscriptionFilter {
            tools_list_changed: if_live(Topic::Tools, asked.tools_list_changed),
            prompts_list_changed: if_live(Topic::Prompts, asked.prompts_list_changed),
            resources_list_changed: if_live(Topic::Resources, asked.resources_list_changed),
            resource_subscriptions: uris,
            task_ids: asked.task_ids.filter(|_| can_send(Topic::Task)),
            ..SubscriptionFilter::new()
        }
    }

    async fn run(&mut self, subscription: Subscription) {
        let runtime = self.cx.runtime();
        let unfinished = |stream: &Self| stream.tasks.keys().cloned().collect::<BTreeSet<_>>();
        // Start with every task, since one may have ended before anybody listened.
        let mut changes = unfinished(self);
        let mut next_poll = runtime.sleep(TASK_POLL_INTERVAL);
        loop {
            let has_changes = !changes.is_empty();
            for topic in changes {
                self.notify_about(topic).await;
            }
            if has_changes {
                runtime.sleep(COALESCE_TIME).await;
            }
            changes = if self.tasks.is_empty() {
                subscription.changes().await
            } else if let Err(changes) = unless(&mut next_poll, subscription.changes()).await {
                changes
            } else {
                next_poll = runtime.sleep(TASK_POLL_INTERVAL);
                unfinished(self)
            };
        }
    }

    async fn notify_about(&mut self, topic: Topic) {
        let (method, params) = match topic {
            Topic::Tools => ("notifications/tools/list_changed", Params::default()),
            Topic::Prompts => ("notifications/prompts/list_changed", Params::default()),
            Topic::Resources => ("notifications/resources/list_changed", Params::default()),
            Topic::Resource(uri) if self.source.is_hidden(&uri, self.cx) => return,
            Topic::Resource(uri) if self.has_unsubscribed(&uri) => return,
            Topic::Resource(uri) => {
                ("notifications/resources/updated", Params::of(&ResourceParams::new(uri)))
            }
            Topic::Task(_) => match self.changed_task(topic).await {
                Some(task) => ("notifications/tasks", Params::of(&task)),
                None => return,
            },
        };
        send(method, params, self.cx).await;
    }

    /// Returns true if a handshake client has unsubscribed since the change.
    fn has_unsubscribed(&self, uri: &str) -> bool {
        let session = &self.cx.exchange.session;
        !self.cx.revision().is_stateless()
            && !session.with_settings(|settings| settings.subscriptions.contains(uri))
    }

    /// Returns the task's state if it differs from the one last sent. Stops following a finished
    /// task.
    async fn changed_task(&mut self, topic: Topic) -> Option<TaskInfo> {
        let task = self.source.task(&self.tasks.get(&topic)?.0, self.cx).await.ok()?;
        let (id, sent) = self.tasks.remove(&topic)?;
        let task = task?;
        if !task.status.is_final() {
            self.tasks.insert(topic, (id, Some(task.clone())));
        }
        (sent.as_ref() != Some(&task)).then_some(task)
    }
}
