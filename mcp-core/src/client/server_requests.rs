//! Answers the requests that a handshake server sends to the client.

use std::{future::pending, sync::Arc};

use super::{ClientCore, Inbox, callbacks::Callbacks, inbox::Waiter, relay::Relay};
use crate::{
    protocol::{Message, Method, Request, Response, RpcError, model::InputRequest},
    util::{
        Cancellation, Object, RawJson, catch_panic,
        json::{decoded_bytes, reason},
        unless,
    },
};

/// A request is held as text and decoded, and a proxy holds a third copy for its caller.
const COPIES: usize = 3;

impl Inbox {
    /// Answers `request` in the background. `origin` is as in [`Inbox::receive`].
    pub(super) fn answer(&self, client: &Arc<ClientCore>, request: Request, origin: Option<i64>) {
        let withdrawn = Cancellation::default();
        let Request { id, method, params } = request;
        let params = RawJson::of(&params);
        let held = self.incoming_bytes().with(COPIES * decoded_bytes(params.as_str()));
        let has_room = self.0.state.with(|state| {
            held.is_ok()
                && state.answering.len() < self.limits().calls
                && !state.answering.contains_key(&id)
                && state.answering.insert(id.clone(), withdrawn.clone()).is_none()
        });
        if !has_room {
            return tracing::debug!("dropped a request of the server's at the limit");
        }
        let (inbox, core) = (self.clone(), client.clone());
        let (calls, relays) = (self.possible_calls(origin), self.relays(client, origin));
        client.runtime.spawn(Box::pin(async move {
            let _held = held;
            let answering = async {
                let input = match InputRequest::parse(&method, params.as_str()) {
                    Ok(input) => input,
                    Err(_) if method == Method::Ping.name() => {
                        return Ok(RawJson::of(&Object::new()));
                    }
                    Err(error) if InputRequest::is_method(&method) => {
                        return Err(RpcError::invalid_params(reason(&error)));
                    }
                    Err(_) => return Err(RpcError::method_not_found(&method)),
                };
                let _hold = inbox.hold();
                let answer = first_answer(Callbacks(&core.settings), input, relays);
                unless(answer, abandoned(calls)).await.unwrap_or_else(|()| Err(Relay::ended()))
            };
            let unwanted = unless(withdrawn.cancelled(), inbox.lost());
            if let Ok(outcome) = unless(catch_panic(answering), unwanted).await {
                let outcome = outcome.unwrap_or_else(|panic| Err(RpcError::from_panic(&panic)));
                inbox.send_best_effort(Message::Response(Response::new(id.clone(), outcome))).await;
            }
            inbox.0.state.with(|state| state.answering.remove(&id));
        }));
    }
}

/// Passes the input request to the proxy's caller, or else to the callbacks. Any of that caller's
/// calls can carry it, so if one ends the next takes over.
async fn first_answer(
    callbacks: Callbacks<'_>,
    input: InputRequest,
    mut relays: Vec<Arc<Relay>>,
) -> Result<RawJson, RpcError> {
    relays.retain(|relay| relay.carries_inputs());
    if relays.is_empty() {
        return callbacks.answer(input, None).await;
    }
    for relay in &relays {
        match callbacks.answer(input.clone(), Some(relay)).await {
            Err(error) if error == Relay::ended() => {}
            outcome => return outcome,
        }
    }
    Err(Relay::ended())
}

/// Ends when all `calls` have ended, if one of them was cancelled. A server sends nothing more
/// about a cancelled call, so it does not cancel that call's input request either.
async fn abandoned(calls: Vec<Arc<Waiter>>) {
    let mut was_any_cancelled = false;
    for call in calls {
        was_any_cancelled |= call.status.wait(|status| status.was_abandoned).await;
    }
    if !was_any_cancelled {
        pending().await
    }
}
