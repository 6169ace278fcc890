//! Carries many subscriptions on few `subscriptions/listen` streams.
//!
//! Each stream counts as a call on a stateless server, and takes a connection over HTTP. A thousand
//! of them would leave no room for other calls. So past the first few, a new subscription replaces
//! the latest stream with one that also has the new topics.

use std::{
    collections::BTreeMap,
    sync::{Arc, Weak},
};

use super::{ClientCore, ClientError, Result, call::Options, negotiation::Session};
use crate::{
    protocol::{
        Method, Params, Request,
        model::{ListenParams, SubscriptionFilter},
    },
    service::fits_subscriptions,
    util::{BoxFuture, Cancellation, RawJson, Watched, unless},
};

/// Up to this many streams, each subscription gets its own. Few clients need more.
const SEPARATE_STREAMS: usize = 16;

/// The streams of one connection.
#[derive(Default)]
pub(super) struct Streams(Watched<OpenStreams>);

#[derive(Default)]
struct OpenStreams {
    open: Vec<Weak<Stream>>,
    /// One subscription at a time may replace a stream.
    is_replacing: bool,
}

struct Stream(Arc<Watched<StreamState>>);

#[derive(Default)]
struct StreamState {
    /// The filter of each subscription on the stream, by its number.
    filters: BTreeMap<u64, SubscriptionFilter>,
    /// The number of the latest subscription that has joined.
    joined: u64,
    /// Cancels the `subscriptions/listen` request that carries the subscriptions.
    request: Cancellation,
    ending: Option<Result<()>>,
}

/// One subscription's share of a stream. The stream ends when its last subscription is dropped.
pub(super) struct StreamShare {
    stream: Arc<Stream>,
    number: u64,
    /// What the server has acknowledged, for this subscription and the others on the stream.
    pub accepted: SubscriptionFilter,
}

/// A running `subscriptions/listen` request, and the filter that the server has acknowledged.
type Acknowledged = (BoxFuture<'static, Result<RawJson>>, SubscriptionFilter);

/// Opens streams on one connection of a client.
pub(super) struct StreamOpener<'a> {
    pub client: &'a ClientCore,
    pub session: &'a Session,
}

impl StreamOpener<'_> {
    /// Asks a stateless server to send the notifications in `filter`.
    pub async fn listen(&self, filter: &SubscriptionFilter) -> Result<StreamShare> {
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
            // If the server refuses the combined filter, the existing stream must go on.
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
        let Session { connection, server, .. } = self.session;
        let pending = connection.prepare(server.revision, request, &Options::default())?;
        let waiter = pending.waiter.clone();
        let mut request = Box::pin(pending.reply());
        let time = self.client.settings.idle_time;
        let acknowledgement = waiter.status.wait(|status| status.acknowledged.take());
        let acknowledgement = unless(acknowledgement, self.client.runtime.sleep(time));
        let params = match unless(acknowledgement, &mut request).await {
            Ok(acknowledged) => acknowledged.map_err(|()| ClientError::timeout(time))?,
            Err(reply) => {
                reply?;
                return Err(ClientError::lost("the server ended the subscription at once"));
            }
        };
        Ok((request, params.get("notifications").ok().flatten().unwrap_or(filter)))
    }

    /// Adds `filter` to `stream`, and replaces the stream's request with `request`.
    fn carry(
        &self,
        stream: Arc<Stream>,
        filter: &SubscriptionFilter,
        (request, accepted): Acknowledged,
    ) -> StreamShare {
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
        StreamShare { stream, number, accepted }
    }
}

impl Stream {
    fn has_ended(&self) -> bool {
        self.0.with(|state| state.ending.is_some())
    }

    /// Returns the stream's filters merged with `more`, or `None` before its first acknowledgement.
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

impl StreamShare {
    /// Waits until the server ends the stream, or it breaks.
    pub async fn ended(&self) -> Result<()> {
        self.stream.0.wait(|state| state.ending.clone()).await
    }
}

impl Drop for StreamShare {
    fn drop(&mut self) {
        self.stream.0.with(|state| state.filters.remove(&self.number));
    }
}

/// Lets the next subscription replace a stream when it is dropped.
struct Replacing<'a>(&'a Watched<OpenStreams>);

impl Drop for Replacing<'_> {
    fn drop(&mut self) {
        self.0.update(|table| table.is_replacing = false);
    }
}
