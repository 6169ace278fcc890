//! One request on one connection: its id, its `_meta`, its time-outs and its cancellation.

use std::{
    future::pending,
    sync::{Arc, Weak},
};

use serde_json::json;

use super::{
    ClientBuilder, ClientCore, ClientError, Inbox, Link, Outgoing, Result, cache::Cache,
    call::Options, inbox::Waiter,
};
use crate::{
    protocol::{
        Message, Method, Notification, Params, Request, Revision,
        headers::{encode_header, mirrored_name},
        model::{CancelledParams, TASKS_CAPABILITY, keys},
    },
    service::telemetry::Carrier,
    util::{RawJson, Watched, unless},
};

/// An open link, on which the revision may still be unknown.
#[derive(Clone)]
pub(super) struct Connection {
    client: Weak<ClientCore>,
    pub link: Arc<dyn Link>,
    pub inbox: Inbox,
}

/// A request that has an id. Dropping it before its reply cancels it.
pub(super) struct Pending {
    connection: Connection,
    client: Arc<ClientCore>,
    pub waiter: Arc<Waiter>,
    id: i64,
    outgoing: Option<Outgoing>,
    needs_cancelling: bool,
    #[cfg(feature = "traces")]
    span: crate::service::telemetry::ClientSpan,
}

impl Connection {
    pub async fn dial(client: &Arc<ClientCore>) -> Result<Self> {
        let inbox = Inbox::new(client);
        let time = client.settings.idle_time;
        let link = unless(client.target.dial(inbox.clone()), inbox.unheld_for(time)).await;
        let link =
            link.map_err(|()| ClientError::lost(format!("cannot connect within {time:?}")))??;
        client.connector.hold_link(link.clone());
        inbox.0.link.get_or_init(|| Arc::downgrade(&link));
        Ok(Self { client: Arc::downgrade(client), link, inbox })
    }

    pub fn loss(&self) -> Option<ClientError> {
        self.inbox.0.state.with(|state| state.lost.clone())
    }

    /// Whether requests repeat parts of themselves in HTTP headers.
    pub fn sends_headers(&self, revision: Revision) -> bool {
        revision.is_stateless() && !self.link.is_duplex()
    }

    /// Sends a request, and waits for its result within the client's time-outs.
    pub async fn request(
        &self,
        revision: Revision,
        method: Method,
        params: Params,
    ) -> Result<RawJson> {
        self.prepare(revision, Request::new(0, method, params), &Options::default())?
            .in_time()
            .await
    }

    pub fn prepare(
        &self,
        revision: Revision,
        mut request: Request,
        options: &Options,
    ) -> Result<Pending> {
        let client = self.client.upgrade().ok_or(ClientError::Closed)?;
        let waiter = Arc::new(Waiter {
            options: options.clone(),
            method: request.method.clone(),
            news: Watched::default(),
        });
        let id = self.inbox.0.state.with(|state| {
            if let Some(reason) = &state.lost {
                return Err(reason.clone().unsent());
            }
            state.last_id += 1;
            state.waiters.insert(state.last_id, waiter.clone());
            Ok(state.last_id)
        })?;
        request.id = id.into();
        #[cfg_attr(not(feature = "traces"), expect(unused_mut))]
        let mut meta = take_meta(&client.settings, &mut request, revision, options);
        #[cfg(feature = "traces")]
        let span = crate::service::telemetry::ClientSpan::begin(&request, revision, &mut meta);
        if !meta.is_empty() {
            request.params.insert("_meta", RawJson::of(&meta));
        }
        let is_http = self.sends_headers(revision);
        let headers = if is_http { mirroring_headers(&client.cache, &request) } else { Vec::new() };
        // There the end of its stream cancels a request. The first of a connection never is.
        let needs_cancelling = !is_http
            && !matches!(Method::of(&request), Some(Method::Initialize | Method::Discover));
        let revision = (!request.is(Method::Initialize)).then_some(revision);
        let outgoing = Some(Outgoing {
            bytes: Message::Request(request).to_vec(),
            id: Some(id),
            revision,
            headers,
        });
        Ok(Pending {
            connection: self.clone(),
            client,
            waiter,
            id,
            outgoing,
            needs_cancelling,
            #[cfg(feature = "traces")]
            span,
        })
    }
}

