//! Sends the messages that precede a reply: notifications, progress and input requests.

use std::{sync::Arc, time::Duration};

use futures_lite::future::or;
use futures_util::FutureExt;
use serde::Serialize;

use super::{Exchange, Role, session::AwaitedResponse};
use crate::{
    protocol::{
        Error, RequestId, Result,
        jsonrpc::encode,
        model::{CancelledParams, ProgressParams},
        revision::Shape,
    },
    util::{RawJson, shorten, unless},
};

/// The time between two progress notifications, once a burst is over.
const PROGRESS_INTERVAL: Duration = Duration::from_millis(100);

impl Exchange {
    /// Sends `message`. Returns false if the exchange has ended or the client takes only replies.
    fn send(&self, message: Vec<u8>) -> bool {
        // Push under the lock, so that the message cannot follow the reply or a cancellation.
        !self.only_replies
            && self.state.with(|state| {
                state.outbox.as_ref().is_some_and(|outbox| outbox.push(message, Role::Other))
            })
    }

    /// Sends a notification, or drops it if the client is not reading fast enough.
    pub fn notify_or_drop(&self, method: &str, params: impl Serialize) {
        if self.outbox().is_some_and(|outbox| !outbox.is_full()) {
            self.send(encode(None, method, params));
        }
    }

    /// Sends a notification once the outbox has room. Returns true if it was queued.
    pub async fn notify(&self, method: &str, params: impl Serialize) -> bool {
        let Some(outbox) = self.outbox() else { return false };
        outbox.room().await;
        self.send(encode(None, method, params))
    }

    /// Waits until the response stream is closed. Never returns if the exchange has none.
    pub async fn stream_closed(&self) {
        let Some(outbox) = self.outbox() else { return std::future::pending().await };
        outbox.closed().await;
    }

    pub fn report_progress(self: &Arc<Self>, mut params: ProgressParams) {
        params.shape(self.revision);
        let is_timer_set = self.state.with(|state| {
            let throttle = state.progress.get_or_insert_default();
            throttle.offer(params);
            throttle.is_timer_set
        });
        if !is_timer_set {
            self.send_progress(false);
        }
    }

    /// Sends the latest progress if the throttle allows it, and sets the timer for the next.
    fn send_progress(self: &Arc<Self>, is_from_timer: bool) {
        let needs_timer = self.state.with(|state| {
            let (Some(outbox), Some(throttle)) = (&state.outbox, &mut state.progress) else {
                return false;
            };
            if self.only_replies || (throttle.is_timer_set && !is_from_timer) {
                return false;
            }
            let message = if outbox.is_full() { None } else { throttle.take() };
            let has_sent = message.is_some_and(|message| outbox.push(message, Role::Other));
            throttle.is_timer_set = throttle.needs_timer(has_sent);
            throttle.is_timer_set
        });
        if needs_timer {
            let exchange = Arc::downgrade(self);
            let timer = self.endpoint.runtime.sleep(PROGRESS_INTERVAL);
            self.endpoint.runtime.spawn(Box::pin(async move {
                timer.await;
                if let Some(exchange) = exchange.upgrade() {
                    exchange.send_progress(true);
                }
            }));
        }
    }

    /// Returns the highest progress so far. If there is none, it adopts that of `earlier` rounds.
    pub fn progress_floor(&self, earlier: Option<f64>) -> Option<f64> {
        self.state.with(|state| {
            let highest = &mut state.progress.get_or_insert_default().highest;
            *highest = highest.or(earlier);
            *highest
        })
    }

    /// Sends a request to a handshake client at once, and returns a future for its result.
    pub fn request(
        &self,
        method: &'static str,
        params: RawJson,
    ) -> Result<impl Future<Output = Result<RawJson>> + use<'_>> {
        // The id is random, because other replicas may send requests within the same session.
        let mut random = [0; 4];
        self.endpoint.runtime.fill_random(&mut random)?;
        let id = RequestId::from(i64::from(u32::from_be_bytes(random) >> 1) + 1);
        let awaited = self.session.expect_response(id.clone());
        let request = InputRequest { id, awaited, exchange: self };
        if !self.send(encode(Some(&request.id), method, params)) {
            return Err(Error::new("The client can no longer be asked."));
        }
        let time = self.endpoint.limits.answer_time;
        let timeout = self.endpoint.runtime.sleep(time);
        Ok(async move {
            // Moves the whole guard into the future, so that it is dropped with it.
            let request = request;
            let deadline = unless(timeout, self.endpoint.no_more_answers());
            let failure = deadline.map(|ended| match ended {
                Ok(()) => format!("The client did not answer within {time:?} (`answer_time`)."),
                Err(()) => "The server stopped before the client had answered.".to_owned(),
            });
            let claim = self.session.claim(super::Open::InputRequest, &request.id);
            let outcome =
                unless(or(request.awaited.response(), claim), failure).await.map_err(Error::new)?;
            outcome.map_err(|error| {
                let error = error.to_string();
                Error::new(format!("The client refused `{method}`: {}", shorten(&error, 500)))
            })
        })
    }
}

/// A request to the client. Dropping it unanswered sends `notifications/cancelled`.
struct InputRequest<'a> {
    id: RequestId,
    awaited: AwaitedResponse<'a>,
    exchange: &'a Exchange,
}

impl Drop for InputRequest<'_> {
    fn drop(&mut self) {
        if self.exchange.session.awaits_response(&self.id) {
            let params = CancelledParams::new(self.id.clone());
            self.exchange.send(encode(None, "notifications/cancelled", params));
        }
    }
}
