//! One server of a host, with a copy of its lists that follows its notices.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use crate::{
    Caller,
    backend::{Inbox, Signal, Topic},
    client::{Client, Result, pages::Paging},
    live::Hub,
    model::*,
    sync::{Watched, unless},
};

/// How long lists and calls wait for a server after it was started.
const TIME_TO_START: Duration = Duration::from_secs(10);
const LISTS: [Topic; 3] = [Topic::Tools, Topic::Resources, Topic::Prompts];

pub(super) type Filter = Arc<dyn Fn(&str) -> bool + Send + Sync>;

pub(in crate::client) struct Member {
    pub name: String,
    /// What stands before the names of its tools and prompts.
    pub prefix: String,
    pub client: Client,
    pub(super) has_closed: Watched<bool>,
    /// Copies, so that a hung server holds up no list.
    lists: Watched<Lists>,
    filter: Filter,
    waited_for_until: u64,
}

#[derive(Default)]
pub(super) struct Lists {
    pub tools: Vec<ToolInfo>,
    pub prompts: Vec<PromptInfo>,
    pub resources: Vec<ResourceInfo>,
    pub templates: Vec<ResourceTemplateInfo>,
    /// Whether the first try to fetch them has ended.
    has_started: bool,
}

impl Member {
    pub(super) fn start(
        name: String,
        prefix: String,
        client: Client,
        filter: Filter,
        hub: Arc<Hub>,
        closed: Arc<Watched<bool>>,
    ) -> Arc<Self> {
        let runtime = client.inner().runtime.clone();
        client.inner().watches.host.get_or_init(|| (hub.clone(), prefix.clone()));
        let member = Arc::new(Self {
            name,
            prefix,
            client,
            has_closed: Watched::default(),
            lists: Watched::default(),
            filter,
            waited_for_until: runtime.millis_in(TIME_TO_START),
        });
        let kept = member.clone();
        runtime.spawn(Box::pin(async move {
            let _closed = unless(closed.raised(), kept.follow(&hub)).await;
            kept.client.close().await;
            kept.has_closed.raise();
        }));
        member
    }

    /// Reads the lists, once the server has started or has had its time.
    pub(super) async fn started<R>(&self, read: impl FnOnce(&Lists) -> R) -> R {
        let runtime = &self.client.inner().runtime;
        let left = Duration::from_millis(self.waited_for_until.saturating_sub(runtime.millis()));
        let _in_time = unless(self.lists.wait(|lists| lists.has_started.then_some(())), async {
            if !left.is_zero() {
                runtime.sleep(left).await
            }
        })
        .await;
        self.lists.with(|lists| read(lists))
    }

    async fn follow(&self, hub: &Hub) {
        let client = self.client.inner();
        let subscription = client.hub.subscribe(LISTS, &Caller::anonymous(), None);
        // This also starts the server, and starts it again whenever it ends.
        let watches = client.watch(&LISTS);
        for watch in &watches {
            let _the_lists_will_tell = watch.ready().await;
        }
        let (mut stale, mut pauses) = (BTreeSet::from(LISTS), client.backoff());
        loop {
            for topic in stale.clone() {
                match self.fetch(&topic).await {
                    Ok(has_changed) => {
                        stale.remove(&topic);
                        if has_changed {
                            hub.receive(&Signal::Changed(topic));
                        }
                    }
                    Err(error) => tracing::debug!(
                        server = self.name,
                        error = error.to_string(),
                        "cannot fetch a list"
                    ),
                }
            }
            if !self.lists.update(|lists| std::mem::replace(&mut lists.has_started, true))
                && let crate::client::ClientState::Failed(error) = self.client.state()
            {
                tracing::warn!(
                    server = self.name,
                    error = error.to_string(),
                    "a server did not start"
                );
            }
            if stale.is_empty() {
                (stale, pauses) = (subscription.changes().await, client.backoff());
            } else {
                let pause = client.runtime.sleep(pauses.next().unwrap_or_default());
                stale.extend(unless(subscription.changes(), pause).await.unwrap_or_default());
            }
        }
    }

    /// Fetches one list again, and says whether it is another now.
    async fn fetch(&self, topic: &Topic) -> Result<bool> {
        let client = self.client.inner();
        let offers = client.session().await?.server.capabilities.clone();
        Ok(match topic {
            Topic::Tools => {
                let mut tools = if offers.has(&["tools"]) {
                    Paging::tools(client.clone()).readable().await?
                } else {
                    Vec::new()
                };
                tools.retain_mut(|tool| {
                    tool.name.insert_str(0, &self.prefix);
                    (self.filter)(&tool.name)
                });
                self.store(|lists| &mut lists.tools, tools)
            }
            Topic::Prompts => {
                let mut prompts = if offers.has(&["prompts"]) {
                    Paging::prompts(client.clone()).readable().await?
                } else {
                    Vec::new()
                };
                prompts.iter_mut().for_each(|prompt| prompt.name.insert_str(0, &self.prefix));
                self.store(|lists| &mut lists.prompts, prompts)
            }
            _ => {
                let (resources, templates) = match offers.has(&["resources"]) {
                    true => (
                        Paging::resources(client.clone()).readable().await?,
                        Paging::templates(client.clone()).readable().await?,
                    ),
                    false => Default::default(),
                };
                self.store(|lists| &mut lists.resources, resources)
                    | self.store(|lists| &mut lists.templates, templates)
            }
        })
    }

    fn store<T: PartialEq>(&self, list: fn(&mut Lists) -> &mut Vec<T>, items: Vec<T>) -> bool {
        self.lists.with(|lists| std::mem::replace(list(lists), items) != *list(lists))
    }
}
