//! Sends one request on one connection, with its id, `_meta`, time-outs and cancellation.

use std::{
    future::pending,
    sync::{Arc, Weak},
};

use serde_json::json;

use super::{
    ClientCore, ClientError, Inbox, Link, Outgoing, Result, cache::Cache, call::Options,
    inbox::Waiter,
};
#[cfg(feature = "traces")]
use crate::service::telemetry::{ClientSpan, Outcome};
use crate::{
    protocol::{
        Message, Method, Notification, Params, Request, Revision,
        headers::{encode_header, mirrored_name},
        model::{CancelledParams, ClientCapabilities, TASKS_CAPABILITY, keys},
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
    span: ClientSpan,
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

    /// Returns why the connection has ended, if it has.
    pub fn loss(&self) -> Option<ClientError> {
        self.inbox.0.state.with(|state| state.lost.clone())
    }

    /// Returns true if requests mirror parts of their body in HTTP headers.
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
        let request = Request::new(0, method, params);
        self.prepare(revision, request, &Options::default())?.in_time().await
    }

    /// Gives `request` its id, `_meta` and headers. It is sent when its reply is awaited.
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
            status: Watched::default(),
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
        let mut meta = take_meta(&client, &mut request, revision, options);
        #[cfg(feature = "traces")]
        let span = ClientSpan::begin(&request, revision, &mut meta);
        if !meta.is_empty() {
            request.params.insert("_meta", meta.to_json());
        }
        let is_http = self.sends_headers(revision);
        let headers = if is_http { mirroring_headers(&client.cache, &request) } else { Vec::new() };
        // On stateless HTTP, closing the response stream cancels a request. The request that opens
        // a connection is never cancelled.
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
    /// Sends the request, and waits for its reply with no time-out.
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
        // `sending` is polled first, so that a response stream is read to its end.
        let reply = self.waiter.status.wait(|status| status.outcome.take());
        let outcome = match unless(sending, reply).await {
            Ok(error) => {
                self.waiter.status.with(|status| status.outcome.take()).unwrap_or(Err(error))
            }
            Err(reply) => reply,
        };
        #[cfg(feature = "traces")]
        self.span.settle(|| match &outcome {
            Ok(result) if super::rounds::is_tool_error(result) => Outcome::ToolError,
            Ok(_) => Outcome::Ok,
            Err(ClientError::Protocol(error)) => Outcome::Error(error.code),
            Err(_) => Outcome::ConnectionError,
        });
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
            let sign_of_life = || {
                waiter.status.wait(|status| std::mem::take(&mut status.has_activity).then_some(()))
            };
            while unless(sign_of_life(), client.runtime.sleep(idle)).await.is_ok()
                || inbox.0.state.with(|state| state.holds > 0)
                // The last hold may have ended just now.
                || waiter.status.with(|status| status.has_activity)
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
        self.waiter.status.update(|status| status.was_abandoned = Some(was_waiting));
        if was_waiting && self.needs_cancelling && self.outgoing.is_none() {
            let params = Params::of(&CancelledParams::new(self.id));
            let notification = Notification::new("notifications/cancelled", params);
            let (connection, client) = (self.connection.clone(), self.client.clone());
            self.client.cancellations.spawn(async move {
                connection.inbox.send_best_effort(Message::Notification(notification)).await;
                // Held until here, because this call may have been all that kept them alive.
                drop((connection, client));
            });
        }
    }
}

/// Takes `_meta` out of `request`, and returns it with this client's own keys added.
fn take_meta(
    client: &ClientCore,
    request: &mut Request,
    revision: Revision,
    options: &Options,
) -> Params {
    let given = request.params.remove("_meta");
    let mut meta = given.as_ref().and_then(|meta| Params::split(meta.as_str())).unwrap_or_default();
    if let Some(relay) = &options.relay {
        // A trace context that came in the caller's HTTP headers can only go on in `_meta`.
        Carrier::read(given.as_ref(), Some(&relay.cx())).write(&mut meta);
    }
    if options.wants_progress(&request.method) {
        meta.insert("progressToken", RawJson::of(&request.id));
    }
    if revision.is_stateless() {
        let (settings, relay) = (&client.settings, options.relay.as_ref());
        let declare = |capabilities: ClientCapabilities| {
            RawJson::of(&match settings.uses_tasks && !options.passes_through {
                true => capabilities.with(TASKS_CAPABILITY, json!({})),
                false => capabilities,
            })
        };
        let capabilities = match relay {
            Some(relay) => declare(relay.capabilities()),
            None => client
                .own_capabilities
                .get_or_init(|| declare(settings.capabilities.clone()))
                .clone(),
        };
        let own_level = settings.on_log.as_ref().map(|(level, _)| *level);
        let levels = own_level.into_iter().chain(relay.and_then(|relay| relay.log_level()));
        meta.insert(keys::VERSION, RawJson::of(&revision.as_str()));
        meta.insert(keys::CAPABILITIES, capabilities);
        meta.insert(keys::CLIENT_INFO, client.own_info.clone());
        if let Some(level) = levels.min() {
            meta.insert(keys::LOG_LEVEL, RawJson::of(&level));
        }
    }
    meta
}

/// Returns the `Mcp-Method`, `Mcp-Name` and `Mcp-Param-*` headers of `request`.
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
