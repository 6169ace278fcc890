//! Sorts what arrives on one connection: replies, notifications and the server's requests.

use std::{
    borrow::Cow,
    collections::{BTreeMap, HashMap},
    fmt,
    sync::{Arc, OnceLock, Weak},
};

use super::{
    Callers, ClientCore, ClientError, Link, Outgoing, Result,
    call::Options,
    lenient::{self, Lenient},
    relay::Relay,
    result_size::check_values,
};
use crate::{
    backend::Topic,
    exchange::{Caller, Quota, Share},
    protocol::{
        Method, Revision,
        jsonrpc::{parse::Frame, *},
        model::keys,
    },
    util::{Cancellation, Limits, RawJson, Watched, excerpt, json::Members, unless},
};

/// The client's end of one connection, for a [`Link`] to deliver to.
#[derive(Clone)]
pub struct Inbox(pub(super) Arc<Table>);

pub(super) struct Table {
    client: Weak<ClientCore>,
    limits: Limits,
    /// What the server is sending, and its requests that have no reply yet.
    incoming: Arc<Quota>,
    pub link: OnceLock<Weak<dyn Link>>,
    /// The revision that a handshake has settled.
    pub handshake: OnceLock<Revision>,
    pub state: Watched<State>,
}

#[derive(Default)]
pub(super) struct State {
    pub last_id: i64,
    pub waiters: BTreeMap<i64, Arc<Waiter>>,
    pub lost: Option<ClientError>,
    /// How many things wait for the user. Meanwhile the server's silence is no fault.
    pub holds: usize,
    ended_holds: u64,
    /// How often the stream for what belongs to no call has been opened again.
    pub gaps: u64,
    /// Whether a handshake has begun. A stateless server must get no reply to anything.
    pub takes_requests: bool,
    /// The server's requests that have no reply yet.
    pub answering: HashMap<RequestId, Cancellation>,
}

/// A request that has no reply yet.
pub(super) struct Waiter {
    pub options: Options,
    pub method: Cow<'static, str>,
    pub news: Watched<News>,
}

#[derive(Default)]
pub(super) struct News {
    pub outcome: Option<Result<RawJson>>,
    pub is_alive: bool,
    /// The parameters with which the server has taken a subscription.
    pub acknowledged: Option<Params>,
    /// Set once nobody waits for the reply: whether that was before it had come.
    pub was_abandoned: Option<bool>,
}

/// Keeps requests from timing out for idleness until it is dropped.
#[derive(Debug)]
pub struct Hold(Inbox);

impl Drop for Hold {
    fn drop(&mut self) {
        self.0.0.state.with(|state| {
            (state.holds, state.ended_holds) = (state.holds - 1, state.ended_holds + 1);
            state
                .waiters
                .values()
                .for_each(|waiter| waiter.news.update(|news| news.is_alive = true));
        });
    }
}

impl Inbox {
    pub(super) fn new(client: &Arc<ClientCore>) -> Self {
        Self(Arc::new(Table {
            client: Arc::downgrade(client),
            limits: client.settings.limits,
            incoming: Quota::new("reply_bytes", "bytes from one server at once"),
            link: OnceLock::new(),
            handshake: OnceLock::new(),
            state: Watched::default(),
        }))
    }

    /// The size and nesting that messages may have.
    pub fn limits(&self) -> &Limits {
        &self.0.limits
    }

    /// Starts to count bytes that come from the server towards `reply_bytes`.
    pub fn incoming_bytes(&self) -> Share {
        self.0.incoming.share(self.0.limits.reply_bytes, &Caller::anonymous())
    }

    /// The server's name, for a log.
    pub fn server_name(&self) -> Option<String> {
        self.0.client.upgrade()?.settings.origin.server_name().map(String::from)
    }

    /// The revision that a handshake has settled.
    pub fn handshake(&self) -> Option<Revision> {
        self.0.handshake.get().copied()
    }

    /// Whether the request `id` still has no reply.
    pub fn awaits(&self, id: i64) -> bool {
        self.0.state.with(|state| state.waiters.contains_key(&id))
    }

    /// The pauses between attempts to open a stream again.
    pub fn backoff(&self) -> impl Iterator<Item = std::time::Duration> + Send + use<> {
        self.0.client.upgrade().map(|client| client.backoff()).into_iter().flatten()
    }

