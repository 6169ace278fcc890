//! Calls that wait while a stateless caller answers their questions.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, Mutex},
};

use super::results::internal;
use crate::{
    client::{Result, relay::Relay},
    exchange::{Quota, Share},
    protocol::{RpcError, model::InputRequest},
    server::elicitation::refuse_state,
    service::Context,
    util::{BoxFuture, Cancellation, RawJson, at_limit, lock, unless},
};

/// A call that is under way at the server. Dropping it cancels it there.
pub(super) struct Running {
    pub relay: Arc<Relay>,
    pub call: BoxFuture<'static, Result<RawJson>>,
    pub size: usize,
    pub rounds: u32,
}

pub(super) struct Parking {
    calls: Mutex<HashMap<String, Parked>>,
    places: Arc<Quota>,
}

impl Default for Parking {
    fn default() -> Self {
        let places = Quota::new("calls", "calls that wait for an answer");
        Self { calls: Mutex::default(), places }
    }
}

struct Parked {
    running: Running,
    timer: Cancellation,
    _place: Share,
    _held: Share,
}

/// The id of a parked call, and what it asks.
type Asking = (String, BTreeMap<String, InputRequest>);

impl Parking {
    /// Runs a call to its end, or to questions that the caller has to come back with.
    pub async fn run(
        self: &Arc<Self>,
        mut running: Running,
        cx: &Context,
    ) -> Result<Result<Result<RawJson>, Asking>> {
        let questions = match unless(&mut running.call, running.relay.open_questions()).await {
            Ok(result) => return Ok(Ok(result)),
            Err(questions) => questions,
        };
        let (id, limits, timer) =
            (cx.random_id().map_err(internal)?, cx.limits(), Cancellation::default());
        running.rounds += 1;
        if running.rounds > limits.rounds {
            at_limit("rounds");
            return Err(internal(format_args!(
                "The call still had questions after the limit of {} rounds (`rounds`).",
                limits.rounds
            )));
        }
        // It keeps its first request, and the context of the latest.
        let _held = cx.hold(running.size + cx.exchange.size)?;
        let _place = self.places.share(limits.calls, cx.caller()).with(1)?;
        let parked = Parked { running, timer: timer.clone(), _place, _held };
        lock(&self.calls).insert(id.clone(), parked);
        let (parking, key, late) =
            (self.clone(), id.clone(), cx.runtime().sleep(limits.answer_time));
        cx.runtime().spawn(Box::pin(async move {
            let _either = unless(timer.cancelled(), late).await;
            let _dropped_after_the_lock = lock(&parking.calls).remove(&key);
        }));
        Ok(Err((id, questions)))
    }

    /// Takes a call out again, which works once.
    pub fn resume(
        &self,
        id: &str,
        answers: BTreeMap<String, RawJson>,
        cx: &Context,
    ) -> Result<Running, RpcError> {
        let parked = lock(&self.calls).remove(id);
        let Parked { running, timer, .. } =
            parked.ok_or_else(|| refuse_state("has expired (`answer_time`), or has been used"))?;
        timer.cancel();
        running.relay.resume(cx.clone(), answers);
        Ok(running)
    }
}