impl Pending {
    /// Sends it, and waits for its reply for as long as that takes.
    pub async fn reply(mut self) -> Result<RawJson> {
        let outgoing = self.outgoing.take();
        let sending = async {
            if let Some(outgoing) = outgoing
                && let Err(error) = self.connection.link.send(outgoing).await
            {
                return error;
            }
            pending().await
        };
        // Sending comes first, so that a stream which has ended with its reply is read to its end.
        let outcome = unless(sending, self.waiter.news.wait(|news| news.outcome.take())).await;
        let outcome = outcome.map_or_else(
            |reply| reply,
            |error| self.waiter.news.with(|news| news.outcome.take()).unwrap_or(Err(error)),
        );
        #[cfg(feature = "traces")]
        self.span.settle(&outcome);
        outcome
    }

    /// As [`reply`](Self::reply), within the client's time-outs unless the call has its own.
    pub async fn in_time(self) -> Result<RawJson> {
        if self.waiter.options.timeout.is_some() {
            return self.reply().await;
        }
        let (client, inbox, waiter) =
            (self.client.clone(), self.connection.inbox.clone(), self.waiter.clone());
        let (idle, total) = (client.settings.idle_time, client.settings.total_time);
        let idling = async {
            let sign_of_life =
                || waiter.news.wait(|news| std::mem::take(&mut news.is_alive).then_some(()));
            while unless(sign_of_life(), client.runtime.sleep(idle)).await.is_ok()
                || inbox.0.state.with(|state| state.holds > 0)
                // The last hold may have ended just now.
                || waiter.news.with(|news| news.is_alive)
            {}
        };
        let late =
            async { unless(idling, client.runtime.sleep(total)).await.map_or(total, |()| idle) };
        unless(self.reply(), late).await.unwrap_or_else(|after| Err(ClientError::timeout(after)))
    }
}

impl Drop for Pending {
    fn drop(&mut self) {
        let was_waiting =
            self.connection.inbox.0.state.with(|state| state.waiters.remove(&self.id)).is_some();
        self.waiter.news.update(|news| news.was_abandoned = Some(was_waiting));
        if was_waiting && self.needs_cancelling && self.outgoing.is_none() {
            let notice = Notification::new(
                "notifications/cancelled",
                Params::of(&CancelledParams::new(self.id)),
            );
            let (connection, client) = (self.connection.clone(), self.client.clone());
            self.client.cancellations.spawn(async move {
                connection.inbox.send_aside(Message::Notification(notice)).await;
                // This call may have been all that kept them alive.
                drop((connection, client));
            });
        }
    }
}

/// Takes `_meta` out of `request`, and adds what this hop says.
fn take_meta(
    settings: &ClientBuilder,
    request: &mut Request,
    revision: Revision,
    options: &Options,
) -> Params {
    let given = request.params.remove("_meta");
    let mut meta = given.as_ref().and_then(|meta| Params::split(meta.as_str())).unwrap_or_default();
    if let Some(relay) = &options.relay {
        // A trace that came in the caller's headers has no other way on.
        Carrier::read(given.as_ref(), Some(&relay.cx())).write(&mut meta);
    }
    if options.wants_progress(&request.method) {
        meta.insert("progressToken", RawJson::of(&request.id));
    }
    if revision.is_stateless() {
        let relay = options.relay.as_ref();
        let mut capabilities =
            relay.map_or_else(|| settings.capabilities.clone(), |relay| relay.capabilities());
        if settings.uses_tasks && !options.is_one_request {
            capabilities = capabilities.with(TASKS_CAPABILITY, json!({}));
        }
        let levels = settings
            .on_log
            .iter()
            .map(|(level, _)| *level)
            .chain(relay.and_then(|relay| relay.log_level()));
        meta.insert(keys::VERSION, RawJson::of(&revision.as_str()));
        meta.insert(keys::CAPABILITIES, RawJson::of(&capabilities));
        meta.insert(keys::CLIENT_INFO, RawJson::of(&settings.info));
        levels.min().inspect(|level| meta.insert(keys::LOG_LEVEL, RawJson::of(level)));
    }
    meta
}

/// The headers that repeat parts of `request`.
fn mirroring_headers(cache: &Cache, request: &Request) -> Vec<(String, String)> {
    let mut headers = vec![("Mcp-Method".to_owned(), request.method.to_string())];
    let Some(name) = mirrored_name(request) else { return headers };
    headers.push(("Mcp-Name".to_owned(), encode_header(&name)));
    let tool = cache.known_tool(&name).filter(|_| request.is(Method::CallTool));
    if let (Some(tool), Some(arguments)) = (tool, request.params.raw("arguments")) {
        headers.extend(tool.mirrors.iter().filter_map(|mirror| mirror.header(arguments.as_str())));
    }
    headers
}