    /// Says that the user is being waited for.
    pub fn hold(&self) -> Hold {
        self.0.state.with(|state| state.holds += 1);
        Hold(self.clone())
    }

    /// Waits until a whole `time` has passed in which the user was not waited for.
    pub async fn unheld_for(&self, time: std::time::Duration) {
        let Some(runtime) = self.0.client.upgrade().map(|client| client.runtime.clone()) else {
            return;
        };
        loop {
            let before = self.0.state.with(|state| state.ended_holds);
            runtime.sleep(time).await;
            if self.0.state.with(|state| state.holds == 0 && state.ended_holds == before) {
                return;
            }
        }
    }

    /// Ends the connection, and fails all that waits on it. The first reason stays.
    pub fn lose(&self, reason: ClientError) {
        self.0.state.update(|state| {
            let reason = state.lost.get_or_insert(reason);
            std::mem::take(&mut state.waiters).into_values().for_each(|waiter| {
                waiter.news.update(|news| news.outcome = Some(Err(reason.clone())))
            });
        });
    }

    /// Takes no more requests. Those that are under way have streams of their own, and go on.
    pub fn retire(&self, reason: ClientError) {
        self.0.state.update(|state| {
            state.lost.get_or_insert(reason);
        });
    }

    /// Waits until the connection has ended.
    pub async fn lost(&self) -> ClientError {
        self.0.state.wait(|state| state.lost.clone()).await
    }

    /// Says that change notices may have been missed, and that the server may have been started
    /// again without its subscriptions.
    pub fn missed(&self) {
        self.0.client.upgrade().inspect(|client| client.cache.clear());
        self.0.state.update(|state| state.gaps += 1);
    }

    /// Takes one frame. `origin` is the request on whose own stream it came.
    pub fn receive(&self, bytes: &[u8], origin: Option<i64>) {
        let Some(client) = self.0.client.upgrade() else { return };
        let take = |message: Result<Message, Malformed>| match message {
            Ok(Message::Response(Response { id, outcome })) => {
                let id =
                    id.as_ref().map_or(origin.filter(|_| outcome.is_err()), RequestId::as_number);
                self.settle(id, outcome.map_err(ClientError::Protocol));
            }
            Ok(Message::Notification(notification)) => self.notice(&client, notification, origin),
            Ok(Message::Request(_)) if !self.0.state.with(|state| state.takes_requests) => {
                tracing::debug!("ignored a request of a server that has had no handshake");
            }
            Ok(Message::Request(request)) => self.answer(&client, request, origin),
            Err(Malformed { is_response: true, id, error }) if id.is_some() || origin.is_some() => {
                let fault = ClientError::invalid_response(format!(
                    "the server's reply cannot be read: {}",
                    error.message
                ));
                self.settle(id.as_ref().map_or(origin, RequestId::as_number), Err(fault));
            }
            Err(_) => {
                let noise = excerpt(&String::from_utf8_lossy(&bytes[..bytes.len().min(400)]));
                tracing::debug!(noise, "the server sent something that is no message");
                client
                    .settings
                    .on_noise
                    .as_ref()
                    .inspect(|see| see(&noise, &client.settings.origin));
            }
        };
        match parse_frame(bytes, &self.0.limits) {
            Ok(Frame::One(message)) => take(Ok(message)),
            Ok(Frame::Batch(messages)) => messages.into_iter().for_each(take),
            Err(malformed) => take(Err(malformed)),
        }
    }

    fn waiter(&self, id: Option<i64>) -> Option<Arc<Waiter>> {
        self.0.state.with(|state| state.waiters.get(&id?).cloned())
    }

    fn settle(&self, id: Option<i64>, outcome: Result<RawJson>) {
        match self.0.state.with(|state| state.waiters.remove(&id?)) {
            Some(waiter) => {
                let outcome =
                    outcome.and_then(|it| check_values(&waiter.method, it, self.limits()));
                waiter.news.update(|news| news.outcome = Some(outcome));
            }
            None => tracing::debug!("ignored a reply to no request"),
        }
    }

