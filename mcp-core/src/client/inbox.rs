//! Dispatches what arrives on one connection: replies, notifications and the server's requests.

use std::{
    borrow::Cow,
    collections::{BTreeMap, HashMap},
    sync::{Arc, OnceLock, Weak},
    time::Duration,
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
        model::{LogParams, keys},
    },
    util::{Cancellation, Limits, RawJson, Watched, excerpt, json::Members, opaque_debug, unless},
};

/// The client's end of one connection, for a [`Link`] to deliver to.
#[derive(Clone)]
pub struct Inbox(pub(super) Arc<InboxCore>);

pub(super) struct InboxCore {
    client: Weak<ClientCore>,
    limits: Limits,
    /// Counts the bytes of messages that are arriving, and of the server's unanswered requests.
    incoming: Arc<Quota>,
    pub link: OnceLock<Weak<dyn Link>>,
    /// The revision that a handshake has settled.
    pub handshake: OnceLock<Revision>,
    pub state: Watched<ConnectionState>,
}

#[derive(Default)]
pub(super) struct ConnectionState {
    pub last_id: i64,
    pub waiters: BTreeMap<i64, Arc<Waiter>>,
    pub lost: Option<ClientError>,
    /// The number of live [`Hold`]s. While there is one, the server's silence is no time-out.
    pub holds: usize,
    ended_holds: u64,
    /// How often the stream for messages outside of calls (HTTP's `GET`) has been reopened.
    pub reopenings: u64,
    /// Whether a handshake has begun. A stateless server must get no reply to anything.
    pub takes_requests: bool,
    /// The server's requests that the client has not answered yet.
    pub answering: HashMap<RequestId, Cancellation>,
}

/// A request of the client's that has no reply yet.
pub(super) struct Waiter {
    pub options: Options,
    pub method: Cow<'static, str>,
    pub status: Watched<RequestStatus>,
}

#[derive(Default)]
pub(super) struct RequestStatus {
    pub outcome: Option<Result<RawJson>>,
    /// Set by progress and by the end of a [`Hold`], to restart the idle time-out.
    pub has_activity: bool,
    /// The parameters of `notifications/subscriptions/acknowledged`.
    pub acknowledged: Option<Params>,
    /// Set when the request is dropped: true if that was before its reply had come.
    pub was_abandoned: Option<bool>,
}

/// Keeps requests from timing out for idleness until it is dropped.
#[derive(Debug)]
pub struct Hold(Inbox);

impl Drop for Hold {
    fn drop(&mut self) {
        self.0.0.state.with(|state| {
            state.holds -= 1;
            state.ended_holds += 1;
            for waiter in state.waiters.values() {
                waiter.status.update(|status| status.has_activity = true);
            }
        });
    }
}

impl Inbox {
    pub(super) fn new(client: &Arc<ClientCore>) -> Self {
        Self(Arc::new(InboxCore {
            client: Arc::downgrade(client),
            limits: client.settings.limits,
            incoming: Quota::new("reply_bytes", "bytes from one server at once"),
            link: OnceLock::new(),
            handshake: OnceLock::new(),
            state: Watched::default(),
        }))
    }

    /// Returns the limits on the size and nesting of messages.
    pub fn limits(&self) -> &Limits {
        &self.0.limits
    }

    /// Starts to count bytes that come from the server towards `reply_bytes`.
    pub fn incoming_bytes(&self) -> Share {
        self.0.incoming.share(self.0.limits.reply_bytes, &Caller::anonymous())
    }

    /// Returns the server's name in its host, for logs.
    pub fn server_name(&self) -> Option<String> {
        self.0.client.upgrade()?.settings.origin.server_name().map(String::from)
    }

    /// Returns the revision that a handshake has settled, if there was one.
    pub fn handshake(&self) -> Option<Revision> {
        self.0.handshake.get().copied()
    }

    /// Returns true if the request `id` still has no reply.
    pub fn awaits(&self, id: i64) -> bool {
        self.0.state.with(|state| state.waiters.contains_key(&id))
    }

