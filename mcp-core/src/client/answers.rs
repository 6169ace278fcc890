//! Answers the requests of a handshake server.

use std::{future::pending, sync::Arc};

use super::{ClientCore, Inbox, callbacks::Callbacks, inbox::Waiter, relay::Relay};
use crate::{
    protocol::{Message, Method, Request, Response, RpcError, model::InputRequest},
    util::{Cancellation, Object, RawJson, catch_panic, json::decoded_bytes, unless},
};

/// A request is held as text and decoded, and a proxy has it once more for its caller.
const COPIES: usize = 3;

impl Inbox {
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
        let (inbox, asked) = (self.clone(), client.clone());
        let (calls, relays) = (self.suspects(origin), self.relays(client, origin));
        client.runtime.spawn(Box::pin(async move {
            let _held = held;
            let answering = async {
                let question = match InputRequest::parse(&method, params.as_str()) {
                    Ok(question) => question,
                    Err(_) if method == Method::Ping.name() => {
                        return Ok(RawJson::of(&Object::new()));
                    }
                    Err(error) if InputRequest::is_method(&method) => {
                        return Err(RpcError::invalid_params(crate::util::json::reason(&error)));
                    }
                    Err(_) => return Err(RpcError::method_not_found(&method)),
                };
                let _hold = inbox.hold();
                let answer = unless(
                    first_answer(Callbacks(&asked.settings), question, relays),
                    abandoned(calls),
                )
                .await;
                answer.unwrap_or_else(|()| Err(Relay::ended()))
            };
            if let Ok(outcome) =
                unless(catch_panic(answering), unless(withdrawn.cancelled(), inbox.lost())).await
            {
                let outcome = outcome.unwrap_or_else(|panic| Err(RpcError::from_panic(&panic)));
                inbox.send_aside(Message::Response(Response::new(id.clone(), outcome))).await;
            }
            inbox.0.state.with(|state| state.answering.remove(&id));
        }));
    }
}

/// Any call of a proxy's one caller can carry the question, so the next takes over if one ends.
async fn first_answer(
    callbacks: Callbacks<'_>,
    question: InputRequest,
    mut relays: Vec<Arc<Relay>>,
) -> Result<RawJson, RpcError> {
    relays.retain(|relay| relay.carries_questions());
    if relays.is_empty() {
        return callbacks.answer(question, None).await;
    }
    for relay in &relays {
        match callbacks.answer(question.clone(), Some(relay)).await {
            Err(error) if error == Relay::ended() => {}
            outcome => return outcome,
        }
    }
    Err(Relay::ended())
}

/// Ends when all `calls` have, if one was cancelled. A server does not withdraw such a call's
/// question: it sends nothing more about that call.
async fn abandoned(calls: Vec<Arc<Waiter>>) {
    let mut was_any = false;
    for call in calls {
        was_any |= call.news.wait(|news| news.was_abandoned).await;
    }
    if !was_any {
        pending().await
    }
}