    fn notice(&self, client: &ClientCore, notification: Notification, origin: Option<i64>) {
        let (settings, params) = (&client.settings, &notification.params);
        settings.on_notification.as_ref().inspect(|see| see(&notification, &settings.origin));
        let id = |key| params.get::<RequestId>(key).ok().flatten();
        let text = |key| params.get::<String>(key).ok().flatten();
        match notification.method.strip_prefix("notifications/").unwrap_or_default() {
            "progress" => {
                if let Some(waiter) =
                    self.waiter(id("progressToken").as_ref().and_then(RequestId::as_number))
                {
                    waiter.news.update(|news| news.is_alive = true);
                    if let Some(progress) = read_params(params) {
                        waiter.options.report(&progress);
                    }
                }
            }
            "message" => {
                if let Some(message) = read_params::<crate::protocol::model::LogParams>(params) {
                    settings
                        .on_log
                        .iter()
                        .filter(|(lowest, _)| message.level >= *lowest)
                        .for_each(|(_, log)| log(&message, &settings.origin));
                    self.relays(client, origin).first().inspect(|relay| relay.log(message));
                }
            }
            // A handshake server withdraws its question; a stateless one ends a subscription.
            "cancelled" if self.handshake().is_some() => {
                let answering =
                    self.0.state.with(|state| state.answering.get(&id("requestId")?).cloned());
                answering.inspect(Cancellation::cancel);
            }
            "cancelled" => self.settle(
                id("requestId").as_ref().and_then(RequestId::as_number),
                Err(ClientError::lost("the server ended the request")),
            ),
            "subscriptions/acknowledged" => {
                let named = || {
                    RequestId::from_json(
                        Members::parse(params.raw("_meta")?.as_str())?.get(keys::SUBSCRIPTION)?,
                    )?
                    .as_number()
                };
                self.waiter(origin.or_else(named)).inspect(|waiter| {
                    waiter.news.update(|news| news.acknowledged = Some(params.clone()))
                });
            }
            "tools/list_changed" => client.changed(Topic::Tools),
            "prompts/list_changed" => client.changed(Topic::Prompts),
            "resources/list_changed" => client.changed(Topic::Resources),
            "resources/updated" => {
                text("uri").into_iter().for_each(|uri| client.changed(Topic::Resource(uri)))
            }
            "tasks" => text("taskId").into_iter().for_each(|id| client.changed(Topic::Task(id))),
            _ => {
                self.relays(client, origin).first().inspect(|relay| relay.notify(&notification));
            }
        }
    }

    /// The calls that a message may belong to, the newest first.
    pub(super) fn suspects(&self, origin: Option<i64>) -> Vec<Arc<Waiter>> {
        if origin.is_some() {
            return self.waiter(origin).into_iter().collect();
        }
        let is_call = |waiter: &&Arc<Waiter>| waiter.method != Method::Listen.name();
        self.0.state.with(|state| state.waiters.values().rev().filter(is_call).cloned().collect())
    }

    /// The proxied calls among those, if it is beyond doubt which caller the message is for.
    pub(super) fn relays(&self, client: &ClientCore, origin: Option<i64>) -> Vec<Arc<Relay>> {
        if origin.is_none() && client.settings.callers != Some(Callers::One) {
            return Vec::new();
        }
        let relay = |waiter: &Arc<Waiter>| waiter.options.relay.clone();
        let relays: Vec<_> = self.suspects(origin).iter().filter_map(relay).collect();
        let is_one_caller = relays.windows(2).all(|pair| pair[0].has_same_caller(&pair[1]));
        if is_one_caller { relays } else { Vec::new() }
    }

    /// Sends a message whose failure nobody could act on.
    pub(super) async fn send_aside(&self, message: Message) {
        let (Some(link), Some(client)) =
            (self.0.link.get().and_then(Weak::upgrade), self.0.client.upgrade())
        else {
            return;
        };
        let outgoing = Outgoing {
            bytes: message.to_vec(),
            id: None,
            revision: self.handshake(),
            headers: Vec::new(),
        };
        if let Ok(Err(error)) =
            unless(link.send(outgoing), client.runtime.sleep(client.settings.idle_time)).await
        {
            tracing::debug!(%error, "cannot send a message");
        }
    }
}

fn read_params<T: Lenient>(params: &Params) -> Option<T> {
    let read = lenient::read(RawJson::of(params).as_str(), "a notification");
    read.inspect_err(|error| tracing::debug!(%error, "ignored a notification")).ok()
}

impl fmt::Debug for Inbox {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Inbox").finish_non_exhaustive()
    }
}