    /// Returns the pauses between attempts to reopen a stream.
    pub fn backoff(&self) -> impl Iterator<Item = Duration> + Send + use<> {
        self.0.client.upgrade().map(|client| client.backoff()).into_iter().flatten()
    }

    /// Suspends idle time-outs while the client waits for the user.
    pub fn hold(&self) -> Hold {
        self.0.state.with(|state| state.holds += 1);
        Hold(self.clone())
    }

    /// Waits until a whole `time` has passed without a [`Hold`].
    pub async fn unheld_for(&self, time: Duration) {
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

    /// Ends the connection, and fails all of its pending requests. The first reason is kept.
    pub fn lose(&self, reason: ClientError) {
        self.0.state.update(|state| {
            let reason = state.lost.get_or_insert(reason);
            for waiter in std::mem::take(&mut state.waiters).into_values() {
                waiter.status.update(|status| status.outcome = Some(Err(reason.clone())));
            }
        });
    }

    /// Refuses new requests. Pending ones have their own response streams, and go on.
    pub fn retire(&self, reason: ClientError) {
        self.0.state.update(|state| _ = state.lost.get_or_insert(reason));
    }

    /// Waits until the connection has ended.
    pub async fn lost(&self) -> ClientError {
        self.0.state.wait(|state| state.lost.clone()).await
    }

    /// Records that change notifications may have been missed, and that the server may have
    /// restarted without its subscriptions.
    pub fn missed(&self) {
        if let Some(client) = self.0.client.upgrade() {
            client.cache.clear();
        }
        self.0.state.update(|state| state.reopenings += 1);
    }

    /// Handles one frame. `origin` is the id of the request on whose response stream it came.
    pub fn receive(&self, bytes: &[u8], origin: Option<i64>) {
        let Some(client) = self.0.client.upgrade() else { return };
        let take = |message: Result<Message, Malformed>| match message {
            Ok(Message::Response(Response { id, outcome })) => {
                let id =
                    id.as_ref().map_or(origin.filter(|_| outcome.is_err()), RequestId::as_number);
                self.settle(id, outcome.map_err(ClientError::Protocol));
            }
            Ok(Message::Notification(notification)) => self.notified(&client, notification, origin),
            Ok(Message::Request(_)) if !self.0.state.with(|state| state.takes_requests) => {
                tracing::debug!("ignored a request of a server that has had no handshake");
            }
            Ok(Message::Request(request)) => self.answer(&client, request, origin),
            Err(Malformed { is_response: true, id, error }) if id.is_some() || origin.is_some() => {
                let fault = format!("the server's reply cannot be read: {}", error.message);
                let id = id.as_ref().map_or(origin, RequestId::as_number);
                self.settle(id, Err(ClientError::invalid_response(fault)));
            }
            Err(_) => {
                let noise = excerpt(&String::from_utf8_lossy(&bytes[..bytes.len().min(400)]));
                tracing::debug!(noise, "the server sent something that is no message");
                if let Some(on_noise) = &client.settings.on_noise {
                    on_noise(&noise, &client.settings.origin);
                }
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
                waiter.status.update(|status| status.outcome = Some(outcome));
            }
            None => tracing::debug!("ignored a reply to no request"),
        }
    }

    fn notified(&self, client: &ClientCore, notification: Notification, origin: Option<i64>) {
        let (settings, params) = (&client.settings, &notification.params);
        if let Some(on_notification) = &settings.on_notification {
            on_notification(&notification, &settings.origin);
        }
        let id = |key| params.get::<RequestId>(key).ok().flatten();
        let number = |key| id(key)?.as_number();
        let text = |key| params.get::<String>(key).ok().flatten();
        match notification.method.strip_prefix("notifications/").unwrap_or_default() {
            "progress" => {
                let Some(waiter) = self.waiter(number("progressToken")) else { return };
                waiter.status.update(|status| status.has_activity = true);
                if let Some(progress) = read_params(params) {
                    waiter.options.report(&progress);
                }
            }
            "message" => {
                let Some(message) = read_params::<LogParams>(params) else { return };
                if let Some((lowest, on_log)) = &settings.on_log
                    && message.level >= *lowest
                {
                    on_log(&message, &settings.origin);
                }
                if let Some(relay) = self.relays(client, origin).first() {
                    relay.log(message);
                }
            }
            // A handshake server cancels its own request; a stateless one ends a subscription.
            "cancelled" if self.handshake().is_some() => {
                let Some(id) = id("requestId") else { return };
                if let Some(answer) = self.0.state.with(|state| state.answering.get(&id).cloned()) {
                    answer.cancel();
                }
            }
            "cancelled" => {
                let error = ClientError::lost("the server ended the request");
                self.settle(number("requestId"), Err(error));
            }
            "subscriptions/acknowledged" => {
                if let Some(waiter) = self.waiter(origin.or_else(|| subscription_id(params))) {
                    waiter.status.update(|status| status.acknowledged = Some(params.clone()));
                }
            }
            "tools/list_changed" => client.changed(Topic::Tools),
            "prompts/list_changed" => client.changed(Topic::Prompts),
            "resources/list_changed" => client.changed(Topic::Resources),
            "resources/updated" => {
                let Some(uri) = text("uri") else { return };
                client.changed(Topic::Resource(uri));
            }
            "tasks" => {
                let Some(id) = text("taskId") else { return };
                client.changed(Topic::Task(id));
            }
            _ => {
                if let Some(relay) = self.relays(client, origin).first() {
                    relay.notify(&notification);
                }
            }
        }
    }

    /// Returns the calls that a message may belong to, the newest first.
    pub(super) fn possible_calls(&self, origin: Option<i64>) -> Vec<Arc<Waiter>> {
        if origin.is_some() {
            return self.waiter(origin).into_iter().collect();
        }
        let is_call = |waiter: &&Arc<Waiter>| waiter.method != Method::Listen.name();
        self.0.state.with(|state| state.waiters.values().rev().filter(is_call).cloned().collect())
    }

    /// Returns the relays of those calls, if it is certain which caller the message is for.
    pub(super) fn relays(&self, client: &ClientCore, origin: Option<i64>) -> Vec<Arc<Relay>> {
        if origin.is_none() && client.settings.callers != Some(Callers::One) {
            return Vec::new();
        }
        let relay = |waiter: &Arc<Waiter>| waiter.options.relay.clone();
        let relays: Vec<_> = self.possible_calls(origin).iter().filter_map(relay).collect();
        let is_one_caller = relays.windows(2).all(|pair| pair[0].has_same_caller(&pair[1]));
        if is_one_caller { relays } else { Vec::new() }
    }

    /// Sends a message, and only logs a failure, since nobody could act on it.
    pub(super) async fn send_best_effort(&self, message: Message) {
        let Some(link) = self.0.link.get().and_then(Weak::upgrade) else { return };
        let Some(client) = self.0.client.upgrade() else { return };
        let outgoing = Outgoing {
            bytes: message.to_vec(),
            id: None,
            revision: self.handshake(),
            headers: Vec::new(),
        };
        let timeout = client.runtime.sleep(client.settings.idle_time);
        if let Ok(Err(error)) = unless(link.send(outgoing), timeout).await {
            tracing::debug!(%error, "cannot send a message");
        }
    }
}

fn subscription_id(params: &Params) -> Option<i64> {
    let meta = Members::parse(params.raw("_meta")?.as_str())?;
    RequestId::from_json(meta.get(keys::SUBSCRIPTION)?)?.as_number()
}

fn read_params<T: Lenient>(params: &Params) -> Option<T> {
    let read = lenient::read(RawJson::of(params).as_str(), "a notification");
    read.inspect_err(|error| tracing::debug!(%error, "ignored a notification")).ok()
}

opaque_debug!(Inbox);
