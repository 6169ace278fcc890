//! Carries many subscriptions on few `subscriptions/listen` streams.
//!
//! Each stream is a call to a stateless server, and a connection over HTTP. A thousand of them would
//! leave no room there for other calls. So past the first few, a new subscription replaces the
//! latest stream with one that also has its topics.

use std::{
    collections::BTreeMap,
    sync::{Arc, Weak},
};

use super::{ClientCore, ClientError, Result, call::Options, introduce::Session};
use crate::{
    protocol::{
        Method, Params, Request,
        model::{ListenParams, SubscriptionFilter},
    },
    service::fits_subscriptions,
    util::{BoxFuture, Cancellation, RawJson, Watched, unless},
};

/// So many streams have one subscription each, as nearly all clients' do.
const SEPARATE_STREAMS: usize = 16;

/// The streams of one connection.
#[derive(Default)]
pub(super) struct Streams(Watched<Table>);

#[derive(Default)]
struct Table {
    open: Vec<Weak<Stream>>,
    /// One subscription at a time may replace a stream.
    is_replacing: bool,
}

struct Stream(Arc<Watched<State>>);

#[derive(Default)]
struct State {
    /// What each of its subscriptions has asked for, by a number.
    filters: BTreeMap<u64, SubscriptionFilter>,
    joined: u64,
    /// Ends the request that carries them.
    request: Cancellation,
    ending: Option<Result<()>>,
}

/// One subscription's part in a stream. The stream ends with its last.
pub(super) struct Listening {
    stream: Arc<Stream>,
    number: u64,
    /// What the server has taken, of this subscription and of the others on the stream.
    pub taken: SubscriptionFilter,
}

/// A request that the server has acknowledged, with what it has taken.
type Acknowledged = (BoxFuture<'static, Result<RawJson>>, SubscriptionFilter);

/// Opens streams on one connection of a client.
pub(super) struct StreamOpener<'a> {
    pub client: &'a ClientCore,
    pub session: &'a Session,
}

impl StreamOpener<'_> {
    /// Has a stateless server send the notifications in `filter`.
    pub async fn listen(&self, filter: &SubscriptionFilter) -> Result<Listening> {
        let table = &self.session.streams.0;
        let stream = Arc::new(Stream(Arc::default()));
        let is_separate = table.with(|table| {
            table.open.retain(|open| open.upgrade().is_some_and(|open| !open.has_ended()));
            (table.open.len() < SEPARATE_STREAMS).then(|| table.open.push(Arc::downgrade(&stream)))
        });
        if is_separate.is_some() {
            return Ok(self.carry(stream, filter, self.acknowledged(filter.clone()).await?));
        }
        table.wait(|table| (!table.is_replacing).then(|| table.is_replacing = true)).await;
        let _replacing = Replacing(table);
        let latest = table.with(|table| table.open.iter().rev().find_map(Weak::upgrade));
        if let Some(latest) = latest
            && let Some(both) = latest.filter_with(filter).filter(|both| self.is_small_enough(both))
            // If the server refuses them together, only the new one may suffer.
            && let Ok(request) = self.acknowledged(both).await
            && !latest.has_ended()
        {
            return Ok(self.carry(latest, filter, request));
        }
        let request = self.acknowledged(filter.clone()).await?;
        table.with(|table| table.open.push(Arc::downgrade(&stream)));
        Ok(self.carry(stream, filter, request))
    }

    fn is_small_enough(&self, filter: &SubscriptionFilter) -> bool {
        let names = filter.resource_subscriptions.iter().chain(&filter.task_ids).flatten();
        fits_subscriptions(names, &self.client.settings.limits)
    }

    async fn acknowledged(&self, filter: SubscriptionFilter) -> Result<Acknowledged> {
        let params = Params::of(&ListenParams::new(filter.clone()));
        let request = Request::new(0, Method::Listen, params);
        let pending = self.session.connection.prepare(
            self.session.server.revision,
            request,
            &Options::default(),
        )?;
        let (waiter, time) = (pending.waiter.clone(), self.client.settings.idle_time);
        let mut request = Box::pin(pending.reply());
        let acknowledgement = unless(
            waiter.news.wait(|news| news.acknowledged.take()),
            self.client.runtime.sleep(time),
        );
        match unless(acknowledgement, &mut request).await {
            Ok(Ok(params)) => {
                Ok((request, params.get("notifications").ok().flatten().unwrap_or(filter)))
            }
            Ok(Err(())) => Err(ClientError::timeout(time)),
            Err(ended) => {
                ended.and(Err(ClientError::lost("the server ended the subscription at once")))
            }
        }
    }

    /// Adds `filter` to `stream`, and has `request` take over from the stream's earlier one.
    fn carry(
        &self,
        stream: Arc<Stream>,
        filter: &SubscriptionFilter,
        (request, taken): Acknowledged,
    ) -> Listening {
        let (state, replaced) = (stream.0.clone(), Cancellation::default());
        let number = state.with(|state| {
            std::mem::replace(&mut state.request, replaced.clone()).cancel();
            state.joined += 1;
            state.filters.insert(state.joined, filter.clone());
            state.joined
        });
        self.client.runtime.spawn(Box::pin(async move {
            if let Err(ended) = unless(replaced.cancelled(), request).await {
                state.update(|state| state.ending = Some(ended.map(drop)));
            }
        }));
        Listening { stream, number, taken }
    }
}

impl Stream {
    fn has_ended(&self) -> bool {
        self.0.with(|state| state.ending.is_some())
    }

    /// All that it carries, and `more`. `None` while its first request is on its way.
    fn filter_with(&self, more: &SubscriptionFilter) -> Option<SubscriptionFilter> {
        self.0.with(|state| {
            (state.joined > 0).then(|| state.filters.values().fold(more.clone(), union))
        })
    }
}

fn union(mut all: SubscriptionFilter, more: &SubscriptionFilter) -> SubscriptionFilter {
    all.tools_list_changed = all.tools_list_changed.or(more.tools_list_changed);
    all.prompts_list_changed = all.prompts_list_changed.or(more.prompts_list_changed);
    all.resources_list_changed = all.resources_list_changed.or(more.resources_list_changed);
    for uri in more.resource_subscriptions.iter().flatten() {
        all.resource_subscriptions.get_or_insert_default().push(uri.clone());
    }
    for id in more.task_ids.iter().flatten() {
        all.task_ids.get_or_insert_default().push(id.clone());
    }
    all
}

impl Drop for Stream {
    fn drop(&mut self) {
        self.0.with(|state| state.request.cancel());
    }
}

impl Listening {
    /// Waits until the server ends the stream, or it breaks.
    pub async fn ended(&self) -> Result<()> {
        self.stream.0.wait(|state| state.ending.clone()).await
    }
}

impl Drop for Listening {
    fn drop(&mut self) {
        self.stream.0.with(|state| state.filters.remove(&self.number));
    }
}

struct Replacing<'a>(&'a Watched<Table>);

impl Drop for Replacing<'_> {
    fn drop(&mut self) {
        self.0.update(|table| table.is_replacing = false);
    }
}
