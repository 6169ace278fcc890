//! What goes to the client before the reply: notifications, progress and requests.

use std::{sync::Arc, time::Duration};

use serde::Serialize;

use super::{Exchange, Role, session::Expected};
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
const REST: Duration = Duration::from_millis(100);

impl Exchange {
    /// Sends `message`, unless the exchange has ended or the client takes only its reply.
    fn send(&self, message: Vec<u8>) -> bool {
        // Under the lock, so that it cannot overtake the reply or a cancellation.
        !self.only_replies
            && self.state.with(|state| {
                state.outbox.as_ref().is_some_and(|outbox| outbox.push(message, Role::Other))
            })
    }

    /// Sends a notification, unless the client is behind with reading.
    pub fn notify_or_drop(&self, method: &str, params: impl Serialize) {
        if self.outbox().is_some_and(|outbox| !outbox.is_full()) {
            self.send(encode(None, method, params));
        }
    }

    /// Sends a notification once the client has room for it, and says whether it went.
    pub async fn notify(&self, method: &str, params: impl Serialize) -> bool {
        let Some(outbox) = self.outbox() else { return false };
        outbox.room().await;
        self.send(encode(None, method, params))
    }

    /// Waits until nobody reads the response stream any more. Without a connection that is never.
    pub async fn unheard(&self) {
        let Some(outbox) = self.outbox() else { return std::future::pending().await };
        outbox.closed().await;
    }

    pub fn report_progress(self: &Arc<Self>, mut params: ProgressParams) {
        params.shape(self.revision);
        let is_resting = self.state.with(|state| {
            let throttle = state.progress.get_or_insert_default();
            throttle.offer(params);
            throttle.is_resting
        });
        if !is_resting {
            self.send_progress(false);
        }
    }

    /// Sends the latest progress if it may go now, and sets the timer for the next.
    fn send_progress(self: &Arc<Self>, has_rested: bool) {
        let needs_timer = self.state.with(|state| {
            let (Some(outbox), Some(throttle)) = (&state.outbox, &mut state.progress) else {
                return false;
            };
            if self.only_replies || (throttle.is_resting && !has_rested) {
                return false;
            }
            let message = if outbox.is_full() { None } else { throttle.take() };
            let has_sent = message.is_some_and(|message| outbox.push(message, Role::Other));
            throttle.is_resting =
                throttle.is_holding_back() || (has_sent && throttle.is_past_burst());
            throttle.is_resting
        });
        if needs_timer {
            let (exchange, rest) = (Arc::downgrade(self), self.endpoint.runtime.sleep(REST));
            self.endpoint.runtime.spawn(Box::pin(async move {
                rest.await;
                exchange.upgrade().inspect(|exchange| exchange.send_progress(true));
            }));
        }
    }

    /// The highest progress so far, after raising it to that of earlier rounds.
    pub fn progress_floor(&self, earlier: Option<f64>) -> Option<f64> {
        self.state.with(|state| {
            let highest = &mut state.progress.get_or_insert_default().highest;
            *highest = highest.or(earlier);
            *highest
        })
    }

    /// Sends a handshake client a request now, and gives a future for its result.
    pub fn request(
        &self,
        method: &'static str,
        params: RawJson,
    ) -> Result<impl Future<Output = Result<RawJson>> + use<'_>> {
        // Random, because other processes may be asking within the same session.
        let mut random = [0; 4];
        self.endpoint.runtime.fill_random(&mut random)?;
        let id = RequestId::from(i64::from(u32::from_be_bytes(random) >> 1) + 1);
        let asked = Asked { expected: self.session.expect(id.clone()), id, exchange: self };
        if !self.send(encode(Some(&asked.id), method, params)) {
            return Err(Error::new("The client can no longer be asked."));
        }
        let time = self.endpoint.limits.answer_time;
        let late = self.endpoint.runtime.sleep(time);
        Ok(async move {
            let asked = asked;
            let message = match unless(
                asked.expected.response(),
                unless(late, self.endpoint.no_more_answers()),
            )
            .await
            {
                Ok(Ok(result)) => return Ok(result),
                Ok(Err(error)) => {
                    format!("The client refused `{method}`: {}", shorten(&error.to_string(), 500))
                }
                Err(Ok(())) => {
                    format!("The client did not answer within {time:?} (`answer_time`).")
                }
                Err(Err(())) => "The server stopped before the client had answered.".to_owned(),
            };
            Err(Error::new(message))
        })
    }
}

/// A request to the client, which is withdrawn if nobody waits for it any more.
struct Asked<'a> {
    id: RequestId,
    expected: Expected<'a>,
    exchange: &'a Exchange,
}

impl Drop for Asked<'_> {
    fn drop(&mut self) {
        if self.exchange.session.is_asking(&self.id) {
            let params = CancelledParams::new(self.id.clone());
            self.exchange.send(encode(None, "notifications/cancelled", params));
        }
    }
}
